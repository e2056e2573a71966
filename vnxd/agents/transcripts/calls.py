"""A tool call that needs permission: how it reads to a person, what identifies it, and how it ended."""

import difflib
import hashlib
import json
import os
import re
from typing import Any, Literal

from msgspec import Struct

_SHELLS = ("Bash", "run_shell_command")
_WRITES = ("Write", "write_file")
_EDITS = ("Edit", "replace")
_COSMETIC = ("description", "justification", "instruction", "timeout", "planFilePath")
"""These fields of a built-in tool do not change what it does. In an MCP tool's input they may."""
_REMARKS = {"dangerouslyDisableSandbox": "outside the sandbox", "replace_all": "every occurrence"}
_COMPARED_LINES = 2000
"""Comparing takes quadratic time at worst, so longer texts are shown as replaced whole."""


class Call(Struct, frozen=True):
    tool: str
    input: dict[str, Any]
    id: str | None = None
    """The CLI's own, if it tells."""
    cwd: str = ""

    @property
    def command(self) -> str:
        return str(self.input.get("command", ""))

    @property
    def path(self) -> str:
        return str(self.input.get("file_path", ""))

    def text(self, overwritten: str = "") -> str:
        """Return the whole command, diff or plan, or else the tool's name and input."""
        given = self.input
        if self.tool in (*_SHELLS, "apply_patch"):
            shown = self.command
        elif self.tool in _WRITES:
            shown = _diff(self.path, overwritten, str(given.get("content", "")))
        elif self.tool in _EDITS:
            shown = _diff(self.path, str(given.get("old_string", "")), str(given.get("new_string", "")))
        elif self.tool == "ExitPlanMode" and given.get("plan"):
            shown = str(given["plan"])
        else:
            return f"{self.tool} {json.dumps(given, indent=2, ensure_ascii=False)}"
        remarks = [words for field, words in _REMARKS.items() if given.get(field)]
        remarks += [f"in {given['dir_path']}"] if given.get("dir_path") else []
        return f"{shown}\n\n({', '.join(remarks)})" if remarks else shown

    def place(self, workspace: str) -> str:
        """Return a last line for a command's text, if it would run elsewhere than in the workspace."""
        elsewhere = self.tool in _SHELLS and self.cwd and workspace and self.cwd != workspace
        return f"\n\n(in {self.cwd})" if elsewhere else ""

    def fingerprint(self, workspace: str) -> str:
        """Return a digest that is the same for this call in any workspace, whatever its description."""
        given = dict(self.input)
        if not self.tool.startswith("mcp_"):
            given = {
                key: value for key, value in given.items() if key not in _COSMETIC and value is not False
            }
            given |= {"file_path": os.path.normpath(os.path.join(self.cwd, self.path))} if self.path else {}
        spelt = json.dumps([self.tool, given, self.cwd or workspace], sort_keys=True)
        if workspace:  # JSON has no bare NUL, so no call can spell the placeholder.
            spelt = re.sub(re.escape(json.dumps(workspace)[1:-1]) + r"(?![\w.-])", "\0", spelt)
        return hashlib.sha256(spelt.encode()).hexdigest()[:32]


class CallEnd(Struct, frozen=True):
    """What a log shows of the decision on a call."""

    at: float
    call: Call
    allowed: bool | None
    by: Literal["person", "hook", None] = None
    words: str = ""
    """What a person typed beside a refusal."""
    answers: dict[str, str] = {}
    """By each question's key."""
    unasked: str = ""
    """Why the CLI refused it without asking anyone."""


def _diff(path: str, old: str, new: str) -> str:
    before, after = old.splitlines(), new.splitlines()
    if max(len(before), len(after)) > _COMPARED_LINES or before == after:
        lines = [*(f"-{line}" for line in before), *(f"+{line}" for line in after)]
    else:
        lines = list(difflib.unified_diff(before, after, lineterm=""))[2:]
    return "\n".join((f"--- {path}", f"+++ {path}", *lines))
