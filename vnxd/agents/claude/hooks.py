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
PROTOCOL = verdicts.HookProtocol(
    prompt_event="UserPromptSubmit",
    tool_event="PreToolUse",
    note_event="PreToolUse",
    denial=verdicts.pre_tool_use_denial,
    shell_tool="Bash",
    writing='"tool_name": ?"(Write|Edit|MultiEdit)".*"file_path": ?"[^"]*',
    reading_tools="Read|Glob|Grep|LS|NotebookRead|ToolSearch|TaskList|TaskGet",
    permission_denial=lambda reason: {
        "hookSpecificOutput": {
            "hookEventName": "PermissionRequest",
            "decision": {"behavior": "deny", "message": reason},
        }
    },
    compaction_veto={"decision": "block", "reason": verdicts.VETO},
)
