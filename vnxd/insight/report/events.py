"""The part of a receipt that the report reads, with its types checked once."""

import contextlib
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta, Struct

from vnxd.core.lifecycle import DISPATCH, ENDED, ROTATION, DispatchState, Phase
from vnxd.core.model.values import Usage
from vnxd.core.notation import LANE_LETTERS
from vnxd.core.receipts import LedgerDamageAccepted
from vnxd.core.receipts.base import event_type
from vnxd.ledger.reader import Row

UNKNOWN = "unknown"
Amount = Annotated[float, Meta(ge=-1e15, le=1e15)]
"""A number that is bounded, so that no edited line can overflow a sum of squares."""
DISPATCH_ENDINGS = {
    event_type(edge.receipt.__name__): edge.target
    for edge in DISPATCH.edges
    if edge.target in ENDED - {DispatchState.CLOSED}
}
"""The state that each ending leads to, if it is final. A fork's branch is not counted as a dispatch."""
ROTATION_ENDINGS = {
    event_type(edge.receipt.__name__)
    for edge in ROTATION.edges
    if edge.target is Phase.NONE and edge.receipt is not LedgerDamageAccepted
}
"""The receipts that end one rotation. Accepted damage is about the whole fleet, and is no outcome of one."""
_LANES = {letter: lane for lane, letter in LANE_LETTERS.items()}


class Named(Struct, frozen=True):
    total: int = 0
    covered: int = 0


class Coverage(Struct, frozen=True):
    files: Named | None = None
    todos: Named | None = None


class Rereading(Struct, frozen=True):
    tokens: Amount = 0
    all_read_tokens: Amount = 0
    usd: Amount | None = None


class Outline(Struct, frozen=True, kw_only=True, gc=False):
    """The fields that are read of every receipt. Each adds to the time, whether it is set or not."""

    timestamp: Annotated[datetime, Meta(tz=True)]
    event_type: str
    terminal: str | None = None
    session_id: str | None = None
    context_tokens: Amount | None = None
    context_used_pct: Amount | None = None
    provider: str | None = None
    kind: str | None = None
    rotate_at_tokens: Amount | None = None
    rotation_id: str | None = None


class Event(Outline, frozen=True, kw_only=True, gc=False):
    dispatch_id: str | None = None
    previous_session_id: str | None = None
    model: str | None = None
    type: str | None = None
    reason: str | None = None
    detail: str | None = None
    source: str | None = None
    final: bool = False
    score: Amount | None = None
    check: str | None = None
    forces_rotation: bool = False
    duration_seconds: Amount | None = None
    handover_source: str | None = None
    handover_tokens: Amount | None = None
    handover_coverage: Coverage | None = None
    oversized: bool = False
    rot_pct: Amount | None = None
    rereading: Rereading | None = None
    token_usage: Usage | None = None
    cost_usd: Amount | None = None
    ask_id: str | None = None
    text: str | None = None
    title: str | None = None
    base_branch: str | None = None
    verdict: str | None = None
    flaky: bool = False
    arm: str | None = None
    control_pct: Amount | None = None
    verified: bool | None = None
    checks: tuple[str, ...] | dict[str, str] = ()
    """Their names. A landed branch's receipt has them as the keys of a table."""
    fork: object = None


E = TypeVar("E", bound=Outline)


def read(row: Row) -> Event | None:
    """Convert a row to an event. Return None if it has no time, or a field of the wrong type."""
    try:
        return msgspec.convert(row, Event)
    except (ValueError, RecursionError):
        return None


def outlines(block: Sequence[bytes]) -> list[Outline | None]:
    return _decode_all(block, Outline)


def in_full(block: Sequence[bytes]) -> list[Event | None]:
    return _decode_all(block, Event)


def _decode_all(block: Sequence[bytes], kind: type[E]) -> list[E | None]:
    with contextlib.suppress(ValueError, RecursionError):  # Usually all are sound lines.
        return list(map(msgspec.json.Decoder(kind).decode, block))
    return [_decode(each, kind) for each in block]


def _decode(line: bytes, kind: type[E]) -> E | None:
    try:
        return msgspec.json.decode(line, type=kind)
    except (ValueError, RecursionError):
        return None


def lane_of(terminal: str | None) -> str:
    return _LANES.get((terminal or "")[:1], UNKNOWN)


def lane_order(lane: str) -> int:
    return [*LANE_LETTERS, UNKNOWN].index(lane)
