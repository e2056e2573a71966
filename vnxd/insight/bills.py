"""Tokens and cost straight from the CLIs' logs, for sessions that vnxd did not run."""

import contextlib
import itertools
import os
import stat
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw

from vnxd.billing import cache, logs, prices
from vnxd.billing.logs import Bill
from vnxd.billing.request import Request
from vnxd.core.errors import VnxdError
from vnxd.core.model.values import Price, Usage

_QUARTER_SECONDS = 900
"""Every time zone's midnight is at a multiple of this."""
_LATEST_UTC = 2**37
_BYTES_FOR_A_PROCESS = 2**26
_MOST_PROCESSES = 4
_KINDS = [attrgetter(each) for each in ("input", "output", "cache_read", "cache_write_5m", "cache_write_1h")]
_decode = msgspec.msgpack.Decoder(Bill).decode

_Group = tuple[str | None, str | None, bool, str, float]
"""A provider, a model, whether in fast mode, the local day and the day in UTC."""


class Gap(NamedTuple):
    """A file that gave nothing, or less than it should."""

    path: str
    reason: str


class Statement(NamedTuple):
    rows: list[dict[str, Any]]
    """The spend, as rows of the ledger."""
    gaps: list[Gap]


def statement(given: Sequence[Path], own_prices: prices.Prices) -> Statement:
    """Sum the logs in these files and directories. A request counts once, however many of them have it."""
    found = {each: logs.walk(os.fspath(each)) for each in given}
    kept = cache.Cache(given)
    bills, gaps = _read_all(dict.fromkeys(itertools.chain(*found.values())), kept)
    for each, paths in found.items():
        _require_a_log(each, [bills[path] for path in paths if path in bills], gaps)
    gaps += (Gap(path, reason) for path, bill in bills.items() if (reason := _shortfall(path, bill)))
    rows = list(_rows(logs.distinct(list(bills.values())), own_prices))
    kept.save()
    return Statement(rows, gaps)


def _require_a_log(given: Path, bills: list[Bill], gaps: list[Gap]) -> None:
    if not any(bill.provider for bill in bills):
        why = "".join(f": it {gap.reason}" for gap in gaps if gap.path == os.fspath(given))
        raise VnxdError(f"cannot find a log of Claude Code, Codex or Gemini CLI in {given}{why}")


def _shortfall(path: str, bill: Bill) -> str | None:
    if bill.unreadable:
        return "has cut or odd lines, whose tokens are left out"
    if not bill.provider:  # A CLI keeps other JSON beside its logs.
        may_be_log = not path.endswith(".json") or os.path.basename(path).startswith(("session-", "rollout-"))
        return "has no message of a known kind" if may_be_log else None
    return None if bill.requests else "has no token counts"


def _read_all(paths: Iterable[str], kept: cache.Cache) -> tuple[dict[str, Bill], list[Gap]]:
    """Return the bill of each file that can be read, in the order of the paths, and why others cannot be."""
    results: dict[str, Raw | str | None] = {}
    unread: dict[str, os.stat_result] = {}
    for path in paths:
        try:
            status = os.stat(path)
        except OSError as error:
            results[path] = str(error.strerror)
            continue
        results[path] = kept.get(path, status)
        if results[path] is None:
            unread[path] = status
    settled = {
        path for path, each in unread.items() if stat.S_ISREG(each.st_mode) and cache.has_settled(each)
    }
    for path, result in zip(unread, _read_each(unread), strict=True):
        results[path] = result if isinstance(result, str) else Raw(result)
        if path in settled and not isinstance(result, str):
            kept.put(path, unread[path], Raw(result))
    bills = {path: _decode(each) for path, each in results.items() if isinstance(each, Raw)}
    gaps = [Gap(path, f"cannot be read ({each})") for path, each in results.items() if isinstance(each, str)]
    return bills, gaps


def _read_each(unread: dict[str, os.stat_result]) -> Iterable[bytes | str]:
    worthwhile = sum(each.st_size for each in unread.values()) // _BYTES_FOR_A_PROCESS
    processes = min(worthwhile, len(unread), os.cpu_count() or 1, _MOST_PROCESSES)
    if processes > 1:
        from concurrent.futures import ProcessPoolExecutor
        from multiprocessing import get_context

        # An agent's sandbox may forbid the semaphores that a pool needs.
        with contextlib.suppress(OSError), ProcessPoolExecutor(processes, get_context("fork")) as pool:
            return list(pool.map(_read, unread, chunksize=len(unread) // (8 * processes) + 1))
    return map(_read, unread)


def _read(path: str) -> bytes | str:
    """Return a file's encoded bill, or why it cannot be read."""
    try:
        return msgspec.msgpack.encode(logs.read(path))
    except OSError as error:
        return str(error.strerror)


def _rows(bills: list[Bill], own_prices: prices.Prices) -> Iterator[dict[str, Any]]:
    """Yield a row for each group of requests that have one day and one price."""
    for (provider, model, _, day, _), requests in _by_day(bills).items():
        for price, alike in _by_price(requests, own_prices):
            sent, output, read, *written = counts = [sum(map(kind, alike)) for kind in _KINDS]
            yield {
                "event_type": "usage_recorded",
                "timestamp": day,
                "provider": provider,
                "model": model,
                "token_usage": msgspec.structs.asdict(Usage(sent, output, read, sum(written))),
                "cost_usd": prices.dollars(counts, price) if price else None,
            }


def _by_day(bills: list[Bill]) -> dict[_Group, list[Request]]:
    """Group the requests by provider, model, fast mode and day.

    Most are in the group of the one before, and skipping the look-up for those halves the time.
    """
    groups: dict[_Group, list[Request]] = defaultdict(list)
    for bill in bills:
        model, fast, start, end = None, False, 0.0, 0.0
        for each in bill.requests:
            if not (start <= each.at < end and each.model == model and each.fast == fast):
                model, fast, start = each.model, each.fast, each.at // _QUARTER_SECONDS * _QUARTER_SECONDS
                end, group = start + _QUARTER_SECONDS, groups[bill.provider, model, fast, *_days(start)]
            group.append(each)
    return groups


def _days(at: float) -> tuple[str, float]:
    """Return the local day, which is reported, and the day in UTC, which decides the price."""
    at = min(max(0, at), _LATEST_UTC)
    return date.fromtimestamp(at).isoformat(), at // prices.DAY_SECONDS  # noqa: DTZ012


def _by_price(requests: list[Request], own: prices.Prices) -> Iterator[tuple[Price | None, list[Request]]]:
    """Split one model's requests of one day by their size, where a larger one costs more."""
    tiers = prices.tiers(requests[0], own)
    for above, price in tiers[:-1]:
        if larger := [each for each in requests if each.context > above]:
            yield price, larger
            requests = [each for each in requests if each.context <= above]
    yield tiers[-1][1] if tiers else None, requests
