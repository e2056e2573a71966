"""Calling a person. Each destination has a queue and a process of its own, so a dead one holds up nothing."""

import importlib.util
import json
import os
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterable
from urllib.parse import quote

import anyio
import msgspec
import structlog
from anyio.abc import TaskGroup

from vnxd.core.alerts import Alert
from vnxd.core.errors import VnxdError, how_to_install
from vnxd.daemon.outbox import Outbox, digest, printable
from vnxd.host import commands, text
from vnxd.host.bell import Bell
from vnxd.host.paths import Home
from vnxd.settings import Settings
from vnxd.settings.tables import AlertSettings

log = structlog.get_logger()
RETRY_SECONDS = (10, 60)
FLUSH_SECONDS = 3.0
COMMAND = ""
"""The destination that is no URL."""
_PRIVATE = ("VNXD_ALERT", "VNXD_WEB")
_APPRISE = [sys.executable, "-P", "-m", "vnxd.daemon.apprise_worker"]


def check(settings: AlertSettings) -> None:
    """Raise if an alert's URL is mistyped, so that it shows now and not on the night when it is needed."""
    if settings.urls and not importlib.util.find_spec("apprise"):
        raise VnxdError(f"cannot use alerts.urls without apprise; {how_to_install('alerts')}")
    if settings.urls:
        given = json.dumps({"urls": settings.urls})
        done = subprocess.run(_APPRISE, input=given, capture_output=True, text=True, check=False)
        if done.returncode:
            raise VnxdError(f"cannot use alerts.urls: {done.stdout.strip() or 'apprise does not run'}")


def destinations(settings: AlertSettings) -> dict[str, str]:
    """List where alerts go, each with a name for messages. A URL holds a secret, so it goes by its number."""
    urls = {url: f"URL {number} of alerts.urls" for number, url in enumerate(settings.urls, 1)}
    return urls | ({COMMAND: "alerts.command"} if settings.command else {})


def link(alert: Alert, web_url: str) -> str:
    """Return the address of the web page that an alert is about. It grants nothing."""
    if alert.ask_id:
        return f"{web_url}/asks/{alert.ask_id}"
    if alert.dispatch_id:
        return f"{web_url}/work/{quote(alert.dispatch_id, safe='')}"
    return f"{web_url}/{'' if alert.kind in ('drained', 'test') else 'fleet'}"


async def send(
    alert: Alert, destination: str, settings: Settings, home: Home, sender: str = ""
) -> str | None:
    """Send an alert, and return why not if it failed.

    Its words are only ever data, and no part of any command. What an earlier `sender` of the same name has
    left running is ended first.
    """
    fields = msgspec.structs.asdict(printable(alert)) | {
        "project": text.visible(home.root.name),
        "link": link(alert, settings.web.url) if settings.web.url else None,
    }
    environment = {name: value for name, value in os.environ.items() if not name.upper().startswith(_PRIVATE)}
    if destination == COMMAND:
        environment |= {f"VNXD_ALERT_{key.upper()}": value or "" for key, value in fields.items()}
        command, given = settings.alerts.command or "", fields
    else:
        command, given = shlex.join(_APPRISE), {"urls": [destination], "alert": fields}
    marker = str(home.run / f"alert-{sender or os.getpid()}-{digest(destination)[:12]}")
    ran = await commands.run(
        command,
        home.root,
        environment,
        settings.alerts.timeout,
        marker,
        json.dumps(given) + "\n",
        users_tmux=True,
    )
    if ran.exit_status == 0:
        return None
    said = text.one_line(ran.stdout if destination else ran.output, 200)
    return "it did not answer in time" if ran.timed_out else said or f"it exited with {ran.exit_status}"


class Alerts:
    def __init__(self, home: Home, settings: Callable[[], Settings], tasks: TaskGroup) -> None:
        self._home = home
        self._settings = settings
        self._tasks = tasks
        self._outbox = Outbox(home, destinations(settings().alerts))
        self._wakeups: dict[str, Bell] = {}
        self._sent = Bell()
        self._wake()

    def post(self, alerts: Iterable[Alert]) -> None:
        """Queue alerts and return at once."""
        settings = self._settings().alerts
        wanted = [each for each in alerts if each.kind in settings.events]
        if wanted and destinations(settings):
            self._outbox.add(wanted, destinations(settings))
            self._wake()

    async def close(self) -> None:
        """Give unsent alerts a moment to go, and then end the task group. The next daemon sends the rest."""
        with anyio.move_on_after(FLUSH_SECONDS):
            while any(self._outbox.queues.values()):
                await self._sent.wait(FLUSH_SECONDS)
        self._tasks.cancel_scope.cancel()

    def _wake(self) -> None:
        for destination in self._outbox.queues:
            if destination not in self._wakeups:
                self._wakeups[destination] = Bell()
                self._tasks.start_soon(self._serve, destination)
            self._wakeups[destination].ring()

    async def _serve(self, destination: str) -> None:
        waiting = self._outbox.queues[destination]
        while True:
            await self._wakeups[destination].wait(float("inf"))
            while waiting:
                unsent = waiting[0]
                await self._deliver(unsent.worded(), destination)
                self._outbox.remove(unsent, destination)
                self._sent.ring()

    async def _deliver(self, alert: Alert, destination: str) -> None:
        """Send an alert to one destination.

        A command may have done its work before it failed, so only a URL is tried again.
        """
        for seconds in (0, *(RETRY_SECONDS if destination != COMMAND else ())):
            await anyio.sleep(seconds)
            settings = self._settings()
            name = destinations(settings.alerts).get(destination)
            if not name or not (trouble := await send(alert, destination, settings, self._home, "daemon")):
                return
            log.warning(f"cannot send an alert to {name}: {trouble}", alert=alert.title)
