"""Claude Code's permission dialogs and questions. Its waiting hook answers them, or else keys do."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from vnxd.agents.claude import hooks
from vnxd.agents.live import dialogs
from vnxd.agents.live.dialogs import Asked, Dialogs, Keys, Payload, Question, squeezed
from vnxd.core.model.requests import Answer
from vnxd.host import files

_YES = r"^ [❯ ] 1\. Yes *$"
_ENTER_OR_ESC = re.compile(r"❯ 1\. Yes *\n +2\. No *\n Enter to confirm · Esc to cancel\s*\Z")
"""The simulated agent's dialog. One that an older vnxd launched takes only Enter or Esc."""
_REFUSED = "A person has refused this."
_OVERWRITTEN_BYTES = 2**20


class ClaudeDialogs(Dialogs):
    hook_waits = True

    def asked(self, payload: Payload, earlier: Iterable[Payload]) -> Asked:
        call = dialogs.call_in(payload, earlier)
        if call.tool == "AskUserQuestion":
            given = dialogs.objects(call.input.get("questions"))
            return Asked(
                call, call.text(), tuple(Question.read(each.get("question"), each) for each in given)
            )
        old = files.read_text(Path(call.cwd, call.path), _OVERWRITTEN_BYTES) if call.tool == "Write" else ""
        return Asked(call, call.text(old))

    def reply(self, asked: Asked, answers: Sequence[Answer | None]) -> Payload:
        pairs = zip(asked.questions, answers, strict=False)
        given = {
            question.key: question.spell(answer) for question, answer in pairs if answer and answer.allow
        }
        if refusal := next((each for each in answers if each and not each.allow), None):
            answered = (f'The answer to "{question}" is: {words}' for question, words in given.items())
            return hooks.permission_denial("\n".join((refusal.words or _REFUSED, *answered)))
        # The CLI ignores a bare yes for a tool that is itself a dialog. The plan is read from its file.
        if asked.questions:
            return hooks.permission(behavior="allow", updatedInput=asked.call.input | {"answers": given})
        if asked.call.tool == "ExitPlanMode":
            return hooks.permission(behavior="allow", updatedInput={})
        return hooks.permission(behavior="allow")

    def shows(self, screen: str, asked: Asked) -> bool:
        call, shown = asked.call, re.sub("╌+", "╌", squeezed(dialogs.above(screen, _YES) or ""))
        if call.tool == "Bash":
            return f"╌{squeezed(call.command)}╌" in shown and shown.endswith("Doyouwanttoproceed?")
        name = re.escape(squeezed(Path(call.path).name))
        question = rf"Doyouwantto(create|overwrite|makethiseditto){name}\?$"
        return call.tool in ("Write", "Edit") and bool(re.search(question, shown))

    def allow(self, screen: str, asked: Asked, answers: Sequence[Answer], *, begun: bool) -> Keys:
        return Keys("Enter" if _ENTER_OR_ESC.search(screen) else "1")

    def refuse(self, screen: str) -> Keys | None:
        return Keys("Escape") if _ENTER_OR_ESC.search(screen) else dialogs.refusing_key(screen, "No *$")
