"""What the world tells the core."""

from typing import Any, Literal

from msgspec import Struct

from vnxd.core.effects import Job
from vnxd.core.model.actor import UNKNOWN, Actor
from vnxd.core.model.policy import Policy
from vnxd.core.model.readings import Reading
from vnxd.core.model.values import Priority
from vnxd.core.reasons import Reason
from vnxd.core.receipts import (
    DispatchQueued,
    DispatchRejected,
    DispatchRetried,
    DispatchShared,
    LandingQueued,
    Predecessor,
    Receipt,
)


class Started(Struct, frozen=True):
    pid: int
    version: str
    seed: int = 0
    """A random number, from which the core derives its draws."""


class Noted(Struct, frozen=True):
    """Something that happened outside the core, to be recorded as it stands."""

    receipt: Receipt


class Reloaded(Struct, frozen=True):
    policy: Policy
    actor: Actor = UNKNOWN


class Stopping(Struct, frozen=True):
    reason: str
    end_terminals: bool = False
    actor: Actor = UNKNOWN
    drain: bool = False
    """The agents are asked for their handovers before they are ended."""


class Tick(Struct, frozen=True):
    """Only time has passed."""


class Observed(Struct, frozen=True):
    terminal: str
    reading: Reading


class SupervisionFailed(Struct, frozen=True):
    """The daemon met an exception in its work for one agent process, and can no longer supervise it."""

    terminal: str
    launch: int
    detail: str


class Arrived(Struct, frozen=True):
    files: tuple[DispatchQueued | DispatchRejected | DispatchRetried | DispatchShared, ...]
    actor: Actor | None = None
    """Whose `retry` it is. A file in the queue does not tell who wrote it."""


class LandRequested(Struct, frozen=True):
    """Work for the merge queue: from a `vnxd land`, or with no actor from other hosts."""

    landings: tuple[LandingQueued, ...]
    actor: Actor | None = None


class ClaimChecked(Struct, frozen=True):
    """This host's claim on a shared dispatch is lost, or else has held to its end."""

    dispatch_id: str
    lost: Reason | None = None


class Delivered(Struct, frozen=True):
    """How far a delivery got. Only the agent's acknowledgement proves that it arrived."""

    terminal: str
    ref: int
    result: Literal["submitted", "obstructed", "gone", "unresponsive", "unwritable"]
    pasted: bool = False
    obstacle: Reason | None = None
    detail: str = ""
    """What went wrong, or what the screen showed, if the prompt cannot be got through."""


class JobDone(Struct, frozen=True):
    job: Job[Any]
    result: object


class JobFailed(Struct, frozen=True):
    job: Job[Any]


TerminalVerb = Literal["rotate", "restart", "pause", "resume"]
DispatchVerb = Literal["cancel", "release", "accept", "tell"]
Verb = Literal[TerminalVerb, DispatchVerb]


class Command(Struct, frozen=True):
    """A permitted request about a terminal, a dispatch or, with no target, the fleet."""

    verb: Verb
    target: str | None = None
    message: str | None = None
    actor: Actor = UNKNOWN


class NewText(Struct, frozen=True):
    instruction: str
    title: str
    sha256: str


class Edited(Struct, frozen=True, kw_only=True):
    """A `vnxd edit`. What is None or empty stays as it is."""

    dispatch_id: str
    priority: Priority | None = None
    after: tuple[Predecessor, ...] | None = None
    add_after: tuple[Predecessor, ...] = ()
    remove_after: tuple[str, ...] = ()
    hold: bool | None = None
    text: NewText | None = None
    actor: Actor = UNKNOWN


class Answered(Struct, frozen=True):
    """A person's `vnxd answer`. The target is an ask, or a dispatch or terminal that has one."""

    target: str
    choice: str | None = None
    """`yes`, `no`, or the numbers of options with commas between them."""
    message: str | None = None
    actor: Actor = UNKNOWN


FromActor = Command | Edited | Answered | Reloaded | LandRequested | Arrived
"""The inputs whose receipts name who asked for them."""
Input = (
    Started
    | Noted
    | Reloaded
    | Stopping
    | Tick
    | Observed
    | SupervisionFailed
    | Arrived
    | LandRequested
    | ClaimChecked
    | Delivered
    | JobDone
    | JobFailed
    | Command
    | Edited
    | Answered
)
