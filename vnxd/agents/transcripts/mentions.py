"""Tests whether a summary or a handover mentions a file or a fact."""

import functools
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable

MENTIONED_SHARE = 0.6
_WORD = re.compile(r"[\u3040-\u9fff]|\w+")
_FILLER = frozenset(
    re.findall(
        r"\w+",
        "a an the and or but of to in on at by for from with as is are was were be been it its this "
        "that these those i we you my our your me us please then so also do does did can could would "
        "should will just cd",
    )
)
_RUN = re.compile(r"\w+")
_NAME_START = re.compile(r"(?<![\w.-])")
_PATH_START = re.compile(r"(?<![\w./-])|(?<=\./)(?<![\w./-]\./)")
_NAME_END = re.compile(r"(?![\w-]|\.\w)")


def stems(text: str) -> set[str]:
    """Return a text's words, cut to their first letters so that `migrate` and `migrating` are one."""
    words = (word for word in _WORD.findall(text.lower()) if word not in _FILLER)
    return {word[:6].removesuffix("s") if word.isalpha() else word for word in words}


class SummaryIndex:
    """A summary or a handover, indexed to find which facts it leaves out."""

    def __init__(self, text: str, directory: str) -> None:
        self._text = text
        self._prefix = f"{directory}/" if len(directory) > 1 else "\0"
        self._words = stems(text)

    def short(self, fact: str) -> str:
        return fact.replace(self._prefix, "")

    def omits(self, facts: Iterable[str]) -> list[str]:
        """Return the facts of which the summary lacks too many words."""
        worded = ((fact, stems(self.short(fact))) for fact in facts)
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
