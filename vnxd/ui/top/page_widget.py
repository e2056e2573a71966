"""The widget that shows the page."""

from collections.abc import Callable

from rich.text import Text
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget


class PageWidget(Widget):
    """Repaints only the lines that changed, so that a quiet fleet costs almost nothing to watch."""

    DEFAULT_CSS = "PageWidget { width: 1fr; height: 1fr; }"

    def __init__(self, draw: Callable[[int, int], list[Text]]) -> None:
        super().__init__()
        self._draw = draw
        self._lines: dict[int, Text] = {}

    def on_resize(self) -> None:
        self.redraw()

    def redraw(self) -> None:
        width, height = self.size
        if not width:
            return
        # A copy has the line's own style as a span, which is all that comparing and rendering heed.
        for y, line in enumerate(map(Text.assemble, self._draw(width, height))):
            if self._lines.get(y) != line:
                self._lines[y] = line
                self.refresh(Region(0, y, width, 1))

    def render_line(self, y: int) -> Strip:
        line = self._lines.get(y, Text()).copy()
        line.truncate(self.size.width, overflow="ellipsis", pad=True)
        return Strip(line.render(self.app.console)).apply_style(self.rich_style)
