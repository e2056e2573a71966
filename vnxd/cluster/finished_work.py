"""Bringing the work that other hosts have completed to the host that lands it."""

import msgspec
from anyio.to_thread import run_sync

from vnxd.cluster import git_sync, unshared
from vnxd.cluster.context import ClusterContext
from vnxd.cluster.records import Ending, Entry
from vnxd.core import notation
from vnxd.core import receipts as r
from vnxd.core.dispatch import fencing
from vnxd.host.landing import tips


class _Asked(msgspec.Struct):
    """The fields of a shared dispatch that its landing needs."""

    base: str | None = None
    checks: list[str] | None = None


class FinishedWork:
    def __init__(self) -> None:
        self._known: dict[tuple[str, str], r.LandingQueued | None] = {}
        """Each landing, by dispatch id and commit. None if the work cannot land here."""

    async def fetch(self, context: ClusterContext) -> list[r.LandingQueued]:
        """Fetch what other hosts have completed and pushed, and return the receipts that would queue it."""
        ended = {
            (entry.id, entry.ending.work.pushed): (entry, entry.ending)
            for entry in sorted(context.replica.entries.values(), key=lambda each: each.added_at)
            if entry.ending and entry.ending.work.pushed and entry.ending.work.host != context.host
        }
        if new := [key for key in ended if key not in self._known]:
            here = await run_sync(tips.objects, context.home.root, {commit for _, commit in new})
            for key in new:
                entry, ending = ended[key]
                wanted = ending.report.outcome == "completed" and not unshared(context.home, entry.id)
                fetched = wanted and (key[1] in here or await git_sync.fetch(context, entry.id, ending.work))
                self._known[key] = await _landing(context, entry, ending) if fetched else None
        self._known = {key: self._known[key] for key in ended}
        return [each for each in self._known.values() if each]


async def _landing(context: ClusterContext, entry: Entry, ending: Ending) -> r.LandingQueued | None:
    """Build the receipt from the shared record. The checks that it passed on another machine do not count."""
    completed, defaults = fencing.ending(ending.report), context.settings.dispatch
    assert isinstance(completed, r.DispatchCompleted)
    try:  # Anyone with access to NATS can have written these.
        asked = msgspec.convert(entry.fields, _Asked)
        base = notation.parse_branch(asked.base) if asked.base else defaults.base
    except ValueError:
        return None
    if base:
        await git_sync.fetch_base(context, base)
    before = context.replica.predecessors(entry).items()
    return r.LandingQueued(
        dispatch_id=entry.id,
        base_branch=base or "",
        title=entry.title,
        branch=git_sync.branch(entry.id, ending.work),
        commit=ending.work.pushed or "",
        base_commit=completed.base_commit,
        priority=entry.priority,
        after=tuple(r.Carried(name, it.work.pushed) for name, it in before if it and it.work.pushed),
        checks=tuple(name.lower() for name in (defaults.checks if asked.checks is None else asked.checks)),
        doubt=completed.doubt,
    )
