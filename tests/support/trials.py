"""Ledgers of a made-up fleet under `rotation.control_pct`, with a known effect of being left to compact.

They hold the traps of a real one. Sessions differ in skill, so their dispatches cluster. The backlog has easy
and hard stretches, and a hard task fills a rotated session sooner. The spawn lane has easier work, and one
dispatch to a session. A dispatch that overfills a rotated session is finished by the next, of either arm.
"""

import random
from dataclasses import dataclass
from datetime import UTC, datetime

START = 1_800_000_000
CONTROL_DISPATCHES = 12
"""How many a control session does before its age ends it."""


@dataclass(frozen=True)
class Effect:
    """What beginning in a control session adds to a dispatch."""

    verified_share: float = 0
    score: float = 0
    cost_usd: float = 0
    seconds: float = 0


@dataclass
class _Session:
    is_control: bool
    skill: float
    tokens: float = 0
    dispatches: int = 0


class _Fleet:
    def __init__(self, seed, effect, control_pct):
        self.dice, self.effect, self.control_pct = random.Random(seed), effect, control_pct
        self.rows, self.sessions, self.now = [], {}, START

    def write(self, event, **fields):
        self.rows.append({"event_type": event, "timestamp": datetime.fromtimestamp(self.now, UTC)} | fields)

    def launch(self, terminal):
        is_control = self.dice.random() < self.control_pct / 100
        about = {"terminal": terminal, "provider": "claude", "arm": "control" if is_control else "rotated"}
        self.write("terminal_launched", **about, control_pct=self.control_pct)
        self.write("session_started", **about)
        self.sessions[terminal] = _Session(is_control, self.dice.gauss(0, 0.06))
        return self.sessions[terminal]

    def run(self, name, terminal, hardness):
        dice, about = self.dice, {"dispatch_id": name, "terminal": terminal}
        session = self.sessions.get(terminal) or self.launch(terminal)
        effect, size = self.effect if session.is_control else Effect(), dice.lognormvariate(2 * hardness, 0.5)
        self.write("dispatch_queued", dispatch_id=name, checks=["tests"])
        self.write("dispatch_started", **about)
        session.tokens, session.dispatches = session.tokens + 20_000 * size, session.dispatches + 1
        if session.tokens > 150_000 and not session.is_control:
            self.write("dispatch_suspended", **about)
            self.launch(terminal)
            self.write("dispatch_continued", **about)
        elif session.dispatches == CONTROL_DISPATCHES or (
            session.tokens > 130_000 and not session.is_control
        ):
            del self.sessions[terminal]
        if terminal.startswith("S"):
            self.sessions.pop(terminal, None)
        self.now += 100 * size + effect.seconds
        self.write(
            "dispatch_completed",
            **about,
            final=True,
            verified=dice.random() < 0.85 - 0.3 * hardness + session.skill + effect.verified_share,
            score=dice.gauss(0.8 - 0.25 * hardness + session.skill, 0.06) + effect.score,
            cost_usd=size * (1 - session.skill) + effect.cost_usd,
            token_usage={"input": round(100_000 * size)},
        )


def ledger(dispatches, seed, effect=Effect(), control_pct=50):
    fleet, hardness = _Fleet(seed, effect, control_pct), 0
    for number in range(dispatches):
        if fleet.dice.random() < 1 / 100:
            hardness = fleet.dice.random()
        terminal = fleet.dice.choice(("T1", "T2", "T3", "T4", "S1"))
        fleet.run(f"d{number}", terminal, 0 if terminal == "S1" else hardness)
    return fleet.rows
