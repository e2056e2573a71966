"""Tells a person's own lines in a prompt from the logs, stack traces, diffs and code that they pasted."""

import re
from collections.abc import Iterator

_BEGINNINGS = (
    # Stack traces.
    r"at \S+(?: \S+){0,3} ?\(.*\)$|at \S+:\d+|\S+ @ \S+:\d+|#\d+ +(?:0x|\S+\()|\d+: +\S+::",
    r'File ".*", line \d|Traceback \(|Caused by:|goroutine \d|from \S+:\d+:in |\.\.\. \d+ more',
    r"During handling of the above|Exception in thread|thread '.*' panicked|Stack trace:|\S+\(.*\)$",
    # What compilers, tests and other tools say.
    r"(?:Uncaught )?[\w.$]*(?:Error|Exception|Warning)(?:\[\w+\])?:|E {3}|npm (?:ERR|WARN|error|warn)",
    r"(?:error|warning|fatal|hint|panic|remote)\S*:|ok {2}",
    r"\S+\.\w+(?::\d+:(?:\d+:| error| warning| note|$)|:\d+ \+0x|\(\d+,\d+\):)|\S+_test\.go:\d+:",
    # A log's times and levels.
    r"\W?(?:\d{1,4}[-/]\d\d?[-/]\d{1,4}[T, ]+|[A-Z][a-z]{2} +\d+ |[IWEF]\d{4} )?\d\d?:\d\d:\d\d",
    r"\W?(?:TRACE|DEBUG|INFO|WARN|ERROR|FATAL|FAIL|FAILED|PASS|PASSED)\b|time=|[\d.]{7,15} - ",
    # A terminal's prompts and marks.
    r"\$ |\S+@\S+[: ]\S* ?[$%#] |[=_-]{3}|[⏺⎿✓✔✗✘×❯➜│├└┌╭╰┃]",
    # JSON, diffs and numbered listings.
    r'[{}]|"[^"]+": |diff --git|@@ |\+\+\+ |[+-](?:\t| {4})|\d+(?: [+|-] {2}|\t|→| {3})',
)
_OUTPUT = re.compile("|".join(_BEGINNINGS))
_MAYBE_OUTPUT = re.compile(r"\[[\w:./@-]{2,40}\] |WARNING|.*(?:[{};]|=>)$")
"""People write such lines too, so one alone is theirs."""
_PERSON = re.compile(r"\b(?:(?:can|could|would) you|let's|please fix|never|do not|don't)\b|\w\?$", re.I)
_TESTED_CHARACTERS = 200


def own_lines(prompt: str) -> Iterator[str]:
    """Yield the lines that a person wrote.

    A line of no known form is output too if it is indented below one that is, or stands between two and is
    no sentence. One that addresses the agent is the person's wherever it stands.
    """
    lines = prompt.splitlines()
    beginnings = [line.strip()[:_TESTED_CHARACTERS] for line in lines]
    suspect = [*(bool(_OUTPUT.match(each) or _MAYBE_OUTPUT.match(each)) for each in beginnings), False]
    output = False
    for at, line in enumerate(lines):
        if suspect[at]:
            output = output or suspect[at + 1] or bool(_OUTPUT.match(beginnings[at]))
        elif output:
            between = suspect[at + 1] and not line.endswith((".", "!", ":"))
            output = bool(beginnings[at]) and (between or line[0].isspace())
        if not output or _PERSON.search(line):
            yield line
