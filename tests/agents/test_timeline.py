"""A wall clock that is set back changes nothing in the order of what an agent has written."""

import pytest

from tests.agents.test_claude import Witnesses
from vnxd.agents.transcripts import timeline
from vnxd.core.model.readings import Activity


class SetBack(Witnesses):
    """Its `now` is the wall clock, which the timeline reads too."""

    lost_seconds = 0.0

    def __init__(self, directory, monkeypatch):
        monkeypatch.setattr(timeline, "time", self)
        super().__init__(directory)

    def time(self):
        return self.now

    def monotonic(self):
        return self.now + self.lost_seconds

    def set_back(self, seconds):
        self.now -= seconds
        self.lost_seconds += seconds

    def read(self, after=0.0):
        self.now += after
        return self.watcher.poll(self.watcher._launch_dir.timeline.now())[-1]

    def turn(self, words, tokens, midway=lambda: None):
        self.hook("UserPromptSubmit", prompt="x")
        self.row("user", message={"content": "x"})
        assert self.read(after=5).activity is Activity.BUSY
        midway()
        self.answer(words, tokens)
        self.hook("Stop", last_assistant_message=words)
        self.hook("StatusLine", cost={"total_cost_usd": tokens / 1000})


@pytest.mark.parametrize("seconds", [3, 600, 86_400])
@pytest.mark.parametrize("restart", [False, True])
def test_turns_keep_their_order_when_the_clock_is_set_back(tmp_path, monkeypatch, seconds, restart):
    agent = SetBack(tmp_path, monkeypatch)
    for tokens, midway in ((1000, 0), (2000, seconds), (3000, 0)):
        agent.turn(f"after {tokens}", tokens, lambda by=midway: agent.set_back(by))
        if restart:
            agent.restart("one")
        reading = agent.read(after=0.1)
        assert (reading.activity, reading.context_tokens) == (Activity.IDLE, tokens)
        assert (reading.turn.message, reading.unreadable) == (f"after {tokens}", False)


def test_a_stamp_from_a_clock_that_is_ahead_is_not_put_in_the_future(tmp_path):
    line = timeline.Timeline(tmp_path / "timeline.json")
    stamps, began = timeline.Stamps(line), line.now()
    stamps.begin_reading()
    assert began <= stamps.place(began + 600) <= line.now()
