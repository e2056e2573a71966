"""The replies that the daemon sends on the control socket. `Status` is one too."""

from typing import Any, Literal

from msgspec import UNSET, Struct, UnsetType

from vnxd.core.model.inbox import Ask
from vnxd.core.model.status import ClusterStatus, Status
from vnxd.core.model.words import Words
from vnxd.core.reasons import Wait


class Outcome(Struct, frozen=True):
    """The reply to a command, and to any request that is refused."""

    refusal: str | None = None


class Retried(Outcome, frozen=True):
    retried: list[str] = []


class Answered(Outcome, frozen=True):
    ask_id: str = ""
    effect: str = ""


class Asks(Struct, frozen=True):
    asks: list[Ask]


class LandReply(Outcome, frozen=True):
    awaited: dict[str, str] = {}
    """The base of each landing that the command answers for."""
    skipped: list[str] = []


CleanedKind = Literal["branch", "worktree", "set_aside", "run_files", "record"]


class CleanedItem(Struct, frozen=True):
    kind: CleanedKind
    name: str
    bytes: int
    kept: str | None = None
    """Why it is not removed."""


class Cleaned(Outcome, frozen=True):
    items: list[CleanedItem] = []


class Cluster(Struct, frozen=True):
    cluster: ClusterStatus | None


class SharedDispatch(Struct, frozen=True, kw_only=True):
    """A dispatch as the shared queue has it. Only a look-up gives its final receipt and its result."""

    dispatch_id: str
    priority: str | None = None
    title: str | None = None
    after: list[str] = []
    origin: str | None = None
    host: str | None = None
    attempt: int = 0
    state: str
    waiting_for: Wait | None
    receipt: dict[str, Any] | UnsetType | None = UNSET
    result: str | UnsetType | None = UNSET
    words: tuple[Words, ...] | UnsetType = UNSET


class HostTerminal(Struct, frozen=True):
    name: str
    state: str
    provider: str
    dispatch_id: str | None
    context_used_pct: float | None


class Host(Struct, frozen=True):
    host: str
    alive: bool
    silent_seconds: float
    terminals: list[HostTerminal]


class SharedQueue(Struct, frozen=True):
    hosts: list[Host]
    shared_queue: list[SharedDispatch]
    cluster: ClusterStatus
    catching_up: bool


class Found(Struct, frozen=True):
    shared: SharedDispatch | None


class MirrorPage(Struct, frozen=True):
    """Some of all hosts' receipts, with the numbers of the first and the last that NATS has."""

    first: int
    last: int
    lines: list[str]


Reply = Outcome | Asks | Status | Cluster | SharedQueue | Found | MirrorPage
