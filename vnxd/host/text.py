"""Text from people and agents, made safe to show and to paste."""

import json
import re

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_FENCED = re.compile(r"\s*```\w*(\n.*\n)```\s*", re.S)
_UP_TO_VALUE = re.compile(r"""^[ \xa0-]*(?:[\w."-]{1,80}[ \xa0]*[:=][ \xa0]*)?""", re.M)


def visible(text: str) -> str:
    """Spell out each control character but tab and newline, so that no terminal acts on it."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str, limit: int) -> str:
    text = " ".join(visible(text).split())
    return text if len(text) <= limit else text[: limit - 1] + "…"


def decode(data: bytes) -> str:
    """Decode a text file as any common editor saves it, with plain newlines. Raise ValueError if binary."""
    import logging  # `status --json` loads this module, and decodes nothing.

    from bs4 import UnicodeDammit

    logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # It warns of lost characters in an empty file.
    # After a byte-order mark it tries these in turn. Latin-1 takes any bytes, so it never comes to guess.
    found = UnicodeDammit(data, user_encodings=[json.detect_encoding(data), "cp1252", "latin-1"])
    text, encoding = found.unicode_markup or "", found.original_encoding
    if "\0" in text or encoding == "latin-1" or found.detector.sniffed_encoding not in (None, encoding):
        raise ValueError("it holds binary data, or is not in UTF-8, UTF-16 or Windows-1252; save it as UTF-8")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a")


def strip_web_formatting(source: str) -> str:
    """Remove from JSON, YAML or TOML what copying from a web page adds: a code fence and no-break spaces."""
    if fenced := _FENCED.fullmatch(source):
        source = fenced[1]
    return _UP_TO_VALUE.sub(lambda match: match[0].replace("\xa0", " "), source)
