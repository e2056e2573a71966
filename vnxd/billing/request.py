"""One request to a model, and what reads such requests from a log."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Annotated, Any

from msgspec import Meta, Struct

from vnxd.core.model.values import Usage

Count = Annotated[int, Meta(ge=0, le=2**48)]
"""A number of tokens in a log. A row with any other is odd."""


class Request(Struct, frozen=True, array_like=True, gc=False):
    at: float
    id: str
    """The same in each copy of the request, in whichever log. Empty if the log gives none."""
    model: str | None
    input: int = 0
    """What was neither read from the cache nor written to it."""
    output: int = 0
    cache_read: int = 0
    cache_write_5m: int = 0
    cache_write_1h: int = 0
    main: bool = True
    """It is of the session's main thread: not a subagent's, an adviser's or the CLI's own."""
    fast: bool = False
    """It was made in fast mode, which has its own prices."""

    @property
    def context(self) -> int:
        return self.input + self.cache_read + self.cache_write_5m + self.cache_write_1h

    @property
    def total(self) -> int:
        return self.context + self.output

    @property
    def counts(self) -> tuple[int, int, int, int, int]:
        """Its tokens, in the order of a `Price`."""
        return self.input, self.output, self.cache_read, self.cache_write_5m, self.cache_write_1h

    @property
    def usage(self) -> Usage:
        return Usage(self.input, self.output, self.cache_read, self.cache_write_5m + self.cache_write_1h)

    @property
    def cache_seconds(self) -> float | None:
        """How long the cache keeps what it wrote there, if it wrote anything."""
        return 3600 if self.cache_write_1h else 300 if self.cache_write_5m else None

    def supersedes(self, copy: "Request") -> bool:
        """Return whether this is the better copy. One that was logged in mid-response lacks some output."""
        return (self.total, copy.at) > (copy.total, self.at)


class RequestReader(ABC):
    """Finds the requests in one log, as any version of its CLI wrote it."""

    provider: str

    @staticmethod
    @abstractmethod
    def recognises(record: dict[str, Any]) -> bool:
        """Return whether only this CLI's log has such a record."""

    @abstractmethod
    def feed(self, record: bytes) -> Sequence[Request] | None:
        """Return the requests in the log's next record, or None if it should have some but is cut or odd."""
