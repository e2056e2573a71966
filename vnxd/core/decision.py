"""One step's decision in the making: the tools that the rules work with."""

from typing import Any, TypeVar, cast

from vnxd.core import fold
from vnxd.core.dispatch import fencing
from vnxd.core.effects import Effect, FinalMessage, Job
from vnxd.core.model.fleet import Dispatch, Terminal
from vnxd.core.model.state import Pending, State
from vnxd.core.model.values import Instant, Usage
from vnxd.core.receipts import Receipt
from vnxd.core.rotation.signals import context

R = TypeVar("R")
Fields = dict[str, Any]


class Decision:
    def __init__(self, state: State, now: Instant) -> None:
        self.state = state
        self.fleet = state.fleet
        self.now = now
        self.messages: list[FinalMessage] = []
        self.receipts: list[Receipt] = []
        self.effects: list[Effect] = []
        self.wake_at: float | None = None
        """The nearest deadline, on the steady clock."""
        self.refusal: str | None = None
        """Why the person's command was not carried out."""
        self.wanted: set[Job[Any]] = set()
        self.touched: set[str] = set()
        """The terminals whose rules have something new to look at."""

    def record(self, receipt: Receipt) -> None:
        receipt = fencing.stand_in(self.fleet, receipt)
        fold.check(self.fleet, receipt)
        concerned = self.state.backlog.concerned(receipt)
        fold.apply(self.fleet, receipt, self.now.steady, self.now.utc)
        self.state.backlog.refresh(concerned)
        if (dispatch := self.fleet.dispatches.get(receipt.dispatch_id or "")) and dispatch.remains:
            self.state.stranded.add(dispatch.id)
        if receipt.terminal:
            self.touched.add(receipt.terminal)
        self.receipts.append(receipt)

    def due_or_wake(self, deadline: float) -> bool:
        """Whether the deadline has come. If not, the core will be woken for it."""
        if self.now.steady >= deadline:
            return True
        self.wake_at = deadline if self.wake_at is None else min(self.wake_at, deadline)
        return False

    def overdue_or_wake(self, since: float, seconds: float) -> bool:
        """Like `passed`, but time in which the daemon was not there to help does not count."""
        return self.due_or_wake(max(since, self.state.started_at) + seconds)

    def run_job(self, job: Job[R]) -> R | None:
        """The job's result, once it has one. The first call starts it."""
        self.wanted.add(job)
        pending = self.state.jobs.get(job)
        if pending is None or (pending.retry_at is not None and self.due_or_wake(pending.retry_at)):
            self.state.jobs[job] = pending = Pending()
            self.effects.append(cast(Effect, job))
        return cast(R | None, pending.result)

    def about(self, terminal: Terminal, **own: Any) -> Fields:
        """The fields that place a receipt: terminal, session, dispatch, rotation and context."""
        dispatch = self.state.dispatch(terminal)
        gauge = context.gauge(self.state, terminal)
        return {
            "terminal": terminal.name,
            "session_id": terminal.session.id if terminal.session else None,
            "dispatch_id": dispatch.id if dispatch else None,
            "attempt": dispatch.attempt if dispatch else None,
            "rotation_id": terminal.rotation.id if terminal.rotation else None,
            "context_tokens": gauge.tokens,
            "context_used_pct": gauge.used_pct,
        } | own

    def unrecorded(self, terminal: Terminal) -> tuple[Usage, float | None]:
        """What the session has spent that no receipt has yet. The cost is None while unknown."""
        reading, session = self.state.reading(terminal), terminal.session
        if not reading or not session:
            return Usage(), None
        usage = reading.usage - session.usage
        if reading.cost_usd is None:
            return usage, None
        cost_usd = max(0.0, round(reading.cost_usd - session.cost_usd, 6))
        return usage, None if usage.total and not cost_usd else cost_usd

    def metered(self, terminal: Terminal) -> Fields:
        """`about`, plus the spend since the session's last metered receipt."""
        usage, cost_usd = self.unrecorded(terminal)
        reading, dispatch = self.state.reading(terminal), self.state.dispatch(terminal)
        return self.about(terminal) | {
            "token_usage": usage,
            "cost_usd": cost_usd,
            "session_usage": terminal.session.usage + usage if terminal.session else None,
            "dispatch_usage": dispatch.usage + usage if dispatch else None,
            "provider": terminal.provider,
            "model": reading.model if reading else None,
        }

    def ending(self, dispatch: Dispatch, **own: Any) -> Fields:
        """The fields of a receipt that ends an attempt, on a terminal or off one."""
        terminal = self.fleet.terminals.get(dispatch.terminal or "")
        fields: Fields = {"final": True, "reported": None, "verified": None, "score": None}
        fields["type"] = dispatch.spec.type
        if dispatch.started_at is not None:
            fields["duration_seconds"] = round(self.now.steady - dispatch.started_at, 3)
        if branch := dispatch.branch:
            fields |= {"branch": branch.name, "base_commit": branch.base_commit}
            fields |= (
                {} if branch.terminal else {"commit": branch.commit, "diff": branch.diff, "kept": branch.kept}
            )
        if terminal:
            fields["rotate_at_tokens"] = context.gauge(self.state, terminal).rotate_at
            return fields | self.metered(terminal) | {"lane": dispatch.spec.lane} | own
        fields |= {"dispatch_id": dispatch.id, "attempt": dispatch.attempt, "dispatch_usage": dispatch.usage}
        return fields | {"token_usage": Usage(), "cost_usd": 0.0} | own
