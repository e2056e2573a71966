"""Which calls are taken for a loop, by the daemon's own monitor on a transcript and real files."""

import itertools

import anyio
import pytest

from tests.support.git import git, repository
from tests.support.talk import ClaudeLog
from vnxd import agents
from vnxd.core.dispatch import loops
from vnxd.core.model.readings import Activity, Reading
from vnxd.daemon.loop_monitor import LoopMonitor
from vnxd.settings import Settings


class Session:
    def __init__(self, directory):
        self.root, self.path, self.log = directory / "project", directory / "log.jsonl", ClaudeLog()
        self.root.mkdir()
        self.monitor = LoopMonitor(
            agents.get("claude"), self.root, lambda text: text.replace("hunter2", "***")
        )
        self.monitor.watch = lambda: loops.Watch.CALLS

    def call(self, call, output=""):
        """Log a call, and return the repetition if it now amounts to a loop."""
        self.log.call(*(("Bash", {"command": call}) if isinstance(call, str) else call), output)
        size = self.path.write_bytes(bytes(self.log))
        reading = Reading(
            launch=1,
            activity=Activity.BUSY,
            session_id="s",
            transcript_path=str(self.path),
            transcript_bytes=size,
        )
        found = anyio.run(self.monitor.complete, reading).calls.repetition
        return found if found and found.count >= loops.calls_needed(found, Settings().loops.repeats) else None

    def first_alarm(self, calls, output=lambda number: "", act=lambda number: None):
        for number, call in zip(range(1, 25), itertools.cycle(calls), strict=False):
            act(number)
            if self.call(call, output(number)):
                return number
        return None


@pytest.fixture
def session(tmp_path):
    return Session(tmp_path)


@pytest.mark.parametrize(
    ("calls", "at"),
    [
        (["pytest -q"], 6),
        (["true"], 6),
        (["sleep 0; make"], 6),
        (["grep -rn sleep src"], 6),
        (["tail build.log"], 6),
        ([("Read", {"file_path": "/repo/a.py"})], 6),
        ([("mcp__apollo__query", {"query": "{ users }"})], 6),
        ([("mcp__pollinations__draw", {"prompt": "a cat"})], 6),
        (["make", "cat Makefile"], 7),
        (["make", "cat Makefile", "ls", "git status"], 13),
    ],
)
def test_one_call_or_a_cycle_is_a_loop(session, calls, at):
    assert session.first_alarm(calls) == at


@pytest.mark.parametrize(
    "output",
    [
        "1 failed in {n}.{n}2s",
        "Time: {n} ms",
        "real\t0m{n}.003s",
        "# duration_ms {n}.25",
        "[2026-01-{n:02}T10:{n:02}:07.{n}Z] refused",
        "<Thing at 0x7f{n}a>",
        "error: request 3f2b8c1e-0000-4000-8000-{n:012} failed",
        "trace deadbeef{n:04x}",
        "worker pid={n}7 died, request_id: r{n}x",
        "at 17{n:08}",
        "/tmp/pytest-of-me/pytest-{n}/a0: no such file",
        "long {n} ms\n" * 3000,
    ],
    ids=lambda output: output[:20],
)
def test_results_that_differ_only_in_timings_or_ids_are_the_same(session, output):
    assert session.first_alarm(["make"], lambda number: output.format(n=number)) == 6


@pytest.mark.parametrize("output", ["{n} failed in 1s", "processed {n}0000 rows", "test_{n} is next"])
def test_results_that_say_something_new_are_progress(session, output):
    assert session.first_alarm(["make"], lambda number: output.format(n=number)) is None


@pytest.mark.parametrize(
    "calls",
    [
        ["sleep 5 && cat state"],
        ["sleep 0.5", "cat state"],
        ["until test -e done; do sleep 1; done"],
        ["python3 -c 'import time; time.sleep(5)'"],
        ["gh run view 12"],
        ["cd app && gh pr checks"],
        ["kubectl get pods"],
        [("TaskOutput", {"task_id": "b1"})],
        [("ScheduleWakeup", {"delaySeconds": 60})],
        [("mcp__ci__pollBuild", {"id": 3})],
        [("write_stdin", {"session_id": 3, "chars": ""})],
    ],
)
def test_waiting_is_no_loop(session, calls):
    assert session.first_alarm(calls) is None


@pytest.mark.parametrize(
    "start", [("Bash", {"command": "make", "run_in_background": True}), "make >log 2>&1 &"]
)
def test_reading_a_background_job_is_waiting_but_a_job_excuses_no_other_loop(session, start):
    session.call(start)
    assert session.first_alarm(["tail log", ("Read", {"file_path": "/x/tasks/b1.output"})]) is None
    assert session.first_alarm(["pytest"]) == 6


def test_an_answer_of_not_yet_is_waiting(session):
    assert session.first_alarm(["./ci-state"], lambda number: "build 7: in_progress") is None


@pytest.mark.parametrize("in_git", [True, False])
def test_new_states_of_the_files_are_progress_and_an_undone_edit_is_not(session, in_git):
    if in_git:
        repository(session.root, code="one")
    code = session.root / "code"
    assert session.first_alarm(["./next"], act=lambda number: code.write_text(f"row {number}")) is None
    assert session.first_alarm(["./do", "./undo"], act=lambda number: code.write_text("ab"[number % 2])) == 8


def test_a_commit_is_progress_only_if_it_changes_something(session):
    repository(session.root, code="one")

    def commit(text):
        (session.root / "code").write_text(text)
        git(session.root, "commit", "--allow-empty", "-am", "More")

    assert session.first_alarm(["./next"], act=lambda number: commit(f"row {number}")) is None
    assert session.first_alarm(["./again"], act=lambda number: commit("the same")) == 6


def test_the_approach_is_named_in_one_short_line_without_secrets(session):
    command = "deploy --key hunter2\n" + "x" * 5000
    session.first_alarm([command])
    [named] = session.call(command).calls
    assert named.startswith("deploy --key *** x")
    assert len(named) <= 200
