"""Encoding and decoding one line of the ledger."""

import hashlib
import itertools
import re
from datetime import UTC, datetime
from typing import TypeVar, cast

import msgspec

from vnxd.core import receipts
from vnxd.core.receipts import Receipt
from vnxd.ledger import limits

R = TypeVar("R", bound=Receipt)
VERSION = 1
GENESIS = "0" * 64

# Legal in JSON, but some readers break lines at them and some terminals obey them.
_UNSAFE = re.compile("[\x7f-\x9f\u2028\u2029]")
_DECODERS = {name: msgspec.json.Decoder(kind) for name, kind in receipts.TYPES.items()}
_TEXT_LENGTHS = (limits.MAX_LINE_BYTES, 2**16, 2**13, 2**10)
_CODEC_ERRORS = (ValueError, TypeError, OverflowError, RecursionError)


class Unwritable(Exception):
    """A receipt breaks its own schema. That is a fault in vnxd, as no value from outside can cause it."""


class Envelope(msgspec.Struct, frozen=True):
    v: int
    seq: int
    timestamp: datetime
    event_type: str
    prev_hash: str


envelope = msgspec.json.Decoder(Envelope).decode


def digest(line: bytes) -> str:
    return hashlib.sha256(line).hexdigest()


def opening(seq: int) -> bytes:
    """Return the bytes that the line with this number begins with."""
    return b'{"v":%d,"seq":%d,' % (VERSION, seq)


def encode(receipt: Receipt, seq: int, utc: float, host: str, prev_hash: str) -> bytes:
    fields = msgspec.to_builtins(receipt)
    # What happened and to whom comes first, for people who tail the file.
    first = {key: fields[key] for key in ("event_type", "terminal", "dispatch_id", "reason") if key in fields}
    timestamp = datetime.fromtimestamp(utc, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    line = {"v": VERSION, "seq": seq, "timestamp": timestamp} | first | fields
    text = msgspec.json.encode(line | {"host": host, "prev_hash": prev_hash}).decode()
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text).encode()


def encode_readable(receipt: R, seq: int, utc: float, host: str, prev_hash: str) -> tuple[bytes, R]:
    """Encode a receipt, prove that the line decodes, and return both the line and what it decodes to.

    Values that a line cannot hold are fitted, not refused. They come from agents, checks and files that will
    still be there after a restart, so a refusal would stop the daemon each time.
    """
    fitted = (limits.fit(receipt, length, nan) for length in _TEXT_LENGTHS for nan in (None, 0.0))
    problem = ""
    for candidate in itertools.chain([receipt], fitted):
        try:
            line = encode(candidate, seq, utc, host, prev_hash)
            if len(line) > limits.MAX_LINE_BYTES:
                problem = f"it takes {len(line)} bytes"
            elif candidate is not receipt or not limits.may_be_too_deep(line):
                decoded = _DECODERS[envelope(line).event_type].decode(line)
                return line, receipt if decoded == receipt else cast(R, decoded)
        except _CODEC_ERRORS as error:
            problem = str(error)
    raise Unwritable(f"its {receipts.event_type(type(receipt).__name__)} could not be read back: {problem}")


def read_back(receipt: R) -> R:
    """Return the receipt as the ledger would give it back, or raise Unwritable."""
    return encode_readable(receipt, 1, 0.0, "", GENESIS)[1]


def receipt(line: bytes, event_type: str) -> Receipt | None:
    """Decode the line's receipt, or return None if this version does not know its type."""
    if not (decoder := _DECODERS.get(event_type)):
        return None
    try:
        decoded = decoder.decode(line)
    except msgspec.ValidationError:
        decoded = decoder.decode(_without_superseded_predecessors(line))
    return limits.fit(decoded) if limits.may_be_too_deep(line) else decoded


def _without_superseded_predecessors(line: bytes) -> bytes:
    """Read a `superseded` predecessor as `unknown`. Stored ledgers have it, though the schema forbids it."""
    row = msgspec.json.decode(line)
    if isinstance(predecessors := row.get("predecessors"), list):
        for at, each in enumerate(predecessors):
            if isinstance(each, dict) and each.get("state") == "superseded":
                predecessors[at] = {"name": each.get("name"), "state": "unknown"}
    return msgspec.json.encode(row)
