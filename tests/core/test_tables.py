import msgspec
import pytest

from vnxd.core import fold
from vnxd.core import receipts as r
from vnxd.core.lifecycle import (
    DISPATCH,
    LANDING,
    PROCESS,
    ROTATION,
    DispatchState,
    IllegalTransition,
    LandingState,
    Phase,
    Process,
)
from vnxd.core.model.fleet import Fleet
from vnxd.core.notation import format_duration, parse_duration
from vnxd.core.reasons import Cause


@pytest.mark.parametrize(
    ("lifecycle", "start", "ends"),
    [
        (PROCESS, Process.STOPPED, set()),
        (ROTATION, Phase.NONE, set()),
        (LANDING, LandingState.NONE, set()),
        (DISPATCH, DispatchState.QUEUED, {"completed", "failed", "cancelled", "superseded", "closed"}),
    ],
    ids=lambda value: getattr(value, "name", None),
)
def test_every_state_can_be_reached_and_only_endings_cannot_be_left(lifecycle, start, ends):
    reached = {start}
    for _ in type(start):
        reached |= {edge.target for edge in lifecycle.edges if edge.sources & reached}
    left = {source for edge in lifecycle.edges for source in edge.sources if source != edge.target}
    assert reached == set(type(start))
    assert reached - left == ends


def test_an_impossible_receipt_is_refused_but_a_stored_one_still_replays():
    fleet = Fleet()
    fold.apply(fleet, r.DaemonStarted(pid=1, version="", terminals=["T1"]), 0)
    with pytest.raises(IllegalTransition, match="terminal that is stopped"):
        fold.check(fleet, r.TerminalStopped(terminal="T1"))
    fold.apply(fleet, r.TerminalStopped(terminal="T1"), 0)
    fold.apply(fleet, r.DispatchReleased(dispatch_id="unknown"), 0)
    assert fleet.seq == 3


def test_an_agent_is_ended_only_for_a_cause_whose_aftermath_is_known():
    fleet = Fleet()
    fold.apply(fleet, r.DaemonStarted(pid=1, version="", terminals=["T1"]), 0)
    fold.apply(fleet, r.TerminalLaunched(terminal="T1", provider="demo"), 0)
    fold.check(fleet, r.TerminalEnding(terminal="T1", reason=Cause.RESTART))
    with pytest.raises(IllegalTransition, match="nothing says what follows"):
        fold.check(fleet, r.TerminalEnding(terminal="T1", reason=Cause.DRAFT))


def test_a_reason_that_this_version_does_not_know_is_read_and_kept():
    line = b'{"event_type":"terminal_ending","reason":"from_another_release"}'
    assert msgspec.json.encode(msgspec.json.decode(line, type=r.TerminalEnding)) == line


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90", 90), ("90s", 90), ("1h30m", 5400), ("1.5 Hours", 5400), ("2d", 172800), ("250ms", 0.25)],
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "soon", "-5m", "5 months", "1h30", "nan", "1e9"])
def test_what_is_no_duration(text):
    with pytest.raises(ValueError, match="not a duration"):
        parse_duration(text)


def test_durations_are_written_in_two_units():
    assert [format_duration(each) for each in (0.2, 59.6, 570, 7500)] == ["0s", "1m", "9m 30s", "2h 5m"]
