"""What a dialog on the screen adds to a reading."""

from types import SimpleNamespace

import anyio

from vnxd.core.model.readings import Activity, Reading
from vnxd.daemon.screen_monitor import ScreenMonitor
from vnxd.host.masking import Secrets


def test_a_secret_is_masked_before_its_line_is_cut():
    secret = "s3cret-" * 5

    async def capture(*_, **__):
        return f"Run it?\n{'x' * 140} {secret}"

    agent = SimpleNamespace(read_screen=lambda _: SimpleNamespace(dialog=True))
    monitor = ScreenMonitor(
        SimpleNamespace(capture=capture), agent, bool, Secrets([{"API_KEY": secret}]).mask
    )
    pane = SimpleNamespace(id="%1", attended_at_utc=None)
    shown = anyio.run(monitor.complete, Reading(launch=1, activity=Activity.DIALOG), pane).obstacle.detail
    assert shown.startswith("Run it?")
    assert "s3cret" not in shown
