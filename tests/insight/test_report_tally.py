"""The report's shortcuts change none of its figures."""

import json

import pytest

from tests.support import ledgers
from tests.support.project import REPOSITORY
from vnxd.core import receipts
from vnxd.insight.report import attention, first_pass, landing, of_ledger, rotations, trial, work
from vnxd.ledger import reader

PARTS = (work.Work, rotations.Rotations, attention.Attention, landing.Landings)


@pytest.fixture(scope="module")
def rows():
    stored = reader.everything(REPOSITORY / "ledger/v1/every-event.ndjson")
    return [*stored, *ledgers.rows(ledgers.busy_fleet(40))]


def test_each_part_watches_every_type_of_receipt_that_it_uses(rows, monkeypatch):
    routed = ledgers.report(rows)
    for part in PARTS:
        assert set(part.WATCHES) <= {*receipts.TYPES, "handover_fallback"}
        monkeypatch.setattr(part, "WATCHES", receipts.TYPES)
    whole = ledgers.report(rows)
    assert (routed.statistics, routed.rotations) == (whole.statistics, whole.rotations)


def test_routine_receipts_have_nothing_for_any_part(rows, monkeypatch):
    sifted, routine = ledgers.report(rows), first_pass.ROUTINE
    monkeypatch.setattr(first_pass, "ROUTINE", frozenset())
    whole = ledgers.report(rows)
    assert (sifted.statistics, sifted.rotations) == (whole.statistics, whole.rotations)
    watched = {each for part in PARTS for each in part.WATCHES} | trial.Trial.WATCHES
    assert routine & watched == {"check_passed"}  # That one only if it is of a rule.
    fields = {field for each in routine for field in receipts.TYPES[each].__struct_fields__}
    assert not fields & {"token_usage", "cost_usd", "provider", "fork"}


def test_a_ledger_that_cannot_be_read_is_an_error_and_not_an_empty_report(tmp_path):
    with pytest.raises(IsADirectoryError):
        of_ledger(tmp_path, None)


def test_small_blocks_give_the_same_and_a_half_written_line_is_left_out(rows, tmp_path, monkeypatch):
    rows, told = [*rows, {"event_type": "dispatch_queued", "timestamp": 7}], []
    whole = ledgers.report(rows).statistics
    monkeypatch.setattr(reader, "_CHUNK_BYTES", 5000)
    ledgers.write(path := tmp_path / "receipts.ndjson", rows)
    with path.open("a") as file:
        file.write("junk\n" + json.dumps(rows[-2]))
    read = of_ledger(path, None, lambda done, size: told.append(done / size)).statistics
    assert (read, read.unreadable_receipts) == (whole, 1)
    assert (told == sorted(told), told[0] < 0.1, told[-1] > 0.9) == (True, True, True)
