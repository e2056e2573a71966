"""What vnxd needs to know of a CLI's permission dialogs and questions."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import Struct

from vnxd.agents.transcripts.calls import Call
from vnxd.core.model.requests import Answer

Payload = dict[str, Any]
_LAYOUT = re.compile(r"[\s│─╭╮╰╯]+")


class Question(Struct, frozen=True):
    key: str
    """What the CLI files the answer under."""
    text: str
    options: tuple[str, ...] = ()
    descriptions: tuple[str, ...] = ()
    multiple: bool = False

    @classmethod
    def read(cls, key: object, given: Payload) -> "Question":
        """Read a question of a tool's input. The three CLIs spell it alike."""
        options = objects(given.get("options"))
        labels = tuple(str(each.get("label", "")) for each in options)
        descriptions = tuple(str(each.get("description") or "") for each in options)
        return cls(str(key), str(given.get("question")), labels, descriptions, bool(given.get("multiSelect")))

    @property
    def whole(self) -> str:
        meanings = [f"{a}: {b}" for a, b in zip(self.options, self.descriptions, strict=False) if b]
        return "\n".join((self.text, "", *meanings)) if meanings else self.text

    def spell(self, answer: Answer) -> str:
        """Return an answer as text: the chosen options, and then the words."""
        chosen = [label for number, label in enumerate(self.options, 1) if number in answer.choices]
        return ", ".join(filter(None, (*chosen, answer.words))) or "Yes"


class Asked(Struct, frozen=True):
    """A call about which the CLI asks a person."""

    call: Call
    text: str = ""
    questions: tuple[Question, ...] = ()
    details: dict[str, str] = {}
    """What else the CLI has said of its dialog."""


class Keys(Struct, frozen=True):
    """The next thing to do at a dialog: press a key, or paste a text."""

    key: str = ""
    paste: str = ""
    place: str = ""
    """Where in the dialog, if the same key is pressed in several places."""


class Dialogs(ABC):
    """Each `screen` is the plain text of a pane that shows a dialog in place of its input box."""

    before_tool = "PreToolUse"
    asking_event = "PermissionRequest"
    question_tool: str | None = None
    """A tool whose dialog no hook announces."""
    hook_waits = False
    """The asking event's hook waits for an answer, and its `reply` gives it."""

    @abstractmethod
    def asked(self, payload: Payload, earlier: Iterable[Payload]) -> Asked | None:
        """Read the asking event. `earlier` has the payloads of `before_tool`, the newest first."""

    @abstractmethod
    def shows(self, screen: str, asked: Asked) -> bool:
        """Return whether all that the dialog shows agrees with this call."""

    @abstractmethod
    def allow(self, screen: str, asked: Asked, answers: Sequence[Answer], *, begun: bool) -> Keys | None:
        """Return the next step towards allowing the call once, or towards giving each question its answer."""

    @abstractmethod
    def refuse(self, screen: str) -> Keys | None: ...

    def reply(self, asked: Asked, answers: Sequence[Answer | None]) -> Payload:
        """Return what a waiting hook is to print. Only a CLI whose hook waits needs this."""
        raise NotImplementedError


def objects(given: object) -> list[Payload]:
    return [each for each in given if isinstance(each, dict)] if isinstance(given, list) else []


def call_in(payload: Payload, earlier: Iterable[Payload] = ()) -> Call:
    """Read a hook's call. A permission request has no id, so it gets that of the call's earlier event."""
    tool, given = str(payload.get("tool_name")), payload.get("tool_input")
    given = given if isinstance(given, dict) else {"input": given}
    same = (
        each
        for each in earlier
        if (each.get("tool_name"), each.get("agent_id")) == (tool, payload.get("agent_id"))
        and isinstance(before := each.get("tool_input"), dict)
        and before in (given, {key: value for key, value in given.items() if key != "description"})
    )
    call_id = payload.get("tool_use_id") or next(same, {}).get("tool_use_id")
    return Call(tool, given, str(call_id) if call_id else None, str(payload.get("cwd") or ""))


def squeezed(text: str) -> str:
    """Return the text without spaces and borders, so that it reads the same however a pane wraps it."""
    return _LAYOUT.sub("", text)


def above(screen: str, row: str) -> str | None:
    """Return what stands above the one row that matches. A second may be a command's imitation of it."""
    found = list(re.finditer(row, screen, re.M))
    return screen[: found[0].start()] if len(found) == 1 else None


def refusing_key(screen: str, option: str) -> Keys | None:
    """Return the number of the option that refuses, which no key binding changes, or else Esc if offered."""
    if len(numbers := re.findall(rf"^(?>(?:[^\S\n]|[│❯›●])*)([2-9])\. {option}", screen, re.M)) == 1:
        return Keys(numbers[0])
    return Keys("Escape") if re.search("escto(cancel|interrupt)", squeezed(screen)[-60:], re.I) else None


def shows_an_argument(text: str, call: Call) -> bool:
    """Return whether a dialog that lists only some arguments, cut short, shows the start of one."""
    starts = [
        start for each in call.input.values() if isinstance(each, str) and (start := squeezed(each)[:12])
    ]
    return not starts or any(start in text for start in starts)


def one_line(words: str) -> str:
    return "".join(filter(str.isprintable, " ".join(words.split())))
