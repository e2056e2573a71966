"""Reading a reviewer's verdict from all that it said in a turn.

Its lines are respelt as Result lines and read by the same rules: `approve` as `done`, and `changes` as
`blocked`. A reviewer also quotes the diff, which anyone may have written, so an approval counts only as
the last line of its message, and not in the shape of a line of a diff.
"""

import re

from msgspec.structs import replace

from vnxd.core.dispatch import result_line
from vnxd.core.dispatch.result_line import Account
from vnxd.core.model.readings import Turn

_VERDICT = re.compile(
    r"verdict(?P<gap>[*_` ]{0,6}(?:[:：=]|[-–—] )(?:[^\w\n]|_){0,20}?)(?P<word>[^\W_]+)", re.I
)
_FROM_A_DIFF = re.compile(r"\s|\+|-\S|//")
_OWN_LINE = re.compile(r"^[^\w\n]*+(?:final |overall )?verdict\W++(?:approve|changes)[^\w\n]*+$", re.I | re.M)


def read(turn: Turn, *, asked: bool = False) -> Account:
    """Read a turn. `asked` says that it answers vnxd's request for a verdict.

    The account's text is the findings: all that was said, but for remarks between tool calls.
    """
    earlier = tuple(replace(each, text=_respelt(each.text)) for each in turn.earlier)
    account = result_line.read(replace(turn, message=_respelt(turn.message), earlier=earlier), asked=asked)
    reports = (
        each.text for each in turn.earlier if each.ended_turn or each.then_asked or not each.then_worked
    )
    return replace(account, text="\n\n".join((*reports, turn.message)))


def summary(account: Account) -> str:
    """Return the findings on one short line, without the verdict."""
    return Account(None, _OWN_LINE.sub("", account.text)).summary


def _respelt(message: str) -> str:
    lines = re.sub("result", "outcome", message.strip(), flags=re.I).split("\n")
    in_code_block = sum(line.lstrip().startswith(("```", "~~~")) for line in lines) % 2 == 1
    *rest, last = lines
    respelt = (_respelt_line(line, may_approve=False) for line in rest)
    return "\n".join((*respelt, _respelt_line(last, may_approve=not in_code_block)))


def _respelt_line(line: str, *, may_approve: bool) -> str:
    def as_result(found: re.Match[str]) -> str:
        word = found["word"].lower()
        approves = word == "approve" and may_approve
        return f"Result{found['gap']}{'done' if approves else 'blocked' if word == 'changes' else 'unclear'}"

    return line if _FROM_A_DIFF.match(line) else _VERDICT.sub(as_result, line, count=1)
