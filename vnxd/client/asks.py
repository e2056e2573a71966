"""Listing the open asks with their whole texts, and answering one."""

import time
from typing import NamedTuple

from msgspec.structs import replace

from vnxd.client.connection import ask
from vnxd.client.intake import await_intake
from vnxd.client.steering import MAX_MESSAGE_CHARACTERS, MessageTooLong
from vnxd.core.model.inbox import Ask
from vnxd.host import control, files
from vnxd.host.paths import Home
from vnxd.host.replies import Answered
from vnxd.host.requests import AnswerAsk, GetAsks
from vnxd.host.text import visible


class Inbox(NamedTuple):
    asks: list[Ask]
    daemon_running: bool


def list_asks(home: Home) -> Inbox:
    """Return the open asks: the daemon's, or without one those that the ledger leaves open."""
    try:
        asks, running = ask(home, GetAsks()).asks, True
    except control.NotRunning:
        asks, running = _from_ledger(home), False
    return Inbox([_whole(home, each) for each in asks], running)


def _from_ledger(home: Home) -> list[Ask]:
    from vnxd.core.asks.inbox import open_asks
    from vnxd.ledger.store import replay

    now = time.time()
    return open_asks(replay(home.ledger, now)[0], now) if home.ledger.exists() else []


def _whole(home: Home, found: Ask) -> Ask:
    return replace(found, text=files.read_text(home.long_ask(found.ask_id)) or found.text)


def answer(home: Home, target: str, choice: str | None, message: str | None) -> Answered:
    """Answer an ask, or the one ask of a dispatch or terminal. Raise `VnxdError` if that is refused."""
    if message and len(message) > MAX_MESSAGE_CHARACTERS:
        raise MessageTooLong(
            f"keep the message to {MAX_MESSAGE_CHARACTERS:,} characters, or name a file in it"
        )
    await_intake(home, target)
    return ask(home, AnswerAsk(visible(target), choice and visible(choice), message and visible(message)))
