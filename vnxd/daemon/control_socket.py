"""Listening on the control socket, which is made again if something removes it, as a cleaner of /tmp does."""

import contextlib
import os
from collections.abc import Awaitable, Callable

import anyio
import structlog
from anyio.abc import SocketListener, SocketStream, TaskStatus

from vnxd.core.errors import VnxdError
from vnxd.host import paths
from vnxd.host.paths import Home

log = structlog.get_logger()
LOOK_SECONDS = 1.0


async def serve(
    home: Home, handle: Callable[[SocketStream], Awaitable[None]], task_status: TaskStatus[None]
) -> None:
    """Handle each connection until cancelled. Requests under way outlast the socket that they came by."""
    listener = await _listen(home)
    task_status.started()
    try:
        async with anyio.create_task_group() as requests:
            while True:
                async with listener, anyio.create_task_group() as listening:
                    listening.start_soon(listener.serve, handle, requests)
                    while os.path.exists(home.control_socket):  # noqa: ASYNC110 (no event tells)
                        await anyio.sleep(LOOK_SECONDS)
                    listening.cancel_scope.cancel()
                listener = await _listen_again(home)
    finally:
        with contextlib.suppress(OSError):
            home.control_socket.unlink()


async def _listen(home: Home) -> SocketListener:
    paths.make_private(home.sockets)
    home.control_socket.unlink(missing_ok=True)
    return await anyio.create_unix_listener(home.control_socket, mode=0o600)


async def _listen_again(home: Home) -> SocketListener:
    log.warning("the control socket was removed; making it again", path=str(home.control_socket))
    complaint = None
    while True:
        try:
            return await _listen(home)
        except (OSError, VnxdError) as error:
            if complaint != (complaint := str(error)):
                log.error("no command reaches the daemon until it can make its socket", error=complaint)
        await anyio.sleep(LOOK_SECONDS)
