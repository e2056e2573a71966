"""Fitting an ask's text into a receipt, without losing any of it."""

from vnxd.core.decision import Decision
from vnxd.core.effects import LongText
from vnxd.core.model.inbox import ask_id, both_ends

RECORDED_CHARACTERS = 40_000
"""Even if each takes the 12 bytes of an escaped pair, that many fit a line of the ledger."""


def for_next_receipt(decision: Decision, text: str) -> str:
    """Return the text for the receipt that is about to open an ask. A longer one goes whole into a file."""
    if len(text) <= RECORDED_CHARACTERS:
        return text
    name = ask_id(decision.fleet.seq + 1)
    decision.long_texts.append(LongText(name, text))
    return both_ends(text, RECORDED_CHARACTERS, f"\n[… all of it is in .vnxd/asks/{name}.txt …]\n")
