"""Collects what a session knew that its successor may need."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal

from vnxd.agents.transcripts import shell
from vnxd.agents.transcripts.mentions import stems
from vnxd.agents.transcripts.recollection import HANDOVER_SUFFIX
from vnxd.agents.transcripts.trace import Ran, Read, Wrote
from vnxd.core.terminal.opening import find_opening
from vnxd.insight import pasted
from vnxd.insight.window import Entry

Kind = Literal["files", "commands", "errors", "instructions"]
Facts = dict[Kind, dict[str, None]]
"""Each kind's facts, in order and without repeats."""
KINDS: tuple[Kind, ...] = ("files", "commands", "errors", "instructions")
_LONGEST = 300
_TROUBLE = re.compile(r"error|exception|fail|fatal|panic|denied|cannot|not found|no such", re.I)
_FRAME = re.compile(r'```.*?(?:```|\Z)|<command-(?:name|message)>[^<]*|</?[a-z_-]+(?: id="\w+")?>', re.S)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|[\n。]")


def gather(entries: Iterable[Entry], facts: Facts) -> None:
    for entry in entries:
        if entry.kind == "user":
            facts["instructions"] |= dict.fromkeys(_instructions(entry.text))
        if entry.failed and entry.answer and HANDOVER_SUFFIX not in entry.answer:
            facts["errors"][_gist(entry.answer)] = None
        for effect in entry.effects:
            paths = [effect.path] if isinstance(effect, Read | Wrote) else []
            if isinstance(effect, Ran):
                read, writes, *_ = shell.parse(effect.command, effect.directory)
                paths = [read.path] if read and not effect.status else list(writes)
                if not read:  # Else it is how this CLI reads a file.
                    facts["commands"][effect.command.strip().partition("\n")[0][:_LONGEST]] = None
            facts["files"] |= dict.fromkeys(path for path in paths if not path.endswith(HANDOVER_SUFFIX))


def _instructions(prompt: str) -> Iterator[str]:
    """Yield a prompt's instructions by sentence, as a summary may keep a request and lose its conditions."""
    if find_opening(prompt):
        prompt = prompt.partition("<task>")[2].rpartition("</task>")[0]
    for sentence in _SENTENCE_END.split("\n".join(pasted.own_lines(_FRAME.sub("\n", prompt)))):
        if len(stems(sentence)) >= 2:
            yield sentence.strip(" \t-*#>")[:_LONGEST]


def _gist(output: str) -> str:
    """Return an output's last line that speaks of trouble, where a traceback or a test run sums up."""
    end = re.sub(r"</?tool_use_error>", "", output[-2000:]).strip()
    lines = list(filter(_TROUBLE.search, end.splitlines()))
    named = [line for line in lines if not line.strip().startswith("=")]
    return (named or lines or [end.rpartition("\n")[2]])[-1].strip()[:_LONGEST]
