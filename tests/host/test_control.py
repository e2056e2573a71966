import json
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from vnxd.host import control, lock, paths


@pytest.fixture
def unheard(home):
    """A control socket that is bound, but on which nothing listens."""
    paths.make_private(home.sockets)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.settimeout(10)
        listener.bind(str(home.control_socket))
        yield listener
    home.control_socket.unlink()


def answer(listener):
    with listener.accept()[0] as connection, connection.makefile("rb") as requests:
        connection.sendall(requests.readline())


def test_a_socket_that_is_being_made_again_is_waited_for_until_it_listens(home, unheard, monkeypatch):
    home.last_status.write_text(json.dumps({"daemon": {"pid": os.getpid()}}))
    with lock.exclusive(home), ThreadPoolExecutor() as daemon:

        def listen_meanwhile(_):
            unheard.listen()
            daemon.submit(answer, unheard)

        monkeypatch.setattr(control, "time", SimpleNamespace(monotonic=lambda: 0, sleep=listen_meanwhile))
        assert control.ask(home, "pause")["verb"] == "pause"


@pytest.mark.usefixtures("unheard")
def test_a_dead_daemons_socket_is_not_waited_for_even_while_another_starts(home, monkeypatch):
    home.last_status.write_text(json.dumps({"daemon": {"pid": os.getpid() + 1}}))
    clock = SimpleNamespace(monotonic=lambda: 0, sleep=lambda _: pytest.fail("it waited"))
    monkeypatch.setattr(control, "time", clock)
    with pytest.raises(control.NotRunning):
        control.ask(home, "pause")
    with lock.exclusive(home), pytest.raises(control.NotRunning):
        control.ask(home, "pause")
