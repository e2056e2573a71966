"""The first and last lines of vnxd's prompts, by which they are recognised in a log or on a screen."""

import re

_OPENING = re.compile(r"\[vnxd #(\d{1,15}): ([^\]\n]{1,200})\]")
_CLOSING = re.compile(r"\[vnxd: end of #\d{1,15}\]$")


def opening_line(ref: int, subject: str) -> str:
    return f"[vnxd #{ref}: {subject}]"


def closing_line(ref: int) -> str:
    return f"[vnxd: end of #{ref}]"


def ends_with_closing(text: str) -> bool:
    return bool(_CLOSING.search(text[-40:]))


def find_opening(prompt: str) -> tuple[int, str] | None:
    """Find the reference and subject of a prompt of vnxd's.

    Only the first counts: the rest is dispatch text.
    """
    match = _OPENING.search(prompt)
    return (int(match[1]), match[2]) if match else None
