"""When what a successor has read again is measured and recorded."""

import pytest
from msgspec.structs import replace

from tests.support.scenario import Scenario, grow
from tests.support.work import Work
from vnxd.core import effects, inputs
from vnxd.core.model.rereading import Rereading


def tokens(count):
    return Rereading(tokens=count, files=1, all_read_tokens=900, usd=None)


@pytest.fixture(params=["named at once", "named late"])
def world(fleet, monkeypatch, request):
    """Its sessions have transcripts, and each measurement finds `world.found`."""
    reading, perform = Scenario.agent_type.reading, Scenario._perform

    def with_transcript(agent, *arguments):
        taken = reading(agent, *arguments)
        named = taken.acknowledged if request.param == "named late" else taken.session_id
        return replace(taken, transcript_path=f"/{taken.session_id}" if named else None)

    def measuring(world, effect):
        if not isinstance(effect, effects.MeasureRereading):
            return perform(world, effect)
        world.jobs.append(effect)
        return world._later_in_daemon(3, lambda: world.submit(inputs.JobDone(effect, world.found)))

    monkeypatch.setattr(Scenario.agent_type, "reading", with_transcript)
    monkeypatch.setattr(Scenario, "_perform", measuring)
    made = fleet(1, rotation={"floor_pct": 100})
    made.found, made.jobs = tokens(100), []
    made.finish("long", Work(steps=50, tokens_per_step=3000))
    return made


def recorded(world):
    world.run(30)
    return [each.rereading.tokens for each in world.receipts("rereading_measured")]


def test_it_follows_the_successors_work_under_the_rotations_id(world):
    rotated, measured = world.wait("rotation_completed"), world.wait("rereading_measured")
    ids = ("rotation_id", "session_id", "previous_session_id")
    assert [getattr(measured, each) for each in ids] == [getattr(rotated, each) for each in ids]
    [job] = world.jobs
    assert job.previous_transcript_path == f"/{rotated.previous_session_id}"
    assert job.transcript_path == f"/{rotated.session_id}"


def test_further_work_is_recorded_only_if_it_changes_the_figures(world):
    assert recorded(world) == [100]
    world.finish("same", grow(100))
    assert recorded(world) == [100]
    world.found = tokens(300)
    world.finish("more", grow(100))
    assert recorded(world) == [100, 300]
    assert len(world.jobs) == 3


def test_a_daemon_that_dies_meanwhile_measures_again(world):
    world.kill()
    world.start()
    assert recorded(world) == [100]


def test_a_log_that_cannot_be_read_gives_no_figure_and_is_not_read_over_and_over(world):
    world.found = False
    assert (recorded(world), len(world.jobs)) == ([], 1)
