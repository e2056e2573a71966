"""Virtual environments with an editable install, made offline from the files that the installers write."""

import json
import site
import venv
from pathlib import Path

SETUPTOOLS_FINDER = """
import sys
from importlib.machinery import PathFinder
from importlib.util import spec_from_file_location
from pathlib import Path
MAPPING = {{"shop": {path!r}}}
NAMESPACES = {{}}
class _EditableFinder:
    @classmethod
    def find_spec(cls, fullname, path=None, target=None):
        if fullname in MAPPING:
            init = Path(MAPPING[fullname], "__init__.py")
            return spec_from_file_location(fullname, init) if init.exists() else None
        parent = fullname.rpartition(".")[0]
        return PathFinder.find_spec(fullname, path=[MAPPING[parent]]) if parent in MAPPING else None
def install():
    sys.meta_path.append(_EditableFinder)
"""
EAGER_FINDER = """
import sys
from importlib.util import spec_from_file_location
class Finder:
    def find_spec(self, name, path=None, target=None):
        return spec_from_file_location(name, {path!r}) if name == "shop" else None
sys.meta_path.insert(0, Finder())
"""


def environment(directory):
    """Make a virtual environment that can run pytest, and return its `site-packages`."""
    venv.create(directory, symlinks=True)
    packages = next(directory.glob("lib/*/site-packages"))
    (packages / "tools.pth").write_text(site.getsitepackages()[0] + "\n")
    for name, module in (
        ("pytest", "from pytest import console_main as main"),
        ("shop", "from shop import main"),
    ):
        script = directory / "bin" / name
        script.write_text(f"#!{directory}/bin/python\nimport sys\n{module}\nsys.exit(main())\n")
        script.chmod(0o755)
    return packages


def install(packages, package, style="pth"):
    """Install the package `shop`, whose directory is `package`."""
    finders = {
        "setuptools": lambda: SETUPTOOLS_FINDER.format(path=str(package)),
        "hatchling": lambda: (
            "from editables.redirector import RedirectingFinder as F\nF.install()\n"
            f"F.map_module('shop', {str(package / '__init__.py')!r})"
        ),
        "eager": lambda: EAGER_FINDER.format(path=str(package / "__init__.py")),
    }
    line = str(package.parent)
    if style != "pth":
        name = "__editable___shop_1_finder" if style == "setuptools" else "_editable_impl_shop"
        (packages / f"{name}.py").write_text(finders[style]())
        line = f"import {name}" + f"; {name}.install()" * (style == "setuptools")
    (packages / "z_shop.pth").write_text(line + "\n")
    (packages / "shop-1.dist-info").mkdir(exist_ok=True)
    origin = {"url": package.parent.as_uri(), "dir_info": {"editable": True}}
    (packages / "shop-1.dist-info/direct_url.json").write_text(json.dumps(origin))


def write(directory, files):
    for name, content in files.items():
        Path(directory, name).parent.mkdir(parents=True, exist_ok=True)
        Path(directory, name).write_text(content)
        Path(directory, name).chmod(0o755 if content.startswith("#!") else 0o644)


def shop(package="src/shop"):
    return {
        f"{package}/__init__.py": "PRICE = 1\ndef main():\n    return PRICE != 1\n",
        f"{package}/tax.py": "",
        "tests/test_shop.py": "import shop.tax\ndef test_price():\n    assert shop.PRICE == 1\n",
        ".gitignore": "__pycache__\n.pytest_cache\n.venv\nbuild\n",
    }
