"""The records of a file that a person names, be it JSON lines or one JSON list, without loading it whole."""

import io
import json
import re
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, TextIO, TypeVar, cast

import msgspec

T = TypeVar("T")
_CHUNK = 2**20
_BUFFER_BYTES = 2**17
_LONGEST_RECORD = 2**26
_HEAD_BYTES = 2**16
_LONGEST_HEAD = 2**22
_OPENING = re.compile(r"\s*(?:```\w*\s*)?([\[{])")
_KEY = re.compile(r'\s*"((?>(?:[^"\\]++|\\.)*))"\s*:\s*')
_AFTER_VALUE = re.compile(r"\s*([,}])")
_BETWEEN = re.compile(r"[\s,]*")
# JavaScript cuts strings in the middle of a surrogate pair, and strict decoders refuse the half.
_LONE_SURROGATE = re.compile(rb"(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w", re.I)


def decoder(shape: type[T]) -> Callable[[bytes], T | None]:
    """Make a function that decodes a line, and gives None for one that does not have the shape."""
    strict = msgspec.json.Decoder(shape).decode

    def decode(line: bytes) -> T | None:
        try:
            return strict(line)
        except (msgspec.ValidationError, RecursionError):
            return None
        except ValueError:
            whole = _LONE_SURROGATE.sub(lambda match: match[1] or rb"\ufffd", line)
            mended = whole.decode(errors="replace").encode()
            return decode(mended) if mended != line else None

    return decode


class _Rejoined(io.RawIOBase):
    """A file with its head put back, as a pipe cannot be rewound. Closing this leaves the file open."""

    def __init__(self, head: bytes, rest: BinaryIO) -> None:
        self._head = io.BytesIO(head)
        self._rest = rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._head.readinto(buffer) or cast(io.BufferedIOBase, self._rest).readinto(buffer)


def read(file: BinaryIO) -> Iterator[tuple[int, bytes]]:
    """Yield each record, readable or not, with its number. In JSON lines that is its line's."""
    return ((number, record) for number, record in enumerate(unnumbered(file), 1) if not record.isspace())


def unnumbered(file: BinaryIO) -> Iterator[bytes]:
    """Yield each record, readable or not, and each blank line."""
    head = file.read(_HEAD_BYTES)
    encoding = json.detect_encoding(head.lstrip(b"\0"))  # A power cut can leave zeros in a log.
    while (opening := _opening(head.decode(encoding, errors="replace"))) is None:
        if len(head) >= _LONGEST_HEAD or not (more := file.read(len(head))):
            break
        head += more
    source = io.BufferedReader(_Rejoined(head, file), _BUFFER_BYTES)
    if not opening and encoding.startswith("utf-8"):  # Left as bytes, its lines are read five times faster.
        source.read(len("".encode(encoding)))  # The byte-order mark, if the encoding has one.
        records = _lines(source.readline)
    else:
        text = io.TextIOWrapper(source, encoding, errors="replace", newline="")
        text.read(opening or 0)
        records = _items(text) if opening else _lines(lambda limit: text.readline(limit).encode())
    try:
        yield from records
    finally:
        source.close()


def _opening(head: str) -> int | None:
    """Find where the items of a list, or of an object's `messages`, begin.

    Return 0 if there is no such list, and None if more of the file is needed to tell.
    """
    if not (opening := _OPENING.match(head)):
        return 0
    at = opening.end()
    if opening[1] == "[":
        return at
    while key := _KEY.match(head, at):
        if key[1] == "messages" and head.startswith("[", key.end()):
            return key.end() + 1
        try:
            after = _AFTER_VALUE.match(head, json.JSONDecoder().raw_decode(head, key.end())[1])
        except (ValueError, RecursionError):
            return None
        if not after or after[1] == "}":
            return 0 if after else None
        at = after.end()
    return None


def _lines(readline: Callable[[int], bytes]) -> Iterator[bytes]:
    while line := readline(_LONGEST_RECORD):
        if len(line) >= _LONGEST_RECORD:
            while line and not line.endswith(b"\n"):
                line = readline(_CHUNK)
            line = b"too long"
        yield line


def _items(file: TextIO) -> Iterator[bytes]:
    """Yield the items of a JSON list.

    After an item that is not JSON there is no telling where the next begins, so the rest counts as one.
    """
    decoder, text, at = json.JSONDecoder(), "", 0
    while True:
        between = _BETWEEN.match(text, at)
        at = between.end() if between else at
        if text.startswith("]", at):
            return
        try:
            end = decoder.raw_decode(text, at)[1]
        except (ValueError, RecursionError):
            more = file.read(max(_CHUNK, len(text) - at)) if len(text) - at < _LONGEST_RECORD // 2 else ""
            if not more:
                yield f"cut {text[at:]}".encode()
                return
            text, at = text[at:] + more, 0
        else:
            yield text[at:end].encode()
            at = end
