"""Running a check, and turning its outcome into a verdict and a receipt."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from vnxd.core import receipts as r
from vnxd.core.decision import About, Decision
from vnxd.core.effects import CheckOutcome, RunCheck
from vnxd.core.model.dispatch import Checking, Dispatch
from vnxd.core.model.policy import Check
from vnxd.core.model.state import State
from vnxd.core.model.terminal import Terminal
from vnxd.core.model.values import CheckKind
from vnxd.core.notation import format_duration
from vnxd.core.reasons import Cause, Reason

_NOT_RUNNABLE = (126, 127)


class Verdict(NamedTuple):
    passed: bool | None
    """None if the check could not tell."""
    why: Reason | None = None
    score: float | None = None


class _RunFields(About):
    check: str
    kind: CheckKind
    reason: Cause | None
    duration_seconds: float
    output_path: str
    exit_status: int | None
    score: float | None
    value: float | None


def judge(check: Check, outcome: CheckOutcome) -> Verdict:
    status, number, said = outcome.exit_status, outcome.number, outcome.last_line
    if outcome.error:
        return Verdict(None, outcome.error)
    if outcome.timed_out:
        # Work that hangs its tests has failed them, but a rule that hangs shows no violation.
        why = Reason(Cause.TIMEOUT, f"it ran past its limit of {format_duration(check.timeout_seconds)}")
        return Verdict(None if check.kind == "rule" else False, why)
    if status is None or status in _NOT_RUNNABLE:
        return Verdict(None, Reason(Cause.CANNOT_RUN, f"it could not run: {said}"))
    failed = Reason(Cause.EXIT_STATUS, f"it exited with {status}" + (f": {said}" if said else ""))
    if not check.prints_number:
        return Verdict(False, failed) if status else Verdict(True)
    if number is None or (check.kind != "metric" and not 0 <= number <= 1):
        if status:
            return Verdict(False, failed)
        wanted = "a number" if check.kind == "metric" else "a number from 0 to 1"
        return Verdict(None, Reason(Cause.NO_NUMBER, f"its last line is not {wanted}: {said!r}"))
    score = None if check.kind == "metric" else number
    if status:
        return Verdict(False, failed, score)
    if score is not None and score < check.pass_score:
        return Verdict(
            False, Reason(Cause.LOW_SCORE, f"it scored {score:g}, under {check.pass_score:g}"), score
        )
    return Verdict(True, score=score)


def run_next(
    decision: Decision, terminal: Terminal, dispatch: Dispatch, checking: Checking, names: Iterable[str]
) -> bool:
    """Run the first of these checks that has no result yet, and return whether there is one."""
    done = {result.check for result in checking.results}
    if (name := next((each for each in names if each not in done), None)) is None:
        return False
    about = decision.about(terminal) | {"session_id": checking.said.session_id}
    if not (check := decision.state.policy.checks.get(name)):
        why, detail = Cause.CANNOT_RUN, "the settings no longer have it"
        decision.record(
            r.CheckError(
                **about,
                check=name,
                kind="quality",
                reason=why,
                detail=detail,
                duration_seconds=0,
                output_path="",
            )
        )
        return True
    base = dispatch.branch.base_commit if dispatch.branch else None
    job = RunCheck(
        check=check,
        terminal=terminal.name,
        ref=checking.seq,
        dispatch_id=dispatch.id,
        base_commit=base,
        protected_commits=protected_commits(decision.state, dispatch),
    )
    if not decision.state.stopping and (outcome := decision.run_job(job)):
        if check.protect and not base and judge(check, outcome).passed:
            detail = f"it passed, but `protect` needs a worktree, and {terminal.name} works in your checkout"
            outcome = replace(outcome, error=Reason(Cause.NO_WORKTREE, detail))
        _record(decision, terminal, about, check, outcome)
    return True


def protected_commits(state: State, dispatch: Dispatch) -> tuple[str, ...]:
    """Return the commits whose protected paths the work must pass with: that at which its branch began.

    For a fork's branch it is the fork's, as a round may start from work that has changed them. Where the
    branch began with conflicts, there is one for each side.
    """
    if dispatch.branch and dispatch.branch.merge and dispatch.branch.merge.versions:
        return dispatch.branch.merge.versions
    parent = state.fleet.dispatches.get(dispatch.parent_id or "")
    if parent and parent.fork and parent.fork.base_commit:
        return (parent.fork.base_commit,)
    return (dispatch.branch.base_commit,) if dispatch.branch else ()


def _record(
    decision: Decision, terminal: Terminal, about: About, check: Check, outcome: CheckOutcome
) -> None:
    passed, why, score = judge(check, outcome)
    detail = why.detail if why else None
    fields = _RunFields(
        **about,
        check=check.name,
        kind=check.kind,
        reason=why.code if why else None,
        duration_seconds=outcome.seconds,
        output_path=outcome.output_path,
        exit_status=outcome.exit_status,
        score=score,
        value=outcome.number if check.kind == "metric" else None,
    )
    if outcome.changed_tests:
        detail = f"it passes only with this work's changes to protected paths; without them {detail}"
        fields["score"] = fields["value"] = None
        decision.record(r.ProtectedTestsFailed(**fields, detail=detail, changed_tests=outcome.changed_tests))
    elif passed is None:
        command = None if fields["reason"] is Cause.NO_WORKTREE else check.command_sha256  # It is not broken.
        decision.record(r.CheckError(**fields, detail=detail, command_sha256=command))
    elif passed:
        alone = terminal.checked_out is not None and not outcome.saw_other_files
        decision.record(r.CheckPassed(**fields, command_sha256=check.command_sha256, on_tree_alone=alone))
    elif check.kind != "rule":
        decision.record(r.CheckFailed(**fields, detail=detail))
    else:
        session = terminal.session
        count = 1 + (session.violations if session and session.id == about["session_id"] else 0)
        forces = check.forces_rotation or count >= decision.state.policy.signals.violations
        detail = (
            f"{about['dispatch_id']} broke the rule {check.name}, violation {count} of its session; {detail}"
        )
        decision.record(
            r.GovernanceViolation(**fields, detail=detail, violations=count, forces_rotation=forces)
        )
