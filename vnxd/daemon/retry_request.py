"""Working out what `vnxd retry` queues, with or without a change request."""

from functools import partial

import anyio
from msgspec.structs import replace

from vnxd.core import inputs
from vnxd.core import receipts as r
from vnxd.core.dispatch.words import refusal
from vnxd.core.errors import VnxdError
from vnxd.core.model.actor import Actor
from vnxd.core.model.words import Words
from vnxd.daemon.loop import Loop
from vnxd.host import git
from vnxd.host.paths import Home
from vnxd.host.replies import Outcome, Retried
from vnxd.host.requests import RequestChange, Retry
from vnxd.host.worktrees import bases
from vnxd.host.worktrees.merged import is_merged
from vnxd.ledger.archive import Archive
from vnxd.ledger.index import Index
from vnxd.ledger.reader import Row


async def answer(home: Home, loop: Loop, request: Retry | RequestChange, actor: Actor) -> Outcome:
    def reopened(part: dict[str, Row], archive: Archive) -> inputs.Arrived:
        receipts = archive.reopen(part)
        if request.dispatch_id not in part:
            return inputs.Arrived(receipts, actor)
        if not receipts or receipts[0].dispatch_id != request.dispatch_id:
            raise VnxdError(f"cannot retry {request.dispatch_id}: it has just been retried")
        named, *dependents = receipts
        if not home.instruction(named.dispatch_id).exists():
            raise VnxdError(f"cannot retry {named.dispatch_id}: its text is no longer kept; add it again")
        if isinstance(request, RequestChange):
            seq = loop.state.fleet.seq + 1  # That of the receipt which will hold the words.
            named = _with_change(
                home, named, Words(id=str(seq), kind="change", text=request.message, actor=actor)
            )
        return inputs.Arrived((named, *dependents), actor)

    # All that fails with it must have failed, to be retried with it.
    while loop.state.fleet.doomed and not loop.state.stopped:
        await loop.submit(inputs.Tick())
    await loop.recorded()
    retried: list[str] = []
    try:
        archive = Archive(home.ledger, loop.state.fleet)
        plan = await anyio.to_thread.run_sync(archive.plan_retry, request.dispatch_id, abandon_on_cancel=True)
        for part in plan:
            decision = await loop.consult(partial(reopened, part))
            retried += [each.dispatch_id for each in decision.receipts if isinstance(each, r.DispatchRetried)]
            if decision.refusal:
                return Retried(decision.refusal, retried)
    except VnxdError as error:
        return Outcome(str(error))
    return Retried(None, retried)


def _with_change(home: Home, retried: r.DispatchRetried, change: Words) -> r.DispatchRetried:
    """Add a person's words to a retry, and see that its agent finds the work which they are about."""
    if why := refusal(retried.dispatch_id, change.text, retried.words):
        raise VnxdError(why)
    retried = replace(retried, words=(*retried.words, change), detail=change.text)
    if not retried.branch or retried.fork or git.commit_of(home.root, f"refs/heads/{retried.branch}"):
        return retried
    with Index(home.ledger) as index:
        rows = index.receipts(retried.dispatch_id)[::-1]
    meant_for = next((row.get("base_branch") for row in rows if "workspace" in row), None)
    commit = next((row.get("commit") for row in rows if row.get("final")), None)
    base = bases.resolve(home.root, meant_for)
    if not isinstance(base, bases.Base):
        return replace(retried, start=commit)
    merged = not commit or is_merged(home.root, base.commit, commit)
    return replace(retried, base=meant_for or retried.base, start=None if merged else commit)
