"""The job that makes this host's dispatches agree with their shared records. It never waits for git."""

from vnxd.cluster import publishing, words
from vnxd.cluster.context import ClusterContext
from vnxd.cluster.records import Entry
from vnxd.core import inputs
from vnxd.core.model.dispatch import Dispatch
from vnxd.core.reasons import Cause, Reason
from vnxd.queue.fields import BadDispatch


async def fence(context: ClusterContext) -> None:
    for dispatch in context.claimed_dispatches():
        if dispatch.id != context.taking and dispatch.id in context.fleet.dispatches:
            with context.retry_later_on_error(f"check the claim on {dispatch.id}"):
                await _check(context, dispatch)
    for entry in [each for each in context.replica.open.values() if each.holder == context.host]:
        if entry.id != context.taking and entry.id not in context.fleet.dispatches:
            await context.change(entry, holder=None)  # The claim never reached the ledger.


async def _check(context: ClusterContext, dispatch: Dispatch) -> None:
    with context.retry_later_on_error(f"share what was added to {dispatch.id}"):
        await words.exchange(context, dispatch)
    if not (entry := context.entry_of(dispatch)):
        await _handle_lost_claim(context, dispatch)
    elif entry.ending:
        await context.submit(inputs.ClaimChecked(dispatch.id))
    else:
        await apply_request(context, entry)


async def apply_request(context: ClusterContext, entry: Entry) -> None:
    """Carry out what was asked for on another host. A cancel stays asked until the ending."""
    if entry.asked:
        verb: inputs.Verb = "accept" if entry.asked == "release" and entry.done else entry.asked
        await context.submit(inputs.Command(verb, entry.id, entry.message, entry.asked_by))
    if entry.asked == "release":
        await context.change(entry, asked=None, message=None, done=False)


async def _handle_lost_claim(context: ClusterContext, dispatch: Dispatch) -> None:
    """Tell the core that a dispatch's record no longer names this host's claim.

    If it is the server that has lost its latest writes, the claim is put back instead.
    """
    claim, _, attempt = dispatch.spec.claim.partition("@")
    if not (entry := await context.refresh(dispatch.id)):
        try:
            await publishing.enter(context, dispatch.id, claim, context.home.shared(dispatch.id).read_bytes())
        except BadDispatch as error:
            await context.submit(inputs.ClaimChecked(dispatch.id, Reason(Cause.CLAIM_LOST, str(error))))
        if not (entry := context.replica.entries.get(dispatch.id)):
            return
    if entry.claim == claim and entry.attempt < int(attempt) and not entry.ending and not dispatch.claim_lost:
        await context.change(entry, holder=context.host, attempt=int(attempt), held=None)
    elif (entry.claim, entry.retried) == (claim, int(attempt)) and dispatch.report:
        await context.submit(inputs.ClaimChecked(dispatch.id))
    elif not context.entry_of(dispatch):
        why = Reason(Cause.HANDED_BACK, "it is back in the shared queue")
        if entry.holder:
            why = Reason(Cause.CLAIM_LOST, f"{entry.holder} has taken it over, as attempt {entry.attempt}")
        await context.submit(inputs.ClaimChecked(dispatch.id, why))
