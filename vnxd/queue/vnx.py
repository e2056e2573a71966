"""VNX Orchestration's dispatch formats: Manager Block, tag style, JSON v7 and the bundle."""

import hashlib
import itertools
import re
from typing import Any

from vnxd.core.reasons import Rejection
from vnxd.queue import fields
from vnxd.queue.fields import BadDispatch, Draft

SPEC_NAME = "dispatch-spec.json"
INSTRUCTION_NAME = "instruction.md"

_TARGET = re.compile(r"[ \t]*\[\[ *TARGET *:", re.I)
_TAG = re.compile(r"\[\[ *([A-Za-z][\w -]{0,40}?) *:([^\]\n]{0,1000}+)\]\]")
_HEADER = re.compile(r"[ \t]*(?:\*\*)?([A-Za-z][\w -]{0,40}?)(?:\*\*)?[ \t]*:(?:\*\*)?[ \t]*+(.*)")
_DONE = re.compile(r"[ \t]*\[\[ *DONE *\]\][ \t]*", re.I)
_RULE = re.compile(r"[ \t]*-{3,}[ \t]*")
_TRACKS = {"A": "T1", "B": "T2", "C": "T3"}
_SHARED = {"id", "role", "priority", "terminal", "model", "provider", "fresh", "timeout"}
_CONTENT = ("objective", "context", "instructions", "success_criteria", "resources", "constraints")


def is_blocks(content: str) -> bool:
    """Return whether a file is in the Manager Block format.

    Only blank lines and headings may come before the first target. Elsewhere it is merely quoted.
    """
    lines = (
        line for line in content.split("\n", 50)[:50] if line.strip() and not line.lstrip().startswith("#")
    )
    return bool(_TARGET.match(next(lines, "")))


def blocks(content: str) -> list[Draft]:
    found: list[list[str]] = []
    fenced = False
    for line in content.split("\n"):
        if _TARGET.match(line) and not fenced:
            found.append([])
        fenced ^= line.lstrip().startswith("```")
        if found:
            found[-1].append(line)
    return [_block(lines) for lines in found]


def _block(lines: list[str]) -> Draft:
    tagged = list(itertools.takewhile(lambda line: not _TAG.sub("", line).strip(), lines))
    headers: dict[str, Any] = {key: value.strip() for line in tagged for key, value in _TAG.findall(line)}
    lines = lines[len(tagged) :]
    if lines and _RULE.fullmatch(lines[0]):
        body = lines[1:]
    else:
        own, body = _headers(lines)
        headers |= {key: "\n".join(value) for key, value in own.items()}
    while body and (not body[-1].strip() or _DONE.fullmatch(body[-1]) or _RULE.fullmatch(body[-1])):
        body.pop()
    return _draft(headers, "\n".join(body))


def _headers(lines: list[str]) -> tuple[dict[str, list[str]], list[str]]:
    """Split a block into the lines of each header, and its text.

    The headers end at `Instruction:`, after which lines such as `Priority: P1` are only text. So is
    whatever comes before the first header.
    """
    matches = [_HEADER.fullmatch(line) for line in lines]
    end = next(
        (
            at
            for at, each in enumerate(matches)
            if each and each[1].lower() in ("instruction", "instructions")
        ),
        None,
    )
    headers: dict[str, list[str]] = {}
    preface: list[str] = []
    for at, (line, match) in enumerate(zip(lines, matches, strict=True)):
        if match and at == end:
            return headers, [*preface, match[2], *lines[at + 1 :]]
        if match:
            first, *others = (
                re.split(r";\s*(?=[A-Za-z][\w-]*:)", match[2])
                if match[1].lower() == "priority"
                else [match[2]]
            )
            headers[match[1]] = [first.strip()]
            headers |= {key: [value.strip()] for key, _, value in (each.partition(":") for each in others)}
        elif not line.strip() or line.strip(" \t#*").lower() == "manager block":
            continue
        elif end is None:
            return headers, lines[at + bool(_RULE.fullmatch(line)) :]
        elif headers:
            headers[next(reversed(headers))].append(line.strip())
        elif not _RULE.fullmatch(line):
            preface.append(line)
    return headers, []


def _draft(headers: dict[str, Any], instruction: str) -> Draft:
    given: dict[str, Any] = {}
    metadata: dict[str, Any] = {}
    for key, value in headers.items():
        name = fields.canonical(key)
        if name == "target":
            track = str(value).strip().upper()
            given.setdefault("terminal", _TRACKS.get(track, track))
        elif name not in _SHARED:
            metadata[re.sub(r"[\s-]+", "_", key.lower())] = value
        elif (
            text := re.sub(r"(?:^|(?<!\s)\s++)#.*", "", "" if value is None else str(value)).strip()
        ).lower() not in ("", "none", "auto"):
            given[name] = text
    if "role" in given:
        given["role"] = given["role"].split()[0]
    wishes = [given[name].lower() for name in ("model", "provider") if name in given]
    if wishes and not any(wish.endswith(" required") for wish in wishes):
        given["advisory"] = True
    if not given.get("terminal"):
        raise BadDispatch(Rejection.BAD_FIELD, "it names no target; give A, B or C, or T0 to T3")
    return fields.draft(given | {"pin": True, "metadata": metadata}, instruction)


def is_json_v7(document: dict[str, Any]) -> bool:
    return "dispatch_format" in document


def json_v7(document: dict[str, Any]) -> Draft:
    headers, content = document.get("metadata"), document.get("content")
    if not isinstance(headers, dict) or not isinstance(content, dict) or not content.get("instructions"):
        raise BadDispatch(
            Rejection.BAD_FIELD, "a VNX JSON dispatch needs `metadata.track` and `content.instructions`"
        )
    parts = [f"# {content['title']}"] if content.get("title") else []
    for key in (*_CONTENT, *(key for key in content if key not in (*_CONTENT, "title"))):
        if content.get(key):
            parts.append(f"## {key.replace('_', ' ').capitalize()}\n{_markdown(content[key])}")
    rest = {key: value for key, value in document.items() if key not in ("metadata", "content")}
    return _draft(rest | headers | {"target": headers.get("track") or ""}, "\n\n".join(parts))


def _markdown(value: object, indent: str = "") -> str:
    def item(label: str, each: object) -> str:
        nested = isinstance(each, list | dict)
        return f"{indent}- {label}".rstrip() + ("\n" if nested else " ") + _markdown(each, indent + "  ")

    if isinstance(value, dict):
        return "\n".join(item(f"{key}:", each) for key, each in value.items())
    return "\n".join(item("", each) for each in value) if isinstance(value, list) else str(value)


def is_spec(document: dict[str, Any]) -> bool:
    return "instruction_file" in document and "target_slot" in document


def bundle(spec: dict[str, Any], instruction: str, instruction_bytes: bytes) -> Draft:
    """Make a draft of a bundle.

    The instruction is the bundle's own file. The path in the spec is never followed.
    """
    digests = {hashlib.sha256(each).hexdigest() for each in (instruction_bytes, instruction.encode())}
    if spec.get("instruction_sha256") and str(spec["instruction_sha256"]).lower() not in digests:
        raise BadDispatch(
            Rejection.BAD_FIELD, f"{INSTRUCTION_NAME} does not match the spec's instruction_sha256"
        )
    renamed = {"target_slot": "target", "deadline_seconds": "timeout"}
    return _draft({renamed.get(key, key): value for key, value in spec.items()}, instruction)
