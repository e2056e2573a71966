"""Finding a CLI's executable, and asking it for its version."""

import os
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass

from vnxd.agents.base import LaunchSpec
from vnxd.core.errors import VnxdError
from vnxd.host import awake


@dataclass(frozen=True)
class Program:
    title: str
    default: tuple[str, ...]
    package: str

    def executable(self, spec: LaunchSpec) -> list[str]:
        """Return `agent.command`, or the default, with an absolute path."""
        words = _words(spec.settings.command or list(self.default))
        name = os.path.expanduser(words[0]) if words else ""
        found = shutil.which(
            spec.home.root / name if os.sep in name else name, path=spec.environment.get("PATH")
        )
        if not found:
            raise VnxdError(
                f"cannot find `{name}` for {spec.terminal}; install {self.title} with "
                f"`npm install -g {self.package}`, or set agent.command. `vnxd demo` needs neither."
            )
        return [os.path.abspath(found), *words[1:]]

    def command(self, spec: LaunchSpec) -> list[str]:
        return [*self.executable(spec), *spec.settings.args]

    def version(self, spec: LaunchSpec) -> str:
        command = [*self.executable(spec), "--version"]
        try:
            done = awake.run(command, 30, env=spec.environment)
            done.check_returncode()
        except (OSError, subprocess.SubprocessError) as error:
            raise VnxdError(f"cannot run {command[0]}: {error}; reinstall it, or set agent.command") from None
        found = re.search(rb"(?<!\d)\d++(?:\.\d+)+", done.stdout)
        return found[0].decode() if found else "unknown"


def _words(command: str | list[str]) -> list[str]:
    if isinstance(command, list):
        return command
    try:
        return [command] if os.path.isfile(command) else shlex.split(command)
    except ValueError as error:
        raise VnxdError(f"cannot read agent.command: {error}") from None
