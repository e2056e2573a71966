"""What a live session's requests have used and cost. An unknown price stays unknown."""

import re
import time

from vnxd.billing import prices
from vnxd.billing.prices import Prices as Prices
from vnxd.billing.request import Request
from vnxd.core.model.values import Price, Usage

_TIER_TOKENS = 4000
"""A price rises with a request's size, at a multiple of this. Requests in one step can be priced together."""
_REMEMBERED_REQUESTS = 4096
_ALIAS = re.compile(r"auto.*|\D*")
"""A name such as `pro` or `auto-gemini-3`, for which the CLI chooses the model."""


class CostTally:
    def __init__(self, own: Prices | None = None) -> None:
        self.prices = own or {}
        self.usage = Usage()
        self._lots: dict[Request, list[int]] = {}
        """The tokens of all requests that have one price, by a request that stands for them."""
        self._requests: dict[str, Request] = {}

    def add(self, request: Request) -> None:
        """Count a request. It may be logged several times, and only its best copy counts."""
        if earlier := self._requests.get(request.id):
            if request.total <= earlier.total:
                return
            self._count(earlier, -1)
            self.usage -= earlier.usage
        self._count(request, 1)
        self.usage += request.usage
        if request.id:
            self._requests[request.id] = request
        if len(self._requests) > _REMEMBERED_REQUESTS:
            del self._requests[next(iter(self._requests))]

    def _count(self, request: Request, sign: int) -> None:
        day = request.at // prices.DAY_SECONDS * prices.DAY_SECONDS
        size = -(-request.context // _TIER_TOKENS) * _TIER_TOKENS
        lot = Request(day, "", request.model, size, fast=request.fast)
        totals = self._lots.pop(lot, [0] * len(request.counts))
        totals = [total + sign * count for total, count in zip(totals, request.counts, strict=True)]
        if any(totals):
            self._lots[lot] = totals

    def own_price(self, model: str | None) -> Price | None:
        return prices.own_price(model, self.prices)

    def unpriced_model(self, next_model: str | None) -> str | None:
        """Name a model without a price that has answered, or that is to answer next."""
        used = {lot.model for lot in self._lots if lot.model}
        if next_model and not _ALIAS.fullmatch(next_model):
            used.add(next_model)
        unpriced = (each for each in used if not prices.tiers(Request(time.time(), "", each), self.prices))
        return min(unpriced, default=None)

    @property
    def cost_usd(self) -> float | None:
        total = 0.0
        for lot, counts in self._lots.items():
            if not (price := prices.rate(lot, self.prices)):
                return None
            total += prices.dollars(counts, price)
        return total if self._lots else None
