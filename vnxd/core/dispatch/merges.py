"""The stages of a dispatch whose agent was left a merge to resolve.

No check runs, and the dispatch cannot complete, until the resolution has no conflict marker and has kept
every side. Markers go back to the agent as a failed check does. A side that is thrown away needs a person.
"""

from vnxd.core import receipts as r
from vnxd.core.decision import Decision
from vnxd.core.effects import ExamineMerge
from vnxd.core.model.dispatch import Checking, Dispatch
from vnxd.core.model.terminal import Terminal
from vnxd.core.reasons import Cause, Reason


def examine(decision: Decision, terminal: Terminal, dispatch: Dispatch, checking: Checking) -> bool:
    """Keep the dispatch back until its resolution is found sound, unless its agent has given up."""
    branch = dispatch.branch
    if not branch or not branch.merge or checking.said.reported == "failed":
        return False
    if may_be_concluded(dispatch):
        return False
    if isinstance(checking.merge, r.MergeRefused):
        _follow_refusal(decision, terminal, dispatch, checking, checking.merge)
        return True
    found = decision.run_job(ExamineMerge(terminal.name, checking.seq, branch.merge))
    about = decision.about(terminal) | {"session_id": checking.said.session_id}
    if isinstance(found, Reason):
        decision.hold(terminal, found)
    elif found and not found.unresolved and (not found.dropped or _is_accepted(dispatch, found.dropped)):
        decision.record(r.MergeResolved(**about, dropped=found.dropped))
    elif found:
        # Until the markers are gone, there is no resolution to judge.
        unresolved, dropped = found.unresolved, () if found.unresolved else found.dropped
        detail = _describe(unresolved, dropped)
        decision.record(r.MergeRefused(**about, detail=detail, unresolved=unresolved, dropped=dropped))
    return True


def may_be_concluded(dispatch: Dispatch) -> bool:
    """Say whether its merge has been examined, and may go on its branch.

    A repair's may even if it has lost a side, for a person to look at: it lands only on their word.
    """
    found = dispatch.checking.merge if dispatch.checking else None
    return isinstance(found, r.MergeResolved) or bool(found and dispatch.repair and not found.unresolved)


def _is_accepted(dispatch: Dispatch, dropped: tuple[r.Dropped, ...]) -> bool:
    """Say whether a person has accepted the work after being told of this very loss."""
    accepted = dispatch.checking is not None and dispatch.checking.said.reason is Cause.ACCEPTED
    return accepted and dispatch.merge_refusal is not None and dispatch.merge_refusal.dropped == dropped


def _describe(unresolved: tuple[str, ...], dropped: tuple[r.Dropped, ...]) -> str:
    if unresolved:
        return f"conflicts are left in {_some(unresolved)}"
    losses = (f"of {each.side} in {_some(each.files)}" for each in dropped)
    return f"its merge throws away the change {', and '.join(losses)}"


def _some(paths: tuple[str, ...]) -> str:
    return ", ".join(paths[:5]) + (f" and {len(paths) - 5} more" if paths[5:] else "")


def _follow_refusal(
    decision: Decision, terminal: Terminal, dispatch: Dispatch, checking: Checking, refusal: r.MergeRefused
) -> None:
    fixes = dispatch.attempt.fixes
    same_session = terminal.ready and terminal.session and terminal.session.id == checking.said.session_id
    if refusal.unresolved and same_session and fixes < dispatch.spec.fixes:
        decision.record(r.FixRequested(**decision.about(terminal), fix=fixes + 1, failed_checks=()))
    else:
        cause = Cause.MERGE_UNRESOLVED if refusal.unresolved else Cause.SIDE_DROPPED
        decision.hold(terminal, Reason(cause, refusal.detail or ""))


def require_concluded(decision: Decision, terminal: Terminal, dispatch: Dispatch, checking: Checking) -> bool:
    """Hold a dispatch whose merge could not be committed, as something changed it after it was examined."""
    unfinished = dispatch.branch is not None and any(each.kind == "merge" for each in dispatch.branch.kept)
    if unfinished and checking.said.reported != "failed":
        decision.hold(terminal, Reason(Cause.MERGE_UNRESOLVED, "conflict markers came back after its checks"))
        return True
    return False
