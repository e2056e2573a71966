"""Fork-and-flush: one branch works to a fork point, several race from its work, and the best goes on."""

import itertools
from typing import Any

from msgspec.structs import asdict

from vnxd.core import receipts as r
from vnxd.core.decision import Decision
from vnxd.core.dispatch import endings
from vnxd.core.effects import CommitWorkspace, FinalMessage, PublishResult
from vnxd.core.forks import budget
from vnxd.core.lifecycle import DispatchState, Process
from vnxd.core.model import backlog
from vnxd.core.model.fleet import Dispatch, Fork, Terminal
from vnxd.core.model.values import Reason
from vnxd.core.notation import LANE_LETTERS
from vnxd.core.scheduling import scheduler
from vnxd.core.scheduling.eligibility import Eligibility

_INHERITED = (
    *("claim", "source", "title", "body_sha256", "metadata"),
    *("priority", "type", "role", "lane", "advisory", "base"),
)


def advance(decision: Decision) -> None:
    if not decision.fleet.forks:
        return
    roots = scheduler.in_order(decision.fleet.dispatches[each] for each in decision.fleet.forks)
    for root in roots:
        assert root.spec.fork
        if root.fork and (root.state is DispatchState.RUNNING or _cancelled(root.fork)):
            Run(decision, root, root.spec.fork, root.fork).advance()
        elif root.state is DispatchState.QUEUED and _due(decision, root):
            decision.record(r.ForkStarted(dispatch_id=root.id, attempt=root.attempt))


def _cancelled(fork: Fork) -> bool:
    return fork.ending is not None and fork.ending.code == "cancelled"


def _may_spend(decision: Decision) -> bool:
    return not (decision.fleet.paused or decision.fleet.over_budget or decision.state.stopping)


def _due(decision: Decision, root: Dispatch) -> bool:
    if not _may_spend(decision) or not backlog.in_turn(decision.fleet, root):
        return False
    return bool(Eligibility(decision.state, decision.now.steady).candidates(root))


def _awaits_score(branch: Dispatch) -> bool:
    return branch.checking is not None and not branch.checking.scored


def _scored(branch: Dispatch) -> bool:
    return branch.checking is not None and branch.checking.scored


class Run:
    """One look at one fork. It takes the next step that is due, and remembers nothing."""

    def __init__(self, decision: Decision, root: Dispatch, plan: r.ForkPlan, fork: Fork) -> None:
        self._decision, self._state, self._now = decision, decision.state, decision.now.steady
        self._root, self._plan, self._fork = root, plan, fork
        self._own: dict[str, Any] = {"dispatch_id": root.id, "attempt": root.attempt}

    @property
    def _branches(self) -> list[Dispatch]:
        return [self._state.fleet.dispatches[each] for each in self._fork.branches]

    def advance(self) -> None:
        decision, fork = self._decision, self._fork
        for branch in self._branches:
            if why := endings.dismissal(decision, branch):
                endings.cancel(decision, branch, why.detail)
        wanted = [each for each in self._branches if not endings.dismissal(decision, each)]
        if fork.ending:
            self._end(fork.ending)
        elif fork.current_round and fork.unopened:
            self._open(
                fork.unopened[0],
                fork.current_round.commit,
                fork.current_round.branches.index(fork.unopened[0]),
            )
        elif fork.current_round and all(map(_scored, wanted)):
            self._decide(fork.current_round, {each.id for each in wanted})
        elif fork.current_round:
            self._tend(wanted)
        elif not fork.trunk:
            earlier_attempt = self._root.branch.name if self._root.branch else None
            self._open(self._name(fork.round, 0), fork.start or earlier_attempt)
        elif not wanted:
            detail = f"{fork.trunk} could not go on: {fork.standings[fork.trunk].detail}"
            decision.record(r.ForkEnding(**self._own, reason="cut_short", detail=detail))
        elif short := budget.too_short(self._state, wanted[0], self._now):
            decision.record(r.ForkRoundSkipped(**self._own, round=fork.round + 1, detail=short))
        elif _scored(wanted[0]):
            self._go_on(wanted[0])
        else:
            self._tend(wanted)

    def _name(self, round_: int, number: int) -> str:
        root = self._root
        name = f"{root.id}.{f'a{root.attempt}' * (root.attempt > 1)}r{round_}b{number}"
        while name in self._state.fleet.dispatches:
            name += "x"
        return name

    def _open(self, name: str, start: str | None, number: int | None = None) -> None:
        order, providers = self._root.spec, self._plan.providers
        provider = providers[number % len(providers)] if providers and number is not None else order.provider
        usual = Eligibility(self._state, self._now).provider_for(self._root)
        self._decision.record(
            r.ForkBranchOpened(
                **{key: value for key, value in asdict(order).items() if key in _INHERITED},
                dispatch_id=name,
                fork_id=self._root.id,
                round=self._fork.round,
                start=start,
                predecessors=() if self._fork.round else tuple(self._root.after),
                checks=tuple(dict.fromkeys((*order.checks, self._plan.metric))),
                provider=provider,
                model=order.model if provider in (order.provider, usual) else None,
                fresh=True,
            )
        )

    def _tend(self, wanted: list[Dispatch]) -> None:
        """Nothing is scored until the whole round has stopped, and then one branch at a time in the fleet."""
        for branch in wanted:
            if branch.state is DispatchState.QUEUED:
                self._assign(branch)
        whole = len(wanted) == len(self._fork.branches)
        if whole and all(each.checking for each in wanted) and not self._scoring():
            self._snapshot(next(filter(_awaits_score, wanted)))

    def _scoring(self) -> bool:
        """Whether any fork's branch is being scored."""
        placed = filter(None, map(self._state.dispatch, self._state.fleet.terminals.values()))
        return any(each.checking and each.checking.commit and _awaits_score(each) for each in placed)

    def _assign(self, branch: Dispatch) -> None:
        state, lane, eligibility = self._state, branch.spec.lane, Eligibility(self._state, self._now)
        unready = branch.remains or (branch.branch and branch.branch.terminal)
        if (
            unready
            or not _may_spend(self._decision)
            or eligibility.lane_full(lane)
            or eligibility.refusing(branch)
        ):
            return
        names = (f"{LANE_LETTERS[lane]}{number}" for number in itertools.count(1))
        terminals = (state.fleet.terminals.get(name) or Terminal(name=name) for name in names)
        terminal = next(
            each
            for each in terminals
            if each.name not in state.policy.terminals
            and each.process is Process.STOPPED
            and not (each.parent_id or each.dispatch_id or each.checked_out or each.block or each.paused)
        )
        self._decision.record(
            r.DispatchAssigned(
                terminal=terminal.name, dispatch_id=branch.id, attempt=1, lane=lane, reason="fork"
            )
        )

    def _snapshot(self, branch: Dispatch) -> None:
        decision, terminal = self._decision, self._state.fleet.terminals[branch.terminal or ""]
        if not branch.checking or not (out := terminal.checked_out) or terminal.process is Process.ENDING:
            return
        job = CommitWorkspace(
            terminal=terminal.name,
            launch=terminal.launch,
            dispatch_id=branch.id,
            branch=out.branch,
            base_commit=out.base_commit,
            snapshot=branch.checking.seq,
            title=branch.spec.title,
        )
        result = None if self._state.stopping else decision.run_job(job)
        if isinstance(result, Reason) and self._fork.current_round:
            endings.close(decision, branch, result)
        elif isinstance(result, Reason):
            decision.record(
                r.DispatchHeld(**decision.metered(terminal), reason=result.code, detail=result.detail)
            )
        elif result:
            decision.record(
                r.ForkSnapshot(**decision.about(terminal), fork_id=self._root.id, commit=result.commit)
            )

    def _decide(self, contest: r.ForkRoundStarted, alive: set[str]) -> None:
        """Of equal scores the first wins."""
        standings, winner = tuple(self._fork.standings[each] for each in contest.branches), None
        for each in standings:
            if each.dispatch_id in alive and budget.better(self._plan, each.value, winner):
                winner = each
        self._decision.record(
            r.ForkRoundEnded(
                **self._own,
                round=contest.round,
                winner=winner.dispatch_id if winner else None,
                standings=standings,
            )
        )

    def _go_on(self, trunk: Dispatch) -> None:
        decision, state, plan, fork = self._decision, self._state, self._plan, self._fork
        terminal = state.fleet.terminals[trunk.terminal or ""]
        if terminal.process is Process.READY and not state.reading(terminal):
            return
        if not budget.spent(state, trunk, self._now):
            self._resume(terminal, trunk)
        elif fork.round == len(plan.at) or (horizon := budget.horizon(state, trunk, self._now)) <= 0:
            decision.record(r.ForkEnding(**self._own, reason="budget_spent", detail="the budget is spent"))
        else:
            decision.record(
                r.ForkRoundStarted(
                    **self._own,
                    round=fork.round + 1,
                    commit=fork.standings[trunk.id].commit or "",
                    branches=tuple(self._name(fork.round + 1, at + 1) for at in range(plan.branches)),
                    horizon=horizon,
                )
            )

    def _resume(self, terminal: Terminal, trunk: Dispatch) -> None:
        decision, state = self._decision, self._state
        if (
            not _may_spend(decision)
            or terminal.paused
            or Eligibility(state, self._now).lane_full(trunk.spec.lane)
        ):
            return
        session, said = terminal.session, trunk.checking and trunk.checking.said
        same_chat = session and said and session.used and session.id == said.session_id
        if terminal.process is Process.READY and same_chat:
            decision.record(r.ForkResumed(**decision.about(terminal), fork_id=self._root.id))
        elif terminal.process is not Process.ENDING:
            detail = "its chat is gone, so it goes on from a handover"
            decision.record(
                r.DispatchRequeued(**decision.metered(terminal), reason="chat_lost", detail=detail)
            )

    def _end(self, why: Reason) -> None:
        """Whatever ended it, the best result that it ever had gets the dispatch's own git branch."""
        decision, root, fork = self._decision, self._root, self._fork
        if fork.branches or any(each.parent_id == root.id for each in self._state.fleet.terminals.values()):
            return
        fields = decision.ending(root, reason=why.code, lane=root.spec.lane)
        fields["detail"] = self._summary(why)
        if (best := fork.best) and best.commit and fork.base_commit:
            job = PublishResult(root.id, root.attempt, best.commit, fork.base_commit, best.dispatch_id)
            if not (published := decision.run_job(job)):
                return
            fields |= {"commit": best.commit, "base_commit": fork.base_commit, "value": best.value}
            if isinstance(published, Reason):
                fields["branch"] = None
                fields["detail"] += f" It is the commit {best.commit[:12]}, on no branch: {published.detail}"
            else:
                fields |= {"branch": published.branch, "diff": published.diff, "kept": published.kept}
        decision.messages.append(FinalMessage(root.id, fields["detail"]))
        if _cancelled(fork):
            decision.record(r.DispatchCancelled(**fields))
        elif best and (best != fork.baseline or why.code == "budget_spent"):
            fields["verified"] = True
            decision.record(r.DispatchCompleted(**fields))
        else:
            fields["reason"] = why.code if best else "never_scored"
            decision.record(r.DispatchFailed(**fields))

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
