"""From this host's outbox into the shared queue, and out of it again once a record is old."""

import time
from pathlib import Path

from vnxd.cluster.context import Seat
from vnxd.cluster.link import TooLarge
from vnxd.cluster.records import Entry, entry_key, host_key, routing
from vnxd.core.reasons import Rejection
from vnxd.core.receipts import QUEUED_ON_HOLD
from vnxd.host import files
from vnxd.host.paths import Home
from vnxd.queue import formats, intake
from vnxd.queue.fields import BadDispatch


def waiting(home: Home) -> dict[str, Path]:
    """By id, the oldest first."""
    markers = sorted(
        home.outbox.glob("[!.]*"), key=lambda path: [each.zfill(3) for each in path.name.split(".")]
    )
    return {name: path for path in markers if (name := files.read_text(path))}


def claim_of(home: Home, dispatch_id: str) -> str:
    """That of the dispatch which has this id on this host, if one does."""
    return files.read_text(home.dispatches / dispatch_id / ".claim")


def pending(home: Home, dispatch_id: str) -> bool:
    return bool(claim := claim_of(home, dispatch_id)) and (home.outbox / claim).exists()


async def publish(seat: Seat) -> None:
    async with seat.publishing:
        for dispatch_id, marker in waiting(seat.home).items():
            if seat.due(task := f"publish {dispatch_id}"):
                with seat.trying(task):
                    await _publish(seat, dispatch_id, marker)


async def _publish(seat: Seat, dispatch_id: str, marker: Path) -> None:
    path = seat.home.shared(dispatch_id)
    if path.exists():
        content = path.read_bytes()
        try:
            await enter(seat, dispatch_id, marker.name, content)
        except BadDispatch as error:
            await seat.reject(dispatch_id, marker.name, content, error)
            path.unlink()  # From now on the id means the rejected one here, and not the fleet's.
    marker.unlink(missing_ok=True)


async def enter(seat: Seat, dispatch_id: str, claim: str, content: bytes) -> None:
    """Doing it again changes nothing."""
    [draft] = formats.parse("", content)
    entry = Entry(
        v=1,
        id=dispatch_id,
        claim=claim,
        origin=seat.host,
        added_at=time.time(),
        title=intake.title(draft.instruction),
        priority=draft.fields["priority"],
        fields=routing(draft.fields),
        after=tuple(draft.fields.get("after", ())),
        held=QUEUED_ON_HOLD.detail if draft.fields.get("hold") else None,
    )
    if seat.table.revision(dispatch_id):
        await seat.refresh(dispatch_id)  # Another host may have pruned it.
    if not seat.table.revision(dispatch_id):
        try:
            await seat.link.put_text(entry.text_key("task"), content.decode())
            await seat.write(entry, 0)
        except TooLarge as error:
            raise BadDispatch(Rejection.TOO_LARGE, str(error)) from None
    if not (known := seat.table.entries.get(dispatch_id)) or known.claim != claim:
        await seat.link.purge("texts", entry.text_key(">"))
        raise BadDispatch(
            Rejection.DUPLICATE, f"the shared queue already has a {dispatch_id}; give this one another id"
        )


async def prune(seat: Seat) -> None:
    """Every host does it, as none hears of another's purge. What an open dispatch is after stays."""
    table, link = seat.table, seat.link
    horizon = table.now - seat.settings.cluster.keep
    needed = {name for each in table.open.values() for name in each.after}
    for name in table.entries.keys() - needed:
        entry = table.entries.get(name)
        if entry and entry.ending and entry.ending.at < horizon:
            await link.purge("queue", entry_key(name), through=table.revision(name))
            if not await seat.refresh(name):  # One that was retried just in time keeps its texts.
                await link.purge("texts", entry.text_key(">"))
    for host in list(table.beats):
        if table.beats[host][1] < horizon and not table.alive(host):
            revision = table.revisions[key := host_key(host)]
            await link.purge("queue", key, through=revision)
            if table.revisions[key] == revision:
                del table.beats[host]
