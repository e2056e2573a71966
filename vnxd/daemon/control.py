"""The daemon's end of the control socket. Its directory lets in only the owner."""

import contextlib
from collections.abc import Awaitable, Callable
from typing import Any, Literal, cast

import anyio
import msgspec
from anyio.abc import SocketStream, TaskStatus
from anyio.streams.buffered import BufferedByteReceiveStream

from vnxd.core import inputs
from vnxd.core.errors import VnxdError
from vnxd.core.receipts import DispatchRetried
from vnxd.daemon.loop import Loop
from vnxd.daemon.membership import Membership
from vnxd.host.paths import Home
from vnxd.ledger import limits

_MAX_REQUEST_BYTES = 2**17
_TOO_LONG = {
    "refusal": f"the daemon takes no request over {_MAX_REQUEST_BYTES >> 10} KiB; shorten the message"
}
_CLIENT_SECONDS = 10


Reload = Callable[[], Awaitable[str | None]]


class Request(msgspec.Struct):
    verb: (
        inputs.Verb
        | Literal[
            "status", "stop", "stop_terminals", "retry", "reload", "cluster", "shared", "look_up", "mirror"
        ]
    )
    target: str | None = None
    message: str | None = None


async def serve(
    home: Home, loop: Loop, reload: Reload, membership: Membership, *, task_status: TaskStatus[None]
) -> None:
    async def handle(stream: SocketStream) -> None:
        hang_ups = (anyio.EndOfStream, anyio.IncompleteRead, anyio.BrokenResourceError, TimeoutError)
        async with stream:
            with contextlib.suppress(*hang_ups):
                with anyio.fail_after(_CLIENT_SECONDS):
                    line = await _receive_line(stream)
                reply = _encode(_TOO_LONG if line is None else await _answer(loop, reload, membership, line))
                with anyio.fail_after(_CLIENT_SECONDS, shield=True):
                    await stream.send(reply + b"\n")

    home.control_socket.unlink(missing_ok=True)
    async with await anyio.create_unix_listener(home.control_socket, mode=0o600) as listener:
        task_status.started()
        try:
            await listener.serve(handle)
        finally:
            home.control_socket.unlink(missing_ok=True)


async def _receive_line(stream: SocketStream) -> bytes | None:
    """Read a request. One that is too long is read to its end and dropped, so that its client hears why."""
    try:
        return await BufferedByteReceiveStream(stream).receive_until(b"\n", _MAX_REQUEST_BYTES)
    except anyio.DelimiterNotFound:
        while b"\n" not in await stream.receive():
            pass
        return None


def _encode(reply: dict[str, Any]) -> bytes:
    try:
        return msgspec.json.encode(reply)
    except ValueError:  # It quotes a path that is not UTF-8, say.
        return msgspec.json.encode(limits.fit(reply))


async def _answer(loop: Loop, reload: Reload, membership: Membership, line: bytes) -> dict[str, Any]:
    try:
        request = msgspec.json.decode(line, type=Request)
    except (ValueError, RecursionError) as error:
        return {
            "refusal": f"the daemon does not understand that request ({error}); restart it after an upgrade"
        }
    if request.verb == "status":
        return await loop.status()
    if request.verb == "cluster":
        return {"cluster": membership.summary()}
    if (reply := await membership.answer(request.verb, request.target, request.message)) is not None:
        return reply
    if loop.write_error:
        return {"refusal": f"cannot {request.verb} while the ledger cannot be written: {loop.write_error}"}
    if request.verb == "reload":
        return {"refusal": await reload()}
    if request.verb == "retry":
        try:
            decision = await loop.consult(
                lambda archive: inputs.Arrived(archive.reopen(request.target or ""))
            )
        except VnxdError as error:
            return {"refusal": str(error)}
        retried = [each.dispatch_id for each in decision.receipts if isinstance(each, DispatchRetried)]
        return {"refusal": decision.refusal, "retried": retried}
    event: inputs.Input
    if request.verb == "stop" or request.verb == "stop_terminals":
        event = inputs.Stopping("command", end_terminals=request.verb == "stop_terminals")
    else:
        event = inputs.Command(cast(inputs.Verb, request.verb), request.target, request.message)
    return {"refusal": (await loop.submit(event)).refusal}
