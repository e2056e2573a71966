"""The first line of each of vnxd's prompts, by which the agent's acknowledgement is recognised."""

import re

_OPENING = re.compile(r"\[vnxd #(\d{1,15}): ([^\]\n]{1,200})\]")


def opening_line(ref: int, subject: str) -> str:
    return f"[vnxd #{ref}: {subject}]"


def find_opening(prompt: str) -> tuple[int, str] | None:
    """Find the reference and subject of a prompt of vnxd's.

    Only the first counts: the rest is dispatch text.
    """
    match = _OPENING.search(prompt)
    return (int(match[1]), match[2]) if match else None
