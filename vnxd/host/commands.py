"""Running a command from the settings: with a time limit, bounded output, and nothing left behind."""

import contextlib
import logging
import os
import signal
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import anyio
from anyio.abc import ByteReceiveStream, Process

from vnxd.core.errors import VnxdError
from vnxd.core.notation import format_duration
from vnxd.host import awake, own_tmux, processes

KEPT_BYTES = 2**20
_DRAIN_SECONDS = 1.0

# Debian 12's Python logs a traceback whenever a child leaves its input unread, which is no error.
logging.getLogger("asyncio").addFilter(
    lambda record: not (record.exc_info and isinstance(record.exc_info[1], BrokenPipeError))
)


@dataclass(frozen=True)
class Ran:
    exit_status: int | None
    timed_out: bool
    seconds: float
    output: str
    """The end of what the command printed, on both streams."""
    stdout: str

    def failure(self, limit_seconds: float) -> str:
        """Say how it failed, in words that follow the command's name."""
        return f"ran past {format_duration(limit_seconds)}" if self.timed_out else "failed"


async def run(
    command: str,
    directory: Path,
    environment: Mapping[str, str],
    seconds: float,
    marker: str,
    given: str = "",
    *,
    users_tmux: bool = False,
) -> Ran:
    """Run a shell command with a time limit, and then end all that it started.

    `marker` names its processes, so that those of a run that outlived its daemon are ended first.
    A bare `tmux` in it reaches a server of its own, unless `users_tmux` is set.
    """
    await anyio.to_thread.run_sync(processes.end, marker, None)
    began, output, stdout = awake.now(), bytearray(), bytearray()
    try:
        tmux = {} if users_tmux else own_tmux.create(marker)
        with anyio.CancelScope(shield=True):  # Cancelled half-way, it would leave children and pipes.
            process = await anyio.open_process(
                command,
                cwd=directory,
                env={**environment, **tmux, processes.MARKER: marker},
                stdin=subprocess.PIPE if given else subprocess.DEVNULL,
                start_new_session=True,
            )
    except (OSError, VnxdError) as error:
        own_tmux.remove(marker)
        return Ran(None, False, 0.0, str(error), "")
    async with process, anyio.create_task_group() as tasks:
        tasks.start_soon(_collect, process.stdout, output, stdout)
        tasks.start_soon(_collect, process.stderr, output)
        tasks.start_soon(_feed, process, given)
        try:
            with anyio.move_on_after(seconds) as limit:
                await _exit_of(process)
        finally:
            took = awake.now() - began
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            with anyio.CancelScope(shield=True):
                await anyio.to_thread.run_sync(processes.end, marker, None)
                own_tmux.remove(marker)
                await _exit_of(process)
        tasks.cancel_scope.deadline = anyio.current_time() + _DRAIN_SECONDS
    status = None if limit.cancelled_caught else process.returncode
    texts = (each.decode(errors="replace") for each in (output, stdout))
    return Ran(status, limit.cancelled_caught, round(took, 3), *texts)


async def _exit_of(process: Process) -> None:
    """Wait until a process has exited.

    `wait` also waits for the pipes, which a server that the command left running would hold for ever.
    """
    while process.returncode is None:
        with anyio.move_on_after(0.05):
            await process.wait()


async def _collect(stream: ByteReceiveStream | None, *buffers: bytearray) -> None:
    assert stream
    async for chunk in stream:
        for buffer in buffers:
            buffer += chunk
            del buffer[:-KEPT_BYTES]


async def _feed(process: Process, given: str) -> None:
    if process.stdin:
        with contextlib.suppress(anyio.BrokenResourceError, anyio.ClosedResourceError, OSError):
            await process.stdin.send(given.encode())
            await process.stdin.aclose()
