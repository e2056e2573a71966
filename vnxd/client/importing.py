"""Importing backlogs: working out what is new in them, and queueing all of that or none."""

import contextlib
import itertools
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from vnxd import settings
from vnxd.client import add
from vnxd.client.connection import ask
from vnxd.core.errors import VnxdError, nearest
from vnxd.core.lifecycle import ENDED
from vnxd.host import files, text
from vnxd.host.paths import Home
from vnxd.host.requests import GetStatus
from vnxd.ledger.index import Index
from vnxd.queue import fields, scan, submit
from vnxd.queue.fields import BadDispatch, Draft
from vnxd.queue.plans import drafts, identity, sources
from vnxd.queue.plans.model import BadPlan, Item, Plan
from vnxd.queue.plans.ordering import Ordering
from vnxd.queue.validator import DispatchValidator, ResolvedFields

MAX_OPEN_ITEMS = 10_000


class NewDispatch(NamedTuple):
    draft: Draft
    spec: ResolvedFields
    item: Item


@dataclass
class Imported:
    """What an import makes of one plan. `skipped` counts the other items, by why they are left out."""

    plan: Plan
    new: list[NewDispatch] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)


def read_plans(home: Home, paths: Sequence[Path], *, tags: Sequence[str], in_order: bool) -> list[Plan]:
    """Read the plans at some paths. With `tags`, only those of Task Master's."""
    found: dict[object, Plan] = {}
    for path in paths:
        try:
            for plan in sources.read(path, home.root):
                first = found.setdefault((plan.source, plan.part), plan)
                if plan.tracker and first is not plan:  # Several tasks of one folder were named.
                    named = {item.key: item for item in plan.items if item.is_work}
                    first.items = [named.get(item.key, item) for item in first.items]
        except BadPlan as error:
            raise _refusal(str(path), error) from None
    known = [plan.part for plan in found.values() if plan.format == "Task Master"]
    for tag in (tag for tag in tags if tag not in known):
        hint = nearest(tag, known) if known else "only Task Master's files have tags"
        raise VnxdError(f"cannot import the tag {tag}: there is none of that name; {text.visible(hint)}")
    plans = [plan for plan in found.values() if not tags or plan.part in tags]
    if (count := sum(item.is_work for plan in plans for item in plan.items)) > MAX_OPEN_ITEMS:
        raise VnxdError(f"cannot import {count:,} open items at once; split them into {MAX_OPEN_ITEMS:,}s")
    for plan in plans if in_order else ():
        for earlier, later in itertools.pairwise(item for item in plan.items if item.is_work):
            later.follows = [*later.follows, earlier]
    return plans


def import_plans(
    home: Home,
    plans: Sequence[Plan],
    given: Mapping[str, Any],
    *,
    dry_run: bool,
    config: Path | None = None,
    terminal: str | None = None,
    notify: add.Notify,
) -> list[Imported]:
    """Queue a dispatch for each open item that has none yet. `given` has fields for all of them."""
    validator = add.fleet_validator(home, config, terminal, notify)
    if not dry_run:
        home.create()
    with contextlib.nullcontext() if dry_run else files.locked(home.dispatches), Index(home.ledger) as index:
        importer, results = _Importer(home, index, validator, given), []
        for plan in plans:
            try:
                results.append(importer.examine(plan))
            except (BadPlan, BadDispatch) as error:
                raise _refusal(plan.source, error) from None
        contents = {str(it.draft.id): submit.content(it.draft) for each in results for it in each.new}
        _require_room(home, config, len(contents))
        if not dry_run:
            for history in importer.touched:
                history.save(home.imports)
            submit.write_all(home, contents)
    return results


def _refusal(source: str, error: Exception) -> VnxdError:
    name = "standard input" if source == sources.STDIN else source
    return VnxdError(text.visible(f"cannot import {name}: {error}"))


def _require_room(home: Home, config: Path | None, count: int) -> None:
    """Refuse what the daemon would take only a part of."""
    unfinished = len(list(scan.candidates(home.queue)))
    with contextlib.suppress(VnxdError):
        status = ask(home, GetStatus())
        unfinished += len(status.queue) + sum(bool(each.dispatch_id) for each in status.terminals)
    if count and count > (room := settings.load(home.config(config)).limits.queue_depth - unfinished):
        raise VnxdError(
            f"cannot import {count} items: the queue has room for {max(room, 0)}; raise limits.queue_depth"
        )


class _Importer:
    """Compares plans with what has been queued."""

    def __init__(
        self, home: Home, index: Index, validator: DispatchValidator, given: Mapping[str, Any]
    ) -> None:
        self.touched: list[identity.History] = []
        self._home, self._index, self._validator, self._given = home, index, validator, dict(given)
        self._histories: dict[str, identity.History] | None = None
        self._checked = False
        self._chosen: set[str] = set()

    def examine(self, plan: Plan) -> Imported:
        if self._histories is None:
            self._histories = identity.load(self._home.imports)
        history = identity.history_of(plan, self._histories, self._home.root)
        self.touched.append(history)
        plan.name = history.name
        identities = identity.Identities(plan, history)
        ids, result = identities.ids, Imported(plan, notes=list(plan.notes))
        known = self._known({*ids.values(), *identities.gone})
        for item in plan.items:
            if item.state == "deferred" and ids[item] in known:  # Others can wait for its dispatch.
                item.state = "open"
        ordering = Ordering(plan)
        for item in plan.items:
            name, entry = ids[item], history.entries[ids[item]]
            digest = identity.digest(item.title, re.sub(r"\[[xX]\]", "[ ]", item.details))
            if item.is_work and name not in known:
                entry.digest = digest
                doubt = _doubt(item, ordering, identities.lookalikes.get(item), known)
                result.new.append(self._dispatch(drafts.draft(plan, item, ordering, ids), item, bool(doubt)))
                result.notes += [f"{name} is held, as {doubt}."] if doubt else []
                result.notes += self._failed_predecessors(result.new[-1], known)
                continue
            result.skipped[_why_skipped(item)] += 1
            if item.is_work and entry.digest not in ("", digest):
                result.notes.append(
                    f"{name} has changed and is not queued again; `vnxd add` what is new work."
                )
            elif item.state == "finished" and name in known and not self._ending(name):
                result.notes.append(f"{name} is finished in the plan, but not here; `vnxd cancel` it.")
        for name in identities.gone if not plan.tracker and plan.source != sources.STDIN else ():
            if name in known and not self._ending(name):
                result.notes.append(
                    f"{name} is no longer in the plan, but is still to run; `vnxd cancel` it."
                )
        self._chosen.update(str(each.draft.id) for each in result.new)
        return result

    def _known(self, names: set[str]) -> set[str]:
        def is_shared(name: str) -> bool:
            return self._validator.clustered and add.is_shared(self._home, name)

        return submit.taken(self._home, names, is_shared) | (names & self._chosen)

    def _dispatch(self, draft: Draft, item: Item, hold: bool) -> NewDispatch:
        if len(draft.fields.get("after", ())) > fields.MAX_LIST:
            raise BadPlan(
                f"{item.label} waits for over {fields.MAX_LIST} open items; group them under others"
            )
        draft = replace(draft, fields=draft.fields | self._given | ({"hold": True} if hold else {}))
        spec = self._validator.resolve(draft)
        if not self._checked:  # No field that is checked differs from one item to the next.
            self._validator.check(spec)
            self._checked = True
        return NewDispatch(draft, spec, item)

    def _failed_predecessors(self, new: NewDispatch, known: set[str]) -> list[str]:
        return [
            f"{new.draft.id} is after {name} ({ending}), so it fails too; `vnxd retry {name}` runs both."
            for name in new.spec.after
            if name in known and (ending := self._ending(name)) in ("failed", "cancelled")
        ]

    def _ending(self, dispatch_id: str) -> str | None:
        """Return how a dispatch has left this host's queue, if it has."""
        summary = self._index.summary(dispatch_id)
        return summary.state if summary and summary.state in (*ENDED, "shared") else None


def _why_skipped(item: Item) -> str:
    if item.state == "deferred":
        return "deferred" if item.status.startswith("[") else item.status.lower()
    return "imported before" if item.is_work else "grouping others" if item.state == "heading" else "finished"


def _doubt(item: Item, ordering: Ordering, lookalike: str | None, known: set[str]) -> str | None:
    """Say why a person should decide whether an item runs, if one should."""
    if item.state == "unclear":
        return f"its status `{item.status}` says neither that it is to do nor that it is finished"
    for key in ordering.unmet[item]:
        status = next((each.status for each in ordering.by_key.get(key, ())), "not in the plan")
        return f"it depends on {key}, which is {status}"
    for parent in (each for each in ordering.ancestors(item) if each.status.lower() == "deferred"):
        return f"it is a part of {parent.key}, which is deferred"
    return f"it may be {lookalike} in other words" if lookalike in known else None
