"""The settings under which Claude Code works in its sandbox, and never stops to ask."""

import json
import shutil
import sys
from collections.abc import Sequence

from vnxd.agents.base import Confinement

_SANDBOX_NEEDS = {"bwrap": "bubblewrap", "socat": "socat"}


def choose(writable: Sequence[str]) -> Confinement:
    sandbox: dict[str, object] = {
        "enabled": True,
        "failIfUnavailable": True,  # Otherwise commands run without it if it cannot start.
        "allowUnsandboxedCommands": False,
    }
    if writable:
        sandbox["filesystem"] = {"allowWrite": list(writable)}
    # The sandbox by itself allows only commands that the CLI can analyse, which `echo $((1 + 1))` is not.
    settings = {"sandbox": sandbox, "permissions": {"allow": ["Bash", "Edit(./**)"]}}
    needed = _SANDBOX_NEEDS if sys.platform == "linux" else {}
    missing = " and ".join(package for program, package in needed.items() if not shutil.which(program))
    return Confinement(
        permission_mode="dontAsk",
        args=("--settings", json.dumps(settings, indent=2)),
        effect="Claude Code edits its workspace, and runs commands only in its sandbox, with no network but "
        "the domains that you allow. Anything else is refused, so it never waits for you.",
        gap=f"Install {missing}: Claude Code's sandbox needs that, and no agent starts without it."
        if missing
        else None,
    )
