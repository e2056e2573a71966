"""The panel in which one ask is read whole and answered. It stays on that ask, whatever else opens."""

from dataclasses import dataclass

from rich.console import Console
from rich.text import Text

from vnxd.client.steering import MAX_MESSAGE_CHARACTERS
from vnxd.core.model.inbox import Ask
from vnxd.host.requests import AnswerAsk
from vnxd.host.text import visible
from vnxd.ui import asks

_SCROLLS = {
    "up": 1,
    "k": 1,
    "down": -1,
    "j": -1,
    "pageup": 10,
    "pagedown": -10,
    "home": 10**9,
    "end": -(10**9),
}


@dataclass
class AskPanel:
    ask: Ask
    choice: str = ""
    message: str | None = None
    """None until the person begins to type one."""
    _above_end: int = 0
    _wrapped: tuple[int, list[Text]] = (0, [])

    def press(self, key: str, character: str | None) -> None:
        """Take a key that chooses, types or scrolls."""
        if self.message is not None:
            if key == "backspace":
                self.message = self.message[:-1]
            elif character and character.isprintable():
                self.paste(character)
        elif key in _SCROLLS:
            self._above_end += _SCROLLS[key]
        elif key in ("y", "n"):
            self.choice = "yes" if key == "y" else "no"
        elif character and character in "0123456789,":
            self.choice = ("" if self.choice.isalpha() else self.choice) + character
        elif key == "backspace":
            self.choice = ""
        elif key == "m":
            self.message = ""

    def paste(self, text: str) -> None:
        self.message = ((self.message or "") + visible(text))[:MAX_MESSAGE_CHARACTERS]

    def request(self) -> AnswerAsk | None:
        given = self.choice or (self.message or "").strip()
        return AnswerAsk(self.ask.ask_id, self.choice or None, self.message or None) if given else None

    def lines(self, width: int, height: int) -> list[Text]:
        """Return the ask, from its end unless the person has scrolled, and the answer as it stands."""
        ways = [f" {word}: {meaning}" for word, meaning in self.ask.meanings.items()]
        foot = [Text(each, "dim") for each in ways or [f" Run `{self.ask.command}`"]]
        said = "" if self.message is None else f" -m {' '.join(self.message.splitlines())[20 - width :]}▏"
        foot.append(Text.assemble((" Answer: ", "bold"), (self.choice, "bold cyan"), said))
        text, room = self._text(width), max(1, height - len(foot) - 3)
        self._above_end = max(0, min(self._above_end, len(text) - room))
        first = max(0, len(text) - room - self._above_end)
        above = Text(f"  ↑ {first:,} more lines" if first else "", "bold yellow")
        below = Text(f"  ↓ {self._above_end:,} more lines" if self._above_end else "", "bold yellow")
        return [Text.assemble(" ", asks.heading(self.ask)), above, *text[first : first + room], below, *foot]

    def _text(self, width: int) -> list[Text]:
        if self._wrapped[0] != width:
            console = Console(width=width)
            self._wrapped = (
                width,
                [part for line in asks.body(self.ask) for part in line.wrap(console, width)],
            )
        return self._wrapped[1]

    def keys(self) -> dict[str, str]:
        choosing = {"y": "yes", "n": "no", "1-9": "option", "m": "message", "↑↓": "scroll"}
        return (choosing if self.message is None else {}) | {"Enter": "send", "Esc": "back"}
