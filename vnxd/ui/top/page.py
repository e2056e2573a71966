"""The whole screen as lines: which panels there are, and how they share the height."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import TypeVar

from rich.text import Text

from vnxd.client.status import StatusReport
from vnxd.core.model.inbox import end_of
from vnxd.host.text import one_line
from vnxd.ui import health, landing, notes, quota, receipts
from vnxd.ui.top import keys, preview, tables
from vnxd.ui.top.ask_panel import AskPanel
from vnxd.ui.top.history import History
from vnxd.ui.top.selection import Selection

_LEAST_ROWS = {"terminals": 3, "notes": 1, "queue": 2, "landing": 2, "preview": 3, "receipts": 3}
_FIXED_ROWS = 7
"""The verdict, the facts, four headings and the keys."""
_NOTE_ROWS = 4
_LANDING_ROWS = 12
_ROOMY_ROWS = 25
T = TypeVar("T")


@dataclass
class Page:
    status: StatusReport | None = None
    trouble: str | None = None
    """Why the status is stale."""
    history: History = field(default_factory=History)
    selection: Selection = field(default_factory=Selection)
    screen: tuple[str, str] = ("", "")
    """The terminal last captured, and what it showed."""
    message: Text | None = None
    helping: bool = False
    asking: AskPanel | None = None
    _first: dict[str, int] = field(default_factory=dict)

    def verdict(self) -> Text:
        if self.trouble:
            return Text(f"✗ Needs you: {one_line(self.trouble, 300)}", "bold red")
        return health.verdict(self.status) if self.status else Text("Asking the daemon…", "dim")

    def lines(self, width: int, height: int) -> list[Text]:
        verdict = self.verdict()
        verdict.pad_left(1)
        verdict.truncate(width, overflow="ellipsis", pad=True)
        verdict.stylize("reverse")
        body = keys.HELP if self.helping else self._body(self.status, width, height) if self.status else []
        foot = [keys.footer(self.selection.terminal, has_asks=bool(self.status and self.status.asks))]
        if self.asking:
            body, foot = self.asking.lines(width, height - 2), [keys.legend(self.asking.keys())]
        if self.message:
            wrapped = textwrap.wrap(self.message.plain, max(1, width - 2))
            foot = [Text(f" {line} ", self.message.style) for line in wrapped]
        return [*[verdict, *body, *[Text()] * height][: max(1, height - len(foot))], *foot]

    def _body(self, status: StatusReport, width: int, height: int) -> list[Text]:
        terminals, queue, remarks = status.terminals, status.queue, self._notes(status, width)
        gap = [Text()] if height - len(terminals) >= _ROOMY_ROWS else []
        windows = [Text.assemble(" ", each) for each in quota.lines(status)]
        landings = landing.branches(status) + landing.rows(landing.entries(status)[:_LANDING_ROWS], width - 1)
        heading = [*gap, _rule(f"Merge queue: {landing.tally(status)}", "", width)] if landings else []
        rows = _share(
            height - _FIXED_ROWS - len(windows) - len(heading) - 5 * len(gap),
            len(terminals),
            min(len(remarks), _NOTE_ROWS),
            len(queue),
            len(landings),
        )
        chosen = self.selection
        shown, part = self._window("terminals", terminals, rows, chosen.row if chosen.terminal else None)
        queued, queue_part = self._window(
            "queue", queue, rows, chosen.row - len(terminals) if chosen.entry else None
        )
        title, about = self._preview(width, rows["preview"])
        latest = list(self.history.receipts)[::-1][: rows["receipts"]][::-1]
        facts = Text("What follows is the last answer") if self.trouble else health.facts(status)
        return [
            Text.assemble(" ", facts, (part and f" · terminals {part}", "dim")),
            *windows,
            *gap,
            *tables.terminals(status, shown, self.history, chosen.terminal, width),
            *remarks[: rows["notes"]],
            *gap,
            _rule(f"Queue: {notes.queue_tally(queue)}", queue_part, width),
            *tables.queue(queued, chosen.entry, width),
            *heading,
            *(Text.assemble(" ", each) for each in landings[: rows["landing"]]),
            *gap,
            _rule(title, "", width),
            *[*about, *[Text()] * height][: rows["preview"]],
            *gap,
            _rule("Receipts", "", width),
            *(Text.assemble(" ", receipts.line(row)) for row in latest),
        ]

    def _notes(self, status: StatusReport, width: int) -> list[Text]:
        """Return the notes as lines.

        There is room for few, so the selected terminal's come first, and then those that need a person.
        """
        terminals = sorted(
            status.terminals,
            key=lambda each: (each is not self.selection.terminal, each.state not in ("waiting", "down")),
        )
        return [
            _note_line(note, width)
            for note in chain(
                notes.of_fleet(status), notes.of_terminals(status, terminals), notes.of_rejected(status)
            )
        ]

    def _window(
        self, panel: str, items: Sequence[T], rows: dict[str, int], cursor: int | None
    ) -> tuple[Sequence[T], str]:
        """Return the items on show, scrolled no further than the cursor needs, and which they are."""
        first, room = self._first.get(panel, 0), rows[panel]
        if cursor is not None:
            first = max(min(first, cursor), cursor - room + 1)
        first = self._first[panel] = max(0, min(first, len(items) - room))
        part = f"{first + 1:,}–{first + room:,} of {len(items):,}" if 0 < room < len(items) else ""
        return items[first : first + room], part

    def _preview(self, width: int, rows: int) -> tuple[str, list[Text]]:
        if entry := self.selection.entry:
            return preview.of_entry(entry, width)
        if terminal := self.selection.terminal:
            name, screen = self.screen
            return preview.of_terminal(terminal, screen if name == terminal.name else "", rows)
        return "Nothing is selected", []


def _note_line(note: notes.Note, width: int) -> Text:
    """Put a note on one line. An ask gives up the start of its text, as its question is at the end."""
    if not (ask := note.ask):
        gist = note.detail and f" · {one_line(note.gist, 300)}"
        return Text.assemble((f" {one_line(note.headline, 300)}", note.style), (gist, "dim"))
    if ask.kind == "landing":  # Its text asks nothing, and ends in the path of a log.
        return Text.assemble((f" {ask.ask_id}: ", note.style), (one_line(ask.text, 300), "dim"))
    who = one_line((ask.dispatch_id if ask.is_off_terminal else ask.terminal) or "", 30)
    line = Text.assemble((f" {ask.ask_id} of {who}: ", note.style))
    return line.append(end_of(one_line(ask.text, 10_000), max(10, width - line.cell_len)), "dim")


def _share(height: int, terminals: int, remarks: int, queued: int, landings: int) -> dict[str, int]:
    """Share the height among the panels.

    Each panel gets a few rows, then the terminals and notes all they need, and the others take turns.
    """
    wanted = {"terminals": terminals, "notes": remarks, "queue": queued, "landing": landings}
    wanted |= {"preview": 48, "receipts": 100}
    rows = dict.fromkeys(wanted, 0)
    turns = [name for turn in range(3) for name, least in _LEAST_ROWS.items() if turn < least]
    turns += ["terminals"] * terminals + ["notes"] * remarks
    turns += ["queue", "landing", "preview", "receipts"] * height
    for name in turns:
        if height > 0 and rows[name] < wanted[name]:
            rows[name] += 1
            height -= 1
    return rows


def _rule(title: str, aside: str, width: int) -> Text:
    line = Text.assemble(("─ ", "dim"), (one_line(title, 200), "bold"), " ")
    end = f" {aside} ─" if aside else ""
    return line.append("─" * (width - line.cell_len - len(end)) + end, "dim")
