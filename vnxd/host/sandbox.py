"""Telling that this command runs in an agent CLI's sandbox, and what to do about that."""

import os

_CLAUDE_CODE = (
    "Claude Code's sandbox forbids it; run the command in your own shell, "
    'or add "vnxd *" to sandbox.excludedCommands in its settings'
)
_CODEX = (
    "Codex's sandbox forbids it; run the command in your own shell, or approve running it outside the sandbox"
)
_SIGNS = {"SANDBOX_RUNTIME": _CLAUDE_CODE, "CODEX_SANDBOX": _CODEX, "CODEX_THREAD_ID": _CODEX}


def explanation() -> str | None:
    """Return why an operation was not permitted, and its fix, if a sandbox is the likely cause."""
    return next((words for variable, words in _SIGNS.items() if os.environ.get(variable)), None)
