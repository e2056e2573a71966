"""The little that only the screen shows: start-up dialogs, and what is in the input box."""

import re

from vnxd.agents.base import Screen
from vnxd.agents.live import capture

_RULE = re.compile(r"^─{3}.*─\s*+$")
_DIALOG = re.compile(
    r"Enter to (?:confirm|continue|select)|[Ee]sc to (?:cancel|exit)|^[^\S\n]*❯ *\d\. ", re.M
)
_COUNTDOWN = re.compile(r"^[^\S\n]*Continuing (?:automatically|shortly)\b.*", re.M)
"""The footer of a usage limit. It says `esc to cancel`, but the input box works, and a prompt cancels it."""
_LIMIT_MENU = re.compile(
    r"What do you want to do\?\s++(?:❯? *\d\. .*+\s++){0,9}?❯? *\d\. Stop and wait for limit to reset"
    r"(?:.*+\n){1,12}?.*[Ee]sc to cancel\s*+\Z"
)
# A hint such as "Send a message to try again" has the cursor on its first letter, and is otherwise dim.
_CURSOR_FIRST = re.compile(r"❯\s(?:\x1b\[[0-9;]*m)*?\x1b\[7m")
_COLOUR = re.compile(r"\x1b\[(?:[0-9;]*;)?(?:38|2|3[0-7]|9[0-7])[;m]")


def read(styled: str) -> Screen:
    box, below = capture.box(capture.lines(styled), _RULE)
    if not box or not box[0].plain.startswith(("❯", "!", ">")) or _DIALOG.search(_COUNTDOWN.sub("", below)):
        plain = capture.plain(styled)
        return Screen(None, dialog=bool(_DIALOG.search(plain)), limit_menu=bool(_LIMIT_MENU.search(plain)))
    if box[0].plain.startswith("!"):
        return Screen("!" + box[0].plain[1:].strip(), dialog=False)  # Shell mode: Enter would run the paste.
    if len(box) == 1 and _CURSOR_FIRST.search(box[0].styled) and not _COLOUR.search(styled):
        return Screen("", dialog=False)  # Under NO_COLOR the cursor is all that marks a hint.
    return Screen("\n".join(map(_typed, box)).strip(), dialog=False)


def _typed(row: capture.Row) -> str:
    cursor_on_hint = 2 in row.marked("reverse") and 3 in row.marked("dim")
    return row.typed(also_dim=[2] * cursor_on_hint)


def shows(draft: str, lead: str, text: str) -> bool:
    """Return whether the draft is this paste. A long paste is shown only as a count of its lines."""
    squeezed = "".join(draft.split())
    folded = re.escape(lead.strip()) + rf"\[Pastedtext#\d+\+{text.count(chr(10))}lines\]"
    return bool(re.fullmatch(folded, squeezed)) or squeezed == "".join((lead + text).split())
