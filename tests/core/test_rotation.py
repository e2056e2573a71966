import pytest

from tests.support.scenario import grow
from tests.support.work import Work


@pytest.mark.parametrize(
    ("tokens", "band", "rotates"),
    [(109_999, "ok", False), (110_000, "warn", False), (129_999, "warn", False), (130_000, "rotate", True)],
)
def test_the_thresholds_are_exact(fleet, tokens, band, rotates):
    world = fleet(1, rotation={"floor_pct": 100})
    world.fill("T1", tokens)
    assert world.terminal()["band"] == band
    world.run(600)
    assert bool(world.receipts("rotation_completed")) == rotates


def test_pressure_is_recorded_once_for_each_band(fleet):
    world = fleet(1)
    world.finish("long", Work(steps=40, tokens_per_step=3000))
    assert [each.band for each in world.receipts("context_pressure")] == ["warn", "rotate"]


def test_a_due_terminal_finishes_its_dispatch_first(fleet):
    world = fleet(1)
    world.add("long", Work(steps=12, tokens_per_step=10_000))
    world.wait("context_pressure", band="rotate")
    assert world.terminal()["rotation_due"]["waiting_for"]["code"] == "boundary"
    world.wait("rotation_completed")
    assert world.story("dispatch_", "handover", "rotation")[3:] == [
        "dispatch_completed",
        "handover_requested",
        "handover_accepted",
        "rotation_started",
        "rotation_completed",
    ]


def test_absolute_limits_and_types_move_the_threshold(fleet):
    world = fleet(2, terminals={"T2": {"rotation": {"rotate_tokens": 50_000}}})
    world.finish("rules", grow(1000), terminal="T1", type="governance")
    assert [world.terminal(name)["rotate_at_tokens"] for name in ("T1", "T2")] == [110_000, 50_000]


def test_the_cooldown_runs_from_the_end_of_a_rotation_and_a_due_terminal_takes_no_work(fleet):
    world = fleet(3)
    world.fill("T1", 135_000)
    first = world.wait("rotation_completed")
    world.fill("T2", 135_000)

    assert world.wait("rotation_deferred").reason == "cooldown"
    assert world.finish("displaced", terminal="T2").terminal != "T2"
    assert world.time_of(world.wait("handover_requested", terminal="T2")) == world.time_of(first) + 600
    assert world.wait("rotation_started", terminal="T2").cooldown_override is None
    assert len(world.receipts("rotation_deferred")) == 1


def test_the_cooldown_gives_way_when_work_waits_and_no_healthy_terminal_is_free(fleet):
    world = fleet(2)
    world.fill("T1", 135_000)
    world.wait("rotation_completed")
    world.fill("T2", 135_000)
    world.add("takes-t1", grow(1000, seconds=500))
    world.run(60)
    assert not world.receipts("handover_requested", terminal="T2")

    world.add("waits")

    assert world.wait("rotation_started", terminal="T2", within=60).cooldown_override == "work_waiting"
    assert world.wait("dispatch_started", dispatch_id="waits").terminal == "T2"


def test_under_a_strict_cooldown_a_due_terminal_goes_on_working(fleet):
    world = fleet(1, rotation={"strict_cooldown": True})
    world.fill("T1", 135_000)
    first = world.wait("rotation_completed")
    due = world.fill("T1", 135_000)

    assert world.finish("more").session_id == due.session_id
    assert world.time_of(world.wait("handover_requested", 2)) == world.time_of(first) + 600


def test_rotations_take_turns_and_a_hard_one_goes_first(fleet):
    world = fleet(3)
    world.reply_seconds = 100
    world.command("rotate", "T1")
    world.wait("rotation_started")
    world.command("rotate", "T2")
    world.add("long", Work(steps=2, tokens_per_step=135_000, seconds_per_step=5), terminal="T3")
    world.wait("rotation_completed", 3)

    assert [each.terminal for each in world.receipts("rotation_started")][:3] == ["T1", "T3", "T2"]
    assert (
        world.story("rotation_started", "rotation_completed")[:6]
        == ["rotation_started", "rotation_completed"] * 3
    )


def test_a_soft_rotation_that_is_overtaken_by_a_hard_one_obeys_the_new_cooldown(fleet):
    world = fleet(2)
    world.handover_seconds = 100
    world.add("long", Work(steps=3, tokens_per_step=65_000, seconds_per_step=5), terminal="T2")
    world.wait("handover_requested", terminal="T2")
    world.run(5)
    world.fill("T1", 135_000)

    assert world.wait("rotation_cancelled", terminal="T1").reason == "cooldown"
    hard, soft = (
        world.wait("rotation_completed", terminal="T2"),
        world.wait("rotation_started", terminal="T1"),
    )
    assert world.time_of(soft) >= world.time_of(hard) + 600


def test_a_dispatch_that_ends_before_it_meets_the_request_is_not_suspended(fleet):
    world = fleet(1)
    assert world.finish("leap", grow(135_000)).reported == "done"
    world.wait("rotation_completed")
    assert world.wait("handover_repeated").reason == "not_seen"
    assert not world.receipts("dispatch_suspended")


def test_a_result_line_after_a_handover_request_does_not_end_the_dispatch(fleet):
    world = fleet(1)
    world.finish("long", Work(steps=30, tokens_per_step=10_000))
    assert world.steps["long", 1] == list(range(1, 31))
    assert {each.attempt for each in world.receipts("dispatch_continued")} == {1}


def test_the_handover_timeout_runs_from_when_the_request_reaches_the_model(fleet):
    world = fleet(1)
    world.add("slow", Work(steps=3, tokens_per_step=70_000, seconds_per_step=900, manner="silent"))
    accepted = world.wait("handover_accepted")
    assert (accepted.reason, accepted.handover_source) == ("timeout", "fallback")
    assert world.time_of(accepted) == pytest.approx(
        world.time_of(world.wait("dispatch_suspended")) + 180, abs=0.1
    )


def test_spent_validation_attempts_take_the_terminal_down_and_move_its_dispatch(fleet):
    world = fleet(2)
    world.once("forgetful", "forgetful")
    done = world.finish("long", Work(steps=16, tokens_per_step=10_000), terminal="T1")

    assert world.story("validation", "rotation_failed", "terminal_down") == [
        "validation_failed",
        "rotation_failed",
        "terminal_down",
    ]
    assert (done.terminal, done.attempt, world.steps["long", 1]) == ("T2", 1, list(range(1, 17)))
    assert world.terminal("T1")["state"] == "down"
    world.command("restart", "T1")
    world.run(5)
    assert world.terminal("T1")["state"] == "idle"


@pytest.mark.parametrize("validated", [True, False])
def test_a_fresh_session_that_is_already_too_full_trips_a_breaker(fleet, validated):
    world = fleet(1, validation={"enabled": validated})
    world.fresh_tokens = 155_000
    world.add("doomed", Work(steps=50))
    assert world.wait("terminal_down").reason == "fresh_session_too_full"
    assert len(world.receipts("rotation_started")) == 1


def test_a_limited_terminal_gives_up_the_slot_and_takes_it_again(fleet):
    world = fleet(2)
    world.once("bootstrap_limited")
    world.command("rotate", "T1")
    world.command("rotate", "T2")
    world.wait("rotation_completed", 2)
    assert [
        (each.terminal, type(each).__name__)
        for each in world.receipts()
        if type(each).__name__.startswith("Rotation")
    ][2:] == [
        ("T1", "RotationStarted"),
        ("T1", "RotationPaused"),
        ("T2", "RotationStarted"),
        ("T2", "RotationCompleted"),
        ("T1", "RotationResumed"),
        ("T1", "RotationCompleted"),
    ]


def test_an_unconfirmed_clear_falls_back_to_a_respawn(fleet):
    world = fleet(1, rotation={"method": "clear"})
    world.command("rotate", "T1")
    world.wait("handover_accepted")
    world.once("prompt_vanishes")
    assert world.wait("rotation_completed").method == "respawn"
    assert world.wait("rotation_started").method == "clear"


def test_an_old_session_of_an_idle_fleet_is_rotated_once_there_is_work_and_before_it_gets_any(fleet):
    world = fleet(1)
    old = world.finish("once").session_id
    spent = world.spent
    world.run(86400)
    world.kill()
    world.run(86400)
    assert (world.spent, world.story("handover", "rotation")) == (spent, [])

    assert world.finish("next").session_id != old
    world.run(86400)
    assert [each.reason for each in world.receipts("rotation_started")] == ["max_age"]


def test_age_rotates_only_a_session_that_has_been_used(fleet):
    world = fleet(2, rotation={"max_age": "5m"})
    world.finish("once", terminal="T1")
    world.run(3 * 86400)
    assert [(each.terminal, each.reason) for each in world.receipts("rotation_started")] == [
        ("T1", "max_age")
    ]


@pytest.mark.parametrize(
    ("mode", "story"), [("observe", ["context_pressure", "rotation_deferred"]), ("off", [])]
)
def test_outside_auto_mode_nothing_is_forced_or_vetoed(fleet, mode, story):
    world = fleet(1, rotation={"mode": mode})
    world.fill("T1", 160_000)
    world.finish("more")
    assert world.story("context", "handover", "rotation") == story
    assert not world.agents["T1"].hook_policy.veto_compaction
    world.command("rotate", "T1")
    world.wait("rotation_completed")


def test_t0_is_not_taken_from_a_person_who_is_using_it(fleet):
    world = fleet(0, fleet={"orchestrator": True})
    world.add("talk", grow(115_000), terminal="T0")
    world.wait("dispatch_started")
    typed_at = world.agents["T0"].attended_at_utc = world.now + 5

    assert world.wait("rotation_deferred").reason == "attended"
    assert world.time_of(world.wait("rotation_started")) >= typed_at + 120
    assert world.wait("rotation_completed")
    assert world.prompts[-1].handover_path == world.wait("handover_accepted").handover_path
