"""Writing a command's result where `-o` says."""

import contextlib
import os
import stat
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

import click

from vnxd.core.errors import VnxdError


def write(
    target: str, text: str, what: str, *, spare: Mapping[str, str | Path | BinaryIO], mode: int
) -> None:
    """Write text as the shell's `>` does, so through a link or into a pipe. `-` is standard output.

    `spare` has the files that it must not overwrite, by what to call them. `mode` is a new file's.
    """
    data = text.encode(errors="surrogateescape")
    if target == "-":
        click.echo(data, nl=False)
        return
    for name, file in spare.items():
        if _overwrites(target, file):
            raise VnxdError(f"cannot write {what} to {target}, which is {name}; name another file")
    try:
        with open(target, "wb", opener=lambda path, flags: os.open(path, flags, mode)) as opened:
            opened.write(data)
    except OSError as error:
        raise VnxdError(
            f"cannot write {what} to {target}: {error.strerror}; name another file with -o"
        ) from None


def _overwrites(target: str, file: str | Path | BinaryIO) -> bool:
    with contextlib.suppress(OSError):
        found = os.stat(file if isinstance(file, str | Path) else file.fileno())
        return stat.S_ISREG(found.st_mode) and os.path.samestat(found, os.stat(target))
    return False
