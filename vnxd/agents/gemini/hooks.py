"""Gemini's hook events and tools."""

from vnxd.agents.live import verdicts

EVENTS = (
    "SessionStart",
    "BeforeAgent",
    "BeforeTool",
    "AfterTool",
    "Notification",
    "AfterAgent",
    "PreCompress",
)
MATCHERS = {"PreCompress": "manual"}
"""As `auto` it fires before every request, whether or not it compresses."""
RETRYING = "Retrying"
RUN_ENDED = "RunEnded"
"""These two are vnxd's own, from the headless lane, in which each turn is a process."""
PROTOCOL = verdicts.HookProtocol(
    prompt_event="BeforeAgent",
    tool_event="BeforeTool",
    note_event="AfterTool",
    denial=lambda reason: {"decision": "deny", "reason": reason},
    escaped_in_notes="<>",
    shell_tool="run_shell_command",
    writing='"tool_name": ?"(write_file|replace)".*"file_path": ?"[^"]*',
)
