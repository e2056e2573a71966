"""What a Claude Code transcript shows of the decision on each call."""

from collections.abc import Iterator
from typing import Any, Literal

from vnxd.agents.claude.rows import Block, Row
from vnxd.agents.transcripts import log
from vnxd.agents.transcripts.calls import Call, CallEnd

_UNFINISHED_CALLS = 200
_REFUSALS_BY_THE_CLI = ("permission-rule", "automode-")
_object = log.decoder(dict[str, Any])
_string = log.decoder(str)


class Decisions:
    def __init__(self) -> None:
        self._calls: dict[str, Block] = {}
        self._early_results: dict[str, tuple[Row, Block]] = {}

    def read(self, row: Row) -> Iterator[CallEnd]:
        """Yield the decisions that this row shows.

        A command's start shows that it was allowed long before its result does, but not by whom.
        A result that comes at once may be written ahead of its call.
        """
        if row.type == "call-started" and (started := self._calls.get(str(row.tool_use_id))):
            yield CallEnd(row.at, _call(started, row), allowed=True)
        for block in row.message.blocks if row.message else ():
            if block.type == "tool_use" and block.id in self._early_results:
                result_row, result = self._early_results.pop(block.id)
                yield _end(result_row, _call(block, result_row), result)
            elif block.type == "tool_use":
                _keep(self._calls, block.id, block)
            elif block.type == "tool_result" and block.tool_use_id in self._calls:
                yield _end(row, _call(self._calls.pop(block.tool_use_id), row), block)
            elif block.type == "tool_result":
                _keep(self._early_results, block.tool_use_id, (row, block))


def _keep(unpaired: dict[str, Any], call_id: str, half: object) -> None:
    unpaired[call_id] = half
    if len(unpaired) > _UNFINISHED_CALLS:
        del unpaired[next(iter(unpaired))]


def _call(use: Block, row: Row) -> Call:
    return Call(use.name, _object(bytes(use.input)) or {}, use.id, row.cwd or "")


def _end(row: Row, call: Call, result: Block) -> CallEnd:
    decision = row.permission_decision if isinstance(row.permission_decision, dict) else {}
    source, refused = str(decision.get("source", "")), bool(row.tool_denial_kind)
    by: Literal["person", "hook", None] = "hook" if source == "hook" else None
    by_itself = str(row.tool_denial_kind).startswith(_REFUSALS_BY_THE_CLI)
    if source.startswith("user") or (refused and not source and not by_itself):
        by = "person"
    answers = (
        (_object(bytes(row.tool_use_result)) or {}).get("answers") if call.tool == "AskUserQuestion" else {}
    )
    reason = (_string(bytes(result.content)) or "it gave no reason") if refused and not by else ""
    return CallEnd(
        row.at,
        call,
        allowed=not refused if refused or source or not result.is_error else None,
        by=by,
        words=str(row.user_feedback or ""),
        answers={key: str(each) for key, each in answers.items()} if isinstance(answers, dict) else {},
        unasked=reason.partition(" IMPORTANT:")[0],
    )
