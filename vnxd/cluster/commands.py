"""The daemon's answers to commands about the shared queue. Only the daemon has the credentials."""

from datetime import UTC, datetime

import anyio
import msgspec
from msgspec.structs import replace

from vnxd.cluster import git_sync, mirror, publishing, unshared, words
from vnxd.cluster.context import ClusterContext, claim_token
from vnxd.cluster.records import Entry
from vnxd.cluster.replica import QueueReplica
from vnxd.core.dispatch import fencing
from vnxd.core.errors import VnxdError
from vnxd.core.model.actor import Actor
from vnxd.core.model.fleet import Fleet
from vnxd.core.model.words import Words
from vnxd.core.reasons import Cause, Wait, WaitCode
from vnxd.host.paths import Home
from vnxd.host.replies import Host, MirrorPage, Outcome, Retried, SharedDispatch
from vnxd.host.requests import Accept, Cancel, DispatchCommand, Release, RequestChange, Retry, Tell

PATIENCE_SECONDS = 3
_PUBLISHING = Wait(WaitCode.PUBLISHING, "it is still to be published")


def _row(replica: QueueReplica, fleet: Fleet, entry: Entry) -> SharedDispatch:
    if (here := fleet.dispatches.get(entry.id)) and here.spec.claim == claim_token(entry) and not here.held:
        entry = replace(entry, held=None)  # The record trails a release on this host.
    state, why = (entry.ending.report.outcome, None) if entry.ending else replica.state_and_wait(entry)
    return SharedDispatch(
        dispatch_id=entry.id,
        priority=entry.priority,
        title=entry.title,
        after=list(entry.after),
        origin=entry.origin,
        host=entry.holder,
        attempt=max(entry.attempt, entry.tried),
        state=state,
        waiting_for=why,
    )


def _unpublished(name: str) -> SharedDispatch:
    return SharedDispatch(
        dispatch_id=name, state="queued", waiting_for=_PUBLISHING, receipt=None, result=None
    )


def hosts(replica: QueueReplica) -> list[Host]:
    return [
        Host(host, replica.alive(host), round(max(0.0, replica.now - at), 1), heartbeat.terminals)
        for host, (heartbeat, at) in sorted(replica.heartbeats.items())
    ]


def open_dispatches(home: Home, replica: QueueReplica, fleet: Fleet) -> list[SharedDispatch]:
    waiting = [_unpublished(name) for name in publishing.waiting(home) if name not in replica.entries]
    return [_row(replica, fleet, each) for each in replica.in_order()] + waiting


async def find(context: ClusterContext, dispatch_id: str) -> Entry | None:
    """Return the current record of a shared dispatch.

    One that has only just been added is published first.
    """
    if publishing.pending(context.home, dispatch_id):
        with anyio.move_on_after(PATIENCE_SECONDS):
            await publishing.publish(context)
    entry = await context.refresh(dispatch_id)
    if entry and publishing.pending(context.home, dispatch_id):
        return entry if entry.claim == publishing.claim_of(context.home, dispatch_id) else None
    return None if unshared(context.home, dispatch_id) else entry


async def look_up(context: ClusterContext, dispatch_id: str) -> SharedDispatch | None:
    if not (entry := await find(context, dispatch_id)):
        return _unpublished(dispatch_id) if publishing.pending(context.home, dispatch_id) else None
    row = replace(_row(context.replica, context.fleet, entry), receipt=None, result=None)
    if entry.words:
        row = replace(row, words=entry.words)
    if ended := entry.ending:
        when = datetime.fromtimestamp(ended.at, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        receipt = msgspec.to_builtins(fencing.ending(ended.report))
        receipt |= {"timestamp": when, "host": ended.work.host}
        if ended.work.host != context.host:
            receipt["elsewhere"] = ended.work.host
            if ended.work.pushed and (remote := context.settings.cluster.remote):
                receipt |= {"remote": remote, "remote_branch": git_sync.branch(entry.id, ended.work)}
        message = (await context.link.text(ended.work.text)).decode(errors="replace")
        row = replace(row, receipt=receipt, result=message.rstrip() or None)
    return row


async def receipts(context: ClusterContext, first: int | None) -> MirrorPage:
    """Return the first and last revision of the ledger's mirror, and a page from `first` if it is given."""
    low, high = await context.link.span("ledger")
    return MirrorPage(low, high, [] if first is None else await mirror.page(context.link, first))


async def steer(context: ClusterContext, request: DispatchCommand, actor: Actor) -> Outcome | None:
    """Carry out a command on a shared dispatch by changing its record.

    Whoever holds the dispatch, or takes it next, carries that out.
    """
    name = request.dispatch_id
    while entry := await find(context, name):
        state = entry.ending.report.outcome if entry.ending else context.replica.state_and_wait(entry)[0]
        if isinstance(request, Cancel) and not entry.ending:
            if await context.change(entry, asked="cancel", asked_by=actor):
                return Outcome()
        elif isinstance(request, Release | Accept) and state == "held":
            done = isinstance(request, Accept)
            if await context.change(
                entry, asked="release", asked_by=actor, held=None, message=request.message, done=done
            ):
                return Outcome()
        elif isinstance(request, Tell) and not entry.ending:
            if await words.tell(context, entry, request.message, actor):
                return Outcome()
        elif isinstance(request, Retry | RequestChange) and entry.ending:
            change = (
                [words.new(entry, "change", request.message, actor)]
                if isinstance(request, RequestChange)
                else []
            )
            if retried := await _retry(context, entry, change):
                return Retried(retried=retried)
        else:
            raise VnxdError(f"cannot {request.name} {name}: it is {state}; see `vnxd show {name}`")
    if publishing.pending(context.home, name):
        raise VnxdError(f"cannot {request.name} {name} yet: it is still to be published; see `vnxd status`")
    return None


async def _retry(context: ClusterContext, entry: Entry, change: list[Words]) -> list[str]:
    """Reopen a dispatch and all that failed only because it did. Return their ids, the causes first."""
    for name, ended in context.replica.predecessors(entry).items():
        if ended and ended.report.outcome != "completed" and name not in entry.local:
            raise VnxdError(f"cannot retry {entry.id}: it is after {name}; retry that instead")
    again, reopened = [entry], []
    for each in again:  # It grows as it is walked.
        work = each.ending and replace(each.ending.work, text=None)
        progress = work if work and work.pushed else None
        retried = each.attempt if each.holder else 0
        said = (*each.words, *change) if each is entry else each.words
        if await context.change(
            each, ending=None, holder=None, local={}, progress=progress, retried=retried, words=said
        ):
            reopened.append(each.id)
            again += [other for other in context.replica.entries.values() if _failed_after(other, each.id)]
    return reopened


def _failed_after(entry: Entry, name: str) -> bool:
    return name in entry.after and bool(
        entry.ending and entry.ending.report.reason is Cause.DEPENDENCY_FAILED
    )
