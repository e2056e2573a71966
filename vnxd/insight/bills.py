"""Tokens and cost straight from the CLIs' logs, for sessions that vnxd did not run."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from vnxd import agents
from vnxd.agents.transcripts.costs import CostTally, Prices
from vnxd.agents.transcripts.source import NoTranscript, Source
from vnxd.ledger.reader import Row


def rows(paths: Iterable[Path], prices: Prices) -> Iterator[Row]:
    """Yield the logs' spend as ledger rows. A response counts once, though a resumed session repeats it."""
    bills: dict[str, CostTally] = {}
    for given in paths:
        logs = list(_logs(given))
        if not logs:
            raise NoTranscript(f"cannot find a log of Claude Code, Codex or Gemini CLI in {given}")
        for provider, path in logs:
            log = agents.get(provider).log(path)
            log.costs = bills.setdefault(provider, CostTally(prices, forgetful=False))
            log.account()
    for provider, bill in bills.items():
        for lot, (usage, _) in bill.lots.items():
            yield {
                "event_type": "usage_recorded",
                "timestamp": lot.day.isoformat(),
                "provider": provider,
                "model": lot.model,
                "token_usage": msgspec.to_builtins(usage),
                "cost_usd": bill.cost_of(lot),
            }


def _logs(given: Path) -> Iterator[tuple[str, Path]]:
    for path in sorted(given.rglob("*.jsonl")) if given.is_dir() else [given]:
        try:
            kind = Source(path).tracer.name
        except NoTranscript:
            if path == given:
                raise
            continue  # A CLI keeps other things beside its logs.
        if kind in agents.PROVIDERS:
            yield kind, path
