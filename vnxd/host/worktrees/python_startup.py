"""The `sitecustomize` that makes any Python in a worktree import the worktree's code.

An editable install names the user's checkout by its absolute path, in a `.pth` file or in an import
finder. Python runs this after it has read those, whichever environment it belongs to. A copy of this
file runs in the user's interpreters, so it imports nothing of vnxd's and keeps to Python 3.7.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

REPORT = "VNXD_IMPORTS"
"""Names the file to which a check's interpreters add the modules that they took from elsewhere."""
BRANCH_CODE = "branch"
"""The line in that file which says that an interpreter imported code of the worktree."""
_TOPS = (".git", "pyproject.toml", "setup.py", "vnxd.toml")


def within(path: str, directory: str) -> bool:
    return (path + os.sep).startswith(directory.rstrip(os.sep) + os.sep)


class Trees:
    """Maps paths between the user's checkout and one of the worktrees that are made from it."""

    def __init__(self, checkout: str, worktree: str) -> None:
        self.checkout = checkout
        self.worktree = worktree

    def foreign(self, path: str) -> str | None:
        """Return the path within the project, if this is in the checkout or in another worker's worktree.

        An environment that lies in one of them holds dependencies, and is no part of the project.
        """
        path, workers = os.path.realpath(path), os.path.dirname(self.worktree)
        top = self.checkout
        if within(path, workers):
            top = os.path.join(workers, os.path.relpath(path, workers).split(os.sep)[0])
        if top == self.worktree or not within(path, top):
            return None
        above = path
        while len(above) > len(top):
            if any(os.path.exists(os.path.join(above, sign)) for sign in ("pyvenv.cfg", "conda-meta")):
                return None
            above = os.path.dirname(above)
        return os.path.relpath(path, top)

    def tracked(self, *relative: str) -> list[str]:
        """List the files at or under these paths that git tracks in the checkout."""
        import subprocess

        command = ["git", "--literal-pathspecs", "ls-files", "-z", "--recurse-submodules", "--", *relative]
        environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        environment["PATH"] = environment.get("PATH", "") + os.pathsep + os.defpath
        done = subprocess.run(command, cwd=self.checkout, env=environment, capture_output=True, check=False)
        return os.fsdecode(done.stdout).split("\0")[:-1]

    def moved(self, path: str) -> str:
        """Return the same place in the worktree, even if it was deleted. What only the user has stays."""
        relative = self.foreign(path) if os.path.isabs(path) else None
        if relative is None:
            return path
        own = os.path.normpath(os.path.join(self.worktree, relative))
        return own if os.path.exists(own) or self.tracked(relative) else path


def _redirect(finder: Any, trees: Trees) -> None:
    """Make an import finder answer with the worktree's files."""
    original = finder.find_spec

    def find_spec(name: str, *arguments: Any, **options: Any) -> Any:
        spec = original(name, *arguments, **options)
        origin = spec and spec.origin and trees.moved(spec.origin)
        return _spec_at(name, origin) if origin and origin != spec.origin else spec

    finder.find_spec = staticmethod(find_spec) if isinstance(finder, type) else find_spec


def _spec_at(name: str, origin: str) -> Any:
    """Find a module in the worktree, where the branch may have deleted it or made it a package."""
    from importlib.util import spec_from_file_location

    stem = os.path.splitext(origin)[0]
    stem = os.path.dirname(stem) if os.path.basename(stem) == "__init__" else stem
    for path in (origin, os.path.join(stem, "__init__.py"), stem + ".py"):
        if os.path.isfile(path):
            return spec_from_file_location(name, path)
    return None


def _move_imports(trees: Trees) -> None:
    sys.path[:] = [trees.moved(entry) for entry in sys.path]
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):  # Setuptools also finds namespace packages by these tables.
            mapping, namespaces = getattr(module, "MAPPING", {}), getattr(module, "NAMESPACES", {})
            mapping.update({package: trees.moved(path) for package, path in mapping.items()})
            for paths in namespaces.values():
                paths[:] = map(trees.moved, paths)
    for finder in sys.meta_path:
        own = getattr(finder, "__module__", "").startswith(("_frozen", "_distutils_hack", "_virtualenv"))
        if not own and hasattr(finder, "find_spec") and hasattr(finder, "__dict__"):
            _redirect(finder, trees)


def _site_directories() -> list[str]:
    return [each for each in sys.path if str(each).endswith(("site-packages", "dist-packages"))]


def _note_environment(directory: str) -> None:
    """Leave a link to each of this interpreter's package directories, for vnxd to look at later."""
    for each in _site_directories():
        try:  # noqa: SIM105 (contextlib is slow to import)
            os.symlink(each, os.path.join(directory, "site" + each.replace(os.sep, "-")[-200:]))
        except OSError:
            pass


def _copies(trees: Trees, loaded: set[str]) -> list[str]:
    """List the loaded files that a plain `pip install` copied from the checkout or another worktree."""
    import glob
    import json
    from urllib.parse import unquote

    found = []
    for site in _site_directories():
        for path in glob.glob(os.path.join(glob.escape(site), "*.dist-info", "direct_url.json")):
            with open(path, encoding="utf-8") as file:
                origin = json.load(file)
            if "dir_info" not in origin or origin["dir_info"].get("editable"):
                continue
            relative = trees.foreign(unquote(origin["url"][len("file://") :]))
            if relative and trees.tracked(relative):
                with open(os.path.join(os.path.dirname(path), "RECORD"), encoding="utf-8") as file:
                    found += [os.path.realpath(os.path.join(site, line.split(",")[0])) for line in file]
    return [each for each in found if each in loaded]


def _report(trees: Trees, report: str) -> None:
    """Write down the project's modules that were imported from elsewhere after all.

    A script or tests that the command takes from the checkout by name are meant to come from there.
    """
    modules = [each for each in list(sys.modules.values()) if issubclass(type(each), type(sys))]
    spaces = [object.__getattribute__(each, "__dict__") for each in modules]  # It wakes no lazy module.
    loaded = {os.path.realpath(each["__file__"]) for each in spaces if isinstance(each.get("__file__"), str)}
    named = [os.path.realpath(each.split("::")[0]) for each in sys.argv if os.path.isabs(each)]
    named += [os.path.dirname(each) for each in named if each.endswith(".py")]
    named = [each for each in named if not any(os.path.exists(os.path.join(each, top)) for top in _TOPS)]
    strays = [
        trees.foreign(path)
        for path in loaded
        if not path.endswith("conftest.py") and not any(within(path, each) for each in named)
    ]
    relative = [each for each in strays if each]
    lines = [os.path.join(trees.checkout, each) for each in trees.tracked(*relative)] if relative else []
    lines += _copies(trees, loaded)
    lines += [BRANCH_CODE] * any(within(path, trees.worktree) for path in loaded)
    with open(report, "ab") as file:
        file.write(os.fsencode("".join(line + "\n" for line in lines)))


def start(checkout: str, worktree: str) -> None:
    """Redirect the imports, and then run the `sitecustomize` that this one hides."""
    directory, trees = os.path.dirname(__file__), Trees(checkout, worktree)
    sys.path[:] = [entry for entry in sys.path if entry != directory]
    if not " ".join(getattr(sys, "orig_argv", ())[1:4]).startswith("-P -m vnxd"):
        _note_environment(directory)
        _move_imports(trees)
        if os.path.exists(os.environ.get(REPORT, "")):
            import atexit

            atexit.register(_report_quietly, trees, os.environ[REPORT])
    this = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", this)


def _report_quietly(trees: Trees, report: str) -> None:
    """Write the report, and ignore any error, as a test may have left this process unable to."""
    import contextlib

    with contextlib.suppress(Exception):
        _report(trees, report)
