"""The fields of a dispatch, as people write them."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any, get_args

from msgspec import Struct

from vnxd.core import errors, notation
from vnxd.core.model import values
from vnxd.core.reasons import Rejection
from vnxd.queue import forks, times

MAX_ID_BYTES = 150
MAX_LIST = 200
MAX_METADATA_BYTES = 16 * 1024
_NOT_IN_ID = re.compile(r"[^\w.()&+=,~#%-]+")


class BadDispatch(Exception):
    """A file cannot be a dispatch. `code` goes into the receipt as its reason."""

    def __init__(self, code: Rejection, detail: str) -> None:
        super().__init__(detail)
        self.code = code


class Draft(Struct, frozen=True, kw_only=True):
    """A dispatch as read from a file. `fields` has only what the file set."""

    instruction: str
    id: str | None = None
    fields: dict[str, Any] = {}
    foreign: tuple[str, ...] = ()
    """The keys of its front matter that are another tool's, and went into `metadata`."""


def parse_id(text: str) -> str:
    """Return a dispatch id, or raise ValueError.

    An id names a directory and stands in prompts, so it holds no separator, space or quote.
    """
    if _NOT_IN_ID.search(text) or not re.match(r"\w", text) or len(text.encode()) > MAX_ID_BYTES:
        raise ValueError(
            f"{text[:60]!r} cannot be an id; begin with a letter or digit, use no spaces, slashes or quotes, "
            f"and keep to {MAX_ID_BYTES} bytes"
        )
    return text


def id_from(stem: str) -> str:
    cleaned = re.sub(r"^\W+", "", _NOT_IN_ID.sub("-", stem)).rstrip("-.")
    return cleaned.encode()[: MAX_ID_BYTES - 10].decode(errors="ignore") or "dispatch"


def _flag(text: str) -> bool:
    if text.lower() in ("true", "yes", "y", "on", "1"):
        return True
    if text.lower() in ("false", "no", "n", "off", "0"):
        return False
    raise ValueError(f"{text!r} is neither true nor false")


def _count(text: str) -> int:
    if re.fullmatch("[0-9]{1,3}", text) and int(text) <= 100:
        return int(text)
    raise ValueError(f"{text!r} is not a whole number from 0 to 100")


def _one_of(choices: tuple[str, ...]) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text.lower() not in choices:
            raise ValueError(f"{text[:60]!r} is not one of {', '.join(choices)}")
        return text.lower()

    return parse


def _lower_name(text: str) -> str:
    return notation.parse_name(text).lower()


def _label(text: str) -> str:
    """Turn an id, or a file's name with or without its ending, into the id that the file would get."""
    if "/" in text or not re.search(r"\w", text):
        raise ValueError(f"{text[:60]!r} is neither an id nor a file's name")
    stem = re.sub(r"\.(?:md|txt|json|ya?ml)$", "", text, flags=re.I)
    try:
        return parse_id(stem)
    except ValueError:
        return id_from(stem)


def _model(text: str) -> str:
    """Parse a model's name. It may become an argument of the CLI, so it cannot look like a flag."""
    name = re.sub(r"(?<!\s)\s++required$", "", text, flags=re.I)
    if not re.fullmatch(r"\w[\w.:/@\[\]-]{0,199}", name):
        raise ValueError(f"{text[:60]!r} is not a model's name")
    return name


def _provider(text: str) -> str:
    return re.sub(
        r"[_-](?:code|cli)$", "", _lower_name(re.sub(r"(?<!\s)\s++required$", "", text, flags=re.I))
    )


PARSERS: dict[str, Callable[[str], Any]] = {
    "id": parse_id,
    "priority": notation.parse_priority,
    "terminal": notation.parse_terminal,
    "pin": _flag,
    "after": _label,
    "group": _label,
    "base": notation.parse_branch,
    "type": _lower_name,
    "stakes": _one_of(get_args(values.Stakes)),
    "role": notation.parse_name,
    "checks": _lower_name,
    "fixes": _count,
    "lane": _one_of(get_args(values.Lane)),
    "provider": _provider,
    "model": _model,
    "advisory": _flag,
    "hold": _flag,
    "not_before": times.parse_time,
    "fresh": _flag,
    "timeout": notation.parse_duration,
    "retries": _count,
    "shared": _flag,
    "metric": _lower_name,
    "goal": forks.goal,
    "budget": forks.budget,
}
LISTS = ("after", "checks")
KNOWN = (*PARSERS, "fork", "metadata")
_ALIASES = {
    "dispatchid": "id",
    "requiresmodel": "model",
    "requiresprovider": "provider",
    "notbefore": "not_before",
    "clearcontext": "fresh",
}
HINTS = {"dependson": "after", "dependencies": "after", "needs": "after", "target": "terminal"}
_DESCRIPTIVE = ("title", "description", "summary", "author", "date", "created", "updated", "tags", "labels")
"""The keys that are kept as metadata even in JSON and YAML files, which take no other unknown one."""
_ABSENT = ("", "~", "null")


def canonical(key: str) -> str:
    squeezed = re.sub(r"[\s_-]+", "", key.lower())
    return _ALIASES.get(squeezed, squeezed)


def draft(given: Mapping[str, object], instruction: str) -> Draft:
    fields: dict[str, Any] = {}
    seen = set()
    for key, value in _with_descriptions_as_metadata(given).items():
        name = canonical(key)
        if name not in KNOWN:
            hint = errors.nearest(HINTS.get(name, name), (*KNOWN, "requires-model", "requires-provider"))
            raise BadDispatch(
                Rejection.UNKNOWN_FIELD, f"unknown field `{key[:60]}`; {hint} (your own go under `metadata`)"
            )
        if name in seen:
            raise BadDispatch(Rejection.BAD_FIELD, f"`{name}` is given twice")
        seen.add(name)
        try:
            if (parsed := _value(name, value)) is not None:
                fields[name] = parsed
        except ValueError as error:
            raise BadDispatch(Rejection.BAD_FIELD, f"{name}: {error}") from None
    instruction = re.sub(
        r"\A(?:[ \t]*\n)+", "", instruction.encode(errors="backslashreplace").decode()
    ).rstrip()
    if not instruction:
        raise BadDispatch(Rejection.EMPTY, "it has no instruction")
    return Draft(instruction=instruction, id=fields.pop("id", None), fields=fields)


def _with_descriptions_as_metadata(given: Mapping[str, object]) -> Mapping[str, object]:
    described = {key: value for key, value in given.items() if key.lower() in _DESCRIPTIVE}
    own = given.get("metadata") or {}
    if not described or not isinstance(own, dict):
        return given
    return {key: value for key, value in given.items() if key not in described} | {
        "metadata": described | own
    }


def _value(name: str, value: object) -> object:
    if value is None or (isinstance(value, str) and value.strip() in _ABSENT):
        return None
    if name == "metadata":
        return _metadata(value)
    if name == "fork":
        return forks.table(value, _flag, _provider)
    if name not in LISTS:
        return PARSERS[name](_scalar(value))
    items = (
        [_scalar(each) for each in value] if isinstance(value, list | tuple) else _scalar(value).split(",")
    )
    if len(items) > MAX_LIST:
        raise ValueError(f"it lists more than {MAX_LIST}")
    return list(dict.fromkeys(PARSERS[name](item.strip()) for item in items if item.strip()))


def _scalar(value: object) -> str:
    if isinstance(value, list | dict):
        raise ValueError("give one value, not a list or a table")
    return str(value).strip()


def _metadata(value: object) -> object:
    """Check the `metadata` table and reduce it to plain JSON, as it goes into a receipt unchanged."""
    if not isinstance(value, dict):
        raise ValueError("give a table of keys and values")
    text = re.sub("[\ud800-\udfff]", "\ufffd", json.dumps(value, ensure_ascii=False, default=str))
    if len(text.encode()) > MAX_METADATA_BYTES:
        raise ValueError(f"it is over {MAX_METADATA_BYTES >> 10} KiB; put long text in the instruction")
    return json.loads(text) or None
