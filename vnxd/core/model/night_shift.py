"""What the ledger says of the night shift: what T0 has yet to hear of, and the turns that it has had."""

from typing import Literal

from msgspec import Struct, field


class Trouble(Struct, frozen=True):
    """A dispatch that was held or has failed. Users' templates read these fields."""

    id: str
    state: Literal["held", "failed"]
    reason: str
    title: str
    detail: str
    landing: bool = False
    """Its work is finished, and it is the merge queue that holds it."""


class NightTurn(Struct, frozen=True):
    """What one turn is about."""

    troubles: tuple[Trouble, ...]
    drained: bool


class NightShift(Struct, kw_only=True):
    enabled: bool = False
    launched_for_it: bool = False
    """T0's agent was launched while it was on, and so may steer without asking."""
    troubles: dict[str, Trouble] = field(default_factory=dict)
    """Those that T0 has not had a turn about, and that nobody has dealt with."""
    work_ended: bool = False
    """Work has ended or been held since T0 last heard that the queue was drained."""
    news_at: float = 0.0
    """When the wait for further events began."""
    turn: NightTurn | None = None
    started: bool = False
    """T0 has taken the prompt of `turn`."""
    turns_at: list[float] = []
    """When each turn of the last day was given."""
    own_work: list[str] = []
    """The open dispatches that T0 set going in such a turn. What becomes of them earns it no other."""
