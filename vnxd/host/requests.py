"""The requests that the daemon takes on the control socket, each with the type of its reply.

On the wire a request is `verb`, `target` and `message`, which every release understands.
An answer also has its `choice`, and an edit a field for each thing that it can change.
"""

from typing import Annotated, Generic, Literal, TypeVar

from msgspec import Meta, Struct, field

from vnxd.core.model.status import Status
from vnxd.core.model.values import Priority
from vnxd.host.replies import (
    Answered,
    Asks,
    Cleaned,
    Cluster,
    Found,
    LandReply,
    MirrorPage,
    Outcome,
    Retried,
    SharedQueue,
)

R = TypeVar("R")


class Request(Struct, Generic[R], frozen=True, tag_field="verb"):
    """A request whose reply is an `R`."""

    @property
    def name(self) -> str:
        return str(self.__struct_config__.tag)


class GetStatus(Request[Status], frozen=True, tag="status"): ...


class GetAsks(Request[Asks], frozen=True, tag="asks"): ...


class GetCluster(Request[Cluster], frozen=True, tag="cluster"): ...


class GetSharedQueue(Request[SharedQueue], frozen=True, tag="shared"): ...


class LookUp(Request[Found], frozen=True, tag="look_up"):
    dispatch_id: str = field(name="target")


class ReadMirror(Request[MirrorPage], frozen=True, tag="mirror"):
    first: str | None = field(default=None, name="target")
    """The number of the page's first receipt, in digits. Without it the page is empty."""


class Reload(Request[Outcome], frozen=True, tag="reload"): ...


class Clean(Request[Cleaned], frozen=True, tag="clean"): ...


class Stop(Request[Outcome], frozen=True, tag="stop"): ...


class StopTerminals(Request[Outcome], frozen=True, tag="stop_terminals"): ...


class Drain(Request[Outcome], frozen=True, tag="drain"): ...


class Pause(Request[Outcome], frozen=True, tag="pause"):
    terminal: str | None = field(default=None, name="target")


class Resume(Request[Outcome], frozen=True, tag="resume"):
    terminal: str | None = field(default=None, name="target")


class Rotate(Request[Outcome], frozen=True, tag="rotate"):
    terminal: str = field(name="target")


class Restart(Request[Outcome], frozen=True, tag="restart"):
    terminal: str = field(name="target")


class Cancel(Request[Outcome], frozen=True, tag="cancel"):
    dispatch_id: str = field(name="target")


class Release(Request[Outcome], frozen=True, tag="release"):
    dispatch_id: str = field(name="target")
    message: str | None = None


class Accept(Request[Outcome], frozen=True, tag="accept"):
    dispatch_id: str = field(name="target")
    message: str | None = None


class Tell(Request[Outcome], frozen=True, tag="tell"):
    dispatch_id: str = field(name="target")
    message: str


class Retry(Request[Retried], frozen=True, tag="retry"):
    dispatch_id: str = field(name="target")


class Edit(Request[Outcome], frozen=True, tag="edit"):
    """Changes a dispatch. A field at its default changes nothing, and an empty `after` clears that list."""

    dispatch_id: str = field(name="target")
    priority: Priority | None = None
    after: tuple[str, ...] | None = None
    add_after: tuple[str, ...] = ()
    remove_after: tuple[str, ...] = ()
    hold: bool | None = None
    text_sha256: Annotated[str, Meta(pattern="^[0-9a-f]{64}$")] | None = None
    """Names the new text, which lies at `Home.revision`, as it can be too long for a request."""


class RequestChange(Request[Retried], frozen=True, tag="change"):
    """A retry with a message. It has a verb of its own, as an older daemon would drop the message."""

    dispatch_id: str = field(name="target")
    message: str


class AnswerAsk(Request[Answered], frozen=True, tag="answer"):
    target: str
    choice: str | None = None
    message: str | None = None


class Land(Request[LandReply], frozen=True, tag="land"):
    ids: str | None = field(default=None, name="target")
    """One on each line."""
    scope: Literal["all"] | None = field(default=None, name="message")


ClusterQuery = GetSharedQueue | LookUp | ReadMirror
DispatchCommand = Cancel | Release | Accept | Tell | Retry | RequestChange
TerminalCommand = Pause | Resume | Rotate | Restart
AnyRequest = (
    GetStatus
    | GetAsks
    | AnswerAsk
    | GetCluster
    | ClusterQuery
    | DispatchCommand
    | Edit
    | TerminalCommand
    | Land
    | Clean
    | Reload
    | Stop
    | StopTerminals
    | Drain
)
