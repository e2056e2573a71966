"""Calls to the user's systemd manager."""

import os
import subprocess
from collections.abc import Iterable

import msgspec

from vnxd.core.errors import VnxdError
from vnxd.host import text

_PROPERTIES = "Id,ActiveState,SubState,UnitFileState,MainPID,NRestarts"


class UnitStatus(msgspec.Struct, frozen=True):
    name: str
    state: str
    """systemd's word, such as `active`, `activating`, `inactive` or `failed`."""
    sub_state: str
    enabled: bool
    pid: int | None
    restarts: int


def _run(*command: str) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    except FileNotFoundError:
        raise VnxdError(f"cannot find {command[0]}; without systemd, run `vnxd start --detach`") from None
    if done.returncode:
        raise VnxdError(f"`{' '.join(command)}` failed: {text.one_line(done.stderr, 500)}")
    return done.stdout


def control(*arguments: str) -> str:
    """Run `systemctl --user`, and return what it prints."""
    return _run("systemctl", "--user", *arguments)


def status(names: Iterable[str]) -> list[UnitStatus]:
    blocks = control("show", "--property", _PROPERTIES, *names).strip().split("\n\n")
    return [
        UnitStatus(
            unit["Id"],
            unit["ActiveState"],
            unit["SubState"],
            unit["UnitFileState"] == "enabled",
            int(unit["MainPID"]) or None,
            int(unit["NRestarts"]),
        )
        for unit in (dict(line.split("=", 1) for line in block.splitlines()) for block in blocks)
    ]


def lingers() -> bool:
    """Return whether the user's manager starts at boot and outlives a logout."""
    return _run("loginctl", "show-user", "--property=Linger", "--value", str(os.getuid())).strip() == "yes"


def enable_lingering() -> None:
    _run("loginctl", "enable-linger", str(os.getuid()))
