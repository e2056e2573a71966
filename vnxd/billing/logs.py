"""Reading whole logs for their requests, whichever CLI wrote them."""

import io
import itertools
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from vnxd.billing.claude import ClaudeRequests
from vnxd.billing.codex import CodexRequests
from vnxd.billing.gemini import GeminiRequests
from vnxd.billing.request import Request, RequestReader
from vnxd.host import records

READERS: tuple[type[RequestReader], ...] = (ClaudeRequests, CodexRequests, GeminiRequests)
_LOG_NAME = re.compile(r"\.json$|\.jsonl[^/]*$")
_CHAT = re.compile(rb'{\n\s*"sessionId": "[^"]*",\s*"projectHash"')
_LARGEST_WHOLE_BYTES = 2**27
_RECORDS_TO_TRY = 1000
_BYTES_TO_TRY = 2**26
_object = records.decoder(dict[str, Any])


class Bill(Struct, frozen=True, array_like=True):
    """What one file says was spent."""

    provider: str | None = None
    """None if the file is no CLI's log."""
    requests: list[Request] = []
    """In the log's order, each once."""
    unreadable: int = 0
    """How many records should have given a request, but are cut or odd."""


def find(given: Path) -> list[Path]:
    """List the files under a directory that may be logs, or one log with those of its subagents."""
    return [Path(each) for each in walk(os.fspath(given))]


def walk(given: str) -> list[str]:
    """Do as `find` does with plain strings, which are several times quicker than paths."""
    if not os.path.isdir(given):
        subagents = os.path.join(given.removesuffix(".jsonl"), "subagents")
        return [given, *(walk(subagents) if os.path.isdir(subagents) else ())]
    found = (os.path.join(folder, name) for folder, _, names in os.walk(given) for name in names)
    return sorted(each for each in found if _LOG_NAME.search(each) and os.path.isfile(each))


def read(path: Path | str) -> Bill:
    """Read a log to its end, with or without a final newline. Raise OSError if it cannot be opened."""
    with open(path, "rb") as file:
        if whole := _whole_chat(file):
            return _bill(GeminiRequests.provider, [whole])
        reader, found = _recognise(records.unnumbered(file))
        return _bill(reader.provider, map(reader.feed, found)) if reader else Bill()


def _whole_chat(file: io.BufferedReader) -> Sequence[Request] | None:
    """Read a chat that Gemini wrote as one object in one go, which is ten times quicker than by message."""
    if not _CHAT.match(file.peek()) or not 0 < os.fstat(file.fileno()).st_size <= _LARGEST_WHOLE_BYTES:
        return None
    requests = GeminiRequests().feed(file.read())
    file.seek(0)
    return requests


def _bill(provider: str, by_record: Iterable[Sequence[Request] | None]) -> Bill:
    requests: dict[object, Request] = {}
    unreadable = 0
    for found in by_record:
        if found is None:
            unreadable += 1
            continue
        for request in found:
            copy = requests.setdefault(request.id or len(requests), request)
            if copy is not request and request.supersedes(copy):
                requests[request.id] = request
    return Bill(provider, [each for each in requests.values() if each.total], unreadable)


def _recognise(found: Iterator[bytes]) -> tuple[RequestReader | None, Iterable[bytes]]:
    """Return the reader that knows one of the first records, and all the records."""
    first: list[bytes] = []
    size = 0
    for record in itertools.islice(found, _RECORDS_TO_TRY):
        first.append(record)
        fields, size = _object(record) or {}, size + len(record)
        if reader := next((each for each in READERS if each.recognises(fields)), None):
            return reader(), itertools.chain(first, found)
        if size > _BYTES_TO_TRY:
            break
    return None, ()


def distinct(bills: Sequence[Bill]) -> list[Bill]:
    """Leave each request in one bill only.

    A resumed or forked session repeats requests, and so does a session that logs its subagent's progress.
    """
    best: dict[str, Request] = {}
    repeats = False
    for bill in bills:
        for request in bill.requests:
            copy = best.setdefault(request.id, request)
            if copy is not request:
                repeats = True
                if request.supersedes(copy):
                    best[request.id] = request
    if not repeats:
        return list(bills)
    return [
        replace(bill, requests=[each for each in bill.requests if best[each.id] is each or not each.id])
        for bill in bills
    ]
