"""Finding the plans in a file, a directory or standard input, and naming them."""

import os
import re
import sys
import unicodedata
from pathlib import Path

from vnxd.host import files, text
from vnxd.queue.plans import backlog_md, checklist, records
from vnxd.queue.plans.model import BadPlan, Plan

MAX_BYTES = 32 * 2**20
MAX_MARKDOWN_LINES = 200_000
MAX_OPEN_BOXES = 30_000
STDIN = "-"

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_USUAL_FILES = (
    *("tasks.md", "*/tasks.md", "specs/*/tasks.md", ".kiro/specs/*/tasks.md"),
    *("tasks.json", "tasks/tasks.json", ".taskmaster/tasks/tasks.json"),
    *("prd.json", "scripts/ralph/prd.json", "issues.jsonl", ".beads/issues.jsonl", "TODO.md", "todo.md"),
)
_USUAL_FOLDERS = (".", "tasks", "backlog/tasks", ".backlog/tasks")
_SAYS_NOTHING = ("specs", ".kiro", ".taskmaster", "tasks", "docs", "scripts", "ralph", "prd")


def read(path: Path, root: Path) -> list[Plan]:
    """Read the plans at a path. `root` is the project's."""
    if str(path) == STDIN or not path.is_dir():
        return _file(path, root)
    folders = (path / each for each in _USUAL_FOLDERS)
    plans = [_folder(each, root) for each in folders if _has_tasks(each)]
    for file in dict.fromkeys(each for pattern in _USUAL_FILES for each in sorted(path.glob(pattern))):
        try:
            plans += _file(file, root)
        except BadPlan as error:
            raise BadPlan(f"{file.relative_to(path)}: {error}") from None
    if not plans:
        raise BadPlan(
            "it has no tasks of Backlog.md, and no tasks.md, TODO.md, tasks.json, prd.json or issues.jsonl; "
            "name the files themselves"
        )
    return plans


def _has_tasks(folder: Path) -> bool:
    if folder.name == "tasks" and "default_status" in files.read_text(folder.parent / "config.yml"):
        return True  # Git keeps no empty folder.
    return any(backlog_md.is_task(_load(each)) for each in sorted(folder.glob("*.md")) if each.is_file())


def _load(path: Path) -> str:
    with open(sys.stdin.fileno() if str(path) == STDIN else path, "rb", closefd=str(path) != STDIN) as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise BadPlan(f"it is over {MAX_BYTES >> 20} MiB; leave out the finished items, or split it")
    try:
        content = text.decode(data) if data else ""
    except ValueError as error:
        raise BadPlan(str(error)) from None
    # An item stays the same item when it is pasted from a terminal or a web page, or saved on a Mac.
    return unicodedata.normalize("NFC", _COLOUR.sub("", content).replace("\xa0", " "))


def _folder(folder: Path, root: Path) -> Plan:
    folder = folder.resolve()
    return _named(backlog_md.read(folder, _load), folder, root)


def _file(path: Path, root: Path) -> list[Plan]:
    content = _load(path)
    if not content.strip():
        raise BadPlan("it is empty")
    if records.is_json(content) or path.suffix.lower() in (".json", ".jsonl"):
        plans = records.read(content)
    elif backlog_md.is_task(content):
        return [_one_task(content, path, root)]
    elif content.count("\n") > MAX_MARKDOWN_LINES or content.count("[ ]") > MAX_OPEN_BOXES:
        raise BadPlan(
            f"it has over {MAX_MARKDOWN_LINES:,} lines or {MAX_OPEN_BOXES:,} open checkboxes; split it"
        )
    else:
        plans = [checklist.read(content)]
    return [_named(plan, path.resolve() if path.is_file() else None, root) for plan in plans]


def _one_task(content: str, path: Path, root: Path) -> Plan:
    """Read one task of Backlog.md. The others in its folder are only there to be depended on."""
    alone = backlog_md.read_one(content)
    if not path.is_file():
        alone.name = "backlog"
        return _named(alone, None, root)
    if path.resolve().parent.name != "tasks":
        return _named(alone, path.resolve().parent, root)
    plan = _folder(path.resolve().parent, root)
    for item in plan.items:
        if item.is_work and item.key != alone.items[0].key:
            item.state, item.status = "deferred", "in other files"
    return plan


def _named(plan: Plan, path: Path | None, root: Path) -> Plan:
    """Give a plan its source, and a name from what is particular in its path."""
    inside = path is not None and path.is_relative_to(root.resolve())
    plan.source = STDIN if path is None else os.path.relpath(path, root.resolve()) if inside else str(path)
    plan.source = text.visible(plan.source)
    parts = Path(os.path.splitext(plan.source)[0]).parts if path else ()
    telling = [each for each in parts if each.lower() not in _SAYS_NOTHING][-2 if inside else -1 :]
    if plan.part:
        telling = ["task" if plan.part == "master" else plan.part]
    plan.name = plan.name or slug("-".join(telling or parts[-1:]), 40) or "plan"
    return plan


def slug(words: str, length: int) -> str:
    """Return the first words of a text, as they can stand in an id of at most `length` bytes."""
    joined = "-".join(re.findall(r"[^\W_]+", words[:200].lower())).encode()
    if len(joined) > length:
        joined = joined[: length + 1].rpartition(b"-")[0] or joined[:length]
    return joined.decode(errors="ignore")
