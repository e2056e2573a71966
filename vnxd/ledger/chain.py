"""Reading the ledger from a known point, checking every link on the way."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec
from msgspec import Struct

from vnxd.core.errors import VnxdError
from vnxd.core.receipts import LedgerDamageAccepted, LedgerRepaired, Receipt
from vnxd.ledger import lines

Progress = Callable[[int, int], None]
"""Is told how many of the ledger's bytes have been read, of how many."""
_BLOCK_BYTES = 2**18


class Position(Struct, frozen=True):
    """A place in the ledger, just after a line."""

    offset: int = 0
    line: int = 0
    seq: int = 0
    hash: str = lines.GENESIS


class Entry(Struct, frozen=True):
    seq: int
    utc: float
    receipt: Receipt | None


class Damage(Struct, frozen=True):
    line: int
    problem: str

    def __str__(self) -> str:
        return f"line {self.line}: {self.problem}"


class Walk:
    """Yields the ledger's entries. Afterwards it knows where the ledger ends and what is wrong with it."""

    def __init__(
        self,
        path: Path,
        start: Position | None = None,
        last_written: Position | None = None,
        progress: Progress | None = None,
    ) -> None:
        self.path, self._progress = path, progress
        self.position = start or Position()
        self.last_written = last_written
        """The position at which the daemon last left the ledger.

        Only this can show a cut end or a changed last line.
        """
        self.damage: list[Damage] = []
        self.accepted: list[Damage] = []
        self.torn: list[tuple[int, int]] = []
        """The number and length of each line at the end that an unfinished write has left."""
        self._zeros = False
        self.unterminated = False

    def __iter__(self) -> Iterator[Entry]:
        if self.path.exists():
            with self.path.open("rb") as file:
                file.seek(self.position.offset)
                # Decoding many lines before any is folded is a sixth quicker than doing both in turns.
                while not self.unterminated and (block := file.readlines(_BLOCK_BYTES)):
                    yield from self._read_block(block)
                    if self._progress:
                        self._progress(self.position.offset, os.fstat(file.fileno()).st_size)
        if self.last_written and self.position.seq < self.last_written.seq:
            problem = (
                f"the ledger ends at receipt {self.position.seq}, but {self.last_written.seq} were written"
            )
            self.damage.append(Damage(self.position.line + 1 - len(self.torn), problem))

    def _read_block(self, block: list[bytes]) -> list[Entry]:
        entries = []
        for line in block:
            if entry := self._read_line(line.removesuffix(b"\n")):
                entries.append(entry)
            if not line.endswith(b"\n"):
                self.unterminated = True
                break  # The daemon may be writing the rest of this line right now.
        return entries

    def _read_line(self, line: bytes) -> Entry | None:
        before, number = self.position, self.position.line + 1
        offset, digest = before.offset + len(line) + 1, lines.digest(line)
        try:
            envelope = lines.envelope(line)
            if envelope.v > lines.VERSION:
                raise VnxdError(
                    f"{self.path} line {number} is in format {envelope.v}; upgrade vnxd to read it"
                )
            receipt = lines.receipt(line, envelope.event_type)
        except (ValueError, RecursionError) as error:
            self.position = Position(offset, number, before.seq, digest)
            if self._is_torn(line, before.seq + 1, error):
                self.torn.append((number, len(line)))
            else:
                self._count_torn_as_damage()
                self.damage.append(Damage(number, f"it is not a receipt ({error})"))
            return None
        self.position = Position(offset, number, envelope.seq, digest)
        if self.torn:
            if not isinstance(receipt, LedgerRepaired):
                self._count_torn_as_damage()
            self.torn = []
        if type(receipt) is LedgerDamageAccepted and envelope.prev_hash == before.hash:
            self.accepted += [each for each in self.damage if each.line in receipt.lines]
            self.damage = [each for each in self.damage if each.line not in receipt.lines]
        elif problem := self._broken_link(before, envelope):
            self.damage.append(Damage(number, problem))
        return Entry(envelope.seq, envelope.timestamp.timestamp(), receipt)

    def _is_torn(self, line: bytes, seq: int, error: Exception) -> bool:
        """Return whether a line that does not decode is what an unfinished write of receipt `seq` leaves.

        A kill cuts the write short. A power cut can also put zeros in place of any block of it, and then
        what follows the zeros is the rest of some later line.
        """
        if self.torn and self._zeros:
            return True
        written, zeros, _ = line.partition(b"\0")
        self._zeros, opening = bool(zeros), lines.opening(seq)
        begun = bool(line) and written[: len(opening)] == opening[: len(written)]
        return begun and not isinstance(error, msgspec.ValidationError)

    def _count_torn_as_damage(self) -> None:
        self.damage += [Damage(number, "it is not a whole receipt") for number, _ in self.torn]
        self.torn = []

    def _broken_link(self, before: Position, envelope: lines.Envelope) -> str | None:
        if self.damage and self.damage[-1].line == before.line and envelope.seq != before.seq + 1:
            return None  # The gap is the bad line just reported.
        if envelope.seq != before.seq + 1:
            return f"its seq is {envelope.seq}, not {before.seq + 1}: lines were removed, added or moved"
        if envelope.prev_hash != before.hash:
            expected = f"line {before.line}, which was changed" if before.line else "the start of a ledger"
            return f"its prev_hash does not match {expected}"
        if (
            self.last_written
            and envelope.seq == self.last_written.seq
            and self.position.hash != self.last_written.hash
        ):
            return "it is not what the daemon wrote"
        return None
