"""`vnxd list` for a person."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment, Segments
from rich.style import Style

from vnxd.client.listing import Listed, Overview, Section
from vnxd.core.notation import format_duration
from vnxd.host.text import one_line, visible
from vnxd.ui import figures

HEADINGS = {
    Section.NEEDS_YOU: "Needs you",
    Section.LANDED: "Landed",
    Section.READY: "Ready to land",
    Section.DOUBTFUL: "Finished, but look first",
    Section.FAILED: "Failed",
    Section.UNCHANGED: "Changed nothing",
    Section.DONE: "Done, with no branch",
    Section.CANCELLED: "Cancelled",
    Section.ELSEWHERE: "In the shared queue",
    Section.LANDING: "In the merge queue",
    Section.RUNNING: "Running",
    Section.QUEUED: "Queued",
}
_COLOURS = {
    Section.NEEDS_YOU: "yellow",
    Section.LANDED: "green",
    Section.READY: "green",
    Section.DOUBTFUL: "yellow",
    Section.FAILED: "red",
    Section.LANDING: "cyan",
    Section.RUNNING: "cyan",
}
_NEXT_STEPS = {
    Section.NEEDS_YOU: "vnxd asks",
    Section.READY: "vnxd land --all",
    Section.DOUBTFUL: "vnxd diff ID",
    Section.FAILED: "vnxd log ID, vnxd retry ID",
    Section.ELSEWHERE: "vnxd status --all",
}
_MARKS = {"passed": ("✓", "green"), "failed": ("✗", "red"), "none": ("·", "dim"), "": (" ", "")}
_LEGEND = {"passed": "checks passed", "failed": "checks failed", "none": "not verified"}
_MAX_WIDTH, _MIN_TITLE_CELLS, _WIDTH_FOR_FILES = 120, 16, 100
_NOTE_LINES = 2

Line = list[tuple[str, str]]
"""Pieces of text, each with its style."""


def checks(dispatch: Listed) -> str:
    """Say how its checks went: `passed`, `failed`, `none` if nothing vouches for it, or nothing yet."""
    if dispatch.verified is not None:
        return "passed" if dispatch.verified else "failed"
    return "none" if dispatch.state == "completed" else ""


def by_section(dispatches: Sequence[Listed]) -> dict[Section, list[Listed]]:
    sections: dict[Section, list[Listed]] = {section: [] for section in Section}
    for each in dispatches:
        sections[each.section].append(each)
    return {section: its for section, its in sections.items() if its}


def next_step(section: Section, dispatches: Sequence[Listed]) -> str:
    """Return the command with which a person goes on from this section, if there is one."""
    behind = sum(each.merged is False for each in dispatches) if section is Section.LANDED else 0
    return f"{behind:,} not merged yet: vnxd land --apply" if behind else _NEXT_STEPS.get(section, "")


class Figures(NamedTuple):
    files: str
    added: str
    removed: str
    time: str
    cost: str


_FIGURE_STYLES = ("dim", "green", "red", "dim", "")
_GAPS = (2, 2, 1, 2, 2)


def figures_of(dispatch: Listed, with_files: bool) -> Figures:
    diff, seconds = (
        dispatch.diff if dispatch.diff and dispatch.diff.files else None,
        dispatch.duration_seconds,
    )
    # A running dispatch's cost is recorded later, and `$?` would say that it has no price.
    costed = dispatch.cost_usd or (seconds is not None and dispatch.section is not Section.RUNNING)
    rounded = seconds if seconds is None or seconds < 60 else round(seconds / 60) * 60
    return Figures(
        f"{diff.files} file{'s' if diff.files > 1 else ' '}" if diff and with_files else "",
        f"+{diff.insertions}" if diff else "",
        f"-{diff.deletions}" if diff else "",
        "" if rounded is None else format_duration(rounded),
        figures.dollars(dispatch.cost_usd) if costed else "",
    )


class _Columns:
    """Lays the rows out alike in all sections. An id is never cut, since it is there to be copied."""

    def __init__(self, dispatches: Sequence[Listed], width: int) -> None:
        self._width = width
        self._figures = {each.dispatch_id: figures_of(each, width >= _WIDTH_FOR_FILES) for each in dispatches}
        self._sizes = [max(map(len, column)) for column in zip(*self._figures.values(), strict=True)]
        self._room = (
            width - 2 - sum(gap + size for gap, size in zip(_GAPS, self._sizes, strict=False) if size)
        )
        sizes = (cell_len(each.dispatch_id) for each in dispatches)
        self._id_cells = max((it for it in sizes if it + 2 + _MIN_TITLE_CELLS <= self._room), default=0)

    def lines(self, dispatch: Listed) -> Iterator[Line]:
        name, title = visible(dispatch.dispatch_id), one_line(dispatch.title, _MAX_WIDTH)
        name += " " * (self._id_cells - cell_len(name))
        mark, mark_style = _MARKS[checks(dispatch)]
        cells = zip(self._figures[dispatch.dispatch_id], self._sizes, _GAPS, _FIGURE_STYLES, strict=True)
        numbers = [(text.rjust(size + gap), style) for text, size, gap, style in cells if size]
        start = [(f"{mark} ", mark_style), (name, "bold")]
        if (left := self._room - cell_len(name) - 2) >= _MIN_TITLE_CELLS:
            yield [*start, (f"  {_fitted(title, left)}", ""), *numbers]
        else:
            yield start
            yield [(f"    {_fitted(title, max(1, self._room - 2))}", ""), *numbers]
        if dispatch.note:
            style = _COLOURS.get(dispatch.section, "") if dispatch.section is not Section.READY else ""
            yield from (
                [(f"    {each}", style or "dim")] for each in _wrapped(dispatch.note, self._width - 4)
            )


def _fitted(text: str, cells: int) -> str:
    return set_cell_size(
        text if cell_len(text) <= cells else set_cell_size(text, cells - 1).rstrip() + "…", cells
    )


def _wrapped(text: str, cells: int) -> Iterator[str]:
    """Break a note into lines. The last is cut short if there is more."""
    rest, cells = one_line(text, 1000), max(cells, _MIN_TITLE_CELLS)
    for _ in range(_NOTE_LINES - 1):
        if cell_len(rest) > cells:
            fits = set_cell_size(rest, cells + 1).rpartition(" ")[0] or set_cell_size(rest, cells).rstrip()
            yield fits
            rest = rest[len(fits) :].lstrip()
    yield _fitted(rest, cells)


def render(overview: Overview, width: int, rows: int | None) -> Segments:
    """Draw the sections, each with at most so many rows, and under them the sum of it all."""
    width, sections = min(width, _MAX_WIDTH), by_section(overview.dispatches)
    shown = [each for its in sections.values() for each in its[:rows]]
    columns, lines = _Columns(shown, width), list[Line]()
    for section, its in sections.items():
        count, listed = overview.unfinished.get(section, len(its)), its[:rows]
        heading, step = f"{HEADINGS[section]} ({count:,})", next_step(section, its)
        padded = step.rjust(max(width - len(heading), len(step) + 2))
        lines.append([(heading, f"bold {_COLOURS.get(section, '')}"), (padded, "dim")])
        lines += (line for each in listed for line in columns.lines(each))
        if count > len(listed):
            how = f"--state {section}" + " --all" * (count > len(its))
            lines.append([(f"  … and {count - len(listed):,} more: vnxd list {how}", "dim")])
        lines.append([])
    lines += _footer(overview, shown, width)
    return Segments(segment for line in lines for segment in _segments(line))


def _footer(overview: Overview, shown: Sequence[Listed], width: int) -> Iterator[Line]:
    listed = overview.dispatches
    unpriced = any(each.cost_usd is None and each.duration_seconds is not None for each in listed)
    cost = sum(each.cost_usd or 0 for each in listed)
    count = len(listed) + overview.unlisted
    facts = [f"{count:,} dispatch{'es' * (count != 1)}", *[figures.dollars(cost, unpriced)] * bool(cost)]
    used = set(map(checks, shown))
    legend = "  ".join(f"{_MARKS[kind][0]} {words}" for kind, words in _LEGEND.items() if kind in used)
    if len(total := ", ".join(facts)) + 3 + len(legend) <= width:
        yield [(total, "bold"), (f"   {legend}", "dim")]
    else:
        yield [(total, "bold")]
        yield from ([(each, "dim")] for each in _wrapped(legend, width))
    if overview.older != 0:
        older = "More" if overview.older is None else f"{overview.older:,} more"
        advice = f"{older} are left out. Use --since or --search, or give --all."
        yield from ([(each, "dim")] for each in _wrapped(advice, width))


def _segments(line: Line) -> Iterator[Segment]:
    while line and not line[-1][0].strip():
        line = line[:-1]
    for at, (text, style) in enumerate(line, start=1):
        yield Segment(text.rstrip() if at == len(line) else text, Style.parse(style) if style else None)
    yield Segment.line()
