"""The README's picture: `vnxd top` in real tmux, watching the demo's simulated agents."""

import contextlib
import io
import os
import re
import socket
import sys
import time
from html import escape
from pathlib import Path

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from tests.support.viewer import Viewer
from vnxd.cli import demo

SIZE = (120, 30)
LABEL = "vnxd top · simulated agents: the tokens and costs are made up"
CELL, LINE, MARGIN, TITLE = 8.4, 18, 14, 34
PAPER, INK = "#14171c", "#d7dae0"
COLOURS = (PAPER, "#f0717a", "#8fd07b", "#e8c572", "#6cb2f5", "#cf8ee8", "#5cc5d1", INK)
FONTS = "'DejaVu Sans Mono', Menlo, Consolas, monospace"
BLOCKS = "▁▂▃▄▅▆▇█"


def svg(screen, size, label):
    """Draw a screen as SVG. Words are placed on the grid and blocks are shapes, so any fixed font fits."""
    width, height = size[0] * CELL + 2 * MARGIN, size[1] * LINE + TITLE + MARGIN
    parts, console = [], Console()
    for row, line in enumerate(Text.from_ansi(screen).split()):
        column = 0
        for text, style, _ in line.render(console):
            parts += _run(text, style or console.get_style("none"), column, TITLE + row * LINE)
            column += cell_len(text)
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width:g} {height}" role="img"'
            f' font-family="{FONTS}" font-size="14">',
            f"<title>{escape(label)}</title>",
            f'<rect width="{width:g}" height="{height}" rx="8" fill="{PAPER}"/>',
            f'<text x="{width / 2:g}" y="22" text-anchor="middle" fill="{INK}">{escape(label)}</text>',
            *parts,
            "</svg>\n",
        ]
    )


def _run(text, style, column, y):
    ink = COLOURS[style.color.number % 8] if style.color and style.color.number is not None else INK
    if style.reverse:
        x = MARGIN + column * CELL
        yield f'<rect x="{x:g}" y="{y}" width="{cell_len(text) * CELL:g}" height="{LINE}" fill="{ink}"/>'
    paint = f'fill="{PAPER if style.reverse else ink}"' + ' opacity=".55"' * bool(style.dim)
    for found in re.finditer(rf"[{BLOCKS}]|─+|[!-~]+|\S", text):
        word, x = found[0], MARGIN + (column + cell_len(text[: found.start()])) * CELL
        length = cell_len(word) * CELL
        if word in BLOCKS:
            tall = (BLOCKS.index(word) + 1) * (LINE - 2) // 8
            yield f'<rect x="{x:g}" y="{y + LINE - 2 - tall}" width="{CELL - 1:g}" height="{tall}" {paint}/>'
        elif word[0] == "─":
            yield f'<rect x="{x:g}" y="{y + LINE // 2}" width="{length:g}" height="1" {paint}/>'
        else:
            bold = ' font-weight="bold"' * bool(style.bold)
            yield f'<text x="{x:g}" y="{y + 14}" textLength="{length:g}" {paint}{bold}>{escape(word)}</text>'


def shown(viewer, pattern):
    deadline = time.monotonic() + 3 * demo.SCENE_SECONDS
    while not re.search(pattern, Text.from_ansi(screen := viewer.screen(styled=True)).plain):
        if time.monotonic() > deadline:
            sys.exit(f"cannot take the picture: `top` never showed {pattern}. It showed:\n{viewer.screen()}")
        time.sleep(demo.POLL_SECONDS)
    return screen


def main(path):
    environment = {"PATH": os.environ["PATH"], "LANG": "C.UTF-8", "TZ": "UTC"}
    with (
        demo.fleet(demo.SETTINGS.replace('"8s"', '"10m"'), Console(file=io.StringIO())) as show,
        contextlib.closing(Viewer(show.home.sockets / "viewer", environment)) as viewer,
    ):
        viewer.vnxd("top", "--home", show.home.path, size=SIZE)
        show.opening()
        show.drop("migrate-billing", "Migrate the billing module", "steps=60 tokens=5000 pace=2", "T4")
        show.drop("search-index", "Index the products", "steps=99 tokens=900 pace=2", "T3")
        show.until("dispatch_started", 8)
        show.drop("billing-tests", "Test the billing module", "steps=2", "T4", after="migrate-billing")
        show.drop("release-notes", "Write the release notes", "steps=2", "T1", after="search-index")
        shown(viewer, "Queue: 2 queued")
        viewer.press("j", "j", "j", "j")
        screen = shown(viewer, r"▸T4 .* 5\d% ")
    plain = Text.from_ansi(screen).plain
    if re.search(rf"(?<![\w.])/[a-z]|vnxd-demo-|\b{re.escape(socket.gethostname())}\b", plain):
        sys.exit(f"cannot use the picture, since it names a path or this host; take it again:\n{plain}")
    Path(path).write_text(svg(screen, SIZE, LABEL))


if __name__ == "__main__":
    main(sys.argv[1])
