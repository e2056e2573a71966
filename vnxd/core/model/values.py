"""Small values that every layer shares."""

from typing import Literal, NamedTuple

from msgspec import Struct

ORCHESTRATOR = "T0"

Priority = Literal["P0", "P1", "P2", "P3"]
Reported = Literal["done", "blocked", "failed"]
Band = Literal["unknown", "ok", "warn", "rotate", "hard"]
Urgency = Literal["early", "due", "forced", "hard"]
Method = Literal["respawn", "clear"]
Mode = Literal["auto", "nudge", "observe", "off"]
Stakes = Literal["low", "normal", "high"]
Lane = Literal["session", "spawn", "headless"]
CheckKind = Literal["quality", "rule", "metric", "review"]
Tier = Literal["gentle", "strong"]
Placement = Literal["forecast", "least_recent"]
Arm = Literal["rotated", "control"]
HandoverSource = Literal["agent", "final_message", "fallback"]


class Instant(Struct, frozen=True):
    """One moment on two clocks, both in seconds since the epoch."""

    steady: float
    """Never jumps, and stands still while the daemon is frozen or asleep. Deadlines and durations use it."""
    utc: float
    utc_offset: int = 0
    """Of the local time, in seconds."""
    put_forward: int = 0
    """By how many seconds daylight saving has changed that offset since midnight."""

    @property
    def midnight(self) -> float:
        """When the local day began, in UTC."""
        return self.next_midnight - 86400 + self.put_forward

    @property
    def next_midnight(self) -> float:
        """When the local day will end, in UTC, unless the clocks change before then."""
        return ((self.utc + self.utc_offset) // 86400 + 1) * 86400 - self.utc_offset


class Usage(Struct, frozen=True):
    """Tokens spent. `input` leaves out what was read from or written to the cache."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0

    @property
    def total(self) -> int:
        return self.input + self.output + self.cache_read + self.cache_write

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input + other.input,
            self.output + other.output,
            self.cache_read + other.cache_read,
            self.cache_write + other.cache_write,
        )

    def __sub__(self, other: "Usage") -> "Usage":
        """Return what this has beyond `other`. Spend is never negative."""
        return Usage(
            max(0, self.input - other.input),
            max(0, self.output - other.output),
            max(0, self.cache_read - other.cache_read),
            max(0, self.cache_write - other.cache_write),
        )


class Price(NamedTuple):
    """Dollars for a million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    cache_write_1h: float


class Spend(Struct, frozen=True):
    tokens: int = 0
    usd: float | None = None
    """Of the tokens that have a price. None if none has."""

    def __add__(self, other: "Spend") -> "Spend":
        usd = self.usd if other.usd is None else other.usd + (self.usd or 0)
        return Spend(self.tokens + other.tokens, usd)


class Covered(Struct, frozen=True):
    total: int
    covered: int


class Coverage(Struct, frozen=True):
    """How many of the files that a session modified, and of its open todos, its handover names."""

    files: Covered
    todos: Covered
