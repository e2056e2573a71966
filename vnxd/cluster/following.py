"""`after` across hosts."""

import time

import msgspec

from vnxd.cluster import git_sync, publishing, unshared
from vnxd.cluster.context import Seat
from vnxd.cluster.link import TooLarge
from vnxd.cluster.records import Ending, Entry, Work
from vnxd.core import inputs
from vnxd.core.receipts import DispatchReporting, Predecessor, PredecessorReported
from vnxd.host import files
from vnxd.host.paths import Home
from vnxd.ledger.reader import Reader

MESSAGE_CHARACTERS = 200_000


async def ending(seat: Seat, entry: Entry, report: DispatchReporting, key: str) -> Ending:
    """Leave all that a dependent on another host will need."""
    name = report.dispatch_id or ""
    message = files.read_text(seat.home.final_message(name))[-MESSAGE_CHARACTERS:]
    pushed = report.commit if seat.settings.cluster.remote and report.branch else None
    work = Work(
        host=seat.host,
        attempt=report.attempt or 1,
        text=entry.text_key(key) if message else None,
        pushed=pushed,
    )
    await git_sync.push(seat, name, work)
    if work.text:
        await put_tail(seat, work.text, message)
    return Ending(at=time.time(), work=work, report=report)


async def put_tail(seat: Seat, key: str, text: str) -> None:
    """As much of its end as the server takes."""
    try:
        await seat.link.put_text(key, text)
    except TooLarge:
        if len(text) < 2:
            raise
        await put_tail(seat, key, text[len(text) // 2 :])


async def predecessor(seat: Seat, name: str, ended: Ending) -> Predecessor:
    """Another host's goes by `id@host`, so that its message cannot be taken for a local namesake's."""
    work, report = ended.work, ended.report
    local_id, branch = name, report.branch
    if work.host != seat.host:
        local_id = f"{name}@{work.host}"
        branch = await git_sync.fetch(seat, name, work) if report.outcome == "completed" else None
        message = (await seat.link.text(work.text)).decode(errors="replace")
        if report.commit != report.base_commit and not branch:
            message += (
                f"\n(It ran on the machine {work.host}, and its commit {report.commit} may not be here.)"
            )
        path = seat.home.final_message(local_id)
        path.parent.mkdir(exist_ok=True)
        files.write(path, message)
    return Predecessor(
        name=name,
        dispatch_id=local_id,
        state=report.outcome,
        summary=report.detail,
        branch=branch,
        commit=report.commit if branch else None,
    )


async def exchange(seat: Seat) -> None:
    async with seat.following:
        await _follow(seat)
        for entry in [each for each in seat.table.open.values() if each.after and each.origin == seat.host]:
            if seat.due(task := f"share what {entry.id} is after"):
                with seat.trying(task):
                    await _lead(seat, entry)


async def _follow(seat: Seat) -> None:
    """Tell the core of the shared dispatches that this host's own are after."""
    for key in list(seat.fleet.dependents):
        entry = seat.table.entries.get(name := key.removeprefix("?"))
        if not entry or not (entry.ending or key != name) or not seat.due(task := f"fetch {name}"):
            continue
        if name in seat.fleet.dispatches or unshared(seat.home, name):
            continue
        with seat.trying(task):
            known = Predecessor(name=name, dispatch_id=name, state="open")
            if entry.ending:
                known = await predecessor(seat, name, entry.ending)
            if key in seat.fleet.dependents and name not in seat.fleet.dispatches:
                await seat.submit(inputs.Noted(PredecessorReported(dispatch_id=name, predecessor=known)))


async def _lead(seat: Seat, entry: Entry) -> None:
    """Tell the other hosts of this one's own dispatches that a shared one is after."""
    home, local, unknown = seat.home, dict(entry.local), []
    for number, name in enumerate(entry.after):
        if name in local or name in seat.fleet.dispatches or name in seat.table.open:
            continue
        if unshared(home, name):
            await seat.core.recorded()
            if report := _result(home, name):
                local[name] = await ending(seat, entry, report, f"after{number}")
            elif name not in seat.fleet.dispatches:
                unknown.append(name)
        elif name not in seat.table.entries and not publishing.pending(home, name):
            unknown.append(name)
    if (local, tuple(unknown)) != (entry.local, entry.unknown):
        await seat.change(entry, local=local, unknown=tuple(unknown))


def _result(home: Home, name: str) -> DispatchReporting | None:
    row = next((row for row in Reader(home.ledger).history(name) if row.get("final")), None)
    if not row:
        return None
    outcome = row.pop("event_type").removeprefix("dispatch_")
    return msgspec.convert(row | {"outcome": outcome}, DispatchReporting)
