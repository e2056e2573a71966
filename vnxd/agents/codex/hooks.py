"""Codex's hook events and tools."""

from vnxd.agents.live import verdicts

# One event name that the CLI does not know stops it from starting.
EVENTS = (
    "SessionStart",
    "UserPromptSubmit",
    "PreToolUse",
    "PermissionRequest",
    "PostToolUse",
    "SubagentStart",
    "SubagentStop",
    "Stop",
    "PreCompact",
    "PostCompact",
)
SESSION_SEEN = "SessionSeen"
"""vnxd's own. Codex fires no hook for a session until its first prompt."""
PROTOCOL = verdicts.HookProtocol(
    prompt_event="UserPromptSubmit",
    tool_event="PreToolUse",
    note_event="PostToolUse",
    denial=verdicts.pre_tool_use_denial,
    shell_tool="Bash",
    writing=r'"tool_name": ?"apply_patch".* File: [^\\]*',
    compaction_veto={"continue": False, "stopReason": verdicts.VETO},
)
