"""Reading the agent's word on its work (done, blocked or failed) from all that it said in a turn.

A false `done` costs far more than a question. So at first only a plain one counts, and anything else
makes vnxd ask. The answer is read more kindly, but still yields to any sign of doubt.
"""

import re
from collections.abc import Iterator, Sequence
from typing import cast

from msgspec import Struct

from vnxd.core.model.readings import Remark, Turn
from vnxd.core.model.values import Reported

SUMMARY_CHARACTERS = 200

_LINE = re.compile(
    r"(?P<before>(?:[^\w\n]|_){0,20}?(?:\d{1,2}[.)] (?:[^\w\n]|_){0,6})?)(?:final |overall |task )?result"
    r"[*_` ]{0,6}(?:[:：=]|[-–—] )(?::\w{1,30}:|[^\w\n]|_){0,20}?(?P<word>[^\W_]+)(?P<after>.*)",
    re.I,
)
_AFTER_A_SENTENCE = re.compile(r"(?<=[a-z)][.!]) (?=[*_]{0,2}Result:)")
_FENCE = re.compile(r"\s*(```|~~~)")
_TAG = re.compile(r"</?(?:b|strong|em|i|code|p|u)>")
_QUOTE_MARKS = re.compile("[>\"'“”‘’„«»]")
_INTRODUCES_QUOTE = re.compile(
    r"\b(?:will|would|['’]ll|when|once|if|should|like|example|format|says)\b.*:\W*$|\b(?:write|say|claim)$",
    re.I,
)
_UNSURE_MARKS = re.compile(r"[?~¬❌✗✘✖⚠🚫⛔🤔]|!=|\.\.\.|…|\[ \]|:(?:x|warning|question):")
_CHOICE = re.compile(r"\W*(?:or\W+)?(?:done|blocked|failed)\b|[*_` ]*[?~|/]", re.I)
_SET_OFF = re.compile(r"""[*_`"\]]*+(?: *$| *[^\w\s-]| +-)""")
_GIVES_REASON = re.compile(r" (?:because|as|since|due|on|by|to|with|after)\b", re.I)
_ASSURANCE = re.compile(
    r"\d+|all|the|and|are|is|now|of|ok|green|clean|successfully|complete|completed|verified|committed|"
    r"everything|tests?|checks?|suite|lint|build|pass|passe[sd]|passing|white|heavy|check|mark|tada"
)
"""The only words that may follow `done` on its line unasked. No list of qualifiers could be complete."""
_HEDGE = re.compile(
    r"\b(?:think|believe|probably|maybe|hopefully|should|assuming|mostly|almost|nearly|partly|some|half|only|"
    r"if|unless|pending|modulo|apart|aside|minus|without|sort|kind|for now|ish|0 \w+ pass\w*)\b|(?<!100)%",
    re.I,
)
_ALL_CLEAR = re.compile(
    r"\b(?:no|0|zero|none|nothing|previously|formerly)(?: \w+){0,2}? "
    r"(?:fail|error|broken|wrong|left|remain)\w*",
    re.I,
)
_DOUBT = re.compile(
    r"\b(?:but|except|however|though|although|actually|untrue|lie|wrong|mistaken?|retract|"
    r"correction|premature|unfinished|incomplete|untested|unable|half ?way|partial(?:ly)?|broken|blocked|"
    r"stopped|skipped|red|todo|still|only|errors?|fail\w*|not|cannot|\w+n['’]t)\b",
    re.I,
)
"""After a `done`, these words may take it back."""
_ADMISSION = re.compile(r"\bI (?:could ?n.t|did ?n.t|was unable to) (?:finish|complete)\b|\bstill fail", re.I)


class Account(Struct, frozen=True):
    """What the agent says of its work."""

    word: Reported | None
    text: str
    """Its report: from the message with the word to the end, after any that it had to be asked about."""
    has_result_line: bool = False

    @property
    def summary(self) -> str:
        """The text on one short line, without its Result lines if they gave a clear word."""
        lines = self.text.split("\n")
        lines = [found["after"] if self.word and (found := _own_line(each)) else each for each in lines]
        text = " ".join(" ".join(lines).split()).strip(" *_`.,:-–—")
        return text if len(text) <= SUMMARY_CHARACTERS else text[: SUMMARY_CHARACTERS - 1] + "…"


def read(turn: Turn, *, asked: bool = False) -> Account:
    """Read a turn. `asked` says that it answers vnxd's request for a Result line."""
    remarks = [*turn.earlier, Remark(turn.message)]
    answer = max((at + 1 for at, each in enumerate(remarks) if each.then_asked), default=0)
    account = _read_remarks(remarks[answer:], asked)
    report = [_read_remarks(remarks[:answer], False).text] if answer else []
    return Account(account.word, "\n\n".join((*report, account.text)), account.has_result_line)


def _read_remarks(remarks: Sequence[Remark], asked: bool) -> Account:
    """Judge the latest message with a Result line, which is not the last if a Stop hook sent the agent back.

    If the agent has called tools since, the word may be out of date, and counts only if it was asked for.
    """
    worded = [at for at, each in enumerate(remarks) if any(map(_own_line, _lines(each.text)))]
    if not worded or (any(each.then_worked for each in remarks[worded[-1] :]) and not asked):
        return Account(None, remarks[-1].text)
    # A word that changes with no work in between is a contradiction, so both are judged together.
    first = next(at for at in worded if not any(each.then_worked for each in remarks[at : worded[-1]]))
    text = "\n\n".join(each.text for each in remarks[first:])
    return Account(_clear_word(_lines(text), asked), text, has_result_line=True)


def _lines(text: str) -> list[str]:
    return [
        line.strip() for line in _AFTER_A_SENTENCE.sub("\n", _TAG.sub("", text)).split("\n") if line.strip()
    ]


def _own_line(line: str) -> re.Match[str] | None:
    """Match a line that gives one of the three words, and is in no quotation marks or block quote."""
    found = _LINE.match(line)
    known = found and found["word"].lower() in ("done", "blocked", "failed")
    return found if found and known and not _QUOTE_MARKS.search(found["before"]) else None


def _clear_word(lines: list[str], asked: bool) -> Reported | None:
    """Return the last clear word, but `done` only if nothing around it disagrees."""
    given = {at: _word_of(lines[at], asked) for at in _result_lines(lines)}
    at, word = max(((at, word) for at, word in given.items() if word), default=(0, None))
    if word != "done":
        return word
    if any(each != "done" for each in given.values()) or _doubts("\n".join(lines[at + 1 :])):
        return None
    return None if not asked and _ADMISSION.search("\n".join(lines[:at])) else word


def _result_lines(lines: list[str]) -> Iterator[int]:
    """Yield the number of each line that gives any result at all, unless it is quoted or in a code block."""
    fenced = False
    for at, line in enumerate(lines):
        fenced ^= bool(_FENCE.match(line)) and line.count("```") < 2
        if not (found := _LINE.match(line)) or _QUOTE_MARKS.search(found["before"]):
            continue
        alone = fenced and all(map(_FENCE.match, lines[max(0, at - 1) : at + 2 : 2]))
        introduction = lines[at - 1 - alone][-200:] if at > alone else ""
        if (alone or not fenced) and not _INTRODUCES_QUOTE.search(introduction):
            yield at


def _word_of(line: str, asked: bool) -> Reported | None:
    """Return the line's word, unless what stands beside it qualifies it."""
    if not (found := _own_line(line)) or _CHOICE.match(after := found["after"]):
        return None
    word = cast(Reported, found["word"].lower())
    if word != "done":
        return word if word == "blocked" or _SET_OFF.match(after) or _GIVES_REASON.match(after) else None
    rest = _ALL_CLEAR.sub("", after).lower()
    if _UNSURE_MARKS.search(line) or _HEDGE.search(rest) or len(set(re.findall(r"\d+", rest))) > 1:
        return None
    plain = all(map(_ASSURANCE.fullmatch, re.findall(r"[^\W_]+", rest)))
    return word if plain or (asked and _SET_OFF.match(after) and not _doubts(rest)) else None


def _doubts(text: str) -> bool:
    return _DOUBT.search(_ALL_CLEAR.sub("", text)) is not None
