"""Gemini's confirmations and questions. A hook tells of them but cannot answer, so keys do."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec.structs import replace

from vnxd.agents.live import dialogs
from vnxd.agents.live.dialogs import Asked, Dialogs, Keys, Payload, Question, squeezed
from vnxd.agents.transcripts.calls import Call
from vnxd.core.model.requests import Answer
from vnxd.host import files

_ONCE = r"^│ [● ] 1\. Allow once"
_HIDDEN = re.compile(r"^\.\.\.(?:first)?\d+(?:lines?)?hidden.*?\.\.\.")
_REVIEW = "Reviewyouranswers:"
_DETAILS = ("type", "title", "command", "fileName", "serverName", "toolName", "prompt")
_LEAST_SHOWN = 20
"""So many characters of a command must be in view, if it is cut."""


class GeminiDialogs(Dialogs):
    before_tool = "BeforeTool"
    asking_event = "Notification"

    def asked(self, payload: Payload, earlier: Iterable[Payload]) -> Asked | None:
        """A notification describes the dialog, and only the call's earlier event has the call itself."""
        details = payload.get("details")
        if payload.get("notification_type") != "ToolPermission" or not isinstance(details, dict):
            return None
        brief = {key: str(details[key]) for key in _DETAILS if key in details}
        before = next((each for each in earlier if _describes(details, each)), None)
        call = dialogs.call_in(before) if before else Call(brief.get("title", "unknown"), details)
        given = dialogs.objects(call.input.get("questions")) if call.tool == "ask_user" else []
        plan = files.read_text(Path(str(details["planPath"]))) if "planPath" in details else ""
        text = str(details.get("fileDiff") or plan or call.text())
        return Asked(call, text, tuple(_question(*each) for each in enumerate(given)), brief)

    def shows(self, screen: str, asked: Asked) -> bool:
        if asked.questions:
            return _question_in_view(_last_box(screen), asked) is not None
        dialog = _last_box(dialogs.above(screen, _ONCE) or "")
        shown, details = squeezed(dialog), {key: squeezed(each) for key, each in asked.details.items()}
        inset = squeezed("".join(row for row in dialog.splitlines() if row.startswith("│ │")))
        match details:
            case {"type": "exec", "command": command}:
                end = _HIDDEN.sub("", inset)
                cut = end != inset and len(end) >= _LEAST_SHOWN and command.endswith(end)
                return "Allowexecutionof" in shown and (inset == command or cut)
            case {"type": "edit", "fileName": name}:
                return shown.endswith("Applythischange?") and Path(name).name in shown
            case {"type": "mcp", "serverName": server, "toolName": tool}:
                named = shown.endswith(f'MCPtool"{tool}"fromserver"{server}"?')
                return named and dialogs.shows_an_argument(shown, asked.call)
            case {"type": "info", "prompt": prompt}:
                return shown.endswith("Doyouwanttoproceed?") and prompt in shown
        return False

    def allow(self, screen: str, asked: Asked, answers: Sequence[Answer], *, begun: bool) -> Keys | None:
        if not asked.questions:
            return Keys("1")
        dialog = _last_box(screen)
        index = _question_in_view(dialog, asked)
        if index is None or (not begun and (index or "✓" in dialog)):  # Someone has begun at the terminal.
            return None
        if index == len(asked.questions):
            return Keys("Enter") if "Entertosubmit" in squeezed(dialog) else None
        hint = str(dialogs.objects(asked.call.input["questions"])[index].get("placeholder") or "")
        keys = _answer(dialog, asked.questions[index], answers[index], squeezed(hint))
        return keys and replace(keys, place=str(index))

    def refuse(self, screen: str) -> Keys | None:
        return dialogs.refusing_key(_last_box(screen), "No, suggest changes")


def _describes(details: Payload, before: Payload) -> bool:
    call = dialogs.call_in(before)
    match details, before:
        case {"type": "exec", "command": command}, _:
            return bool(call.command == command)
        case {"type": "edit", "filePath": str(path)}, _:
            return bool(call.path) and Path(call.cwd, call.path).resolve() == Path(path).resolve()
        case {"type": "mcp"}, {"mcp_context": {"server_name": server, "tool_name": tool}}:
            return bool((server, tool) == (details.get("serverName"), details.get("toolName")))
        case {"type": "info", "urls": _}, _:
            return call.tool == "web_fetch" and details.get("prompt") in call.input.values()
    return call.tool == details.get("type")


def _question(index: int, given: Payload) -> Question:
    question = Question.read(index, given)
    return (
        replace(question, options=("Yes", "No"), descriptions=())
        if given.get("type") == "yesno"
        else question
    )


def _last_box(screen: str) -> str:
    return f"\n{screen}".rpartition("\n╭")[2]


def _question_in_view(dialog: str, asked: Asked) -> int | None:
    """Return its index. The review of all the answers comes after the last. Markdown signs are not drawn."""
    _, title, shown = re.sub("[*_`#]", "", squeezed(dialog)).partition("AnswerQuestions")
    shown = shown.partition("Review→")[2] or shown
    if title and shown.startswith(_REVIEW):
        return len(asked.questions) if len(asked.questions) > 1 else None
    texts = (re.sub("[*_`#]", "", squeezed(question.text)) for question in asked.questions)
    fitting = [index for index, text in enumerate(texts) if title and shown.startswith(text)]
    return fitting[0] if len(fitting) == 1 else None


def _answer(dialog: str, question: Question, answer: Answer, hint: str) -> Keys | None:
    """Return the next step. A number chooses one option, and all else is typed as a custom value."""
    all_of_the_above = question.multiple and len(question.options) > 1
    custom = len(question.options) + all_of_the_above + 1
    cursor = rf"● +{custom}\.(?: \[.\])?" if question.options else ">"
    field = re.search(rf"^│ {cursor} (.*?)^│ Enter to submit", dialog, re.M | re.S)
    words = dialogs.one_line(question.spell(answer))
    if len(answer.choices) == 1 and not answer.words and not question.multiple:
        return None if field else Keys(str(answer.choices[0]))
    if not field:
        return Keys(str(custom)) if question.options else None
    typed = squeezed(field[1]).removesuffix("▼").removesuffix("Done").removesuffix("DoneFinishselection")
    if typed in ("Enteracustomvalue", "Enteryourresponse", hint):
        return Keys(paste=words)
    whole = squeezed(words).endswith(typed.removesuffix("✓")) or typed.startswith("[PastedText")
    return Keys("Enter") if whole else None
