"""The panel about the selected item: a terminal's screen, or all of why a dispatch waits."""

import textwrap

from rich.text import Text

from vnxd.core.model.status import QueueEntry, TerminalStatus
from vnxd.host.text import one_line, visible
from vnxd.ui import cells

_FRAME = " \xa0─━▀▄╭╮╰╯│"
_BOX_LINES = 5


def of_entry(entry: QueueEntry, width: int) -> tuple[str, list[Text]]:
    after = f"after {', '.join(entry.after)}" if entry.after else None
    about = filter(None, (cells.wait(entry).plain, entry.title, after))
    lines = [line for each in about for line in textwrap.wrap(one_line(each, 1000), max(1, width - 1))]
    return f"{entry.dispatch_id}: {entry.state}", [Text(f" {line}") for line in lines]


def of_terminal(terminal: TerminalStatus, screen: str, rows: int) -> tuple[str, list[Text]]:
    """Return a title and the end of a terminal's screen.

    Blank lines, rules and the input box would fill a short panel, and hide what the agent is doing.
    """
    lines = [line.rstrip().expandtabs() for line in visible(screen).split("\n") if line.strip(_FRAME)]
    if len(lines) > rows and terminal.state != "waiting":
        foot = range(max(1, len(lines) - _BOX_LINES), len(lines))
        prompts = [at for at in foot if lines[at].lstrip(_FRAME).startswith(("❯", "›", ">"))]
        lines = lines[: prompts[-1]] if prompts else lines
    about = (f"{terminal.name}'s screen", terminal.provider, terminal.model)
    return " · ".join(filter(None, about)), [Text(f" {line}") for line in lines[max(0, len(lines) - rows) :]]
