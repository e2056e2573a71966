"""The job that writes the handovers, holds and endings of this host's dispatches to their records."""

import time
from pathlib import Path

from vnxd.cluster import following, git_sync, words
from vnxd.cluster.context import ClusterContext
from vnxd.cluster.records import Ending, Entry, Work
from vnxd.core.lifecycle import DispatchState
from vnxd.core.model.dispatch import Dispatch
from vnxd.core.reasons import WaitCode
from vnxd.core.scheduling.waiting import Waiting
from vnxd.host import files

_CANNOT_RUN_HERE = {
    WaitCode.PAUSED,
    WaitCode.BUDGET,
    WaitCode.UNSERVABLE,
    WaitCode.NO_TERMINAL_IN_SERVICE,
    WaitCode.TERMINAL_DOWN,
    WaitCode.TERMINAL_LIMITED,
    WaitCode.TERMINAL_PAUSED,
    WaitCode.TERMINAL_WAITING,
}


class Reporter:
    def __init__(self, context: ClusterContext) -> None:
        self._context = context
        self._sent: dict[str, str] = {}
        self._stuck_since: dict[str, float] = {}

    async def report(self) -> None:
        context = self._context
        for memory in (self._sent, self._stuck_since):
            for name in memory.keys() - context.claimed:
                del memory[name]
        for dispatch in context.claimed_dispatches():
            ours = not dispatch.claim_lost and dispatch.id != context.taking
            if ours and context.due(task := f"report on {dispatch.id}"):
                with context.retry_later_on_error(task):
                    await self._report(dispatch)

    def _open(self, dispatch: Dispatch) -> Entry | None:
        entry = self._context.entry_of(dispatch)
        return entry if entry and not entry.ending else None

    async def _change(self, dispatch: Dispatch, **changes: object) -> None:
        while (entry := self._open(dispatch)) and not await self._context.change(entry, **changes):
            continue

    async def _report(self, dispatch: Dispatch) -> None:
        context, report = self._context, dispatch.report
        if not (entry := self._open(dispatch)):
            return
        if report:
            await context.core.recorded()
            ending = await following.ending(context, entry, report, f"message{entry.attempt}")
            await self._end(dispatch, ending)
            return
        held = dispatch.held.detail[:1000] if dispatch.held else None
        if not entry.asked and (entry.held, max(entry.attempt, entry.tried)) != (
            held,
            dispatch.attempt.number,
        ):
            await context.change(entry, held=held, tried=dispatch.attempt.number)
        await self._hand_over(dispatch, entry)
        if self._stuck(dispatch):
            await self._hand_back(dispatch)

    async def _end(self, dispatch: Dispatch, ending: Ending) -> None:
        """Write the ending. If another host has just added to the instruction, the work goes on instead."""
        while entry := self._open(dispatch):
            changes: dict[str, object] = {"ending": ending, "asked": None}
            if ending.report.outcome == "completed" and words.missed(dispatch, entry):
                changes = {"holder": None, "progress": ending.work}
            if await self._context.change(entry, **changes, tried=dispatch.attempt.number, held=None):
                return

    async def _hand_over(self, dispatch: Dispatch, entry: Entry) -> None:
        context, own = self._context, dispatch.attempt.handover_path != dispatch.spec.handover_path
        handover = (
            files.read_text(Path(dispatch.attempt.handover_path))
            if dispatch.attempt.handover_path and own
            else ""
        )
        if not handover or self._sent.get(dispatch.id) == handover:
            return
        key, pushed = entry.text_key(f"handover{entry.attempt}"), await git_sync.snapshot(context, dispatch)
        work = Work(host=context.host, attempt=entry.attempt, text=key, pushed=pushed)
        await git_sync.push(context, dispatch.id, work)
        await context.link.put_text(key, handover[: following.MESSAGE_CHARACTERS])
        await self._change(dispatch, progress=work)
        self._sent[dispatch.id] = handover

    async def _hand_back(self, dispatch: Dispatch) -> None:
        """Return a dispatch to the shared queue, with the work done since its last handover."""
        context = self._context
        if not (entry := self._open(dispatch)):
            return
        work = entry.progress
        if dispatch.attempt.started:
            pushed = await git_sync.snapshot(context, dispatch)
            work = Work(
                host=context.host, attempt=entry.attempt, text=work.text if work else None, pushed=pushed
            )
            await git_sync.push(context, dispatch.id, work)
        if self._stuck(dispatch):  # It may have been resumed during the push.
            await self._change(dispatch, holder=None, progress=work)

    def _stuck(self, dispatch: Dispatch) -> bool:
        """Return whether this host has been unable to run a dispatch for a lease, and its work can move."""
        context, now = self._context, time.monotonic()
        movable = not dispatch.attempt.started or (dispatch.branch and context.settings.cluster.remote)
        if dispatch.state is DispatchState.QUEUED and movable and not dispatch.attempt.interrupted_session:
            why = Waiting(context.core.state, context.core.now().steady).reason(dispatch)
            if why.code in _CANNOT_RUN_HERE:
                return now - self._stuck_since.setdefault(dispatch.id, now) > context.settings.cluster.lease
        self._stuck_since.pop(dispatch.id, None)
        return False
