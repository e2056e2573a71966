"""The virtual world, with the helpers that scenario tests use to drive it and to read its receipts."""

from pathlib import Path

import msgspec

from tests.support.faulty_world import FaultyWorld
from tests.support.work import Work
from vnxd.core import inputs
from vnxd.core.asks.inbox import open_asks
from vnxd.core.model.actor import PERSON
from vnxd.core.model.values import Instant
from vnxd.core.receipts import event_type
from vnxd.core.status import view
from vnxd.settings import Settings


def grow(tokens, seconds=10, **more):
    """A dispatch that adds this much context in one step."""
    return Work(steps=1, tokens_per_step=tokens, seconds_per_step=seconds, **more)


class Scenario(FaultyWorld):
    """A started fleet in virtual time, whose sessions have a window of 200k tokens and start at 20k."""

    audits = True

    def __init__(self, workers, worktrees=False, **tables):
        tables["fleet"] = {"workers": workers, "orchestrator": False} | tables.get("fleet", {})
        super().__init__(Settings.model_validate(tables).policy(Path("/handovers"), worktrees=worktrees))
        self.start()
        self.run(5)

    def receipts(self, event=None, **fields):
        return [receipt for _, receipt in self._entries(event, fields)]

    def _entries(self, event, fields):
        return [
            (at, receipt)
            for at, receipt in self.ledger
            if event in (None, event_type(type(receipt).__name__))
            and all(getattr(receipt, name, None) == value for name, value in fields.items())
        ]

    def wait(self, event, count=1, within=86400, **fields):
        assert self.run(within, until=lambda: len(self._entries(event, fields)) >= count), self.story()
        return self.receipts(event, **fields)[count - 1]

    def time_of(self, receipt):
        return next(at for at, each in self.ledger if each is receipt)

    def story(self, *prefixes, **fields):
        names = (event_type(type(each).__name__) for each in self.receipts(**fields))
        return [name for name in names if name.startswith(prefixes or "")]

    def finish(self, dispatch_id, work=None, **fields):
        self.add(dispatch_id, work, **fields)
        return self.wait(None, dispatch_id=dispatch_id, final=True)

    def fill(self, terminal, tokens):
        """Bring a fresh session to this size, without teaching the scheduler what ordinary work costs."""
        work = grow(tokens - self.fresh_tokens)
        return self.finish(f"fill-{self.unique()}", work, terminal=terminal, pin=True, type="fill")

    def command(self, verb, target=None):
        return self.submit(inputs.Command(verb, target, actor=PERSON)).refusal

    def asks(self):
        return open_asks(self.state.fleet, self.now)

    def answer(self, target, choice=None, message=None):
        """Return the refusal, if there is one and the daemon lives to give it."""
        decision = self.submit(inputs.Answered(target, choice, message, PERSON))
        return decision and decision.refusal

    def status(self):
        return msgspec.to_builtins(view(self.state, Instant(self.now, self.now)))

    def terminal(self, name="T1"):
        return next(each for each in self.status()["terminals"] if each["name"] == name)

    def waiting_for(self, dispatch_id):
        self.run(1)
        return next(each for each in self.status()["queue"] if each["dispatch_id"] == dispatch_id)[
            "waiting_for"
        ]["code"]

    def once(self, *faults):
        """Let each of these faults strike at its next chance."""
        pending = list(faults)
        self.happens = lambda fault: fault in pending and not pending.remove(fault)
