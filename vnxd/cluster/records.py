"""The records that the hosts exchange. Anyone with access to NATS can write them, so each is checked."""

import hashlib
import re
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from vnxd.core.model import not_before
from vnxd.core.model import words as additions
from vnxd.core.model.actor import UNKNOWN, Actor
from vnxd.core.model.values import Priority
from vnxd.core.reasons import Wait
from vnxd.core.receipts import DispatchReporting
from vnxd.host.replies import HostTerminal
from vnxd.queue.fields import MAX_LIST, parse_id

Host = Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,62}\Z")]
Commit = Annotated[str, Meta(pattern=r"^[0-9a-f]{40,64}\Z")]
Count = Annotated[int, Meta(ge=0, le=1_000_000)]
Words = Annotated[str, Meta(max_length=20_000)]


class Work(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The commit and the text that one attempt on one host has left for others."""

    host: Host
    attempt: Count
    text: Annotated[str, Meta(pattern=r"^[\w-]{1,80}\.\w{1,80}\Z")] | None = None
    """The key of its handover or, once it has ended, of its last message."""
    pushed: Commit | None = None


class Ending(Struct, frozen=True, kw_only=True):
    at: Annotated[float, Meta(ge=0, le=1e11)]
    work: Work
    report: DispatchReporting


class Entry(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The record of a shared dispatch. Its file is stored apart, under `text_key("task")`."""

    v: Literal[1]
    id: str
    claim: Annotated[str, Meta(pattern=r"^[0-9a-f]{1,60}(\.[0-9]{1,3})?\Z")]
    origin: Host
    added_at: float
    title: Words
    priority: Priority
    fields: dict[str, Any]
    """Enough of its front matter to tell which hosts it fits."""
    after: Annotated[tuple[str, ...], Meta(max_length=MAX_LIST)] = ()
    local: dict[str, Ending] = {}
    """The endings of the dispatches in `after` that its origin ran without sharing them."""
    unknown: Annotated[tuple[str, ...], Meta(max_length=MAX_LIST)] = ()
    """The ids in `after` that neither the shared queue nor its origin has."""
    holder: Host | None = None
    attempt: Count = 0
    """The number of the latest claim. Whoever has an earlier one can no longer change the record."""
    tried: Count = 0
    """The holder's latest attempt. It passes `attempt` when the holder retries under the same claim."""
    retried: Count = 0
    """The attempt whose ending a retry last took away. Its host may still have to record it."""
    held: Words | None = None
    asked: Literal["cancel", "release"] | None = None
    asked_by: Actor = UNKNOWN
    message: Words | None = None
    done: bool = False
    """Whether the release accepts the work as finished.

    It is a field of its own, because older hosts could not read another value in `asked`.
    """
    words: tuple[additions.Words, ...] = ()
    """All that has been added to its instruction, on any host."""
    progress: Work | None = None
    ending: Ending | None = None

    def __post_init__(self) -> None:
        for name in (self.id, *self.after):
            if not is_id(name):
                raise ValueError("it has an id that no dispatch may have")
        if not all(re.fullmatch("s[0-9a-f]{12}", each.id) for each in self.words):
            raise ValueError("it has an id that no addition may have")

    def too_early(self, now_utc: float) -> Wait | None:
        """Say what it waits for if its `not_before` is still to come. A bad one holds nothing up."""
        try:
            return not_before.wait(self.fields.get("not_before"), now_utc)
        except (ValueError, TypeError, OverflowError):
            return None

    def text_key(self, name: str) -> str:
        return f"{self.claim.replace('.', '-')}.{name}"


class Heartbeat(Struct, frozen=True, kw_only=True):
    """A host's sign of life."""

    home: str
    """A hash of the machine's name and vnxd's directory, which tells two daemons of one name apart."""
    lease: Annotated[float, Meta(ge=0, le=1e9)]
    terminals: list[HostTerminal]
    unfit: frozenset[str]
    """The open dispatches that none of its terminals could ever run."""


def is_id(name: str) -> bool:
    try:
        return parse_id(name) == name
    except ValueError:
        return False


def routing(fields: dict[str, Any]) -> dict[str, Any]:
    """Return the part of a front matter that goes into the record."""
    return {name: value for name, value in fields.items() if name not in ("metadata", "after")}


def entry_key(dispatch_id: str) -> str:
    """Return the key of a dispatch's record. It is a hash, as an id may hold what a subject may not."""
    return f"dispatch.{hashlib.sha256(dispatch_id.encode(errors='replace')).hexdigest()[:32]}"


def host_key(host: str) -> str:
    return f"host.{host}"
