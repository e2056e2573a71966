"""Looking dispatches up without reading through the ledger.

The index is disposable: it says where a dispatch's receipts are, and what they add up to.
"""

import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

import msgspec

from vnxd.ledger.chain import Progress
from vnxd.ledger.index_file import IndexFile, Unusable
from vnxd.ledger.index_writer import UNFINISHED, Link, decode_summary
from vnxd.ledger.reader import Row
from vnxd.ledger.summary import Summary

T = TypeVar("T")
_LAST_CHARACTER = "\U0010ffff"
_END = 2**62
_LINKS_AT_ONCE = 100


class Filter(NamedTuple):
    """Which dispatches to list. One fits if it is in any of `states`, each a state or a section."""

    states: Collection[str] = ()
    since: float | None = None
    """Leaves out those that had finished by then."""
    words: Collection[str] = ()
    """These must all be in its id or title, in any case."""


class Index:
    """The ledger's dispatches as they were when this was opened or last caught up, or later."""

    def __init__(self, ledger: Path, progress: Progress | None = None, *, thorough: bool = False) -> None:
        self._ledger = ledger
        self._file = IndexFile(ledger, progress, thorough=thorough)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def catch_up(self) -> None:
        self._file.catch_up()

    def summary(self, dispatch_id: str) -> Summary | None:
        return self._repairing(lambda: self._summary(dispatch_id))

    def receipts(self, dispatch_id: str) -> list[Row]:
        """Return one dispatch's receipts over all its attempts, the oldest first."""
        return [row for _, row in self.placed_receipts(dispatch_id)]

    def placed_receipts(self, dispatch_id: str) -> list[tuple[int, Row]]:
        """Return one dispatch's receipts, the oldest first, each after its offset in the ledger."""

        def read() -> list[tuple[int, Row]]:
            offsets = found.offsets if (found := self._summary(dispatch_id)) else []
            rows = self._rows(offsets)
            if any(row.get("dispatch_id") != dispatch_id for row in rows):
                raise Unusable
            return list(zip(offsets, rows, strict=True))

        return self._repairing(read)

    def latest(self, dispatch_id: str, fits: Callable[[Row], object] = bool) -> Row | None:
        """Return the newest of a dispatch's receipts that fits."""
        return next(filter(fits, reversed(self.receipts(dispatch_id))), None)

    def receipts_of_children(self, dispatch_id: str) -> list[Row]:
        """Return the receipts of its reviewers, its repairs and its fork's branches, the oldest first."""
        children = found.children if (found := self.summary(dispatch_id)) else []
        placed = (each for child in children for each in self.placed_receipts(child))
        return [row for _, row in sorted(placed, key=lambda each: each[0])]

    def linked(self, kind: Link, key: str = "", before: int = _END) -> Iterator[Row]:
        """Yield the receipts that are filed under this key and lie before an offset, the newest first."""
        sql = "SELECT offset FROM links WHERE kind = ? AND key = ? AND offset < ? ORDER BY 1 DESC LIMIT ?"

        def read() -> list[tuple[int, Row]]:
            offsets = [offset for (offset,) in self._query(sql, (kind, key, before, count))]
            return list(zip(offsets, self._rows(offsets), strict=True))

        count = 1  # Most callers want only the newest.
        while found := self._repairing(read):
            yield from (row for _, row in found)
            before, count = found[-1][0], _LINKS_AT_ONCE

    def ids_beginning(self, prefix: str, limit: int) -> list[str]:
        """Return ids that begin with the prefix, in order, so that an exact match is the first.

        A child's id begins with its owner's, and is left out unless the prefix is longer than that.
        """
        sql = """SELECT id FROM dispatches WHERE id >= ?1 AND id < ?2 AND state NOT NULL
            AND coalesce(length(json_extract(CAST(summary AS TEXT), '$.owner')), -1) < length(?1)
            ORDER BY id LIMIT ?3"""
        found = self._repairing(lambda: self._query(sql, (prefix, prefix + _LAST_CHARACTER, limit)))
        return [name for (name,) in found]

    def summaries(self, wanted: Filter, limit: int | None = None, offset: int = 0) -> list[Summary]:
        """List dispatches but for children: the unfinished ones, and then the others, the newest first."""
        where, parameters = _condition(wanted)
        sql = f"SELECT summary FROM dispatches WHERE {where} ORDER BY tier, place LIMIT ? OFFSET ?"
        parameters += [_END if limit is None else min(limit, _END), min(offset, _END)]
        return self._repairing(lambda: [decode_summary(each) for (each,) in self._query(sql, parameters)])

    def count(self, wanted: Filter) -> int:
        where, parameters = _condition(wanted)
        sql = f"SELECT count(*) FROM dispatches WHERE {where}"
        return int(self._repairing(lambda: self._query(sql, parameters))[0][0])

    def _repairing(self, read: Callable[[], T]) -> T:
        try:
            return read()
        except (Unusable, sqlite3.Error, ValueError) as error:
            self._file.repair(error)
            return read()

    def _query(self, sql: str, parameters: Sequence[object]) -> list[Any]:
        # An argument of a command may hold bytes that are not UTF-8, which SQLite refuses.
        valid = [it.encode(errors="replace").decode() if isinstance(it, str) else it for it in parameters]
        return self._file.query(sql, valid)

    def _summary(self, dispatch_id: str) -> Summary | None:
        found = self._query("SELECT summary FROM dispatches WHERE id = ?", (dispatch_id,))
        return decode_summary(found[0][0]) if found else None

    def _rows(self, offsets: Iterable[int]) -> list[Row]:
        found = []
        if offsets:
            with self._ledger.open("rb") as file:
                for offset in offsets:
                    file.seek(offset)
                    found.append(msgspec.json.decode(file.readline(), type=Row))
        return found


def _condition(wanted: Filter) -> tuple[str, list[object]]:
    clauses, parameters = ["tier NOT NULL"], list[object]()
    if states := list(wanted.states):
        if set(states) <= set(UNFINISHED):  # Then the finished ones need not be looked at.
            clauses.append(f"tier < {len(UNFINISHED)}")
        marks = ", ".join("?" * len(states))
        clauses.append(f"(section IN ({marks}) OR state IN ({marks}))")
        parameters += states * 2
    if wanted.since is not None:
        clauses.append(f"(tier < {len(UNFINISHED)} OR changed_at >= ?)")
        parameters.append(wanted.since)
    for word in wanted.words:
        clauses.append("instr(words, ?)")
        parameters.append(word.casefold())
    return " AND ".join(clauses), parameters
