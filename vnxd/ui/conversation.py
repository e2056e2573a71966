"""A conversation's entries as text for a terminal."""

import contextlib
import re
from datetime import datetime

import click

from vnxd.agents.transcripts.entries import Entry

_COLOURS = {"user": "cyan", "agent": "green", "call": "yellow", "compaction": "magenta", "summary": "magenta"}
_LABELS = {"user": "prompt"}


def render(entry: Entry, highlight: str | None = None) -> str:
    """Give an entry a heading, and indent its text, so that no text can pass for a heading."""
    if entry.kind == "session":
        words = " · ".join(filter(None, (entry.title, _local(entry.at, "%Y-%m-%d"))))
        heading = click.style(f"━━ {words} ━━", fg="magenta", bold=True)
    else:
        label = f"{_LABELS.get(entry.kind, entry.kind)} {entry.title}{'(failed)' * entry.failed}".rstrip()
        colour = "red" if entry.failed else _COLOURS.get(entry.kind)
        time = click.style(_local(entry.at, "%H:%M:%S "), dim=True)
        heading = time + click.style(label, fg=colour, bold=True)
    text = entry.text.rstrip()
    if highlight:
        text = re.sub(re.escape(highlight), lambda it: click.style(it[0], "red", bold=True), text, flags=re.I)
    body = "".join(f"    {line}\n" if line else "\n" for line in text.split("\n")) if text else ""
    return f"{heading}\n{body}\n"


def _local(timestamp: str | None, shape: str) -> str:
    with contextlib.suppress(ValueError, OverflowError):
        return datetime.fromisoformat(timestamp or "").astimezone().strftime(shape)
    return ""
