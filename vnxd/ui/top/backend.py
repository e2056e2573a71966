"""All that `top` needs from outside, and how it waits for that without freezing."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from vnxd.client.status import StatusReport
from vnxd.core.model.inbox import Ask
from vnxd.host.requests import Request

T = TypeVar("T")


@dataclass(frozen=True)
class Backend:
    """Each call may raise `VnxdError` or `OSError`."""

    status: Callable[[], StatusReport]
    asks: Callable[[], list[Ask]]
    """With their whole texts."""
    command: Callable[[Request[Any]], object]
    screen: Callable[[str], Awaitable[str]]
    attach: Callable[[str], None]
    """Has the terminal until the person detaches."""
    ledger: Path


def in_thread(call: Callable[[], T]) -> asyncio.Future[T]:
    """Run in a thread that exit does not wait for, as it would for a pool's: a daemon can hang for long."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return asyncio.wrap_future(outcome)
