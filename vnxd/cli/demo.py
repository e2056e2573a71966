"""`vnxd demo`: the real daemon and real tmux, with simulated agents, in a project that is then removed."""

import contextlib
import json
import os
import shlex
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import click
from rich.console import Console

from vnxd.cli import demo_web, web
from vnxd.client.connection import ask
from vnxd.client.daemon import shut_down, spawn
from vnxd.client.status import get_status
from vnxd.core.errors import VnxdError
from vnxd.host import control, files, git, tmux
from vnxd.host.paths import Home
from vnxd.host.requests import Land
from vnxd.ledger import store
from vnxd.ledger.reader import Reader, Row
from vnxd.ui import receipts
from vnxd.ui.status import render
from vnxd.ui.top.history import ROUTINE

SETTINGS = """
[agent]
provider = "demo"

[rotation]
cooldown = "8s"
"""
LANDING_SETTINGS = f"""
[checks.tests]
command = {json.dumps(shlex.join((sys.executable, "-B", "test_app.py")))}
protect = ["test_app.py"]
"""
FILES = {
    "app.py": 'def cart():\n    return "cart"\n',
    "test_app.py": 'import app\n\nassert app.cart() == "cart"\n',
}
UNSHOWN = (*ROUTINE, "workspace_prepared", "workspace_committed", "dispatch_checking", "landed_branch_moving")
SCENE_SECONDS = 60
POLL_SECONDS = 0.05


class Demo:
    def __init__(self, home: Home, console: Console) -> None:
        self.home = home
        self._console = console
        self._reader = Reader(home.ledger)
        self.seen: list[Row] = []

    def scene(self, title: str) -> None:
        self._console.print(f"\n{title}", style="bold", highlight=False)

    def drop(self, name: str, task: str, script: str, terminal: str, **fields: str) -> None:
        header = "".join(f"{key}: {value}\n" for key, value in {"terminal": terminal, **fields}.items())
        files.write(self.home.queue / f"{name}.md", f"---\n{header}---\n{task}\n\nsim: {script}\n")

    def until(self, event: str, count: int) -> None:
        """Print the receipts as they come, until there have been this many of that type."""
        self._follow(lambda: sum(row["event_type"] == event for row in self.seen) >= count, event)

    def _follow(self, done: Callable[[], bool], what: str) -> None:
        deadline = time.monotonic() + SCENE_SECONDS
        while not done():
            if time.monotonic() > deadline:
                raise VnxdError(
                    f"the demo waited in vain for {what}. The daemon said:\n{files.read_text(self.home.log)}"
                )
            if entry := next(self._reader.new(), None):
                self.seen.append(entry[1])
                if entry[1]["event_type"] not in UNSHOWN:
                    self._console.print(receipts.line(entry[1]), no_wrap=True, overflow="ellipsis")
            else:
                time.sleep(POLL_SECONDS)

    def status(self) -> None:
        self._console.print("\n$ vnxd status", style="dim")
        self._console.print(render(get_status(self.home), self._console.width))

    def opening(self) -> None:
        """Play until T1 has been rotated, and the cooldown holds T2 back."""
        self.until("session_started", 5)
        self.scene(
            "1. Four files are dropped into the queue. T1 passes 65%, and is rotated once its work is done."
        )
        self.drop("schema", "Design the order schema", "steps=4 tokens=28000", "T1")
        self.drop("login", "Fix the login test", "steps=3 tokens=20000", "T2")
        self.drop("docs", "Document the API", "steps=2 tokens=9000", "T3")
        self.drop("lint", "Clear the lint warnings", "steps=2 tokens=4000", "T4")
        self.until("rotation_completed", 1)
        self.scene(
            "2. T2 passes 65% too. The cooldown holds its rotation back, so its next dispatch goes elsewhere."
        )
        self.drop("signup", "Add the sign-up form", "steps=2 tokens=27000", "T2")
        self.until("rotation_deferred", 1)
        self.drop("logout", "Add a log-out button", "steps=2 tokens=3000", "T2")
        self.until("dispatch_completed", 6)

    def play(self) -> None:
        self.opening()
        self.status()
        self.scene("3. The cooldown ends, and T2 has its turn.")
        self.until("rotation_completed", 2)
        self.scene("4. A long dispatch reaches 75% in mid-task. It is suspended, handed over and continued.")
        self.drop("migrate", "Migrate the billing module", "steps=16 tokens=10000 pace=0.4", "T4")
        self.until("dispatch_completed", 7)
        self.status()

    def landing(self) -> None:
        """Play two branches that conflict, to a landed branch that has both."""
        self.scene(
            "5. Two dispatches add to the same lines of app.py. Each passes the tests on its own branch."
        )
        self.drop("refund", "Add refunds", "steps=1 function=refund", "T1", checks="tests")
        self.drop("invoice", "Add invoices", "steps=1 function=invoice", "T3", checks="tests")
        self.until("dispatch_completed", 9)
        self.scene("6. `vnxd land` merges both. The second conflicts, so an agent repairs the merge.")
        ask(self.home, Land("refund\ninvoice", None))
        self.until("landed_branch_moved", 2)
        for command in ("log --first-parent --oneline vnxd-landed/main", "show vnxd-landed/main:app.py"):
            self._console.print(f"\n$ git {command}", style="dim", highlight=False)
            self._console.print(git.run(self.home.root, *command.split()), highlight=False, markup=False)
        self.status()


@click.command()
@click.option("--web", "on_web", is_flag=True, help="Show the fleet in your browser, for you to steer.")
@click.option("--port", type=click.IntRange(0, 65535), help="For --web. Default: any that is free.")
def demo(on_web: bool, port: int | None) -> None:
    """Watch simulated agents work, rotate and land their work.

    It needs tmux, and git to land.

    \b
    Examples:
      vnxd demo
      vnxd demo --web
    """
    if on_web:
        web.require_extra()
    elif port is not None:
        raise click.UsageError("--port is for --web")
    tmux.version()
    console, began = Console(), time.monotonic()
    console.print(
        "The daemon, tmux and the ledger are real. The agents are simulated: no model, account or network."
    )
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    lands = shutil.which("git") is not None
    if on_web:
        settings = SETTINGS + demo_web.SETTINGS + (LANDING_SETTINGS + demo_web.REVIEW_SETTINGS) * lands
        with fleet(settings, console, in_git=lands) as show:
            demo_web.queue_work(show.home, with_checks=lands)
            web.serve(show.home, None, port=port or 0)
        console.print("The project is cleaned up. Next: run `vnxd web` in one of your own.")
        return
    with fleet(SETTINGS + LANDING_SETTINGS * lands, console, in_git=lands) as show:
        show.play()
        if lands:
            show.landing()
        else:
            show.scene("The rest of the demo lands work on a branch, and needs git.")
        _stop(show.home)
        walk = store.verify(show.home.ledger)
    if walk.damage:
        raise VnxdError(f"the demo's ledger is damaged at {walk.damage[0]}")
    counts = Counter(row["event_type"] for row in show.seen)
    console.print(
        f"\n{counts['dispatch_completed']} dispatches, {counts['rotation_completed']} rotations, "
        f"{counts['dispatch_redistributed']} redistribution and "
        f"{counts['landing_repaired']} repaired conflict by simulated agents, "
        f"in {time.monotonic() - began:.0f} s.\n"
        f"The ledger verifies: {walk.position.seq} receipts in one chain. The project is cleaned up.\n"
        "Next: run `vnxd start` in a project of your own.",
        highlight=False,
    )


@contextlib.contextmanager
def fleet(settings: str, console: Console, *, in_git: bool = False) -> Iterator[Demo]:
    """Run a daemon in a temporary project, of which nothing is left afterwards."""
    with contextlib.ExitStack() as cleanup:
        scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="vnxd-demo-"))).resolve()
        home = Home(scratch / "home", scratch / "project")
        home.root.mkdir()
        (home.root / "vnxd.toml").write_text(settings)
        if in_git:
            _make_repository(home.root)
        cleanup.callback(shutil.rmtree, home.sockets, ignore_errors=True)
        cleanup.callback(_stop, home)
        show = Demo(home, console)
        daemon = spawn(
            home, None, {name: value for name, value in os.environ.items() if not name.startswith("VNXD_")}
        )
        yield show
        _stop(home)
        daemon.wait()


def _make_repository(root: Path) -> None:
    for name, content in FILES.items():
        (root / name).write_text(content)
    git.run(root, "init", "--initial-branch=main")
    git.run(root, "add", "--force", ".")
    git.run(root, "commit", "--message=Begin the shop", identity=True)


def _stop(home: Home) -> None:
    with contextlib.suppress(control.NotRunning):
        shut_down(home, terminals=True)
