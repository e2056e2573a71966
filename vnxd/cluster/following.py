"""The job that makes `after` work between dispatches on different hosts."""

import time

import anyio
import msgspec

from vnxd.cluster import git_sync, publishing, unshared
from vnxd.cluster.context import ClusterContext
from vnxd.cluster.link import TooLarge
from vnxd.cluster.records import Ending, Entry, Work
from vnxd.core import inputs
from vnxd.core.lifecycle import DISPATCH
from vnxd.core.receipts import DispatchReporting, Predecessor, PredecessorReported
from vnxd.host import files
from vnxd.host.paths import Home
from vnxd.ledger.index import Index

MESSAGE_CHARACTERS = 200_000


async def ending(context: ClusterContext, entry: Entry, report: DispatchReporting, key: str) -> Ending:
    """Build a dispatch's ending, and upload the commit and message that a dependent on another host needs."""
    name = report.dispatch_id or ""
    message = files.read_text(context.home.final_message(name))[-MESSAGE_CHARACTERS:]
    pushed = report.commit if context.settings.cluster.remote and report.branch else None
    work = Work(
        host=context.host,
        attempt=report.attempt or 1,
        text=entry.text_key(key) if message else None,
        pushed=pushed,
    )
    await git_sync.push(context, name, work)
    if work.text:
        await put_tail(context, work.text, message)
    return Ending(at=time.time(), work=work, report=report)


async def put_tail(context: ClusterContext, key: str, text: str) -> None:
    """Store a text, or as much of its end as the server takes."""
    try:
        await context.link.put_text(key, text)
    except TooLarge:
        if len(text) < 2:
            raise
        await put_tail(context, key, text[len(text) // 2 :])


async def predecessor(context: ClusterContext, name: str, ended: Ending) -> Predecessor:
    """Describe an ended dispatch for its dependent, and fetch its work if it ran on another host.

    It then goes by `id@host`, so that its message cannot be taken for that of a local one with its id.
    """
    work, report = ended.work, ended.report
    local_id, branch = name, report.branch
    if work.host != context.host:
        local_id = f"{name}@{work.host}"
        branch = await git_sync.fetch(context, name, work) if report.outcome == "completed" else None
        message = (await context.link.text(work.text)).decode(errors="replace")
        if report.commit != report.base_commit and not branch:
            message += (
                f"\n(It ran on the machine {work.host}, and its commit {report.commit} may not be here.)"
            )
        path = context.home.final_message(local_id)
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


async def exchange(context: ClusterContext) -> None:
    async with context.following:
        await _note_shared_predecessors(context)
        for entry in [
            each for each in context.replica.open.values() if each.after and each.origin == context.host
        ]:
            if context.due(task := f"share what {entry.id} is after"):
                with context.retry_later_on_error(task):
                    await _share_local_predecessors(context, entry)


async def _note_shared_predecessors(context: ClusterContext) -> None:
    """Tell the core of the shared dispatches that this host's own are after."""
    for key in list(context.fleet.dependents):
        entry = context.replica.entries.get(name := key.removeprefix("?"))
        if not entry or not (entry.ending or key != name) or not context.due(task := f"fetch {name}"):
            continue
        if name in context.fleet.dispatches or unshared(context.home, name):
            continue
        with context.retry_later_on_error(task):
            known = Predecessor(name=name, dispatch_id=name, state="open")
            if entry.ending:
                known = await predecessor(context, name, entry.ending)
            if key in context.fleet.dependents and name not in context.fleet.dispatches:
                await context.submit(inputs.Noted(PredecessorReported(dispatch_id=name, predecessor=known)))


async def _share_local_predecessors(context: ClusterContext, entry: Entry) -> None:
    """Tell the other hosts of this one's own dispatches that a shared one is after."""
    home, local, unknown = context.home, dict(entry.local), []
    for number, name in enumerate(entry.after):
        if name in local or name in context.fleet.dispatches or name in context.replica.open:
            continue
        if unshared(home, name):
            await context.core.recorded()
            if report := await anyio.to_thread.run_sync(_result, home, name):
                local[name] = await ending(context, entry, report, f"after{number}")
            elif name not in context.fleet.dispatches:
                unknown.append(name)
        elif name not in context.replica.entries and not publishing.pending(home, name):
            unknown.append(name)
    if (local, tuple(unknown)) != (entry.local, entry.unknown):
        await context.change(entry, local=local, unknown=tuple(unknown))


def _result(home: Home, name: str) -> DispatchReporting | None:
    with Index(home.ledger) as index:
        row = index.latest(name, lambda row: row.get("final"))
    if not row:
        return None
    report = {"event_type": "dispatch_reporting", "outcome": str(DISPATCH.after_row(row))}
    return msgspec.convert(row | report, DispatchReporting)
