"""A command or a signal that meets trouble does not take the daemon down."""

import errno
from types import SimpleNamespace

import anyio
import pytest

from vnxd.core.errors import VnxdError
from vnxd.core.model.actor import PERSON
from vnxd.core.model.fleet import Fleet
from vnxd.core.model.state import State
from vnxd.daemon import control, main
from vnxd.settings import Settings


def test_an_error_of_the_system_refuses_the_command(home):
    async def fail(*_, **__):
        raise OSError(errno.EMFILE, "Too many open files")

    async def not_shared(*_):
        return None

    state = State(fleet=Fleet(), policy=Settings().policy(home.handovers))
    loop = SimpleNamespace(state=state, write_error=None, recorded=fail)
    handler = control.Handler(home, loop, None, SimpleNamespace(steer=not_shared), None, None)
    reply = anyio.run(handler.answer, b'{"verb": "retry", "target": "a"}', PERSON)
    assert "cannot retry: [Errno 24] Too many open files" in reply.refusal


@pytest.fixture
def stop(monkeypatch):
    """Signal a daemon whose loop takes the stop only after it has been looked at three times."""
    monkeypatch.setattr(main, "STOP_SECONDS", 0)

    async def run(write_error):
        looks, free = [], anyio.Event()

        class BusyLoop:
            async def submit(self, _):
                await free.wait()

            @property
            def write_error(self):
                looks.append(write_error)
                if len(looks) == 3:
                    free.set()
                return write_error

        (daemon := object.__new__(main.Daemon))._loop = BusyLoop()
        await daemon._stop()
        return len(looks)

    return lambda write_error: anyio.run(run, write_error)


def test_a_signal_waits_for_a_busy_loop_but_not_for_a_ledger_that_cannot_be_written(stop):
    assert stop(None) >= 3
    with pytest.raises(ExceptionGroup) as raised:
        stop("the disk is full")
    assert raised.group_contains(VnxdError, match="cannot be written")
