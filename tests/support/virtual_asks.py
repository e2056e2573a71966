"""How a virtual agent asks for a permission or an answer, and what really became of each request."""

from dataclasses import dataclass

from msgspec.structs import replace

from vnxd.core.asks.parking import REFUSAL
from vnxd.core.model.readings import Activity, Outcome
from vnxd.core.model.requests import Answer, RefusedCall, Request, SettledBy, Settlement
from vnxd.core.reasons import Cause, Reason

KINDS = ("permission", "question", "by_key", "unanswerable", "dont_ask")
"""`by_key` is a permission whose refusal ends the turn. `dont_ask` is refused by the CLI itself."""


@dataclass
class Asked:
    request: Request
    terminal: str
    since: float
    until: float | None = None
    by: SettledBy | None = None
    answer: Answer | None = None


class Asking:
    """A part of `FaultyAgent`. Until a call is decided, each session that gets to its step makes it again."""

    asked = None
    settled = ()
    refused_calls = ()
    _kind = None

    def with_requests(self, reading):
        requests = (self.asked.request,) if self.asked and not reading.over else ()
        return replace(reading, requests=requests, settled=self.settled, refused_calls=self.refused_calls)

    def undecided(self, step):
        """Return the kind of call that this step waits for, if there is one."""
        kinds = self._work().asks.get(step, ())
        return kinds[0] if kinds else None

    def ask(self, step):
        world, self._kind = self.world, self.undecided(step)
        self._calls = self._work().asks[step]
        task = "".join(self.session.task[0].partition(".review")[:2])  # Each reviewer makes the same calls.
        name, call = f"q{world.unique()}", f"{task} step {step}"
        self.request(0)
        if self._kind == "dont_ask":
            refused = RefusedCall(id=name, tool="Bash", text=call, fingerprint=call, reason="dontAsk")
            self.refused_calls = (*self.refused_calls[-3:], refused)
            self._calls.pop(0)
            self._later(1, self._step)
            return
        question = self._kind == "question"
        request = Request(
            id=name,
            kind="question" if question else "permission",
            tool="Ask" if question else "Bash",
            text=self._work().ask_text or call,
            options=("Postgres", "SQLite") if question else (),
            fingerprint=call,
            answerable=self._kind != "unanswerable",
        )
        self.asked = world.asked[name] = Asked(request, self.terminal, world.now)
        self.activity, self.obstacle = Activity.DIALOG, Reason(Cause.DIALOG, "Do you want to proceed?")

    def answer_at_terminal(self, allow=True):
        if self.asked and self.activity is Activity.DIALOG:
            self._settle(SettledBy.TERMINAL, Answer(allow=allow))

    def take_answer(self, job):
        """Carry out an `AnswerRequest`, and return how its request has ended."""
        if self.asked and self.asked.request.id == job.request_id and self.activity is Activity.DIALOG:
            assert self.asked.request.answerable, "a key was pressed on a dialog that vnxd cannot answer"
            self._settle(SettledBy.VNXD, job.answer)
        gone = Settlement(request_id=job.request_id, by=SettledBy.NOBODY)
        return next((each for each in self.settled if each.request_id == job.request_id), gone)

    def _settle(self, by, answer):
        asked, self.asked = self.asked, None
        asked.until, asked.by, asked.answer = self.world.now, by, answer
        by_key = self._kind == "by_key" and by is SettledBy.VNXD
        lost = by_key and bool(answer.words)
        self.settled += (
            Settlement(request_id=asked.request.id, by=by, allowed=answer.allow, words_lost=lost),
        )
        self.activity, self.obstacle = Activity.BUSY, None
        if answer != REFUSAL and self._calls:
            self._calls.pop(0)
        if by_key and not answer.allow:
            self._end_turn(Outcome.INTERRUPTED)
        elif answer == REFUSAL and self._work().manner == "writes":
            self._later(1, lambda: self._end_turn(Outcome.ANSWERED, "Result: done"))  # Which is untrue.
        else:
            self._later(1, self._step)
        self.changed()
