"""Ledgers that the real core wrote in virtual time, for what reads them."""

import json
import random
import tempfile
from datetime import datetime
from pathlib import Path

from tests.support.scenario import Scenario
from tests.support.work import Work, outcome
from vnxd.core import fold
from vnxd.core.receipts import DispatchQueued
from vnxd.insight.report import of_ledger
from vnxd.ledger import lines
from vnxd.ledger.store import Ledger

NOW = 1_900_000_000.0
CHECKS = {
    "tests": {"command": "tests"},
    "review": {"command": "review", "score": "output"},
    "no-secrets": {"command": "secrets", "kind": "rule", "force_rotation": True},
    "style": {"command": "style", "kind": "rule"},
}
SIZES = {"docs": 9_000, "fix": 18_000, "feature": 36_000}


def queued(name, title="", **fields):
    return DispatchQueued(
        dispatch_id=name, claim=name, source="", title=title, body_sha256="", priority="P1", **fields
    )


def stage(ledger, *receipts, at=NOW):
    for receipt in receipts:
        fold.apply(ledger.fleet, receipt, at)
    ledger.stage(receipts, at)


def append(path, *receipts):
    """Open the ledger, write these receipts, close it as a daemon does, and return its state."""
    ledger = Ledger(path, NOW)
    stage(ledger, *receipts)
    ledger.flush()
    ledger.snapshot()
    ledger.close()
    return ledger.fleet


class Unaudited(Scenario):
    audits = False


def busy_fleet(dispatches, seed=1):
    """Two providers and two lanes, with scores, violations, failures and rotations that go wrong."""
    dice = random.Random(seed)
    world = Unaudited(3, checks=CHECKS, terminals={"T3": {"agent": {"provider": "codex"}}})
    world.happens = lambda fault: fault == "forgetful" and dice.random() < 0.2
    for number in range(dispatches):
        kind = dice.choice(list(SIZES))
        tokens = dice.lognormvariate(0, 0.7) * SIZES[kind]
        score = round(min(1, dice.gauss(0.9 - min(tokens, 150_000) / 900_000, 0.07)), 2)
        work = Work(
            steps=4,
            tokens_per_step=round(tokens / 4),
            seconds_per_step=tokens / 300,
            manner=dice.choices(["writes", "incomplete", "ignores"], [8, 1, 1])[0],
            mishaps={2: ["crash"]} if dice.random() < 0.02 else {},
            checks={
                "review": [outcome(0, score)],
                "tests": [outcome(int(dice.random() < 0.08))],
                "style": [outcome(int(dice.random() < 0.06))],
                "no-secrets": [outcome(int(dice.random() < 0.02))],
            },
        )
        lane = "spawn" if dice.random() < 0.1 else "session"
        fields = {"type": kind, "checks": ("tests", "review"), "lane": lane, "retries": number % 2}
        world.add(f"{kind}-{number}", work, **fields)
        world.run(dice.expovariate(1 / 220))
    assert world.run(86400, until=lambda: world.drained)
    return world


def rows(world):
    """Its receipts as a reader of the ledger gets them."""
    found, previous = [], lines.GENESIS
    for seq, (at, receipt) in enumerate(world.ledger, start=1):
        line = lines.encode(receipt, seq, at, "virtual", previous)
        previous = lines.digest(line)
        found.append(json.loads(line))
    return found


def write(path, receipts):
    path.write_text("".join(json.dumps(row, default=datetime.isoformat) + "\n" for row in receipts))


def report(receipts, since=None):
    """The report of a ledger that holds these rows."""
    with tempfile.TemporaryDirectory() as directory:
        write(path := Path(directory, "receipts.ndjson"), receipts)
        return of_ledger(path, since)
