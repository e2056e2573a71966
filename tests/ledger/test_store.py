import json
import os
import resource
import signal
from hashlib import sha256

import pytest

from tests.sim import seeds
from tests.support.ledgers import NOW, queued, stage
from tests.support.project import REPOSITORY
from vnxd.core import fold
from vnxd.core.errors import VnxdError
from vnxd.ledger import schema, store
from vnxd.ledger.reader import Reader
from vnxd.ledger.store import Ledger, LedgerDamaged


@pytest.fixture
def path(tmp_path):
    return tmp_path / "receipts.ndjson"


@pytest.fixture
def opened(path):
    ledgers = []

    def open_ledger(*receipts, **options):
        ledgers.append(Ledger(path, NOW, **options))
        stage(ledgers[-1], *receipts)
        ledgers[-1].flush()
        return ledgers[-1]

    yield open_ledger
    for ledger in ledgers:
        ledger.close()


@pytest.fixture
def five(opened, path):
    opened(*(queued(f"d{number}") for number in range(1, 6))).snapshot()
    return path.read_bytes().splitlines(keepends=True)


def test_each_line_holds_the_hash_of_the_line_before(five):
    rows = [json.loads(line) for line in five]
    assert [row["seq"] for row in rows] == [1, 2, 3, 4, 5]
    assert [row["prev_hash"] for row in rows] == [
        "0" * 64,
        *(sha256(line[:-1]).hexdigest() for line in five[:-1]),
    ]
    assert (rows[0]["v"], rows[0]["timestamp"], rows[0]["event_type"]) == (
        1,
        "2030-03-17T17:46:40.000Z",
        "dispatch_queued",
    )


def test_no_text_can_split_a_line_or_steer_a_terminal(opened, path):
    title = "é\n\r\x1b\x85\x9b\u2028\u2029"
    opened(queued("odd", title))
    text = path.read_text()
    assert len(text.splitlines()) == 1
    assert text[:-1].isprintable()
    assert json.loads(text)["title"] == title


DAMAGE = {
    "edited": (
        lambda lines: [*lines[:2], lines[2].replace(b"P1", b"P0"), *lines[3:]],
        4,
        "line 3, which was changed",
    ),
    "last edited": (
        lambda lines: [*lines[:4], lines[4].replace(b"P1", b"P0")],
        5,
        "not what the daemon wrote",
    ),
    "removed": (lambda lines: [*lines[:1], *lines[2:]], 2, "seq is 3, not 2"),
    "first removed": (lambda lines: lines[1:], 1, "seq is 2, not 1"),
    "swapped": (lambda lines: [lines[0], lines[2], lines[1], *lines[3:]], 2, "seq is 3"),
    "junk": (lambda lines: [*lines[:2], b"\xff junk\n", *lines[3:]], 3, "not a receipt"),
    "junk appended": (lambda lines: [*lines, b"junk\n"], 6, "not a receipt"),
    "cut in the middle": (
        lambda lines: [*lines[:2], lines[2][:40] + b"\n", *lines[3:]],
        3,
        "not a whole receipt",
    ),
    "truncated": (lambda lines: lines[:3], 4, "ends at receipt 3, but 5 were written"),
    "emptied": (lambda lines: [], 1, "ends at receipt 0"),
}


@pytest.mark.parametrize(("damage", "line", "problem"), DAMAGE.values(), ids=DAMAGE)
class TestDamage:
    def test_stops_the_start_and_names_the_line(self, five, path, damage, line, problem):
        path.write_bytes(damaged := b"".join(damage(five)))
        with pytest.raises(LedgerDamaged, match=f"(?s)line {line}: .*{problem}.*vnxd ledger accept"):
            Ledger(path, NOW)
        assert path.read_bytes() == damaged

    def test_can_be_accepted_without_changing_a_byte(self, five, path, opened, damage, line, problem):
        path.write_bytes(damaged := b"".join(damage(five)))
        opened(accept_damage=True)
        fleet = opened(queued("new")).fleet

        assert path.read_bytes().startswith(damaged)
        assert store.verify(path).damage == []
        assert {each.state for name, each in fleet.dispatches.items() if name != "new"} <= {"held"}
        assert fleet.dispatches["new"].seq > 6
        assert store.replay(path, NOW)[0] == fleet

    def test_is_noticed_by_the_running_daemon(self, five, path, opened, damage, line, problem):
        ledger = opened()
        path.write_bytes(damaged := b"".join(damage(five)))
        stage(ledger, queued("new"))
        with pytest.raises(LedgerDamaged, match=f"line {line}"):
            ledger.flush()
        assert path.read_bytes() == damaged


def test_a_deleted_ledger_is_never_taken_for_an_empty_one(five, path):
    path.unlink()
    with pytest.raises(LedgerDamaged, match="5 were written"):
        Ledger(path, NOW)


def test_a_ledger_replaced_by_a_true_copy_is_written_on(five, path, opened):
    ledger = opened()
    path.with_name("copy").write_bytes(path.read_bytes())
    path.with_name("copy").replace(path)
    stage(ledger, queued("new"))
    ledger.flush()
    assert store.verify(path).position.seq == 6


POWER_CUTS = {
    "only zeros": lambda line: bytes(4096),
    "more zeros than a line may have": lambda line: bytes(2**21),
    "a beginning, then zeros": lambda line: line[:60] + bytes(300),
    "zeros within the opening": lambda line: line[:3] + bytes(300),
    "a zero for the newline": lambda line: line[:-1] + bytes(1),
    "zeros, then the line's end": lambda line: bytes(60) + line[60:],
    "a hole, then more of the same write": lambda line: line[:60] + bytes(9) + line[69:] + b'{"v":1,"seq":6',
}


@pytest.mark.parametrize("leaves", POWER_CUTS.values(), ids=POWER_CUTS)
def test_zeros_past_the_last_synced_receipt_are_a_torn_tail_and_zeros_before_it_are_damage(
    five, path, leaves
):
    synced, tail = b"".join(five[:4]), leaves(five[4])
    path.write_bytes(synced + tail)
    with pytest.raises(store.LedgerDamaged, match="ends at receipt 4, but 5 were written"):
        Ledger(path, NOW)

    path.with_name("head.json").write_bytes(bytes(256))
    for _ in range(2):
        ledger = Ledger(path, NOW)
        ledger.flush()
        ledger.close()
        assert list(ledger.fleet.dispatches) == ["d1", "d2", "d3", "d4"]
        assert store.verify(path).damage == []
    assert path.read_bytes().startswith(synced + tail)
    repair = json.loads(path.read_bytes().splitlines()[-1])
    assert (repair["event_type"], repair["seq"]) == ("ledger_repaired", 5)


def test_zeros_with_a_receipt_after_them_are_damage(five, path):
    path.with_name("head.json").unlink()
    path.write_bytes(b"".join([*five[:3], bytes(len(five[3]) - 1) + b"\n", five[4]]))
    with pytest.raises(store.LedgerDamaged, match="line 4"):
        Ledger(path, NOW)


def test_a_write_torn_at_any_byte_is_closed_off_and_so_is_a_torn_repair(five, path):
    def reopen():
        path.with_name("head.json").write_bytes(b"")
        ledger = Ledger(path, NOW)
        ledger.flush()
        ledger.close()
        assert store.verify(path).damage == []
        return ledger.fleet

    whole = b"".join(five[:4])
    for cut in range(1, len(five[4])):
        path.write_bytes(whole + five[4][:cut])
        assert ("d5" in reopen().dispatches) == (cut == len(five[4]) - 1)
        *_, fragment, repair = path.read_bytes().splitlines()
        assert fragment == five[4][:cut]
        assert json.loads(repair)["event_type"] == "ledger_repaired"
        assert json.loads(repair)["prev_hash"] == sha256(fragment).hexdigest()
    path.write_bytes(torn := whole + five[4][:50])
    reopen()
    repaired = path.read_bytes()
    for cut in range(len(torn), len(repaired), 7):
        path.write_bytes(repaired[:cut])
        assert list(reopen().dispatches) == ["d1", "d2", "d3", "d4"]


def test_a_write_that_ran_out_of_room_is_finished_when_there_is_some(five, path, opened):
    ledger = opened()
    stage(ledger, queued("new"))
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (path.stat().st_size + 30, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            ledger.flush()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    ledger.flush()
    walk = store.verify(path)
    assert (walk.damage, walk.torn, walk.position.line) == ([], [], 6)


@pytest.mark.parametrize("seed", range(3))
def test_a_snapshot_and_its_tail_give_the_same_state_as_the_whole_ledger(path, opened, seed, monkeypatch):
    with seeds.build(seed) as world:
        world.run(600)
    ledger = opened()
    for number, (at, receipt) in enumerate(world.ledger):
        stage(ledger, receipt, at=round(at))
        ledger.flush()
        if number == len(world.ledger) - 5:
            ledger.snapshot()
    applied = []
    monkeypatch.setattr(fold, "apply", lambda *call, apply=fold.apply: (applied.append(call), apply(*call)))

    assert store.replay(path, NOW)[0] == ledger.fleet
    assert len(applied) == 4
    snapshot = path.with_name("snapshot")
    snapshot.write_bytes(snapshot.read_bytes().replace(b'"paused":false', b'"paused":true '))
    assert store.replay(path, NOW)[0] == ledger.fleet
    assert len(applied) == 4 + len(world.ledger)


def test_unknown_types_and_fields_are_passed_over_but_a_later_format_is_refused(five, path):
    def append(**fields):
        last = path.read_bytes().splitlines()[-1]
        row = json.loads(five[0]) | {
            "seq": json.loads(last)["seq"] + 1,
            "prev_hash": sha256(last).hexdigest(),
        }
        with path.open("a") as file:
            file.write(json.dumps(row | fields) + "\n")

    append(event_type="from_the_future")
    append(dispatch_id="d6", colour="blue")
    fleet, walk = store.replay(path, NOW)
    assert (walk.damage, fleet.seq, fleet.dispatches["d6"].seq) == ([], 7, 7)
    append(v=2)
    with pytest.raises(VnxdError, match="upgrade vnxd"):
        store.replay(path, NOW)


def test_a_reader_looks_back_and_follows_without_gap_or_overlap(five, path):
    os.truncate(path, path.stat().st_size - 10)
    reader = Reader(path)
    assert list(reader.new()) == []
    with path.open("ab") as file:
        file.write(five[4][-10:] + b"junk\n")
    assert [row["seq"] for _, row in reader.backwards()] == [4, 3, 2, 1]
    assert [row["seq"] for _, row in reader.new()] == [5]


def test_the_published_schema_is_the_generated_one():
    assert (REPOSITORY / "ledger/receipt.schema.json").read_text() == schema.render(), "run `make schema`"
