"""Codex's approvals and questions. A hook that waited would lock out the keyboard, so keys answer them."""

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePath

from msgspec.structs import replace

from vnxd.agents.live import dialogs
from vnxd.agents.live.dialogs import Asked, Dialogs, Keys, Payload, Question, squeezed
from vnxd.core.model.requests import Answer

_YES = r"^[› ] 1\. Yes, proceed"
_ALLOW_TOOL = r"^  [› ] 1\. Allow(  |$)"
_CUT = re.compile(r"\[…\d+lines?\].{0,20}$")
_PATCHED = re.compile(r"^\*\*\* \w+ File: (.+)", re.M)
_QUESTION = re.compile(r"^  Question (\d++)/(\d++).*\n", re.M)
_CURSOR = re.compile(r"^  › (\d)\. ", re.M)
_NOTES = re.compile(r"›([^›]*)taboresctoclearnotes")
_LEAST_SHOWN = 20
"""So many characters of a command must be in view, if it is cut."""


class CodexDialogs(Dialogs):
    question_tool = "request_user_input"

    def asked(self, payload: Payload, earlier: Iterable[Payload]) -> Asked:
        call = dialogs.call_in(payload, earlier)
        given = dialogs.objects(call.input.get("questions")) if call.tool == self.question_tool else []
        return Asked(call, call.text(), tuple(Question.read(each.get("id"), each) for each in given))

    def shows(self, screen: str, asked: Asked) -> bool:
        call, shown = asked.call, squeezed(dialogs.above(screen, _YES) or "")
        if asked.questions:
            return _question_in_view(screen, asked) is not None
        if call.tool == "Bash":
            return "Wouldyouliketorun" in shown and _ends_with_command(shown, squeezed(call.command))
        if call.tool == "apply_patch":
            _, header, edits = shown.rpartition("Wouldyouliketomakethefollowingedits?")
            names = [squeezed(PurePath(path).name) for path in _PATCHED.findall(call.command)]
            return bool(header and names) and (any if _CUT.search(edits) else all)(n in edits for n in names)
        shown = squeezed(dialogs.above(screen, _ALLOW_TOOL) or "")
        found = re.search(r'Allowthe(\S{1,200}?)MCPservertoruntool"([^"]{1,200})"\?(.*)', shown)
        named = found and re.sub(r"\W", "_", f"mcp__{found[1]}__{found[2]}") == re.sub(r"\W", "_", call.tool)
        return bool(found and named and dialogs.shows_an_argument(found[3], call))

    def allow(self, screen: str, asked: Asked, answers: Sequence[Answer], *, begun: bool) -> Keys | None:
        if not asked.questions:
            return Keys("1")
        index = _question_in_view(screen, asked)
        if index is None or (index and not begun):  # Someone has answered the first at the terminal.
            return None
        dialog = _QUESTION.split(screen)[-1]
        keys = _answer(dialog, asked.questions[index], answers[index])
        return keys and replace(keys, place=f"{index} {_CURSOR.findall(dialog)}")

    def refuse(self, screen: str) -> Keys | None:
        return dialogs.refusing_key(screen, "(?:No, and tell Codex|Cancel  )")


def _ends_with_command(shown: str, command: str) -> bool:
    if not (cut := _CUT.search(shown)):
        return shown.endswith(f"${command}")
    starts = (shown[sign.end() : cut.start()] for sign in re.finditer(r"\$", shown))
    return any(len(start) >= _LEAST_SHOWN and command.startswith(start) for start in starts)


def _question_in_view(screen: str, asked: Asked) -> int | None:
    for header in list(_QUESTION.finditer(screen))[-1:]:
        index = int(header[1]) - 1
        if int(header[2]) == len(asked.questions) > index >= 0:
            fits = squeezed(screen[header.end() :]).startswith(squeezed(asked.questions[index].text))
            return index if fits else None
    return None


def _answer(dialog: str, question: Question, answer: Answer) -> Keys | None:
    """Return the next step. A number chooses and goes on. Words are a note on the chosen option."""
    wanted = answer.choices[0] if answer.choices else len(question.options) + 1
    words = dialogs.one_line(answer.words if answer.choices else question.spell(answer))
    cursor, notes = _CURSOR.search(dialog), _NOTES.search(squeezed(dialog))
    if not cursor or "entertosubmit" not in squeezed(dialog):
        return None
    if notes:
        if int(cursor[1]) != wanted or not words:
            return None
        if notes[1] and (squeezed(words).endswith(notes[1]) or notes[1].startswith("[PastedContent")):
            return Keys("Enter")
        return Keys(paste=words) if notes[1] in ("", "Addnotes") else None
    if not words:
        return Keys(str(wanted))
    return Keys("Tab" if int(cursor[1]) == wanted else "Down")
