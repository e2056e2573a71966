"""What has been said to a dispatch since it was queued. Every session of it gets all of that, uncut."""

import re
from typing import Literal

from msgspec import Struct

from vnxd.core.model.actor import Actor

MAX_TELL_CHARACTERS = 8000
"""With its heading, that fits into what one hook may add to the context."""
MAX_TOTAL_CHARACTERS = 100_000
"""Of one dispatch. One receipt must hold them all when it is retried."""
WordsKind = Literal["tell", "typed", "answer", "release", "change"]
_CLOSING = re.compile(r"\[vnxd: end of addition (\w{1,40})\]")


class Words(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One addition to a dispatch's instruction, and the `question` that it answers, if any.

    `id` is the `seq` of the receipt that added it, unless it came through the shared queue.
    """

    id: str
    kind: WordsKind
    text: str
    question: str | None = None
    actor: Actor | None = None

    @property
    def speaker(self) -> str | None:
        """The terminal whose agent said it, or None if a person did."""
        return self.actor.terminal if self.actor else None


class Typed(Struct, frozen=True):
    """A prompt that a person has typed into a session."""

    number: int
    """It counts those of the session."""
    after_ref: int
    """The latest of vnxd's prompts before it."""
    text: str


def closing_line(words_id: str) -> str:
    """Return the line that ends an addition. Where a transcript has it, the model has had all of the text."""
    return f"[vnxd: end of addition {words_id}]"


def find_closed(text: str) -> set[str]:
    """Return the ids of the additions that end in this text."""
    return set(_CLOSING.findall(text))
