"""The daemon's time."""

import time
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from vnxd.daemon.clock import Clock


@pytest.fixture
def berlin(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Europe/Berlin")
        time.tzset()
        yield ZoneInfo("Europe/Berlin")
    time.tzset()


@pytest.mark.parametrize("day", ["2026-03-28", "2026-03-29", "2026-03-30", "2026-10-25", "2026-10-26"])
@pytest.mark.parametrize("hour", ["04:00", "23:30"])
def test_the_local_day_runs_from_midnight_to_midnight_when_the_clocks_change(berlin, monkeypatch, day, hour):
    midnight = datetime.fromisoformat(day).replace(tzinfo=berlin)
    moment = datetime.fromisoformat(f"{day} {hour}").replace(tzinfo=berlin)
    monkeypatch.setattr(time, "time", moment.timestamp)

    now = Clock().now()

    assert now.midnight == midnight.timestamp()
    assert now.next_midnight == (midnight + timedelta(days=1)).timestamp()
