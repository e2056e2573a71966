"""The index gives what the ledger has, whatever has become of its file."""

import contextlib
import json
import os
import random
import shutil
import sqlite3
import stat
import subprocess
import sys
import time

import anyio
import pytest

from tests.support import ledgers
from tests.support.ledgers import NOW, append, queued
from tests.support.project import REPOSITORY
from vnxd.core import inputs
from vnxd.core import receipts as r
from vnxd.daemon.loop import Loop
from vnxd.host.paths import Home
from vnxd.ledger import index_file, index_writer, reader, store
from vnxd.ledger.index import Filter, Index

NAMES = [f"job-{number:03}" for number in range(200)]


@pytest.fixture
def path(tmp_path):
    """A ledger that has been indexed, and has grown by one dispatch since."""
    append(path := tmp_path / "receipts.ndjson", *(queued(name, "First") for name in NAMES[:-1]))
    assert listed(path) == NAMES[:-1]
    append(path, queued(NAMES[-1], "First"))
    return path


@pytest.fixture
def indexed(monkeypatch):
    """The lines that have been indexed."""
    seen, add = [], index_writer.add
    monkeypatch.setattr(index_writer, "add", lambda it, lines, at: seen.extend(lines) or add(it, lines, at))
    return seen


def file_of(path):
    return path.with_name(index_file.NAME)


def listed(path, **options):
    with Index(path, **options) as index:
        return [each.dispatch_id for each in index.summaries(Filter())]


def execute(path, sql):
    with contextlib.closing(sqlite3.connect(file_of(path), isolation_level=None)) as database:
        database.execute(sql)


def test_only_new_lines_are_read_and_the_file_is_private(path, indexed):
    path.touch()
    assert (listed(path), listed(path, thorough=True), len(indexed)) == (NAMES, NAMES, 1)
    assert stat.S_IMODE(file_of(path).stat().st_mode) == 0o600


def test_in_any_portions_it_has_each_dispatchs_receipts_and_state(tmp_path, monkeypatch):
    rows, path = ledgers.rows(world := ledgers.busy_fleet(15)), tmp_path / "receipts.ndjson"
    ledgers.write(path, rows)
    text, dice, at = path.read_bytes(), random.Random(1), 0
    monkeypatch.setattr(index_file, "CHUNK_BYTES", 9000)
    while at < len(text):  # It is cut in mid-line, as a reader can find it.
        path.write_bytes(text[: (at := at + dice.randrange(20_000))])
        index = Index(path)
    assert (len(index.summaries(Filter(["completed", "failed"]))), world.drained) == (15, True)
    for each in index.summaries(Filter()):
        own = [row for row in rows if row.get("dispatch_id") == each.dispatch_id]
        assert index.receipts(each.dispatch_id) == own
        assert f"dispatch_{each.state}" == next(row["event_type"] for row in own if row.get("final"))
        assert each.cost_usd == pytest.approx(sum(row.get("cost_usd") or 0 for row in own) or None)


def test_it_takes_every_kind_of_receipt_and_lines_that_are_none(tmp_path):
    path = tmp_path / "receipts.ndjson"
    junk = b'\0\0\n[]\n{"event_type":"new_kind","dispatch_id":"later"}\n{"event_type":1}\n' + b"[" * 9999
    path.write_bytes(junk + b"\n" + (REPOSITORY / "ledger/v1/every-event.ndjson").read_bytes())
    names = {row["dispatch_id"] for row in reader.everything(path) if "dispatch_id" in row}
    with Index(path) as index:
        assert all(index.receipts(name) for name in names)
        assert "later" in names - set(index.ids_beginning("", 1000))


def overwrite_pages(path):
    with file_of(path).open("r+b") as file:
        file.seek(5 * 4096)
        file.write(b"\xff" * 20_000)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: file_of(path).unlink(),
        lambda path: file_of(path).write_bytes(b""),
        lambda path: file_of(path).write_text("no database" * 100),
        lambda path: os.truncate(file_of(path), 10_000),
        overwrite_pages,
        lambda path: execute(path, "PRAGMA user_version = 1"),
        lambda path: execute(path, "DROP TABLE dispatches"),
        lambda path: execute(path, "DELETE FROM progress"),
        lambda path: execute(path, "UPDATE dispatches SET summary = x'7b'"),
    ],
)
def test_a_spoilt_index_is_made_again_for_good(path, indexed, spoil):
    spoil(path)
    assert listed(path) == NAMES
    indexed.clear()
    assert (listed(path), indexed) == (NAMES, [])


def test_a_directory_in_its_place_is_left_alone(path):
    file_of(path).unlink()
    file_of(path).mkdir()
    assert (listed(path), file_of(path).is_dir()) == (NAMES, True)


def test_it_follows_a_ledger_that_was_cut_replaced_or_removed(path, tmp_path):
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:5]))
    assert listed(path) == NAMES[:5]
    (other := tmp_path / "other").mkdir()
    append(other / path.name, *(queued(f"x{name}") for name in NAMES))
    shutil.copy(other / path.name, path)
    assert listed(path) == [f"x{name}" for name in NAMES]
    path.unlink()
    assert listed(path) == []


def test_it_follows_a_line_that_was_changed_in_place(path):
    with path.open("r+b") as file:
        file.write(path.read_bytes().replace(b"First", b"Other", 1))
    with Index(path) as index:
        assert index.summary(NAMES[0]).title == "Other"


def test_an_id_that_is_used_again_names_only_the_new_dispatch(tmp_path):
    path = tmp_path / "receipts.ndjson"
    rows = [{"event_type": "dispatch_queued", "dispatch_id": "job", "seq": seq} for seq in (1, 2)]
    ledgers.write(path, rows)
    assert Index(path).receipts("job") == rows[1:]


def test_ids_are_found_by_their_beginning_and_a_reviewer_does_not_make_its_author_ambiguous(path):
    spec = {"claim": "", "source": "", "title": "", "body_sha256": "", "priority": "P1"}
    review = r.ReviewOpened(dispatch_id="café.review-1", author_id="café", check="", commit="", **spec)
    append(path, queued("café"), review, queued("job-01"))
    found = Index(path).ids_beginning
    assert found("job-01", 3) == ["job-01", "job-010", "job-011"]
    assert (found("ca", 9), found("café.", 9)) == (["café"], ["café.review-1"])
    assert found("%", 9) == found("JOB", 9) == found("\udcff", 9) == []


def start_reader(path, *before):
    script = "import sys, pathlib; from vnxd.ledger import index, index_file; index_file.CHUNK_BYTES = 500\n"
    script += "print(index.Index(pathlib.Path(sys.argv[1])).count(index.Filter()))"
    return subprocess.Popen([*before, sys.executable, "-c", script, path], stdout=subprocess.PIPE)


@pytest.mark.parametrize("has_index", [True, False])
def test_a_read_only_home_is_read_to_its_end_and_left_as_it_is(path, has_index):
    if not has_index:
        file_of(path).unlink()
    before = {each: each.read_bytes() for each in path.parent.iterdir()}
    for each in (*before, path.parent):
        each.chmod(0o500)
    as_user = ("setpriv", "--bounding-set=-dac_override") if os.geteuid() == 0 else ()
    printed = start_reader(path, *as_user).communicate()[0]
    path.parent.chmod(0o700)
    assert (json.loads(printed), {each: each.read_bytes() for each in path.parent.iterdir()}) == (200, before)


def test_several_processes_build_it_at_once(path, indexed):
    file_of(path).unlink()
    readers = [start_reader(path) for _ in range(4)]
    assert [json.loads(each.communicate()[0]) for each in readers] == [200] * 4
    assert (listed(path, thorough=True), indexed) == (NAMES, [])


@pytest.mark.parametrize("lock", ["BEGIN", "BEGIN IMMEDIATE", "BEGIN EXCLUSIVE"])
def test_a_process_that_is_stopped_with_a_lock_holds_nobody_up(path, monkeypatch, lock):
    monkeypatch.setattr(index_file, "BUSY_SECONDS", 0.01)
    with contextlib.closing(sqlite3.connect(file_of(path), isolation_level=None)) as stopped:
        stopped.execute(lock)
        stopped.execute("SELECT * FROM progress").fetchall()
        assert listed(path) == NAMES


def test_the_daemons_loop_goes_on_while_a_look_up_waits_for_a_rebuild(path, monkeypatch):
    file_of(path).unlink()
    add, events, ledger = index_writer.add, [], store.Ledger(path, NOW)

    def slow_add(*arguments):
        events.append("rebuilding")
        deadline = time.monotonic() + 10
        while "stepped" not in events and time.monotonic() < deadline:
            time.sleep(0.001)
        add(*arguments)

    async def step(_, event):
        events.append("stepped" if isinstance(event, inputs.Tick) else event)

    async def main():
        world = ledgers.Scenario(1)
        world.state.fleet = ledger.fleet
        clock = type("Clock", (), {"now": None})
        async with anyio.create_task_group() as tasks:
            loop = Loop(Home(path.parent, path.parent), ledger, world.state, clock, None, tasks)
            tasks.start_soon(loop.consult, lambda archive: archive.look_up(NAMES[0]).state)
            while not events:
                await anyio.lowlevel.checkpoint()
            await loop.submit(inputs.Tick())

    monkeypatch.setattr(index_writer, "add", slow_add)
    monkeypatch.setattr(Loop, "_step", step)
    anyio.run(main)
    ledger.close()
    assert events == ["rebuilding", "stepped", "open"]
