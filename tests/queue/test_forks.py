"""Forks as people write them."""

import pytest

from tests.support.git import repository
from vnxd.core.receipts import ForkPlan
from vnxd.queue import formats
from vnxd.queue.fields import BadDispatch
from vnxd.queue.validator import DispatchValidator
from vnxd.settings import Settings

CHECKS = {"bench": {"command": "true", "kind": "metric"}, "tests": {"command": "true"}}
BASE = "metric: bench\nbudget: 2M tokens"


def resolved(header, root=None):
    validator = DispatchValidator.of(
        Settings.of_tables({"checks": CHECKS, "dispatch": {"timeout": "1h"}}), root
    )
    [draft] = formats.parse("a.md", f"---\n{header}\n---\nGo.".encode())
    assert formats.parse("a.md", formats.render(draft).encode()) == [draft]
    validator.check(found := validator.resolve(draft))
    return found


@pytest.mark.parametrize(
    ("header", "fields"),
    [
        (BASE, {}),
        (f"{BASE}\nfork: {{at: [33, 66], branches: 4, horizon_pct: 6}}", {}),
        (f"{BASE}\nfork: true\ngoal: Minimise", {"goal": "min"}),
        (f"{BASE}\nfork: false", {"at": ()}),
        (
            f"{BASE}\nfork:\n  at: 50%\n  Horizon-pct: 2.5\n  branches: 1",
            {"at": (50,), "horizon_pct": 2.5, "branches": 1},
        ),
        ("metric: bench\nbudget: 1h30m", {"budget": 5400, "unit": "seconds"}),
        ("metric: bench\nbudget: 1,500,000 tokens", {"budget": 1_500_000}),
    ],
)
def test_what_is_left_out_has_its_default(header, fields):
    found = resolved(header)
    assert found.fork == ForkPlan(
        **{"metric": "bench", "goal": "max", "budget": 2e6, "unit": "tokens"} | fields
    )
    assert (found.lane, found.timeout) == ("spawn", 0)


@pytest.mark.parametrize(
    ("header", "words"),
    [
        ("budget: 2M tokens\nfork: true", "needs a `metric`"),
        ("metric: bench", "`budget`"),
        ("metric: tests\nbudget: 1h", 'kind = "metric"'),
        ("metric: bench\nbudget: 2M", "`2M tokens` or `90m`"),
        ("metric: bench\nbudget: 500000", "`2M tokens` or `90m`"),
        (f"{BASE}\nfork: {{branches: 8}}", "do not fit between 33% and 66%"),
        (f"{BASE}\nfork: {{brances: 2}}", "did you mean `branches`"),
        (f"{BASE}\nfork: {{at: [100]}}", "not a percentage"),
        (f"{BASE}\nfork: {{providers: [codex]}}", "no terminal is set to run codex"),
        (f"{BASE}\nterminal: T1", "takes no `terminal`"),
    ],
)
def test_a_fork_that_cannot_work_is_refused_with_the_reason(header, words):
    with pytest.raises(BadDispatch) as refusal:
        resolved(header)
    assert words in str(refusal.value)


def test_a_fork_needs_a_repository(tmp_path):
    with pytest.raises(BadDispatch, match="repository with a commit"):
        resolved(BASE, tmp_path)
    assert resolved(BASE, repository(tmp_path)).fork
