"""Receipts about the turns that an unattended T0 is given."""

from typing import Literal

from vnxd.core.receipts.base import Receipt

NightEnding = Literal["answered", "cut_short", "undelivered", "withdrawn"]


class NightShiftSwitched(Receipt, frozen=True, kw_only=True):
    """The night shift was turned on or off. It hears only of what happens while it is on."""

    enabled: bool


class NightShiftPrompted(Receipt, frozen=True, kw_only=True):
    """T0 is being given one turn about these held or failed dispatches, and about the queue if `drained`."""

    dispatches: tuple[str, ...]
    drained: bool


class NightShiftStarted(Receipt, frozen=True, kw_only=True):
    """T0 has taken the prompt."""


class NightShiftEnded(Receipt, frozen=True, kw_only=True):
    """The turn is over. If it was `undelivered`, or `withdrawn` for a person, its news waits for another."""

    reason: NightEnding


class NightShiftSkipped(Receipt, frozen=True, kw_only=True):
    """T0 has had all its turns for now, so these events are left to a person."""

    dispatches: tuple[str, ...]
    drained: bool
