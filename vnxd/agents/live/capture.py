"""For a CLI whose files leave something out, so that its pane has to be looked at as well."""

import re
from abc import abstractmethod
from collections.abc import Container
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from vnxd.agents.base import NO_BOX, Screen
from vnxd.agents.live.session import Session
from vnxd.agents.live.watcher import HookWatcher
from vnxd.core.model.readings import Activity

if TYPE_CHECKING:
    from rich.text import Text

_RULE = re.compile(r"^\s*+─{3}.*─\s*+$")
_STYLE = re.compile(r"\x1b\[[0-9;:]*m")
_ESCAPE = re.compile(rf"{_STYLE.pattern}|\x1b\][^\x1b\n]*+\x1b\\|[\x0e\x0f]")
_EAGER_SECONDS = 0.1
_OTHER_SECONDS = 0.9


@dataclass(frozen=True)
class Capture:
    at: float = 0.0
    title: str = ""
    text: str = ""
    screen: Screen = NO_BOX


@dataclass(frozen=True)
class Row:
    plain: str
    _styled: list[str]
    _at: int

    @property
    def styled(self) -> str:
        return self._styled[self._at]

    @cached_property
    def _text(self) -> "Text":
        """Styles are slow to parse, and only the input box needs them. They run on from the rows above."""
        from rich.text import Text

        codes = "".join(_STYLE.findall("".join(self._styled[: self._at])))
        return Text.from_ansi(codes[max(0, codes.rfind("\x1b[0")) :] + self.styled)

    def typed(self, also_dim: Container[int] = ()) -> str:
        """Return the row's text without its prompt sign and without what is dim."""
        dim = self.marked("dim")
        shown = (char for at, char in enumerate(self.plain) if not (at < 2 or at in dim or at in also_dim))
        return "".join(shown).rstrip()

    def marked(self, attribute: str) -> set[int]:
        spans = (span for span in self._text.spans if getattr(span.style, attribute, False))
        return {at for span in spans for at in range(span.start, span.end)}


def plain(styled: str) -> str:
    return _ESCAPE.sub("", styled)


def lines(styled: str) -> list[Row]:
    rows = styled.removesuffix("\n").split("\n")
    return [Row(plain(row), rows, at) for at, row in enumerate(rows)]


def box(rows: list[Row], rule: re.Pattern[str] = _RULE) -> tuple[list[Row], str]:
    """Return the rows between the last two rules on the screen, and the text from there down."""
    rules = [number for number, row in enumerate(rows) if rule.match(row.plain)][-2:]
    if len(rules) < 2:
        return [], ""
    return rows[rules[0] + 1 : rules[1]], "\n".join(row.plain for row in rows[rules[1] :])


class ScreenSession(Session):
    capture = Capture()


class ScreenWatcher(HookWatcher):
    session_type: type[ScreenSession]
    _capture = Capture()
    _styled = ""

    @abstractmethod
    def _read_screen(self, styled: str) -> Screen: ...

    def capture_due(self, now: float, *, just_woken: bool) -> bool:
        eager = just_woken or self.expects_change or not self._session
        return abs(now - self._capture.at) >= (_EAGER_SECONDS if eager else _OTHER_SECONDS)

    def capture(self, now: float, title: str, styled: str) -> None:
        text, screen = self._capture.text, self._capture.screen
        if styled != self._styled:
            self._styled, text, screen = styled, plain(styled), self._read_screen(styled)
        self._capture = Capture(now, title, text, screen)
        self.requests.see(now, text if screen.dialog else "")
        if isinstance(self._session, ScreenSession):
            self._session.capture = self._capture

    def _open(self, session_id: str, at: float, resumed: bool) -> Session:
        session = self.session_type(session_id, at, resumed, self._launch_dir.timeline)
        session.capture = self._capture
        return session

    def _takes_input(self, session: Session, activity: Activity, now: float) -> bool:
        return self._capture.at >= session.started_at and self._capture.screen.draft is not None
