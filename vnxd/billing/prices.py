"""What a request costs: by the user's own price, else by the list price. An unknown price stays unknown."""

import functools
import operator
from collections.abc import Iterable, Mapping

from vnxd.billing import price_list
from vnxd.billing.request import Request
from vnxd.core.model.values import Price

DAY_SECONDS = 86400

Prices = Mapping[str, Price]
"""The user's own, by a model's name or the start of it, in lower case."""


def cost(request: Request, own: Prices | None = None) -> float | None:
    price = rate(request, own or {})
    return dollars(request.counts, price) if price else None


def dollars(counts: Iterable[int], price: Price) -> float:
    total: float = sum(map(operator.mul, counts, price))
    return total / 1e6


def rate(request: Request, own: Prices) -> Price | None:
    """Return the price that holds for a request of this model, day, speed and size."""
    context = request.context
    return next((price for above, price in tiers(request, own) if context > above), None)


def tiers(request: Request, own: Prices) -> price_list.Tiers:
    """Return the prices for each size of a request like this one. There are none for an unknown model."""
    if own and (price := own_price(request.model, own)):
        return [(price_list.ANY_SIZE, price)]
    return _listed(request.model, request.at // DAY_SECONDS, request.fast) if request.model else []


def own_price(model: str | None, own: Prices) -> Price | None:
    name = (model or "").lower()
    return own.get(max((each for each in own if name.startswith(each)), key=len, default=""))


@functools.lru_cache(maxsize=4096)
def _listed(model: str, day: float, fast: bool) -> price_list.Tiers:
    begun = [each for each in price_list.periods(model) if each.start_utc <= max(0, day) * DAY_SECONDS]
    return [] if not begun else (fast and begun[-1].fast) or begun[-1].standard
