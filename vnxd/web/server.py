"""Listening on a port, and serving until a signal comes."""

import asyncio
import logging
import signal
import socket
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import anyio
import uvicorn

from vnxd.client import listing
from vnxd.core.errors import VnxdError
from vnxd.daemon import launcher, logs
from vnxd.host import web_token
from vnxd.host.paths import Home
from vnxd.settings import Settings
from vnxd.web.app import application
from vnxd.web.changes import Changes
from vnxd.web.credentials import Credentials
from vnxd.web.site import Site

STOP_SECONDS = 5
THREADS = 32
"""Most of them wait, for the daemon or for git."""


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, UnicodeError, TypeError) as error:
        why = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
        raise VnxdError(f"cannot listen on {host}, port {port}: {why}; check --host and --port") from None


class _Server(uvicorn.Server):
    def __init__(self, site: Site) -> None:
        config = uvicorn.Config(
            application(site),
            http="h11",
            ws="none",
            lifespan="off",
            log_config=None,
            log_level=logging.WARNING,
            access_log=False,  # It would have the sign-in links.
            proxy_headers=False,  # Only the kernel says where a request comes from.
            server_header=False,
            timeout_graceful_shutdown=STOP_SECONDS,
        )
        super().__init__(config)
        self._site = site

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """End the streams first, as uvicorn waits for every response."""
        self._site.changes.close()
        await super().shutdown(sockets)


def serve(
    home: Home,
    config: Path | None,
    settings: Settings,
    credentials: Credentials,
    listener: socket.socket,
    *,
    read_only: bool,
    ready: Callable[[], None],
) -> None:
    logs.configure()
    web_token.withhold()  # git may run a hook or a filter that an agent has written.
    threading.Thread(target=listing.learn_what_is_merged, args=[home], daemon=True).start()

    async def run() -> None:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(THREADS))
        site = Site(
            home=home,
            config=config,
            settings=settings,
            secrets=launcher.secrets(settings),
            credentials=credentials,
            port=listener.getsockname()[1],
            read_only=read_only,
            changes=Changes(home),
        )
        server = _Server(site)
        for each in (signal.SIGINT, signal.SIGTERM):  # uvicorn raises them again once it has stopped.
            signal.signal(each, server.handle_exit)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(site.changes.watch)
            ready()
            await server.serve([listener])
            tasks.cancel_scope.cancel()

    asyncio.run(run())  # Under `anyio.run`, a route's thread could not run a loop of its own for tmux.
