"""Giving each item the id that it had at the last import, however its plan was edited since.

People reorder, renumber and reword a plan, so `imports/` in the home remembers what each id stood for.
Whether an id was queued is never taken from there, but from the queue.
"""

import hashlib
import itertools
import re
from collections import defaultdict, deque
from collections.abc import Callable, Hashable
from difflib import SequenceMatcher
from pathlib import Path

import msgspec

from vnxd.host import files
from vnxd.queue import fields
from vnxd.queue.plans import sources
from vnxd.queue.plans.model import BadPlan, Item, Plan

ALIKE = 0.7
MOST_COMPARED = 20_000
_DECORATION = re.compile(r"\[(?:P\d?|US\d+)\]|\(P\d\)|\(depends on[^()]*\)|[✅📅⏳🛫] *\d{4}-\d\d-\d\d")


class Entry(msgspec.Struct, omit_defaults=True):
    """An item as it was last seen. `digest` is of its text at the time when it was queued."""

    key: str
    title: str
    section: str = ""
    url: str = ""
    finished: bool = False
    digest: str = ""


class History(msgspec.Struct):
    """The ids that one plan's items have been given."""

    name: str
    source: str
    part: str = ""
    entries: dict[str, Entry] = {}

    def save(self, directory: Path) -> None:
        directory.mkdir(exist_ok=True)
        files.write(directory / f"{self.name}.json", msgspec.json.encode(self))


def load(directory: Path) -> dict[str, History]:
    found = {}
    for path in sorted(directory.glob("*.json")):
        try:
            found[path.stem] = msgspec.json.decode(path.read_bytes(), type=History)
        except msgspec.DecodeError as error:
            raise BadPlan(f"{path} is damaged ({error}); remove it, and check with --dry-run") from None
    return found


def digest(*texts: str, length: int = 16) -> str:
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:length]


def _words(title: str) -> str:
    return " ".join(re.findall(r"[^\W_]+[+#]*", _DECORATION.sub("", title).lower())) or title


def history_of(plan: Plan, histories: dict[str, History], root: Path) -> History:
    """Find a plan's history, also if its file has moved, or begin one under a name that no other has."""

    def has_moved(history: History) -> bool:
        return sources.STDIN in (history.source, plan.source) or not (root / history.source).exists()

    titles = {_words(item.title) for item in plan.items}
    others = [each for each in histories.values() if each.part == plan.part]
    for each in others:
        if each.source == plan.source != sources.STDIN and not plan.tracker:
            return each
    for each in others if not plan.tracker else ():
        shared = len(titles & {_words(entry.title) for entry in each.entries.values()})
        if has_moved(each) and 2 * shared > max(len(each.entries), 1) and 2 * shared >= len(titles):
            each.source = each.source if plan.source == sources.STDIN else plan.source
            return each
    name, other = plan.name, histories.get(plan.name)
    # The ids of beads and GitHub are the same in every export, wherever that is kept.
    if other and plan.tracker and (plan.format != "Backlog.md" or has_moved(other)):
        return other
    if other and (other.source, other.part) != (plan.source, plan.part):
        name = f"{name}-{digest(plan.source, plan.part, length=4)}"
    return histories.setdefault(name, History(name, plan.source, plan.part))


class Identities:
    """The id of each item. `lookalikes` has the new items that may be rewordings, with the earlier ids."""

    def __init__(self, plan: Plan, history: History) -> None:
        self.ids: dict[Item, str] = {}
        self.gone = dict(history.entries)
        """The entries that no item has turned out to be."""
        self._items, self._history = plan.items, history
        if plan.tracker:
            self._match(lambda it: (it.key, it.url))
            self._match(lambda it: it.key, lambda item, entry: not (item.url and entry.url))
        else:
            self._match(lambda it: (_words(it.title), it.section, it.key, it.finished))
            self._match(lambda it: (_words(it.title), it.section, it.key))
            self._match(lambda it: (_words(it.title), it.section))
            self._match(lambda it: _words(it.title))
            # If next to nothing is left of the plan, a new one has taken its file, and counts from 1 again.
            same_plan = 2 * len(self.ids) >= min(len(plan.items), len(history.entries))
            self.gone = dict(reversed(self.gone.items()))  # Of two with one key, the later is meant.
            self._match(
                lambda it: it.key, lambda item, entry: bool(item.key) and (same_plan or _alike(item, entry))
            )
        self.lookalikes = {} if plan.tracker else self._lookalikes()
        for item in plan.items:
            name = self.ids[item] = self.ids.get(item) or self._new_id(item)
            queued = history.entries[name].digest if name in history.entries else ""
            history.entries[name] = Entry(item.key, item.title, item.section, item.url, item.finished, queued)

    def _match(
        self,
        trait: Callable[[Item | Entry], Hashable],
        fits: Callable[[Item, Entry], bool] = lambda item, entry: True,
    ) -> None:
        """Pair the items that have no id yet with the entries that share a trait, each in its order."""
        waiting: dict[Hashable, deque[str]] = defaultdict(deque)
        for name, entry in self.gone.items():
            waiting[trait(entry)].append(name)
        for item in (each for each in self._items if each not in self.ids):
            if (names := waiting.get(trait(item))) and fits(item, self.gone[names[0]]):
                self.ids[item] = names.popleft()
                del self.gone[self.ids[item]]

    def _lookalikes(self) -> dict[Item, str]:
        new = (each for each in self._items if each.is_work and each not in self.ids)
        queued = [(name, entry) for name, entry in self.gone.items() if entry.digest]
        pairs = itertools.islice(itertools.product(new, queued), MOST_COMPARED)
        return {item: name for item, (name, entry) in pairs if _alike(item, entry)}

    def _new_id(self, item: Item) -> str:
        mark = digest(_words(item.title), item.url, length=4)
        own = fields.id_from(item.key[:20]) if item.key else f"{sources.slug(item.title, 24)}-{mark}"
        first = f"{self._history.name}-{own.lstrip('-')}"
        if first not in self._history.entries:
            return first
        size = len(self._history.entries)
        later = (
            f"{first}-{digest(item.title, item.section, str(size + n), length=4)}" for n in itertools.count()
        )
        return next(each for each in later if each not in self._history.entries)


def _alike(item: Item, entry: Entry) -> bool:
    """Return whether two titles differ little, or one only adds to the other."""
    new, old = _words(item.title)[:200], _words(entry.title)[:200]
    matcher = SequenceMatcher(None, new, old, autojunk=False)
    extends = f"{new} ".startswith(f"{old} ") or f"{old} ".startswith(f"{new} ")
    return extends or (matcher.quick_ratio() >= ALIKE and matcher.ratio() >= ALIKE)
