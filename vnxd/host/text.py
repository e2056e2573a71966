"""Text from people and agents, made safe to show and to paste."""

import contextlib
import re

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_FENCED = re.compile(r"\s*```\w*(\n.*\n)```\s*", re.S)
_UP_TO_VALUE = re.compile(r"""^[ \xa0-]*(?:[\w."-]{1,80}[ \xa0]*[:=][ \xa0]*)?""", re.M)
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
# chardet takes a log's colour codes and bells for binary data, so it is shown tabs in their place.
_CONTROLS_AS_TABS = bytes.maketrans(bytes(range(1, 32)), b"\t" * 31)


def visible(text: str) -> str:
    """Spell out each control character but tab and newline, so that no terminal acts on it."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str, limit: int) -> str:
    text = " ".join(visible(text).split())
    return text if len(text) <= limit else text[: limit - 1] + "…"


def decode(data: bytes) -> str:
    """Decode a text file as any common editor saves it, with plain newlines. Raise ValueError if binary."""
    import chardet  # `status --json` loads this module, and decodes nothing.

    shown = data.translate(_CONTROLS_AS_TABS) * 2  # Shown once, a final accent can pass for cut-off UTF-8.
    encoding = chardet.detect(shown, include_encodings=_ENCODINGS, max_bytes=len(shown) + 1)["encoding"]
    with contextlib.suppress(UnicodeDecodeError):
        if encoding and "\0" not in (text := data.decode(encoding)):
            return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a")
    raise ValueError("it holds binary data, or is not in UTF-8, UTF-16 or Windows-1252; save it as UTF-8")


def strip_web_formatting(source: str) -> str:
    """Remove from JSON, YAML or TOML what copying from a web page adds: a code fence and no-break spaces."""
    if fenced := _FENCED.fullmatch(source):
        source = fenced[1]
    return _UP_TO_VALUE.sub(lambda match: match[0].replace("\xa0", " "), source)
