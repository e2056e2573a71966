"""Backlogs that are kept as JSON: Task Master's, Ralph's, beads' and the issues that `gh` lists."""

import json
import re
from collections.abc import Iterator
from typing import Any

from vnxd.host import text
from vnxd.queue.plans.model import BadPlan, Item, Plan, priority_of, state_of

Record = dict[str, Any]
_NOT_BLANK = re.compile(r"\S")
_BLOCKING = ("blocks", "conditional-blocks", "waits-for")
_ISSUE = re.compile(r"(?:#|(?P<project>https://[\w./-]+)/issues/)(?P<number>\d+)")
_ISSUE_NEEDS = re.compile(
    r"\b(?:depends on|blocked by|requires)\b"
    r"(?:(?>(?:[\s*_:,-]++|and\b)*)(?:#|https://[\w./-]+/issues/)\d+(?: \([^()\n]*\))?)+",
    re.I,
)
_PRIORITY_LABEL = re.compile(r"(?:prio(?:rity)?\W+)(\w+)|(p[0-4])\b.*|(\w+)\W+priority", re.I)


def is_json(content: str) -> bool:
    return bool(re.match(r'\s*+(?:(?:```\w*+|//.*+|```.*+)\s*+)?(?:\{\s*["}]|\[\s*\{|\[\]\s*$)', content))


def exported_by(content: str) -> str | None:
    """Name the format of a text that is plainly a backlog's export, and so no dispatch."""
    try:
        plans = read(content) if is_json(content) and '"instruction"' not in content else []
    except BadPlan:
        return None
    return next((plan.format for plan in plans if any(item.title for item in plan.items)), None)


def read(content: str) -> list[Plan]:
    documents = list(_documents(text.strip_web_formatting(content)))
    if len(documents) == 1 and isinstance(only := documents[0], dict):
        if stories := next((key for key in ("userStories", "stories") if key in only), None):
            return [_ralph(only, _records(only[stories], f"`{stories}`"))]
        tags = {"master": only} if isinstance(only.get("tasks"), list) else only
        tags = {tag: each for tag, each in tags.items() if isinstance(each, dict) and "tasks" in each}
        if tags:
            return [_task_master(tag, each) for tag, each in tags.items()]
    records = _records([one for each in documents for one in (each if isinstance(each, list) else [each])])
    if not records or "number" in records[0]:
        return [_github(records)]
    if any("id" in each and "status" in each for each in records):
        return [_beads(records)]
    raise BadPlan(
        "it is JSON, but not that of Task Master, Ralph, beads or "
        "`gh issue list --json number,title,body,state,labels,url`"
    )


def _documents(content: str) -> Iterator[object]:
    """Yield each JSON value in the text, so one for each line of JSON Lines."""
    decoder, at = json.JSONDecoder(parse_float=lambda it: it.removesuffix(".0")), 0
    while start := _NOT_BLANK.search(content, at):
        try:
            document, at = decoder.raw_decode(content, start.start())
        except (ValueError, RecursionError) as error:
            raise BadPlan(f"it is not valid JSON: {error}") from None
        yield document


def _records(value: object, what: str = "entries") -> list[Record]:
    if not isinstance(value, list) or not all(isinstance(each, dict) for each in value):
        raise BadPlan(f"its {what} must be a list of objects")
    return value


def _word(record: Record, name: str) -> str:
    return "" if record.get(name) is None else _printable(str(record[name])).strip()


def _printable(value: str) -> str:
    return text.visible(value.replace("\r\n", "\n"))


def listed(value: object) -> list[Any]:
    """Return a field that may hold nothing, one value or several as a list."""
    return value if isinstance(value, list) else [] if value in (None, "") else [value]


def _item(record: Record, key: str, number: int, *fields: str) -> Item:
    """Read what all formats have. `fields` make up the details."""
    item = Item(key=_word(record, key), title=_word(record, "title"), status=_word(record, "status"))
    item.state, item.priority = state_of(item.status), priority_of(record.get("priority"))
    if not item.key or (item.is_work and not item.title):
        raise BadPlan(f"item {item.key or number} has no `{'title' if item.key else key}`")
    item.details = "\n\n".join(filter(None, (_paragraph(name, record.get(name)) for name in fields)))
    return item


def _paragraph(name: str, value: object) -> str:
    if isinstance(value, list):
        value = "\n".join(f"- {_said(each)}" for each in value)
    if not value or not (body := _said(value).strip()):
        return ""
    heading = re.sub(r"_|(?=[A-Z])", " ", name).capitalize()
    return body if name in ("description", "body") else f"{heading}:\n{body}"


def _said(value: object) -> str:
    """Return a value as text. Of a comment, that is what it says."""
    if isinstance(value, dict):
        value = value.get("text") or value.get("body") or value
    return _printable(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def _task_master(tag: str, table: Record) -> Plan:
    """Read one tag. A task's subtasks are its steps, so a dependency on one is a dependency on its task."""
    fields = ("description", "details", "acceptanceCriteria", "testStrategy")
    tasks, items = _records(table["tasks"], "`tasks`"), []
    subtasks = [_records(task.get("subtasks") or [], "`subtasks`") for task in tasks]
    finished = {
        f"{task.get('id')}.{each.get('id')}"
        for task, its in zip(tasks, subtasks, strict=True)
        for each in its
        if state_of(_word(each, "status")) == "finished"
    }
    keys = {_word(task, "id") for task in tasks}
    for number, (task, its) in enumerate(zip(tasks, subtasks, strict=True), 1):
        item = _item(task, "id", number, *fields)
        needs = [str(each) for each in listed(task.get("dependencies"))]
        sections = [item.details]
        for place, record in enumerate(its if item.is_work else (), 1):
            step = _item({"id": place, "title": "(untitled)"} | record, "id", place, *fields)
            if step.is_work:
                item.steps += 1
                sections.append(f"## Subtask {step.key}: {step.title}\n\n{step.details}")
                needs += [str(each) for each in listed(record.get("dependencies")) if "." in str(each)]
            else:
                sections.append(f"## Subtask {step.key} ({step.status}, so leave it): {step.title}")
        item.details = "\n\n".join(sections)
        item.needs = [
            each if each in keys else each.partition(".")[0] for each in needs if each not in finished
        ]
        items.append(item)
    about = table.get("metadata")
    background = _word(about, "description") if isinstance(about, dict) else ""
    return Plan(format="Task Master", items=items, title=tag, part=tag, background=background)


def _ralph(document: Record, stories: list[Record]) -> Plan:
    """Read a `prd.json`. Its priorities are places in a line, so they give the order."""

    def place(story: Record) -> float:
        given = _word(story, "priority")
        return float(given) if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", given) else float("inf")

    items = []
    for number, story in enumerate(sorted(stories, key=place), 1):
        item = _item(story, "id", number, "description", "acceptanceCriteria", "technicalNotes", "notes")
        if (passes := _word(story, "passes").lower()) == "true":
            item.state = "finished"
        elif passes not in ("false", ""):
            item.state, item.status = "unclear", f"passes: {passes}"
        item.priority = item.priority if place(story) == float("inf") else None
        item.needs = [str(each) for each in listed(story.get("dependsOn") or story.get("dependencies"))]
        items.append(item)
    return Plan(
        format="Ralph",
        items=items,
        title=_word(document, "project"),
        part=_word(document, "branchName").removeprefix("ralph/"),
        background=_word(document, "description"),
    )


def _beads(records: list[Record]) -> Plan:
    """Read an export of beads. Where a merge has left an issue in it twice, the later change counts."""
    fields = ("description", "design", "acceptance_criteria", "notes", "comments")
    items: dict[str, Item] = {}
    changed: dict[str, str] = {}
    for number, record in enumerate(records, 1):
        if record.get("_type", "issue") != "issue":
            continue
        item = _item(record, "id", number, *fields)
        if item.is_work and (record.get("is_template") or record.get("ephemeral")):
            item.state, item.status = "deferred", "template" if record.get("is_template") else "ephemeral"
        for link in _records(record.get("dependencies") or [], "`dependencies`"):
            # `bd show --json` has the other issue itself in place of a link to it.
            other = _word(link, "depends_on_id") or _word(link, "id")
            kind = _word(link, "type") or _word(link, "dependency_type") or "blocks"
            if kind == "parent-child":
                item.parent = other
            elif kind in _BLOCKING:
                item.needs.append(other)
        if item.status == "blocked" and item.needs:
            item.state = "open"
        if _word(record, "updated_at") >= changed.get(item.key, ""):
            items[item.key], changed[item.key] = item, _word(record, "updated_at")
    return Plan(format="beads", items=list(items.values()), name="beads", tracker=True)


def _github(records: list[Record]) -> Plan:
    """Read a list of issues. It may be any selection, so an issue that it lacks is taken to be closed."""
    plan = Plan(format="GitHub issues", items=[], name="issue", tracker=True)
    numbers = {_word(each, "number") for each in records}
    for place, record in enumerate(records, 1):
        status = record.get("state") or ("closed" if record.get("closed") or record.get("closedAt") else "")
        comments = record.get("comments") if isinstance(record.get("comments"), list) else None
        item = _item(record | {"status": status, "comments": comments}, "number", place, "body", "comments")
        item.url = _word(record, "html_url") or _word(record, "url")
        labels = (
            each.get("name") if isinstance(each, dict) else each for each in listed(record.get("labels"))
        )
        named = filter(None, (_PRIORITY_LABEL.fullmatch(str(each)) for each in labels))
        item.priority = min(filter(None, (priority_of(it[it.lastindex or 0]) for it in named)), default=None)
        for project, other in _ISSUE.findall(" ".join(_ISSUE_NEEDS.findall(_word(record, "body")))):
            if other in numbers and (not item.url or item.url.startswith(f"{project}/" if project else "")):
                item.needs.append(other)
            elif item.is_work:
                plan.notes.append(
                    f"#{item.key} depends on #{other}, which is not listed, so counts as closed."
                )
        plan.items.append(item)
    if records and "body" not in records[0]:
        plan.notes.append("The issues have only their titles; add `body` to the fields after `--json`.")
    if len(records) == 30:
        plan.notes.append("`gh` lists 30 issues unless it is given `--limit`, so there may be more.")
    return plan
