"""Ending an agent together with everything that it started, and nothing else."""

import contextlib
import os
import sys
import time
from pathlib import Path

import psutil

from vnxd.host import awake

MARKER = "VNXD_LAUNCH"
"""The variable that every process of one launch inherits, so that orphans can be told from strangers."""
_GRACE_SECONDS = 3.0
_POLL_SECONDS = 0.01
_ROUNDS = 3


def find(pid: int) -> psutil.Process | None:
    try:
        return psutil.Process(pid)
    except psutil.Error:
        return None


def alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def end(marker: str, leader: psutil.Process | None, spare: int | None = None) -> None:
    """End all processes of a launch, with TERM and then KILL.

    A process may fork while it is being ended, so this looks again until none is left.
    """
    for _ in range(_ROUNDS):
        victims = _family(marker, leader, spare)
        if not victims:
            return
        # The agent goes first. If it saw a hook of its own die, it would go on and run the tool.
        _stop([each for each in victims if each == leader])
        _stop(victims)


def end_detached(marker: str, leader: psutil.Process, directory: Path) -> None:
    """End the processes of this launch that work in the directory and no longer descend from the agent."""
    detached = []
    for process in _family(marker, None, leader.pid):
        with contextlib.suppress(psutil.Error):
            if Path(process.cwd()).is_relative_to(directory) and leader not in process.parents():
                detached.append(process)
    _stop(detached)


def _stop(processes: list[psutil.Process]) -> None:
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.terminate()
            process.resume()  # A stopped process cannot act on the signal.
    for process in _survivors(processes):
        with contextlib.suppress(psutil.Error):
            process.kill()
    _survivors(processes)


def _survivors(processes: list[psutil.Process]) -> list[psutil.Process]:
    deadline = awake.now() + _GRACE_SECONDS
    while (processes := [each for each in processes if alive(each)]) and awake.now() < deadline:
        time.sleep(_POLL_SECONDS)
    return processes


def _candidates(marker: str) -> list[int]:
    """List the processes that may have the marker. Where /proc tells, that is far quicker than psutil."""
    if sys.platform != "linux":
        return psutil.pids()
    found, entry = [], os.fsencode(f"{MARKER}={marker}")
    for pid in psutil.pids():
        with contextlib.suppress(OSError), open(f"/proc/{pid}/environ", "rb", buffering=0) as environment:
            found += [pid] * (entry in environment.read())
    return found


def _family(marker: str, leader: psutil.Process | None, spare: int | None) -> list[psutil.Process]:
    found = set()
    if leader and alive(leader):
        with contextlib.suppress(psutil.Error):
            found |= {leader, *leader.children(recursive=True)}
    for pid in _candidates(marker):
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(pid)
            if process.uids().real == os.getuid() and process.environ().get(MARKER) == marker:
                found.add(process)
    # An agent may itself have run `vnxd start`, which makes the daemon one of its descendants.
    with contextlib.suppress(psutil.Error):
        found -= {psutil.Process(), *psutil.Process().children()} if found else set()
    return [process for process in found if process.pid != spare and alive(process)]
