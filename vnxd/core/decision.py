"""The result of one step, and the calls with which rules add to it."""

from typing import Any, TypedDict, TypeVar, cast

from msgspec.structs import replace

from vnxd.core import fold
from vnxd.core import receipts as r
from vnxd.core.dispatch import fencing
from vnxd.core.effects import Effect, FinalMessage, Job, LongText
from vnxd.core.lifecycle import Process
from vnxd.core.model.actor import Actor
from vnxd.core.model.dispatch import Dispatch
from vnxd.core.model.state import JobProgress, State
from vnxd.core.model.terminal import Terminal
from vnxd.core.model.values import Instant, Reported, Usage
from vnxd.core.reasons import Cause, Reason, RotationCause
from vnxd.core.rotation.signals import context
from vnxd.core.terminal import spending

R = TypeVar("R")


class Subject(TypedDict):
    """The fields of a receipt that name its dispatch."""

    dispatch_id: str | None
    attempt: int | None


class Place(Subject):
    terminal: str | None
    session_id: str | None
    context_tokens: int | None
    context_used_pct: float | None


class About(Place):
    rotation_id: str | None


class Metering(About):
    token_usage: Usage
    cost_usd: float | None
    session_usage: Usage | None
    dispatch_usage: Usage | None
    provider: str | None
    model: str | None


def subject(dispatch: Dispatch | None) -> Subject:
    return Subject(
        dispatch_id=dispatch.id if dispatch else None, attempt=dispatch.attempt.number if dispatch else None
    )


class Decision:
    """The receipts to write, and the effects to run after them."""

    def __init__(self, state: State, now: Instant) -> None:
        self.state = state
        self.fleet = state.fleet
        self.now = now
        self.messages: list[FinalMessage] = []
        self.long_texts: list[LongText] = []
        self.instructions: dict[str, str] = {}
        """The new texts of edited dispatches, to be stored before the receipts."""
        self.receipts: list[r.Receipt] = []
        self.effects: list[Effect] = []
        self.wake_at: float | None = None
        """The nearest deadline, on the steady clock."""
        self.refusal: str | None = None
        """Why the command was not carried out."""
        self.actor: Actor | None = None
        """Whose command is being carried out just now."""
        self.wanted_jobs: set[Job[Any]] = set()
        self.touched: set[str] = set()
        """The terminals whose rules have something new to look at."""

    def record(self, receipt: r.Receipt) -> None:
        """Check a receipt against the lifecycles, and apply it to the state at once."""
        if actor := receipt.actor or self.actor or self._earlier_actor(receipt):
            receipt = replace(receipt, actor=actor)
        receipt = fencing.substitute(self.fleet, receipt)
        if isinstance(receipt, r.DispatchCompleted) and receipt.commit and self.state.policy.land.auto:
            receipt = replace(receipt, lands=True)
        fold.check(self.fleet, receipt)
        affected = self.state.backlog.affected_by(receipt)
        before = self.fleet.dispatches.get(receipt.dispatch_id or "")
        fold.apply(self.fleet, receipt, self.now.steady, self.now.utc)
        self.state.backlog.refresh(affected)
        dispatch = self.fleet.dispatches.get(receipt.dispatch_id or "")
        if dispatch and dispatch.attempt.interrupted_session:
            self.state.needs_handover.add(dispatch.id)
        if not dispatch and before and before.branch and before.branch.terminal:
            self.touched.add(before.branch.terminal)  # It has yet to commit what this dispatch has left.
        if receipt.terminal:
            self.touched.add(receipt.terminal)
        if isinstance(receipt, r.ReviewClosed | r.TerminalStopped | r.TerminalDown):
            self.touched.update(self._awaiting_verdicts())
        self.receipts.append(receipt)

    def _awaiting_verdicts(self) -> list[str]:
        """List the terminals whose dispatch has its verdict, and waits only for its reviewer to end."""
        placed = ((name, self.state.dispatch(each)) for name, each in self.fleet.terminals.items())
        return [name for name, each in placed if each and each.checking and each.checking.verdict]

    def _earlier_actor(self, receipt: r.Receipt) -> Actor | None:
        """Return whose earlier command this follows from: an agent's end, a rotation or a fork's cancel."""
        terminal = self.fleet.terminals.get(receipt.terminal or "")
        if terminal and terminal.process is Process.ENDING and not isinstance(receipt, r.DispatchSpec):
            return terminal.ended_by
        if terminal and receipt.reason is RotationCause.MANUAL:
            return terminal.rotation_requested_by
        dispatch = self.fleet.dispatches.get(receipt.dispatch_id or "")
        parent = dispatch and self.fleet.dispatches.get(dispatch.parent_id or dispatch.id)
        return parent.fork.ended_by if parent and parent.fork else None

    def end_agent(
        self, terminal: Terminal, cause: Cause, detail: str | None = None, actor: Actor | None = None
    ) -> None:
        """Have the terminal's process ended. `reasons.AGENT_ENDS` says what follows."""
        self.record(r.TerminalEnding(**self.about(terminal), reason=cause, detail=detail, actor=actor))

    def hold(
        self, terminal: Terminal, why: Reason, reported: Reported | None = None, question: str | None = None
    ) -> None:
        """Take the terminal's dispatch off it, to wait for a person."""
        self.record(
            r.DispatchHeld(
                **self.metered(terminal),
                reason=why.code,
                detail=why.detail,
                reported=reported,
                question=question,
            )
        )

    def requeue(self, terminal: Terminal, why: Reason, *, interrupted: bool = False) -> None:
        """Take the terminal's dispatch off it, to wait for any terminal."""
        fields, detail = self.metered(terminal), why.detail or None
        self.record(r.DispatchRequeued(**fields, reason=why.code, detail=detail, interrupted=interrupted))

    def due_or_wake(self, deadline: float) -> bool:
        """Return whether the deadline has come. If it has not, the core is woken when it does."""
        if self.now.steady >= deadline:
            return True
        self.wake_at = deadline if self.wake_at is None else min(self.wake_at, deadline)
        return False

    def overdue_or_wake(self, since: float, seconds: float) -> bool:
        """Do as `due_or_wake`, but count no time from before this daemon started."""
        return self.due_or_wake(max(since, self.state.started_at) + seconds)

    def run_job(self, job: Job[R]) -> R | None:
        """Start the job, unless it is under way, and return its result once it has one."""
        self.wanted_jobs.add(job)
        progress = self.state.jobs.get(job)
        if progress is None or (progress.retry_at is not None and self.due_or_wake(progress.retry_at)):
            self.state.jobs[job] = progress = JobProgress()
            self.effects.append(cast(Effect, job))
        return cast(R | None, progress.result)

    def place(self, terminal: Terminal, *, with_session: bool = True) -> Place:
        """Build the fields that say where a receipt happened: terminal, dispatch, session and context."""
        session = terminal.session if with_session else None
        gauge = context.gauge(self.state, terminal) if session else context.Gauge()
        return Place(
            **subject(self.state.dispatch(terminal)),
            terminal=terminal.name,
            session_id=session.id if session else None,
            context_tokens=gauge.tokens,
            context_used_pct=gauge.used_pct,
        )

    def about(self, terminal: Terminal, *, with_session: bool = True) -> About:
        """Build the fields of `place`, and the id of any rotation under way."""
        rotation_id = terminal.rotation.id if terminal.rotation else None
        return About(**self.place(terminal, with_session=with_session), rotation_id=rotation_id)

    def metered(self, terminal: Terminal) -> Metering:
        """Build the fields of `about`, and the spend since the session's last metered receipt."""
        usage, cost_usd = spending.since_last_receipt(self.state, terminal)
        reading, dispatch = self.state.reading(terminal), self.state.dispatch(terminal)
        return Metering(
            **self.about(terminal),
            token_usage=usage,
            cost_usd=cost_usd,
            session_usage=terminal.session.usage + usage if terminal.session else None,
            dispatch_usage=dispatch.usage + usage if dispatch else None,
            provider=terminal.provider,
            model=reading.model if reading else None,
        )

    def metered_dispatch(self, dispatch: Dispatch) -> Metering:
        """Build the fields of `metered` for a dispatch. Off a terminal it has no spend to add."""
        if terminal := self.fleet.terminals.get(dispatch.terminal or ""):
            return self.metered(terminal)
        return Metering(
            **subject(dispatch),
            terminal=None,
            session_id=None,
            context_tokens=None,
            context_used_pct=None,
            rotation_id=None,
            token_usage=Usage(),
            cost_usd=0.0,
            session_usage=None,
            dispatch_usage=dispatch.usage,
            provider=None,
            model=None,
        )
