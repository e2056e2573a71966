"""Replays one thread of real requests as if it had been rotated at a threshold, and prices the result.

The work stays as it was: each request adds the same tokens, writes the same output, and finds the cache as
warm or as cold. Only the context under it changes.
"""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from vnxd.billing import prices
from vnxd.billing.request import Request

_COMPACTED_BELOW = 0.6
"""A context that falls under this share of the one before was compacted. Smaller falls are trimming."""
_RESUMED_ABOVE_TOKENS = 100_000
"""A log that is never smaller than this begins in mid-conversation, and does not show a fresh size."""
_USUAL_FRESH_TOKENS = 35_000
_ACKNOWLEDGEMENT_TOKENS = 50


class Assumptions(Struct, frozen=True):
    """What one rotation takes, in tokens."""

    handover_tokens: int = 2000
    bootstrap_tokens: int = 3000
    reread_tokens: int = 20_000


class Step(NamedTuple):
    request: Request
    fresh_tokens: int | None = None
    """The size of the fresh session, if this is its first work after a real rotation."""
    reread_tokens: int | None = None
    """What that session read again, if it was measured."""


class Thread(Struct, frozen=True):
    """One line of work: a session's main requests, or those of several that rotations joined."""

    steps: Sequence[Step]
    paid_usd: float
    other_usd: float = 0.0
    """Spend that no threshold changes, such as that of subagents."""
    rotations_usd: float = 0.0
    """What its real rotations cost. A replay has its own in their place."""

    @property
    def was_rotated(self) -> bool:
        return any(each.fresh_tokens is not None for each in self.steps)


class Outcome(NamedTuple):
    cost_usd: float
    rotations: int
    context_tokens: int
    """The sum over its steps."""


class Replay:
    """A thread's replay. With no threshold it keeps the real compactions and rotations."""

    def __init__(
        self, thread: Thread, threshold: int | None, assumed: Assumptions, own: prices.Prices
    ) -> None:
        self.thread, self.threshold, self.assumed, self._own = thread, threshold, assumed, own
        self.previous = thread.steps[0].request
        self.context = self.previous.context
        smallest = min(each.request.context for each in thread.steps)
        self.first_tokens = smallest if smallest < _RESUMED_ABOVE_TOKENS else _USUAL_FRESH_TOKENS
        """A fresh session's size."""
        self.cost_usd = thread.other_usd + (0 if threshold else thread.rotations_usd)
        self.rotations = 0
        self._as_it_ran = True
        self._reread_left = 0
        """How much of the coming growth is a real successor's reading again, and no work."""

    def run(self) -> Outcome:
        total = 0
        for step in self.thread.steps:
            self.take(step)
            total += self.context
        return Outcome(self.cost_usd, self.rotations, total)

    def take(self, step: Step) -> None:
        real = step.request
        context, cached = self._next_request(step)
        if self.threshold and context >= self.threshold and self.can_shed(context):
            growth = max(0, context - self.context)
            cached = self.rotate(real, context, cached)
            context = cached + self.assumed.reread_tokens + growth
        self.pay(real, context, cached, real.output)
        self.context, self.previous = context, real

    def can_shed(self, context: int) -> bool:
        """Return whether a successor would be any smaller, once it has read again what it needs."""
        return context > self.first_tokens + self.assumed.bootstrap_tokens + 2 * self.assumed.reread_tokens

    def rotate(self, like: Request, context: int, cached: int) -> int:
        """Pay for a handover at this context and for a bootstrap, and return the fresh session's size."""
        fresh = self.first_tokens + self.assumed.bootstrap_tokens
        self.pay(like, context, cached, self.assumed.handover_tokens)
        self.pay(like, fresh, 0, _ACKNOWLEDGEMENT_TOKENS)
        self.rotations, self._as_it_ran = self.rotations + 1, False
        return fresh

    def _next_request(self, step: Step) -> tuple[int, int]:
        """Return the context that this step has in the replay, and how much of it is in the cache."""
        real, before = step.request, self.previous.context
        if self.threshold and step.fresh_tokens is not None:
            measured = step.reread_tokens
            self._reread_left = self.assumed.reread_tokens if measured is None else measured
            self._as_it_ran, before = False, step.fresh_tokens
        elif self._as_it_ran:
            return real.context, real.cache_read
        elif real.context < _COMPACTED_BELOW * before:  # Rotation has made that compaction needless.
            return self.context, self.context
        growth = real.context - before
        reread = min(max(growth, 0), self._reread_left)
        self._reread_left -= reread
        context = max(self.first_tokens, self.context + growth - reread)
        opening = min(real.cache_read, self.first_tokens)
        if real.cache_read < before / 2 and self.context > before:
            return context, opening  # The cache was lost, and with it all that the replay has more.
        return context, min(context, max(opening, self.context - (before - real.cache_read)))

    def pay(self, like: Request, context: int, cached: int, output: int) -> None:
        """Pay for a request whose uncached input is written to the cache, or not, as that of `like` was."""
        new, real_new = context - cached, like.context - like.cache_read
        written = like.cache_write_5m + like.cache_write_1h
        plain = min(new, like.input) if written else new
        if written and like.input > written:  # Little of it is written, whatever its size.
            plain = new * like.input // real_new
        for_an_hour = (new - plain) * like.cache_write_1h // written if written else 0
        request = replace(
            like,
            input=plain,
            output=output,
            cache_read=cached,
            cache_write_5m=new - plain - for_an_hour,
            cache_write_1h=for_an_hour,
        )
        self.cost_usd += prices.cost(request, self._own) or 0
