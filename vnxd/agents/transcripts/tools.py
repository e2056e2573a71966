"""What a call did, going by the tool's name. The CLIs name the same few tools in different ways."""

import os
from typing import Any

from vnxd.agents.transcripts.trace import Called, Delegated, Edit, Effect, Planned, Ran, Read, Wrote

Arguments = dict[str, Any]
_KINDS = {
    name: kind
    for kind, names in {
        "read": "read read_file",
        "write": "write edit multiedit notebookedit write_file edit_file replace",
        "shell": "shell bash powershell exec_command shell_command run_shell_command",
        "todo": "todo todowrite write_todos update_plan",
        "delegate": "agent task workflow invoke_agent spawn_agent wait_agent",
        "look": "grep glob ls search fetch webfetch websearch toolsearch grep_search search_file_content "
        "list_directory list_dir read_many_files web_fetch web_search google_web_search view_image",
    }.items()
    for name in names.split()
}
_PATH = ("file_path", "path", "notebook_path", "absolute_path")
_RANGE = frozenset(("limit", "end_line", "pages"))
_CLOSED = ("completed", "done", "cancelled")


def is_shell(name: str) -> bool:
    return _KINDS.get(name.lower()) == "shell"


def may_write(name: str) -> bool:
    """Return whether the tool may change a file. An unknown one may."""
    return _KINDS.get(name.lower()) not in ("read", "look", "todo")


def resolve(path: str, directory: str) -> str:
    return os.path.normpath(path if path.startswith("/") else os.path.join(directory, path))


def _first(given: Arguments, *keys: str) -> str:
    for key in keys:
        if value := given.get(key):
            return str(value[-1] if isinstance(value, list) else value)
    return ""


def called(call_id: str, name: str, given: Arguments) -> Called:
    """Build the event of a tool call.

    A shell command's description is left out, so that rewording it does not make the call a different one.
    """
    shell = is_shell(name)
    arguments = "\n".join(
        [f"{key}={given[key]}" for key in sorted(given) if not shell or key != "description"]
    )
    subject = _first(given, "command", "cmd", "pattern", *_PATH, "query", "url", "description", "input")[
        :2000
    ]
    return Called(call_id, name, arguments, subject if shell else f"{name} {subject}".rstrip())


def effects(name: str, given: Arguments, directory: str, status: int = 0) -> list[Effect]:
    """List the effects of a call that did run. `status` is a command's exit status."""
    match _KINDS.get(name.lower()):
        case "shell":
            own = resolve(where, directory) if (where := _first(given, "workdir", "dir_path")) else directory
            return [Ran(_first(given, "command", "cmd"), own, status)]
        case "read" if path := _first(given, *_PATH):
            first = _first(given, "offset", "start_line")[:18] or "1"
            placed = first.isdecimal() and "pages" not in given
            whole = first in ("0", "1") and _RANGE.isdisjoint(given)
            return [Read(resolve(path, directory), int(first) if placed else None, name == "Read", whole)]
        case "write" if path := _first(given, *_PATH):
            return [Wrote(name, resolve(path, directory), _edits(given), name.lower().startswith("write"))]
        case "todo":
            return [Planned(_open_todos(given.get("todos") or given.get("plan")))]
        case "delegate":
            return [Delegated()]
    return []


def _edits(given: Arguments) -> list[Edit]:
    several = given.get("edits")
    return [
        Edit(_first(each, "old_string", "old"), _first(each, "new_string", "new"))
        for each in (several if isinstance(several, list) else [given])
        if isinstance(each, dict)
    ]


def _open_todos(todos: object) -> list[str]:
    return [
        _first(each, "content", "description", "step", "text") if isinstance(each, dict) else str(each)
        for each in (todos if isinstance(todos, list) else ())
        if not isinstance(each, dict) or each.get("status") not in _CLOSED
    ]
