"""Looks up finished dispatches in the ledger, as the running state has forgotten them."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TypeVar, get_args

import msgspec
from msgspec.structs import replace

from vnxd.core.errors import VnxdError
from vnxd.core.lifecycle import DISPATCH, DispatchState
from vnxd.core.model.fleet import Fleet
from vnxd.core.receipts import (
    DispatchQueued,
    DispatchRejected,
    DispatchRetried,
    DispatchShared,
    Outcome,
    Predecessor,
)
from vnxd.ledger import lines, parts, words
from vnxd.ledger.completed_work import CompletedWork
from vnxd.ledger.dependency_order import dependency_places
from vnxd.ledger.edits import as_edited
from vnxd.ledger.index import Index
from vnxd.ledger.reader import Row

Arrival = DispatchQueued | DispatchRejected | DispatchShared
R = TypeVar("R", bound=Arrival | DispatchRetried)
RETRIED_AT_ONCE = 50
_OUTCOMES: dict[DispatchState | None, Outcome] = {DispatchState(each): each for each in get_args(Outcome)}


class _Ending(msgspec.Struct):
    """The fields of a final receipt that a retry goes on from."""

    attempt: int
    branch: str | None = None
    base_commit: str | None = None


def _writable(receipt: R) -> R:
    """Return the receipt as the ledger will hold it, or refuse it before the state has taken it in."""
    try:
        return lines.read_back(receipt)
    except lines.Unwritable as error:
        raise VnxdError(f"cannot queue {receipt.dispatch_id}: {error}; please report this") from None


class Archive:
    """Looks up finished dispatches. Use it while nothing is recorded, so that ledger and `fleet` agree."""

    def __init__(self, ledger: Path, fleet: Fleet) -> None:
        self._ledger = ledger
        self._fleet = fleet
        self._index: Index | None = None

    @property
    def index(self) -> Index:
        """The ledger's index. It is opened on first use, as most arrivals name no other dispatch."""
        return self._index or self.catch_up()

    def catch_up(self) -> Index:
        """Open the index, or add to it what has been recorded since."""
        if self._index:
            self._index.catch_up()
        else:
            self._index = Index(self._ledger)
        return self._index

    def bind(self, batch: Sequence[Arrival], coming: Collection[str]) -> tuple[Arrival, ...]:
        """Tie each name in `after` to the newest dispatch of that id or stem.

        One that is later in the batch, or is `coming` as a file, stays unknown until the core binds it.
        """
        fresh = [each for each in batch if each.claim not in self._fleet.recent_files]
        specs = [each for each in fresh if isinstance(each, DispatchQueued)]
        newest = {name: spec for spec in specs for name in (spec.stem, spec.dispatch_id) if name}
        places = {spec.claim: at for at, spec in enumerate(specs)}

        def bound(spec: DispatchQueued, name: str) -> Predecessor:
            other = newest.get(name) if newest.get(name) is not spec else None
            if other and places[other.claim] < places[spec.claim]:
                return Predecessor(name=name, dispatch_id=other.dispatch_id, state="open")
            return self._predecessor(name, None if other or name in coming else self._newest_id(name))

        arrivals: list[Arrival] = [
            replace(each, predecessors=tuple(bound(each, one.name) for one in each.predecessors))
            if isinstance(each, DispatchQueued)
            else each
            for each in fresh
        ]
        return tuple(map(_writable, arrivals))

    def look_up(self, name: str) -> Predecessor:
        """Return the newest dispatch of that id or stem, as a predecessor."""
        return self._predecessor(name, self._newest_id(name))

    def _newest_id(self, name: str) -> str | None:
        """Find the newest dispatch with this id or stem.

        A shared one counts only while it is open here, as otherwise only the shared queue knows its state.
        """
        row = next(self.index.linked("named", name), None)
        if not row or row["event_type"] == "dispatch_shared":
            return None
        return None if row.get("shared") and name not in self._fleet.dispatches else str(row["dispatch_id"])

    def _final_receipt(self, dispatch_id: str) -> Row | None:
        if dispatch_id in self._fleet.dispatches:
            return None
        return self.index.latest(dispatch_id, lambda row: row.get("final"))

    def _predecessor(self, name: str, dispatch_id: str | None) -> Predecessor:
        if dispatch_id in self._fleet.dispatches:
            return Predecessor(name=name, dispatch_id=dispatch_id, state="open")
        row = (self._final_receipt(dispatch_id) if dispatch_id else None) or {}
        # A superseded dispatch goes on at another host, and the shared queue will say how it ends.
        if not (outcome := _OUTCOMES.get(DISPATCH.after_row(row))):
            return Predecessor(name=name, state="unknown")
        return Predecessor(
            name=name,
            dispatch_id=dispatch_id,
            state=outcome,
            summary=row.get("detail"),
            branch=row.get("branch"),
            commit=row.get("commit"),
        )

    def plan_retry(self, dispatch_id: str) -> list[dict[str, Row]]:
        """Plan the retry of a dispatch, and with it of all that failed only because it did.

        Each part of the plan is for one step, and has its dispatches' final receipts by their ids.
        Recording may go on meanwhile, as `reopen` checks each again.
        """
        if unfinished := self._fleet.dispatches.get(dispatch_id):
            instead = (
                f"`vnxd release {dispatch_id} -m TEXT` lets it go on"
                if unfinished.state is DispatchState.HELD
                else f"`vnxd tell {dispatch_id} TEXT` adds to it"
            )
            raise VnxdError(f"cannot retry {dispatch_id}: it is still {unfinished.state}; {instead}")
        if not (ending := self._final_receipt(dispatch_id)):
            raise VnxdError(
                f"cannot retry {dispatch_id}: no finished dispatch has that id; see `vnxd ledger tail`"
            )
        if self._shared(dispatch_id):
            raise VnxdError(
                f"cannot retry {dispatch_id}: it is shared, but not in the shared queue; add it again"
            )
        endings, pending = {dispatch_id: ending}, [dispatch_id]
        while pending:
            cause = pending.pop()
            for row in self.index.linked("failed_after", cause):
                dependent = row["dispatch_id"]
                if (
                    dependent not in endings
                    and self._final_receipt(dependent) == row
                    and not self._shared(dependent)
                ):
                    endings[dependent] = row
                    pending.append(dependent)
        try:
            receipts = [_writable(self._retried(each, endings)) for each in endings]
        except (ValueError, KeyError, TypeError) as error:
            raise VnxdError(
                f"cannot retry {dispatch_id}: the ledger's record of it is damaged ({error}); add it again"
            ) from None
        for blocker in (each for each in receipts[0].predecessors if each.will_never_complete):
            raise VnxdError(
                f"cannot retry {dispatch_id}: it is after {blocker.dispatch_id}; retry that instead"
            )
        return [
            {each.dispatch_id: endings[each.dispatch_id] for each in part}
            for part in parts.split(_predecessors_first(receipts), RETRIED_AT_ONCE)
        ]

    def reopen(self, part: dict[str, Row]) -> tuple[DispatchRetried, ...]:
        """Build the receipts for the next part of a plan, but for those that have been retried since."""
        endings = {name: row for name, row in part.items() if self._final_receipt(name) == row}
        return tuple(_writable(self._retried(each, endings)) for each in endings)

    def _shared(self, dispatch_id: str) -> bool:
        """Say whether it came from the shared queue, which alone can give this host a claim to run it."""
        return any(row.get("shared") for row in self.index.receipts(dispatch_id))

    def _retried(self, dispatch_id: str, endings: dict[str, Row]) -> DispatchRetried:
        first, *later = self.index.receipts(dispatch_id)
        row = as_edited(first, later)
        ending, predecessors = endings[dispatch_id], []
        for each in row.get("predecessors", ()):
            bound = each.get("dispatch_id") or self._newest_id(each["name"])
            reopened = Predecessor(name=each["name"], dispatch_id=bound, state="open")
            predecessors.append(reopened if bound in endings else self._predecessor(each["name"], bound))
        # The stored spec is decoded, which checks it. What the retry changes is then set by name.
        stored = msgspec.convert(
            row | {"event_type": "dispatch_retried", "predecessors": ()}, DispatchRetried
        )
        ended = msgspec.convert(ending, _Ending)
        return replace(
            stored,
            hold=False,
            words=words.of_dispatch(self.index, dispatch_id),
            predecessors=tuple(predecessors),
            attempt=ended.attempt + ("duration_seconds" in ending),
            branch=ended.branch,
            base_commit=ended.base_commit,
            carried=CompletedWork(self.index).carried_by(dispatch_id)
            if stored.group and ended.branch
            else (),
        )


def _predecessors_first(receipts: Sequence[DispatchRetried]) -> tuple[DispatchRetried, ...]:
    """Order a retry's receipts so that a crash between two leaves none waiting for one that was lost."""
    by_id = {each.dispatch_id: each for each in receipts}
    after = {
        name: [each.dispatch_id for each in receipt.predecessors if each.dispatch_id in by_id]
        for name, receipt in by_id.items()
    }
    places = dependency_places(after)
    return tuple(sorted(receipts, key=lambda each: places.get(each.dispatch_id, 0)))
