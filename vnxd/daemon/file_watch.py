"""File changes, turned into wake-ups. Nothing depends on them but speed."""

from collections.abc import Callable
from pathlib import Path

import anyio
import structlog
import watchfiles

from vnxd.host.paths import Home

log = structlog.get_logger()
RESTART_SECONDS = 2.0
STEP_MILLISECONDS = 35
"""The library wakes this often, the idle daemon's largest cost, and reports a change within two steps."""


async def watch(
    home: Home, stop: anyio.Event, on_queue: Callable[[], None], on_hook: Callable[[str], None]
) -> None:
    """Report changes to the queue and the hooks' journals until `stop`. Cancelling would take seconds."""
    while not stop.is_set():
        try:
            await _watch(home, stop, on_queue, on_hook)
        except Exception as error:  # One file name that is not UTF-8 is enough to end a watch.
            log.warning("the file watch failed; scanning until it is back", error=repr(error))
            on_queue()
        with anyio.move_on_after(RESTART_SECONDS):
            await stop.wait()


async def _watch(
    home: Home, stop: anyio.Event, on_queue: Callable[[], None], on_hook: Callable[[str], None]
) -> None:
    changes = watchfiles.awatch(
        home.queue, home.run, watch_filter=None, step=STEP_MILLISECONDS, debounce=40, stop_event=stop
    )
    async for batch in changes:
        for change, name in batch:
            path = Path(name)
            if path.name == "journal" and path.is_relative_to(home.run):
                on_hook(path.relative_to(home.run).parts[0])
            elif path.is_relative_to(home.queue):
                on_queue()
                if path == home.queue and change is watchfiles.Change.deleted:
                    return  # A watch on a deleted directory stays deaf to its successor.
