"""A caller can neither cancel a step of the daemon's loop nor swallow its exception."""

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
async def running(directory):
    home, clock = Home(directory, directory), Clock()
    home.ledger.parent.mkdir()
    with contextlib.closing(Ledger(home.ledger, clock.now().utc)) as ledger:
        state = State(fleet=ledger.fleet, policy=Settings().policy(home.handovers))
        async with anyio.create_task_group() as tasks:
            yield Loop(home, ledger, state, clock, SimpleNamespace(), tasks), ledger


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
