"""Gemini's title can say that it is ready while a turn is still to come."""

import pytest

from vnxd.agents.gemini.watcher import SILENT_END_SECONDS, UNBEGUN_SECONDS, GeminiSession
from vnxd.agents.live.capture import Capture
from vnxd.agents.transcripts.timeline import Timeline
from vnxd.core.model.readings import Activity

READY, WORKING = "◇  Ready", "✦  Working…"
QUEUED = "  Queued (press ↑ to edit):\n    Use staging.\n"


@pytest.fixture
def session(tmp_path):
    """A session that took its second prompt at 10."""
    made = GeminiSession("session", 1, False, Timeline(tmp_path / "timeline"))
    made.hear("BeforeAgent", 4, {"prompt": "First."})
    idle(made, 5, WORKING)
    made.hear("BeforeAgent", 10, {"prompt": "Second."})
    return made


def idle(session, at, title=READY, text=""):
    session.capture = Capture(at, title, text)
    return session.activity(at) is Activity.IDLE


@pytest.mark.parametrize(("title", "seconds"), [(WORKING, SILENT_END_SECONDS), (READY, UNBEGUN_SECONDS)])
def test_a_title_that_has_not_changed_since_the_prompt_is_believed_late(session, title, seconds):
    idle(session, 11, title)

    assert [idle(session, at) for at in (11, 11 + seconds - 1, 11 + seconds)] == [False, False, True]


def test_the_moment_before_a_queued_line_is_no_end(session):
    idle(session, 11, WORKING, QUEUED)
    session.hear("AfterAgent", 12, {})

    assert not any([idle(session, 13, READY, QUEUED), idle(session, 30, READY, QUEUED), idle(session, 31)])
    session.hear("BeforeAgent", 32, {"prompt": "Use staging."})
    session.hear("AfterAgent", 33, {})
    assert idle(session, 34)


def test_a_queued_line_that_was_taken_back_is_not_waited_for_long(session):
    idle(session, 11, WORKING, QUEUED)
    session.hear("AfterAgent", 12, {})

    assert [idle(session, at) for at in (13, 13 + SILENT_END_SECONDS)] == [False, True]


def test_output_that_quotes_the_heading_of_a_queued_line_does_not_delay_the_end(session):
    quoted = f"│ {QUEUED}"
    idle(session, 11, WORKING, quoted)
    session.hear("AfterAgent", 12, {})

    assert idle(session, 13, READY, quoted)
