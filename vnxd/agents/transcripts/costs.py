"""What responses used and cost. An unknown price stays unknown."""

import functools
import re
import time
from collections.abc import Mapping
from datetime import UTC, date, datetime
from typing import NamedTuple

from vnxd.core.model.values import Price, Usage

_TIER_TOKENS = 8000
"""A price rises with a request's size, at a multiple of this. Requests in one step can be priced together."""
_REMEMBERED_RESPONSES = 4096
_ALIAS = re.compile(r"auto.*|\D*")
"""A name such as `pro` or `auto-gemini-3`, for which the CLI chooses the model."""


Prices = Mapping[str, Price]
"""The user's own, by a model's name or the start of it, in lower case."""


class Lot(NamedTuple):
    model: str | None
    day: date
    tier: int


class CostTally:
    def __init__(self, prices: Prices | None = None, *, forgetful: bool = True) -> None:
        self.prices = prices or {}
        self.usage = Usage()
        self.lots: dict[Lot, tuple[Usage, int]] = {}
        """The sum of each lot's responses, and their number."""
        self._responses: dict[str, tuple[Lot, Usage]] = {}
        self._forgetful = forgetful

    def add(self, at: float, response_id: str | None, model: str | None, usage: Usage) -> None:
        """Count a response. A response may be written several times, and the last has its final figures."""
        if earlier := self._responses.get(response_id or ""):
            if earlier[1] == usage:
                return
            total, count = self.lots[earlier[0]]
            self.lots[earlier[0]], self.usage = (total - earlier[1], count - 1), self.usage - earlier[1]
        lot = Lot(model, date(*time.localtime(at)[:3]), (usage.total - usage.output - 1) // _TIER_TOKENS)
        total, count = self.lots.get(lot, (Usage(), 0))
        self.lots[lot], self.usage = (total + usage, count + 1), self.usage + usage
        if response_id:
            self._responses[response_id] = lot, usage
        if self._forgetful and len(self._responses) > _REMEMBERED_RESPONSES:
            del self._responses[next(iter(self._responses))]

    def own_price(self, model: str | None) -> Price | None:
        name = (model or "").lower()
        return self.prices.get(
            max((each for each in self.prices if name.startswith(each)), key=len, default="")
        )

    def cost_of(self, lot: Lot) -> float | None:
        usage, count = self.lots[lot]
        if not usage.total:
            return 0.0
        if price := self.own_price(lot.model):
            return sum(getattr(usage, kind) * dollars for kind, dollars in price._asdict().items()) / 1e6
        return _listed(lot.model, lot.day, usage, count) if lot.model else None

    def unpriced_model(self, next_model: str | None) -> str | None:
        """Name a model without a price that has answered, or that is to answer next."""
        used = {lot.model for lot, (usage, _) in self.lots.items() if lot.model and usage.total}
        if next_model and not _ALIAS.fullmatch(next_model):
            used.add(next_model)
        today = datetime.now(UTC).date()
        others = (each for each in sorted(used) if not self.own_price(each))
        return next((each for each in others if _listed(each, today, Usage(1), 1) is None), None)

    @property
    def cost_usd(self) -> float | None:
        costs = [self.cost_of(lot) for lot in self.lots]
        return None if None in costs or not self.usage.total else sum(filter(None, costs))


@functools.lru_cache(maxsize=4096)
def _listed(model: str, day: date, usage: Usage, requests: int) -> float | None:
    """Price the usage by the table that genai-prices ships, which is slow to import and never updated over
    the network.
    """
    import genai_prices

    cached = {"cache_read_tokens": usage.cache_read, "cache_write_tokens": usage.cache_write}
    counts = cached | {"input_tokens": usage.total - usage.output, "output_tokens": usage.output}
    # Rounded down, the parts of the mean request stay within its whole.
    mean = genai_prices.Usage(**{kind: count * 1024 // requests / 1024 for kind, count in counts.items()})
    try:
        noon = datetime(day.year, day.month, day.day, 12, tzinfo=UTC)
        return (
            float(genai_prices.calc_price(mean, model, genai_request_timestamp=noon).total_price) * requests
        )
    except (LookupError, ValueError):
        return None
