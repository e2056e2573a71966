"""A prompt that has left Codex's box is given again only if Codex says that it could not start that turn."""

from unittest.mock import AsyncMock, Mock

import anyio
import pytest

from vnxd.agents.codex import screen
from vnxd.core.model.readings import Activity, Reading
from vnxd.daemon.prompt_sender import PromptSender

FAILED = """\
■ Failed to start turn: the selected permission profile cannot be safely represented by the legacy app-server
sandbox policy; select a named or legacy-compatible permission profile

• Queued follow-up inputs
  ↳ [vnxd #5: dispatch serve]
    Carry out the task below.
    …
    shift+← edit last queued message
"""
BOX = """

› \x1b[2mAsk Codex to do anything\x1b[0m

  01a2d79f-348a-7e13-bee4-3490fb7ea8c4 · Ready · GPT-6.3-Astra default · /project
  ← for agents · ? for shortcuts
"""


@pytest.mark.parametrize(
    ("above", "result"),
    [
        (f"  [vnxd: end of #5]\n\n{FAILED}", "unresponsive"),
        (f"  [vnxd: end of #4]\n\n{FAILED}", "gone"),
        (f"  [vnxd: end of #5]\n\n• Ran cat notes\n{FAILED}", "gone"),
        ("  [vnxd: end of #5]\n", "gone"),
    ],
    ids=["this prompt", "an earlier prompt", "after some work", "no error"],
)
def test_only_an_error_right_under_the_prompt_shows_that_it_has_not_run(above, result):
    process = AsyncMock(typing=anyio.Lock(), scrub=str, ring=Mock(), locate=Mock())
    process.reading, process.spec = Reading(launch=1, activity=Activity.IDLE), Mock(headless=False)
    process.launch_dir = Mock(is_full=bool)
    process.closed, process.watcher = Mock(is_set=bool), Mock(in_dialog=bool)
    process.tmux.panes.return_value, process.tmux.capture.return_value = {}, above
    process.screen_monitor = AsyncMock(forget=Mock())
    process.screen_monitor.person_in_the_way.return_value = None
    process.screen_monitor.screen.return_value = screen.read(above + BOX)

    delivered = anyio.run(PromptSender(process, Mock(ref=5, may_paste=False), Mock()).deliver)

    assert delivered.result == result
    process.tmux.paste.assert_not_called()
