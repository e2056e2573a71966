"""Feeding the queue directory to the core."""

import contextlib
import time
from collections import ChainMap
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import Any

import anyio
import structlog

from vnxd.core.errors import VnxdError
from vnxd.core.inputs import Arrived
from vnxd.core.receipts import DispatchQueued
from vnxd.daemon.loop import Loop
from vnxd.daemon.membership import Membership
from vnxd.host.bell import Bell
from vnxd.host.paths import Home
from vnxd.ledger import parts
from vnxd.ledger.archive import Archive
from vnxd.queue import formats, intake, scan
from vnxd.queue.validator import DispatchValidator
from vnxd.settings import Settings

log = structlog.get_logger()
BATCH = 100
"""Dispatches taken in at once. This plus `MAX_PER_FILE` must stay under the core's `RECENT_FILES`."""
RESCAN_SECONDS = 2.0
"""The kernel drops change events when they come too fast, so they only ever bring a scan forward."""
Batch = dict[Path, list[intake.Proposal]]


def _names_predecessors(batch: Batch) -> bool:
    return any(isinstance(it, DispatchQueued) and it.predecessors for its in batch.values() for it in its)


class QueueReader:
    def __init__(self, home: Home, settings: Settings, loop: Loop, membership: Membership) -> None:
        self.settings = settings
        self.wakeup = Bell()
        self._home = home
        self._loop = loop
        self._membership = membership
        self._complaint = ""

    async def run(self) -> None:
        while True:
            try:
                wait = await self._take_in()
            except (OSError, VnxdError) as error:
                self._complain(error)
                wait = None
            await self.wakeup.wait(RESCAN_SECONDS if wait is None else min(wait, RESCAN_SECONDS))

    async def _take_in(self) -> float | None:
        fleet, member = self._loop.state.fleet, self._membership.member
        taken = ChainMap[str, Any](fleet.dispatches, member.entries if member else {})
        room = self.settings.limits.queue_depth - len(fleet.dispatches) - (member.backlog if member else 0)
        batch, wait = await anyio.to_thread.run_sync(self._gather, taken, room, set(fleet.recent_files))
        if batch and await self._record(batch):
            await anyio.to_thread.run_sync(self._put_away, batch)
            self._membership.ring()
        return wait

    async def _record(self, batch: Batch) -> bool:
        """Give the batch to the core, and return whether that has taken all of it."""
        later = [proposal for its in batch.values() for proposal in its]
        for part in parts.split(later, len(later)):
            later = later[len(part) :]
            arrival = partial(self._arrival, batch, part, later)
            if (await self._loop.consult(arrival, looks_up=_names_predecessors(batch))).refusal:
                return False
        return True

    def _arrival(
        self, batch: Batch, part: list[intake.Proposal], later: list[intake.Proposal], archive: Archive
    ) -> Arrived:
        coming: set[str] = set()
        if _names_predecessors(batch):
            waiting = [path for path, _ in scan.candidates(self._home.queue)]
            coming = {
                scan.stem(path) for path in (*waiting, *intake.claimed_files(self._home)) if path not in batch
            }
            specs = (each for each in later if isinstance(each, DispatchQueued))
            coming |= {name for each in specs for name in (each.stem, each.dispatch_id) if name}
        return Arrived(archive.bind(part, coming))

    def _complain(self, error: Exception) -> None:
        if str(error) != self._complaint:
            self._complaint = str(error)
            log.error("cannot take in a file; it is kept, and tried again", error=str(error))

    def _gather(self, taken: Collection[str], room: int, recorded: set[str]) -> tuple[Batch, float | None]:
        home = self._home
        home.queue.mkdir(mode=0o700, exist_ok=True)
        with contextlib.suppress(OSError):
            home.link()
        claimed, wait = intake.claimed_files(home)[:BATCH], 0.0
        if not claimed:
            ready, next_in = scan.finished(home.queue, time.time(), BATCH)
            for path in ready:
                try:
                    claimed += filter(None, [intake.claim(home, path)])
                except OSError as error:
                    self._complain(error)
            wait = RESCAN_SECONDS if next_in is None or (ready and not claimed) else next_in
        batch: Batch = {}
        validator = DispatchValidator.of(self.settings, home.root)
        for path in claimed:
            if (count := sum(map(len, batch.values()))) >= BATCH:
                return batch, 0.0
            # A file that is in the ledger already, at least in part, is not refused for want of room.
            its_room = formats.MAX_PER_FILE if path.parent.name in recorded else room - count
            batch[path] = intake.examine(home, path, validator, taken, its_room)
        return batch, wait

    def _put_away(self, batch: Batch) -> None:
        for path, proposals in batch.items():
            intake.put_away(self._home, path, proposals)
