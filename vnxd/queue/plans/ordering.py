"""Which open items of a plan wait for which."""

from collections import defaultdict
from collections.abc import Iterator

from vnxd.queue.plans.model import BadPlan, Item, Plan


class Ordering:
    """A plan's dependencies.

    `after` has what each open item waits for, and `unmet` the keys that it needs and that are missing or
    deferred. An item needs what its parent needs, and a parent comes after its parts.
    """

    def __init__(self, plan: Plan) -> None:
        self.by_key: dict[str, list[Item]] = defaultdict(list)
        self.parts: dict[Item, list[Item]] = defaultdict(list)
        self.after: dict[Item, dict[Item, bool]] = {}
        """True marks a dependency that the plan states. One that is only implied gives way to those."""
        self.unmet: dict[Item, list[str]] = defaultdict(list)
        self.parents: dict[Item, Item] = {}
        latest = {item.key: item for item in reversed(plan.items) if item.key}
        for item in plan.items:
            self.by_key[item.key].append(item)
            if (parent := latest.get(item.parent)) and parent is not item:
                self.parents[item] = parent
                self.parts[parent].append(item)
            if item.key:
                latest[item.key] = item
        for item in (each for each in plan.items if each.is_work):
            self._link(item)
        self._break_cycles()

    def ancestors(self, item: Item) -> list[Item]:
        found: dict[Item, None] = {}
        while (parent := self.parents.get(item)) and parent not in found:
            found[item := parent] = None
        return list(found)

    def _work(self, item: Item) -> Iterator[Item]:
        """Yield the open items that an item stands for."""
        if item.is_work:
            yield item
        elif item.state == "heading":
            for part in self.parts[item]:
                yield from self._work(part)

    def _link(self, item: Item) -> None:
        after = dict.fromkeys([*item.follows, *(each for each in self.parts[item] if each.is_work)], False)
        inherited = [key for each in self.ancestors(item) if each.state != "finished" for key in each.needs]
        for key in dict.fromkeys([*item.needs, *inherited]):
            others = self.by_key.get(key, [])
            if not others or any(each.state == "deferred" for each in others):
                self.unmet[item].append(key)
            for other in others:
                after |= dict.fromkeys(self._work(other), key in item.needs)
        after.pop(item, None)
        self.after[item] = after

    def _break_cycles(self) -> None:
        """Drop an implied dependency from each cycle, and refuse a cycle that has none."""
        clear: set[Item] = set()
        for first in self.after:
            path = {first: iter(list(self.after[first]))} if first not in clear else {}
            while path:
                last = next(reversed(path))
                other = next((each for each in path[last] if each not in clear), None)
                if other is None:
                    clear.add(path.popitem()[0])
                elif other not in path:
                    path[other] = iter(list(self.after[other]))
                else:
                    self._open_cycle(path, other)

    def _open_cycle(self, path: dict[Item, Iterator[Item]], start: Item) -> None:
        """Walk back along the path to its last implied step, and drop that."""
        cycle = [start]
        while self.after[last := next(reversed(path))][cycle[-1]]:
            cycle.append(path.popitem()[0])
            if last is start:
                labels = [each.label for each in reversed(cycle)]
                said = " needs ".join(labels if len(labels) < 10 else [*labels[:8], "…"])
                raise BadPlan(f"its dependencies go round in a circle: {said}; remove one of them")
        del self.after[last][cycle[-1]]
