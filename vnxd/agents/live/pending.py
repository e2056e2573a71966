"""One call that waits for a decision: how it is listed, and who is found to have decided it."""

import hashlib
from collections.abc import Iterator, Sequence

from msgspec import Struct

from vnxd.agents.live.dialogs import Asked
from vnxd.agents.transcripts.calls import CallEnd
from vnxd.core.model.requests import Answer, Request, SettledBy, Settlement


class Pending(Struct):
    """A call that waits for a decision. It is one request, or one for each of its questions."""

    id: str
    event: str
    """The name of the hook's event, and so of the pipe on which that hook may be waiting."""
    at: float
    asked: Asked
    answers: list[Answer | None]
    of_helper: bool = False
    """It is a subagent's or a teammate's, whose dialog does not open while the hook waits."""
    listed: bool = False
    """It is known to wait for a person."""
    seen: bool = False
    """Its dialog has been open."""
    ambiguous: bool = False
    """The screen has fitted another request too, so no key may be pressed for it."""
    abandoned: bool = False
    gone_at: float | None = None
    unmatched_at: float | None = None
    """Since when a dialog has been open that cannot be shown to be this one."""
    given_at: float | None = None
    by_keys: bool = False
    step: str = ""
    """A digest of the latest thing done at its dialog."""
    step_at: float = 0.0
    tries: int = 0

    @property
    def ids(self) -> list[str]:
        count = len(self.answers)
        return [self.id] if count == 1 else [f"{self.id}.{number + 1}" for number in range(count)]

    @property
    def decision(self) -> bool | None:
        """Whether it is allowed. None until each question has its answer, or one is refused."""
        if any(each and not each.allow for each in self.answers):
            return False
        return True if all(self.answers) else None

    def requests(self, workspace: str, *, answerable: bool) -> Iterator[Request]:
        call = self.asked.call
        if not self.asked.questions:
            yield Request(
                id=self.id,
                kind="permission",
                tool=call.tool,
                text=self.asked.text + call.place(workspace),
                fingerprint=call.fingerprint(workspace),
                answerable=answerable,
            )
        for request_id, question in zip(self.ids, self.asked.questions, strict=False):
            yield Request(
                id=request_id,
                kind="question",
                tool=call.tool,
                text=question.whole,
                options=question.options,
                multiple=question.multiple,
                fingerprint=digest(question.text, question.options),
                answerable=answerable,
            )

    def end_in(self, ends: Sequence[CallEnd]) -> CallEnd | None:
        """Find its end in a log: by the call's id, or else as the next such call to end."""
        call = self.asked.call
        if call.id:
            return next((end for end in reversed(ends) if end.call.id == call.id), None)
        later = (end for end in ends if end.at >= self.at)
        return next(
            (end for end in later if (end.call.tool, end.call.input) == (call.tool, call.input)), None
        )

    def settlements(self, end: CallEnd | None, otherwise: SettledBy) -> Iterator[Settlement]:
        """Yield who decided each of its requests: `otherwise`, if vnxd did not and the log shows no end."""
        allowed = end.allowed if end else None
        overtaken = end is not None and end.by == ("hook" if self.by_keys else "person")
        ours = self.given_at is not None and not overtaken and allowed in (None, self.decision)
        theirs = (SettledBy.NOBODY if end.by == "hook" else SettledBy.TERMINAL) if end else otherwise
        carries_words = bool(self.asked.questions) if self.decision else not self.by_keys
        keys = [question.key for question in self.asked.questions] or [""]
        for request_id, answer, key in zip(self.ids, self.answers, keys, strict=True):
            if ours and answer:
                lost = not carries_words and bool(answer.words or answer.choices)
                yield Settlement(
                    request_id=request_id, by=SettledBy.VNXD, allowed=answer.allow, words_lost=lost
                )
            elif ours:  # Another of its questions was refused.
                yield Settlement(request_id=request_id, by=SettledBy.NOBODY, allowed=False)
            else:
                words = end.answers.get(key, end.words) if end and theirs is SettledBy.TERMINAL else ""
                yield Settlement(request_id=request_id, by=theirs, allowed=allowed, words=words)


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]
