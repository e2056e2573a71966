"""A plan and its items, which is what every backlog format is read into."""

import re
from dataclasses import dataclass, field
from typing import Literal

from vnxd.core import notation
from vnxd.core.model.values import Priority

State = Literal["open", "finished", "deferred", "unclear", "heading"]
"""An `unclear` item has a status that vnxd does not know. A `heading` only stands for its parts."""

_STATUSES: dict[State, str] = {
    "open": "open todo pending new ready backlog next planned doing active started inprogress wip "
    "reopened hooked",
    "finished": "done closed complete completed finished resolved fixed shipped merged released archived "
    "cancelled canceled wontdo wontfix rejected duplicate obsolete superseded tombstone deleted",
    "deferred": "deferred draft someday later icebox onhold postponed pinned",
}
_STATES = {word: state for state, words in _STATUSES.items() for word in words.split()}


class BadPlan(Exception):
    """A backlog cannot be imported. The message says why, and reads on from the file's name."""


@dataclass(eq=False, kw_only=True)
class Item:
    """One task of a plan. `key` is what the plan calls it, such as `T014`."""

    title: str
    key: str = ""
    details: str = ""
    state: State = "open"
    status: str = ""
    """The state in the plan's own words."""
    priority: Priority | None = None
    needs: list[str] = field(default_factory=list)
    """The keys of the items that it is said to depend on."""
    follows: list["Item"] = field(default_factory=list)
    """The items that only the plan's order puts before it."""
    parent: str = ""
    """The key of the item that it is a part of."""
    section: str = ""
    background: str = ""
    """What the plan says about its section."""
    url: str = ""
    steps: int = 0
    """How many open subtasks its details hold."""

    @property
    def is_work(self) -> bool:
        return self.state in ("open", "unclear")

    @property
    def finished(self) -> bool:
        return self.state == "finished"

    @property
    def label(self) -> str:
        return self.key or f'"{self.title[:50]}"'


@dataclass(kw_only=True)
class Plan:
    """The items of one backlog, in their order."""

    format: str
    items: list[Item]
    title: str = ""
    background: str = ""
    name: str = ""
    """What its ids begin with."""
    source: str = ""
    """Where it was read, from the project's root if it is in the project."""
    part: str = ""
    """Which of its file's plans it is, as Task Master's tag or Ralph's branch says."""
    tracker: bool = False
    """Whether a tool gives out its keys, so that a key is the same task for ever."""
    notes: list[str] = field(default_factory=list)


def state_of(status: str) -> State:
    return _STATES.get(re.sub(r"[\W_]+", "", status.lower()) or "open", "unclear")


def priority_of(word: object) -> Priority | None:
    """Return the priority that a backlog's word or number stands for, if any."""
    text = str(word).strip().lower()
    try:
        return notation.parse_priority({"highest": "p0", "4": "p3", "p4": "p3"}.get(text, text))
    except ValueError:
        return None
