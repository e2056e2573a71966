"""Collects what a session knew that its successor may need, and tests whether a summary mentions it."""

import functools
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal

from vnxd.agents.transcripts import shell
from vnxd.agents.transcripts.recollection import HANDOVER_SUFFIX
from vnxd.agents.transcripts.trace import Ran, Read, Wrote
from vnxd.core.terminal.opening import find_opening
from vnxd.insight import pasted
from vnxd.insight.window import Entry

Kind = Literal["files", "commands", "errors", "instructions"]
Facts = dict[Kind, dict[str, None]]
"""Each kind's facts, in order and without repeats."""
KINDS: tuple[Kind, ...] = ("files", "commands", "errors", "instructions")
MENTIONED_SHARE = 0.6
_LONGEST = 300
_WORD = re.compile(r"[\u3040-\u9fff]|\w+")
_FILLER = frozenset(
    re.findall(
        r"\w+",
        "a an the and or but of to in on at by for from with as is are was were be been it its this "
        "that these those i we you my our your me us please then so also do does did can could would "
        "should will just cd",
    )
)
_TROUBLE = re.compile(r"error|exception|fail|fatal|panic|denied|cannot|not found|no such", re.I)
_FRAME = re.compile(r'```.*?(?:```|\Z)|<command-(?:name|message)>[^<]*|</?[a-z_-]+(?: id="\w+")?>', re.S)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|[\n。]")
_RUN = re.compile(r"\w+")
_NAME_START = re.compile(r"(?<![\w.-])")
_PATH_START = re.compile(r"(?<![\w./-])|(?<=\./)(?<![\w./-]\./)")
_NAME_END = re.compile(r"(?![\w-]|\.\w)")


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
        if len(_words(sentence)) >= 2:
            yield sentence.strip(" \t-*#>")[:_LONGEST]


def _gist(output: str) -> str:
    """Return an output's last line that speaks of trouble, where a traceback or a test run sums up."""
    end = re.sub(r"</?tool_use_error>", "", output[-2000:]).strip()
    lines = list(filter(_TROUBLE.search, end.splitlines()))
    named = [line for line in lines if not line.strip().startswith("=")]
    return (named or lines or [end.rpartition("\n")[2]])[-1].strip()[:_LONGEST]


def _words(text: str) -> set[str]:
    """Return a text's words, cut to their first letters so that `migrate` and `migrating` are one."""
    words = (word for word in _WORD.findall(text.lower()) if word not in _FILLER)
    return {word[:6].removesuffix("s") if word.isalpha() else word for word in words}


class SummaryIndex:
    """A summary or a handover, indexed to find which facts it leaves out."""

    def __init__(self, text: str, directory: str) -> None:
        self._text = text
        self._prefix = f"{directory}/" if len(directory) > 1 else "\0"
        self._words = _words(text)

    def short(self, fact: str) -> str:
        return fact.replace(self._prefix, "")

    def omits(self, facts: Iterable[str]) -> list[str]:
        """Return the facts of which the summary lacks too many words."""
        worded = ((fact, _words(self.short(fact))) for fact in facts)
        return [fact for fact, words in worded if len(words & self._words) < MENTIONED_SHARE * len(words)]

    def omits_files(self, paths: Iterable[str]) -> list[str]:
        """Return the paths that the summary does not name.

        A file's name will do, unless another has it too.
        """
        paths = list(paths)
        namesakes = Counter(map(os.path.basename, paths))
        return [path for path in paths if not self._names(path, namesakes[os.path.basename(path)] > 1)]

    def _names(self, path: str, ambiguous: bool) -> bool:
        """Return whether the summary names a file.

        One that shares its name with another must be given with its directory or, if it is at the top of the
        project, with none.
        """
        short, text = self.short(path), self._text
        name = "/".join(short.split("/")[-2:]) if ambiguous else os.path.basename(path)
        at_top = ambiguous and "/" not in short
        start = _PATH_START if at_top else _NAME_START
        return any(
            text.startswith(name, at)
            and _NAME_END.match(text, at + len(name))
            and (start.match(text, at) or (at_top and text.endswith(self._prefix, 0, at)))
            for at in self._candidates(name)
        )

    def _candidates(self, name: str) -> Iterable[int]:
        """Return the offsets at which a name may begin.

        It goes by the name's rarest word, so that the text is not read for each name.
        """
        rarest = min(_RUN.finditer(name), key=lambda run: len(self._places.get(run[0], ())), default=None)
        if not rarest:
            return (found.start() for found in re.finditer(f"(?={re.escape(name)})", self._text))
        return (at - rarest.start() for at in self._places.get(rarest[0], ()) if at >= rarest.start())

    @functools.cached_property
    def _places(self) -> dict[str, list[int]]:
        places = defaultdict(list)
        for run in _RUN.finditer(self._text):
            places[run[0]].append(run.start())
        return places
