"""Writing a plan's item as a dispatch."""

from typing import Any

from vnxd.host import text
from vnxd.queue.fields import Draft
from vnxd.queue.plans.model import Item, Plan
from vnxd.queue.plans.ordering import Ordering
from vnxd.queue.plans.sources import STDIN

BACKGROUND_CHARACTERS = 4000


def draft(plan: Plan, item: Item, ordering: Ordering, ids: dict[Item, str]) -> Draft:
    """Return an item's dispatch. The plan gives it a text, a priority and predecessors, and nothing else."""
    ancestors = ordering.ancestors(item)
    about = {"plan": plan.name, "format": plan.format, "source": plan.source, "item": item.key}
    fields: dict[str, Any] = {
        "priority": next((each.priority for each in (item, *ancestors) if each.priority), None),
        "after": [ids[each] for each in ordering.after[item]],
        "metadata": {name: text.one_line(value, 500) for name, value in about.items() if value},
    }
    paragraphs = [item.title, item.details.strip("\n"), "---", _place(plan, item)]
    if parts := [each for each in ordering.parts[item] if each.state != "deferred"]:
        listed = "".join(f"\n- {each.key} {each.title}" for each in parts)
        paragraphs.append(f"Its parts come before it, so do only what they have left undone:{listed}")
    for parent in ancestors[:1]:
        if parent.state != "heading":
            paragraphs.append(_quoted(f"It is a part of {parent.key}", f"{parent.title}\n\n{parent.details}"))
    paragraphs += [_quoted("Its section says", item.background), _quoted("The plan says", plan.background)]
    instruction = text.visible("\n\n".join(filter(None, paragraphs)).replace("\r\n", "\n"))
    return Draft(id=ids[item], instruction=instruction, fields={key: it for key, it in fields.items() if it})


def _place(plan: Plan, item: Item) -> str:
    title = f' "{plan.title}"' if plan.title else f' "{plan.name}"'
    where = ", ".join(filter(None, (plan.format, item.url or (plan.source if plan.source != STDIN else ""))))
    section = f', under "{item.section}"' if item.section else ""
    which = f"item {item.key}" if item.key else "one item"
    return (
        f"This task is {which} of the plan{title} ({where}){section}. "
        "The other items are handed out separately, so do only this one, and do not mark it off in the plan."
    )


def _quoted(lead: str, background: str) -> str:
    if not (background := background.strip("\n -")):
        return ""
    if len(background) > BACKGROUND_CHARACTERS:
        background = f"{background[:BACKGROUND_CHARACTERS]}… (the plan has the rest)"
    return f"{lead}:\n" + "\n".join(f"> {line}".rstrip() for line in background.splitlines())
