"""The daemon's loop: no caller can cancel a step or swallow its exception, and deadlines are kept."""

import contextlib
import threading
from types import SimpleNamespace

import anyio
import pytest

from vnxd.core import inputs
from vnxd.core.effects import Launch
from vnxd.core.model.state import State
from vnxd.daemon.clock import Clock
from vnxd.daemon.loop import Loop
from vnxd.host.paths import Home
from vnxd.ledger.store import Ledger
from vnxd.settings import Settings

STARTED = inputs.Started(1, "test")


@contextlib.asynccontextmanager
async def running(directory, notify=lambda message: None):
    home, clock = Home(directory, directory), Clock()
    home.ledger.parent.mkdir()
    with contextlib.closing(Ledger(home.ledger, clock.now().utc)) as ledger:
        state = State(fleet=ledger.fleet, policy=Settings().policy(home.handovers))
        async with anyio.create_task_group() as tasks:
            yield Loop(home, ledger, state, clock, SimpleNamespace(send=notify), tasks), ledger


@pytest.mark.parametrize(
    "ask", [lambda loop: loop.submit(STARTED), lambda loop: loop.consult(lambda _: STARTED)]
)
def test_a_caller_cancelled_during_the_write_leaves_the_step_whole(tmp_path, ask):
    performed, left = [], threading.Event()

    async def main():
        async with running(tmp_path) as (loop, ledger):
            loop.perform, flush, scope = performed.append, ledger.flush, anyio.CancelScope()

            def cancel_and_flush():
                ledger.flush = flush
                anyio.from_thread.run_sync(scope.cancel)
                assert left.wait(10)
                flush()

            ledger.flush = cancel_and_flush
            with scope:
                await ask(loop)
            assert scope.cancelled_caught
            left.set()
        assert b"terminal_launched" in ledger.path.read_bytes()

    anyio.run(main)
    assert any(isinstance(each, Launch) for each in performed)


def test_an_exception_in_the_core_stops_the_daemon_though_the_caller_catches_everything(tmp_path):
    async def main():
        async with running(tmp_path) as (loop, _):
            with contextlib.suppress(Exception):
                await loop.submit("no input")

    with pytest.raises(ExceptionGroup) as raised:
        anyio.run(main)
    assert raised.group_contains(AssertionError)


def test_a_resting_loop_still_keeps_a_deadline_that_an_input_sets(tmp_path, monkeypatch):
    monkeypatch.setattr("vnxd.daemon.loop.RESTING_TICK_SECONDS", 3600)
    monkeypatch.setattr("vnxd.daemon.loop.TICK_SECONDS", 0.01)
    deadlines = []

    async def main():
        ticked, kept = anyio.Event(), anyio.Event()

        def step(state, event, now):
            if event is STARTED:
                deadlines.append(now.steady + 0.2)
            elif deadlines and now.steady >= deadlines[0]:
                kept.set()
            wake_at = deadlines[0] if deadlines and not kept.is_set() else None
            return SimpleNamespace(receipts=[], effects=[], now=now, wake_at=wake_at)

        monkeypatch.setattr("vnxd.daemon.loop.step", step)
        async with running(tmp_path, lambda _: ticked.set()) as (loop, _), anyio.create_task_group() as tasks:
            await loop.save_status()
            tasks.start_soon(loop.keep_time)
            await ticked.wait()
            await anyio.wait_all_tasks_blocked()
            await loop.submit(STARTED)
            with anyio.move_on_after(30):
                await kept.wait()
            tasks.cancel_scope.cancel()
        return kept.is_set()

    assert anyio.run(main)
