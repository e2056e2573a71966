"""List prices, from the installed genai-prices. They are never fetched.

That library takes longer to import than 100 MB of logs take to read. So `price_list.json` has its answers for
the CLIs' usual models. `make prices` writes it, and it holds only while the library's table is the same.
"""

import functools
import importlib.util
import re
import zlib
from datetime import UTC, date, datetime, time
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec import Raw, Struct

from vnxd.core.model.values import Price

if TYPE_CHECKING:
    from genai_prices.types import ModelPrice

ANY_SIZE = -1
EXTRACT = Path(__file__).with_suffix(".json")
_CLAUDE_DATE = re.compile(r"^(claude-.*)-20\d{6}$")
_FAST = {"speed": "fast", "service_tier": "priority"}
_FAST_FACTORS = {"claude-opus-4-6": 6, "claude-opus-4-7": 6}
"""The library lacks the price of these models' fast mode."""

Tiers = list[tuple[int, Price]]
"""Each price with the size of context above which it holds, the largest first."""


class Period(Struct, frozen=True, array_like=True):
    start_utc: float
    standard: Tiers
    fast: Tiers | None
    """None if it is the same."""


class Extract(Struct):
    table: int
    """The checksum of the library's table."""
    models: dict[str, Raw]
    """Each model's periods, decoded only when they are asked for."""


def periods(model: str) -> list[Period]:
    """List a model's prices through time, the oldest first. An unknown model has none."""
    models, name = known().models, model.lower()
    found = models.get(name) or models.get(_CLAUDE_DATE.sub(r"\1", name))
    if not found:
        found = models[name] = Raw(msgspec.json.encode(ask_library(name)))
    return msgspec.json.decode(found, type=list[Period])


@functools.cache
def known() -> Extract:
    """Return the library's answers so far, which begin as the shipped ones."""
    library = importlib.util.find_spec("genai_prices")
    assert library
    table = zlib.crc32(Path(str(library.origin)).with_name("data.py").read_bytes())
    shipped = msgspec.json.decode(EXTRACT.read_bytes(), type=Extract)
    return shipped if shipped.table == table else Extract(table, {})


def learned() -> bytes:
    """Encode the answers so far, for a later process to `restore`."""
    return msgspec.json.encode(known())


def restore(encoded: bytes) -> None:
    if encoded and (earlier := msgspec.json.decode(encoded, type=Extract)).table == known().table:
        known().models.update(earlier.models)


def ask_library(name: str) -> list[Period]:
    import genai_prices
    from genai_prices.types import StartDateConstraint

    try:
        model = genai_prices.calc_price(genai_prices.Usage(input_tokens=1), name).model
    except (LookupError, ValueError):
        return []
    conditional = model.prices if isinstance(model.prices, list) else []
    constraints = [each.constraint for each in conditional]
    constraints += [each.constraint for each in model.price_variants or ()]
    starts = {each.start_date for each in constraints if isinstance(each, StartDateConstraint)}
    found: list[Period] = []
    for day in sorted({date(1970, 1, 1), *starts}, reverse=True):
        noon = datetime.combine(day, time(12), UTC)  # A price that varies with the hour is taken then.
        standard, fast = _tiers(model.get_prices(noon)), _tiers(model.get_prices(noon, _FAST))
        if fast == standard and model.id in _FAST_FACTORS:
            fast = _tiers(model.get_prices(noon), _FAST_FACTORS[model.id])
        if fast == standard and found and found[0].standard == standard:
            fast = found.pop(0).fast or fast  # The library dates a fast price from when it was first listed.
        start_utc = datetime.combine(day, time(), UTC).timestamp()
        found.insert(0, Period(start_utc, standard, None if fast == standard else fast))
    return found


def _tiers(prices: "ModelPrice", factor: int = 1) -> Tiers:
    """Convert the library's prices. A cache price that it lacks is the input's."""
    from genai_prices.types import TieredPrices

    write = prices.cache_write_mtok or prices.input_mtok
    read = prices.input_mtok if prices.cache_read_mtok is None else prices.cache_read_mtok
    steps = [
        {ANY_SIZE: each.base} | {tier.start: tier.price for tier in each.tiers}
        if isinstance(each, TieredPrices)
        else {ANY_SIZE: each or 0}
        for each in (prices.input_mtok, prices.output_mtok, read, write, prices.cache_write_1h_mtok or write)
    ]

    def price_above(size: int) -> Price:
        return Price(*(float(each[max(at for at in each if at <= size)] * factor) for each in steps))

    return [(size, price_above(size)) for size in sorted({at for each in steps for at in each}, reverse=True)]
