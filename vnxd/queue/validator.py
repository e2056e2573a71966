"""Fills in a draft's defaults, and checks that this fleet can run it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec import Struct

from vnxd.core.errors import nearest
from vnxd.core.model.values import Lane, Priority, Stakes
from vnxd.core.reasons import Rejection
from vnxd.core.receipts import ForkPlan
from vnxd.host import git
from vnxd.host.worktrees import bases
from vnxd.queue import forks
from vnxd.queue.fields import BadDispatch, Draft
from vnxd.settings import Settings


class ResolvedFields(Struct, kw_only=True, omit_defaults=True):
    """A dispatch's fields with the defaults filled in. `vnxd parse` prints them in this order."""

    after: list[str]
    group: str | None
    advisory: bool
    metadata: dict[str, Any]
    priority: Priority
    terminal: str | None
    pin: bool
    type: str | None
    stakes: Stakes
    role: str | None
    checks: list[str]
    fixes: int
    lane: Lane
    provider: str | None
    model: str | None
    hold: bool
    fresh: bool
    timeout: float
    retries: int
    shared: bool
    base: str | None
    fork: ForkPlan | None = None
    not_before: str | None = None


@dataclass(frozen=True)
class DispatchValidator:
    """Resolves and checks dispatches against one fleet's defaults, terminals and checks."""

    defaults: Mapping[str, Any]
    terminals: Collection[str]
    checks: Collection[str]
    metrics: Collection[str] = ()
    providers: Collection[str] | None = None
    root: Path | None = None
    clustered: bool = False
    wants_worktrees: bool = True

    @classmethod
    def of(cls, settings: Settings, root: Path | None = None) -> "DispatchValidator":
        metrics = [name for name, check in settings.checks.items() if check.kind == "metric"]
        return cls(
            settings.dispatch.field_defaults,
            settings.names,
            list(settings.checks),
            metrics,
            list(settings.agents),
            root,
            bool(settings.cluster.url),
            settings.fleet.workspace == "worktree"
            or bool(settings.needs_worktrees)
            or (settings.fleet.workspace == "auto" and settings.parallel > 1),
        )

    def resolve(self, draft: Draft) -> ResolvedFields:
        """Fill in the defaults. What the draft says itself beats a default that clashes with it."""
        own = draft.fields
        try:
            plan = forks.plan(own)
        except ValueError as error:
            raise BadDispatch(Rejection.BAD_FORK, str(error)) from None
        given = {"after": [], "group": None, "advisory": False, "metadata": {}, **self.defaults, **own}
        spec = ResolvedFields(fork=plan, **{key: given[key] for key in given if key not in forks.FIELDS})
        if plan:
            spec.timeout = spec.retries = 0
            spec.lane = "spawn" if spec.lane == "session" else spec.lane
        if spec.shared and (bound := "fork" if plan else "group" if spec.group else None):
            if own.get("shared"):
                raise BadDispatch(
                    Rejection.BAD_FIELD, f"shared: a {bound} lives on one machine, so it cannot be shared"
                )
            spec.shared = False
        spec.checks = [name.lower() for name in spec.checks]
        clash = next((key for key in ("terminal", "group") if own.get(key)), None)
        if spec.lane != "session" and clash:
            if "lane" in own:
                raise BadDispatch(
                    Rejection.BAD_FIELD, f"{clash}: the {spec.lane} lane has no standing terminal or session"
                )
            spec.lane = "session"
        if spec.lane != "session":
            spec.terminal = None
        if own.get("pin") and not spec.terminal:
            raise BadDispatch(Rejection.BAD_FIELD, "pin: say which terminal, as in `terminal: T2`")
        spec.pin &= bool(spec.terminal)
        return spec

    def _check_fork(self, plan: ForkPlan) -> None:
        if plan.metric not in self.metrics:
            hint = (
                nearest(plan.metric, self.metrics) if self.metrics else "a dispatch never carries a command"
            )
            detail = f'metric: the settings have no [checks.{plan.metric}] with kind = "metric"; {hint}'
            raise BadDispatch(Rejection.NO_SUCH_CHECK, detail)
        for name in (name for name in plan.providers if self.providers and name not in self.providers):
            raise BadDispatch(
                Rejection.BAD_FORK, f"providers: no terminal is set to run {name}; set one under [terminals]"
            )
        if self.root and not git.commit_of(self.root, "HEAD"):
            raise BadDispatch(
                Rejection.BAD_FORK, "a fork's branches are git worktrees; use a repository with a commit"
            )

    def check_base(self, spec: ResolvedFields, root: Path) -> None:
        """Refuse a `base` that cannot be honoured, as its agent would work in the user's own checkout."""
        if not (base := spec.base) or spec.fork:
            return
        if not git.commit_of(root, "HEAD"):
            raise BadDispatch(Rejection.BAD_FIELD, "base: the project is in no git repository with a commit")
        if not self.wants_worktrees and base != bases.current_branch(root):
            fix = f'switch to {base}, or set fleet.workspace = "worktree"'
            raise BadDispatch(
                Rejection.BAD_FIELD, f"base: the agents work in your checkout, on its branch; {fix}"
            )

    def check(self, spec: ResolvedFields) -> None:
        if spec.shared and not self.clustered:
            raise BadDispatch(
                Rejection.NO_CLUSTER, "shared: there is no shared queue; set cluster.url and cluster.name"
            )
        if self.root and not spec.shared:
            self.check_base(spec, self.root)
        if spec.fork:
            self._check_fork(spec.fork)
        if spec.terminal and spec.terminal not in self.terminals:
            has = ", ".join(self.terminals) or "no standing terminal"
            raise BadDispatch(
                Rejection.NO_SUCH_TERMINAL, f"terminal: the fleet has {has}, but no {spec.terminal}"
            )
        for name in (name for name in spec.checks if name not in self.checks):
            hint = (
                nearest(name, self.checks)
                if self.checks
                else "a dispatch names a check, and never carries a command"
            )
            raise BadDispatch(
                Rejection.NO_SUCH_CHECK, f"checks: the settings have no [checks.{name}]; {hint}"
            )
