"""Keeping the records of this host's dispatches up to date: handovers, holds and endings."""

import time
from pathlib import Path

from vnxd.cluster import following, git_sync
from vnxd.cluster.context import Seat
from vnxd.cluster.records import Entry, Work
from vnxd.core.lifecycle import DispatchState
from vnxd.core.model.dispatch import Dispatch
from vnxd.core.scheduling.waiting import Waiting
from vnxd.host import files

_NO_PROSPECT = {"paused", "budget", "unservable", "no_terminal_in_service"} | {
    f"terminal_{state}" for state in ("down", "limited", "paused", "waiting")
}


class Reporter:
    def __init__(self, seat: Seat) -> None:
        self._seat = seat
        self._sent: dict[str, str] = {}
        self._stuck_since: dict[str, float] = {}

    async def report(self) -> None:
        seat = self._seat
        for memory in (self._sent, self._stuck_since):
            for name in memory.keys() - seat.claimed:
                del memory[name]
        for dispatch in seat.holdings():
            ours = not dispatch.claim_lost and dispatch.id != seat.taking
            if ours and seat.due(task := f"report on {dispatch.id}"):
                with seat.trying(task):
                    await self._report(dispatch)

    def _open(self, dispatch: Dispatch) -> Entry | None:
        entry = self._seat.entry_of(dispatch)
        return entry if entry and not entry.ending else None

    async def _change(self, dispatch: Dispatch, **changes: object) -> None:
        while (entry := self._open(dispatch)) and not await self._seat.change(entry, **changes):
            continue

    async def _report(self, dispatch: Dispatch) -> None:
        seat, report = self._seat, dispatch.report
        if not (entry := self._open(dispatch)):
            return
        if report:
            await seat.core.recorded()
            ending = await following.ending(seat, entry, report, f"message{entry.attempt}")
            await self._change(dispatch, ending=ending, tried=dispatch.attempt.number, held=None, asked=None)
            return
        held = dispatch.held.detail[:1000] if dispatch.held else None
        if not entry.asked and (entry.held, max(entry.attempt, entry.tried)) != (
            held,
            dispatch.attempt.number,
        ):
            await seat.change(entry, held=held, tried=dispatch.attempt.number)
        await self._hand_over(dispatch, entry)
        if self._stuck(dispatch):
            await self._hand_back(dispatch)

    async def _hand_over(self, dispatch: Dispatch, entry: Entry) -> None:
        seat, own = self._seat, dispatch.attempt.handover_path != dispatch.spec.handover_path
        handover = (
            files.read_text(Path(dispatch.attempt.handover_path))
            if dispatch.attempt.handover_path and own
            else ""
        )
        if not handover or self._sent.get(dispatch.id) == handover:
            return
        key, pushed = entry.text_key(f"handover{entry.attempt}"), await git_sync.snapshot(seat, dispatch)
        work = Work(host=seat.host, attempt=entry.attempt, text=key, pushed=pushed)
        await git_sync.push(seat, dispatch.id, work)
        await seat.link.put_text(key, handover[: following.MESSAGE_CHARACTERS])
        await self._change(dispatch, progress=work)
        self._sent[dispatch.id] = handover

    async def _hand_back(self, dispatch: Dispatch) -> None:
        """With the work that it has done since its last handover."""
        seat = self._seat
        if not (entry := self._open(dispatch)):
            return
        work = entry.progress
        if dispatch.attempt.started:
            pushed = await git_sync.snapshot(seat, dispatch)
            work = Work(
                host=seat.host, attempt=entry.attempt, text=work.text if work else None, pushed=pushed
            )
            await git_sync.push(seat, dispatch.id, work)
        if self._stuck(dispatch):  # It may have been resumed during the push.
            await self._change(dispatch, holder=None, progress=work)

    def _stuck(self, dispatch: Dispatch) -> bool:
        """Whether this host has been unable to run it for a lease, and nothing of it would stay behind."""
        seat, now = self._seat, time.monotonic()
        movable = not dispatch.attempt.started or (dispatch.branch and seat.settings.cluster.remote)
        if dispatch.state is DispatchState.QUEUED and movable and not dispatch.attempt.interrupted_session:
            why = Waiting(seat.core.state, seat.core.now().steady).reason(dispatch)
            if why.code in _NO_PROSPECT:
                return now - self._stuck_since.setdefault(dispatch.id, now) > seat.settings.cluster.lease
        self._stuck_since.pop(dispatch.id, None)
        return False
