"""Any transcript as events, whichever CLI wrote it."""

import io
import itertools
import os
from collections.abc import Iterator
from typing import Any, BinaryIO

from vnxd import agents
from vnxd.agents.transcripts import log
from vnxd.agents.transcripts.neutral import NeutralTracer
from vnxd.agents.transcripts.trace import Event, Tracer
from vnxd.core.errors import VnxdError
from vnxd.host import records

TRACERS: list[type[Tracer]] = [
    *dict.fromkeys(each.tracer for each in agents.PROVIDERS.values()),
    NeutralTracer,
]
_RECORDS_TO_TRY = 1000
_BYTES_TO_TRY = 2**26
_NAMED_RECORDS = 10
_object = log.decoder(dict[str, Any])


class NoTranscript(VnxdError):
    """The file cannot be read, is of no known kind, or holds no conversation."""


class Source:
    """A transcript's events, read by the tracer that recognises it. It can be iterated only once."""

    def __init__(self, given: str | os.PathLike[str] | bytes | BinaryIO, name: str = "the input") -> None:
        self.name = os.fspath(given) if isinstance(given, str | os.PathLike) else name
        self.unreadable = 0
        self.first_unreadable: list[int] = []
        self._readable = self._readable_bytes = self._unreadable_bytes = 0
        self._records = self._read(given)
        self._first: list[tuple[int, bytes]] = []
        self.tracer = self._recognise()

    def _read(self, given: str | os.PathLike[str] | bytes | BinaryIO) -> Iterator[tuple[int, bytes]]:
        try:
            if isinstance(given, str | os.PathLike):
                with open(given, "rb") as file:
                    yield from records.read(file)
            else:
                yield from records.read(io.BytesIO(given) if isinstance(given, bytes) else given)
        except OSError as error:
            raise NoTranscript(f"cannot read {self.name}: {error.strerror}") from None

    def _recognise(self) -> Tracer:
        size = 0
        for entry in self._records:
            self._first.append(entry)
            record, size = _object(entry[1]) or {}, size + len(entry[1])
            if kind := next((each for each in TRACERS if each.recognises(record)), None):
                return kind()
            if len(self._first) >= _RECORDS_TO_TRY or size > _BYTES_TO_TRY:
                break
        what = "no message in it is of a known kind" if self._first else "it is empty"
        raise NoTranscript(
            f"cannot read {self.name} as a transcript: {what}; name a log of Claude Code, Codex or "
            'Gemini CLI, or a JSON list of messages such as [{"role": "user", "content": "Hello"}]'
        )

    def __iter__(self) -> Iterator[Event]:
        first, self._first = self._first, []
        for number, record in itertools.chain(first, self._records):
            if (events := self.tracer.feed(record)) is not None:
                self._readable += 1
                self._readable_bytes += len(record)
                yield from events
                continue
            self.unreadable += 1
            self._unreadable_bytes += len(record)
            if self.unreadable <= _NAMED_RECORDS:
                self.first_unreadable.append(number)

    def require_readable(self) -> None:
        """Raise if too little of the log could be read.

        A JSON list is also judged by bytes, since everything after a syntax error counts as one record.
        """
        listed = isinstance(self.tracer, NeutralTracer)
        if self.unreadable > self._readable or (listed and self._unreadable_bytes > self._readable_bytes):
            raise NoTranscript(
                f"cannot judge {self.name}: most of it cannot be read, beginning with "
                f"{'message' if listed else 'line'} {self.first_unreadable[0]:,}; "
                "mend or remove what is cut or odd"
            )
