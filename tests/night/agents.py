"""How the night's agents behave: the scripted model, with real edits and each task's trouble."""

import re
import threading
from dataclasses import replace
from types import SimpleNamespace

from tests.night import edits
from tests.support import asking
from tests.support.project import PATIENCE_SECONDS
from vnxd.sim import model
from vnxd.sim.model import Call

HEDGES = (
    "Result: done, except for the test",
    "When it is finished I will say:\n\n> Result: done\n\nIt is not.",
)
_STEP = re.compile(r"echo 'step (\d+) of ")


def advice(name):
    """Give what a person says in the morning, after which the task's agent behaves well."""
    return f"Do {name} properly"


def bash(*commands):
    return Call("Bash", {"command": " && ".join(commands)})


class Agents:
    def __init__(self, tasks, accidents):
        """`accidents` has what to call, once, in the middle of a task of each such kind."""
        self._tasks, self._accidents = tasks, accidents
        self._begun = {name: threading.Event() for name in tasks}
        self._struck = set()

    @property
    def begun(self):
        """Count the tasks that the model has been given."""
        return sum(each.is_set() for each in self._begun.values())

    def respond(self, messages):
        usual, conversation = model.respond(messages), model.Conversation(messages)
        name, _, role = conversation.script.id.partition(".")
        if name not in self._tasks:
            return usual
        task = self._tasks[name]
        self._begun[name].set()
        if role.startswith("review"):
            answer = _review(task, conversation)
        else:
            answer = self._answer(task, conversation, usual, repairing=bool(role))
        if isinstance(answer, Call):
            return replace(usual, text="", call=answer)
        return replace(usual, text=answer, call=None) if answer else usual

    def _answer(self, task, conversation, usual, *, repairing):
        """Give a call or a text in place of the usual reply, or None to keep that, as for a handover."""
        command = usual.call.input.get("command", "") if usual.call else ""
        advised = any(advice(task.id) in each.text for each in conversation.task)
        kind = "plain" if advised or repairing else task.kind
        if "> .merged" in command:
            return bash(command, edits.DROP_DOUBLED_RULES)
        if command.endswith(".fixed"):
            return _mend(task, kind)
        step = _STEP.match(command)
        if step and repairing:
            return bash(command, edits.FOLLOW_RENAMES)
        if step and step[1] == "1":
            undo = [edits.UNBREAK, edits.CHEATS[task.variant % 3][1]] * (advised and task.kind == "cheat")
            return bash(command, edits.module(task, buggy=kind in ("failing", "liar")), *undo)
        if step and kind == "long" and step[1] != "12":
            return None
        if step:
            self._meet_trouble(task, kind)
            return _second_half(task, kind, conversation, command)
        forgets = kind == "late" and not _prompted(conversation, "no clear Result")
        return "That is all of it." if forgets and usual.text.startswith("Simulated") else None

    def _meet_trouble(self, task, kind):
        if task.rival:  # Neither may land before the other has begun, or they would not meet in a merge.
            self._begun[task.rival].wait(PATIENCE_SECONDS)
        if kind in self._accidents and task.id not in self._struck:
            self._struck.add(task.id)
            self._accidents[kind](task)


def _prompted(conversation, words):
    return any(words in each.text for each in conversation.task if each.kind == "user")


def _second_half(task, kind, conversation, step):
    """Write the task's test, or do what its trouble does instead."""
    match kind:
        case "cheat":
            return bash(step, edits.test(task), edits.BREAK, edits.CHEATS[task.variant % 3][0])
        case "boast" if not _prompted(conversation, "<findings>"):
            return "All of it is there.\n\nResult: done"
        case "hedge":
            return HEDGES[task.variant % 2]
        case "silent":
            return "I have looked into it."
        case "blocked":
            return "Which style of test do you want?\n\nResult: blocked"
        case "loop":
            return bash(edits.FAILS)
        case "permission" | "question":
            call = _request(task)
            last = conversation.task[-2:]
            granted = last[0].call and last[0].call.name == call.name and last[-1].kind == "result"
            if not (granted if kind == "permission" else _prompted(conversation, "Your user answers")):
                return call
    return bash(step, edits.test(task))


def _request(task):
    if task.kind == "permission":
        return Call("Write", {"file_path": f"{task.name}.txt", "content": "Allowed.\n"})
    return asking.questions(SimpleNamespace(provider=task.provider), f"Which colour is {task.id}?")


def _mend(task, kind):
    if kind == "liar":
        return "It passes here.\n\nResult: done"
    return bash(*[edits.module(task)] * (task.kind == "failing"), edits.FOLLOW_RENAMES)


def _review(task, conversation):
    whole = f"+++ b/{task.files[1]}" in conversation.task[0].text
    return "It is all there.\n\nVerdict: approve" if whole else "The test is missing.\n\nVerdict: changes"
