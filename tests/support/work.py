"""The work of a virtual dispatch, with the faults that a test plants in it."""

from dataclasses import dataclass, field
from typing import Literal

from vnxd.core.effects import CheckOutcome
from vnxd.sim import virtual

Mishap = Literal[
    "crash",
    "stall",
    "dialog",
    "interrupt",
    "traceless",
    "usage_limit",
    "api_error",
    "login",
    "logged_out",
    "stops_at_limit",
    "wedged",
    "background",
    "server",
    "loop",
    "deaf_loop",
    "lasting_loop",
]
Manner = Literal["writes", "incomplete", "ignores", "stubborn", "silent"]


@dataclass
class Work(virtual.Work):
    """What a dispatch takes, and what goes wrong before which of its steps."""

    final_messages: list[str] = field(default_factory=lambda: ["Result: done"])
    """One for each time that the work is finished or a result is asked for. The last repeats."""
    mishaps: dict[int, list[Mishap]] = field(default_factory=dict)
    manner: Manner = "writes"
    asks: dict[int, list[str]] = field(default_factory=dict)
    """The calls that need a decision before which of its steps, each as one of `virtual_asks.KINDS`."""
    ask_text: str = ""
    checks: dict[str, list[CheckOutcome]] = field(default_factory=dict)
    """What each check finds, run by run. The last repeats, and a check that is not here passes."""
    reviews: list["Work"] = field(default_factory=list)
    """The work of each of its reviewers in turn. The last repeats."""
    response_seconds: float | None = None


def outcome(exit_status=0, number=None, **more):
    return CheckOutcome(seconds=5, output_path="", exit_status=exit_status, number=number, **more)
