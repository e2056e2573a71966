"""When a Gemini turn is over, if only the terminal's title says so."""

import pytest

from vnxd.agents.gemini.watcher import SILENT_END_SECONDS, UNBEGUN_SECONDS, GeminiSession
from vnxd.agents.live.capture import Capture
from vnxd.agents.transcripts.timeline import Timeline
from vnxd.core.model.readings import Activity

READY, WORKING = "◇  Ready", "✦  Working…"


@pytest.mark.parametrize(
    ("first_title", "seconds"), [(WORKING, SILENT_END_SECONDS), (READY, UNBEGUN_SECONDS)]
)
def test_a_title_that_has_not_changed_since_the_prompt_is_believed_late(tmp_path, first_title, seconds):
    session = GeminiSession("session", 1, False, Timeline(tmp_path / "timeline"))

    def activity(at, title=READY):
        session.capture = Capture(at, title)
        return session.activity(at)

    activity(5, WORKING)  # An earlier turn.
    session.hear("BeforeAgent", 10, {"prompt": "Go."})
    activity(11, first_title)
    activity(11)

    assert activity(11 + seconds - 1) is Activity.BUSY
    assert activity(11 + seconds) is Activity.IDLE
