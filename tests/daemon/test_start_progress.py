"""A start that has the whole ledger to read says how far it has got."""

import os
import time
from types import SimpleNamespace

import pytest

from tests.daemon.test_long_queue import with_queue
from vnxd.client.status import get_status
from vnxd.daemon import start_progress
from vnxd.host import control, lock
from vnxd.host.paths import Home
from vnxd.ledger.store import Ledger
from vnxd.ui import health


def test_status_and_systemd_hear_of_a_start_without_a_snapshot(tmp_path, monkeypatch):
    monkeypatch.setattr(start_progress, "INTERVAL_SECONDS", 0)
    home, heard = Home(tmp_path, tmp_path), []
    with_queue(tmp_path, 2500, lambda loop, _: loop.recorded())
    home.ledger.with_name("snapshot").unlink()
    notifier = SimpleNamespace(send=lambda *sent: heard.append((sent, get_status(home))))

    with lock.exclusive(home):
        Ledger(
            home.ledger, time.time(), progress=start_progress.StartProgress(home, notifier).advance
        ).close()
        with pytest.raises(control.NotRunning, match="vnxd is starting"):
            control.ask(home, "pause")

    assert [status.daemon.starting_pct for _, status in heard] == pytest.approx([38, 77, 100], abs=1)
    for sent, status in heard:
        pct = status.daemon.starting_pct
        assert sent == (f"STATUS=Reading the ledger: {pct}%", "EXTEND_TIMEOUT_USEC=120000000")
        assert health.verdict(status).plain == f"! vnxd is starting, and has read {pct}% of its ledger"
        assert status.daemon.pid == os.getpid()
    assert "not running" in health.verdict(get_status(home)).plain, "its note outlives a killed start"
