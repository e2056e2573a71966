"""The daemon's end of the control socket. Its directory lets in only the owner."""

import contextlib
import os
from collections.abc import Awaitable, Callable
from typing import assert_never

import anyio
import msgspec
from anyio.abc import SocketAttribute, SocketStream, TaskStatus
from anyio.streams.buffered import BufferedByteReceiveStream

from vnxd.core import inputs, permissions
from vnxd.core.asks.inbox import open_asks
from vnxd.core.model.actor import Actor
from vnxd.core.permissions import Action
from vnxd.daemon import asks, control_socket, edit_request, land_request, retry_request
from vnxd.daemon.cleaning.service import Cleaning
from vnxd.daemon.loop import Loop
from vnxd.daemon.membership import Membership
from vnxd.host import actors
from vnxd.host.masking import Secrets
from vnxd.host.paths import Home
from vnxd.host.replies import Asks, Cluster, Outcome, Reply
from vnxd.host.requests import (
    Accept,
    AnswerAsk,
    AnyRequest,
    Cancel,
    Clean,
    ClusterQuery,
    DispatchCommand,
    Drain,
    Edit,
    GetAsks,
    GetCluster,
    GetSharedQueue,
    GetStatus,
    Land,
    LookUp,
    Pause,
    ReadMirror,
    Release,
    Reload,
    RequestChange,
    Restart,
    Resume,
    Retry,
    Rotate,
    Stop,
    StopTerminals,
    Tell,
)
from vnxd.ledger import limits

_MAX_REQUEST_BYTES = 2**17
_TOO_LONG = Outcome(f"the daemon takes no request over {_MAX_REQUEST_BYTES >> 10} KiB; shorten the message")
_CLIENT_SECONDS = 10


Reloader = Callable[[Actor], Awaitable[str | None]]


async def serve(
    home: Home,
    loop: Loop,
    reload: Reloader,
    membership: Membership,
    agents: Callable[[], dict[int, str]],
    secrets: Callable[[], Secrets],
    cleaning: Cleaning,
    *,
    task_status: TaskStatus[None],
) -> None:
    """Answer requests until cancelled. `agents` gives the terminal of each agent's pid."""
    handler = Handler(home, loop, reload, membership, secrets, cleaning)

    async def handle(stream: SocketStream) -> None:
        hang_ups = (anyio.EndOfStream, anyio.IncompleteRead, anyio.BrokenResourceError, OSError)
        async with stream:
            with contextlib.suppress(*hang_ups):
                pid = actors.peer_pid(stream.extra(SocketAttribute.raw_socket))
                actor = actors.identify(home, pid, agents(), os.getpid())
                with anyio.fail_after(_CLIENT_SECONDS):
                    line = await _receive_line(stream)
                reply = _TOO_LONG if line is None else await handler.answer(line, actor)
                with anyio.fail_after(_CLIENT_SECONDS, shield=True):
                    await stream.send(reply if isinstance(reply, bytes) else _encode(reply))

    await control_socket.serve(home, handle, task_status)


async def _receive_line(stream: SocketStream) -> bytes | None:
    """Read a request. One that is too long is read to its end and dropped, so that its client hears why."""
    try:
        return await BufferedByteReceiveStream(stream).receive_until(b"\n", _MAX_REQUEST_BYTES)
    except anyio.DelimiterNotFound:
        while b"\n" not in await stream.receive():
            pass
        return None


def _encode(reply: Reply) -> bytes:
    try:
        return msgspec.json.encode(reply) + b"\n"
    except ValueError:  # It quotes a path that is not UTF-8, say.
        return msgspec.json.encode(limits.fit(msgspec.to_builtins(reply))) + b"\n"


class Handler:
    """Answers the requests that come in on the socket."""

    def __init__(
        self,
        home: Home,
        loop: Loop,
        reload: Reloader,
        membership: Membership,
        secrets: Callable[[], Secrets],
        cleaning: Cleaning,
    ) -> None:
        self._home, self._secrets, self._cleaning = home, secrets, cleaning
        self._loop, self._reload, self._membership = loop, reload, membership

    async def answer(self, line: bytes, actor: Actor) -> Reply | bytes:
        """Return the reply. One that grows with the queue comes as its encoded line."""
        try:
            request: AnyRequest = msgspec.json.decode(line, type=AnyRequest)
        except (ValueError, RecursionError) as error:
            return Outcome(
                f"the daemon does not understand that request ({error}); restart it after an upgrade"
            )
        if refusal := permissions.refusal(actor, _action(request, actor), self._loop.state.policy):
            return Outcome(refusal)
        if isinstance(request, Tell | Release | Accept | RequestChange | AnswerAsk) and request.message:
            request = msgspec.structs.replace(request, message=self._secrets().label(request.message))
        if isinstance(request, DispatchCommand) and (reply := await self._membership.steer(request, actor)):
            return reply
        if (stuck := self._loop.write_error) and not isinstance(
            request, GetStatus | GetAsks | GetCluster | ClusterQuery
        ):
            return Outcome(f"cannot {request.name} while the ledger cannot be written: {stuck}")
        try:
            return await self._handle(request, actor)
        except OSError as error:
            return Outcome(f"cannot {request.name}: {error}; mend that, and try again")

    async def _handle(self, request: AnyRequest, actor: Actor) -> Reply | bytes:
        match request:
            case GetStatus():
                return await self._read(self._status)
            case GetAsks():
                return await self._read(self._asks)
            case AnswerAsk():
                return await asks.answer(self._loop, self._membership, request, actor)
            case GetCluster():
                return Cluster(self._membership.summary())
            case GetSharedQueue() | LookUp() | ReadMirror():
                return await self._membership.answer(request)
            case Clean():
                return await self._cleaning.clean()
            case Reload():
                return Outcome(await self._reload(actor))
            case Stop() | StopTerminals() | Drain():
                end_terminals, drain = not isinstance(request, Stop), isinstance(request, Drain)
                return await self._submit(inputs.Stopping("command", end_terminals, actor, drain))
            case Pause(terminal):
                return await self._submit(inputs.Command("pause", terminal, actor=actor))
            case Resume(terminal):
                return await self._submit(inputs.Command("resume", terminal, actor=actor))
            case Rotate(terminal):
                return await self._submit(inputs.Command("rotate", terminal, actor=actor))
            case Restart(terminal):
                return await self._submit(inputs.Command("restart", terminal, actor=actor))
            case Cancel(dispatch_id):
                return await self._submit(inputs.Command("cancel", dispatch_id, actor=actor))
            case Release(dispatch_id, message):
                return await self._submit(inputs.Command("release", dispatch_id, message, actor=actor))
            case Accept(dispatch_id, message):
                return await self._submit(inputs.Command("accept", dispatch_id, message, actor=actor))
            case Tell(dispatch_id, message):
                return await self._submit(inputs.Command("tell", dispatch_id, message, actor=actor))
            case Edit():
                return await edit_request.answer(self._home, self._loop, request, actor)
            case Land():
                elsewhere = await self._membership.finished_elsewhere()
                return await land_request.answer(self._home, self._loop, request, actor, elsewhere)
            case Retry() | RequestChange():
                return await retry_request.answer(self._home, self._loop, request, actor)
            case _:
                assert_never(request)

    async def _read(self, encoded: Callable[[], bytes]) -> Outcome | bytes:
        try:
            return await self._loop.read(encoded)
        except OSError as error:
            return Outcome(f"cannot list the queue: {error}")

    def _status(self) -> bytes:
        return _encode(self._loop.status())

    def _asks(self) -> bytes:
        return _encode(Asks(open_asks(self._loop.state.fleet, self._loop.now().steady)))

    async def _submit(self, event: inputs.Input) -> Outcome:
        return Outcome((await self._loop.submit(event)).refusal)


def _action(request: AnyRequest, actor: Actor) -> Action:
    """Return the row of the permissions table that a request falls under."""
    match request:
        case GetStatus() | GetAsks() | GetCluster() | GetSharedQueue() | LookUp() | ReadMirror():
            return Action.READ
        case Rotate(terminal) if terminal == actor.terminal:
            return Action.ROTATE_ITSELF
        case Pause() | Resume() | Rotate() | Restart():
            return Action.STEER_TERMINAL
        case Cancel() | Release() | Accept() | Tell() | Retry() | RequestChange() | Edit():
            return Action.STEER_DISPATCH
        case AnswerAsk():
            return Action.ANSWER
        case Land():
            return Action.LAND
        case Clean():
            return Action.CLEAN
        case Reload():
            return Action.RELOAD
        case Stop() | StopTerminals() | Drain():
            return Action.STOP
        case _:
            assert_never(request)
