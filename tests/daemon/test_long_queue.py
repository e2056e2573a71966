"""What concerns all of a long queue is done in a forked copy or in several steps, while the loop goes on."""

import json
import os
from unittest import mock

import anyio
import msgspec
import pytest

from tests.daemon.test_loop import STARTED, running
from vnxd.core import inputs, status
from vnxd.core import receipts as r
from vnxd.core.model.actor import PERSON
from vnxd.core.model.fleet import LARGE
from vnxd.daemon import retry_request
from vnxd.host import forked, lock
from vnxd.host.paths import Home
from vnxd.host.replies import Retried
from vnxd.host.requests import Retry
from vnxd.ledger import checkpoints, store


def arrival(count):
    fields = {"source": "", "title": "", "body_sha256": "", "priority": "P1"}
    return inputs.Arrived(
        tuple(r.DispatchQueued(dispatch_id=f"d{it}", claim=str(it), **fields) for it in range(count))
    )


def with_queue(directory, count, act):
    async def main():
        async with running(directory) as (loop, ledger):
            await loop.submit(STARTED)
            await loop.submit(arrival(count))
            await act(loop, ledger)

    anyio.run(main)


@pytest.mark.parametrize(("count", "on_the_loop"), [(LARGE, LARGE), (LARGE + 1, 0)])
def test_the_loop_builds_no_status_of_a_long_queue(tmp_path, count, on_the_loop):
    with mock.patch.object(status, "_queue_entry", wraps=status._queue_entry) as built:
        with_queue(tmp_path, count, lambda loop, _: loop.save_status())
    saved = json.loads(Home(tmp_path, tmp_path).last_status.read_text())
    assert built.call_count == on_the_loop
    assert [each["dispatch_id"] for each in saved["queue"]] == [f"d{it}" for it in range(count)]
    assert saved["daemon"]["pid"] == os.getpid()


def test_steps_go_on_during_a_read_and_those_who_ask_meanwhile_share_one_later_copy(tmp_path):
    answers = []
    os.mkfifo(gate := tmp_path / "gate")

    async def act(loop, _):
        def work():
            if not loop.state.fleet.paused:
                gate.read_bytes()
            return msgspec.json.encode([os.getpid(), loop.state.fleet.paused])

        async def ask():
            answers.append(json.loads(await loop.read(work)))

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(ask)
            async with await anyio.open_file(gate, "wb"):
                await loop.submit(inputs.Command("pause", None))
                for _ in range(3):
                    tasks.start_soon(ask)
                await anyio.wait_all_tasks_blocked()

    with_queue(tmp_path, LARGE + 1, act)
    assert [paused for _, paused in answers] == [False, True, True, True]
    assert len({pid for pid, _ in answers}) == 2


def test_the_snapshot_of_a_long_queue_is_written_by_a_copy(tmp_path):
    with mock.patch.object(checkpoints, "write_snapshot", wraps=checkpoints.write_snapshot) as written:
        with_queue(tmp_path, store.SNAPSHOT_EVERY, lambda loop, _: loop.recorded())
    assert written.call_count == 0
    snapshot = checkpoints.read_snapshot(Home(tmp_path, tmp_path).ledger)
    assert len(snapshot.fleet.dispatches) == store.SNAPSHOT_EVERY


def test_a_retry_just_after_a_cancel_brings_back_the_whole_of_a_long_chain(tmp_path):
    home, (first, *rest) = Home(tmp_path, tmp_path), arrival(200).files
    chain = [
        msgspec.structs.replace(
            each, predecessors=(r.Predecessor(name=name, dispatch_id=name, state="open"),)
        )
        for each, name in zip(rest, (f"d{it}" for it in range(199)), strict=True)
    ]
    home.instruction("d0").parent.mkdir(parents=True)
    home.instruction("d0").write_text("Go.")

    async def act(loop, _):
        await loop.submit(inputs.Arrived((first, *chain)))
        await loop.submit(inputs.Command("cancel", "d0"))
        assert loop.state.fleet.doomed
        reply = await retry_request.answer(home, loop, Retry("d0"), PERSON)
        assert reply == Retried(None, [f"d{it}" for it in range(200)])

    with_queue(tmp_path, 0, act)


def test_a_copy_does_not_keep_the_daemons_lock(tmp_path):
    home = Home(tmp_path, tmp_path)
    os.mkfifo(gate := tmp_path / "gate")
    with lock.exclusive(home):
        result = forked.start(gate.read_bytes)
    with gate.open("wb"):
        holder = lock.holder(home)
    assert (holder, result()) == (None, b"")


def test_a_copy_that_fails_gives_no_answer(capfd):
    with pytest.raises(ChildProcessError):
        forked.start(lambda: 1 / 0)()
    assert "ZeroDivisionError" in capfd.readouterr().err


def test_a_stream_that_breaks_off_is_not_taken_for_a_whole_one(capfd):
    stream = forked.stream(lambda: (1 / each for each in (2, 1, 0)))
    assert (next(stream), next(stream)) == (0.5, 1)
    with pytest.raises(ChildProcessError):
        next(stream)
    assert "ZeroDivisionError" in capfd.readouterr().err
