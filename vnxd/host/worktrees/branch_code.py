"""Making the commands in a worktree run its code, although the user's environment names their checkout."""

import contextlib
import glob
import os
import re
from collections.abc import Mapping
from pathlib import Path

from vnxd.core.reasons import Cause, Reason
from vnxd.host import files
from vnxd.host.worktrees import python_startup
from vnxd.host.worktrees.python_startup import BRANCH_CODE, Trees

_SEARCH_PATHS = ("PATH", "PYTHONPATH", "MYPYPATH", "NODE_PATH", "RUBYLIB", "PERL5LIB", "CLASSPATH")
_POINTER = re.compile(r".*\.(pth|egg-link)|_.*editable.*\.py")
_WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|[^\s;&|()<>=:"'`])+""")
_ROOT = re.compile(r"\$VNXD_ROOT\b|\$\{VNXD_ROOT\}")
_ENTERS_ROOT = re.compile(r"""(?:\bcd|\bpushd|\bmake +-C|--prefix|--cwd|--directory)[ ="]+\$\{?VNXD_ROOT\b""")
_FINDS_ITSELF = re.compile(r"""dirname|BASH_SOURCE|\$\{0%|require_relative|(?:require\(|from )["']\.""")
_SETS_PATH = re.compile(r"\bPYTHONPATH *:?= *(\S*)")
_DROPS_PATH = re.compile(
    r"(?:python[\d.]*|PYTHON[)}]?)\"?(?> +-[WX] *\S+| +-[A-Za-z]+){0,9}? +-[bBdOPqsSuv]*[IE]"
    r"|\benv +(?:-i?|--ignore-environment)(?= )|(?:\bunset|\bunexport| -u) +PYTHONPATH"
)
_NO_STARTUP = re.compile("^(Error in sitecustomize|'import sitecustomize' failed)", re.M)
_RECIPES = {"make": "Makefile", "just": "justfile"} | dict.fromkeys(("npm", "pnpm", "yarn"), "package.json")
_RECIPE = r"(?m)^([\w.-]+) *:(?!=)(.*(?:\n[ \t].*)*)"
_NODE = re.compile(r"\b(node|node_modules|p?npm|npx|yarn|bunx?|tsx|tsc|jest|vitest|mocha|turbo|nx)\b")
_SCRIPT_BYTES = 2**16
_OWN_ENVIRONMENT = (
    'give each worktree an environment of its own, as with worktree.setup = "python3 -m venv .venv && '
    '.venv/bin/pip install -e .", and name that in the check'
)


class BranchCode:
    def __init__(self, checkout: Path, worktree: Path, startup: Path, environment: Mapping[str, str]) -> None:
        """Take the two trees, and in `startup` a directory for this worktree's `sitecustomize`."""
        self._trees = Trees(os.path.realpath(checkout), os.path.realpath(worktree))
        self._startup = startup
        self._environment = environment

    def variables(self) -> dict[str, str]:
        """Write the `sitecustomize`, and return the search paths, moved from the checkout to the worktree."""
        trees, script = self._trees, self._startup / "sitecustomize.py"
        source = (
            f"{Path(python_startup.__file__).read_text()}\nstart({trees.checkout!a}, {trees.worktree!a})\n"
        )
        if files.read_text(script) != source:
            self._startup.mkdir(parents=True, exist_ok=True)
            files.write(script, source, durable=False)
        moved = {
            name: os.pathsep.join(map(trees.moved, value.split(os.pathsep)))
            for name in _SEARCH_PATHS
            if (value := self._environment.get(name))
        }
        first = filter(None, (str(self._startup), moved.get("PYTHONPATH")))
        return moved | {"PYTHONPATH": os.pathsep.join(first)}

    def adapted(self, command: str) -> str:
        """Keep the `sitecustomize` in a command that sets a PYTHONPATH of its own."""
        assignment = r"(^\s*|[;&|(\n]\s*|\b(?:export|env) +|\b\w+=[^\s\"']* +)PYTHONPATH="
        quoted = re.sub(r"([^\w/.-])", r"\\\1", str(self._startup))
        return re.sub(assignment, lambda found: f"{found[0]}{quoted}{os.pathsep}", command)

    def point_back(self, command: str = "") -> None:
        """Point the user's editable installs at their checkout again, after a `pip install -e` in here."""
        worktree, checkout = Path(self._trees.worktree), Path(self._trees.checkout)
        for site in self._sites(command):
            for path in _pointers(site):
                _replace(path, str(worktree), str(checkout))
            for path in _origins(site):
                _replace(path, worktree.as_uri(), checkout.as_uri())

    def refusal(self, command: str, directory: Path) -> Reason | None:
        """Say why this check would look at the user's checkout, as far as its command shows."""
        named = next((word for word in self._words(command) if self._leads_to_checkout(word)), None)
        if named:
            detail = (
                f"it names {named}, so it would test your checkout and not the branch; write that path "
                "relative to the project, or with $VNXD_ROOT if it only supplies a script or data"
            )
        elif _ENTERS_ROOT.search(command):
            detail = "it runs in $VNXD_ROOT, which is your checkout and not the branch; take that out of it"
        elif (found := _DROPS_PATH.search(command)) and self._installed(command, directory):
            detail = _unreachable(f"`{found[0].strip()}`")
        elif link := self._linked_package(command, directory):
            detail = (
                f"{link} leads to a package in your checkout, so it would test that and not the branch; give "
                'each worktree a node_modules of its own, as with worktree.setup = "npm ci"'
            )
        else:
            return None
        return Reason(Cause.WRONG_CODE, detail)

    def doubt(self, command: str, directory: Path, report: str, output: str) -> Reason | None:
        """Say why a check that has run may have tested other code. Its interpreters wrote `report`."""
        if strays := sorted(set(report.splitlines()) - {BRANCH_CODE}):
            detail = (
                f"it imported {strays[0]}, and not the branch's code; install the project with a plain "
                f"`pip install -e .` and keep your checkout's path out of the tests, or {_OWN_ENVIRONMENT}"
            )
            return Reason(Cause.WRONG_CODE, detail)
        if (found := _NO_STARTUP.search(output)) and self._installed(command, directory):
            return Reason(Cause.WRONG_CODE, _unreachable(f"an interpreter that says `{found[0]}`"))
        for name in () if report else dict.fromkeys(self._words(_ROOT.sub(self._root, command))):
            script = _reached(self._script(name, directory), _RECIPES.get(name), command)
            dropped, paths = _DROPS_PATH.search(script), _SETS_PATH.findall(script)
            paths = [each for each in paths if "PYTHONPATH" not in each]
            installed = self._installed(f"{command}\n{script}", directory) if dropped or paths else []
            if installed and (dropped or not all(_covers(each, installed) for each in paths)):
                what = dropped[0].strip() if dropped else f"PYTHONPATH={paths[0]}"
                return Reason(Cause.WRONG_CODE, _unreachable(f"`{what}` in {_RECIPES.get(name, name)}"))
        return None

    def _linked_package(self, command: str, directory: Path) -> Path | None:
        """Find a link by which Node would load one of the project's packages from outside the worktree."""
        words = dict.fromkeys(self._words(command))
        scripts = (_reached(self._script(each, directory), _RECIPES.get(each), command) for each in words)
        if not any(map(_NODE.search, (command, *scripts))):
            return None
        nearest: dict[Path, Path] = {}
        # Node also looks in every directory above, and the checkout is usually one of those.
        above = [each / "node_modules" for each in (directory, *directory.parents)]
        for modules in (*above, *directory.glob("*/node_modules"), *directory.glob("*/*/node_modules")):
            for package in (*modules.glob("[!.@]*"), *modules.glob("@*/*")):
                nearest.setdefault(package.relative_to(modules) if modules in above else package, package)
        for package in nearest.values():
            relative = self._trees.foreign(str(package)) if package.is_symlink() else None
            if relative and "node_modules" not in relative and self._trees.tracked(relative):
                return package
        return None

    def _root(self, _: re.Match[str]) -> str:
        return self._trees.checkout

    def _script(self, word: str, directory: Path) -> str:
        """Return the text of the script or the recipes that this word of a command runs."""
        script = files.read_text(directory / _RECIPES.get(word, word), _SCRIPT_BYTES)
        runs = word in _RECIPES or script.startswith("#!") or word.endswith((".sh", ".js", ".mjs", ".rb"))
        return script if runs and not word.endswith(".py") else ""

    def _words(self, command: str) -> list[str]:
        home = self._environment.get("HOME", "~")
        words = (re.sub("[\"']", "", word) for word in _WORD.findall(command))
        return [re.sub(r"^(~|\$HOME|\$\{HOME\})(?=/)", lambda _: home, word) for word in words]

    def _leads_to_checkout(self, word: str) -> bool:
        """Say whether it is a tracked directory of the checkout, or a script there that finds itself."""
        relative = self._trees.foreign(word) if os.path.isabs(word) and "\0" not in word else None
        if not relative or not (relative == "." or self._trees.tracked(relative)):
            return False
        return os.path.isdir(word) or bool(_FINDS_ITSELF.search(self._script(word, Path())))

    def _sites(self, command: str) -> list[Path]:
        """List the package directories of the user's environments that commands here use, or have used."""
        environment, words = self._environment, self._words(_ROOT.sub(self._root, command))
        programs = [*environment.get("PATH", "").split(os.pathsep), *map(os.path.dirname, words)]
        prefixes = {os.path.dirname(each) for each in programs if each.endswith("/bin")}
        prefixes |= {environment.get(name, "") for name in ("VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONUSERBASE")}
        prefixes.add(f"{environment.get('HOME')}/.local")
        found = [*self._startup.glob("site-*")]
        for prefix in filter(None, prefixes):
            found += Path(self._trees.worktree, prefix).glob("lib/python*/*-packages")
        workers = Path(self._trees.worktree).parent
        sites = {Path(os.path.realpath(each)) for each in found}
        return [each for each in sites if each.is_dir() and not each.is_relative_to(workers)]

    def _installed(self, command: str, directory: Path) -> list[str]:
        """List the project's directories that this command's environment takes from outside the worktree."""
        own = [each.parent for each in directory.glob("*/pyvenv.cfg") if not each.parent.is_symlink()]
        uses = (rf"(?<![\w/.])(\./)?{re.escape(each.name)}/bin/|\b(uv|poetry|pdm) run\b" for each in own)
        if any(re.search(each, command) for each in uses):
            return []
        texts = (files.read_text(path) for site in self._sites(command) for path in _pointers(site))
        paths = (path for each in texts for path in re.findall(r"(?m)(?:^|['\"])(/[^'\"\n]+)", each))
        return [relative for path in paths if (relative := self._trees.foreign(path))]


def _pointers(site: Path) -> list[Path]:
    """List the files by which editable installs find their code."""
    return [
        site / name for name in glob.glob("*", root_dir=site, include_hidden=True) if _POINTER.fullmatch(name)
    ]


def _origins(site: Path) -> list[Path]:
    """List the files by which pip knows where an editable install came from."""
    records = (site / name for name in glob.glob("*.dist-info/direct_url.json", root_dir=site))
    return [each for each in records if re.search(r'"editable": *true', files.read_text(each))]


def _replace(path: Path, old: str, new: str) -> None:
    """Change a directory that a file names, unless that would name one that only the branch has."""
    with contextlib.suppress(OSError, UnicodeError):
        before = path.read_text()
        after = re.sub(re.escape(old) + r"(?![^/'\"\n])", lambda _: new, before)
        if after != before and all(os.path.exists(each) for each in after.splitlines() if each[:1] == "/"):
            files.write(path, after, mode=path.stat().st_mode & 0o777)


def _reached(script: str, recipes: str | None, command: str) -> str:
    """Leave out a script's comments, and the recipes that the command does not lead to."""
    script = re.sub(r"(?m)^[ \t]*#(?!!).*", "", script)
    if not recipes:
        return script
    pattern = r'(?m)^[ \t]*"([^"\n]+)": *(".*)' if recipes == "package.json" else _RECIPE
    unreached = dict(re.findall(pattern, script))
    reached = [command, "" if recipes == "package.json" else re.sub(pattern, "", script)]
    for each in reached:  # It grows as it is walked.
        reached += [unreached.pop(word) for word in re.findall(r"[\w:.-]+", each) if word in unreached]
    return "\n".join(reached[1:]) if reached[2:] else script


def _covers(search_path: str, installed: list[str]) -> bool:
    """Say whether this PYTHONPATH has the branch's copy of each installed directory."""
    here = re.sub(r"""\${1,4}[({]?(PWD|pwd|CURDIR)[)}]?""", ".", search_path.strip("\"',"))
    entries = {os.path.normpath(each) for each in here.split(os.pathsep)}
    return all(each in entries for each in installed)


def _unreachable(what: str) -> str:
    return (
        f"with {what}, Python would import your checkout's editable install and not the branch's code; "
        f"take that out, or {_OWN_ENVIRONMENT}"
    )
