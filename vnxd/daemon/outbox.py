"""The alerts that have yet to be sent, kept in the home so that they outlast the daemon."""

import contextlib
import hashlib
import time
from collections import defaultdict, deque
from collections.abc import Iterable

import msgspec

from vnxd.core.alerts import Alert
from vnxd.host import files, text
from vnxd.host.paths import Home

BACKLOG = 200
DETAIL_CHARACTERS = 2000


class Unsent(msgspec.Struct, frozen=True):
    alert: Alert
    raised_at_utc: float
    late: bool = False
    """An earlier daemon raised it."""

    def worded(self) -> Alert:
        """Return the alert, with its time if it is late, since what it says may no longer hold."""
        if not self.late:
            return self.alert
        moment = time.strftime("%Y-%m-%d %H:%M", time.localtime(self.raised_at_utc))
        return msgspec.structs.replace(self.alert, title=f"From {moment}: {self.alert.title}")


def printable(alert: Alert) -> Alert:
    """Return the alert as it may be shown: short, and without control characters."""
    title, detail = text.one_line(alert.title, 300), text.visible(alert.detail)[:DETAIL_CHARACTERS]
    return msgspec.structs.replace(alert, title=title, detail=detail)


def digest(destination: str) -> str:
    """Return a name for a destination. A URL is a secret, so it is not stored."""
    return hashlib.sha256(destination.encode()).hexdigest()


class Outbox:
    """A queue for each destination. One that falls far behind loses its oldest alerts."""

    def __init__(self, home: Home, destinations: Iterable[str]) -> None:
        self._path = home.alerts / "unsent.json"
        self.queues: dict[str, deque[Unsent]] = defaultdict(lambda: deque(maxlen=BACKLOG))
        with contextlib.suppress(OSError, msgspec.DecodeError):  # A power cut can leave zeros in the file.
            stored = msgspec.json.decode(self._path.read_bytes(), type=dict[str, list[Unsent]])
            for destination in destinations:
                for each in stored.get(digest(destination), ()):
                    self.queues[destination].append(msgspec.structs.replace(each, late=True))

    def add(self, alerts: Iterable[Alert], destinations: Iterable[str]) -> None:
        unsent = [Unsent(printable(each), time.time()) for each in alerts]
        for destination in destinations:
            self.queues[destination].extend(unsent)
        self._save()

    def remove(self, unsent: Unsent, destination: str) -> None:
        with contextlib.suppress(ValueError):  # Newer alerts have pushed it out meanwhile.
            self.queues[destination].remove(unsent)
        self._save()

    def _save(self) -> None:
        """Write the queues. This runs on the loop, so it does not wait for the disk."""
        stored = {digest(destination): list(queue) for destination, queue in self.queues.items()}
        with contextlib.suppress(OSError):  # A full disk must not keep an alert from being sent.
            files.write(self._path, msgspec.json.encode(stored), durable=False)
