"""`/metrics`, for Prometheus. What is unknown has no sample, and is never given as zero."""

import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import get_args

from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from vnxd.client.status import StatusReport, get_status
from vnxd.core.model.inbox import AskKind
from vnxd.host.paths import Home
from vnxd.insight.counters import Counters
from vnxd.insight.usage import KINDS

Samples = Mapping[tuple[str, ...], float | None]
_TERMINAL_STATES = ("starting", "idle", "busy", "rotating", "waiting", "limited", "down", "unknown")


class Metrics(Collector):
    def __init__(self, home: Home) -> None:
        self._home, self._counters, self._counting = home, Counters(home.ledger), threading.Lock()

    def text(self) -> bytes:
        with self._counting:
            return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        status = get_status(self._home)
        self._counters.catch_up()
        yield _gauge("up", "Whether the daemon is running", {(): status.daemon.running})
        yield from _totals(self._counters, status)
        if status.daemon.running:
            yield from _terminals(status)
            yield from _waiting(status)
            yield from _limits(status)


def _gauge(name: str, meaning: str, samples: Samples, *labels: str) -> Metric:
    return _filled(GaugeMetricFamily(f"vnxd_{name}", meaning, labels=labels), samples)


def _counter(name: str, meaning: str, samples: Samples, *labels: str) -> Metric:
    return _filled(CounterMetricFamily(f"vnxd_{name}", meaning, labels=labels), samples)


def _filled(family: GaugeMetricFamily | CounterMetricFamily, samples: Samples) -> Metric:
    for labels, value in samples.items():
        if value is not None:
            family.add_metric(labels, value)
    return family


def _share(pct: float | None) -> float | None:
    return None if pct is None else round(pct / 100, 6)


def _totals(counted: Counters, status: StatusReport) -> Iterator[Metric]:
    rotated = {name for event, name in counted.events if event.startswith("rotation_")}
    rotations: Samples = {
        (name, outcome): counted.count(f"rotation_{outcome}", name)
        for name in sorted(rotated | {each.name for each in status.terminals})
        for outcome in ("completed", "failed")
    }
    yield _counter("rotations", "Rotations that have ended", rotations, "terminal", "outcome")
    ended: Samples = {(it,): counted.endings[f"dispatch_{it}"] for it in ("completed", "failed", "cancelled")}
    yield _counter("dispatches", "Dispatches that have ended", ended, "outcome")
    landings: Samples = {(it,): counted.count(f"landing_{it}") for it in ("completed", "held", "withdrawn")}
    yield _counter("landings", "Landings that were completed, held or withdrawn", landings, "outcome")
    yield _counter("tokens", "Tokens used", {(kind,): counted.tokens[kind] for kind in KINDS}, "kind")
    yield _counter("spend_usd", "The cost of the tokens that have a price", {(): round(counted.cost_usd, 6)})


def _terminals(status: StatusReport) -> Iterator[Metric]:
    named = {(each.name,): each for each in status.terminals}
    states: Samples = {
        (it.name, state): it.state == state for it in status.terminals for state in _TERMINAL_STATES
    }
    yield _gauge("terminal_state", "1 for the state that a terminal is in", states, "terminal", "state")
    for name, meaning, field in (
        ("context_tokens", "The size of a session's context", "context_tokens"),
        ("context_window_tokens", "The most that its model holds", "context_window"),
    ):
        yield _gauge(name, meaning, {key: getattr(it, field) for key, it in named.items()}, "terminal")
    used: Samples = {key: _share(it.context_used_pct) for key, it in named.items()}
    yield _gauge("context_used_ratio", "The share of its window that a session fills", used, "terminal")
    thresholds: Samples = {
        (it.name, level): getattr(it, f"{level}_at_tokens")
        for it in status.terminals
        for level in ("warn", "rotate", "hard")
    }
    yield _gauge("context_threshold_tokens", "A session's thresholds", thresholds, "terminal", "level")


def _waiting(status: StatusReport) -> Iterator[Metric]:
    queued = [each for each in status.queue if each.state == "queued"]
    oldest = max((each.waited_seconds or 0 for each in queued), default=0)
    yield _gauge("paused", "Whether the fleet is paused", {(): status.paused})
    yield _gauge("queue_depth", "Dispatches that wait for a terminal", {(): len(queued)})
    yield _gauge("queue_oldest_wait_seconds", "How long the oldest of those has waited", {(): oldest})
    held = sum(each.state == "held" for each in status.queue)
    yield _gauge("queue_held", "Dispatches that are held for a person", {(): held})
    kinds = Counter(each.kind for each in status.asks)
    yield _gauge(
        "open_asks", "Asks that wait for a person", {(it,): kinds[it] for it in get_args(AskKind)}, "kind"
    )
    states = Counter(each.state for each in (status.landing.queue if status.landing else ()))
    landings: Samples = {(it,): states[it] for it in ("queued", "checking", "repairing", "held")}
    yield _gauge("landing_queue_depth", "Work in the merge queue", landings, "state")


def _limits(status: StatusReport) -> Iterator[Metric]:
    windows = {(each.provider, each.window): each for each in status.quota}
    used: Samples = {key: _share(it.used_pct) for key, it in windows.items()}
    yield _gauge("quota_used_ratio", "The used share of a subscription's window", used, "provider", "window")
    resets: Samples = {key: it.resets_in_seconds for key, it in windows.items()}
    yield _gauge("quota_reset_seconds", "The time until that window resets", resets, "provider", "window")
    if budget := status.budget:
        yield _gauge("day_tokens", "Tokens used today", {(): budget.day_tokens})
        yield _gauge("day_spend_usd", "The cost of those that have a price", {(): budget.day_cost_usd})
        yield _gauge("day_budget_tokens", "The setting budget.daily_tokens", {(): budget.daily_tokens})
        yield _gauge("day_budget_usd", "The setting budget.daily_usd", {(): budget.daily_usd})
