"""Running git, and reading what vnxd needs to know of a checkout."""

import contextlib
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from vnxd.core.errors import VnxdError
from vnxd.host import awake, files

STAND_IN_NAME, STAND_IN_EMAIL = "vnxd", "vnxd@localhost"
"""Who commits if the user has given git no name."""
_SECONDS = 600
_OPTIONS = (
    "color.ui=false",
    f"core.hooksPath={os.devnull}",
    "core.filesRefLockTimeout=2000",  # By default git waits only 100 ms for another git to let go of a ref.
    "core.fsync=all",  # By default git syncs no loose object or ref, and a receipt could outlast its commit.
    "core.fsyncMethod=batch",
    "commit.gpgSign=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "submodule.recurse=false",
)
_REDIRECTS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")


class Checkout(NamedTuple):
    top: Path
    main: Path
    """The top of the main checkout: `top` itself, unless this is a linked worktree."""
    common_dir: Path


def find(start: Path) -> Checkout | None:
    """Return the checkout that holds `start`. It reads git's files, since every command has to ask this."""
    for top in (start, *start.parents):
        marker = top / ".git"
        if (marker / "HEAD").is_file():
            return Checkout(top, top, marker)
        if (pointer := files.read_text(marker, 8192)).startswith("gitdir:"):
            git_dir = top / pointer.removeprefix("gitdir:").strip()
            common = (git_dir / files.read_text(git_dir / "commondir").strip()).resolve()
            linked = common != git_dir.resolve() and common.name == ".git"
            return Checkout(top, common.parent if linked else top, common)
    return None


def top_of(directory: Path) -> Path:
    """Return the top of the checkout that holds the directory, or the directory itself outside one."""
    return checkout.top if (checkout := find(directory)) else directory


def hide(checkout: Checkout, pattern: str) -> None:
    """Have git ignore `pattern` in this clone, without touching a tracked file."""
    exclude = checkout.common_dir / "info" / "exclude"
    patterns = files.read_text(exclude)
    if pattern not in patterns.splitlines():
        exclude.parent.mkdir(exist_ok=True)
        with exclude.open("a") as file:
            file.write(("\n" if patterns and not patterns.endswith("\n") else "") + pattern + "\n")


class GitError(VnxdError):
    pass


def run(
    directory: Path, *arguments: str, identity: bool = False, index: Path | None = None, given: str = ""
) -> str:
    """Run git and return its output. No hook runs, and nothing prompts, signs or repacks."""
    import subprocess

    options, environment = [], _environment()
    if index:
        environment["GIT_INDEX_FILE"] = str(index)
    if identity and not succeeds(directory, "-c", "user.useConfigOnly=true", "var", "GIT_COMMITTER_IDENT"):
        options += ["-c", f"user.name={STAND_IN_NAME}", "-c", f"user.email={STAND_IN_EMAIL}"]
    try:
        done = awake.run(
            _command(directory, (*options, *arguments)), _SECONDS, os.fsencode(given), env=environment
        )
    except (OSError, subprocess.SubprocessError) as error:
        raise GitError(f"cannot run git in {directory}: {error}") from None
    if done.returncode:
        said = (done.stderr or done.stdout).decode(errors="replace").strip()
        raise GitError(f"`git {_verb(arguments)}` failed in {directory}: {said[-1000:]}")
    return os.fsdecode(done.stdout).removesuffix("\n")


@contextlib.contextmanager
def conversation(directory: Path, *arguments: str) -> Iterator[Callable[[str], str]]:
    """Run a git command that answers each line with a line, and yield the function that asks it."""
    from subprocess import PIPE, Popen

    command, environment = _command(directory, arguments), _environment()
    with Popen(command, env=environment, stdin=PIPE, stdout=PIPE, stderr=PIPE, bufsize=0) as process:

        def ask(line: str) -> str:
            assert process.stdin and process.stdout and process.stderr  # noqa: PT018
            with contextlib.suppress(BrokenPipeError):
                process.stdin.write(os.fsencode(line) + b"\n")
            if not (answer := process.stdout.readline()):
                said = process.stderr.read().decode(errors="replace").strip()
                raise GitError(f"`git {_verb(arguments)}` failed in {directory}: {said[-1000:]}")
            return os.fsdecode(answer).removesuffix("\n")

        yield ask


def _verb(arguments: tuple[str, ...]) -> str:
    return next((word for word in arguments if word[:1] != "-" and "=" not in word), "")


def _command(directory: Path, arguments: Sequence[str]) -> list[str]:
    options = (word for option in _OPTIONS for word in ("-c", option))
    return ["git", "--no-optional-locks", *options, "-C", str(directory), *arguments]


def _environment() -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if name not in _REDIRECTS}
    return inherited | {"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}


def succeeds(directory: Path, *arguments: str) -> bool:
    try:
        run(directory, *arguments)
    except GitError:
        return False
    return True


def commit_of(directory: Path, name: str) -> str | None:
    try:
        return run(directory, "rev-parse", "--verify", "--quiet", f"{name}^{{commit}}")
    except GitError:
        return None


def paths(directory: Path, command: str, *arguments: str, index: Path | None = None) -> list[str]:
    """List the names that a git command lists, whatever characters they have."""
    return [each for each in run(directory, command, "-z", *arguments, index=index).split("\0") if each]


def ancestry(path: str) -> Iterator[str]:
    """Yield a relative path, and then each directory that it is in."""
    path = path.rstrip("/")
    while path:
        yield path
        path = path.rpartition("/")[0]


def setting(directory: Path, name: str) -> str:
    return run(directory, "config", "--default=", "--get", name)


def directory_of(top: Path) -> Path:
    """Return the git directory of the checkout whose top this is."""
    pointer = files.read_text(top / ".git", 8192).removeprefix("gitdir:").strip()
    return (top / (pointer or ".git")).resolve()


def gitlinks(top: Path, index: Path | None = None) -> dict[str, str]:
    """Return the paths at which the index points to another repository's commit, and those commits."""
    entries = paths(top, "ls-files", "--stage", index=index)
    return {each.partition("\t")[2]: each.split()[1] for each in entries if each.startswith("160000 ")}


def submodule_paths(top: Path) -> set[str]:
    """List the paths that `.gitmodules` names."""
    with contextlib.suppress(GitError):  # Git fails if there is none.
        if files.read_text(top / ".gitmodules", 1):
            found = paths(top, "config", "--file=.gitmodules", "--get-regexp", r"^submodule\..*\.path$")
            return {each.partition("\n")[2].rstrip("/") for each in found}
    return set()


def checked_out_submodules(top: Path) -> dict[str, str]:
    """Return the path of each submodule that is not empty, and the commit that the index has for it."""
    present = {path for path in submodule_paths(top) if (top / path / ".git").exists()}
    return {path: commit for path, commit in gitlinks(top).items() if path in present} if present else {}


def filters(directory: Path, commit: str) -> set[str]:
    """List the content filters, such as `lfs` and `git-crypt`, that the commit's attributes ask for."""
    with contextlib.suppress(GitError):  # Git fails if there is none.
        lines = run(directory, "grep", "-h", "-F", "filter=", commit, "--", ":(top,glob)**/.gitattributes")
        return set(re.findall(r"^[^#\n].*\sfilter=(\S+)", lines, re.M))
    return set()


def has_filter(directory: Path, name: str) -> bool:
    """Say whether git is set up to run that content filter."""
    return any(setting(directory, f"filter.{name}.{key}") for key in ("process", "clean"))


def changes(directory: Path) -> list[str]:
    """List the paths that differ from the last commit, untracked ones included."""
    listing = run(directory, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal")
    return [entry[3:] for entry in listing.split("\0") if entry]


def describe(directory: Path) -> str:
    """Return the branch, the uncommitted changes and the latest commits, or nothing outside a repository."""
    parts = []
    with contextlib.suppress(GitError):
        for command in (("status", "--short", "--branch"), ("log", "--oneline", "--no-decorate", "-5")):
            parts.append("\n".join(run(directory, *command).splitlines()[:40]))
    return "\n\n".join(parts)
