"""Claude Code's hook events and tools."""

from vnxd.agents.live import verdicts

# One event name that the CLI does not know raises a blocking dialog at start-up.
EVENTS = (
    "SessionStart",
    "UserPromptSubmit",
    "PreToolUse",
    "PermissionRequest",
    "PostToolBatch",
    "Stop",
    "StopFailure",
    "Interrupt",
    "PreCompact",
    "PostCompact",
)
STATUS_LINE = "StatusLine"
INTERIM = "interim"
"""Marks a status of the headless relay's whose cost is rounded, and may lack the latest request."""
WAIT_SECONDS = 2_000_000
"""The timeout of the hook that waits for an answer: 23 days, just under the most that a timer there holds."""


def permission(**decision: object) -> verdicts.Reply:
    return {"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": decision}}


def permission_denial(reason: str) -> verdicts.Reply:
    return permission(behavior="deny", message=reason)


PROTOCOL = verdicts.HookProtocol(
    prompt_event="UserPromptSubmit",
    tool_event="PreToolUse",
    note_event="PreToolUse",
    results_event="PostToolBatch",
    denial=verdicts.pre_tool_use_denial,
    shell_tool="Bash",
    writing='"tool_name": ?"(Write|Edit|MultiEdit)".*"file_path": ?"[^"]*',
    reading_tools="Read|Glob|Grep|LS|NotebookRead|ToolSearch|TaskList|TaskGet",
    permission_denial=permission_denial,
    compaction_veto={"decision": "block", "reason": verdicts.VETO},
)
