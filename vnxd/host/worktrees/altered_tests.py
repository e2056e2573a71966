"""Telling which tests of a file were changed or removed, from its text alone."""

import re
from collections import Counter

_TEST = re.compile(
    r"""\s*(?:
        (?:(?:async|pub|public|private|static)\s+)*(?:def|func|fn|fun|void|function)\s+
        (?:\([^)]*\)\s*)?(?P<function>\w+)
      | (?:it|test|specify)(?:\.\w+)*[\s(]+(?P<quote>['"`])(?P<title>.+?)(?P=quote)
    )""",
    re.X,
)
_ANNOTATION = re.compile(r"\s*(?:@|#\[)")
_MARKS_A_TEST = re.compile(r"^[^\S\n]*(?:@\w*Test\b|#\[(?:\w+::)*test\b)", re.M)


def altered(before: str, after: str) -> list[str]:
    """Name the tests in `before` that `after` lacks, or has in another form."""
    return list(dict.fromkeys(name for name, _ in _tests(before) - _tests(after)))


def _tests(source: str) -> Counter[tuple[str, str]]:
    """Count each test by its name and text: its annotations, its first line, and what is indented below."""
    found: Counter[tuple[str, str]] = Counter()
    lines = [line for line in source.splitlines() if line.strip()]
    start = None
    for at, line in enumerate(lines):
        if not (head := _TEST.match(line)):
            if start is None and _ANNOTATION.match(line):
                start = at
            elif start is not None and not _continues(lines[start], line) and not _ANNOTATION.match(line):
                start = None
            continue
        annotations, start = lines[at if start is None else start : at], None
        name = head["title"] or head["function"]
        if head["title"] or name.lower().startswith("test") or _MARKS_A_TEST.search("\n".join(annotations)):
            end = next(
                (to for to in range(at + 1, len(lines)) if not _continues(line, lines[to])), len(lines)
            )
            found[name, "\n".join(each.strip() for each in (*annotations, *lines[at:end]))] += 1
    return found


def _continues(first: str, line: str) -> bool:
    """Return whether a line belongs to what `first` opens: it is deeper, or closes a bracket at its depth."""
    deeper = len(line) - len(line.lstrip()) - (len(first) - len(first.lstrip()))
    return deeper > 0 or (deeper == 0 and line.lstrip()[0] in ")]}")
