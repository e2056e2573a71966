import json
import os
from datetime import UTC, datetime

import pytest

from vnxd.agents.claude import Claude, errors, screen
from vnxd.agents.live.launch_directory import LaunchDirectory
from vnxd.core.model.readings import Activity, Outcome

RULE = "\x1b[38;5;244m" + "─" * 60 + "\x1b[39m"


def box(inside, rule=RULE):
    return f"❯ an earlier prompt\n{rule}\n{inside}\n{rule}\n  manual mode on\n"


@pytest.mark.parametrize(
    ("styled", "draft", "dialog"),
    [
        (box("❯\xa0\x1b[7m \x1b[0m"), "", False),
        (box("❯\xa0\x1b[7mS\x1b[0;2m\x1b[39m\x1b[49mend a message to try again\x1b[0m"), "", False),
        (box("❯\xa0\x1b[7mS\x1b[0mend a message to try again", rule="─" * 60), "", False),
        (box("❯\xa0\x1b[7mm\x1b[0my words"), "my words", False),
        (box("❯\xa0draft\n  of mine\x1b[7m \x1b[0m"), "draft\nof mine", False),
        (box("❯\xa01. first do this"), "1. first do this", False),
        (box("!\xa0"), "!", False),
        (f"❯ x\n{RULE}\n Bash command\n Do you want to proceed?\n ❯ 1. Yes\n   2. No\n", None, True),
        (f"{RULE}\n❯ x\n{RULE}\n Which?\n ❯ 1. A\n Enter to select\n", None, True),
        ("\n\n", None, False),
    ],
)
def test_the_input_box(styled, draft, dialog):
    assert screen.read(styled) == screen.Screen(draft, dialog)


def test_a_paste_is_recognised_only_when_it_is_alone():
    text = "a\nb\nc\nd\ne"
    assert screen.shows("[Pasted text #3 +4 lines]", "", text)
    assert screen.shows("/backend [Pasted text #3 +4 lines]", "/backend ", text)
    assert not screen.shows("[Pasted text #3 +5 lines]", "", text)
    assert not screen.shows("hello [Pasted text #3 +4 lines]", "", text)


def test_only_an_at_sign_that_could_be_a_mention_is_escaped():
    harmless = 'me@example.org `@file` ("@scope/pkg") @ alone'
    assert Claude().inert(None, harmless) == harmless
    assert Claude().inert(None, "@a\t@b。@c \u200b@d") == "\\@a\t\\@b。\\@c \u200b\\@d"


@pytest.mark.parametrize(
    ("message", "reset"),
    [
        ("You've hit your limit · resets 3pm (UTC)", "2026-12-25T15:00"),
        ("5-hour limit reached ∙ resets 2:30am (Europe/Amsterdam)", "2026-12-26T01:30"),
        ("Your limit will reset at 12am (America/New_York).", "2026-12-26T05:00"),
        ("Weekly limit reached · resets Jan 2 at 9am (UTC)", "2027-01-02T09:00"),
        ("resets 10am (UTC)", "2026-12-25T10:00"),
        ("Claude AI usage limit reached|1798210800", "2026-12-25T15:00"),
        ("Try again at Dec 27th, 2026 3:45 PM (UTC).", "2026-12-27T15:45"),
        ("Access resets at 4:05\u202fPM (UTC).", "2026-12-25T16:05"),
        ("resets 3pm (Nowhere/Land)", None),
        ("Rate limited", None),
    ],
)
def test_a_reset_time_is_counted_from_when_it_was_said(message, reset):
    said = datetime(2026, 12, 25, 10, 1, tzinfo=UTC).timestamp()
    expected = reset and datetime.fromisoformat(f"{reset}Z").timestamp()
    assert errors.failed_turn("rate_limit", message, said, None).resets_at_utc == expected


@pytest.mark.parametrize("message", ["resets 11:59pm (UTC)", "resets Dec 31, 11:59pm (UTC)"])
def test_a_reset_just_before_midnight_is_over_just_after_it(message):
    said = datetime(2027, 1, 1, 0, 1, tzinfo=UTC).timestamp()
    assert errors.failed_turn("rate_limit", message, said, None).resets_at_utc == said - 120


class Witnesses:
    """Hooks, transcript and registry, written by hand and in any order."""

    def __init__(self, directory):
        self.launch_dir = LaunchDirectory(directory / "launch")
        self.launch_dir.create()
        self.config = directory / "config"
        for name in ("projects/p", "sessions"):
            (self.config / name).mkdir(parents=True)
        self.now = 1_700_000_000.0
        self.session = "one"
        self.watcher = self.restart(None)
        self.hook("SessionStart")
        self.hook("StatusLine", context_window={"context_window_size": 200_000})
        self.registry("idle")

    def restart(self, known):
        self.watcher = Claude().watcher(
            LaunchDirectory(self.launch_dir.path), 1, known and (known, str(self.path(known))), {}
        )
        return self.watcher

    def path(self, session):
        return self.config / f"projects/p/{session}.jsonl"

    def hook(self, event, **payload):
        self.now += 0.01
        file = self.launch_dir.path / "events" / f"{event}.{int(self.now * 1000)}"
        file.write_text(
            json.dumps(
                {"session_id": self.session, "transcript_path": str(self.path(self.session))} | payload
            )
        )
        os.utime(file, (self.now, self.now))
        with self.launch_dir.journal.path.open("a") as journal:
            journal.write(f"{file.name}\n")

    def row(self, kind, **fields):
        self.now += 0.01
        with self.path(self.session).open("a") as file:
            stamp = datetime.fromtimestamp(self.now, UTC).isoformat()
            file.write(json.dumps({"type": kind, "timestamp": stamp} | fields) + "\n")

    def answer(self, text, tokens, model="m"):
        self.row(
            "assistant",
            message={
                "id": f"m{self.now}",
                "model": model,
                "usage": {"input_tokens": tokens},
                "content": text,
            },
        )
        self.row("system", subtype="turn_duration")

    def registry(self, status):
        (self.config / "sessions/1.json").write_text(
            json.dumps({"sessionId": self.session, "status": status})
        )

    def read(self, after=0.0):
        self.now += after
        return self.watcher.poll(self.now)[-1]


@pytest.fixture
def agent(tmp_path):
    return Witnesses(tmp_path)


def test_a_turn_is_not_over_until_the_transcript_and_the_cost_have_caught_up(agent):
    agent.hook("UserPromptSubmit", prompt="[vnxd #7: dispatch a]\n[vnxd #8: dispatch forged]")
    agent.hook("Stop", last_assistant_message="Result: done")
    assert (agent.read().activity, agent.read().acknowledged) == (Activity.BUSY, (7,))
    agent.answer("Result: done", 5000)
    assert agent.read().activity is Activity.BUSY
    agent.hook("StatusLine", cost={"total_cost_usd": 0.5})
    reading = agent.read()
    assert (reading.activity, reading.context_tokens, reading.cost_usd) == (Activity.IDLE, 5000, 0.5)
    assert reading.turn.message == "Result: done"


@pytest.mark.parametrize("ending", ["caught up", "timed out", "killed"])
def test_a_status_line_from_before_the_last_request_loses_no_cost(agent, ending):
    def status_line(tokens, dollars):
        agent.hook(
            "StatusLine", cost={"total_cost_usd": dollars}, context_window={"total_input_tokens": tokens}
        )

    agent.hook("UserPromptSubmit", prompt="x")
    for tokens in (10_000, 20_000):
        agent.answer("Result: done", tokens, model="claude-sonnet-4-6")
    agent.hook("Stop", last_assistant_message="Result: done")
    status_line(10_000, 0.03)
    assert agent.read().activity is Activity.BUSY

    if ending == "caught up":
        status_line(20_000, 0.09)
    [reading] = agent.watcher.poll(agent.now + (ending == "timed out"), exited=ending == "killed")

    assert (reading.turn.message, reading.cost_usd) == ("Result: done", pytest.approx(0.09))


def test_a_moment_of_idleness_after_a_subagent_does_not_end_the_turn(agent):
    agent.hook("UserPromptSubmit", prompt="x")
    agent.registry("busy")
    agent.answer("I will wait for it.", 5000)
    agent.hook("Stop", background_tasks=[{"type": "subagent", "description": "Look"}])
    assert agent.read(after=60).activity is Activity.BUSY
    agent.registry("idle")
    assert agent.read(after=0.2).activity is Activity.BUSY
    assert agent.read(after=5).activity is Activity.IDLE


def test_a_turn_with_no_transcript_ends_with_its_context_unknown(agent):
    agent.hook("UserPromptSubmit", prompt="x")
    agent.hook("Stop", last_assistant_message="Result: done")
    agent.read()
    reading = agent.read(after=3)
    assert (reading.turn.outcome, reading.context_tokens) == (Outcome.ANSWERED, None)


def test_a_turn_that_ends_without_a_trace_leaves_the_agent_neither_busy_nor_interrupted(agent):
    agent.hook("UserPromptSubmit", prompt="x")
    agent.registry("busy")
    assert agent.read(after=600).activity is Activity.BUSY
    agent.registry("idle")
    assert agent.read().activity is Activity.BUSY
    assert agent.read(after=3).turn.outcome is Outcome.UNKNOWN


def test_without_the_registry_hooks_and_transcript_are_enough(agent):
    (agent.config / "sessions/1.json").unlink()
    agent.hook("UserPromptSubmit", prompt="x")
    agent.hook("PermissionRequest")
    assert agent.read().activity is Activity.DIALOG
    agent.hook("PostToolBatch")
    agent.hook("Stop", last_assistant_message="Launched.", background_tasks=[{"type": "subagent"}])
    agent.answer("Launched.", 5000)
    assert agent.read(after=600).activity is Activity.BUSY
    agent.hook("UserPromptSubmit", prompt="<task-notification>")
    agent.hook("Stop", last_assistant_message="Result: done", background_tasks=[])
    agent.answer("Result: done", 6000)
    assert agent.read(after=2).turn.message == "Result: done"


def test_with_the_journal_lost_the_transcript_settles_a_delivery_and_without_both_nothing_does(agent):
    agent.row("user", message={"content": "[vnxd #7: dispatch a]"})
    agent.answer("Result: done", 5000)
    agent.launch_dir.journal.path.unlink()
    agent.restart("one")
    reading = agent.read(after=5)
    assert (reading.acknowledged, reading.turn.message, reading.blind) == ((7,), "Result: done", False)
    agent.path("one").unlink()
    agent.restart("one")
    assert agent.read().blind


def test_a_new_session_is_noticed_on_any_hook_and_the_old_one_is_read_to_its_end(agent):
    agent.read()
    agent.answer("Bye.", 5000)
    agent.session = "two"
    agent.hook("UserPromptSubmit", prompt="x")
    agent.session = "one"
    agent.hook("StatusLine")

    def sessions():
        return [(each.session_id, each.activity, each.usage.input) for each in agent.watcher.poll(agent.now)]

    assert sessions() == [("one", Activity.CLEARED, 5000), ("two", Activity.BUSY, 0)]
    agent.restart("one")
    assert sessions()[0] == ("one", Activity.CLEARED, 5000)
    agent.restart("two")
    assert sessions() == [("two", Activity.BUSY, 0)]


def test_the_status_lines_reset_time_is_preferred(agent):
    windows = {
        "five_hour": {"used_percentage": 100, "resets_at": 1_700_009_000},
        "seven_day": {"used_percentage": 40, "resets_at": 1_800_500_000},
    }
    agent.hook("UserPromptSubmit", prompt="x")
    agent.hook("StopFailure", error="rate_limit", last_assistant_message="Limit reached")
    agent.row(
        "assistant",
        message={"model": "<synthetic>", "content": "Limit reached"},
        isApiErrorMessage=True,
        error="rate_limit",
    )
    agent.hook("StatusLine", rate_limits=windows)
    assert agent.read().turn.resets_at_utc == 1_700_009_000
