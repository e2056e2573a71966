"""Holding this host's dispatches to what their records say. None of it waits for git."""

from vnxd.cluster import publishing
from vnxd.cluster.context import Seat
from vnxd.cluster.records import Entry
from vnxd.core import inputs
from vnxd.core.model.dispatch import Dispatch
from vnxd.core.reasons import Cause, Reason
from vnxd.queue.fields import BadDispatch


async def fence(seat: Seat) -> None:
    for dispatch in seat.holdings():
        if dispatch.id != seat.taking and dispatch.id in seat.fleet.dispatches:
            with seat.trying(f"check the claim on {dispatch.id}"):
                await _check(seat, dispatch)
    for entry in [each for each in seat.table.open.values() if each.holder == seat.host]:
        if entry.id != seat.taking and entry.id not in seat.fleet.dispatches:
            await seat.change(entry, holder=None)  # The claim never reached the ledger.


async def _check(seat: Seat, dispatch: Dispatch) -> None:
    if not (entry := seat.entry_of(dispatch)):
        await _lose(seat, dispatch)
    elif entry.ending:
        await seat.submit(inputs.ClaimChecked(dispatch.id))
    else:
        await obey(seat, entry)


async def obey(seat: Seat, entry: Entry) -> None:
    """Carry out what a person asked for on another host. A cancel stays asked until the ending."""
    if entry.asked:
        verb: inputs.Verb = "accept" if entry.asked == "release" and entry.done else entry.asked
        await seat.submit(inputs.Command(verb, entry.id, entry.message))
    if entry.asked == "release":
        await seat.change(entry, asked=None, message=None, done=False)


async def _lose(seat: Seat, dispatch: Dispatch) -> None:
    """Unless it is the server that has lost its latest writes: then the claim is put back."""
    claim, _, attempt = dispatch.spec.claim.partition("@")
    if not (entry := await seat.refresh(dispatch.id)):
        try:
            await publishing.enter(seat, dispatch.id, claim, seat.home.shared(dispatch.id).read_bytes())
        except BadDispatch as error:
            await seat.submit(inputs.ClaimChecked(dispatch.id, Reason(Cause.CLAIM_LOST, str(error))))
        if not (entry := seat.table.entries.get(dispatch.id)):
            return
    if entry.claim == claim and entry.attempt < int(attempt) and not entry.ending and not dispatch.claim_lost:
        await seat.change(entry, holder=seat.host, attempt=int(attempt), held=None)
    elif (entry.claim, entry.retried) == (claim, int(attempt)) and dispatch.report:
        await seat.submit(inputs.ClaimChecked(dispatch.id))
    elif not seat.entry_of(dispatch):
        why = Reason(Cause.HANDED_BACK, "it is back in the shared queue")
        if entry.holder:
            why = Reason(Cause.CLAIM_LOST, f"{entry.holder} has taken it over, as attempt {entry.attempt}")
        await seat.submit(inputs.ClaimChecked(dispatch.id, why))
