"""The threads of work in a ledger. Sessions that a rotation for size has split are joined again."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from vnxd.billing import logs, prices
from vnxd.billing.request import Request
from vnxd.core.model.values import ORCHESTRATOR, Price, Usage
from vnxd.core.reasons import OtherSpend, RotationCause
from vnxd.insight.report import events
from vnxd.insight.tuning.log_threads import Sessions
from vnxd.insight.tuning.replay import Assumptions, Step, Thread
from vnxd.ledger.reader import Row

_FOR_SIZE = (
    RotationCause.CONTEXT,
    RotationCause.HARD_LIMIT,
    RotationCause.CONTEXT_FULL,
    RotationCause.FORECAST,
    RotationCause.IDLE,
)
_USUAL_RATIOS = Price(input=1, output=5, cache_read=0.1, cache_write=1.25, cache_write_1h=2)
_FIRST_REQUEST_TOKENS = 20_000
_MOST_REQUESTS = 10_000
"""The most that one receipt is taken to stand for."""


class _Session(Struct, kw_only=True):
    log: str | None = None
    receipts: list[events.Event] = []
    """Those that have its spend."""
    works_from: float = 0.0
    """When the rotation that made it ended, if one for size did."""
    handover_at: float = float("inf")
    reread_tokens: int | None = None
    successor: "_Session | None" = None

    @property
    def paid_usd(self) -> float:
        return sum(each.cost_usd or 0 for each in self.receipts)


def read(rows: Iterable[Row], own: prices.Prices) -> Sessions:
    sessions, window = _follow(rows)
    found = Sessions(prices={**_fitted_prices(sessions, own), **own}, window=window)
    found.rereads = [each.reread_tokens for each in sessions if each.reread_tokens is not None]
    for session in sessions:
        if not session.works_from:
            _add_thread(found, session)
    return found


def _follow(rows: Iterable[Row]) -> tuple[list[_Session], int | None]:
    """Return the ledger's sessions, and the workers' latest context window."""
    sessions: dict[str | None, _Session] = defaultdict(_Session)
    window = None
    for row in rows:
        if "session_id" not in row or not (event := events.read(row)):
            continue
        session, at = sessions[event.session_id], event.timestamp.timestamp()
        session.log = row.get("transcript_path") or session.log
        if event.terminal != ORCHESTRATOR:
            window = row.get("context_window", window)
        if event.token_usage:
            session.receipts.append(event)
        if event.rereading:
            session.reread_tokens = int(event.rereading.tokens)
        if event.event_type == "handover_requested":
            session.handover_at = at
        elif event.event_type == "rotation_completed" and event.reason in _FOR_SIZE:
            previous = sessions.get(event.previous_session_id)
            if previous and previous is not session and not (previous.successor or session.successor):
                previous.successor, session.works_from = session, at
    return list(sessions.values()), window


def _fitted_prices(sessions: list[_Session], own: prices.Prices) -> dict[str, Price]:
    """Price each model that only its CLI could: in the usual ratios, scaled to what was paid."""
    sums: dict[str, list[float]] = defaultdict(lambda: [0.0, 0.0])
    for receipt in (each for session in sessions for each in session.receipts):
        if receipt.cost_usd and receipt.token_usage:
            request = _request(receipt, receipt.token_usage)
            if prices.cost(request, own) is None:
                model = (receipt.model or events.UNKNOWN).lower()
                sums[model][0] += receipt.cost_usd
                sums[model][1] += prices.cost(request, {"": _USUAL_RATIOS}) or 0
    return {
        model: Price(*(rate * paid / usual for rate in _USUAL_RATIOS))
        for model, (paid, usual) in sums.items()
        if usual
    }


def _add_thread(found: Sessions, first: _Session) -> None:
    steps: list[Step] = []
    paid_usd = work_usd = rotations_usd = 0.0
    session: _Session | None = first
    count, fresh_tokens = 0, None
    while session:
        logged = _logged(session)
        timed = [(each.at, each) for each in logged] or list(_estimated(session))
        ends_at = session.handover_at if session.successor else float("inf")
        for at, request in timed:
            if (usd := prices.cost(request, found.prices)) is None:
                found.unpriced, found.side_usd = found.unpriced + 1, found.side_usd + paid_usd
                found.unpriced_models.add(request.model or "unknown")
                return
            if at <= session.works_from:
                fresh_tokens, rotations_usd = request.context, rotations_usd + usd
            elif at > ends_at:
                rotations_usd += usd
            else:
                steps.append(Step(request, fresh_tokens if steps else None, session.reread_tokens))
                fresh_tokens, work_usd = None, work_usd + usd
        count += bool(timed)
        found.from_receipts += bool(timed and not logged)
        paid_usd += session.paid_usd
        session, fresh_tokens = session.successor, steps[0].request.context if steps else None
    if steps:
        paid_usd = paid_usd or work_usd + rotations_usd
        found.threads.append(Thread(steps, paid_usd, paid_usd - work_usd - rotations_usd, rotations_usd))
        found.count += count
    else:
        found.side_usd += paid_usd


def _logged(session: _Session) -> list[Request]:
    """Return the session's main requests, as far as the ledger has their spend, if its log is still there."""
    if session.log and session.receipts:
        until = session.receipts[-1].timestamp.timestamp()
        with contextlib.suppress(OSError):
            requests = logs.read(Path(session.log)).requests
            return [each for each in requests if each.main and each.context and each.at <= until]
    return []


def _estimated(session: _Session) -> Iterator[tuple[float, Request]]:
    """Yield the requests that a session's receipts stand for, each with a time that places it."""
    before = 0
    reread = Assumptions().reread_tokens if session.reread_tokens is None else session.reread_tokens
    for receipt in session.receipts:
        usage, after = receipt.token_usage or Usage(), int(receipt.context_tokens or 0)
        if usage.total == usage.output or after <= 0:
            continue
        before = before if before <= after else 0  # It was compacted.
        at, start = receipt.timestamp.timestamp(), before or _FIRST_REQUEST_TOKENS
        if at > session.works_from > 0:
            start, reread = start + reread, 0
        if receipt.reason != OtherSpend.ROTATION and at > session.works_from:
            at = min(at, session.handover_at)
        for part in _split(usage, before, min(start, after), after):
            yield at, _request(receipt, part)
        before = after


def _split(usage: Usage, before: int, start: int, after: int) -> Iterator[Usage]:
    """Split usage into requests whose context jumps from `before` to `start`, and grows evenly to `after`."""
    count = min(_MOST_REQUESTS, max(1, round(2 * (usage.total - usage.output) / (start + after))))
    uncached, growth = usage.input + usage.cache_write, after - before
    for left in reversed(range(count)):
        context = after - (after - start) * left // max(1, count - 1)
        grown = (context - before) * min(uncached, growth) // max(1, growth)
        new = min(context, grown + max(0, uncached - growth) // count)
        written = new * usage.cache_write // max(1, uncached)
        yield Usage(new - written, usage.output // count, context - new, written)
        before = context


def _request(receipt: events.Event, usage: Usage) -> Request:
    return Request(
        at=receipt.timestamp.timestamp(),
        id="",
        model=receipt.model or events.UNKNOWN,
        input=usage.input,
        output=usage.output,
        cache_read=usage.cache_read,
        cache_write_5m=usage.cache_write,
    )
