"""The home's private tmux server.

libtmux makes the sessions and panes, and sets their options and modes. Raw tmux (`_run`) does what
libtmux 0.62 cannot:
- Give up on a frozen server. Each abandoned call keeps a process, and a thread that stops Python from
  exiting, so whatever is polled (`running`, `panes`, `capture`, `glance`) is raw. libtmux also reads a closed
  pane as an empty screen, and takes four times the CPU to list five panes with their options.
- Do several things in one call, with no moment between them: `launch`, `remove`, `paste` and `press`.
- Pass text on standard input, and replace this process (`serve`, `attaching`).
"""

import contextlib
import itertools
import os
import re
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn, TypeVar

import anyio
import libtmux
import psutil
from libtmux.constants import OptionScope
from libtmux.exc import LibTmuxException

from vnxd.core.errors import VnxdError
from vnxd.host import files, paths, shipped
from vnxd.host.paths import Home

T = TypeVar("T")

OLDEST_VERSION = (3, 2)
_DEADLINE_SECONDS = 10
_SERVER_SECONDS = 30
_SERVER_POLL_SECONDS = 0.2
_SENT_OPTION = "@vnxd_sent"
_LAUNCH_OPTION = "@vnxd_launch"
_CANNOT_TAKE_INPUT = "#{||:#{pane_dead},#{||:#{pane_in_mode},#{pane_input_off}}}"
# tmux 3.3 drops all that a pane printed, if that exits before the server has returned to its event loop.
_AFTER_TMUX_ANSWERS = '"$@" has-session </dev/null >/dev/null 2>&1; exec /bin/sh "$0"'
_NO_SOCKET = "error connecting to"
_NO_SERVER = ("no server running", _NO_SOCKET, "server exited", "lost server")


class TmuxError(VnxdError):
    pass


class NoServer(TmuxError):
    pass


@dataclass(frozen=True)
class Pane:
    id: str
    session: str
    launch: int
    pid: int
    server_pid: int
    dead: bool
    in_mode: bool
    attended_at_utc: float | None
    """The time of the latest input from a client that is attached to the session."""


def executable() -> str:
    if path := shutil.which("tmux"):
        return path
    raise VnxdError("cannot find tmux; install it, with `apt install tmux` or `brew install tmux`")


def version() -> str:
    """Return tmux's version, such as `3.3a`. Raise if it is too old for the flags that vnxd relies on."""
    printed = subprocess.run([executable(), "-V"], capture_output=True, text=True, check=False).stdout
    found = re.search(r"^tmux (?:next-)?(\d+)\.(\d+)", printed)
    if found and (int(found[1]), int(found[2])) < OLDEST_VERSION:
        oldest = ".".join(map(str, OLDEST_VERSION))
        raise VnxdError(f"cannot use {printed.strip()}; install tmux {oldest} or newer")
    return printed.strip().removeprefix("tmux ")


class Tmux:
    def __init__(self, home: Home, *, external: bool = False) -> None:
        """Address this home's server.

        An `external` server is systemd's to start. One started from here would die with the daemon.
        """
        self.socket = socket = home.tmux_socket
        self._pid_file = home.tmux_pid
        self._noted_pid: int | None = None
        self._early_input: dict[float, float] = {}
        self._external = external
        self._config = str(shipped.path("config/tmux.conf"))
        self._command = [executable(), "-u", "-N", "-S", str(socket)]
        self._server = libtmux.Server(socket_path=socket, config_file=self._config)
        self._buffers = itertools.count()
        self._creating = anyio.Lock()

    def _note_server(self, pid: int) -> None:
        if pid != self._noted_pid:
            with contextlib.suppress(OSError):
                if files.read_text(self._pid_file) != str(pid):
                    files.write(self._pid_file, str(pid), durable=False)
                self._noted_pid = pid

    def _noted_server(self) -> psutil.Process | None:
        """Return the server that was last seen, unless it has ended and its pid may be another's."""
        with contextlib.suppress(ValueError, psutil.Error):
            process = psutil.Process(int(files.read_text(self._pid_file)))
            if process.name().startswith("tmux") and str(self.socket) in " ".join(process.cmdline()):
                return process
        return None

    async def _restore_socket(self) -> bool:
        """Have a server whose socket was removed make it again, as on SIGUSR1. Return whether it did."""
        if os.path.exists(self.socket) or not self._noted_server():
            return False
        with anyio.move_on_after(_DEADLINE_SECONDS), contextlib.suppress(OSError, VnxdError, psutil.Error):
            while server := self._noted_server():
                paths.make_private(self.socket.parent)
                server.send_signal(signal.SIGUSR1)
                await anyio.sleep(_SERVER_POLL_SECONDS)
                if self.socket.exists():
                    return True
        if self._noted_server():  # Its agents live on, so this must not pass for a server that is gone.
            raise TmuxError(f"tmux has lost its socket, and cannot make {self.socket} again")
        return False

    async def _run(self, *arguments: str, text: str | None = None) -> str:
        try:
            return await self._run_once(arguments, text)
        except NoServer as error:
            # Another process may have restored it meanwhile. A call that never connected is safe to repeat.
            if _NO_SOCKET not in str(error) or not (await self._restore_socket() or self.socket.exists()):
                raise
        return await self._run_once(arguments, text)

    async def _run_once(self, arguments: Sequence[str], text: str | None) -> str:
        try:
            with anyio.fail_after(_DEADLINE_SECONDS):
                done = await anyio.run_process(
                    [*self._command, *arguments], input=text.encode() if text else None, check=False
                )
        except (TimeoutError, OSError, anyio.BrokenResourceError) as error:
            raise TmuxError(f"tmux did not answer: {error!r}") from error
        if done.returncode:
            message = done.stderr.decode(errors="replace").strip()
            raise (NoServer if any(sign in message for sign in _NO_SERVER) else TmuxError)(f"tmux: {message}")
        return done.stdout.decode(errors="replace")

    async def _call(self, action: str, function: Callable[[], T]) -> T:
        """Run a libtmux call, which blocks, in a thread and with a deadline."""
        try:
            with anyio.fail_after(_DEADLINE_SECONDS):
                return await anyio.to_thread.run_sync(function, abandon_on_cancel=True)
        except (LibTmuxException, OSError, LookupError, ValueError) as error:
            raise TmuxError(f"tmux could not {action}: {str(error) or 'it did not answer'}") from error

    def _pane(self, pane: str) -> libtmux.Pane:
        return libtmux.Pane(server=self._server, pane_id=pane)

    def serve(self) -> NoReturn:
        """Replace this process with the tmux server, in the foreground. It stays up without sessions."""
        self._note_server(os.getpid())
        os.execv(executable(), ["tmux", "-u", "-D", "-S", str(self.socket), "-f", self._config])

    def attaching(self, session: str) -> list[str]:
        """Return the command that attaches a person's terminal to the session."""
        return [*self._command, "attach-session", "-t", f"={session}"]

    async def running(self) -> bool:
        try:
            await self._run("show-options", "-s", "exit-empty")
        except NoServer:
            return False
        return True

    async def _await_server(self) -> None:
        with anyio.move_on_after(_SERVER_SECONDS):
            while not await self.running():  # noqa: ASYNC110 (another process starts it)
                await anyio.sleep(_SERVER_POLL_SECONDS)
            return
        raise NoServer("the tmux unit is not running; see `systemctl --user status 'vnxd-*-tmux.service'`")

    async def panes(self) -> dict[str, Pane]:
        """Return the agent's pane in each session. Panes that a person has split off are not listed."""
        fields = f"pane_id {_LAUNCH_OPTION} pane_pid pid pane_dead pane_in_mode session_name"
        pane_format = "|".join(f"#{{{field}}}" for field in fields.split())
        try:
            listing = await self._run(
                *("list-panes", "-a", "-F", pane_format, ";"),
                *("list-clients", "-F", "client|#{client_activity}|#{client_session}"),
            )
        except NoServer:
            return {}
        except TmuxError as error:
            if "no current" in str(error):  # A server without sessions.
                return {}
            raise
        rows = [line.split("|", 6) for line in listing.splitlines()]
        attended = self._attended([(row[2], float(row[1])) for row in rows if row[0] == "client"])
        if server_pid := next((row[3] for row in rows if len(row) == 7), None):
            self._note_server(int(server_pid))
        return {
            name: Pane(
                pane,
                name,
                int(launch),
                int(pid),
                int(server),
                dead == "1",
                mode != "0",
                attended.get(name),
            )
            for pane, launch, pid, server, dead, mode, name in (row for row in rows if len(row) == 7)
            if launch
        }

    def _attended(self, inputs: list[tuple[str, float]]) -> dict[str, float]:
        """Return the time of each session's latest input. One from the future counts from when it is seen."""
        now, known = time.time(), self._early_input
        self._early_input = {at: min(known.get(at, now), now) for _, at in inputs if at > now or at in known}
        return dict(sorted((session, self._early_input.get(at, at)) for session, at in inputs))

    async def launch(self, session: str, launch: int, script: Path) -> None:
        """Run the script in the session's agent pane, making the session if there is none.

        The script changes directory itself: tmux expands `#` in a start directory, and silently
        starts somewhere else if the result does not exist.
        """
        if self._external:
            await self._await_server()
        paths.make_private(self.socket.parent)
        async with self._creating:
            existing = (await self.panes()).get(session)
            pane = (
                existing.id
                if existing
                else await self._call(f"create the session {session}", lambda: self._new_pane(session))
            )
            start = ("/bin/sh", "-c", _AFTER_TMUX_ANSWERS, str(script), *self._command)
            await self._run(
                *("respawn-pane", "-k", "-t", pane, *start, ";"),
                *("set-option", "-p", "-t", pane, _LAUNCH_OPTION, str(launch), ";"),
                *("select-pane", "-t", pane, "-T", session, ";"),
                *("clear-history", "-t", pane),
            )

    def _new_pane(self, session: str) -> str:
        """Make a pane that waits to be respawned. It is marked, to be found again if the daemon dies here."""
        if self._server.has_session(session):
            window = self._server.sessions.filter(session_name=session)[0].new_window(
                window_shell="cat", attach=True
            )
            pane = str(window.pane_id)
        else:
            created = self._server.new_session(
                session, window_name="agent", window_command="cat", start_directory="/", x=160, y=48
            )
            pane = str(created.pane_id)
        self._pane(pane).set_option(_LAUNCH_OPTION, 0)
        return pane

    async def remove(self, pane: Pane) -> None:
        """Close a pane, unless it has been given to another launch meanwhile."""
        same = f"#{{==:#{{{_LAUNCH_OPTION}}},{pane.launch}}}"
        async with self._creating:
            await self._run("if-shell", "-F", "-t", pane.id, same, f"kill-pane -t {pane.id}")

    async def capture(self, pane: str, *, styled: bool = False, history_lines: int = 0) -> str:
        style = ["-e"] if styled else ["-J"]
        return await self._run("capture-pane", "-p", *style, "-S", str(-history_lines), "-t", pane)

    async def glance(self, pane: str) -> tuple[str, str]:
        """Return a pane's title and its styled screen."""
        title = ("display-message", "-p", "-t", pane, "#{pane_title}", ";")
        first, _, rest = (await self._run(*title, "capture-pane", "-p", "-e", "-t", pane)).partition("\n")
        return first, rest

    async def label(self, pane: Pane, label: str) -> None:
        """Set the label in the status bar of the pane's session. A pane that has just closed needs none."""
        target = self._pane(pane.id)
        await self._call(
            f"label {pane.session}",
            lambda: target.set_option("@vnxd_context", label, scope=OptionScope.Session, ignore_errors=True),
        )

    async def leave_mode(self, pane: str) -> None:
        await self._call("leave copy mode", lambda: self._pane(pane).copy_mode(cancel=True))

    async def paste(self, pane: Pane, text: str, lead: str = "", *, once: str = "") -> bool:
        """Paste `lead` and then `text`, each in brackets of its own, unless the pane cannot take them.

        In copy mode tmux leaves the brackets out, so that each line is submitted by itself, and a paste
        into a dead pane crashes tmux 3.3. Testing and pasting in one call leaves no moment between them.
        """
        name = f"vnxd-{os.getpid()}-{next(self._buffers)}"
        buffers = [f"{name}-lead", name] if lead else [name]
        return await self._guarded(
            pane,
            " ; ".join(f"paste-buffer -p -d -b {buffer} -t {pane.id}" for buffer in buffers),
            otherwise=[f"delete-buffer -b {buffer}" for buffer in buffers],
            first=[
                *(("set-buffer", "-b", buffers[0], lead, ";") if lead else ()),
                "load-buffer",
                "-b",
                name,
                "-",
                ";",
            ],
            text=text,
            once=once,
        )

    async def press(self, pane: Pane, keys: Sequence[str], *, once: str = "") -> bool:
        """Press the keys unless the pane cannot take them, and return whether they were sent.

        `once` names this input, which is skipped if the pane's last named input had the same name. tmux
        notes the name as it sends the keys, so a daemon that dies here cannot send them twice.
        """
        command = " ; ".join(f"send-keys -t {pane.id} {key}" for key in keys)
        return await self._guarded(pane, command, once=once)

    async def press_escape(self, pane: Pane) -> bool:
        return await self._guarded(pane, f"send-keys -t {pane.id} Escape")

    async def _guarded(
        self,
        pane: Pane,
        command: str,
        otherwise: Sequence[str] = (),
        first: Sequence[str] = (),
        text: str | None = None,
        once: str = "",
    ) -> bool:
        refusal = " ; ".join([*otherwise, "display -p REFUSED"])
        # A call that timed out still runs when tmux wakes, by when the pane may have another agent.
        unfit = f"#{{||:#{{!=:#{{{_LAUNCH_OPTION}}},{pane.launch}}},{_CANNOT_TAKE_INPUT}}}"
        if once:
            unfit = f"#{{||:#{{==:#{{{_SENT_OPTION}}},{once}}},{unfit}}}"
            command += f" ; set-option -p -t {pane.id} {_SENT_OPTION} {once}"
        guard = ("if-shell", "-F", "-t", pane.id, unfit, refusal, f"{command} ; display -p DONE")
        return "DONE" in await self._run(*first, *guard, text=text)
