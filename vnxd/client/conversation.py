"""Reading and searching the conversation of a dispatch or a terminal, with no daemon and from a sandbox."""

import contextlib
import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from vnxd.agents.transcripts.entries import Entry as Entry
from vnxd.client.lookup import receipts_of
from vnxd.core.errors import VnxdError
from vnxd.core.lifecycle import DISPATCH, DispatchState
from vnxd.core.notation import parse_any_terminal
from vnxd.core.terminal.opening import find_opening
from vnxd.host.masking import Secrets
from vnxd.host.paths import Home
from vnxd.insight import conversations
from vnxd.ledger.reader import Row

CONTEXT_LINES = 2
MATCH_CHARACTERS = 400
"""How much of one line a search shows."""
_GONE = "Its conversation is no longer kept."
_ON_TERMINAL = (
    DispatchState.DELIVERING,
    DispatchState.RUNNING,
    DispatchState.SUSPENDED,
    DispatchState.CHECKING,
)
_BREAKS = {
    "dispatch_suspended": "after a rotation",
    "dispatch_requeued": "after an interruption",
    "dispatch_held": "after it was held",
    "dispatch_failed": "after a failed attempt",
    "dispatch_retried": "after a retry",
}


class Page(Struct):
    entries: list[Entry]
    next: int | None
    """The `start` of the next page, if there is one."""


def page(home: Home, name: str, start: int = 0, limit: int = 200, grep: str | None = None) -> Page:
    found = list(itertools.islice(conversation(home, name, grep), start, start + limit + 1))
    return Page(found[:limit], start + limit if found[limit:] else None)


def conversation(home: Home, name: str, grep: str | None = None) -> Iterator[Entry]:
    """Return all that was said for a dispatch or on a terminal, or only the lines around `grep`."""
    if rows := receipts_of(home, name):
        entries = _of_dispatch(home, name, rows)
    else:
        entries = _of_terminal(home, name)
    return entries if grep is None else _matching(entries, grep)


@dataclass
class _Stay:
    """One stretch of a dispatch on a terminal, by the `seq` of its first and last receipt."""

    terminal: str
    first: int
    last: float = math.inf
    ended_at: str | None = None
    sessions: dict[str, str] = field(default_factory=dict)
    """The id of each session, and what came before it."""


def _stays(rows: list[Row]) -> list[_Stay]:
    stays: list[_Stay] = []
    why = ""
    for row in rows:
        if row["event_type"] == "dispatch_assigned":
            stays.append(_Stay(row["terminal"], row["seq"]))
        stay = stays[-1] if stays and not stays[-1].ended_at else None
        if stay and row["event_type"] in ("dispatch_started", "dispatch_continued") and "session_id" in row:
            stay.sessions.setdefault(row["session_id"], why)
        if row["event_type"] in _BREAKS:
            why = _BREAKS[row["event_type"]] + (f" ({row['reason']})" if row.get("reason") else "")
        if stay and DISPATCH.after_row(row) not in (None, *_ON_TERMINAL):
            stay.last, stay.ended_at = row["seq"], row["timestamp"]
    return stays


def _of_dispatch(home: Home, dispatch_id: str, rows: list[Row]) -> Iterator[Entry]:
    stays = _stays(rows)
    if not (wanted := [(stay.terminal, each) for stay in stays for each in stay.sessions]):
        why = "no agent has worked on it here"
        if rows[0].get("fork"):
            why = "it is a fork; name one of the branches that `vnxd show` lists"
        raise VnxdError(f"{dispatch_id} has no conversation: {why}")
    known = {each.session_id: each for each in conversations.sessions(home, wanted)}

    def read() -> Iterator[Entry]:
        for stay in stays:
            for session_id, why in stay.sessions.items():
                session = known.get(session_id)
                own = _during(
                    stay, conversations.entries(home, session, partial(_secrets, home)) if session else ()
                )
                first = next(own, None)
                title = _title(stay.terminal, session.provider if session else "", session_id, why)
                yield Entry("session", "" if first else _GONE, title, first.at if first else None)
                yield from itertools.chain([first], own) if first else ()

    return read()


def _during(stay: _Stay, entries: Iterable[Entry]) -> Iterator[Entry]:
    """Yield one dispatch's part of a session. Each of vnxd's prompts has the `seq` that asked for it."""
    inside = False
    for entry in entries:
        if entry.kind == "user":
            if opening := find_opening(entry.text):
                inside = stay.first <= opening[0] <= stay.last
            elif stay.ended_at and (entry.at or "") > stay.ended_at:  # A person has typed since.
                inside = False
        if inside:
            yield entry


def _of_terminal(home: Home, name: str) -> Iterator[Entry]:
    try:
        terminal = parse_any_terminal(name)
    except ValueError:
        raise VnxdError(f"no dispatch has the id {name}; see `vnxd list`") from None
    if not (sessions := conversations.sessions(home, terminal)):
        raise VnxdError(f"{terminal} has no conversation: it has had no session in {home.root}")

    def read() -> Iterator[Entry]:
        for each in sessions:
            why = "after a rotation" if each.rotation_id else ""
            yield Entry("session", "", _title(terminal, each.provider, each.session_id, why), each.timestamp)
            yield from conversations.entries(home, each, partial(_secrets, home))

    return read()


def _title(terminal: str, provider: str, session_id: str, why: str) -> str:
    return " · ".join(filter(None, (terminal, provider, f"session {session_id[-8:]}", why)))


def _secrets(home: Home) -> Secrets:
    """Return the secrets to hide in what the daemon has not copied yet. Loading the settings is slow."""
    from vnxd import settings
    from vnxd.daemon import launcher

    with contextlib.suppress(VnxdError):
        return launcher.secrets(settings.load(home.config(home.started_with())))
    return Secrets()


def _matching(entries: Iterable[Entry], text: str) -> Iterator[Entry]:
    """Yield each entry that has the text in any case, cut down to the lines around it, after its session."""
    wanted, session = text.lower(), None
    for entry in entries:
        if entry.kind == "session":
            session = entry
        elif wanted in entry.text.lower() or wanted in entry.title.lower():
            yield from [session] if session else ()
            yield replace(entry, text=_excerpt(entry.text, wanted.strip("\n").partition("\n")[0]))
            session = None


def _excerpt(text: str, wanted: str) -> str:
    lines = text.split("\n")
    hits = [number for number, line in enumerate(lines) if wanted in line.lower()] or [0]
    shown = {hit + step for hit in hits for step in range(-CONTEXT_LINES, CONTEXT_LINES + 1)}
    runs = itertools.groupby(enumerate(lines), key=lambda pair: pair[0] in shown)
    return "\n".join(
        "\n".join(_clipped(line, wanted) for _, line in run) if near else "…" for near, run in runs
    )


def _clipped(line: str, wanted: str) -> str:
    if len(line) <= MATCH_CHARACTERS:
        return line
    start = max(0, line.lower().find(wanted) - MATCH_CHARACTERS // 2)
    end = start + MATCH_CHARACTERS + len(wanted)
    return "…" * bool(start) + line[start:end] + "…" * (end < len(line))
