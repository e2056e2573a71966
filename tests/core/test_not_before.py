"""A dispatch that must not start before a given time."""

from datetime import UTC, datetime


def at(seconds):
    return datetime.fromtimestamp(round(seconds), UTC).isoformat()


def test_it_waits_for_its_time_over_a_restart_and_holds_up_only_its_dependents(fleet):
    world = fleet(1)
    due = round(world.now) + 3600
    world.add("late", not_before=at(due), priority="P0")
    world.add("dependent", after=["late"])
    assert world.finish("other").dispatch_id == "other"
    assert world.waiting_for("late") == "not_before"

    world.kill()
    world.run(600)
    assert world.waiting_for("late") == "not_before"

    assert due <= world.time_of(world.wait("dispatch_assigned", dispatch_id="late")) < due + 1
    world.wait("dispatch_completed", dispatch_id="dependent")


def test_a_time_that_has_passed_holds_nothing_up(fleet):
    world = fleet(1)
    began = world.now
    world.add("job", not_before=at(began - 1))
    assert world.time_of(world.wait("dispatch_assigned")) < began + 1


def test_a_release_does_not_bring_the_time_forward(fleet):
    world = fleet(1)
    due = round(world.now) + 3600
    world.add("job", not_before=at(due), hold=True)
    world.run(5)
    assert world.command("release", "job") is None
    assert world.time_of(world.wait("dispatch_assigned")) >= due
