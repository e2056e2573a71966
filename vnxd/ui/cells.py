"""The cells of a terminal's row and of a queued dispatch's, which `status` and `top` share."""

from rich.text import Text

from vnxd.core.model.status import QueueEntry, TerminalStatus
from vnxd.core.notation import format_duration
from vnxd.core.reasons import FOR_A_PERSON
from vnxd.host.replies import SharedDispatch
from vnxd.host.text import one_line, visible
from vnxd.ui import figures

BANDS = {"ok": "green", "warn": "yellow", "rotate": "red", "hard": "bold red", "unknown": "dim"}
STATES = {
    "idle": "green",
    "busy": "cyan",
    "rotating": "magenta",
    "waiting": "bold yellow",
    "limited": "yellow",
    "down": "bold red",
}


def state(terminal: TerminalStatus) -> Text:
    if terminal.paused and terminal.state == "idle":
        return Text("paused", "yellow")
    return Text(terminal.state, STATES.get(terminal.state, "dim"))


def context_bar(terminal: TerminalStatus, cells: int) -> Text:
    """Draw the context as a bar.

    A threshold's mark is covered once it is reached and no sooner, so the band shows without colour.
    """
    pct, used, window = terminal.context_used_pct, terminal.context_tokens, terminal.context_window
    filled, rest = min(cells, round((pct or 0) * cells / 100)), ["·"] * cells
    ahead = [cells]
    # The rotation's mark comes last, so that it is the one drawn where two fall in one cell.
    marks = {"┊": terminal.warn_at_tokens, "║": terminal.hard_at_tokens, "│": terminal.rotate_at_tokens}
    for mark, at in marks.items():
        if window and at:
            cell = min(cells - 1, at * cells // window)
            if used is not None and used >= at:
                filled = max(filled, cell + 1)
            else:
                rest[cell] = mark
                ahead.append(cell)
    filled, style = min(filled, *ahead), BANDS[terminal.band]
    share = "   ?" if pct is None else f"{int(pct):3d}%"
    return Text.assemble(("■" * filled, style), ("".join(rest[filled:]), "dim"), (share, style))


def tokens(terminal: TerminalStatus) -> Text:
    used, window = terminal.context_tokens, terminal.context_window
    return Text(f"{'?' if used is None else figures.tokens(used)}/{figures.tokens(window)}" if window else "")


def rot(terminal: TerminalStatus) -> Text:
    pct = terminal.rot_pct
    return Text("?", "dim") if pct is None else Text(f"{pct:.0f}%")


def dispatch(terminal: TerminalStatus) -> Text:
    """Name its dispatch, with how long that has run, or has waited for a person or a limit."""
    if not terminal.dispatch_id:
        return Text()
    name = visible(terminal.dispatch_id)
    if terminal.state in ("waiting", "limited"):
        return Text.assemble(name, (f" (waiting {age(terminal.blocked_seconds)}".rstrip() + ")", "yellow"))
    checking = " (checking)" if terminal.dispatch_state == "checking" else ""
    return Text.assemble(name, (f"{checking} {age(terminal.dispatch_seconds)}".rstrip(), "dim"))


def age(seconds: float | None) -> str:
    """Write how long something has lasted, to the minute once it is over one."""
    if seconds is None:
        return ""
    return format_duration(seconds if seconds < 60 else seconds // 60 * 60).replace(" ", "")


def priority(entry: QueueEntry | SharedDispatch) -> Text:
    inherited = entry.inherited_priority if isinstance(entry, QueueEntry) else None
    return Text((entry.priority or "") + (f"→{inherited}" if inherited else ""), "dim")


def spend(terminal: TerminalStatus) -> Text:
    unpriced = terminal.unpriced or not terminal.cost_usd
    return Text(figures.spend({"total": terminal.token_usage.total}, terminal.cost_usd, unpriced))


def wait(entry: QueueEntry | SharedDispatch) -> Text:
    if not (why := entry.waiting_for):
        return Text()
    return Text(one_line(why.detail, 1000), "yellow" if why.code in FOR_A_PERSON else "")
