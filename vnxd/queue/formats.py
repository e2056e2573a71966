"""Dispatch files: text with or without front matter, JSON, YAML, and those of VNX Orchestration."""

import difflib
import json
import re
from pathlib import PurePath
from typing import Any

import yaml

from vnxd.core.reasons import Rejection
from vnxd.host import text, toml
from vnxd.queue import fields, front_matter, vnx
from vnxd.queue.fields import BadDispatch, Draft
from vnxd.queue.plans import records

MAX_FILE_BYTES = 2**20
MAX_NESTING = 20
MAX_PER_FILE = 100

_OPENING = re.compile(
    r"\A\s*(?P<title>(?:(?:#[^\n]*|<!--(?>[\s\S]*?-->)[ \t]*)\n\s*){1,5})?^[ \t]*---+[ \t]*\n", re.M
)
_TOML = re.compile(r"\A\s*\+\+\+[ \t]*\n(.*?)^\+\+\+[ \t]*$", re.M | re.S)
_CLOSING = re.compile(r"^[ \t]*(?:---+|\.\.\.)[ \t]*$\n?", re.M)
_KEY = re.compile(r"""^[ \t]*["']?([A-Za-z][\w -]{0,40}?)["']?[ \t]*[:=]""", re.M)
_PEOPLE = re.compile(r"^(?:assignee|reporter):.*(?:\n[ \t]*- .*)*", re.M)
_HANDLE = re.compile(r"(?<=: |- |, )@[\w.-]+(?=[ \t]*(?:$|[,\]]))|(?<=\[)@[\w.-]+", re.M)
"""Backlog.md's tasks have `assignee: @ada`, which YAML allows only in quotes."""
_IN_PLAIN_WORDS = {
    "but found another document": "write several dispatches as one list",
    "exceeded maximum nesting depth": f"it is nested more than {MAX_NESTING} deep",
}


def parse(name: str, data: bytes) -> list[Draft]:
    content, suffix = _decoded(data), PurePath(name).suffix.lower()
    if tool := records.exported_by(content):
        raise BadDispatch(
            Rejection.BACKLOG, f"it is a backlog ({tool}); `vnxd import` makes a dispatch of each open item"
        )
    if suffix in (".json", ".yaml", ".yml"):
        document = _json(content) if suffix == ".json" else load_yaml(content, first_line=1)
        drafts = [_structured(each) for each in (document if isinstance(document, list) else [document])]
    else:
        drafts = vnx.blocks(content) if vnx.is_blocks(content) else [_text(content)]
    if not drafts:
        raise BadDispatch(Rejection.EMPTY, "it holds no dispatch")
    if len(drafts) > MAX_PER_FILE:
        raise BadDispatch(Rejection.TOO_LARGE, f"it holds more than {MAX_PER_FILE} dispatches; split it")
    return drafts


def parse_bundle(spec: bytes, instruction: bytes) -> list[Draft]:
    document = _json(_decoded(spec))
    if not isinstance(document, dict):
        raise BadDispatch(Rejection.BAD_FIELD, f"{vnx.SPEC_NAME} must be one object")
    return [vnx.bundle(document, _decoded(instruction), instruction)]


def _decoded(data: bytes) -> str:
    if len(data) > MAX_FILE_BYTES:
        raise BadDispatch(
            Rejection.TOO_LARGE,
            f"it is over {MAX_FILE_BYTES >> 20} MiB; have the dispatch name a file to read, "
            "or if it is a backlog use `vnxd import`",
        )
    try:
        content = text.decode(data)
    except ValueError as error:
        raise BadDispatch(Rejection.NOT_TEXT, str(error)) from None
    if not content.strip():
        raise BadDispatch(Rejection.EMPTY, "it is empty")
    return content


def _text(content: str) -> Draft:
    if (fenced := _TOML.match(content)) and _is_front_matter(fenced[1], certain=True):
        try:
            return front_matter.draft(
                toml.loads(text.strip_web_formatting(fenced[1])), content[fenced.end() :]
            )
        except (ValueError, RecursionError) as error:
            raise BadDispatch(Rejection.BAD_SYNTAX, f"its front matter is not valid TOML: {error}") from None
    if _lacks_opening(content):
        raise BadDispatch(Rejection.BAD_FRONT_MATTER, "its front matter has no opening `---` line")
    opening = _OPENING.match(content)
    if not opening:
        return fields.draft({}, content)
    closing = _CLOSING.search(content, opening.end())
    block = (
        content[opening.end() : closing.start()]
        if closing
        else content[opening.end() :].lstrip("\n").partition("\n\n")[0]
    )
    if not _is_front_matter(block, certain=bool(closing) and not opening["title"]):
        return fields.draft({}, content)
    if not closing:
        raise BadDispatch(Rejection.BAD_FRONT_MATTER, "its front matter has no closing `---` line")
    given = load_yaml(block, first_line=content.count("\n", 0, opening.end()) + 1) or {}
    if not isinstance(given, dict):
        raise BadDispatch(Rejection.BAD_FRONT_MATTER, "its front matter must be lines like `priority: P1`")
    body = content[closing.end() :]
    return front_matter.draft(
        given,
        f"{opening['title'].strip()}\n\n{body.lstrip(chr(10))}"
        if opening["title"] and body.strip()
        else body,
    )


def _lacks_opening(content: str) -> bool:
    """Return whether a file begins with front matter that has a closing line but no opening one."""
    closing = _CLOSING.search(content)
    keys = [_KEY.match(line) for line in content[: closing.start() if closing else 0].strip().splitlines()]
    return bool(keys) and all(key and fields.canonical(key[1]) in fields.KNOWN for key in keys)


def _is_front_matter(block: str, *, certain: bool) -> bool:
    """Return whether a block after dashes is front matter, as dashes can also open plain prose.

    With `certain`, the block is closed and opens the file.
    """
    keys = _KEY.findall(block)
    if not certain:  # Under a title, or unclosed, one line that happens to begin `Model:` is too little.
        keys = keys if _KEY.match(block.lstrip("\n")) else []
    if any(difflib.get_close_matches(fields.canonical(key), fields.KNOWN, cutoff=0.8) for key in keys[:50]):
        return True
    first = _KEY.match(block.lstrip("\n"))
    return certain and (not block.strip() or bool(first and first[1].islower() and " " not in first[1]))


def _structured(document: object) -> Draft:
    if not isinstance(document, dict):
        raise BadDispatch(Rejection.BAD_FIELD, "it must be one object, with the text under `instruction`")
    if vnx.is_json_v7(document):
        return vnx.json_v7(document)
    if vnx.is_spec(document):
        raise BadDispatch(
            Rejection.BAD_FIELD,
            f"it is half of a bundle; give the directory that has its {vnx.INSTRUCTION_NAME}",
        )
    key = next((key for key in document if fields.canonical(key) == "instruction"), None)
    instruction = document.pop(key, None)
    if key is None and (misspelt := difflib.get_close_matches("instruction", list(document), n=1)):
        raise BadDispatch(
            Rejection.UNKNOWN_FIELD, f"unknown field `{misspelt[0]}`; did you mean `instruction`?"
        )
    if not isinstance(instruction, str):
        raise BadDispatch(Rejection.BAD_FIELD, "it needs its text, as a string, under `instruction`")
    return fields.draft(document, instruction.replace("\r\n", "\n"))


def _unique(pairs: list[tuple[Any, Any]]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for key, value in pairs:
        if str(key) in table:
            raise BadDispatch(Rejection.BAD_FIELD, f"`{key}` is given twice")
        table[str(key)] = value
    return table


def _json(content: str) -> object:
    try:
        document = json.loads(
            text.strip_web_formatting(content), object_pairs_hook=_unique, parse_float=str, parse_constant=str
        )
    except (ValueError, RecursionError) as error:
        raise BadDispatch(Rejection.BAD_SYNTAX, f"it is not valid JSON: {error}") from None
    level = [document]
    for _ in range(MAX_NESTING):
        inner = (
            each.values() if isinstance(each, dict) else each
            for each in level
            if isinstance(each, dict | list)
        )
        level = [value for values in inner for value in values]
    if any(isinstance(each, dict | list) for each in level):
        raise BadDispatch(Rejection.BAD_SYNTAX, f"it is nested more than {MAX_NESTING} deep")
    return document


class _Loader(yaml.CBaseLoader):
    """A YAML loader that leaves every scalar as text, so that `007` and `no` can be ids."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        return _unique(self.construct_pairs(node, deep=True))


def load_yaml(content: str, first_line: int) -> object:
    """Parse YAML. Its events are checked first, as building a deep document overflows the C stack."""
    content = _PEOPLE.sub(lambda lines: _HANDLE.sub(r'"\g<0>"', lines[0]), text.strip_web_formatting(content))
    try:
        depth = 0
        for event in yaml.parse(content, _Loader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_NESTING:
                raise BadDispatch(Rejection.BAD_SYNTAX, f"it is nested more than {MAX_NESTING} deep")
            if isinstance(event, yaml.AliasEvent):
                raise BadDispatch(
                    Rejection.BAD_SYNTAX, "YAML aliases are not allowed; quote a value that begins with `*`"
                )
        return yaml.load(content, _Loader)
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f" on line {mark.line + first_line}, column {mark.column + 1}" if mark else ""
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        problem = _IN_PLAIN_WORDS.get(problem, problem)
        raise BadDispatch(Rejection.BAD_SYNTAX, f"it is not valid YAML{where}: {problem}") from None


def render(draft: Draft) -> str:
    """Return the text of a file that `parse` reads back as this draft."""
    header = {"id": draft.id, **draft.fields}
    lines = [f"{key}: {_as_yaml(value)}\n" for key, value in header.items() if value is not None]
    return f"---\n{''.join(lines)}---\n{draft.instruction}\n"


def _as_yaml(value: object) -> str:
    """Write a value as JSON, escaping the characters that YAML refuses or takes for a line's end."""
    plain = json.dumps(value, ensure_ascii=False)
    return re.sub("[\x7f-\x9f\u2028\u2029\ufffe\uffff]", lambda match: f"\\u{ord(match[0]):04x}", plain)
