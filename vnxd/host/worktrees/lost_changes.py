"""Telling from a file's text whether the resolution of a merge has thrown one side's change away.

The file is cut into regions, between the lines that every version shares. In each, a side's change is kept
if its lines or its words are there, have moved, or were rewritten. Indentation, blank lines and lines of
punctuation alone count for nothing. This reads text and not meaning: docs/landing.md has the limits.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

_TOKEN = re.compile(r"\w+|\S")
_COMMENT = re.compile(r"^(?:#|//|--|/\*|<!--) ?| ?(?:\*/|-->)$")
_WORD = re.compile(r"\w")


class Hunk(NamedTuple):
    """The lines that a version has in place of those from `start` up to `end` of the common ancestor."""

    start: int
    end: int
    lines: list[str]


class Region(NamedTuple):
    """One stretch of a file in the common ancestor, on each side, as git merged it, and as resolved."""

    base: list[str]
    sides: list[list[str]]
    merged: list[str]
    result: list[str]


class Surroundings(NamedTuple):
    """Where else a side's change may have gone."""

    lines: set[str]
    """Those that the file has gained since the common ancestor, or that the resolution has added anywhere."""
    new_words: set[str]
    """Those of the lines that the resolution has added anywhere."""


def significant(lines: Iterable[str]) -> list[str]:
    """Return the lines that have a word, with their spacing and their quotes made uniform."""
    return [" ".join(line.replace("'", '"').split()) for line in lines if _WORD.search(line)]


def without_disabled(lines: Iterable[str], before: Iterable[str]) -> list[str]:
    """Leave out each line that is one of the earlier ones, turned into a comment."""
    known = set(before)
    return [line for line in lines if line in known or _COMMENT.sub("", line) not in known]


def tokens(lines: Iterable[str]) -> Counter[str]:
    return Counter(token for line in lines for token in _TOKEN.findall(line))


def regions(base: list[str], versions: Sequence[list[Hunk]]) -> Iterator[Region]:
    """Yield each stretch in which changes touch. `versions` are the sides, the merge and the result."""
    groups: list[list[tuple[int, Hunk]]] = []
    end = -1
    for hunk, number in sorted((hunk, number) for number, each in enumerate(versions) for hunk in each):
        if hunk.start > end:
            groups.append([])
        groups[-1].append((number, hunk))
        end = max(end, hunk.end)
    for group in groups:
        start, end = group[0][1].start, max(hunk.end for _, hunk in group)
        *sides, merged, result = (
            significant(_applied(base, start, end, [hunk for whose, hunk in group if whose == number]))
            for number in range(len(versions))
        )
        yield Region(significant(base[start:end]), sides, merged, without_disabled(result, merged))


def _applied(base: list[str], start: int, end: int, hunks: list[Hunk]) -> list[str]:
    lines: list[str] = []
    for hunk in hunks:
        lines += base[start : hunk.start] + hunk.lines
        start = hunk.end
    return lines + base[start:end]


def is_lost(region: Region, number: int, around: Surroundings) -> bool:
    """Say whether the result lacks what the side with that number did in the region."""
    base, side, result = region.base, region.sides[number], region.result
    if side in (base, result) or result == region.merged:
        return False
    rivals = [each for each in region.sides if each not in (side, base)]
    if result == base:
        return not _has_moved(_lacking(side, base), around)
    if _is_within(tokens(base), tokens(side), tokens(result)):
        return False
    added = _lacking(side, base, *rivals)
    if not added:
        return _removal_is_undone(base, side, rivals, result)
    if not (gone := [line for line in _lacking(added, result) if line not in around.lines]):
        return False
    own_words = set(tokens(gone)).difference(*map(tokens, (base, *rivals)))
    if not own_words:  # It has only taken words out, or moved them.
        return result in rivals or not _lacking(result, base, *rivals)
    if 2 * len(own_words & around.new_words) > len(own_words):
        return False
    return not _is_rewritten(region, gone, own_words, rivals)


def _lacking(lines: list[str], *others: list[str]) -> list[str]:
    """List the lines that none of the others has."""
    known = set().union(*others)
    return [line for line in lines if line not in known]


def _has_moved(added: list[str], around: Surroundings) -> bool:
    return bool(added) and around.lines.issuperset(added)


def _is_within(base: Counter[str], side: Counter[str], result: Counter[str]) -> bool:
    """Say whether the result adds every token that the side added, and lacks every one that it removed."""
    return side - base <= result - base and base - side <= base - result


def _removal_is_undone(base: list[str], side: list[str], rivals: list[list[str]], result: list[str]) -> bool:
    """Say whether most of the lines that the side removed are back, or a rival's version of them is."""
    removed = _lacking(base, side)
    if 2 * len(_lacking(removed, result)) < len(removed):
        return True
    shares_an_edit = bool(_lacking(side, base))
    return bool(removed) and result in rivals and not shares_an_edit


def _is_rewritten(region: Region, gone: list[str], own_words: set[str], rivals: list[list[str]]) -> bool:
    """Say whether new lines stand in for the lost ones, and not merely beside a rival's that have stayed."""
    new = _lacking(region.result, region.base, *region.sides)
    if not new:
        return False
    if 2 * len(own_words & set(tokens(new))) >= len(own_words):
        return True
    if theirs := [line for each in rivals for line in _lacking(each, region.base)]:
        return 2 * len(new) >= len(gone) and bool(_lacking(theirs, region.result))
    return 2 * len(new) >= len(gone) and any(map(_WORD.match, tokens(gone) & tokens(new)))
