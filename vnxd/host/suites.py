"""Finding a project's test suites from its files: the command that runs each, and what prepares it."""

import configparser
import contextlib
import json
import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vnxd.host import files, git, toml

_PYTHON_TEST = re.compile(r"(^|/)(test_[^/]*|[^/]*_test|conftest)\.py$")
_PYTHON_PROJECT = ("pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "pytest.ini", "requirements.txt")
_REQUIREMENTS = re.compile(r"((dev|tests?)[-_])?requirements([-_/](dev|tests?|testing))?\.txt")
_RUNS_NOTHING = re.compile(r"(?>(\s*+(echo\b[^;&|]*+|exit \d+|true|:)\s*+(&&|;|$))*)")
"""An npm script such as the placeholder that `npm init` writes."""
_NODE_LOCKS = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
    "npm-shrinkwrap.json": "npm",
}


@dataclass(frozen=True)
class Suite:
    kind: str
    """`python`, `node`, `rust`, `go` or `make`."""
    command: str
    evidence: str
    """What in the project shows that this is the command."""
    program: str
    """What must be installed for it."""
    setup: str | None = None
    """Installs its dependencies in a new worktree."""
    caches: tuple[str, ...] = ()
    """Directories in the user's cache directory that the command cannot run without writing to."""


def find(root: Path) -> list[Suite]:
    """List the suites of the project at `root`, one for each language. A Makefile is the last resort."""
    names = project_files(root)
    found = [suite for look in (_python, _node, _rust, _go) if (suite := look(root, names))]
    return found or list(_make(root, names))


def project_files(root: Path) -> set[str]:
    """List the project's files, less those that git ignores, as no worktree has them."""
    if git.find(root):
        return set(git.paths(root, "ls-files", "--cached", "--others", "--exclude-standard"))
    near = (path for depth in ("*", "[!.]*/*", "[!.]*/*/*") for path in root.glob(depth))
    return {str(path.relative_to(root)) for path in near}


def _at(document: Any, *keys: str) -> dict[str, Any]:
    """Return the table under these keys, or an empty one."""
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document if isinstance(document, dict) else {}


def _toml(path: Path) -> dict[str, Any]:
    with contextlib.suppress(ValueError):
        return toml.loads(files.read_text(path))
    return {}


def _with_pytest(groups: dict[str, Any]) -> str | None:
    """Name the group of dependencies that has pytest, preferring one that is meant for tests."""
    having = [name for name in groups if re.fullmatch(r"[\w.-]+", name) and "pytest" in str(groups[name])]
    return min(having, key=lambda name: "test" not in name, default=None)


def _python(root: Path, names: set[str]) -> Suite | None:
    project = _toml(root / "pyproject.toml")
    tox = "[testenv" in files.read_text(root / "tox.ini") or _at(project, "tool", "tox")
    tests = [name for name in names if _PYTHON_TEST.search(name)]
    declared = not names.isdisjoint(_PYTHON_PROJECT)
    configured = "pytest.ini" in names or _at(project, "tool", "pytest")
    near = any(name.count("/") <= 1 for name in tests)
    if not (near or (declared and (tests or configured))):
        return Suite("python", "tox -e py", "it has settings for tox", "tox") if tox else None
    if "uv.lock" in names or _at(project, "tool", "uv"):
        return _uv(project, locked="uv.lock" in names)
    if "poetry.lock" in names or _at(project, "tool", "poetry"):
        group = _with_pytest(_at(project, "tool", "poetry", "group"))
        setup = "poetry install --no-interaction" + (f" --with {group}" if group else "")
        return Suite("python", "poetry run pytest -q", "it has tests, and uses Poetry", "poetry", setup)
    for venv in (".venv", "venv"):
        if (root / venv / "bin/pytest").exists():
            command = f'"$VNXD_ROOT/{venv}/bin/python" -m pytest -q'
            return Suite("python", command, f"it has tests, and pytest in {venv}", "sh")
    if tox and shutil.which("tox"):
        return Suite("python", "tox -e py", "it has settings for tox", "tox", "tox -e py --notest")
    return _pip(root, names, project)


def _uv(project: dict[str, Any], *, locked: bool) -> Suite:
    group = _with_pytest(_at(project, "dependency-groups"))
    extra = _with_pytest(_at(project, "project", "optional-dependencies"))
    setup = "uv sync" + " --frozen" * locked
    if group or extra:
        setup += f" --group {group}" if group else f" --extra {extra}"
    elif "pytest" not in f"{_at(project, 'project').get('dependencies')} {_at(project, 'tool', 'uv')}":
        setup += " && uv pip install pytest"
    return Suite("python", "uv run --no-sync pytest -q", "it has tests, and uses uv", "uv", setup, ("uv",))


def _pip(root: Path, names: set[str], project: dict[str, Any]) -> Suite:
    """Use the pytest that is installed, unless the project's own dependencies are likely to be missing."""
    requirements = sorted(filter(_REQUIREMENTS.fullmatch, names))
    package = "project" in project or "build-system" in project or "setup.py" in names
    needs_more = requirements or _at(project, "project").get("dependencies") or (root / "src").is_dir()
    if (pytest := shutil.which("pytest")) and (os.environ.get("VIRTUAL_ENV") or not needs_more):
        own_python = Path(pytest).with_name("python3") == Path(shutil.which("python3") or "")
        command = "python3 -m pytest -q" if own_python else "pytest -q"
        return Suite("python", command, "it has tests, and pytest is installed", "pytest")
    wanted = [f"-r {name}" for name in requirements]
    if package:
        extra = _with_pytest(_at(project, "project", "optional-dependencies") or _setup_extras(root))
        wanted.append(f"-e '.[{extra}]'" if extra else "-e .")
    setup = "python3 -m venv .venv && "
    if group := _with_pytest(_at(project, "dependency-groups")):
        setup += ".venv/bin/pip install -q 'pip>=25.1' && "  # The first with `--group`.
        wanted.append(f"--group {group}")
    setup += " ".join([".venv/bin/pip install -q", *wanted, "pytest"])
    return Suite("python", ".venv/bin/python -m pytest -q", "it has Python tests", "python3", setup)


def _setup_extras(root: Path) -> dict[str, Any]:
    parser = configparser.ConfigParser(interpolation=None)
    with contextlib.suppress(configparser.Error, KeyError):
        parser.read_string(files.read_text(root / "setup.cfg"))
        return dict(parser["options.extras_require"])
    return {}


def _node(root: Path, names: set[str]) -> Suite | None:
    try:
        package = _at(json.loads(files.read_text(root / "package.json")))
    except ValueError:
        return None
    script = _at(package, "scripts").get("test")
    if not isinstance(script, str) or _RUNS_NOTHING.fullmatch(script.strip()):
        return None
    locked = [tool for lock, tool in _NODE_LOCKS.items() if lock in names]
    named = str(package.get("packageManager")).partition("@")[0]
    tool = named if named in _NODE_LOCKS.values() else next(iter(locked), "npm")
    frozen = "--immutable" if tool == "yarn" and ".yarnrc.yml" in names else "--frozen-lockfile"
    setup = None
    if any(package.get(key) for key in ("dependencies", "devDependencies", "workspaces")) or locked:
        if tool == "npm":
            setup = "npm ci" if tool in locked else "npm install --no-package-lock"
        else:
            setup = f"{tool} install" + f" {frozen}" * (tool in locked)
    command = "bun run test" if tool == "bun" else f"{tool} test"  # `bun test` would pass over the script.
    if re.search("react-scripts|vitest|watch", script):  # These wait for edits, except in CI.
        command = f"CI=true {command}"
    return Suite("node", command, "package.json has that script", tool, setup)


def _rust(root: Path, names: set[str]) -> Suite | None:
    if "Cargo.toml" not in names:
        return None
    command = "cargo test" + " --workspace" * ("workspace" in _toml(root / "Cargo.toml"))
    return Suite("rust", command, "it has a Cargo.toml", "cargo", "cargo fetch")


def _go(root: Path, names: set[str]) -> Suite | None:
    if "go.mod" not in names:
        return None
    return Suite("go", "go test ./...", "it has a go.mod", "go", "go mod download", ("go-build",))


def _make(root: Path, names: set[str]) -> Iterator[Suite]:
    makefile = next((name for name in ("GNUmakefile", "makefile", "Makefile") if name in names), None)
    rules = re.findall(r"^([\w -]+)::?(?![:=])", files.read_text(root / makefile), re.M) if makefile else []
    targets = " ".join(rules).split()
    if target := next((each for each in ("test", "tests", "check") if each in targets), None):
        yield Suite("make", f"make {target}", f"{makefile} has that target", "make")
