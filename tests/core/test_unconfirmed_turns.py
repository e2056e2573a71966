"""What is done, and said, when nothing shows how a turn ended."""

from msgspec.structs import replace

from tests.support.work import Work
from vnxd.core import inputs
from vnxd.core.model.readings import Activity, Outcome, Turn


def test_a_turn_with_no_trace_of_its_end_is_prompted_again_and_no_step_is_repeated(fleet):
    world = fleet(1)
    assert world.finish("job", Work(steps=3, mishaps={2: ["traceless"]})).reported == "done"
    assert world.story("turn_", "terminal_waiting") == ["turn_unconfirmed"]
    assert world.steps["job", 1] == [1, 2, 3]


def test_after_three_such_turns_a_person_is_told_what_is_known(fleet):
    world = fleet(1)
    world.add("job", Work(steps=3, mishaps={2: ["traceless"] * 4}))
    assert world.wait("terminal_waiting").reason == "end_unknown"
    assert len(world.receipts("turn_unconfirmed")) == 3
    assert world.command("resume", "T1") is None
    world.wait("dispatch_completed")


def test_it_is_not_prompted_again_while_someone_who_may_have_stopped_it_is_attached(fleet):
    world = fleet(1)
    world.add("job", Work(steps=3))
    world.wait("dispatch_started")
    reading = world.state.lives["T1"].reading
    at_rest = replace(reading, activity=Activity.IDLE, turn=Turn(Outcome.UNKNOWN), attended_at_utc=world.now)
    world.submit(inputs.Observed("T1", at_rest))
    assert world.story("turn_", "terminal_waiting") == ["terminal_waiting"]
