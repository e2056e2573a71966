"""Where a project's root and its home are, and what lies where in the home.

Every command loads this module, so it imports what is slow to load only where that is needed.
"""

import contextlib
import os
import re
import stat
from pathlib import Path
from typing import NamedTuple

from vnxd.core.errors import VnxdError
from vnxd.host import files, git

CONFIG_NAME = "vnxd.toml"
LINK_NAME = ".vnxd"
_ROOT_FILE = "project-root"
_CONFIG_FILE = "started-with"
_ELSEWHERE = ".elsewhere"
_MAX_SOCKET_BYTES = 100


class Home(NamedTuple):
    """All of one project's state. It lies outside the project, where `git clean -fdx` cannot reach it."""

    path: Path
    root: Path

    @property
    def queue(self) -> Path:
        return self.path / "queue"

    @property
    def intake(self) -> Path:
        return self.path / "intake"

    @property
    def outbox(self) -> Path:
        """The directory of dispatches still to be published.

        Each has a file, named by its claim and holding its id.
        """
        return self.path / "outbox"

    @property
    def rejected(self) -> Path:
        return self.path / "rejected"

    @property
    def dispatches(self) -> Path:
        return self.path / "dispatches"

    @property
    def handovers(self) -> Path:
        return self.path / "handovers"

    @property
    def conversations(self) -> Path:
        return self.path / "conversations"

    @property
    def ledger(self) -> Path:
        return self.path / "ledger" / "receipts.ndjson"

    @property
    def run(self) -> Path:
        return self.path / "run"

    @property
    def alerts(self) -> Path:
        return self.path / "alerts"

    @property
    def lock(self) -> Path:
        return self.path / "daemon.lock"

    @property
    def log(self) -> Path:
        return self.path / "daemon.log"

    @property
    def starting(self) -> Path:
        """The file in which a starting daemon notes its progress."""
        return self.path / "starting"

    @property
    def last_status(self) -> Path:
        return self.path / "status.json"

    @property
    def imports(self) -> Path:
        """The directory with a file for each imported plan, which says what its ids stand for."""
        return self.path / "imports"

    @property
    def waits(self) -> Path:
        """The file with a line for each `vnxd wait` that gave its answer."""
        return self.path / "waits.ndjson"

    @property
    def sockets(self) -> Path:
        """The directory of this home's sockets.

        A socket's path has room for about 100 bytes. This one never depends on the environment.
        """
        if len(os.fsencode(self.path / "sockets" / "control")) <= _MAX_SOCKET_BYTES:
            return self.path / "sockets"
        return Path(f"/tmp/vnxd-{os.getuid()}-{_digest(self.path)}")

    @property
    def tmux_socket(self) -> Path:
        return self.sockets / "tmux"

    @property
    def tmux_pid(self) -> Path:
        """The file that names tmux's server, which can be found by nothing else once its socket is gone."""
        return self.path / "tmux.pid"

    @property
    def control_socket(self) -> Path:
        return self.sockets / "control"

    def config(self, given: Path | None = None) -> Path | None:
        """Return the settings file: the one given, else the project's, if it has one."""
        own = self.root / CONFIG_NAME
        return given or (own if own.exists() else None)

    def record_config(self, given: Path | None) -> None:
        """Note the settings file that the daemon is started with, so that naming it finds this home."""
        if given:
            self.create()
            files.write(self.path / _CONFIG_FILE, str(given.resolve()))
        else:
            (self.path / _CONFIG_FILE).unlink(missing_ok=True)

    def started_with(self) -> Path | None:
        """Return the settings file that the daemon was last given, if it was given one."""
        return Path(name) if (name := files.read_text(self.path / _CONFIG_FILE)) else None

    def is_project(self) -> bool:
        """Return whether the root is a project: it has a home, a vnxd.toml or git."""
        return _is_home(self.path) or bool(self.config() or git.find(self.root))

    def instruction(self, dispatch_id: str) -> Path:
        return self.dispatches / dispatch_id / "instruction.md"

    def revision(self, dispatch_id: str, sha256: str) -> Path:
        """Return the path of one version of an edited dispatch's instruction."""
        return self.dispatches / dispatch_id / f"instruction-{sha256[:12]}.md"

    def shared(self, dispatch_id: str) -> Path:
        """Return the path of a dispatch's file as the shared queue has it."""
        return self.dispatches / dispatch_id / "shared.md"

    def notes(self, dispatch_id: str) -> Path:
        return self.dispatches / dispatch_id / "notes.md"

    def final_message(self, dispatch_id: str) -> Path:
        return self.dispatches / dispatch_id / "final-message.md"

    def long_ask(self, ask_id: str) -> Path:
        return self.path / "asks" / f"{ask_id}.txt"

    def review_task(self, reviewer_id: str) -> Path:
        """Return the path of a reviewer's copy of the task, which lies apart from the author's notes."""
        return self.dispatches / reviewer_id / "task.md"

    def review_diff(self, reviewer_id: str) -> Path:
        return self.dispatches / reviewer_id / "change.diff"

    def check_output(self, dispatch_id: str | None, ref: int, check: str) -> Path:
        directory = self.dispatches / dispatch_id / "checks" if dispatch_id else self.path / "validations"
        return directory / f"{ref}-{check}.log"

    def worktree(self, terminal: str) -> Path:
        return self.path / "worktrees" / terminal

    def launch(self, terminal: str, launch: int) -> Path:
        return self.run / terminal / str(launch)

    def create(self) -> None:
        """Create whatever is missing of the home, the project's link to it included."""
        if not self.path.exists():
            self.path.parent.mkdir(parents=True, exist_ok=True)
        elif not self._is_ours() and not _is_home(self.path):  # In this order: another may be making it.
            raise VnxdError(
                f"cannot use {self.path} as a home: it holds other files; name an empty directory"
            )
        make_private(self.path)
        if _recorded_root(self.path) != self.root:
            files.write(self.path / _ROOT_FILE, f"{self.root}\n")
        make_private(self.sockets)
        for each in (self.queue, self.intake, self.rejected, self.dispatches, self.handovers, self.run):
            each.mkdir(mode=0o700, exist_ok=True)
        for each in (self.alerts, self.ledger.parent):
            each.mkdir(mode=0o700, exist_ok=True)
        with contextlib.suppress(OSError):  # A read-only project works without its link.
            self.link()

    def _is_ours(self) -> bool:
        known = {"queue", "ledger", "dispatches", "handovers", "rejected", "prompts", "lost+found"}
        return all(entry.name in known or entry.suffix == ".tmp" for entry in self.path.iterdir())

    def link(self) -> None:
        link = self.root / LINK_NAME
        if link.resolve() == self.path:
            return
        if link.is_symlink():
            link.unlink()
        elif link.is_dir() and not link.is_symlink():  # Another command may just have made the link.
            self._take_in(link)
        link.symlink_to(self.path)
        if checkout := git.find(self.root):
            git.hide(checkout, LINK_NAME)

    def _take_in(self, directory: Path) -> None:
        """Move what is in a real `.vnxd` directory into the home.

        Someone made `.vnxd/queue` or `.vnxd/prompts` while the link was missing. What they put there takes
        effect, and anything else is kept.
        """
        import shutil

        from vnxd.host.writers import is_being_written

        queue = directory / "queue"
        if queue.is_dir() and not queue.is_symlink():
            for entry in sorted(queue.iterdir(), key=lambda each: each.lstat().st_mtime_ns):
                if is_being_written(entry):
                    raise BlockingIOError(f"{entry} is still being written")
                shutil.move(entry, files.unused(self.queue / entry.name))
            queue.rmdir()
        prompts = directory / "prompts"
        if prompts.is_dir():
            self._take_in_prompts(prompts)
        if any(directory.iterdir()):
            shutil.move(directory, files.unused(self.path / "found-in-project"))
        else:
            directory.rmdir()

    def _take_in_prompts(self, prompts: Path) -> None:
        """Move prompt templates into the home, except those that it has already. A link keeps its target."""
        import shutil

        def move(entry: Path, place: Path) -> None:
            if entry.is_symlink():
                place.symlink_to(entry.resolve())
                entry.unlink()
            else:
                shutil.move(entry, place)

        own = self.path / "prompts"
        if prompts.is_symlink():
            if not os.path.lexists(own):
                move(prompts, own)
            return
        own.mkdir(exist_ok=True)
        for entry in sorted(prompts.iterdir(), key=lambda each: not each.is_symlink()):
            if not os.path.lexists(own / entry.name):
                move(entry, own / entry.name)
        if not any(prompts.iterdir()):
            prompts.rmdir()


def from_variable(name: str) -> Path | None:
    value = os.environ.get(name)
    return Path(os.path.expanduser(value)).absolute() if value else None


def enter(directory: Path) -> None:
    """Go on as if started in this directory. Variables that name another project's fleet no longer count."""
    os.chdir(directory)
    there = _from_directory(Path.cwd())
    os.environ["PWD"] = str(Path.cwd())
    if there.is_project() and locate(Path.cwd(), from_variable("VNXD_HOME")).root != there.root:
        for name in ("VNXD_HOME", "VNXD_CONFIG"):
            os.environ.pop(name, None)


def register(home: Home) -> None:
    """Link to a home that lies outside the usual place from there, so that `all_homes` finds it."""
    link = _homes() / _ELSEWHERE / _digest(home.path)
    if home.path.parent != _homes().resolve() and not link.is_symlink():
        with contextlib.suppress(OSError):
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(home.path)


def all_homes() -> list[Home]:
    """List this user's homes whose projects still exist."""
    found = {path.resolve() for path in (*_homes().glob("*"), *_homes().glob(f"{_ELSEWHERE}/*"))}
    homes = (Home(path, root) for path in found if (root := _recorded_root(path)) and root.is_dir())
    return sorted(homes, key=lambda home: home.root)


def locate(cwd: Path, home: Path | None = None, config: Path | None = None) -> Home:
    """Find the home for a command run in `cwd`, given `--home` and `--config`. Nothing is created."""
    config = config or from_variable("VNXD_CONFIG")
    if not config or (home and _is_home(home)):
        return _from_directory(cwd, home)
    found = _from_config(_from_directory(cwd), config)
    return _from_directory(found.root, home) if home else found


def _from_config(here: Home, config: Path) -> Home:
    """Choose between the project that the settings file lies in and the one that the command is run in."""
    there = _from_directory(config.parent)
    if config.is_symlink() and not there.is_project():
        config = config.resolve()
        there = _from_directory(config.parent)
    if there.root == here.root or was_started_with(here.path, config):
        return here
    if _is_home(there.path):
        return there
    checkout = git.find(there.root)
    if here.is_project():
        heads_checkout = checkout and checkout.main == there.root and config.name == CONFIG_NAME
        may_borrow = _is_home(here.path) and not here.config()
        return there if heads_checkout and not may_borrow else here
    users = [
        Home(path.resolve(), root)
        for path in sorted(_homes().glob("*/"))
        if was_started_with(path, config) and (root := _recorded_root(path)) and root.is_dir()
    ]
    if len(users) > 1:
        roots = " and ".join(str(each.root) for each in users)
        raise VnxdError(f"cannot tell which project is meant: {roots} use {config}; run this in one of them")
    return users[0] if users else there if checkout or config.name == CONFIG_NAME else here


def was_started_with(home: Path, config: Path) -> bool:
    return files.read_text(home / _CONFIG_FILE) == str(config.resolve())


def project_config(cwd: Path) -> Path | None:
    """Find the settings file of the project around `cwd`, which is quicker than finding its home."""
    own = _surroundings(cwd)[1] / CONFIG_NAME
    return own if own.exists() else None


def _surroundings(cwd: Path) -> tuple[Path | None, Path]:
    """Return the home that `cwd` lies inside, if any, and its project's root."""
    cwd = cwd.resolve()
    inside = next((each for each in (cwd, *cwd.parents) if _is_home(each)), None)
    return inside, (inside and _recorded_root(inside)) or project_root(cwd)


def _from_directory(cwd: Path, home: Path | None = None) -> Home:
    inside, root = _surroundings(cwd)
    if home:
        home = home.expanduser().resolve()
        recorded = _recorded_root(home)
        # An agent's own `vnxd add` may run anywhere, and must not move the home to another project.
        return Home(home, recorded if recorded and recorded.is_dir() else root)
    if inside:
        return Home(inside, root)
    linked = (root / LINK_NAME).resolve()
    if _is_home(linked) and not _belongs_elsewhere(linked, root):
        return Home(linked, root)
    return Home((_homes() / short_name(root)).resolve(), root)


def _homes() -> Path:
    from platformdirs import user_state_path

    return user_state_path("vnxd")


def short_name(root: Path) -> str:
    name = re.sub(r"[^A-Za-z0-9_.-]+", "-", root.name).strip("-.")[:24] or "project"
    return f"{name}-{_digest(root)}"


def project_root(cwd: Path) -> Path:
    checkout = git.find(cwd)
    start = checkout.main / cwd.relative_to(checkout.top) if checkout else cwd
    configured = next((each for each in (start, *start.parents) if (each / CONFIG_NAME).is_file()), None)
    return configured or (checkout.main if checkout else cwd)


def _digest(path: Path) -> str:
    import hashlib

    return hashlib.sha256(os.fsencode(path)).hexdigest()[:10]


def _is_home(path: Path) -> bool:
    return os.path.isfile(path / _ROOT_FILE)


def _recorded_root(home: Path) -> Path | None:
    text = files.read_text(home / _ROOT_FILE).removesuffix("\n")
    return Path(text) if text else None


def _belongs_elsewhere(home: Path, root: Path) -> bool:
    """Return whether a home is another project's.

    A moved project keeps its home, but a copy must not share the original's.
    """
    recorded = _recorded_root(home)
    return recorded is not None and recorded != root and (recorded / LINK_NAME).resolve() == home


def make_private(directory: Path) -> None:
    directory.mkdir(mode=0o700, exist_ok=True)
    status = directory.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid():
        raise VnxdError(f"cannot use {directory}: it is not a directory that you own; remove it")
    if stat.S_IMODE(status.st_mode) != 0o700:
        directory.chmod(0o700)
