"""Telling vnxd's fields from the front matter of other tools, which is kept as metadata."""

from collections.abc import Mapping

from msgspec.structs import replace

from vnxd.queue import fields
from vnxd.queue.fields import BadDispatch, Draft

_ORDINARY_WORDS = frozenset({"mode", "modal", "fixed", "share", "goals", "metrics", "provides", "provided"})
"""Each is one letter from a field, and far more often meant as written."""
_BORROWED = ("id", "priority", "type", "role", "group", "goal", "budget")
"""Fields whose names other tools use too, with values of their own."""
_ONLY_IN_FORKS = ("goal", "budget")


def draft(given: Mapping[str, object], instruction: str) -> Draft:
    """Read front matter. A misspelt field is refused, as the dispatch would run without it."""
    foreign = {key: value for key, value in given.items() if _is_foreign(fields.canonical(key))}
    if all(fields.canonical(key) in fields.HINTS and value for key, value in foreign.items()):
        foreign = {}  # Among only vnxd's fields, `depends_on` is a wrong guess at `after`.
    else:
        is_fork = any(fields.canonical(key) in ("metric", "fork") for key in given)
        foreign |= {key: value for key, value in given.items() if _is_borrowed(key, value, is_fork)}
    if not instruction.strip() and "status" in foreign and isinstance(title := foreign.get("title"), str):
        instruction = title  # A tracker's task may be a title and no more.
    own = {key: value for key, value in given.items() if key not in foreign}
    metadata_key = next((key for key in own if fields.canonical(key) == "metadata"), "metadata")
    if foreign and isinstance(metadata := own.get(metadata_key) or {}, dict):
        own[metadata_key] = foreign | metadata
    return replace(fields.draft(own, instruction), foreign=tuple(foreign))


def _is_foreign(name: str) -> bool:
    if name in fields.KNOWN:
        return False
    spellings = (field.replace("_", "") for field in (*fields.KNOWN, "requires_model", "requires_provider"))
    return name in _ORDINARY_WORDS or not any(_is_slip(name, each) for each in spellings)


def _is_borrowed(key: str, value: object, is_fork: bool) -> bool:
    if (name := fields.canonical(key)) in _ONLY_IN_FORKS:
        return not is_fork
    try:
        if name in _BORROWED:
            fields.draft({key: value}, "any")
    except BadDispatch:
        return True
    return False


def _is_slip(written: str, field: str) -> bool:
    """Return whether a key is a field with a letter dropped, added, changed or out of place.

    In a short name a changed letter mostly makes another word, as `rule` is to `role`.
    """
    if len(field) < 4 or abs(len(written) - len(field)) > 2:
        return False
    if sorted(written) == sorted(field) or (written, field) == ("retry", "retries"):
        return written[0] == field[0] or written[-1] == field[-1]
    if written in _less_one_letter(field) or field in _less_one_letter(written):
        return len(field) > 4 or written[0] == field[0]
    return len(field) > 4 and not _less_one_letter(written).isdisjoint(_less_one_letter(field))


def _less_one_letter(word: str) -> set[str]:
    return {word[:at] + word[at + 1 :] for at in range(len(word))}
