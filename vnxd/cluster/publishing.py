"""The jobs that publish this host's outbox to the shared queue, and remove old records from it."""

import time
from pathlib import Path

from vnxd.cluster.context import ClusterContext
from vnxd.cluster.link import TooLarge
from vnxd.cluster.records import Entry, entry_key, host_key, routing
from vnxd.core.reasons import Rejection
from vnxd.core.receipts import QUEUED_ON_HOLD
from vnxd.host import files
from vnxd.host.paths import Home
from vnxd.queue import formats, intake
from vnxd.queue.fields import BadDispatch


def waiting(home: Home) -> dict[str, Path]:
    """Return the outbox's markers by dispatch id, the oldest first."""
    markers = sorted(
        home.outbox.glob("[!.]*"), key=lambda path: [each.zfill(3) for each in path.name.split(".")]
    )
    return {name: path for path in markers if (name := files.read_text(path))}


def claim_of(home: Home, dispatch_id: str) -> str:
    """Return the name under which this host took in the dispatch with this id, or "" if it has none."""
    return files.read_text(home.dispatches / dispatch_id / ".claim")


def pending(home: Home, dispatch_id: str) -> bool:
    return bool(claim := claim_of(home, dispatch_id)) and (home.outbox / claim).exists()


async def publish(context: ClusterContext) -> None:
    async with context.publishing:
        for dispatch_id, marker in waiting(context.home).items():
            if context.due(task := f"publish {dispatch_id}"):
                with context.retry_later_on_error(task):
                    await _publish(context, dispatch_id, marker)


async def _publish(context: ClusterContext, dispatch_id: str, marker: Path) -> None:
    path = context.home.shared(dispatch_id)
    if path.exists():
        content = path.read_bytes()
        try:
            await enter(context, dispatch_id, marker.name, content)
        except BadDispatch as error:
            await context.reject(dispatch_id, marker.name, content, error)
            path.unlink()  # From now on the id means the rejected one here, and not the fleet's.
    marker.unlink(missing_ok=True)


async def enter(context: ClusterContext, dispatch_id: str, claim: str, content: bytes) -> None:
    """Add a dispatch to the shared queue. Doing it again changes nothing."""
    [draft] = formats.parse("", content)
    entry = Entry(
        v=1,
        id=dispatch_id,
        claim=claim,
        origin=context.host,
        added_at=time.time(),
        title=intake.title(draft.instruction),
        priority=draft.fields["priority"],
        fields=routing(draft.fields),
        after=tuple(draft.fields.get("after", ())),
        held=QUEUED_ON_HOLD.detail if draft.fields.get("hold") else None,
    )
    if context.replica.revision(dispatch_id):
        await context.refresh(dispatch_id)  # Another host may have pruned it.
    if not context.replica.revision(dispatch_id):
        try:
            await context.link.put_text(entry.text_key("task"), content.decode())
            await context.write(entry, 0)
        except TooLarge as error:
            raise BadDispatch(Rejection.TOO_LARGE, str(error)) from None
    if not (known := context.replica.entries.get(dispatch_id)) or known.claim != claim:
        await context.link.purge("texts", entry.text_key(">"))
        raise BadDispatch(
            Rejection.DUPLICATE, f"the shared queue already has a {dispatch_id}; give this one another id"
        )


async def prune(context: ClusterContext) -> None:
    """Remove old records and hosts from the shared queue, except what an open dispatch is after.

    Every host does it, as none hears of another's purge.
    """
    replica, link = context.replica, context.link
    horizon = replica.now - context.settings.cluster.keep
    needed = {name for each in replica.open.values() for name in each.after}
    for name in replica.entries.keys() - needed:
        entry = replica.entries.get(name)
        if entry and entry.ending and entry.ending.at < horizon:
            await link.purge("queue", entry_key(name), through=replica.revision(name))
            if not await context.refresh(name):  # One that was retried just in time keeps its texts.
                await link.purge("texts", entry.text_key(">"))
    for host in list(replica.heartbeats):
        if replica.heartbeats[host][1] < horizon and not replica.alive(host):
            revision = replica.revisions[key := host_key(host)]
            await link.purge("queue", key, through=revision)
            if replica.revisions[key] == revision:
                del replica.heartbeats[host]
