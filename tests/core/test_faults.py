import pytest

from tests.support.scenario import grow
from tests.support.work import Work
from vnxd.core import inputs
from vnxd.core.reasons import Cause, Reason


def test_crashes_back_off_then_trip_a_breaker_that_expires(fleet):
    world = fleet(1)
    for count in range(1, 6):
        world.wait("session_started", count)
        world.agents["T1"].die()
    down = world.wait("terminal_down")

    assert [each.retry_in_seconds for each in world.receipts("terminal_crashed")] == [1, 2, 4, 8, 16]
    assert down.reason == "crash_loop"
    assert world.time_of(world.wait("terminal_reset")) == world.time_of(down) + 1800
    assert world.finish("job").reported == "done"


def test_a_refused_rotation_advises_a_restart_only_of_a_terminal_that_is_down(fleet):
    world = fleet(1)
    for count in range(1, 6):
        world.wait("session_started", count)
        world.agents["T1"].die()
        world.wait("terminal_crashed", count)
        assert world.command("rotate", "T1").endswith("it has no session yet")
    world.wait("terminal_down")
    assert world.command("rotate", "T1").endswith("it is down; run `vnxd restart T1`")


def test_a_dispatch_that_keeps_killing_its_agent_is_held(fleet):
    world = fleet(2)
    world.add("poison", Work(mishaps={1: ["crash"] * 4}))
    assert world.wait("dispatch_held").reason == "interrupted_too_often"
    assert len(world.receipts("dispatch_requeued")) == 3


def test_silence_past_the_stall_limit_replaces_the_agent_but_a_dialog_never_does(fleet):
    world = fleet(1, asks={"park_after": 0})
    world.add("job", Work(steps=3, mishaps={2: ["dialog"], 3: ["stall"]}))
    world.run(86400)
    assert world.terminal()["state"] == "waiting"
    assert not world.receipts("terminal_crashed")
    answered_at = world.now
    world.agents["T1"].on_answer()

    stalled = world.wait("terminal_crashed", reason="stalled")
    assert world.time_of(stalled) == pytest.approx(answered_at + 10 + 1800, abs=1)
    world.wait("dispatch_completed")
    assert world.steps["job", 1] == [1, 2, 3]


def test_a_timeout_spends_a_retry_in_a_fresh_session_and_then_fails(fleet):
    world = fleet(1)
    world.finish("slow", grow(1000, seconds=1000), timeout_seconds=60, retries=1)
    failures = world.receipts("dispatch_failed")
    assert [(each.attempt, each.reason, each.final) for each in failures] == [
        (1, "timeout", False),
        (2, "timeout", True),
    ]
    assert failures[0].duration_seconds == pytest.approx(60, abs=1)


def test_a_reported_failure_is_retried_in_a_fresh_session(fleet):
    world = fleet(1)
    done = world.finish("job", Work(final_messages=["Result: failed", "Result: done"]), retries=1)
    assert done.attempt == 2
    assert done.session_id != world.wait("dispatch_failed").session_id


def test_a_usage_limit_spends_no_retry_and_no_timeout_and_waiting_work_moves(fleet):
    world = fleet(2)
    world.add("job", Work(mishaps={2: ["usage_limit"] * 20}), terminal="T1", timeout_seconds=60)
    world.add("next", terminal="T1")

    assert world.wait("dispatch_redistributed").reason == "terminal_limited"
    assert world.terminal()["state"] == "limited"
    assert world.wait("dispatch_completed", dispatch_id="job").attempt == 1
    assert [each.retry_in_seconds for each in world.receipts("terminal_limited")][:5] == [
        60,
        180,
        540,
        900,
        900,
    ]


def test_time_spent_limited_is_no_part_of_the_timeout_though_the_agent_is_restarted(fleet):
    world = fleet(1)
    world.resets_at_utc = world.now + 7200
    world.add("job", Work(mishaps={1: ["usage_limit"]}), timeout_seconds=600)
    world.run(3600)
    world.command("restart", "T1")
    assert world.wait(None, final=True).reported == "done"


def test_a_known_reset_time_is_kept_to_even_across_restarts(fleet):
    world = fleet(1)
    world.resets_at_utc = world.now + 7200
    world.add("job", Work(mishaps={1: ["usage_limit"]}))
    for _ in range(3):
        world.run(1000)
        world.kill()
    assert world.time_of(world.wait("terminal_resumed")) == pytest.approx(world.resets_at_utc + 5, abs=0.01)
    assert len(world.receipts("terminal_limited")) == 1
    world.wait("dispatch_completed")


def test_an_api_that_keeps_failing_fails_the_attempt_without_burning_the_queue(fleet):
    world = fleet(1)
    world.add("job", Work(mishaps={1: ["api_error"] * 6}))
    world.add("next")
    failed = world.wait("dispatch_failed")
    assert (failed.reason, len(world.receipts("terminal_limited"))) == ("api_error", 6)
    assert world.time_of(world.wait("dispatch_started", dispatch_id="next")) >= world.time_of(failed) + 900


def test_errors_with_progress_between_them_never_add_up(fleet):
    world = fleet(1)
    work = Work(steps=12, mishaps={step: ["api_error"] for step in range(1, 13)})
    assert world.finish("job", work).reported == "done"


def test_a_lost_enter_is_pressed_again_but_the_text_is_never_pasted_twice(fleet):
    world = fleet(1)
    world.once("enter_lost", "enter_lost")
    world.finish("job")
    assert len(world.receipts("delivery_unconfirmed")) == 2
    assert len(world.prompts) == 1


def test_a_prompt_that_vanished_after_enter_is_held_not_resent(fleet):
    world = fleet(1)
    world.once("prompt_vanishes")
    world.add("job")
    assert world.wait("dispatch_held").reason == "delivery_unknown"
    world.run(3600)
    assert not world.prompts


def test_an_agent_that_never_shows_the_paste_is_replaced_and_the_dispatch_delivered_again(fleet):
    world = fleet(1)
    world.once("frozen")
    assert world.finish("job").reported == "done"
    assert world.wait("terminal_crashed").reason == "unresponsive"


@pytest.mark.parametrize("blind", [False, True])
def test_after_a_crash_in_delivery_only_damaged_evidence_needs_a_person(fleet, blind):
    world = fleet(1)
    world.add("job", grow(1000))
    world.wait("dispatch_assigned")
    world.kill()
    world.agents["T1"].blind = blind
    world.run(600)
    assert world.story("dispatch_held", "dispatch_completed") == [
        "dispatch_held" if blind else "dispatch_completed"
    ]


def test_an_obstacle_that_no_reading_shows_does_not_flood_the_ledger(fleet):
    world = fleet(1)
    world.agents["T1"].obstacle = Reason(Cause.DRAFT)
    world.add("job")
    world.run(30)
    assert 1 <= len(world.receipts("dispatch_requeued")) <= 10


def test_after_a_reboot_work_resumes_from_a_fallback_handover(fleet):
    world = fleet(2)
    for name in ("a", "b"):
        world.add(name, Work(steps=10))
    world.run(45)
    world.reboot()
    world.wait("dispatch_completed", 2)
    assert [each.handover_source for each in world.receipts("handover_accepted")] == ["fallback"] * 2
    assert world.steps == {(name, 1): list(range(1, 11)) for name in ("a", "b")}


def test_work_done_past_the_handover_while_the_daemon_was_away_is_added_to_it(fleet):
    world = fleet(1)
    world.add("job", Work(steps=20, tokens_per_step=8000, manner="stubborn"))
    world.wait("rotation_started")
    world.downtime = lambda: 25
    world.kill()
    world.wait("dispatch_completed")
    assert world.receipts("handover_amended")
    assert world.steps["job", 1] == list(range(1, 21))


def test_a_dispatch_that_finished_while_the_daemon_was_away_has_not_timed_out(fleet):
    world = fleet(1)
    world.add("job", timeout_seconds=60)
    world.wait("dispatch_started")
    world.downtime = lambda: 3600
    world.kill()
    assert world.wait(None, final=True).reported == "done"


def test_a_remaining_cooldown_survives_a_restart_and_a_clock_set_back(fleet):
    world = fleet(1)
    world.command("rotate", "T1")
    world.wait("rotation_completed")
    world.kill()
    world.run(100)
    assert world.status()["cooldown_remaining_seconds"] == 500
    world.kill(restart=False)
    world.now -= 86400
    world.start()
    assert world.status()["cooldown_remaining_seconds"] == 600


def test_a_session_cleared_under_a_dispatch_holds_it_with_a_handover(fleet):
    world = fleet(1)
    world.add("job", Work(steps=3, mishaps={2: ["interrupt"]}))
    world.wait("terminal_waiting")
    world.agents["T1"].begin_session()
    world.agents["T1"].changed()
    assert world.wait("dispatch_held").reason == "session_cleared"
    world.command("release", "job")
    world.wait("dispatch_completed")
    assert world.steps["job", 1] == [1, 2, 3]


def test_cancel_ends_a_running_dispatch_and_a_queued_one(fleet):
    world = fleet(1)
    world.add("running", Work(steps=100))
    world.add("queued")
    world.run(25)
    world.command("cancel", "queued")
    world.command("cancel", "running")
    world.run(600)
    assert [each.dispatch_id for each in world.receipts("dispatch_cancelled", final=True)] == [
        "queued",
        "running",
    ]
    assert world.steps == {("running", 1): [1, 2]}


def test_stopping_the_terminals_keeps_the_work_for_the_next_start(fleet):
    world = fleet(1, limits={"interruptions": 0})
    world.add("job", Work(steps=10))
    world.run(45)
    world.submit(inputs.Stopping("command", end_terminals=True))
    world.wait("daemon_stopped")
    world.kill()
    world.wait("dispatch_completed")
    assert world.steps["job", 1] == list(range(1, 11))
    assert not world.receipts("terminal_crashed")
