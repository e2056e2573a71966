"""Waiting for dispatches to end, or for the queue to drain."""

import time
from collections.abc import Callable

from vnxd.client.connection import POLL_SECONDS, RESTART_SECONDS
from vnxd.client.intake import await_intake
from vnxd.client.waiter import Waiter
from vnxd.host import control, lock
from vnxd.host.paths import Home
from vnxd.host.text import visible
from vnxd.insight.story import namesake

OBSTACLE_SECONDS = 2


def wait_for(
    home: Home, ids: tuple[str, ...], timeout: float | None, notify: Callable[[str], None], *, from_now: bool
) -> tuple[Waiter, bool]:
    """Wait, and return what was seen and whether it ended in time. `notify` hears of each obstacle."""
    began = time.monotonic()
    if lock.holder(home):
        for name in ids:
            await_intake(home, name)
    for remark in filter(None, (namesake(home, name) for name in ids)):
        notify(remark)
    waiter, seen_running = Waiter(home, ids), None
    told: list[str] = []
    look_at = began
    while True:
        polled_at = time.monotonic()
        if over := waiter.poll():
            break
        now = time.monotonic()
        if lock.holder(home):
            seen_running = now
        elif seen_running is None or now - seen_running > RESTART_SECONDS:
            raise control.NotRunning(home)
        if now >= look_at:
            look_at, obstacles = now + OBSTACLE_SECONDS, waiter.obstacles()
            for obstacle in (each for each in obstacles if each not in told):
                notify(f"Still waiting, but {visible(obstacle)}")
            told = obstacles
        if timeout is not None and now - began >= timeout:
            notify("Timed out; see `vnxd status`.")
            break
        # Listing a long queue is costly, and the daemon must have time left to work through it.
        time.sleep(max(POLL_SECONDS * (1 if ids else 4), min(4 * (now - polled_at), OBSTACLE_SECONDS)))
    if over and not ids and not from_now:
        waiter.look_back()
    return waiter, over
