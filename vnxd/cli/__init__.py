"""The `vnxd` command."""

import errno
import json
import os
import sys
from pathlib import Path

from vnxd.client import status_json
from vnxd.core.errors import VnxdError
from vnxd.host import imports, paths, sandbox
from vnxd.host.control import NotRunning


def _run() -> None:
    if sys.argv[1:] == ["status", "--json"]:  # Scripts poll this, and loading click adds half to its time.
        report = status_json.read(paths.locate(Path.cwd(), paths.from_variable("VNXD_HOME")))
        print(json.dumps(report, indent=2))
        sys.exit(0 if report["daemon"]["running"] else 3)
    with imports.without_gc():
        from vnxd.cli.group import cli

    cli(prog_name="vnxd")


def main() -> None:
    try:
        _run()
    except VnxdError as error:
        print(f"vnxd: {error}", file=sys.stderr)
        sys.exit(3 if isinstance(error, NotRunning) else 1)
    except OSError as error:
        where = (
            f" {os.fsdecode(error.filename)}" if isinstance(error.filename, str | bytes | os.PathLike) else ""
        )
        forbidden = error.errno in (errno.EROFS, errno.EPERM) and sandbox.explanation()
        print(
            f"vnxd: cannot use{where or ' a file'}: {forbidden or error.strerror or error}", file=sys.stderr
        )
        sys.exit(1)
