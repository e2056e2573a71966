"""A scripted model. It knows only its conversation, so after a rotation it knows only the handover.

A task scripts it with a line such as `sim: steps=6 tokens=20000`; `docs/simulated-agent.md` lists
the words. It gives a Result line or a handover's section only if a prompt asks for it.
The simulated agent calls it directly, and the tests serve it to the real CLI.
"""

import os
import re
import shlex
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Literal

from vnxd.core.terminal.opening import find_opening

FRESH_TOKENS = 20_000
RESPONSE_TOKENS = 100
HANDOVER_PATH = re.compile(r"^(/.*ROTATION-HANDOVER\.md)$", re.M)
_QUOTED = re.compile(
    r"<(task|handover|background|predecessor|rules|check-output|diff|findings|side)(?: [^>]*)?>.*</\1>", re.S
)
_FAULTS = re.compile("<check-output>|<findings>")
_CONFLICTS = re.compile(r"^Git found conflicts in these files.*\n\n((?:- .*\n)+)", re.M)
_KEEP_EVERY_SIDE = "awk '/^[|][|][|]+ / {old = 1} /^=======$/ {old = 0; next} !old && !/^(<<<<<<<|>>>>>>>) /'"
_WORD = re.compile(r"([a-z]+)(?:=((?<=gate=)[\w./-]+|[\w.-]+))?")
_STEP = re.compile(r"step (\d+) of ([\w.-]+), \+(\d+) tokens")


@dataclass(frozen=True)
class Message:
    kind: Literal["user", "assistant", "result", "error"]
    text: str
    """For a result or an error, the tool's output."""
    call: "Call | None" = None


@dataclass(frozen=True)
class Call:
    name: str
    input: dict[str, Any]


@dataclass(frozen=True)
class Reply:
    context_tokens: int
    text: str = ""
    call: Call | None = None
    seconds: float = 0.0
    error_status: int | None = None
    parallel: tuple[Call, ...] = ()
    """Further calls in the same response."""
    gate: str = ""
    """A file. The reply is not given while that exists."""

    def is_held_back(self) -> bool:
        return os.path.exists(self.gate)

    @property
    def calls(self) -> tuple[Call, ...]:
        return (self.call, *self.parallel) if self.call else ()


@dataclass(frozen=True)
class Script:
    id: str = "chat"
    words: dict[str, str] = field(default_factory=dict)

    def number(self, word: str, default: float) -> float:
        try:
            return min(max(float(self.words.get(word, default)), 0), 1e7)
        except ValueError:
            return default


def _script(prompt: str) -> Script:
    opening = find_opening(prompt)
    task = prompt.rpartition("<task>")[2]
    line = re.search(r"\bsim: *(.*)", task)
    words = dict(_WORD.findall(line[1])) if line else {}
    return Script(re.sub(r"[^\w.-]", "_", opening[1].partition(" ")[2]) if opening else "chat", words)


def _subject(message: Message) -> str:
    opening = find_opening(message.text) if message.kind == "user" else None
    return opening[1].partition(" ")[0] if opening else ""


class Conversation:
    def __init__(self, messages: list[Message]) -> None:
        self.messages = messages
        starts = [
            at
            for at, each in enumerate(messages)
            if _subject(each) == "dispatch"
            or (each.kind == "user" and not _subject(each) and "sim:" in each.text)
        ]
        known = {_script(messages[at].text).id for at in starts}
        starts += [  # A task that it hears of only from a resumption.
            at
            for at, each in enumerate(messages)
            if _subject(each) == "resume" and "<task>" in each.text and _script(each.text).id not in known
        ][:1]
        starts.sort()
        self.script = _script(messages[starts[-1]].text) if starts else Script()
        self.task = messages[starts[-1] :] if starts else []
        self.prompt = next((each for each in reversed(messages) if _subject(each)), None)
        self.calls = [each.call for each, then in pairwise(messages) if each.call and then.kind == "result"]

    @property
    def context_tokens(self) -> int:
        steps = (step for call in self.calls if (step := _STEP.search(str(call.input.get("command")))))
        responses = sum(each.kind == "assistant" for each in self.messages)
        return FRESH_TOKENS + RESPONSE_TOKENS * responses + sum(int(step[3]) for step in steps)

    def steps_done(self) -> list[str]:
        """List the steps that a handover tells of, and those that this session ran."""
        told = (
            found
            for each in self.messages
            if each.kind == "user"
            for found in re.findall(r"<handover>.*?\n## Remaining Tasks", each.text, re.S)
        )
        ran = (
            str(each.call.input.get("command"))
            for each, then in pairwise(self.task)
            if each.call and then.kind == "result"
        )
        steps = {
            int(step[1]): step[0]
            for text in (*told, *ran)
            for step in _STEP.finditer(text)
            if step[2] == self.script.id
        }
        return [steps[number] for number in sorted(steps)]

    def asks_for_result(self, word: str) -> bool:
        """Say whether vnxd's latest prompt asks for a Result line, and any has offered this word."""
        prompts = [_QUOTED.sub("", each.text) for each in self.task if _subject(each) not in ("", "handover")]
        return any(f"Result: {word}" in each for each in prompts) and "Result" in prompts[-1]

    def called(self, name: str, key: str) -> bool:
        return any(each.call and each.call.name == name and key in each.call.input for each in self.task)


def respond(messages: list[Message]) -> Reply:
    conversation = Conversation(messages)
    script = conversation.script
    answer = _handover(conversation) or _answer(conversation)
    tokens, seconds = conversation.context_tokens, script.number("pace", 0.2)
    at_gate = len(conversation.steps_done()) >= script.number("after", 0)
    gate = script.words.get("gate", "") if at_gate else ""
    if isinstance(answer, Call):
        return Reply(tokens, call=answer, seconds=seconds, gate=gate)
    if isinstance(answer, int):
        return Reply(tokens, error_status=answer)
    return Reply(tokens, text=answer, seconds=seconds, gate=gate)


def _handover(conversation: Conversation) -> str | Call | None:
    """Respond to a handover request, if one is open."""
    manner, messages = conversation.script.words.get("handover"), conversation.messages
    asked = [
        (at, found[1])
        for at, each in enumerate(messages)
        if each.kind != "assistant"
        and _subject(each) in ("", "handover")
        and (found := HANDOVER_PATH.search(each.text))
    ]
    if not asked or manner == "stubborn":
        return None
    at, path = asked[-1]
    if any(each.kind == "user" for each in messages[at + 1 :]):
        return None
    if manner == "ignore":
        return "I would rather not."
    refused = any(each.kind == "error" and "as your reply" in each.text for each in messages[at + 1 :])
    if any(each.call for each in messages[at + 1 :]) and not refused:
        return "The handover is written."
    done = "\n".join(f"- {step}" for step in conversation.steps_done()) or "Nothing yet."
    sections = {
        "Status": "Simulated.",
        "Completed Work": done,
        "Remaining Tasks": "The other steps.",
        "Files Modified": "None.",
        "Patterns Learned": "Each step is one echo.",
        "Next Steps": "Run the next step.",
    }
    if manner == "incomplete" and len(asked) == 1:
        del sections["Next Steps"]
    wanted = (f"\n## {name}\n{text}\n" for name, text in sections.items() if name in messages[at].text)
    content = "# Handover\n" + "".join(wanted)
    by_reply = refused or manner == "message" or "as your reply" in messages[at].text
    return content if by_reply else Call("Write", {"file_path": path, "content": content})


def _answer(conversation: Conversation) -> str | Call | int:
    script, task, prompt = conversation.script, conversation.task, conversation.prompt
    if prompt and _subject(prompt) == "bootstrap" and not task:
        token = re.search(r"Validation token: (\S+)", prompt.text)
        return token[1] if token else "I have the handover."
    if not task:
        return "I am a simulated agent. Give me a line such as `sim: steps=3 tokens=5000`."
    if "error" in script.words and sum(_subject(each) == "resume" for each in task) < script.number(
        "errors", 1
    ):
        return int(script.number("error", 500))
    if "Verdict: approve" in _QUOTED.sub("", task[0].text):
        return _review(conversation)
    if call := _resolution(conversation) or _first_call(conversation) or _next_step(conversation):
        return call
    fixes = [at for at, each in enumerate(task) if _subject(each) == "fix" or _FAULTS.search(each.text)]
    if "fix" in script.words and fixes and not any(each.call for each in task[fixes[-1] :]):
        return Call("Bash", {"command": f"touch {script.id}.fixed"})
    result = script.words.get("result", "done")
    if result == "late" and any(_subject(each) == "result" for each in task):
        result = "done"
    summary = f"Simulated {len(conversation.steps_done())} steps of {script.id}."
    woken = any("<task-notification>" in each.text or _subject(each) == "result" for each in task)
    if "subagent" in script.words and not woken:
        return "A subagent is at work."
    return f"{summary}\n\nResult: {result}" if conversation.asks_for_result(result) else summary


def _review(conversation: Conversation) -> str:
    """Review a task's diff. Its word `review=changes` asks for the file that its word `fix` makes."""
    manner, task = conversation.script.words.get("review"), conversation.task
    if manner == "none" or (manner == "late" and not any(_subject(each) == "result" for each in task)):
        return "I have read it."
    if manner == "changes" and ".fixed" not in task[0].text:
        return "The change lacks its .fixed file.\n\nVerdict: changes"
    return "It does what the task asks.\n\nVerdict: approve"


def _resolution(conversation: Conversation) -> Call | None:
    """Resolve the conflicts that the prompt lists, by keeping the lines of every side."""
    listed = _CONFLICTS.search(conversation.task[0].text.rpartition("</side>")[2])
    ran = (each.call for each, then in pairwise(conversation.task) if each.call and then.kind == "result")
    if not listed or any(_KEEP_EVERY_SIDE in str(each.input.get("command")) for each in ran):
        return None
    paths = shlex.join(f"./{line[2:]}" for line in listed[1].splitlines())
    rewrite = f'{_KEEP_EVERY_SIDE} "$file" > .merged && cat .merged > "$file"'
    command = f"for file in {paths}; do {rewrite}; done; rm .merged"
    return Call("Bash", {"command": command, "description": "Keep every side"})


def _first_call(conversation: Conversation) -> Call | None:
    script = conversation.script
    if conversation.steps_done():
        return None
    if "ask" in script.words and not conversation.called("Write", "file_path"):
        return Call("Write", {"file_path": f"{script.id}.asked", "content": "allowed\n"})
    if "question" in script.words and not conversation.called("AskUserQuestion", "questions"):
        options = [{"label": each, "description": f"Store it in {each}"} for each in ("SQLite", "Postgres")]
        asked = {
            "question": "Which database?",
            "header": "Database",
            "options": options,
            "multiSelect": False,
        }
        return Call("AskUserQuestion", {"questions": [asked]})
    if "server" in script.words and not conversation.called("Bash", "run_in_background"):
        return Call(
            "Bash", {"command": f"sleep {script.number('server', 3600):g}", "run_in_background": True}
        )
    if "subagent" in script.words and not conversation.called("Agent", "prompt"):
        prompt = f"sim: steps=1 tokens=50000 result=none work={script.number('subagent', 1):g}"
        return Call("Agent", {"description": "help", "prompt": prompt, "subagent_type": "general-purpose"})
    return None


def _next_step(conversation: Conversation) -> Call | None:
    script = conversation.script
    number = len(conversation.steps_done()) + 1
    if number > script.number("steps", 2):
        return None
    command = f"echo 'step {number} of {script.id}, +{int(script.number('tokens', 2000))} tokens'"
    if log := script.words.get("log"):
        command += f" >> {log}.log"
    if number == 1 and (name := script.words.get("function", "")).isidentifier():
        command += f""" && printf 'def {name}():\\n    return "{name}"\\n' >> app.py"""
        command += f""" && echo 'assert app.{name}() == "{name}"' >> test_app.py"""
    if seconds := script.number("work", 0):
        command = f"sleep {seconds:g} && {command}"
    return Call("Bash", {"command": command, "description": f"Step {number}"})
