"""What Gemini's screen shows: dialogs, the input box, and a provider that keeps refusing."""

import re

from vnxd.agents.base import Screen
from vnxd.agents.live import capture

_DIALOG = re.compile(r"^[│ ]*● +\d+\. |Enter to (?:select|submit|confirm)|Esc to (?:close|cancel\))", re.M)
_BOX = re.compile(r" ?([>!*]) ")
_HINT = re.compile(r"Type your message|Press '(?:i|Esc)' for")
_QUOTA_DIALOG = re.compile(
    r"^│ (?:Usage limit reached|We are currently experiencing high demand)[^●]{0,2000}+●", re.M | re.S
)
_QUEUED_LINE = re.compile(r"^ *Queued \(press ↑ to edit\):", re.MULTILINE)
_RETRYING = re.compile(r"(Rate limit reached|Trying to reach \S{1,100}+).{0,300}\(Attempt \d+/\d+\)")
_FOOT_LINES = 12


def read(styled: str) -> Screen:
    box, below = capture.box(capture.lines(styled))
    sign = _BOX.match(box[0].plain + " ") if box else None
    if not sign or _DIALOG.search(below):
        return Screen(None, dialog=bool(_DIALOG.search(capture.plain(styled))))
    typed = [row.plain[sign.end() :].rstrip() for row in box]
    if sign[1] == "!":
        return Screen("!" + typed[0].strip(), dialog=False)  # Shell mode: Enter would run the paste.
    draft = "\n".join(typed)
    if _HINT.match(draft.lstrip()):
        return Screen("", dialog=False)
    return Screen(draft.strip(), dialog=False, blank_rows=len(draft) - len(draft.rstrip("\n")))


def shows(draft: str, text: str) -> bool:
    """Return whether the draft is this paste. A long paste is shown only as its size."""
    squeezed = "".join(draft.split())
    folded = rf"\[PastedText:(?:{text.count(chr(10)) + 1}lines|{len(text)}chars)(?:#\d+)?\]"
    return bool(re.fullmatch(folded, squeezed)) or squeezed == "".join(text.split())


def has_queued_line(text: str) -> bool:
    """Return whether a line that was typed during the turn waits to be submitted after it."""
    return bool(_QUEUED_LINE.search(text))


def quota_dialog(text: str) -> str | None:
    found = _QUOTA_DIALOG.search(text.rpartition("╭")[2])
    return " ".join(found[0][:-1].replace("│", " ").split()) if found else None


def retrying(text: str) -> str | None:
    """Return the CLI's notice of a retry, without its countdown, so that it keeps still."""
    found = _RETRYING.search("\n".join(text.rstrip().split("\n")[-_FOOT_LINES:]))
    return found[1] if found else None
