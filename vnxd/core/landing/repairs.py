"""What becomes of a landing that conflicts, or turns the checks red: an agent mends it, or a person must.

A repair is an ordinary dispatch, ahead of other work, while the rest of the queue goes on. Two rules keep
honest work from using up its tries on a branch that moves. Repairs of the same files take turns. And once a
repair has been overtaken by other work, nothing else lands until the next one has.
"""

import re

from vnxd.core import permissions
from vnxd.core import receipts as r
from vnxd.core.decision import Decision
from vnxd.core.dispatch import endings
from vnxd.core.landing import records, repair_work, selection
from vnxd.core.lifecycle import LandingState
from vnxd.core.model.actor import PERSON
from vnxd.core.model.dispatch import Dispatch
from vnxd.core.model.fleet import Fleet
from vnxd.core.model.landing import Landing, Trouble
from vnxd.core.model.policy import Policy
from vnxd.core.model.repair import Repair
from vnxd.core.model.terminal import Terminal
from vnxd.core.model.values import Lane
from vnxd.core.model.words import Words
from vnxd.core.reasons import Cause, Reason

_WORTH_ANOTHER_TRY = (
    Cause.REPORTED_FAILED,
    Cause.CHECK_FAILED,
    Cause.MERGE_UNRESOLVED,
    Cause.NO_RESULT,
    Cause.TIMEOUT,
    Cause.API_ERROR,
    Cause.INTERRUPTED_TOO_OFTEN,
    Cause.DELIVERY_UNKNOWN,
)
"""Any other end of a repair is a person's doing, or needs their decision."""
_NO_WORKTREE = "a repair needs a worker with a worktree (see fleet.workspace)"


def begin(decision: Decision, landing: Landing, trouble: Trouble) -> None:
    """Take a landing that is at fault out of its batch, so that the rest of the queue goes on."""
    policy, (code, detail) = decision.state.policy, (trouble.why.code, trouble.why.detail)
    if landing.repairs >= policy.land.repairs:
        tried = f", after {_tries(landing)}" if landing.repairs else ""
        records.hold(decision, landing, Reason(code, detail + tried), trouble)
    elif not _lane(policy):
        records.hold(decision, landing, Reason(code, f"{detail}, and {_NO_WORKTREE}"), trouble)
    else:
        _request(decision, landing, trouble)


def _tries(landing: Landing) -> str:
    return f"{landing.repairs} repair{'s' * (landing.repairs != 1)}"


def _lane(policy: Policy) -> Lane | None:
    """Choose the lane for repairs. The headless one may be billed differently, so it is never chosen."""
    lanes = {each.lane for each in policy.terminals.values() if each.takes_any_work and each.worktree}
    return "session" if "session" in lanes else "spawn" if "spawn" in lanes else None


def _request(decision: Decision, landing: Landing, trouble: Trouble, words: tuple[Words, ...] = ()) -> None:
    name = re.sub(r"[^A-Za-z0-9._-]", "-", landing.id)[:100]
    decision.record(
        r.LandingRepairRequested(
            **records.subject(landing),
            reason=trouble.why.code,
            detail=trouble.why.detail,
            repair=landing.repairs + 1,
            repair_id=f"{name}.repair-{decision.fleet.seq + 1}",
            onto=trouble.onto,
            conflicts=trouble.conflicts,
            failed_checks=trouble.failed_checks,
            output_path=trouble.output_path,
            words=words,
        )
    )


def _trouble(repair: Repair) -> Trouble:
    request = repair.request
    return Trouble(
        why=request.why,
        onto=repair.onto,
        conflicts=request.conflicts,
        failed_checks=request.failed_checks,
        output_path=request.output_path,
    )


def advance(decision: Decision) -> None:
    """End each repair that cannot go on, act on those that have ended, and open those whose turn it is."""
    fleet, queue = decision.fleet, decision.fleet.merge_queue
    if not (queue.repairers or queue.in_repair):
        return
    for dispatch in [fleet.dispatches[each] for each in queue.repairers]:
        _end_if_stuck(decision, dispatch)
    for landing in [queue.landings[each] for each in queue.in_repair]:
        assert landing.repair
        if landing.repair.outdated:
            detail = "the landed branch was moved by hand, and its repair may hold what was taken off it"
            records.hold(decision, landing, Reason(Cause.MOVED_BY_HAND, detail))
        elif landing.state is LandingState.REPAIRING and landing.repair.closed:
            _conclude(decision, landing, landing.repair, landing.repair.closed)
    for landing in _due(fleet) if not decision.state.stopping else ():
        _open(decision, landing)


def end_held(decision: Decision, terminal: Terminal) -> None:
    """End the repair that has just been held on this terminal, so that its landing is the one ask."""
    dispatch = (
        decision.fleet.dispatches.get(terminal.checked_out.dispatch_id or "")
        if terminal.checked_out
        else None
    )
    if dispatch and dispatch.repair and dispatch.held:
        endings.fail(decision, dispatch, dispatch.held)


def _end_if_stuck(decision: Decision, dispatch: Dispatch) -> None:
    """End a repair that was held before it had a branch, that nothing needs, or that has nowhere to run."""
    terminal = decision.fleet.terminals.get(dispatch.terminal or "")
    if dispatch.held:
        endings.fail(decision, dispatch, dispatch.held)
    elif not decision.fleet.merge_queue.mended_by(dispatch):
        endings.cancel(decision, dispatch, "its landing has left the queue")
    elif terminal and terminal.ready and not terminal.worktree:
        endings.cancel(decision, dispatch, _NO_WORKTREE)
    elif not terminal and _lane(decision.state.policy) != dispatch.spec.lane:
        endings.fail(decision, dispatch, Reason(Cause.WORKSPACE_CHANGED, "the fleet's workers have changed"))


def _conclude(decision: Decision, landing: Landing, repair: Repair, closed: r.RepairClosed) -> None:
    if not closed.reason:
        _hand_back(decision, landing, closed)
    elif closed.reason in _WORTH_ANOTHER_TRY and landing.repairs < decision.state.policy.land.repairs:
        _request(decision, landing, _trouble(repair))
    else:
        detail = f"{repair.request.detail}; {repair.id} did not mend that: {closed.detail or closed.reason}"
        if closed.proposed:
            detail += f"; to land {closed.branch} all the same, run `vnxd release {landing.id} --done`"
        records.hold(decision, landing, Reason(closed.reason, detail), _trouble(repair))


def _hand_back(decision: Decision, landing: Landing, closed: r.RepairClosed) -> None:
    fields, commit = records.subject(landing), closed.commit or ""
    decision.record(r.LandingRepaired(**fields, commit=commit, checks=closed.checks, passed=closed.passed))


def _due(fleet: Fleet) -> list[Landing]:
    """List the landings whose repair may be opened, as none ahead of it has the same file in conflict."""
    queue, taken, due = fleet.merge_queue, set[tuple[str, str]](), []
    leaders = {name: selection.right_of_way(fleet, target) for name, target in queue.targets.items()}
    for landing in map(queue.landings.__getitem__, queue.in_repair):
        assert landing.repair
        files = {(landing.base_branch, path) for path in landing.repair.request.conflicts}
        leader = leaders[landing.base_branch]
        in_turn = leader is landing if leader else taken.isdisjoint(files)
        if in_turn and not landing.repair.opened:
            due.append(landing)
        if selection.is_on_its_way(fleet, landing):
            taken |= files
    return due


def _open(decision: Decision, landing: Landing) -> None:
    policy, repair = decision.state.policy, landing.repair
    assert repair
    target = decision.fleet.merge_queue.targets[landing.base_branch]
    for_landing = (each.name for each in selection.checks_for(policy, target, landing))
    names = (*repair.request.failed_checks, *landing.checks, *for_landing, *target.checks)
    decision.record(
        r.RepairOpened(
            dispatch_id=repair.id,
            landing_id=landing.id,
            claim=repair.id,
            source="",
            title=f"Merge {landing.spec.branch} into {target.branch}",
            body_sha256="",
            priority="P0",
            type="repair",
            checks=repair_work.commands_among(policy, names),
            fixes=policy.land.repair_fixes,
            timeout_seconds=policy.land.repair_timeout_seconds,
            lane=_lane(policy) or "session",
            fresh=repair.earlier_failure is not None,
            base=landing.base_branch,
            words=landing.words,
        )
    )


def has_failed(landing: Landing) -> bool:
    """Say whether the landing's last repair did not succeed, so that another could take up its trouble."""
    repair = landing.repair
    return bool(repair and repair.closed and not repair.succeeded and not repair.outdated)


def _what_next(landing: Landing) -> str:
    return f"run `vnxd land {landing.id}`" if landing.dispatch_id else "`vnxd asks` says what it needs"


def release(decision: Decision, landing: Landing, message: str | None, *, done: bool) -> str | None:
    """Accept a held landing's last repair, or give it one more. Return why that cannot be."""
    repair, verb = landing.repair, "accept" if done else "release"
    if refusal := permissions.refusal(
        decision.actor or PERSON, permissions.Action.LAND, decision.state.policy
    ):
        return refusal
    if landing.state is not LandingState.HELD:
        return f"cannot {verb} {landing.id}: its landing is {landing.state}, not held"
    if not (repair and repair.closed and has_failed(landing)):
        return f"cannot {verb} {landing.id}: only its landing is held; {_what_next(landing)}"
    if done and not repair.closed.proposed:
        return (
            f"cannot accept {landing.id}: {repair.id} left no finished merge; release it for another repair"
        )
    if done:
        _hand_back(decision, landing, repair.closed)
    else:
        question = repair.closed.detail if repair.closed.reason is Cause.BLOCKED else None
        said = Words(
            id=str(decision.fleet.seq + 1),
            kind="release",
            text=message or "",
            question=question,
            actor=decision.actor,
        )
        _request(decision, landing, _trouble(repair), (said,) if message else ())
    return None


def at_work_on(fleet: Fleet, landing_id: str) -> Dispatch | None:
    """Return the open repair of a landing, which gets what a person tells that landing."""
    landing = fleet.merge_queue.landings.get(landing_id)
    return fleet.dispatches.get(landing.repair.id) if landing and landing.repair else None
