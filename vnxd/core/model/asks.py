"""What the ledger says of one permission or question of an agent's."""

from msgspec import Struct

from vnxd.core import receipts as r
from vnxd.core.model.inbox import both_ends, numbered

CALL_CHARACTERS = 4000


class AgentAsk(Struct, kw_only=True):
    """An agent's ask. Its terminal keeps it while the agent waits, and its dispatch once it is parked."""

    opened: r.AskOpened
    launch: int
    since: float
    """When it was answered, or until then when it was opened."""
    answer: r.AskAnswered | None = None
    """An answer that no agent has been given yet."""
    answer_seq: int = 0

    @property
    def id(self) -> str:
        return self.opened.ask_id

    @property
    def question(self) -> str:
        """What was asked, as a later session is told it."""
        opened = self.opened
        if opened.kind == "question":
            return "\n".join([opened.text, *numbered(opened.options)])
        return f"May I make exactly this {opened.tool} call, once?\n{both_ends(opened.text, CALL_CHARACTERS)}"

    def question_to_keep(self, allow: bool | None, message: str | None) -> str | None:
        """Return the question if later sessions need the answer. They need no bare yes to a permission."""
        tells_something = self.opened.kind == "question" or allow is False or message
        return self.question if tells_something else None
