"""The tasks of Backlog.md, which keeps a Markdown file for each."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from vnxd.queue import formats
from vnxd.queue.fields import BadDispatch
from vnxd.queue.plans.model import BadPlan, Item, Plan, priority_of, state_of
from vnxd.queue.plans.records import listed

_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(.*?)^---[ \t]*$", re.S | re.M)
_TASK_ID = re.compile(r"""^id:[ \t]*["']?[A-Za-z]+-\d+(?:\.\d+)*["']?[ \t]*$""", re.M)
_MARKER = re.compile(r"^<!-- [A-Z_:]+:(?:BEGIN|END) -->\n?", re.M)
_ELSEWHERE = ("completed", "archive/tasks", "drafts")


def is_task(content: str) -> bool:
    front = _FRONT_MATTER.match(content)
    return bool(front and _TASK_ID.search(front[1]) and re.search(r"^status:", front[1], re.M))


def read_one(content: str) -> Plan:
    return Plan(format="Backlog.md", items=[_task(content, "")[1]], tracker=True)


def read(folder: Path, load: Callable[[Path], str]) -> Plan:
    """Read a folder of tasks, and from the folders beside it the tasks that those depend on."""
    plan = Plan(format="Backlog.md", items=[], tracker=True)
    config = folder.parent / "config.yml"
    statuses = re.search(r"^statuses:.*(?:\n[ \t]*-.*)*", load(config), re.M) if config.is_file() else None
    last = re.split(r"[,\[]|\n[ \t]*-", statuses[0])[-1].strip(" \"']") if statuses else ""
    tasks = []
    for path in sorted(folder.glob("*.md")):
        try:
            if is_task(content := load(path)):
                tasks.append(_task(content, last))
            elif path.name.lower() != "readme.md":
                plan.notes.append(f"{path.name} is not read, as it has no `id` and `status` of a task.")
        except BadPlan as error:
            raise BadPlan(f"{path.name}: {error}") from None
    plan.items = [item for _, item in sorted(tasks, key=lambda each: each[0])]
    _resolve(plan, folder.parent)
    return plan


def _task(content: str, last_status: str) -> tuple[tuple[float, list[int]], Item]:
    """Return a task's place on the board, and the task. The board's last column is for finished work."""
    front = _FRONT_MATTER.match(content)
    assert front
    try:
        given: Any = formats.load_yaml(front[1], first_line=2)
    except BadDispatch as error:
        raise BadPlan(str(error)) from None
    status, ordinal = str(given["status"]), str(given.get("ordinal"))
    item = Item(
        key=given["id"].lower(),
        title=str(given.get("title") or given["id"]),
        details=_MARKER.sub("", content[front.end() :]).strip(),
        status=status,
        state=state_of(status),
        priority=priority_of(given.get("priority")),
        needs=[str(each).lower() for each in listed(given.get("dependencies"))],
        parent=str(given.get("parent_task_id") or given.get("parent") or "").lower(),
    )
    if item.state == "unclear" and status.lower() == last_status.lower():
        item.state = "finished"
    for name in (name for name in ("references", "documentation") if given.get(name)):
        item.details += f"\n\n{name.capitalize()}: {', '.join(map(str, listed(given[name])))}"
    place = float(ordinal) if re.fullmatch(r"[0-9]+(\.[0-9]+)?", ordinal) else float("inf")
    return (place, _number(item.key)), item


def _number(key: str) -> list[int]:
    return [int(each) for each in re.findall(r"[0-9]{1,18}", key)]


def _resolve(plan: Plan, backlog: Path) -> None:
    """Spell each dependency as its task's own id, as `7`, `task-007` and `BACK-7` are all one task.

    One that has been moved out of the folder is added to the plan, by its file's name.
    """
    keys = {str(_number(item.key)): item.key for item in plan.items}
    moved = {
        str(_number(path.name.partition(" ")[0])): folder
        for folder in reversed(_ELSEWHERE)
        for path in (backlog / folder).glob("*.md")
    }
    for item in list(plan.items):
        for need in item.needs if item.is_work else ():
            if (number := str(_number(need))) not in keys and number in moved:
                keys[number], is_draft = need, moved[number] == "drafts"
                state = "deferred" if is_draft else "finished"
                plan.items.append(Item(key=need, title=need, state=state_of(state), status=moved[number]))
        item.needs = [keys.get(str(_number(need)), need) for need in item.needs]
        item.parent = keys.get(str(_number(item.parent)), item.parent)
