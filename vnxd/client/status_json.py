"""The status as plain JSON, whose type is `status.StatusReport`.

Scripts poll `vnxd status --json`, so this passes the daemon's answer through and loads no library.
"""

import contextlib
import json
from typing import Any

from vnxd.host import control, files, starting
from vnxd.host.paths import Home
from vnxd.host.text import visible


def read(home: Home, *, everywhere: bool = False) -> dict[str, Any]:
    """Return the daemon's status, or without a daemon the last known one."""
    try:
        report = control.ask(home, "status")
    except control.NotRunning:
        report = _last_known(home)
    paths = {
        "home": home.path,
        "root": home.root,
        "queue": home.queue,
        "ledger": home.ledger,
        "tmux_socket": home.tmux_socket,
    }
    report["rejected"] = sorted(visible(path.stem) for path in home.rejected.glob("*.reason"))
    report["paths"] = {name: str(path) for name, path in paths.items()}
    return report | control.ask(home, "shared") if everywhere and report["daemon"]["running"] else report


def saved(home: Home) -> dict[str, Any]:
    report: dict[str, Any] = {
        "as_of": None,
        "paused": False,
        "budget": None,
        "cluster": None,
        "landing": None,
        "checks": [],
        "cooldown_remaining_seconds": 0,
        "terminals": [],
        "queue": [],
        "recent": [],
    }
    with contextlib.suppress(ValueError):
        report |= json.loads(files.read_text(home.last_status))
    return report


def _last_known(home: Home) -> dict[str, Any]:
    from vnxd.queue import scan

    report = saved(home)
    waiting_for = {"code": "daemon_not_running", "detail": "the file is taken in when the daemon starts"}
    report["queue"] += [
        {"dispatch_id": path.stem, "state": "queued", "waiting_for": waiting_for}
        for path, _ in scan.candidates(home.queue)
    ]
    if found := starting.progress(home):
        return report | {"daemon": {"running": False, "pid": found[0], "starting_pct": found[1]}}
    return report | {"daemon": {"running": False, "pid": None}}
