"""Reading the agent's word on its work (done, blocked or failed) from all that it said in a turn.

A false `done` costs far more than a question, so only a plain one counts. Anything else reads as no
word, and the agent is asked.
"""

import re
from collections.abc import Iterator
from typing import cast

from msgspec import Struct

from vnxd.core.model.readings import Remark, Turn
from vnxd.core.model.values import Reported

SUMMARY_CHARACTERS = 200

_LINE = re.compile(
    r"(?P<before>(?:[^\w\n]|_){0,20}?(?:\d{1,2}[.)] (?:[^\w\n]|_){0,6})?)(?:final |overall |task )?result"
    r"(?P<between>[*_` ]{0,6}(?:[:：=]|[-–—] )(?::\w{1,30}:|[^\w\n]|_){0,20}?)"
    r"(?P<word>done|blocked|failed)(?![^\W_])(?P<after>.*)",
    re.I,
)
_FENCE = re.compile(r"\s*(```|~~~)")
_TAG = re.compile(r"</?(?:b|strong|em|i|code|p|u)>")
_QUOTE_MARKS = re.compile("[>\"'“”‘’„«»]")
_UNSURE_MARKS = re.compile("[?~¬❌✗✘✖⚠🚫⛔🤔]|!=|\\[ \\]|:(?:x|warning|question):")
_REASON = re.compile(r"[*_` ]*(?:$|[^\w\s|/]|(?:because|as|since|due|on|by|until|pending|to|with)\b)", re.I)
_ASSURANCES = re.compile(
    r"\d+|all|the|and|are|is|now|of|ok|green|clean|successfully|complete|completed|verified|committed|"
    r"everything|tests?|checks?|suite|lint|build|pass|passe[sd]|passing|white|heavy|check|mark|tada"
)
"""The only words that may follow `done` on its line. No list of qualifiers could be complete."""
_DOUBT = re.compile(
    r"\b(?:actually|untrue|wrong|mistaken?|retract|correction|premature|unfinished|incomplete|unable|"
    r"half ?way|partial(?:ly)?|broken|(?:could|can) ?not|(?:could|can)n?['’]t|blocked|"
    r"(?:not|\w+n['’]t) (?:yet |really |fully )?(?:done|true|finish|complete|pass|work)\w*|"
    r"(?<!no )(?<!\b0 )(?<!none )(?<!nothing )(?<!no tests )fail(?:s|ed|ing|ures?)?)\b",
    re.I,
)
"""After a `done`, these words may take it back."""


class Account(Struct, frozen=True):
    """What the agent says of its work."""

    word: Reported | None
    text: str
    """From the message with the word to the end of the turn."""

    @property
    def summary(self) -> str:
        """The text on one short line, without its Result lines."""
        lines = (found["after"] if (found := _LINE.match(line)) else line for line in self.text.split("\n"))
        text = " ".join(" ".join(lines).split()).strip(" *_`.,:-–—")
        return text if len(text) <= SUMMARY_CHARACTERS else text[: SUMMARY_CHARACTERS - 1] + "…"


def read(turn: Turn, *, despite_later_work: bool = False) -> Account:
    """Find the latest message with a Result line, and judge its word.

    That need not be the turn's last, as a user's Stop hook can send the agent back. If the agent
    has called tools since, the word may be out of date, and counts only `despite_later_work`.
    """
    remarks = [*turn.earlier, Remark(turn.message)]
    worded = [at for at, each in enumerate(remarks) if any(_result_lines(each.text))]
    if not worded or (any(each.then_worked for each in remarks[worded[-1] :]) and not despite_later_work):
        return Account(None, turn.message)
    # A word that changes with no work in between is a contradiction, so both are judged together.
    first = next(at for at in worded if not any(each.then_worked for each in remarks[at : worded[-1]]))
    text = "\n\n".join(each.text for each in remarks[first:])
    return Account(_clear_word(text), text)


def _clear_word(text: str) -> Reported | None:
    """Judge a text that has Result lines. The last clear one counts, but `done` only if nothing disagrees."""
    lines = list(_result_lines(text))
    clear = [(word, rest) for line, rest in lines if (word := _word_of(line))]
    if not clear:
        return None
    word, rest = clear[-1]
    if word != "done":
        return word
    disagrees = any(_word_of(line) != "done" for line, _ in lines)
    return None if disagrees or _DOUBT.search(text, rest) else word


def _result_lines(text: str) -> Iterator[tuple[re.Match[str], int]]:
    """Each Result line that is the agent's own, with the offset of what follows it.

    Quotation marks, a block quote, or a code block that holds more, make it someone else's.
    """
    lines, fenced, offset = text.split("\n"), False, 0
    for number, line in enumerate(lines):
        offset += len(line) + 1
        fenced ^= bool(_FENCE.match(line)) and line.count("```") < 2
        if not (found := _LINE.match(_TAG.sub("", line).strip())) or _QUOTE_MARKS.search(found["before"]):
            continue
        if not fenced or all(map(_FENCE.match, lines[max(0, number - 1) : number + 2 : 2])):
            yield found, offset


def _word_of(line: re.Match[str]) -> Reported | None:
    word, after = cast(Reported, line["word"].lower()), line["after"]
    if word != "done":
        offers_choice = re.match(r"\W*(?:or\W+)?(?:done|blocked|failed)\b|[*_` ]*[?~]", after, re.I)
        return word if _REASON.match(after) and not offers_choice else None
    plain = all(map(_ASSURANCES.fullmatch, re.findall(r"[^\W_]+", after.lower())))
    counts = re.findall(r"\d+", after)
    return word if plain and not _UNSURE_MARKS.search(line[0]) and len(set(counts)) < 2 else None
