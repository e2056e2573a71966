"""Receipts about what is added to a dispatch's instruction."""

from vnxd.core.model.words import WordsKind
from vnxd.core.receipts.base import Receipt


class InstructionAdded(Receipt, frozen=True, kw_only=True):
    """`detail` is added to the dispatch's instruction. The session that the receipt names has it already."""

    detail: str
    kind: WordsKind = "tell"
    question: str | None = None
    words_id: str | None = None
    """Its id, if it came through the shared queue. Otherwise its id is this receipt's `seq`."""
    typed_number: int | None = None


class InstructionSent(Receipt, frozen=True, kw_only=True):
    """The turn ended before the agent had these additions, so they go to it as a prompt."""

    words_ids: tuple[str, ...]


class InstructionDelivered(Receipt, frozen=True, kw_only=True):
    """The session's model has been given these additions."""

    words_ids: tuple[str, ...]
