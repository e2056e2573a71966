"""The job that claims the next shared dispatch that a free terminal of this host can run."""

import time
from collections.abc import Callable, Iterator
from functools import cache

import anyio
import msgspec
from msgspec.structs import replace

from vnxd.cluster import fencing, following, git_sync, publishing
from vnxd.cluster.context import ClusterContext, claim_token
from vnxd.cluster.records import Ending, Entry, Work, routing
from vnxd.core import inputs
from vnxd.core.errors import VnxdError
from vnxd.core.model.dispatch import Attempt, Dispatch, Queued
from vnxd.core.model.values import Usage
from vnxd.core.reasons import Cause, Rejection
from vnxd.core.receipts import DispatchQueued, DispatchReporting
from vnxd.core.scheduling import scheduler
from vnxd.core.scheduling.eligibility import Eligibility
from vnxd.host import files, text
from vnxd.queue import fields, formats, intake
from vnxd.queue.fields import BadDispatch, Draft
from vnxd.queue.validator import DispatchValidator

PATIENCE_SECONDS = 3
"""How long a dispatch is left to a host with a free terminal, before one claims it for a rotation."""


class Taker:
    def __init__(self, context: ClusterContext) -> None:
        self._context = context
        self._validator = DispatchValidator.of(context.settings)
        self._taken_ids: dict[str, bool] = {}

    def _spec(self, name: str, draft: Draft) -> DispatchQueued:
        spec = self._validator.resolve(replace(draft, fields=draft.fields | {"shared": True}))
        return intake.queued(name, draft, spec, claim="", source=f"{name}.md", stem=name)

    def _fitting(self, *, with_quota: bool = False) -> Callable[[Entry], frozenset[str]]:
        """Return a function from a record to the terminals that could run it.

        `with_quota` leaves out the terminals on which it would wait for the quota's reserve. The function is
        cached, as a long queue has few different front matters.
        """
        eligibility = Eligibility(self._context.core.state, self._context.core.now().steady)

        @cache
        def fitting(front_matter: bytes) -> frozenset[str]:
            try:
                spec = self._validator.resolve(
                    draft := fields.draft(msgspec.json.decode(front_matter), "any")
                )
                wanted = self._spec("any", draft)
            except (BadDispatch, RecursionError):
                return frozenset(eligibility.state.policy.terminals)  # So that some host gets to reject it.
            try:
                self._validator.check(spec)
                self._validator.check_base(spec, self._context.home.root)
            except BadDispatch:
                return frozenset()
            dispatch = Dispatch(spec=wanted, seq=0, queued_at=0, status=Queued(), attempt=Attempt(number=1))
            names = eligibility.candidates(dispatch)
            return frozenset(
                name for name in names if not (with_quota and eligibility.reserve_wait(name, dispatch))
            )

        return lambda entry: fitting(msgspec.json.encode(entry.fields))

    def _id_is_taken(self, entry: Entry) -> bool:
        """Return whether this host has another dispatch with the record's id."""
        if entry.claim not in self._taken_ids:
            claim = publishing.claim_of(self._context.home, entry.id)
            self._taken_ids[entry.claim] = claim not in ("", entry.claim)
        return self._taken_ids[entry.claim]

    def unfit(self) -> Iterator[str]:
        fitting, entries = self._fitting(), self._context.replica.in_order()
        claims = {each.claim for each in entries}
        self._taken_ids = {claim: found for claim, found in self._taken_ids.items() if claim in claims}
        return (
            each.id for each in entries if not each.holder and (not fitting(each) or self._id_is_taken(each))
        )

    async def take(self) -> None:
        context = self._context
        while entry := self._next():
            context.taking = entry.id
            try:
                with context.retry_later_on_error(f"take {entry.id}"):
                    await self._take(entry)
            finally:
                context.taking = None

    def _next(self) -> Entry | None:
        context, state, now = self._context, self._context.core.state, self._context.core.now()
        replica = context.replica
        if not replica.open or state.stopping:
            return None
        free, or_due = (scheduler.vacancies(state, now, due_too=each) for each in (False, True))
        fitting = self._fitting(with_quota=True)

        def wanted(entry: Entry) -> bool:
            outcomes = {each and each.report.outcome for each in replica.predecessors(entry).values()}
            if entry.asked == "cancel" or outcomes & {"failed", "cancelled"}:
                return True  # It needs no terminal, but its ending needs a ledger.
            if entry.too_early(now.utc):
                return False
            vacant = or_due if now.utc - entry.added_at > PATIENCE_SECONDS else free
            return not entry.held and None not in outcomes and not vacant.isdisjoint(fitting(entry))

        for entry in replica.in_order():
            if not (entry.asked or entry.after) and (not or_due or or_due.isdisjoint(fitting(entry))):
                continue  # No vacant terminal fits it. This cheap test passes over most of a long queue.
            if (entry.holder and not replica.lapsed(entry.holder)) or entry.id in context.fleet.dispatches:
                continue
            if wanted(entry) and context.due(f"take {entry.id}") and not self._id_is_taken(entry):
                return entry
        return None

    async def _take(self, entry: Entry) -> None:
        """Claim a dispatch and queue it on this host.

        All that it needs is fetched first, so that a host without access claims nothing.
        """
        context = self._context
        content = await context.link.text(entry.text_key("task"))
        try:
            draft = self._read(entry, content)
            spec = self._spec(entry.id, draft)
        except BadDispatch as error:
            await self._reject(entry, content, error)
            return
        cancelling = entry.asked == "cancel"
        ended = {} if cancelling else context.replica.predecessors(entry)
        predecessors = [
            await following.predecessor(context, name, each) for name, each in ended.items() if each
        ]
        earlier = None if cancelling else entry.progress
        start = await git_sync.fetch(context, entry.id, earlier) if earlier else None
        if spec.base and not cancelling:
            await git_sync.fetch_base(context, spec.base)
        handover = await context.link.text(earlier.text if earlier else None)
        if not cancelling and context.replica.predecessors(entry) != ended:
            return  # One of them has been retried meanwhile.
        attempt = max(entry.attempt, entry.tried) + 1
        if not (claimed := await context.change(entry, holder=context.host, attempt=attempt, held=None)):
            return
        spec = replace(
            spec,
            claim=claim_token(claimed),
            attempt=attempt,
            predecessors=tuple(predecessors),
            words=claimed.words,
            hold=bool(entry.asked),
            start=start,
            from_host=earlier.host if earlier else entry.holder,
            handover_path=await anyio.to_thread.run_sync(self._store, claimed, draft, content, handover),
        )
        context.claimed.add(entry.id)
        await context.submit(inputs.Arrived((spec,)))
        await fencing.apply_request(context, claimed)

    def _read(self, entry: Entry, content: bytes) -> Draft:
        """Parse a shared dispatch's file, and refuse it if it disagrees with its record.

        The two must agree, because only the record was used to choose it for this host.
        """
        draft, *others = formats.parse("", content)
        recorded = fields.draft(entry.fields, entry.id).fields
        if others or draft.id != entry.id or routing(draft.fields) != recorded:
            raise BadDispatch(Rejection.BAD_FIELD, "its file and its record in the shared queue disagree")
        return draft

    def _store(self, entry: Entry, draft: Draft, content: bytes, handover: bytes) -> str | None:
        home = self._context.home
        try:
            intake.reserve(home, entry.id, entry.claim, True, ())
        except BadDispatch as error:  # A file of that name has come in meanwhile.
            self._taken_ids[entry.claim] = True
            raise VnxdError(str(error)) from None
        files.write(home.instruction(entry.id), draft.instruction)
        files.write(home.shared(entry.id), content)
        home.final_message(entry.id).unlink(missing_ok=True)
        if not handover:
            return None
        path = home.dispatches / entry.id / f"handover-for-attempt-{entry.attempt}.md"
        files.write(path, handover)
        return str(path)

    async def _reject(self, entry: Entry, content: bytes, error: BadDispatch) -> None:
        report = DispatchReporting(
            dispatch_id=entry.id,
            outcome="failed",
            reason=Cause(error.code),
            detail=text.one_line(str(error), 500),
            token_usage=Usage(),
            cost_usd=0.0,
            reported=None,
            verified=None,
            score=None,
        )
        ending = Ending(
            at=time.time(), work=Work(host=self._context.host, attempt=entry.attempt), report=report
        )
        if await self._context.change(entry, holder=None, held=None, asked=None, ending=ending):
            await self._context.reject(entry.id, claim_token(entry), content, error)
