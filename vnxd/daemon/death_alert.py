"""Alerts about the daemon itself: that it was killed, that it gave up, and that it runs again.

A process cannot tell of its own SIGKILL. So a shell waits on a pipe, to which the daemon writes the alert
that would be true if it ended now. When the pipe closes, the shell runs this module on the last line.
"""

import contextlib
import json
import subprocess
import sys
import traceback
from pathlib import Path
from typing import Self

import anyio

from vnxd.core.alerts import Alert
from vnxd.core.errors import VnxdError, first_error
from vnxd.daemon import alerts, launcher
from vnxd.host.paths import Home
from vnxd.settings import Settings
from vnxd.settings.tables import AlertSettings, WebSettings

STEADY_SECONDS = 30.0
"""How long a daemon runs before it says that it is back. One that dies at each start calls only once."""
_TITLES = {"killed": "The daemon was killed", "gave-up": "The daemon has given up"}
_UNGUARDED = "Until it runs again, no work is handed out, and no agent is rotated or held to a budget."
# systemd signals all that is left in a unit once its main process has gone, and then waits for it.
_WAIT = """trap '' HUP INT TERM ABRT
while IFS= read -r line; do last=$line; done
[ -z "$last" ] || printf %s "$last" | "$@"
"""


def _told(home: Home, ending: str) -> Path:
    """Return the file that exists from this ending's alert until the daemon is back."""
    return home.alerts / f"told-{ending}"


class DeathAlert:
    """A context that sends an alert unless it is left without an error. It does nothing until it is armed."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._settings: Settings | None = None
        self._shell: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        return self

    def arm(self, settings: Settings) -> None:
        """Use these settings from now on. They go down the pipe, as their file may be broken by then."""
        wanted = "daemon" in settings.alerts.events and alerts.destinations(settings.alerts)
        self._settings = settings if wanted else None
        if wanted and not self._shell:
            sender = [sys.executable, "-P", "-m", __name__, str(self._home.path), str(self._home.root)]
            self._shell = subprocess.Popen(
                ["/bin/sh", "-c", _WAIT, "vnxd-death-alert", *sender],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                start_new_session=True,
            )
        self._leave_word("killed", _UNGUARDED)

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if not self._shell or not self._shell.stdin:
            return
        if isinstance(error, Exception) and self._settings:
            cause = first_error(error)
            said = str(cause) if isinstance(cause, VnxdError) else traceback.format_exception_only(cause)[-1]
            self._leave_word(
                "gave-up", f"{launcher.secrets(self._settings).mask(said).strip()}\n{_UNGUARDED}"
            )
        else:
            self._leave_word(None)
        self._shell.communicate()

    def _leave_word(self, ending: str | None, detail: str = "") -> None:
        line = ""
        if ending and (settings := self._settings):
            table = settings.alerts.model_dump()
            line = json.dumps({"ending": ending, "detail": detail, "alerts": table, "web": settings.web.url})
        if self._shell and self._shell.stdin:
            with contextlib.suppress(BrokenPipeError):
                self._shell.stdin.write(f"{line}\n".encode())


async def announce_return(home: Home, sender: alerts.Alerts, follows_death: bool) -> None:
    """Say that the daemon runs again, once it has stayed up. After a power cut, this is the only alert."""
    await anyio.sleep(STEADY_SECONDS)
    if follows_death or any(_told(home, ending).exists() for ending in _TITLES):
        for ending in _TITLES:
            with contextlib.suppress(OSError):
                _told(home, ending).unlink()
        sender.post([Alert("daemon", "The daemon runs again, after an end that nobody asked for")])


async def _send(home: Home, word: dict[str, str]) -> None:
    """Send the alert that the daemon left to every destination at once, unless it has been sent already."""
    told = _told(home, word["ending"])
    if told.exists():
        return
    alert = Alert("daemon", _TITLES[word["ending"]], word["detail"])
    table, web = AlertSettings.model_validate(word["alerts"]), WebSettings(url=word["web"])
    settings = Settings.model_construct(alerts=table, web=web)

    async def send_to(destination: str, name: str) -> None:
        if trouble := await alerts.send(alert, destination, settings, home):
            print(f"vnxd: cannot send an alert to {name}: {trouble}", file=sys.stderr)
        else:
            with contextlib.suppress(OSError):
                told.touch()

    async with anyio.create_task_group() as tasks:
        for destination, name in alerts.destinations(table).items():
            tasks.start_soon(send_to, destination, name)


if __name__ == "__main__":
    anyio.run(_send, Home(Path(sys.argv[1]), Path(sys.argv[2])), json.load(sys.stdin))
