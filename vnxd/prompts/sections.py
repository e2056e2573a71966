"""The sections of a handover, under headings as models write them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from vnxd.agents.transcripts.recollection import TYPED_MARK

REQUIRED = ("Status", "Completed Work", "Remaining Tasks", "Files Modified", "Next Steps")
OPTIONAL = (
    "Decisions",
    "Failed Approaches",
    "Open Decisions",
    "Known Issues",
    "Patterns Learned",
    "Context Not In Files",
)
LEARNED = ("Completed Work", "Files Modified", *OPTIONAL)
"""The sections that unrelated work may inherit. None of them tells it what to do next."""
FOOTER = "<!-- added by vnxd -->"

_CHANGED = "(modified|changed|touched|edited|created)"
_WORDINGS = {
    "Status": r"((current|overall|task|project|session) )?(status|state)",
    "Completed Work": r"completed( work| tasks)?|(work|tasks) (completed|done)|what (was|is|i have) done",
    "Remaining Tasks": r"(remaining|outstanding|pending|open) (tasks?|work)|(work |tasks )?remaining"
    r"|what remains|to ?dos?",
    "Files Modified": rf"files? {_CHANGED}|{_CHANGED} files?",
    "Next Steps": r"((immediate|recommended|suggested) )?next (steps?|actions?)",
    "Open Decisions": r"open (decisions?|questions?)|decisions? (needed|pending)",
    "Decisions": r"((key|design) )?decisions?",
    "Failed Approaches": r"failed (approach(es)?|attempts?)|approaches that failed|dead ends"
    r"|what (failed|did not work|didn't work)",
    "Known Issues": r"known (issues?|problems?)",
    "Patterns Learned": r"(patterns|lessons) learned",
    "Context Not In Files": r"context not in (the )?files",
}
_NAME = {name: re.compile(rf"(?:{wording})\b", re.I) for name, wording in _WORDINGS.items()}
_AND = re.compile(r" {0,80}[/&] *| and ", re.I)
_TITLE = r"[^\w`]{0,8}?(?:\d+[.)] *[^\w`]{0,8}?)?(?P<title>[^\W\d_][\w '/&]{0,80})(?P<rest>.*)"
_MARKED = re.compile(r" {0,3}(?P<hashes>#{1,6})(?!#)(?:[^\w`]|_){0,8}" + _TITLE)
_LABEL = re.compile(r" {0,3}(?:\d+[.)] +|(?P<bullet>[-*] +))?(?P<bold>\*\*|__)?" + _TITLE)
_UNDERLINE = re.compile(r"(={3,}|-{3,}) *")
_FENCE = re.compile(r"\s*(`{3,}(?=[^`]*$)|~{3,})")
_LABEL_RANK = 7


class _Heading(NamedTuple):
    line: int
    text_line: int
    rank: int
    """1 to 6 for a Markdown heading. A label such as `**Status**` has more, the less it looks like one."""
    names: tuple[str, ...]
    inline: str


def body(handover: str) -> str:
    """Return a handover without what vnxd added to it."""
    return handover.partition(FOOTER)[0].strip()


def split(handover: str) -> dict[str, str]:
    """Return the text of each known section. A heading inside a section takes no text out of it."""
    lines = body(handover).replace("\r\n", "\n").split("\n")
    headings = list(_headings(lines))
    borders = _borders(headings)
    found: dict[str, str] = {}
    for heading, following in zip(borders, [*borders[1:], None], strict=False):
        for name in heading.names:
            found[name] = f"{found.get(name, '')}\n\n{_text(lines, heading, following)}".strip()
    for at, heading in enumerate(headings):
        for name in heading.names:
            if name in REQUIRED and name not in found:  # It stands inside another, and stays there too.
                following = next((each for each in headings[at + 1 :] if each.rank <= heading.rank), None)
                found[name] = _text(lines, heading, following)
    return found


def with_additions(handover: str) -> dict[str, str]:
    """Return the sections, each with what vnxd found that it leaves out."""
    found = split(handover)
    for name, text in split(handover.partition(FOOTER)[2].partition(TYPED_MARK)[0]).items():
        found[name] = f"{found.get(name, '')}\n{text}".strip()
    return found


def missing(handover: str) -> tuple[str, ...]:
    """List the sections that a handover lacks. One may be empty, but five empty ones are no handover."""
    found = split(handover)
    return tuple(name for name in REQUIRED if name not in found or not any(found.values()))


def learned(handover: str) -> str:
    found = with_additions(handover)
    return "\n\n".join(f"## {name}\n{found[name]}" for name in LEARNED if found.get(name))


def _text(lines: list[str], heading: _Heading, following: _Heading | None) -> str:
    return "\n".join((heading.inline, *lines[heading.text_line : following and following.line])).strip()


def _borders(headings: list[_Heading]) -> list[_Heading]:
    """Choose the headings that part the sections: those at the rank that has the most of their names."""
    named: dict[int, set[str]] = {}
    best: dict[str, _Heading] = {}
    for heading in headings:
        for name in heading.names:
            named.setdefault(min(heading.rank, _LABEL_RANK), set()).add(name)
            best[name] = min(best.get(name, heading), heading, key=lambda each: each.rank)
    rank = max(sorted(named), key=lambda each: len(named[each]), default=0)
    borders: list[_Heading] = []
    for heading in headings:
        is_best = any(best[name] is heading for name in heading.names)
        if rank == _LABEL_RANK:  # Labels do not nest, so each name parts the text once.
            parts = is_best
        else:
            inside = any(each.names and rank <= each.rank < heading.rank for each in borders[-1:])
            parts = heading.rank <= rank or (is_best and not inside)
        if parts:
            borders.append(heading)
    return borders


def _headings(lines: list[str]) -> Iterator[_Heading]:
    """Yield the headings outside code blocks. A fence before the first section wraps the whole handover."""
    fence, begun = "", False
    for at, line in enumerate(lines):
        if (mark := _FENCE.match(line)) and begun:
            fence = mark[1] if not fence else "" if line.strip().startswith(fence) else fence
        elif not fence and (heading := _heading(at, line, "".join(lines[at + 1 : at + 2]))):
            begun |= bool(heading.names)
            yield heading


def _heading(at: int, line: str, below: str) -> _Heading | None:
    if not (found := _MARKED.match(line) or _LABEL.match(line)) or line.lstrip().startswith(">"):
        return None
    title, rest = found["title"].strip(" _"), found["rest"]
    first, *others = map(_name, _AND.split(title))
    names = tuple(dict.fromkeys((first, *(each for each in others if each in REQUIRED)))) if first else ()
    inline = rest.lstrip("*_: ").rstrip("# ") if rest.strip("*_:# ") else ""
    if found.re is _MARKED:
        return _Heading(at, at + 1, len(found["hashes"]), names, inline)
    if not names:
        return None
    if not inline and _UNDERLINE.fullmatch(below):
        return _Heading(at, at + 2, 1 if "=" in below else 2, names, "")
    exact = bool(_NAME[names[0]].fullmatch(title))
    labelled = not inline or ":" in rest[:3]
    if not (found["bold"] or (exact and labelled) or rest.strip() == ":"):
        return None
    doubts = bool(inline) + (not exact) + (not labelled) + 2 * (not found["bold"]) + 4 * bool(found["bullet"])
    return _Heading(at, at + 1, _LABEL_RANK + doubts, names, inline)


def _name(title: str) -> str | None:
    return next((name for name, wording in _NAME.items() if wording.match(title)), None)
