"""Following completed work through the merge queue, for `vnxd wait`."""

from collections.abc import Collection, Mapping

from vnxd.client.connection import ask
from vnxd.core.lifecycle import LANDING, LandingState
from vnxd.core.model.status import LandedBranch, LandingEntry, LandingStatus
from vnxd.host import control
from vnxd.host.paths import Home
from vnxd.host.requests import GetStatus
from vnxd.insight import landing
from vnxd.ledger.index import Index
from vnxd.ledger.reader import Row

_SETTLED = (LandingState.LANDED, LandingState.HELD, LandingState.NONE)


def _is_its_own(state: str, row: Row) -> bool:
    """Say whether this is the ending of work that has completed on this host, with a commit."""
    return state == "completed" and bool(row.get("commit")) and "elsewhere" not in row


def _is_landing_step(row: Row) -> bool:
    return row["event_type"].startswith("landing_") and bool(LANDING.after_row(row))


class Landings:
    """Follows the landings that a `vnxd wait` waits for.

    Those are the landings of dispatches whose final receipt has `lands`. With `everything` and under
    `land.auto`, they are all that the merge queue holds.
    """

    def __init__(self, home: Home, *, everything: bool) -> None:
        self._home, self._everything = home, everything
        self._entries: list[LandingEntry] = []
        self._branches: list[LandedBranch] = []

    def settled(self, states: Mapping[str, tuple[str, Row]]) -> bool:
        """Return whether each has landed, with its branch moved, or waits for a person."""
        endings = {name: row for name, (state, row) in states.items() if _is_its_own(state, row)}
        endings = {name: row for name, row in endings.items() if row.get("lands")}
        if not (endings or self._everything):
            return True
        try:
            status = ask(self._home, GetStatus()).landing
        except control.NotRunning:
            self._entries, self._branches = [], []
            return not self._everything and self._settled_in_ledger(endings)
        if status:
            self._take(status, endings)
        moving = any(each.moving and not each.stopped for each in self._branches)
        return not moving and all(each.needs_person for each in self._entries)

    def _take(self, status: LandingStatus, names: Collection[str]) -> None:
        whole = self._everything and status.auto
        self._entries = [each for each in status.queue if whole or each.landing_id in names]
        self._branches = status.branches if whole or names else []

    def _settled_in_ledger(self, endings: Mapping[str, Row]) -> bool:
        latest = self._latest(endings)
        with Index(self._home.ledger) as index:
            if next(index.linked("moved"), {}).get("event_type") == "landed_branch_moving":
                return False
        return all(name in latest and LANDING.after_row(latest[name]) in _SETTLED for name in endings)

    def _latest(self, endings: Mapping[str, Row]) -> dict[str, Row]:
        """Return the last receipt of each one's landing, if it has had one since its ending."""
        with Index(self._home.ledger) as index:
            found = {name: index.latest(name, _is_landing_step) for name in endings}
        return {
            name: row
            for name, row in found.items()
            if row and row.get("seq", 0) > endings[name].get("seq", 0)
        }

    def statuses(self, states: Mapping[str, tuple[str, Row]]) -> dict[str, Row]:
        """Say how each landing stands, in the fields that `vnxd show --json` has for that."""
        endings = {name: row for name, (state, row) in states.items() if _is_its_own(state, row)}
        found = {name: landing.status(row) for name, row in self._latest(endings).items()}
        for entry in self._entries:  # The daemon also knows why one that is only queued cannot go on.
            why = entry.reason
            found[entry.landing_id] = {
                "landing": entry.state,
                "landing_reason": why.code.value if why else None,
                "landing_detail": why.detail if why else None,
            }
        return found

    def unlanded(self, states: Mapping[str, tuple[str, Row]], statuses: Mapping[str, Row]) -> list[str]:
        """List the landings that it answers for, and that have not landed."""
        own = (name for name, (state, row) in states.items() if _is_its_own(state, row) and row.get("lands"))
        names = dict.fromkeys((*own, *(each.landing_id for each in self._entries)))
        return [name for name in names if statuses.get(name, {}).get("landing") != LandingState.LANDED]

    @property
    def unmoved(self) -> list[LandedBranch]:
        """The branches that lack work which is recorded as landed, as something keeps them from moving."""
        return [each for each in self._branches if each.moving and each.stopped]
