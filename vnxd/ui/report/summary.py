"""The sentences that the report opens with. They say what was seen, and never why."""

from vnxd.core.model.values import ORCHESTRATOR
from vnxd.insight.report import Statistics
from vnxd.insight.report.attention import ONGOING, Concern
from vnxd.insight.report.events import lane_of
from vnxd.insight.report.measures import Difference
from vnxd.ui.report import trial, words
from vnxd.ui.report.words import count

_CONCERNS = {
    "terminal_down": ("terminal is down", "terminals are down", "vnxd restart"),
    "ask_opened": ("ask waits for your answer", "asks wait for your answer", "vnxd asks"),
    "landing_stopped": ("merge queue has stopped", "merge queues have stopped", "vnxd status"),
    "landing_held": ("landing is held for you", "landings are held for you", "vnxd asks"),
    "loop_detected": ("dispatch was found in a loop", "dispatches were found in a loop", "vnxd show"),
    "terminal_waiting": ("terminal waits for you", "terminals wait for you", "vnxd attach"),
    "dispatch_held": ("dispatch is held for you", "dispatches are held for you", "vnxd release"),
    "terminal_limited": ("terminal waits for its provider", "terminals wait for their provider", ""),
    "ledger_damage_accepted": ("gap in the ledger was accepted", "gaps in the ledger were accepted", ""),
    "budget_exceeded": ("budget overrun", "budget overruns", "vnxd usage"),
    "dispatch_failed": ("dispatch failed", "dispatches failed", "vnxd show"),
    "rotation_failed": ("rotation failed", "rotations failed", ""),
    "governance_violation": ("rule violation", "rule violations", ""),
    "dispatch_rejected": ("queue file was rejected", "queue files were rejected", ""),
    "check_error": ("check gave no verdict", "checks gave no verdict", ""),
    "protected_tests_failed": (
        "check passed only with changed tests",
        "checks passed only with changed tests",
        "vnxd show",
    ),
    "terminal_crashed": ("agent crash", "agent crashes", ""),
    "handover_fallback": ("fallback handover", "fallback handovers", ""),
    "context_unknown": ("session could not be measured", "sessions could not be measured", "vnxd doctor"),
    "context_compacted": ("compaction by the agent's CLI", "compactions by the agent's CLI", ""),
}


def headline(concern: Concern) -> str:
    return count(concern.count, *_CONCERNS[concern.kind][:2])


def remedy(concern: Concern) -> str:
    """Return the command to turn to, if there is one."""
    return _CONCERNS[concern.kind][2]


def opening(statistics: Statistics) -> list[str]:
    paragraphs = [f"{_work(statistics)} {_rotations(statistics)}", landing(statistics), _scores(statistics)]
    paragraphs.append(trial.finding(statistics.trial))
    return [*filter(None, paragraphs), *_still_stuck(statistics)]


def landing(statistics: Statistics) -> str:
    """Say what was landed, repaired and reviewed, or nothing if none of that took place."""
    queue, repairs, reviews = statistics.landing, statistics.landing.repairs, statistics.reviews
    said = []
    if queue.landed or queue.waiting:
        landed = count(queue.landed, "dispatch", "dispatches") if queue.landed else "No dispatch"
        rest = f"; {count(queue.waiting, 'is', 'are')} still in the merge queue" * bool(queue.waiting)
        said.append(f"{landed} landed{rest}.")
    if tried := repairs.mended + repairs.not_mended:
        said.append(f"{repairs.mended:,} of {count(tried, 'repair')} succeeded.")
    verdicts = {
        "approved": reviews.approved,
        "asked for changes": reviews.changes,
        "gave no verdict": reviews.no_verdict,
    }
    if parts := [f"{count(number, 'review')} {verdict}" for verdict, number in verdicts.items() if number]:
        said.append(f"{words.listed(parts)}.")
    return " ".join(said)


def _still_stuck(statistics: Statistics) -> list[str]:
    stuck = [headline(each) for each in statistics.attention if each.kind in ONGOING]
    return [f"As the ledger ends, {words.listed(stuck)}."] if stuck else []


def _work(statistics: Statistics) -> str:
    ends, span = statistics.dispatches, words.duration((statistics.end - statistics.start).total_seconds())
    rest = [
        *[f"{ends.failed:,} failed"] * bool(ends.failed),
        *[count(ends.cancelled, "was cancelled", "were cancelled")] * bool(ends.cancelled),
        *[count(ends.open, "is still open", "are still open")] * bool(ends.open),
    ]
    done = count(ends.completed, "dispatch", "dispatches") if ends.completed else "no dispatch"
    ending = f"; {words.listed(rest)}." if rest else "."
    return f"In {span}, {_fleet(statistics)} completed {done}{ending}"


def _fleet(statistics: Statistics) -> str:
    """Count the workers apart from the terminals that were opened on demand, as for a reviewer."""
    lanes = [lane_of(each.name) for each in statistics.terminals if each.name != ORCHESTRATOR]
    workers = lanes.count("session")
    kinds = {"worker": workers, "on-demand terminal": len(lanes) - workers}
    return " and ".join(count(number, kind) for kind, number in kinds.items() if number) or "vnxd"


def _rotations(statistics: Statistics) -> str:
    rotations, resume = statistics.rotations.all, statistics.completion.resume_seconds
    if not rotations.completed:
        return "No rotation completed." if rotations.failed else "No session was rotated."
    said = f"vnxd rotated {count(rotations.completed, 'session')}"
    if not rotations.interrupting:
        return f"{said}, and interrupted no dispatch to do so."
    said += f", {rotations.interrupting:,} in mid-dispatch" if rotations.completed > 1 else " in mid-dispatch"
    if resume.median is None:
        return f"{said}."
    typically = "a median of " if resume.n > 1 else ""
    return (
        f"{said}; interrupted work resumed after {typically}{words.duration(resume.median)} (n={resume.n:,})."
    )


def _scores(statistics: Statistics) -> str:
    quality = statistics.quality
    below, above = quality.below_threshold, quality.above_threshold
    if quality.score.mean is None:
        return "No check gave a score, so this report says nothing about the quality of the work."
    if below.mean is None or above.mean is None:
        return (
            f"The mean score was {words.score(quality.score.mean)} (n={quality.score.n:,}). "
            "It takes scores on both sides of the rotation threshold to compare them."
        )
    found = verdict(quality.threshold_difference)
    caution = (
        " The tasks differ too, so context need not be the cause." if found.startswith("clearly") else ""
    )
    return (
        f"Work that ended above the rotation threshold scored {words.score(above.mean)} on average "
        f"(n={above.n:,}), against {words.score(below.mean)} below it (n={below.n:,}): "
        f"{found}.{caution}"
    )


def verdict(difference: Difference) -> str:
    if difference.low is None or difference.high is None:
        return "too few scores to tell"
    if difference.low <= 1e-9 and difference.high >= -1e-9:
        return "no clear difference"
    return "clearly lower" if difference.high < 0 else "clearly higher"
