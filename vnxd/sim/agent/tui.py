"""The simulated agent's screen and keyboard."""

import codecs
import contextlib
import os
import queue
import re
import shutil
import threading
import tty
from collections.abc import Callable
from dataclasses import dataclass

_KEY = re.compile(
    r"\x1b\[200~(?P<paste>.*?)\x1b\[201~|\x1b\[(?!200~)[0-9;<]*[A-Za-z~]|\x1b$|[^\x1b]|\x1b(?!\[)", re.S
)
_FOLDED_LINES = 4


@dataclass(frozen=True)
class Dialog:
    question: str
    options: tuple[str, ...]
    chosen: Callable[[str | None], None]
    """Is given the option, or None for Esc."""


class Tui:
    def __init__(self, title: str) -> None:
        self._title = title
        self._history: list[str] = []
        self._draft = self._shown = ""
        self._pastes = 0
        self._dialog: Dialog | None = None
        self._lock = threading.Lock()
        tty.setraw(0)
        os.write(1, b"\x1b[?2004h")

    def show(self, text: str) -> None:
        self._history = [*self._history, *text.splitlines()][-200:]
        self.draw()

    def ask(self, dialog: Dialog | None) -> None:
        """Show a dialog, or close it. Like the real one, it takes any Enter for its first option."""
        self._dialog = dialog
        self.draw()

    def confirm(self, question: str) -> bool:
        answers: queue.Queue[str | None] = queue.Queue()
        self.ask(Dialog(question, ("Yes", "No"), answers.put))
        return answers.get() == "Yes"

    def draw(self) -> None:
        with self._lock, contextlib.suppress(OSError):
            columns, rows = os.get_terminal_size(1) if os.isatty(1) else shutil.get_terminal_size()
            rule = "─" * columns
            foot = [rule, *f"❯ {self._shown}".replace("\n", "\n  ").split("\n"), rule, "  simulated agent"]
            if dialog := self._dialog:
                options = (
                    f" {' ' if at else '❯'} {at + 1}. {each}" for at, each in enumerate(dialog.options)
                )
                foot = [rule, f" {dialog.question}", *options, " Enter to confirm · Esc to cancel"]
            lines = [
                f"\x1b[38;5;174m{self._title}\x1b[0m",
                "",
                *(line[:columns] for line in self._history),
                *foot,
            ]
            os.write(1, ("\x1b[H" + "\x1b[K\r\n".join(lines[-rows:]) + "\x1b[J").encode())

    def read_keys(self, submit: Callable[[str], None], escape: Callable[[], None]) -> None:
        decoder, pending = codecs.getincrementaldecoder("utf-8")("replace"), ""
        while data := os.read(0, 65536):
            pending += decoder.decode(data)
            while key := _KEY.match(pending):
                pending = pending[key.end() :]
                if key["paste"] is not None:
                    self._paste(key["paste"].replace("\r", "\n").replace("\t", "    "))
                else:
                    self._press(key[0], submit, escape)
            self.draw()

    def _paste(self, text: str) -> None:
        if self._dialog:
            return
        self._pastes += 1
        breaks = text.count("\n")
        self._draft += text
        self._shown += (
            f"[Pasted text #{self._pastes} +{breaks} lines]" if breaks + 1 >= _FOLDED_LINES else text
        )

    def _press(self, key: str, submit: Callable[[str], None], escape: Callable[[], None]) -> None:
        if dialog := self._dialog:
            numbered = {str(number): each for number, each in enumerate(dialog.options, 1)}
            choices = {"\r": dialog.options[0], "\x1b": None, **numbered}
            if key in choices:
                self._dialog = None
                dialog.chosen(choices[key])
        elif key == "\x1b":
            escape()
        elif key in ("\r", "\x03", "\x15"):
            if key == "\r" and self._draft.strip():
                submit(self._draft.strip())
            self._draft = self._shown = ""
        elif key == "\x7f":
            self._draft = self._shown = self._draft[:-1] if self._draft == self._shown else ""
        elif key.isprintable():
            self._draft += key
            self._shown += key
