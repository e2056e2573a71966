"""From the agent's last word to the ending: the checks, the fixes, the rules and the commit."""

from statistics import fmean

from msgspec import Struct

from vnxd.core import receipts as r
from vnxd.core.decision import Decision
from vnxd.core.dispatch import endings, results, workspace
from vnxd.core.effects import CheckOutcome, RunCheck
from vnxd.core.forks import branches
from vnxd.core.lifecycle import Process
from vnxd.core.model.fleet import Checking, Dispatch, Terminal
from vnxd.core.model.policy import Check
from vnxd.core.model.values import Reason
from vnxd.core.notation import format_duration

_NOT_RUNNABLE = (126, 127)


class Verdict(Struct, frozen=True):
    passed: bool | None
    """None if the check could not tell."""
    why: Reason = Reason("")
    score: float | None = None


def judge(check: Check, outcome: CheckOutcome) -> Verdict:
    status, number, said = outcome.exit_status, outcome.number, outcome.last_line
    if outcome.error:
        return Verdict(None, outcome.error)
    if outcome.timed_out:
        # Work that hangs its tests has failed them, but a rule that hangs shows no violation.
        why = Reason("timeout", f"it ran past its limit of {format_duration(check.timeout_seconds)}")
        return Verdict(None if check.kind == "rule" else False, why)
    if status is None or status in _NOT_RUNNABLE:
        return Verdict(None, Reason("cannot_run", f"it could not run: {said}"))
    failed = Reason("exit_status", f"it exited with {status}" + (f": {said}" if said else ""))
    if not check.prints_number:
        return Verdict(False, failed) if status else Verdict(True)
    if number is None or (check.kind != "metric" and not 0 <= number <= 1):
        if status:
            return Verdict(False, failed)
        wanted = "a number" if check.kind == "metric" else "a number from 0 to 1"
        return Verdict(None, Reason("no_number", f"its last line is not {wanted}: {said!r}"))
    score = None if check.kind == "metric" else number
    if status:
        return Verdict(False, failed, score)
    if score is not None and score < check.pass_score:
        return Verdict(False, Reason("low_score", f"it scored {score:g}, under {check.pass_score:g}"), score)
    return Verdict(True, score=score)


def proceed(decision: Decision, terminal: Terminal) -> None:
    state, dispatch = decision.state, decision.state.dispatch(terminal)
    if not dispatch or not (checking := dispatch.checking):
        return
    if terminal.process is Process.ENDING and terminal.ending and terminal.ending.code == "cancelled":
        return
    if dispatch.fork_id and (checking.scored or not checking.commit):
        return
    done = {result.check for result in checking.results}
    rules = results.rule_checks(state)
    named = [] if checking.said.reported == "failed" else dispatch.spec.checks
    if pending := [name for name in named if name not in done and name not in rules]:
        _run(decision, terminal, dispatch, checking, pending[0])
    elif dispatch.failing and dispatch.fixes < dispatch.spec.fixes:
        _ask_for_fix(decision, terminal, dispatch, checking)
    elif pending := [name for name in rules if name not in done]:
        _run(decision, terminal, dispatch, checking, pending[0])
    elif dispatch.fork_id:
        branches.score(decision, terminal, dispatch, checking)
    elif terminal.checked_out:
        if terminal.process in (Process.STARTING, Process.READY):
            workspace.commit(decision, terminal)
    else:
        _end(decision, dispatch, checking)


def _run(decision: Decision, terminal: Terminal, dispatch: Dispatch, checking: Checking, name: str) -> None:
    fields = decision.about(terminal, session_id=checking.said.session_id, check=name)
    if not (check := decision.state.policy.checks.get(name)):
        fields |= {"reason": "cannot_run", "detail": "the settings no longer have it"}
        decision.record(r.CheckError(**fields, kind="quality", duration_seconds=0, output_path=""))
        return
    base = dispatch.branch.base_commit if dispatch.branch else None
    job = RunCheck(
        check=check, terminal=terminal.name, ref=checking.seq, dispatch_id=dispatch.id, base_commit=base
    )
    if decision.state.stopping or not (outcome := decision.run_job(job)):
        return
    verdict = judge(check, outcome)
    fields |= {
        "reason": verdict.why.code or None,
        "detail": verdict.why.detail or None,
        "kind": check.kind,
        "duration_seconds": outcome.seconds,
        "output_path": outcome.output_path,
        "exit_status": outcome.exit_status,
        "score": verdict.score,
        "value": outcome.number if check.kind == "metric" else None,
    }
    if verdict.passed is None:
        decision.record(r.CheckError(**fields, command_sha256=check.command_sha256))
    elif verdict.passed:
        decision.record(r.CheckPassed(**fields))
    elif check.kind != "rule":
        decision.record(r.CheckFailed(**fields))
    else:
        session = terminal.session
        count = 1 + (session.violations if session and session.id == checking.said.session_id else 0)
        forces = check.forces_rotation or count >= decision.state.policy.signals.violations
        fields["detail"] = (
            f"{dispatch.id} broke the rule {name}, violation {count} of its session; {verdict.why.detail}"
        )
        decision.record(r.GovernanceViolation(**fields, violations=count, forces_rotation=forces))


def _ask_for_fix(decision: Decision, terminal: Terminal, dispatch: Dispatch, checking: Checking) -> None:
    names = tuple(each.check for each in dispatch.failing)
    same = terminal.session is not None and terminal.session.id == checking.said.session_id
    if same and terminal.process is Process.READY:
        decision.record(
            r.FixRequested(**decision.about(terminal), fix=dispatch.fixes + 1, failed_checks=names)
        )
    else:
        detail = f"{', '.join(names)} failed, and the session that could fix it is gone"
        decision.record(
            r.DispatchRequeued(**decision.metered(terminal), reason="checks_failed", detail=detail)
        )


def _end(decision: Decision, dispatch: Dispatch, checking: Checking) -> None:
    said, own = checking.said, [each for each in checking.results if each.kind != "rule"]
    scores = [each.score for each in own if each.score is not None]
    errors = [each.check for each in own if isinstance(each, r.CheckError)]
    failed = tuple(each.check for each in dispatch.failing)
    fields = {
        "session_id": said.session_id,
        "reported": said.reported,
        "verified": False if failed else None if errors or not own else True,
        "score": round(fmean(scores), 6) if scores else None,
        "response_seconds": said.response_seconds,
        "failed_checks": failed,
        "check_errors": tuple(each.check for each in checking.results if isinstance(each, r.CheckError)),
        "broken_rules": tuple(
            each.check for each in checking.results if isinstance(each, r.GovernanceViolation)
        ),
    }
    if said.reported == "failed":
        endings.fail(decision, dispatch, Reason("reported_failed", said.detail or ""), **fields)
    elif failed:
        detail = "; ".join(f"{each.check}: {each.detail}" for each in dispatch.failing)
        endings.fail(decision, dispatch, Reason("check_failed", detail), **fields)
    else:
        fields |= {"detail": said.detail, "context_growth_tokens": said.context_growth_tokens}
        reason = "check_error" if errors else said.reason
        decision.record(r.DispatchCompleted(**decision.ending(dispatch, reason=reason, **fields)))
