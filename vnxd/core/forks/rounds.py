"""A fork's course: one branch works to a fork point, several race from its work, and the best goes on."""

from vnxd.core import receipts as r
from vnxd.core.decision import Decision, subject
from vnxd.core.dispatch import endings, workspace
from vnxd.core.effects import FinalMessage, PublishResult
from vnxd.core.forks import branches, budget
from vnxd.core.lifecycle import DispatchState, Process
from vnxd.core.model import backlog, not_before
from vnxd.core.model.dispatch import Dispatch, Fork
from vnxd.core.model.state import State
from vnxd.core.model.terminal import Terminal
from vnxd.core.reasons import Cause, Placing, Reason
from vnxd.core.scheduling import scheduler
from vnxd.core.scheduling.eligibility import Eligibility


def advance(decision: Decision) -> None:
    """Start each fork whose turn has come, and take the next step of each that runs."""
    parents = (decision.fleet.dispatches[each] for each in decision.fleet.parents)
    for parent in scheduler.in_order(decision.state, parents):
        assert parent.spec.fork
        if parent.fork and (parent.state is DispatchState.RUNNING or _cancelled(parent.fork)):
            _ForkStep(decision, parent, parent.spec.fork, parent.fork).take()
        elif parent.state is DispatchState.QUEUED and _may_start(decision, parent):
            decision.record(r.ForkStarted(**subject(parent)))


def cancel(decision: Decision, dispatch: Dispatch) -> bool:
    """Have a fork close its branches and end as cancelled. Return False for all but a started fork."""
    if dispatch.fork and not _cancelled(dispatch.fork):
        detail = f"{decision.actor} cancelled it"
        decision.record(r.ForkEnding(**subject(dispatch), reason=Cause.CANCELLED, detail=detail))
    return dispatch.fork is not None


def progress(state: State, dispatch: Dispatch, now: float) -> str | None:
    """Say how far a fork has come. Return None for all but a started fork."""
    if not (plan := dispatch.spec.fork) or not (fork := dispatch.fork):
        return None
    between_rounds = "closing" if fork.ending else "working"
    stage = f"round {fork.round} of {len(plan.at)}" if fork.current_round else between_rounds
    used = int(100 * budget.total_used(state, fork, now) / plan.budget)
    best = f"the best {plan.metric} is {fork.best.value:.10g}" if fork.best else "no score yet"
    return f"{stage}; {used}% of its budget is spent; {best}"


def _cancelled(fork: Fork) -> bool:
    return fork.ending is not None and fork.ending.code is Cause.CANCELLED


def _may_start(decision: Decision, parent: Dispatch) -> bool:
    if not decision.state.may_start_work or not backlog.in_turn(decision.fleet, parent):
        return False
    if not_before.wait(parent.spec.not_before, decision.now.utc):
        return False
    return bool(Eligibility(decision.state, decision.now.steady).candidates(parent))


def _awaits_score(branch: Dispatch) -> bool:
    return branch.checking is not None and not branch.checking.judged


def _scored(branch: Dispatch) -> bool:
    return branch.checking is not None and branch.checking.judged


class _ForkStep:
    """The next step of one running fork."""

    def __init__(self, decision: Decision, parent: Dispatch, plan: r.ForkPlan, fork: Fork) -> None:
        self._decision, self._state, self._now = decision, decision.state, decision.now.steady
        self._parent, self._plan, self._fork = parent, plan, fork
        self._subject = subject(parent)

    @property
    def _branches(self) -> list[Dispatch]:
        return [self._state.fleet.dispatches[each] for each in self._fork.branches]

    def take(self) -> None:
        decision, fork, race = self._decision, self._fork, self._fork.current_round
        for branch in self._branches:
            if why := branches.dismissal(self._state, branch):
                endings.cancel(decision, branch, why.detail)
        wanted = [each for each in self._branches if not branches.dismissal(self._state, each)]
        if fork.ending:
            self._end(fork.ending)
        elif race and fork.unopened:
            self._open(fork.unopened[0], race.commit, race.branches.index(fork.unopened[0]))
        elif race and all(map(_scored, wanted)):
            self._pick_winner(race, {each.id for each in wanted})
        elif race:
            self._run_and_score(wanted)
        elif not fork.trunk:
            earlier_attempt = self._parent.branch.name if self._parent.branch else None
            self._open(self._name(fork.round, 0), fork.start or earlier_attempt)
        elif not wanted:
            self._stop(Cause.CUT_SHORT, f"{fork.trunk} could not go on: {fork.scores[fork.trunk].detail}")
        elif short := budget.too_short(self._state, wanted[0], self._now):
            decision.record(r.ForkRoundSkipped(**self._subject, round=fork.round + 1, detail=short))
        elif _scored(wanted[0]):
            self._follow_trunk(wanted[0])
        else:
            self._run_and_score(wanted)

    def _stop(self, cause: Cause, detail: str) -> None:
        self._decision.record(r.ForkEnding(**self._subject, reason=cause, detail=detail))

    def _name(self, round_: int, number: int) -> str:
        attempt = self._parent.attempt.number
        name = f"{self._parent.id}.{f'a{attempt}' * (attempt > 1)}r{round_}b{number}"
        while name in self._state.fleet.dispatches:
            name += "x"
        return name

    def _open(self, name: str, start: str | None, number: int | None = None) -> None:
        spec, providers = self._parent.spec, self._plan.providers
        provider = providers[number % len(providers)] if providers and number is not None else spec.provider
        usual = Eligibility(self._state, self._now).provider_for(self._parent)
        self._decision.record(
            r.ForkBranchOpened(
                dispatch_id=name,
                fork_id=self._parent.id,
                round=self._fork.round,
                start=start,
                predecessors=() if self._fork.round else tuple(self._parent.after),
                checks=tuple(dict.fromkeys((*spec.checks, self._plan.metric))),
                provider=provider,
                model=spec.model if provider in (spec.provider, usual) else None,
                fresh=True,
                claim=spec.claim,
                source=spec.source,
                title=spec.title,
                body_sha256=spec.body_sha256,
                metadata=spec.metadata,
                priority=spec.priority,
                type=spec.type,
                role=spec.role,
                lane=spec.lane,
                advisory=spec.advisory,
                base=spec.base,
            )
        )

    def _run_and_score(self, wanted: list[Dispatch]) -> None:
        """Place the branches. Once all have stopped, score them, one at a time in the whole fleet."""
        for branch in wanted:
            scheduler.place_child(self._decision, branch, Placing.FORK)
        whole = len(wanted) == len(self._fork.branches)
        if whole and all(each.checking for each in wanted) and not self._any_being_scored():
            self._snapshot(next(filter(_awaits_score, wanted)))

    def _any_being_scored(self) -> bool:
        placed = filter(None, map(self._state.dispatch, self._state.fleet.terminals.values()))
        return any(each.checking and each.checking.commit and _awaits_score(each) for each in placed)

    def _snapshot(self, branch: Dispatch) -> None:
        decision, terminal = self._decision, self._state.fleet.terminals[branch.terminal or ""]
        if not branch.checking or not terminal.checked_out or terminal.process is Process.ENDING:
            return
        job = workspace.commit_job(self._state, terminal, snapshot=branch.checking.seq)
        result = None if self._state.stopping else decision.run_job(job)
        if isinstance(result, Reason) and self._fork.current_round:
            branches.close(decision, branch, result)
        elif isinstance(result, Reason):
            decision.hold(terminal, result)
        elif result:
            fields = decision.about(terminal)
            decision.record(r.ForkSnapshot(**fields, fork_id=self._parent.id, commit=result.commit))

    def _pick_winner(self, race: r.ForkRoundStarted, alive: set[str]) -> None:
        """End the round. Of equal scores the first wins."""
        scores, best = tuple(self._fork.scores[each] for each in race.branches), None
        for each in scores:
            if each.dispatch_id in alive and budget.better(self._plan, each.value, best):
                best = each
        winner = best.dispatch_id if best else None
        self._decision.record(
            r.ForkRoundEnded(**self._subject, round=race.round, winner=winner, standings=scores)
        )

    def _follow_trunk(self, trunk: Dispatch) -> None:
        """Send a scored trunk on while it has budget, and after that start the next round or end the fork."""
        decision, state, plan, fork = self._decision, self._state, self._plan, self._fork
        terminal = state.fleet.terminals[trunk.terminal or ""]
        if terminal.ready and not state.reading(terminal):
            return
        if not budget.spent(state, trunk, self._now):
            self._resume(terminal, trunk)
        elif fork.round == len(plan.at) or (horizon := budget.horizon(state, trunk, self._now)) <= 0:
            self._stop(Cause.BUDGET_SPENT, "the budget is spent")
        else:
            decision.record(
                r.ForkRoundStarted(
                    **self._subject,
                    round=fork.round + 1,
                    commit=fork.scores[trunk.id].commit or "",
                    branches=tuple(self._name(fork.round + 1, at + 1) for at in range(plan.branches)),
                    horizon=horizon,
                )
            )

    def _resume(self, terminal: Terminal, trunk: Dispatch) -> None:
        decision, state, lane = self._decision, self._state, trunk.spec.lane
        if not state.may_start_work or terminal.paused or Eligibility(state, self._now).lane_full(lane):
            return
        session, said = terminal.session, trunk.checking and trunk.checking.said
        if terminal.ready and session and said and session.used and session.id == said.session_id:
            decision.record(r.ForkResumed(**decision.about(terminal), fork_id=self._parent.id))
        elif terminal.process is not Process.ENDING:
            detail = "its chat is gone, so it goes on from a handover"
            decision.requeue(terminal, Reason(Cause.CHAT_LOST, detail))

    def _end(self, why: Reason) -> None:
        """End the dispatch once its branches are gone. The best result it ever had gets its git branch."""
        decision, parent, fork = self._decision, self._parent, self._fork
        if fork.branches or any(each.parent_id == parent.id for each in self._state.fleet.terminals.values()):
            return
        ending, detail = endings.fields(decision, parent) | {"lane": parent.spec.lane}, self._summary(why)
        if (best := fork.best) and best.commit and (base := fork.base_commit):
            job = PublishResult(parent.id, parent.attempt.number, best.commit, base, best.dispatch_id)
            if not (published := decision.run_job(job)):
                return
            ending |= {"commit": best.commit, "base_commit": base, "value": best.value, "branch": None}
            if isinstance(published, Reason):
                detail += f" It is the commit {best.commit[:12]}, on no branch: {published.detail}"
            else:
                ending |= {"branch": published.branch, "diff": published.diff, "kept": published.kept}
        decision.messages.append(FinalMessage(parent.id, detail))
        if _cancelled(fork):
            decision.record(r.DispatchCancelled(**ending, final=True, reason=why.code, detail=detail))
        elif best and (best != fork.baseline or why.code is Cause.BUDGET_SPENT):
            if self._state.policy.reviews(parent.spec.checks):
                detail += " It is not verified, as a fork's result is not reviewed."
            else:
                ending["verified"] = True
            decision.record(r.DispatchCompleted(**ending, final=True, reason=why.code, detail=detail))
        else:
            cause = why.code if best else Cause.NEVER_SCORED
            decision.record(r.DispatchFailed(**ending, final=True, reason=cause, detail=detail))

    def _summary(self, why: Reason) -> str:
        best, baseline, metric = self._fork.best, self._fork.baseline, self._plan.metric
        if not best:
            return f"Nothing got a score from {metric}, and {why.detail}."
        if best == baseline:
            return f"Nothing beat the {metric} of {best.value:.10g} that it started with, and {why.detail}."
        start = (
            f", from {baseline.value:.10g} at the start" if baseline and baseline.value is not None else ""
        )
        return f"The best {metric} is {best.value:.10g}{start}, by {best.dispatch_id}; {why.detail}."
