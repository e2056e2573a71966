"""The structure of a Markdown file: its checkboxes, and the headings and prose around them."""

import re
import textwrap
from dataclasses import dataclass, field

from markdown_it import MarkdownIt
from markdown_it.token import Token

_BOX = re.compile(r"\[(?P<mark>[^\]\n]?| {0,3}[xX]? {0,3})\](?![(\[])(?P<optional>\\?\*(?=\s))?\s*")
_LOOKS_LIKE_BOX = re.compile(r"^[\s>#|*+•–\\\d.)-]*(?:\[[ xX]?\\?\](?!\()|[☐☑☒])|\|\s*\[[ xX]\]\s*\|")
_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n+[\w-]+:.*?\n---[ \t]*$", re.S)


@dataclass(eq=False)
class Section:
    """A heading, with the text under it that is in no checkbox."""

    headings: tuple[str, ...]
    lines: list[str] = field(default_factory=list)

    @property
    def prose(self) -> str:
        return re.sub(r"\n{3,}", "\n\n", "\n".join(self.lines)).strip()


@dataclass(eq=False)
class Box:
    """A list item that begins with a checkbox. It spans the lines from `start` to before `end`."""

    mark: str
    optional: bool
    text: str
    start: int
    end: int
    section: Section
    inner: list["Box"] = field(default_factory=list)


class Document:
    """A parsed file. `boxes` has the outermost checkboxes, and `unread` the lines that only look like one."""

    def __init__(self, content: str) -> None:
        written = content.split("\n")
        content = _FRONT_MATTER.sub(lambda match: "\n" * match[0].count("\n"), content)
        self.lines = content.split("\n")
        self.boxes: list[Box] = []
        self.sections = [Section(())]
        self.title = ""
        self._read: set[int] = set()
        # Without the rule for indented code, a list that is indented too far is still a list.
        parser = MarkdownIt("commonmark", {"maxNesting": 40}).disable(["code", "inline", "lheading"])
        self._walk(parser.parse(content))
        self.unread = [
            number + 1
            for number, line in enumerate(written)
            if number not in self._read and _LOOKS_LIKE_BOX.search(line)
        ]

    def details(self, box: Box, without: list[Box]) -> str:
        """Return what stands under the first line of a checkbox, less some of the boxes in it."""
        starts = [box.start + 1, *(each.end for each in without)]
        ends = [*(each.start for each in without), box.end]
        lines = [line for start, end in zip(starts, ends, strict=True) for line in self.lines[start:end]]
        return textwrap.dedent("\n".join(lines)).strip("\n").rstrip()

    def _walk(self, tokens: list[Token]) -> None:
        around: list[Box] = []
        headings: dict[str, str] = {}
        prose_from = 0
        for at, token in enumerate(tokens):
            if not token.map:
                continue
            start, end = token.map
            while around and around[-1].end <= start:
                around.pop()
            if token.type == "heading_open" and not around:
                self.sections[-1].lines += self.lines[prose_from:start]
                prose_from, text = end, tokens[at + 1].content
                if token.tag == "h1" and len(self.sections) == 1:
                    self.title = text
                else:
                    headings = {tag: each for tag, each in headings.items() if tag < token.tag}
                    headings[token.tag] = text
                self.sections.append(Section(tuple(headings.values())))
            elif token.type == "list_item_open" and (box := self._box(tokens[at + 1 : at + 3], start, end)):
                if not around:
                    self.sections[-1].lines += self.lines[prose_from:start]
                    prose_from = end
                (around[-1].inner if around else self.boxes).append(box)
                around.append(box)
        self.sections[-1].lines += self.lines[prose_from:]

    def _box(self, opening: list[Token], start: int, end: int) -> Box | None:
        if opening[0].type != "paragraph_open" or not (found := _BOX.match(opening[1].content)):
            return None
        if found["mark"].isdigit() or found["mark"] == "P":  # A footnote, or spec-kit's legend.
            return None
        self._read.add(start)
        text = opening[1].content.partition("\n")[0][found.end() :].strip()
        return Box(
            found["mark"].strip().lower(), bool(found["optional"]), text, start, end, self.sections[-1]
        )
