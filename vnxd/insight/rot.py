"""The rot report: how much of a session's context is dead weight, and how long the session has left."""

import math
import os
from typing import BinaryIO

from msgspec import Struct

from vnxd.agents.transcripts.source import TRACERS, NoTranscript, Source
from vnxd.agents.transcripts.trace import Limits
from vnxd.core.errors import VnxdError
from vnxd.core.rotation.signals.context import WINDOW_CAP
from vnxd.insight import forecast, waste
from vnxd.insight.analysis import Analysis, Figures

Transcript = str | os.PathLike[str] | bytes | BinaryIO
"""A file's path, its content, or the file itself, open for reading bytes."""
_OFFENDERS = 10


class Category(Struct, frozen=True, kw_only=True):
    count: int
    tokens: int
    pct: float


class Offender(Struct, frozen=True, kw_only=True):
    """The entries of one category that are about the same file, command or reminder."""

    category: str
    subject: str
    count: int
    tokens: int


class RotReport(Struct, frozen=True, kw_only=True):
    """The rot of one session's context.

    `total_tokens` is the conversation: `live_tokens` plus `rot_tokens`. An unknown figure is None.
    """

    file: str
    format: str
    model: str | None
    entries: int
    total_tokens: int
    live_tokens: int
    rot_tokens: int
    live_pct: float
    rot_pct: float
    categories: dict[str, Category]
    top_offenders: list[Offender]
    context_tokens: int | None
    """The real size of the latest request."""
    overhead_tokens: int | None
    """The part of `context_tokens` that no conversation changes: the system prompt and the tools."""
    unlogged_tokens: int
    """The part of `live_tokens` that no entry of the log accounts for."""
    pending_tokens: int
    """The part of `total_tokens` that came after the latest request."""
    scale: float | None
    """The factor that fitted the estimates to the real usage, or None if the log has no usage."""
    context_window: int | None
    rotate_at_tokens: int | None
    compacts_at_tokens: int | None
    tokens_per_turn: int | None
    turns_until_rotation: int | None
    turns_until_compaction: int | None
    turns_until_rotation_range: tuple[int, int] | None = None
    """The fewest and the most to expect."""
    turns_until_compaction_range: tuple[int, int] | None = None
    compactions: int
    unreadable_lines: int
    first_unreadable_lines: list[int]
    stretches: int
    """The number of parts that the log was judged in: more than 1 if it is far too long for one window."""
    heuristic: bool = True
    strict: bool = False


def analyse(
    transcript: Transcript,
    *,
    model: str | None = None,
    window: int | None = None,
    rotate_pct: float = 65,
    rotate_tokens: int | None = None,
    strict: bool = False,
) -> RotReport:
    """Judge what is still in the window of a transcript. Raises `NoTranscript` if it is none.

    `model` and `window` take the place of the transcript's own, for the forecast. Rotation is due at
    `rotate_pct` of the window or at `rotate_tokens`, whichever comes first. Rot is what is stale or shown
    again; `strict` also counts all of a read whose file has changed, and large output that was never used.
    """
    source, analysis = Source(transcript), Analysis(strict=strict)
    tracer = source.tracer
    for event in source:
        analysis.take(event, tracer.place)
    source.require_readable()
    figures = analysis.figures()
    if not figures.total_tokens:
        odd = f" ({source.unreadable:,} of its lines cannot be read)" * bool(source.unreadable)
        raise NoTranscript(f"cannot judge {source.name}: its context holds no conversation{odd}")
    tally, fit = figures.tally, figures.fit
    last = tally.samples.latest[-1] if tally.samples.latest else None
    limits = _limits(source, model, last.context_tokens if last else 0)
    if model and not limits and not window:
        raise VnxdError(f"cannot tell the context window of the model {model}; give its window too")
    window = window or (limits and _rotation_window(limits, last.context_tokens if last else 0))
    rotate_at = min(
        filter(None, (window and math.ceil(window * rotate_pct / 100), rotate_tokens)), default=None
    )
    rate = forecast.growth([each.context_tokens for each in tally.samples.latest])
    to_rotation, to_compaction = (
        forecast.turns(tokens - last.context_tokens, rate) if tokens and last else None
        for tokens in (rotate_at, limits and limits.compacts_at)
    )
    rot_pct = figures.pct(figures.rot_tokens)
    return RotReport(
        file=source.name,
        format=tracer.name,
        model=model or tracer.model,
        entries=tally.entries,
        total_tokens=figures.total_tokens,
        live_tokens=figures.total_tokens - figures.rot_tokens,
        rot_tokens=figures.rot_tokens,
        live_pct=round(100 - rot_pct, 1),
        rot_pct=rot_pct,
        categories={key: _category(figures, key) for key in waste.MEANINGS},
        top_offenders=_offenders(figures, tracer.directory),
        context_tokens=last and last.context_tokens,
        overhead_tokens=fit.overhead_tokens,
        unlogged_tokens=fit.unlogged_tokens,
        pending_tokens=figures.scaled(tally.estimate) - figures.scaled(last.estimate) if last else 0,
        scale=last and round(fit.scale, 3),
        context_window=window,
        rotate_at_tokens=rotate_at,
        compacts_at_tokens=limits and limits.compacts_at,
        tokens_per_turn=math.ceil(rate) if rate else None,
        turns_until_rotation=to_rotation,
        turns_until_compaction=to_compaction,
        turns_until_rotation_range=forecast.likely_range(to_rotation),
        turns_until_compaction_range=forecast.likely_range(to_compaction),
        compactions=analysis.compactions,
        unreadable_lines=source.unreadable,
        first_unreadable_lines=source.first_unreadable,
        stretches=tally.stretches,
        strict=strict,
    )


def _limits(source: Source, model: str | None, context_tokens: int) -> Limits | None:
    name = (model or source.tracer.model or "").lower()
    own = None if model else source.tracer.limits(name, source.tracer.window, context_tokens)
    others = (each.limits(name, None, 0 if model else context_tokens) for each in TRACERS)
    return own or next(filter(None, others), None)


def _rotation_window(limits: Limits, context_tokens: int) -> int:
    """Return the window to forecast against: a worker's, unless the session has outgrown that."""
    return limits.window if context_tokens > WINDOW_CAP else min(limits.window, WINDOW_CAP)


def _category(figures: Figures, key: waste.Key) -> Category:
    tokens = figures.scaled(figures.tally.tokens[key])
    return Category(count=figures.tally.counts[key], tokens=tokens, pct=figures.pct(tokens))


def _offenders(figures: Figures, directory: str) -> list[Offender]:
    return [
        Offender(
            category=key,
            subject=(subject.replace(f"{directory}/", "") if len(directory) > 1 else subject)[:200],
            count=figures.tally.counts[key, subject],
            tokens=figures.scaled(tokens),
        )
        for (key, subject), tokens in figures.tally.offenders.most_common(_OFFENDERS)
    ]
