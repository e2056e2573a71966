"""The kinds of value that settings take, as people write them."""

import contextlib
import re
import shlex
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ByteSize,
    Field,
    PlainSerializer,
)

from vnxd.core import notation


def _seconds(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("write a duration like 90s, 10m or 1h30m")
    return notation.parse_duration(value) if isinstance(value, str) else value


def lower(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _words(value: object) -> object:
    return shlex.split(value) if isinstance(value, str) else value


def _listed(value: object) -> object:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


def _variables(value: dict[str, str | int]) -> dict[str, str | int]:
    for name in value:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            raise ValueError(f"{name!r} is not a variable's name")
    return value


def _tokens(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("write a number of tokens like 500k or 2M")
    return notation.parse_tokens(value) if isinstance(value, str) else value


def _dollars(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("write a sum like 20 or $7.50")
    return value.strip().removeprefix("$") if isinstance(value, str) else value


def _urls(value: object) -> object:
    return value.split() if isinstance(value, str) else value


def _server(url: str) -> str:
    """Check a NATS server's URL. It may hold a password, so no message quotes it."""
    with contextlib.suppress(ValueError):
        parts = urlsplit(url if "://" in url else f"nats://{url}")
        if (
            parts.scheme in ("nats", "tls")
            and parts.hostname
            and parts.port != 0
            and not parts.path.strip("/")
        ):
            return parts.geturl()
    raise ValueError("write a server like nats://host:4222, or tls://host:4222")


def _web_address(url: str) -> str:
    """Check the address of the web page, and return it as a browser writes an origin."""
    with contextlib.suppress(ValueError):
        parts = urlsplit(url.strip().lower())
        usual_port = {"http": 80, "https": 443}.get(parts.scheme)
        is_bare = not (parts.path.strip("/") or parts.query or parts.fragment)
        if usual_port and is_bare and re.fullmatch(r"[a-z0-9_.:\[\]-]+", parts.netloc) and parts.hostname:
            host = parts.netloc.rpartition(":")[0] if parts.port == usual_port else parts.netloc
            return f"{parts.scheme}://{host}"
    raise ValueError("write an address like https://vnxd.example.com or http://localhost:8437, with no path")


def _web_token(token: str) -> str:
    if not re.fullmatch("[!-~]{0,1024}", token := token.strip()):
        raise ValueError("use up to 1,024 ASCII characters, and no spaces")
    return token


def _label(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,62}", text):
        raise ValueError("use 1 to 63 ASCII letters, digits, `-` and `_`")
    return text


def _glob(pattern: str) -> str:
    if not pattern.lstrip("!./") or ".." in pattern.lstrip("!").split("/") or "\0" in pattern:
        raise ValueError(f"{pattern!r} is no pattern of paths in the project; write one like tests/**")
    if re.search(r"\{.*,|\{[^}]*$", pattern):
        raise ValueError(f"{pattern!r} has braces, which are not expanded; write each pattern on its own")
    return pattern


def percent(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("write a percentage like 50")
    return value.strip().removesuffix("%") if isinstance(value, str) else value


Duration = Annotated[float, BeforeValidator(_seconds), Field(ge=0, allow_inf_nan=False)]
Deadline = Annotated[Duration, Field(gt=0)]
Percent = Annotated[float, BeforeValidator(percent), Field(ge=1, le=100)]
Count = Annotated[int, Field(ge=1)]
Words = Annotated[list[str], BeforeValidator(_words)]
Name = Annotated[str, AfterValidator(notation.parse_name)]
BranchName = Annotated[str, AfterValidator(notation.parse_branch)]
TerminalName = Annotated[str, AfterValidator(notation.parse_terminal)]
Secrets = Annotated[
    dict[str, str | int],
    AfterValidator(_variables),
    PlainSerializer(lambda variables: dict.fromkeys(variables, "(hidden)"), when_used="json"),
]


Share = Annotated[float, Field(ge=0, le=1)]
Names = Annotated[list[Name], BeforeValidator(_listed)]
Paths = Annotated[list[str], BeforeValidator(_listed)]
Globs = Annotated[list[Annotated[str, AfterValidator(_glob)]], BeforeValidator(_listed)]
Size = Annotated[ByteSize, Field(gt=0)]
Lowered = BeforeValidator(lower)
Tokens = Annotated[int, BeforeValidator(_tokens), Field(ge=1)]
Dollars = Annotated[float, BeforeValidator(_dollars), Field(ge=0, allow_inf_nan=False)]
_HIDDEN_EACH = PlainSerializer(lambda urls: ["(hidden)"] * len(urls), when_used="json")
Urls = Annotated[
    list[Annotated[str, Field(min_length=1)]],
    BeforeValidator(_urls),
    _HIDDEN_EACH,
]
Servers = Annotated[list[Annotated[str, AfterValidator(_server)]], BeforeValidator(_listed), _HIDDEN_EACH]
Secret = Annotated[str, PlainSerializer(lambda _: "(hidden)", when_used="json")]
WebAddress = Annotated[str, AfterValidator(_web_address)]
WebToken = Annotated[Secret, AfterValidator(_web_token)]
Label = Annotated[str, AfterValidator(_label)]
Listed = BeforeValidator(_listed)
