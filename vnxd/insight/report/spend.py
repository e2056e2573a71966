"""Tokens and cost by provider, lane, type and purpose, as `vnxd usage` sums them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable

from msgspec import Struct

from vnxd.core.reasons import OtherSpend
from vnxd.insight.report.events import UNKNOWN, Event, lane_of, lane_order


class Amount(Struct, kw_only=True):
    """A sum of tokens and cost.

    `cost_usd` leaves out `unpriced_tokens`, and is None if nothing had a price. `n` counts receipts.
    """

    name: str
    n: int = 0
    tokens: int = 0
    unpriced_tokens: int = 0
    cost_usd: float | None = None


class Cost(Struct, frozen=True, kw_only=True):
    all: Amount
    by_model: list[Amount]
    by_lane: list[Amount]
    by_type: list[Amount]
    by_purpose: list[Amount]


class _Key(Struct, frozen=True, gc=False):
    provider: str | None
    model: str | None
    lane: str
    type: str
    purpose: str


class Spend:
    """Sums tokens and cost row by row, so that the ledger is read once and never held."""

    def __init__(self) -> None:
        self._sums: dict[_Key, Amount] = defaultdict(lambda: Amount(name=""))
        self._unpriced: dict[str | None, Counter[_Key]] = defaultdict(Counter)
        """Each session's tokens that no cost has covered yet."""

    def see(self, event: Event, dispatch_type: str | None) -> None:
        if not ((tokens := event.token_usage.total if event.token_usage else 0) or event.cost_usd):
            return
        rotating = event.event_type == "usage_recorded" and event.reason == OtherSpend.ROTATION
        key = _Key(
            event.provider,
            event.model,
            lane_of(event.terminal),
            event.type or dispatch_type or ("no type" if event.dispatch_id else "no dispatch"),
            "rotations" if rotating else "dispatches" if event.dispatch_id else "other turns",
        )
        amount = self._sums[key]
        amount.n += 1
        amount.tokens += tokens
        if event.cost_usd is None:
            amount.unpriced_tokens += tokens
            self._unpriced[event.session_id][key] += tokens
            return
        amount.cost_usd = (amount.cost_usd or 0) + event.cost_usd
        if event.session_id in self._unpriced and event.session_id is not None:
            self._settle(event.session_id)

    def _settle(self, session_id: str | None) -> None:
        """Count a session's unpriced tokens as paid for.

        Its cost is a running total, so a figure that comes late pays for all before it.
        """
        for key, tokens in self._unpriced.pop(session_id).items():
            earlier = self._sums[key]
            earlier.unpriced_tokens -= tokens
            earlier.cost_usd = earlier.cost_usd or 0.0

    def cost(self) -> Cost:
        def by(label: Callable[[_Key], str]) -> list[Amount]:
            groups = defaultdict(list)
            for key, amount in self._sums.items():
                groups[label(key)].append(amount)
            added = (_added(name, amounts) for name, amounts in groups.items())
            return sorted(added, key=lambda each: (-each.tokens, each.name))

        return Cost(
            all=_added("all", self._sums.values()),
            by_model=by(lambda key: " ".join(filter(None, (key.provider, key.model))) or UNKNOWN),
            by_lane=sorted(by(lambda key: key.lane), key=lambda each: lane_order(each.name)),
            by_type=by(lambda key: key.type),
            by_purpose=by(lambda key: key.purpose),
        )


def _added(name: str, amounts: Iterable[Amount]) -> Amount:
    total = Amount(name=name)
    for each in amounts:
        total.n += each.n
        total.tokens += each.tokens
        total.unpriced_tokens += each.unpriced_tokens
        if each.cost_usd is not None:
            total.cost_usd = round((total.cost_usd or 0) + each.cost_usd, 6)
    return total
