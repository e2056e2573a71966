"""Telling whether the arguments of `vnxd add` are files or the text of a dispatch."""

import os
import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from vnxd.core.errors import VnxdError
from vnxd.host.text import visible
from vnxd.queue import vnx

_FILE_NAME = re.compile(r"[\w./~-]+\.(md|txt|json|ya?ml)", re.I)
_PATTERN = re.compile(r"(?=.*[*?\[{])[\w./~*?\[\]{},!-]*(\.(md|txt|json|ya?ml)|/\*+|\*\.[\w*{},]+)", re.I)


def files_named(words: Sequence[str]) -> list[Path]:
    """Return the files that the words name, or none if they are text. Raises if it is unclear which."""
    others = [word for word in words if not _is_source(word)]
    if not others:
        return [Path(word) for word in words]
    if len(words) == 1 and os.path.isdir(words[0]):
        raise VnxdError(_why_not(words[0]))
    if all(_looks_like_path(word) for word in others):
        raise VnxdError(_why_not(others[0]))
    # A sentence may mention a file. It seldom opens with one, lists several, or is partly in quotes.
    is_file = [_is_source(word) and _looks_like_path(word) for word in words]
    quoted = any(" " in word for word in others)
    if is_file[0] or any(map(all, pairwise(is_file))) or (quoted and any(is_file)):
        raise VnxdError(
            f"cannot queue both files and text: {visible(words[is_file.index(True)])} is a file, and "
            f"{others[0][:60]!r} is not; name only files, or put the whole text in one pair of quotes"
        )
    return []


def _is_source(word: str) -> bool:
    return os.path.exists(os.path.join(word, vnx.SPEC_NAME) if os.path.isdir(word) else word)


def _looks_like_path(word: str) -> bool:
    if os.path.lexists(word):
        return "/" in word or "." in word  # `test` and `docs` are also plain words.
    in_directory = "/" in word.strip("/") and " " not in word and os.path.isdir(os.path.dirname(word))
    return in_directory or any(each.fullmatch(word) for each in (_FILE_NAME, _PATTERN))


def _why_not(word: str) -> str:
    shown = visible(word)
    if os.path.isdir(word):
        return f"cannot queue {shown}: it is a directory; name its files, as in {shown.rstrip('/')}/*.md"
    if _PATTERN.fullmatch(word):
        return (
            f"cannot queue {shown}: the shell matched no file to it; check the pattern, and do not quote it"
        )
    return f"cannot find the file {shown}"
