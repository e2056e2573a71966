"""Markdown checklists: plain ones, and the `tasks.md` of spec-kit and of Kiro."""

import re
from collections.abc import Iterator

from vnxd.core.model.values import Priority
from vnxd.queue.plans.markdown import Box, Document
from vnxd.queue.plans.model import BadPlan, Item, Plan, State, priority_of

MOST_SIDE_BY_SIDE = 100
"""A longer run of `[P]` tasks is cut into several, as what follows it must name each of them."""

_TASK = r"T-?\d+(?:[.-]\d+)*(?:[.-]?[a-z]\d*)?"
_KEYS = {
    "spec-kit": re.compile(rf"[*_`\[]*({_TASK})(?![^\W_])[*_`\]:.]*\s*"),
    "Kiro": re.compile(r"[*_]*(\d+[a-z]?(?:\.\d+[a-z]?)+|\d+[a-z]?(?=\\?\.))\\?\.?[*_]*\s+"),
}
_DEPENDS = re.compile(
    r"\b(?:depends(?: on)?|dependencies|blocked by)\b[*_: ]*([^\n)]*)|\(after ([^\n)]*)", re.I
)
_NAMED = {
    "spec-kit": re.compile(rf"\b({_TASK})\b(?:\s*(?:-|–|\.\.|to|through)\s*({_TASK})\b)?"),
    "Kiro": re.compile(r"(?:^|,|\band|\b[Tt]asks?)\s*(\d+(?:\.\d+)*)(?:\s*[-–]\s*(\d+(?:\.\d+)*))?\b"),
}
_MARKS: dict[str, State] = {
    **dict.fromkeys(("", "/"), "open"),
    **dict.fromkeys("x✓✔✅", "finished"),
    ">": "deferred",
}
_KIRO_MARKS: dict[str, State] = {**_MARKS, "-": "open", "~": "open"}
"""Kiro marks a task that it has begun or lined up. Elsewhere these may as well mean cancelled."""
_PRIORITY = re.compile(r"[\[(](P[0-4])[\])]|^\**(P[0-4])\**:|[\[(]priority::? *(\w+)[\])]", re.I)
_OBSIDIAN_PRIORITIES: dict[str, Priority] = {"🔺": "P0", "⏫": "P0", "🔼": "P1", "🔽": "P2", "⏬": "P3"}
_OBSIDIAN_CANCELLED = re.compile(r"❌ *\d{4}-|\[cancelled::")
_OBSIDIAN_ID = re.compile(r"🆔\ufe0f? *([\w-]+)")
_OBSIDIAN_NEEDS = re.compile(r"⛔\ufe0f? *([\w-]+(?: *, *[\w-]+)*)")


def read(content: str) -> Plan:
    document = Document(content)
    unread = _lines(document.unread)
    if not document.boxes:
        hint = f"; {unread} must be written like that, outside any code block" if unread else ""
        raise BadPlan(f"it has no checklist item such as `- [ ] Fix the login`{hint}")
    reader = _Reader(document)
    pairs = [pair for box in document.boxes for pair in reader.items(box)]
    items = [item for _, item in pairs]
    if reader.format == "Kiro":
        _find_headings(pairs)
    if reader.format in _KEYS:
        _order(pairs)
        _find_needs(items, _NAMED[reader.format])
    opening = "\n\n".join(each.prose for each in document.sections[:2] if not each.headings).strip()
    notes = [f"Not read as an item, as it is in no list or is in a code block: {unread}."] if unread else []
    return Plan(format=reader.format, items=items, title=document.title, background=opening, notes=notes)


def _lines(numbers: list[int]) -> str:
    more = f" and {len(numbers) - 8} more" if len(numbers) > 8 else ""
    return f"line{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:8]))}{more}" if numbers else ""


def _all(boxes: list[Box]) -> Iterator[Box]:
    for box in boxes:
        yield box
        yield from _all(box.inner)


class _Reader:
    """Turns checkboxes into items. A box inside an open one is a step of that, unless it has a number."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._prose = {each: each.prose for each in document.sections if each.headings}
        numbered = {
            name: sum(bool(key.match(box.text)) for box in document.boxes) for name, key in _KEYS.items()
        }
        most = max(numbered, key=numbered.__getitem__)
        self.format = (
            most
            if numbered[most] >= max(len(document.boxes) / 4, min(len(document.boxes), 2))
            else "checklist"
        )

    def items(self, box: Box, within: Item | None = None) -> Iterator[tuple[Box, Item]]:
        state = self._state(box)
        is_work = state in ("open", "unclear") and bool(box.text)
        own = [each for each in box.inner if not is_work or self._numbered(each)]
        numbered = self._numbered(box)
        details = self._document.details(box, own)
        title = box.text[numbered.end() if numbered else 0 :]
        if not title and not own:
            title, _, details = details.partition("\n")
        steps = _all([each for each in box.inner if is_work and not self._numbered(each)])
        item = Item(
            key=numbered[1] if numbered else "".join(_OBSIDIAN_ID.findall(title)[:1]),
            title=title.removeprefix("[P] "),
            details=details,
            state="deferred" if within and within.state == "deferred" and state == "open" else state,
            status=f"[{box.mark}]",
            priority="P3" if box.optional else _priority(title),
            needs=[key.strip() for keys in _OBSIDIAN_NEEDS.findall(title) for key in keys.split(",")],
            section=" > ".join(
                filter(None, (within.section, within.title) if within else box.section.headings)
            ),
            background=self._prose.get(box.section, ""),
            steps=sum(self._state(each) != "finished" for each in steps),
        )
        if item.title or item.key:
            yield box, item
        for each in own:
            yield from self.items(each, item)

    def _numbered(self, box: Box) -> re.Match[str] | None:
        return _KEYS[self.format].match(box.text) if self.format in _KEYS else None

    def _state(self, box: Box) -> State:
        state = (_KIRO_MARKS if self.format == "Kiro" else _MARKS).get(box.mark, "unclear")
        numbered = self._numbered(box)
        struck_out = box.text[numbered.end() if numbered else 0 :].startswith("~~") and box.text.endswith(
            "~~"
        )
        return "finished" if struck_out or _OBSIDIAN_CANCELLED.search(box.text) else state


def _priority(title: str) -> Priority | None:
    if found := _PRIORITY.search(title):
        return priority_of(found[found.lastindex or 0])
    return next((priority for sign, priority in _OBSIDIAN_PRIORITIES.items() if sign in title), None)


def _find_headings(pairs: list[tuple[Box, Item]]) -> None:
    """Mark each of Kiro's tasks that says nothing of its own, and only groups tasks that are required."""
    latest: dict[str, Item] = {}
    for box, item in pairs:
        if parent := latest.get(item.key.rpartition(".")[0] or "none"):
            if not item.section.endswith(parent.title):
                item.section = " > ".join(filter(None, (parent.section, parent.title)))
            if parent.state in ("open", "heading") and not parent.details and not box.optional:
                parent.state, item.parent = "heading", parent.key
        latest[item.key] = item


def _order(pairs: list[tuple[Box, Item]]) -> None:
    """Have each open item follow the one before. A run of `[P]` items in one section goes side by side."""
    before: list[Item] = []
    run: list[Item] = []
    in_run = None
    for box, item in pairs:
        parallel = "[P]" in box.text
        if run and not (parallel and in_run is box.section and len(run) < MOST_SIDE_BY_SIDE):
            before, run = run, []
        in_run = box.section if parallel else None
        item.follows = before
        if item.is_work and not box.optional:
            run.append(item)


def _find_needs(items: list[Item], named: re.Pattern[str]) -> None:
    """Read remarks such as `(depends on T012, T014-T016)`."""
    keys = [item.key for item in items]
    places = {key: at for at, key in enumerate(keys) if key}
    for item in items:
        for remark in _DEPENDS.findall(f"{item.title}\n{item.details}"):
            for first, last in named.findall("".join(remark)):
                is_range = first in places and last in places
                between = keys[places[first] : places[last]] if is_range else []
                item.needs += filter(None, (first, *between, last))
