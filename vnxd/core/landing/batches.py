"""Taking one batch through its merges and checks, to a move of the landed branch."""

from vnxd.core import receipts as r
from vnxd.core.decision import Decision
from vnxd.core.dispatch.checks import judge
from vnxd.core.landing import jobs, records, repairs, selection
from vnxd.core.landing.search import Finding, Run, Search, Tree
from vnxd.core.lifecycle import LandingState
from vnxd.core.model.landing import Landing, Target, Trouble, verdict_key
from vnxd.core.model.policy import Check
from vnxd.core.model.state import State
from vnxd.core.reasons import Cause, Reason

_VERDICTS = (Cause.EXIT_STATUS, Cause.LOW_SCORE, Cause.TIMEOUT)
"""The reasons for a failed run that say something about the work."""


def advance(decision: Decision, target: Target) -> None:
    """Do the next thing for the target's batch: merge it, run one check, or act on what was found."""
    landings = {name: decision.fleet.merge_queue.landings[name] for name in target.batch}
    ref = max(each.seq for each in landings.values())
    batch = decision.run_job(
        jobs.BuildBatch(
            base_branch=target.base_branch,
            ref=ref,
            pieces=tuple(_piece(decision.state, target, each) for each in landings.values()),
            squash=decision.state.policy.land.squash,
        )
    )
    if isinstance(batch, Reason):
        for landing in landings.values():
            records.hold(decision, landing, batch)
    elif batch:
        _Trial(decision, target, landings, batch, ref).advance()


def _piece(state: State, target: Target, landing: Landing) -> jobs.Piece:
    spec = landing.spec
    return jobs.Piece(
        landing_id=landing.id,
        dispatch_id=landing.dispatch_id,
        title=spec.title,
        commit=landing.commit,
        branch=None if spec.approved or not landing.dispatch_id else spec.branch,
        after=selection.predecessors(state.fleet, landing),
        base_commit=spec.base_commit,
        protect=tuple(selection.unguarded_paths(state.policy, target, landing)),
    )


def complete_moved(decision: Decision, target: Target) -> None:
    """Record as landed all that the target's move takes in."""
    assert target.move
    move, landings = target.move.receipt, decision.fleet.merge_queue.landings
    for name in move.landing_ids:
        if name in target.batch:
            decision.record(r.LandingCompleted(**records.subject(landings[name]), commit=move.commit))


class _Trial:
    """A batch whose merges are made."""

    def __init__(
        self, decision: Decision, target: Target, landings: dict[str, Landing], batch: jobs.Batch, ref: int
    ) -> None:
        self._decision, self._target, self._batch, self._ref = decision, target, batch, ref
        self._landings = landings
        self._merged = [landings[each.landing_id] for each in batch.candidates]
        self._line = [self._tree(batch.onto, batch.onto_tree, [])]
        checks: dict[str, Check] = {}
        for candidate, landing in zip(batch.candidates, self._merged, strict=True):
            checks |= {each.name: each for each in self._checks(landing)}
            self._line.append(self._tree(candidate.commit, candidate.tree, list(checks.values())))

    def _checks(self, landing: Landing) -> list[Check]:
        return selection.checks_for(self._decision.state.policy, self._target, landing)

    def _tree(self, commit: str, tree: str, checks: list[Check]) -> Tree:
        same = (self._landings[each.landing_id] for each in self._batch.candidates if each.own_tree == tree)
        return Tree(commit, tree, checks, [command for landing in same for command in landing.passed])

    def advance(self) -> None:
        if self._batch.tips.landed != self._target.tip:
            self._requeue_the_rest()
        elif isinstance(found := self._search(), Run):
            self._run(found)
        elif not found.green:
            self._conclude(found)
        # The checks may have taken long, and the user may have touched the branch meanwhile.
        elif tips := self._decision.run_job(jobs.ReadTips(self._target.base_branch, (self._ref, -1))):
            if tips.landed == self._target.tip and not tips.obstacle:
                self._conclude(found)
            else:
                self._requeue_the_rest()

    def _search(self) -> Run | Finding:
        """Search the batch. Before the user's own commits are blamed for a merge, they are tried alone."""
        search = Search(self._decision.fleet.merge_queue.verdicts, self._line[0], self._line[1:])
        found = search.next()
        if isinstance(found, Run) or not found.failure or found.red_base:
            return found
        culprit = self._merged[found.green]
        if culprit.dispatch_id or culprit.repairs:
            return found
        alone = Tree(culprit.commit, self._batch.candidates[found.green].own_tree)
        failed = found.failure.command_sha256
        check = next(each for each in self._line[found.green + 1].checks if each.command_sha256 == failed)
        trouble = search.confirm(alone, check)
        if isinstance(trouble, Run):
            return trouble
        return Finding(found.green, trouble, red_base=True) if trouble else found

    def _run(self, run: Run) -> None:
        (commit, tree, *_), check = run.on, run.check
        held = self._merged[: self._line.index(run.on)] if run.on in self._line else []
        ids = tuple(each.dispatch_id for each in held if each.dispatch_id)
        job = jobs.CheckCommit(
            dispatch_id=ids[-1] if ids else None,
            check=check,
            commit=commit,
            tree=tree,
            onto=self._batch.onto,
            ref=self._ref,
            failures=run.failures,
        )
        if not (outcome := self._decision.run_job(job)):
            return
        passed, why, _ = judge(check, outcome)
        earlier = self._decision.fleet.merge_queue.verdicts.get(verdict_key(tree, check.command_sha256))
        failed_before = bool(earlier and earlier.last_failure and earlier.last_failure.reason in _VERDICTS)
        self._decision.record(
            r.LandingChecked(
                base_branch=self._target.base_branch,
                check=check.name,
                command_sha256=check.command_sha256,
                commit=commit,
                tree=tree,
                passed=bool(passed),
                reason=why.code if why else None,
                detail=why.detail if why else None,
                dispatch_ids=ids,
                duration_seconds=outcome.seconds,
                output_path=outcome.output_path,
                flaky=bool(passed) and failed_before,
            )
        )

    def _conclude(self, found: Finding) -> None:
        """Land what is green, take out what is at fault, and put the rest back in the queue."""
        top = self._line[found.green]
        if found.green:
            self._land(top, self._merged[: found.green])
        if found.failure and found.red_base:
            self._stop(found.failure, top.commit if found.green else self._target.tip)
        elif found.failure:
            self._blame(self._merged[found.green], found.failure, top.commit)
        for misfit in self._batch.misfits:
            landing = self._landings[misfit.landing_id]
            if misfit.behind_others or landing.state is not LandingState.CHECKING:
                continue
            if misfit.why.code is not Cause.MERGE_CONFLICT:
                records.hold(self._decision, landing, misfit.why)
            elif not found.green:  # Otherwise the tip has moved on, and it is merged again with the new one.
                trouble = Trouble(why=misfit.why, onto=top.commit, conflicts=misfit.conflicts)
                repairs.begin(self._decision, landing, trouble)
        self._requeue_the_rest()

    def _blame(self, landing: Landing, failure: r.LandingChecked, onto: str) -> None:
        """Have the landing repaired. If the check could not run, no agent is paid to guess why."""
        judged = failure.reason in _VERDICTS
        what = "fails" if judged else "gives no verdict"
        detail = f"{failure.check} {what} once it is merged into {self._target.branch}: {failure.detail}"
        why = Reason(Cause.CHECK_FAILED if judged else Cause.CHECK_ERROR, detail)
        trouble = Trouble(why=why, onto=onto, failed_checks=(failure.check,), output_path=failure.output_path)
        if judged:
            repairs.begin(self._decision, landing, trouble)
        else:
            records.hold(self._decision, landing, why, trouble)

    def _land(self, top: Tree, landings: list[Landing]) -> None:
        if top.commit == self._target.tip:
            for landing in landings:
                fields = records.subject(landing)
                self._decision.record(
                    r.LandingCompleted(**fields, commit=top.commit, reason=Cause.NO_CHANGES)
                )
            return
        self._decision.record(
            r.LandedBranchMoving(
                base_branch=self._target.base_branch,
                previous=self._target.tip,
                commit=top.commit,
                tree=top.tree,
                landing_ids=tuple(each.id for each in landings),
                checks={each.name: each.command_sha256 for each in top.checks},
            )
        )
        complete_moved(self._decision, self._target)

    def _stop(self, failure: r.LandingChecked, tip: str | None) -> None:
        """Set aside what needs the red check, until the base or the landed branch changes."""
        target, base = self._target, self._batch.tips.base
        where = target.branch if tip and failure.tree in {each.tree for each in self._line} else None
        red = target.base_branch if failure.commit == base else where or target.base_branch
        detail = f"{failure.check} fails on {red} itself: {failure.detail} (see {failure.output_path})"
        if not target.stop:
            self._decision.record(
                r.LandingStopped(
                    base_branch=target.base_branch,
                    reason=Cause.RED_BASE,
                    detail=detail,
                    base_commit=base,
                    tip=tip,
                )
            )
        rest = [self._landings[name] for name in target.batch]
        needing = [
            each
            for each in rest
            if any(check.command_sha256 == failure.command_sha256 for check in self._checks(each))
        ]
        alone = sum(each.dispatch_id is not None for each in rest) == 1
        for landing in needing if needing and all(each.dispatch_id for each in needing) else rest:
            if alone or not selection.may_mend(target, landing):
                records.requeue(self._decision, landing, Reason(Cause.RED_BASE, detail))

    def _requeue_the_rest(self) -> None:
        for name in list(self._target.batch):
            records.requeue(self._decision, self._landings[name])
