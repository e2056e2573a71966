"""Scores, completion and broken rules, set against context and rotations."""

from collections import defaultdict

from msgspec import Struct

from vnxd.core.reasons import RotationCause
from vnxd.insight.report import measures
from vnxd.insight.report.events import UNKNOWN, Event
from vnxd.insight.report.measures import Correlation, Difference, Rate, Spread, rate, spread
from vnxd.insight.report.rotations import Rotation
from vnxd.insight.report.work import Attempt, Work

BAND_PCT = 10
SCORE_CAUSES = (RotationCause.LOW_SCORE, RotationCause.QUALITY_DECLINING)
"""The causes of rotations that follow a low score by definition.

The next score tends to be higher whatever they do.
"""

Neighbours = list[tuple[Rotation, Attempt | None, Attempt | None]]


class Band(Struct, frozen=True):
    from_pct: int
    score: Spread


class AroundRotation(Struct, frozen=True):
    before: Spread
    after: Spread
    difference: Difference


class Quality(Struct, frozen=True, kw_only=True):
    score: Spread
    split_scores: int
    by_context: list[Band]
    correlation: Correlation
    below_threshold: Spread
    above_threshold: Spread
    threshold_difference: Difference
    threshold_assumed: int
    around_rotation: AroundRotation
    around_rotation_not_for_score: AroundRotation


class Completion(Struct, frozen=True, kw_only=True):
    all: Rate
    before_rotation: Rate
    interrupted: Rate
    after_rotation: Rate
    elsewhere: Rate
    resume_seconds: Spread
    never_resumed: int
    still_suspended: int
    next_start_seconds: Spread


class Rule(Struct, kw_only=True):
    name: str
    violations: int = 0
    forcing_rotation: int = 0
    by_terminal: dict[str, int] = {}


class Violations(Struct, frozen=True, kw_only=True):
    count: int
    attempts: Rate
    below_threshold: Rate
    above_threshold: Rate
    rules: list[Rule]


def neighbours(attempts: list[Attempt], rotations: list[Rotation]) -> Neighbours:
    """Pair each completed rotation with the old session's last whole attempt and the fresh one's first."""
    whole = [each for each in attempts if each.whole and each.session_id and not each.interrupted]
    last = {each.session_id: each for each in whole}
    first = {each.session_id: each for each in reversed(whole)}
    done = (each for each in rotations if each.ending == "completed")
    return [(each, last.get(each.old_session_id), first.get(each.new_session_id)) for each in done]


def scatter(attempts: list[Attempt]) -> list[tuple[float, float]]:
    return [
        (each.context_pct, each.score)
        for each in attempts
        if each.whole and each.context_pct is not None and each.score is not None
    ]


def quality(attempts: list[Attempt], around: Neighbours) -> Quality:
    scored = [each for each in attempts if each.score is not None]
    whole, points = [each for each in scored if each.whole], scatter(attempts)
    bands = defaultdict(list)
    for pct, score in points:
        bands[int(min(max(pct, 0), 100 - BAND_PCT) // BAND_PCT * BAND_PCT)].append(score)
    below, above = (spread(each.score for each in whole if each.above is side) for side in (False, True))
    return Quality(
        score=spread(each.score for each in scored),
        split_scores=len(scored) - len(whole),
        by_context=[Band(start, spread(scores)) for start, scores in sorted(bands.items())],
        correlation=measures.pearson(points),
        below_threshold=below,
        above_threshold=above,
        threshold_difference=measures.difference(below, above),
        threshold_assumed=sum(each.threshold_assumed for each in whole),
        around_rotation=_around(around),
        around_rotation_not_for_score=_around([each for each in around if each[0].cause not in SCORE_CAUSES]),
    )


def _around(around: Neighbours) -> AroundRotation:
    pairs = [
        (before.score, after.score)
        for _, before, after in around
        if before and after and before.score is not None and after.score is not None
    ]
    before_side, after_side = (spread(pair[side] for pair in pairs) for side in (0, 1))
    return AroundRotation(before_side, after_side, measures.paired(pairs))


def completion(work: Work, around: Neighbours) -> Completion:
    before = [attempt for _, attempt, _ in around if attempt]
    after = [attempt for _, _, attempt in around if attempt]
    near = {id(each) for each in (*before, *after)}
    return Completion(
        all=rate(each.completed for each in work.attempts),
        before_rotation=rate(each.completed for each in before),
        interrupted=rate(each.completed for each in work.attempts if each.interrupted),
        after_rotation=rate(each.completed for each in after),
        elsewhere=rate(e.completed for e in work.attempts if not e.interrupted and id(e) not in near),
        resume_seconds=spread(work.resume_seconds),
        never_resumed=work.never_resumed,
        still_suspended=work.still_suspended,
        next_start_seconds=spread(rotation.next_start_seconds for rotation, _, _ in around),
    )


def count_violation(rules: dict[str, Rule], event: Event) -> None:
    name, terminal = event.check or UNKNOWN, event.terminal or UNKNOWN
    rule = rules.setdefault(name, Rule(name=name))
    rule.violations += 1
    rule.forcing_rotation += event.forces_rotation
    rule.by_terminal[terminal] = rule.by_terminal.get(terminal, 0) + 1


def violations(attempts: list[Attempt], rules: dict[str, Rule]) -> Violations:
    return Violations(
        count=sum(rule.violations for rule in rules.values()),
        attempts=rate(each.violated for each in attempts),
        below_threshold=rate(each.violated for each in attempts if each.whole and each.above is False),
        above_threshold=rate(each.violated for each in attempts if each.whole and each.above),
        rules=sorted(rules.values(), key=lambda rule: (-rule.violations, rule.name)),
    )
