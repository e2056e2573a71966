"""Finding in a session's events the calls that repeat earlier ones, results and all."""

import re
from collections import deque

from vnxd.agents.transcripts import shell, tools, trace, waiting
from vnxd.core.model.loops import CallHistory, Repetition
from vnxd.core.terminal.opening import find_opening

REMEMBERED_CALLS = 12
"""The longest cycle that is noticed."""
_KEEPS_REPEATING = 3
_SCANNED_CHARACTERS = 20_000
_CALL_OPTIONS = re.compile(r"^(?:timeout(?:_ms)?|yield_time_ms|max_output_tokens|justification)=.*\n?", re.M)
_INCIDENTAL = re.compile(
    r"""
      \b\d{4}[-/]\d\d[-/]\d\d(?:T|\b) | \d\d?:\d\d(?::\d\d)?(?:[.,]\d+)?  # dates and times
    | \b(?:\d+[hm])*\d+(?:\.\d+)?\ ?(?:[nuµm]?s|secs?|(?:milli)?seconds?|m|mins?|minutes?)\b  # durations
    | (?:duration|elapsed|took|time|real|user|sys)\w{0,8}\W{1,4}\d[\w.]*
    | \b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b | \b0x[0-9a-f]+ | \b\d{9,}(?:\.\d+)?  # ids
    | (?<![0-9a-z])(?=\d*[a-f])[0-9a-f]{7,}\b
    | (?:\b|_)(?:p?id|pgid|seed|port|process|thread|attempt|retry)\W{1,4}[\w-]{0,64}\d[\w-]*
    | \b(?:req|request|run|job|trace)[-_](?=[a-z]*\d)\w{4,}
    | (?:localhost|127\.0\.0\.1):\d+ | \(node:\d+\) | /tmp/[^\s:'"/]+(?:/pytest-\d+)?
    """,
    re.X | re.I,
)


def without_incidentals(text: str) -> str:
    """Take out what differs from one run of a command to the next: times, durations and ids."""
    half = _SCANNED_CHARACTERS // 2
    if len(text) <= _SCANNED_CHARACTERS:
        return _INCIDENTAL.sub("#", text)
    lines = text.splitlines()  # It is cut between lines, so that a longer figure moves no cut.
    ends = "\n".join(lines[:100])[:half], "\n".join(lines[-100:])[-half:]
    return _INCIDENTAL.sub("#", "\n".join(ends)) + re.sub(r"[\d.]+", "", "".join(lines[100:-100]))


class RepetitionFinder:
    """Follows one session. A prompt gives the agent something new to go on, so each starts it afresh."""

    def __init__(self) -> None:
        self.finished = 0
        self.writing_calls = 0
        """How many of the finished calls may have changed a file."""
        self._prompt_ref = 0
        self._varied = 0
        self._has_job = False
        self._open: dict[str, trace.Called] = {}
        self._recent: deque[int] = deque(maxlen=REMEMBERED_CALLS)
        self._repeated: dict[int, str] = {}
        self._count = 0
        self._failure = ""

    def take(self, event: trace.Event) -> None:
        match event:
            case trace.Called():
                trace.remember(self._open, event.id, event)
            case trace.Returned() if call := self._open.pop(event.id, None):
                self._finish(call, event)
            # Headless, Claude Code logs a prompt as words of its own.
            case trace.Said(role, text) if role == "user" or (role == "harness" and find_opening(text)):
                if opening := find_opening(text):
                    self._prompt_ref = max(self._prompt_ref, opening[0])
                    self._has_job &= not opening[1].startswith("dispatch ")
                self._recent.clear()
                self._varied = 0
                self.count_afresh()

    def count_afresh(self) -> None:
        """Forget the repeats so far, as they have turned out to be of some use."""
        self._repeated, self._count, self._failure = {}, 0, ""

    def _finish(self, call: trace.Called, result: trace.Returned) -> None:
        self.finished += 1
        self.writing_calls += _may_write(call)
        self._has_job |= waiting.starts_job(call, result)
        # An image may differ where the words around it do not.
        if result.images or result.cut_off or waiting.waits(call, result, has_job=self._has_job):
            self.count_afresh()
            return
        arguments = _CALL_OPTIONS.sub("", call.arguments).rstrip()
        key = hash((call.name, arguments, result.failed, without_incidentals(result.answer)))
        if key in self._recent:
            self._count += 1
            self._repeated[key] = call.subject
            if result.failed:
                self._failure = result.answer.strip()[-2000:] or "no output"
            if self._count >= max(_KEEPS_REPEATING, len(self._repeated) + 1):
                self._varied = 0
        else:
            self._varied += 1
            self.count_afresh()
        self._recent.append(key)

    def history(self) -> CallHistory:
        calls = tuple(self._repeated.values())
        return CallHistory(
            finished=self.finished,
            prompt_ref=self._prompt_ref,
            varied=self._varied,
            repetition=Repetition(count=self._count, calls=calls, failure=self._failure) if calls else None,
        )


def _may_write(call: trace.Called) -> bool:
    return (
        not shell.parse(call.subject, "/").harmless
        if tools.is_shell(call.name)
        else tools.may_write(call.name)
    )
