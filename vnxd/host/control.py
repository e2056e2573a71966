"""The client's end of the daemon's control socket: one JSON line each way."""

import contextlib
import json
import socket
import time
from collections.abc import Iterator
from typing import Any

from vnxd.core.errors import VnxdError
from vnxd.host import files, lock, sandbox, starting
from vnxd.host.paths import Home

TIMEOUT_SECONDS = 20
_SLOW_VERBS_SECONDS = {"clean": 3600}
_SAVE_SECONDS = 3
_REMAKE_SECONDS = 5
_POLL_SECONDS = 0.1


class NotRunning(VnxdError):
    def __init__(self, home: Home, so: str = "") -> None:
        if found := starting.progress(home):
            super().__init__(f"vnxd {starting.describe(found[1])}; try again when it has started")
        else:
            super().__init__(f"vnxd is not running for {home.root}; {so or 'start it with `vnxd start`'}")


def ask(
    home: Home, verb: str, target: str | None = None, message: str | None = None, **more: object
) -> dict[str, Any]:
    """Return the daemon's reply. A sandbox forbids the socket, and then only the status can be had."""
    try:
        return _exchange(home, {"verb": verb, "target": target, "message": message, **more})
    except PermissionError as error:
        if not (pid := lock.holder(home)):
            raise NotRunning(home) from None
        if verb == "status" and (saved := _saved_status(home, pid)):
            return saved
        why = sandbox.explanation() or f"{error.strerror}; run the command outside any sandbox"
        raise VnxdError(f"cannot reach the daemon, which is running with pid {pid}: {why}") from None


def _saved_status(home: Home, pid: int) -> dict[str, Any] | None:
    """Return the status that this daemon saves each second, once it has caught up with the ledger."""
    deadline = time.monotonic() + _SAVE_SECONDS
    with contextlib.suppress(OSError, ValueError):
        recorded_at = home.ledger.stat().st_mtime_ns
        while home.last_status.stat().st_mtime_ns < recorded_at and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        saved: dict[str, Any] = json.loads(files.read_text(home.last_status))
        return saved if saved["daemon"]["pid"] == pid else None
    return None


def _has_been_answering(home: Home) -> bool:
    """Return whether a daemon runs that has got past its start."""
    with contextlib.suppress(ValueError, LookupError):
        pid = lock.holder(home)
        return bool(pid and json.loads(files.read_text(home.last_status))["daemon"]["pid"] == pid)
    return False


@contextlib.contextmanager
def _connected(home: Home, seconds: float) -> Iterator[socket.socket]:
    """Connect to the daemon, and give it the time to make its socket again if that has been removed."""
    deadline = time.monotonic() + _REMAKE_SECONDS
    while True:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(seconds)
            try:
                connection.connect(str(home.control_socket))
            except (FileNotFoundError, ConnectionRefusedError):  # The file is there before it is listened on.
                if time.monotonic() > deadline or not _has_been_answering(home):
                    raise
            else:
                yield connection
                return
        time.sleep(_POLL_SECONDS)


def _exchange(home: Home, request: dict[str, object]) -> dict[str, Any]:
    seconds = _SLOW_VERBS_SECONDS.get(str(request["verb"]), TIMEOUT_SECONDS)
    try:
        with _connected(home, seconds) as connection, connection.makefile("rb") as stream:
            connection.sendall(json.dumps(request).encode() + b"\n")
            reply: dict[str, Any] = json.loads(stream.readline())
    except TimeoutError:
        raise VnxdError(
            f"the daemon (pid {lock.holder(home)}) did not answer in {seconds}s, but may still act; "
            "see `vnxd ledger tail` before you repeat a command"
        ) from None
    except PermissionError:
        raise
    except (OSError, ValueError):
        raise NotRunning(home) from None
    if refusal := reply.get("refusal"):
        raise VnxdError(refusal)
    return reply
