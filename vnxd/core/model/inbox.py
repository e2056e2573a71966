"""An open ask, as `vnxd asks --json` shows it."""

from typing import Literal

from msgspec import Struct

AskKind = Literal["permission", "question", "blocked", "held", "landing", "terminal"]


class Ask(Struct, frozen=True, kw_only=True):
    """Something that waits for a person's decision."""

    ask_id: str
    kind: AskKind
    terminal: str | None
    dispatch_id: str | None
    text: str
    options: tuple[str, ...]
    """A question's choices, which are numbered from 1, or else `yes` and `no`."""
    meanings: dict[str, str]
    """Each thing that `vnxd answer` takes for it, and what that does. Empty if it takes nothing."""
    tool: str | None = None
    reason: str | None = None
    """Why its dispatch is held, or its terminal waits."""
    parked: bool = False
    waited_seconds: float = 0.0

    @property
    def is_off_terminal(self) -> bool:
        """Whether `terminal` only says where it began."""
        return self.parked or self.kind not in ("permission", "question", "terminal")

    @property
    def numbered_options(self) -> list[str]:
        return numbered(self.options) if self.kind == "question" else []

    @property
    def command(self) -> str:
        """What a person would run to settle it."""
        if not self.meanings:
            return f"vnxd attach {self.terminal}"
        usual = "NUMBER" if self.numbered_options else "yes|no"
        in_words = self.kind == "blocked" or (self.kind == "question" and not self.options)
        return f"vnxd answer {self.ask_id} {'-m TEXT' if in_words else usual}"

    def gist(self, characters: int) -> str:
        """Return the end of its text, and then a question's options."""
        options = [both_ends(each, characters // len(self.options)) for each in self.numbered_options]
        return "\n".join([end_of(self.text.rstrip(), characters), *options])


def ask_id(seq: int) -> str:
    """Name an ask after the receipt that opened it. So its id is never used again, and survives a restart."""
    return f"ask-{seq}"


def opening_seq(ask: Ask) -> int:
    return int(ask.ask_id.rpartition("-")[2])


def numbered(options: tuple[str, ...]) -> list[str]:
    return [f"{number}. {option}" for number, option in enumerate(options, 1)]


def end_of(text: str, characters: int) -> str:
    """Shorten a message to its end, which is where a question stands."""
    return text if len(text) <= characters else "…" + text[1 - characters :]


def both_ends(text: str, characters: int, gap: str = " … ") -> str:
    """Shorten a text by leaving out its middle."""
    start = characters // 3
    return text if len(text) <= characters else text[:start] + gap + text[start + len(gap) - characters :]
