"""Receipts about what agents ask of a person, and about the answers.

A held dispatch and a waiting terminal are asks too. Their own receipts open them.
"""

from typing import Literal

from vnxd.core.model.inbox import AskKind
from vnxd.core.reasons import AskEnd
from vnxd.core.receipts.base import Receipt


class AskOpened(Receipt, frozen=True, kw_only=True):
    """An agent waits for a permission, or for the answer to a question."""

    ask_id: str
    kind: Literal["permission", "question"]
    request_id: str
    tool: str
    text: str
    """If it is very long, its start and its end. The home's `asks/<ask_id>.txt` then has all of it."""
    options: tuple[str, ...] = ()
    multiple: bool = False
    """More than one of the options may be chosen."""
    fingerprint: str = ""
    """The same for exactly this call in any session."""
    at_terminal_only: bool = False


class AskAnswered(Receipt, frozen=True, kw_only=True):
    """`actor` answered an ask. `detail` is the whole answer in words."""

    ask_id: str
    kind: AskKind
    via: Literal["command", "terminal", "earlier_answer"]
    allow: bool | None
    """False for a no. None if it was answered at the terminal, and nothing shows how."""
    choices: tuple[int, ...] = ()
    message: str | None = None
    question: str | None = None
    """What was asked, with its options, if later sessions are to be given the answer."""
    earlier_ask_id: str | None = None
    """The parked ask for this very call, whose answer is hereby used up."""


class AskParked(Receipt, frozen=True, kw_only=True):
    """Nobody answered in time. The call is refused and the dispatch will be held, but the ask stays open."""

    ask_id: str


class AskClosed(Receipt, frozen=True, kw_only=True):
    """The agent no longer waits for this ask. `reason` says whether it got the recorded answer."""

    reason: AskEnd
    ask_id: str
    words_lost: bool = False
    """Its CLI took the decision, but not the message beside it."""
    question: str | None = None
    """What was asked, if later sessions must learn that the recorded answer was overtaken."""


class CallRefused(Receipt, frozen=True, kw_only=True):
    """The agent's CLI refused a call without asking anyone, as it does under `dontAsk`."""

    call_id: str
    tool: str
    text: str
