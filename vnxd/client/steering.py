"""The commands that tell the running daemon to do something."""

from collections.abc import Sequence
from typing import NamedTuple

from vnxd.client.connection import ask
from vnxd.client.intake import await_intake
from vnxd.core.errors import VnxdError
from vnxd.core.model.inbox import Ask
from vnxd.core.model.status import TerminalStatus
from vnxd.core.model.words import MAX_TELL_CHARACTERS
from vnxd.host.paths import Home
from vnxd.host.requests import (
    Accept,
    Cancel,
    GetAsks,
    GetStatus,
    Pause,
    Release,
    Reload,
    RequestChange,
    Restart,
    Resume,
    Retry,
    Rotate,
    Tell,
)
from vnxd.host.text import visible
from vnxd.ledger.dependency_order import dependency_places
from vnxd.ledger.index import Index

MAX_MESSAGE_CHARACTERS = 10_000


class MessageTooLong(VnxdError):
    pass


class Resumed(NamedTuple):
    changed: bool
    """False if there was nothing to resume."""
    stuck: list[TerminalStatus]
    """The terminals that are still down, or wait for a person."""


def reload(home: Home) -> None:
    ask(home, Reload())


def rotate(home: Home, terminal: str) -> None:
    ask(home, Rotate(terminal))


def restart(home: Home, terminal: str) -> None:
    ask(home, Restart(terminal))


def pause(home: Home, terminal: str | None) -> None:
    ask(home, Pause(terminal))


def resume(home: Home, terminal: str | None) -> Resumed:
    before = ask(home, GetStatus())
    ask(home, Resume(terminal))
    concerned = [each for each in before.terminals if terminal in (None, each.name)]
    stuck = [each for each in ask(home, GetStatus()).terminals if each.state in ("waiting", "down")]
    stood = [each for each in concerned if each.paused or each.state in ("waiting", "limited")]
    names = {each.name for each in stuck}
    return Resumed(before.paused or any(each.paused or each.name not in names for each in stood), stuck)


def cancel(home: Home, dispatch_id: str) -> bool:
    """Cancel a dispatch, and return whether that only took its finished work out of the merge queue."""
    await_intake(home, dispatch_id)
    ask(home, Cancel(dispatch_id))
    with Index(home.ledger) as index:
        latest = index.latest(dispatch_id)
    return latest is not None and latest["event_type"] == "landing_withdrawn"


def cancelling_order(home: Home, ids: Sequence[str]) -> list[str]:
    """Put waiting dispatches first, and each before those that it is after.

    Otherwise one would fail for its predecessor, or start on a worker that has just come free.
    """
    if len(ids) < 2:
        return list(ids)
    for each in ids:
        await_intake(home, each)
    after = {each.dispatch_id: each.after for each in ask(home, GetStatus()).queue}
    places = dependency_places(after)
    return sorted(ids, key=lambda name: (name not in after, -places.get(name, 0)))


def release(home: Home, dispatch_id: str, message: str | None, *, done: bool) -> None:
    """Let a held dispatch run, or with `done` accept its work as finished."""
    await_intake(home, dispatch_id)
    if message and len(message) > MAX_MESSAGE_CHARACTERS:
        raise MessageTooLong(
            f"keep the message to {MAX_MESSAGE_CHARACTERS:,} characters, or name a file in it"
        )
    ask(home, (Accept if done else Release)(dispatch_id, message and visible(message)))


def tell(home: Home, dispatch_id: str, text: str) -> list[Ask]:
    """Add to an unfinished dispatch's instruction, and return the asks that it still waits for."""
    text = _addition(text)
    await_intake(home, dispatch_id)
    ask(home, Tell(dispatch_id, text))
    return [each for each in ask(home, GetAsks()).asks if each.dispatch_id == dispatch_id]


def retrying_order(home: Home, ids: Sequence[str]) -> list[str]:
    """Put each dispatch after those that it waited for, as a retry is refused while one has failed."""
    after: dict[str, list[str]] = {}
    pending = list(ids) if ids[1:] else []
    with Index(home.ledger) as index:
        for name in pending:  # It grows as it is walked.
            if name not in after:
                spec = index.latest(name, lambda row: "predecessors" in row) or {}
                after[name] = [each.get("dispatch_id", each["name"]) for each in spec.get("predecessors", ())]
                pending += after[name]
    places = dependency_places(after)
    return sorted(ids, key=lambda name: places.get(name, 0))


def retry(home: Home, dispatch_id: str, message: str | None = None) -> list[str]:
    """Queue an ended dispatch again, perhaps with a change request, and return all ids that this queued."""
    request = Retry(dispatch_id) if message is None else RequestChange(dispatch_id, _addition(message))
    return ask(home, request).retried


def _addition(text: str) -> str:
    if len(text := visible(text.replace("\r\n", "\n"))) > MAX_TELL_CHARACTERS:
        raise MessageTooLong(f"keep the message to {MAX_TELL_CHARACTERS:,} characters, or name a file in it")
    return text
