"""Who has asked for something."""

from typing import Literal, assert_never

from msgspec import Struct


class Actor(Struct, frozen=True, omit_defaults=True):
    """Whose command it was. A `check` is a check or a set-up command, and a signal's sender is `unknown`."""

    kind: Literal["person", "agent", "check", "unknown"]
    terminal: str | None = None

    def __str__(self) -> str:
        match self.kind:
            case "person":
                return "a person"
            case "agent":
                return f"{self.terminal}'s agent"
            case "check":
                return f"a check or set-up command of {self.terminal}"
            case "unknown":
                return "an unknown process"
            case _:
                assert_never(self.kind)


PERSON = Actor("person")
UNKNOWN = Actor("unknown")
