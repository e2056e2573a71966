"""The part of a receipt that the report reads, with its types checked once."""

import contextlib
from datetime import datetime
from typing import Annotated, Any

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


class Event(Struct, frozen=True, kw_only=True, gc=False):
    event_type: str
    timestamp: Annotated[datetime, Meta(tz=True)]
    terminal: str | None = None
    dispatch_id: str | None = None
    session_id: str | None = None
    previous_session_id: str | None = None
    rotation_id: str | None = None
    provider: str | None = None
    model: str | None = None
    type: str | None = None
    reason: str | None = None
    detail: str | None = None
    source: str | None = None
    final: bool = False
    score: Amount | None = None
    check: str | None = None
    kind: str | None = None
    forces_rotation: bool = False
    context_tokens: Amount | None = None
    context_used_pct: Amount | None = None
    rotate_at_tokens: Amount | None = None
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


_decode = msgspec.json.Decoder(Event).decode


def read(receipt: bytes | Row) -> Event | None:
    """Convert a line or a row to an event. Return None if it has no time, or a field of the wrong type."""
    try:
        return _decode(receipt) if isinstance(receipt, bytes) else msgspec.convert(receipt, Event)
    except (ValueError, RecursionError):
        return None


def read_all(receipts: list[Any]) -> tuple[list[Event], set[int]]:
    """Convert many lines or rows. Return the events, and the places of those that gave none."""
    with contextlib.suppress(TypeError, ValueError, RecursionError):
        return list(map(_decode, receipts)), set()
    found = list(map(read, receipts))
    return list(filter(None, found)), {at for at, each in enumerate(found) if not each}


def lane_of(terminal: str | None) -> str:
    return _LANES.get((terminal or "")[:1], UNKNOWN)


def lane_order(lane: str) -> int:
    return [*LANE_LETTERS, UNKNOWN].index(lane)
