"""What Codex's screen shows: dialogs, the input box, and the status line that vnxd asks for."""

import re

from vnxd.agents.base import Screen
from vnxd.agents.live import capture
from vnxd.core.terminal.opening import ends_with_closing

_DIALOG = re.compile(r"^[^\S\n]*[›>] *\d\. |[Ee]nter to (?:confirm|continue|select|submit)", re.M)
_STATUS = re.compile(r"  ([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})(?: · (\w+))?")
_OTHER_THREAD = re.compile(r"Side from|·\s+Agent\s*$", re.M)
_BACKGROUND = re.compile(r"^[^\S\n]*(\d+ background terminals?) running", re.M)
_HOOK_REFUSAL = re.compile(r"^• (?:Blocked by hook|Hook stopped) *\n((?: +(?!Worked for)\S.*\n)*)", re.M)
_FAILED_START = re.compile(r"\[vnxd: end of #(\d{1,15})\][\s─]*^■ Failed to start turn", re.M)
"""Codex 0.177 rejects its own sandbox at a first prompt if `/tmp/.git` comes or goes while it checks."""
_FOOT_LINES = 8


def _foot(rows: list[str]) -> int | None:
    """Find the row of the status line. One further up is the agent's output."""
    end = max((number for number, row in enumerate(rows) if row.strip()), default=-1)
    return next((at for at in range(end, max(-1, end - _FOOT_LINES), -1) if _STATUS.match(rows[at])), None)


def _box(rows: list[str]) -> range | None:
    """Find the rows of the input box.

    It ends a row above the status line, and has rules around it only if Codex knows no colours.
    """
    foot = _foot(rows)
    end = len(rows) - 2 if foot is None else foot - 1
    top = next((at for at in range(end - 1, -1, -1) if rows[at][:1].strip() not in ("", "─")), None)
    if top is None or not rows[top].startswith(("›", "!")):
        return None
    if foot is not None:
        return range(top, end)
    # A tall draft pushes the status line off the screen.
    end = next((at for at in range(top, len(rows)) if rows[at].startswith("─")), len(rows))
    return range(top, end) if end - top >= _FOOT_LINES and not _DIALOG.search("\n".join(rows[top:])) else None


def read(styled: str) -> Screen:
    rows = capture.lines(styled)
    plain = [row.plain for row in rows]
    place = _box(plain)
    below = "\n".join(plain[place.stop :]) if place else ""
    if not place or _DIALOG.search(below):
        return Screen(None, dialog=bool(_DIALOG.search("\n".join(plain))))
    if _OTHER_THREAD.search(below):  # A side chat or a subagent is in view, and the box is its own.
        return Screen(None, dialog=True)
    box = rows[place.start : place.stop]
    if box[0].plain.startswith("!"):
        return Screen("!" + box[0].plain[1:].strip(), dialog=False)  # Shell mode: Enter would run the paste.
    draft = "\n".join(row.typed().rstrip(" ↑") for row in box).strip()
    failed = _FAILED_START.findall("\n".join(plain[: place.start]))
    return Screen(draft, dialog=False, failed_ref=int(failed[-1]) if failed else None)


def shows(draft: str, lead: str, text: str) -> bool:
    """Return whether the draft is this paste.

    A long paste is shown only as its length, and of a tall one only the end is in view.
    """
    squeezed, whole = "".join(draft.split()), "".join((lead + text).split())
    folded = f"{lead.strip()}[PastedContent{len(text)}chars]"
    last_line = "".join(text.rpartition("\n")[2].split())
    return squeezed in (folded, whole) or (whole.endswith(squeezed) and squeezed.endswith(last_line))


def status(text: str) -> tuple[str | None, str | None]:
    """Read the main thread's id and state from the screen, if it is in view."""
    rows = text.split("\n")
    foot = _foot(rows)
    if foot is None or _OTHER_THREAD.search("\n".join(rows[foot:])):
        return None, None
    found = _STATUS.match(rows[foot])
    return (found[1], found[2]) if found else (None, None)


def ends_in_prompt(text: str) -> bool:
    """Return whether the last thing above the input box is a prompt of vnxd's."""
    rows = text.split("\n")
    place = _box(rows)
    return bool(place and ends_with_closing("".join(rows[: place.start]).rstrip(" ─")))


def background(text: str) -> str | None:
    found = _BACKGROUND.search("\n".join(text.rstrip().split("\n")[-_FOOT_LINES:]))
    return found[1] if found else None


def hook_refusal(text: str) -> str:
    """Return the reason that the last hook in view gave for refusing."""
    found = _HOOK_REFUSAL.findall(text)
    return " ".join(found[-1].replace("└", " ").split()) if found else ""
