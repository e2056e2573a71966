"""The threads of work in the CLIs' own logs."""

from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from vnxd.billing import logs, prices
from vnxd.core.errors import VnxdError
from vnxd.insight.tuning.replay import Step, Thread


class Sessions(Struct, kw_only=True):
    """What there is to replay, and what had to be left out."""

    threads: list[Thread] = []
    prices: prices.Prices
    count: int = 0
    side_usd: float = 0.0
    """The spend that is not replayed: in a subagent's own log, or beside requests without a price."""
    unpriced: int = 0
    unpriced_models: set[str] = set()
    empty_logs: int = 0
    from_receipts: int = 0
    """Sessions whose log is gone, and whose requests are estimated from their receipts."""
    window: int | None = None
    rereads: list[int] = []
    """The tokens that each real successor has read again."""


def read(paths: Iterable[Path], own: prices.Prices) -> Sessions:
    files: dict[Path, None] = {}
    for given in paths:
        files |= dict.fromkeys(each.resolve() for each in logs.find(given))
    bills = logs.distinct([bill for bill in map(logs.read, files) if bill.provider])
    if not bills:
        raise VnxdError(
            f"cannot find a log of Claude Code, Codex or Gemini CLI in {', '.join(map(str, paths))}"
        )
    found = Sessions(prices=own)
    for bill in bills:
        priced = [(each, prices.cost(each, own)) for each in bill.requests if each.total]
        steps = [Step(each) for each, _ in priced if each.main and each.context]
        unknown = {
            each.model or "unknown" for each, usd in priced if usd is None and (each.main or not steps)
        }
        other_usd = sum(usd or 0 for each, usd in priced if not (each.main and each.context))
        if not priced:
            found.empty_logs += 1
        elif unknown:
            found.unpriced += 1
            found.side_usd += sum(usd or 0 for _, usd in priced)
            found.unpriced_models |= unknown
        elif steps:
            found.threads.append(Thread(steps, sum(usd or 0 for _, usd in priced), other_usd))
        else:
            found.side_usd += other_usd
    found.count = len(found.threads)
    return found
