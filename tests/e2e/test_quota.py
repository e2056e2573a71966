"""A subscriber's quota on the real CLIs: shown, kept in reserve, and handed over before it runs out."""

import contextlib
import json
import time
from pathlib import Path

import pytest

from tests.support.api.quota import FIVE_HOUR, SEVEN_DAY
from tests.support.clis import only, subscribe
from tests.support.cluster import join
from tests.support.project import steps
from tests.support.viewer import Viewer
from vnxd.sim import model

UNTIL_RESET_SECONDS = 69 * 3600


def used(project):
    return {each["window"]: each["used_pct"] for each in project.status()["quota"]}


def waiting_for(project):
    return [each["waiting_for"]["code"] for each in project.status()["queue"]]


def test_the_reserve_is_shown_holds_back_all_but_p0_and_ends_at_the_reset(claude):
    quota = subscribe(claude)
    quota.set(FIVE_HOUR, 85)
    week_ends = quota.set(SEVEN_DAY, 31, UNTIL_RESET_SECONDS)
    claude.start(1, quota={"reserve_pct": 20})
    assert used(claude) == {}
    claude.finish("first", "sim: steps=0")
    claude.drop("later", "sim: steps=0")
    claude.until(lambda: waiting_for(claude) == ["quota"])

    claude.kill()
    claude.start()
    shown = " ".join(claude.run("status").stdout.split())
    assert "Held back: later is waiting for quota" in shown
    assert "7-day 31%, resets in 2d 21h · reserve 20%" in shown
    assert "5-hour window is 85% used, and 20% is reserved; it waits for the reset on" in shown
    assert json.loads(claude.run("status", "--json").stdout)["quota"][1]["resets_at_utc"] == week_ends
    with contextlib.closing(Viewer(claude.scratch / "viewer", claude.env)) as viewer:
        viewer.vnxd("top", "--home", claude.home.path, size=(100, 24))
        claude.until(lambda: "claude: 5-hour 85%, resets in" in viewer.screen())

    reset = quota.set(FIVE_HOUR, 86, resets_in=8)
    assert claude.finish("urgent", "sim: steps=0", priority="P0")["event_type"] == "dispatch_completed"
    claude.receipt("dispatch_completed", dispatch_id="later")
    assert claude.api.prompts("dispatch later")[0].at >= reset
    assert used(claude) == {FIVE_HOUR: 0, SEVEN_DAY: 31}


def test_the_agent_writes_its_handover_before_the_limit_and_another_provider_goes_on_from_it(claude):
    quota = subscribe(claude)
    quota.set(FIVE_HOUR, 96)
    claude.start(2, terminals={"T2": {"agent": {"provider": "demo"}}})

    def run_out_after_the_rotation(messages):
        if claude.receipts("rotation_completed"):
            quota.exhaust(FIVE_HOUR, 3600)
        return model.respond(messages)

    claude.api.respond = run_out_after_the_rotation
    claude.slow_to_answer(2, "ROTATION-HANDOVER.md")
    done = claude.finish("job", "sim: steps=5 log=steps", terminal="T1")

    assert (done["event_type"], done["terminal"]) == ("dispatch_completed", "T2")
    assert claude.receipt("handover_requested")["reason"] == "quota"
    assert claude.receipt("handover_accepted")["handover_source"] == "agent"
    assert (len(claude.receipts("quota_low")), claude.steps()) == (1, steps("job", 5))
    assert used(claude)[FIVE_HOUR] == 100
    moved_with = claude.receipt("dispatch_continued", terminal="T2")["handover_path"]
    assert "Run the next step." in Path(moved_with).read_text()


@only(["claude", "codex"])
@pytest.mark.parametrize("lane", ["session", "headless"])
@pytest.mark.slow
def test_each_window_is_shown_with_its_reset(project, lane):
    quota = subscribe(project, project.provider)
    quota.set(FIVE_HOUR, 42, 7200)
    quota.set(SEVEN_DAY, 7, UNTIL_RESET_SECONDS)
    project.start(1)
    project.finish("job", "sim: steps=1", lane=lane)

    assert used(project) == {FIVE_HOUR: 42, SEVEN_DAY: 7}
    assert f"{project.provider}: 5-hour 42%, resets in 1h 5" in project.run("status").stdout
    assert time.time() - project.receipt("quota_observed")["as_of_utc"] < 120


@pytest.mark.slow
def test_a_fleet_holds_back_for_what_another_project_has_used(make_project):
    one, other = make_project("claude"), make_project("claude")
    quota = subscribe(one)
    subscribe(other)
    other.api.quotas["claude"] = quota

    def take_15_points(messages):
        quota.set(FIVE_HOUR, quota.window(FIVE_HOUR).used_pct + 15)
        return model.respond(messages)

    for project in (one, other):
        project.api.respond = take_15_points
        project.start(1, quota={"reserve_pct": 20})
    other.finish("a", "sim: steps=0")
    one.finish("b", "sim: steps=3")
    other.finish("c", "sim: steps=0")
    other.drop("d", "sim: steps=0")

    other.until(lambda: waiting_for(other) == ["quota"])
    assert used(other)[FIVE_HOUR] == 90


@pytest.mark.slow
def test_a_host_in_its_reserve_leaves_shared_work_to_another_but_for_p0(server, make_project):
    full = make_project("claude")
    subscribe(full).set(FIVE_HOUR, 85)
    join(full, server, "full", quota={"reserve_pct": 20}).finish("first", "sim: steps=0")
    full.drop("plain", "sim: steps=0", shared="yes")
    full.receipt("dispatch_shared")
    assert full.finish("urgent", "sim: steps=0", shared="yes", priority="P0")["host"] == "full"

    join(make_project("demo"), server, "free").receipt("dispatch_completed", dispatch_id="plain")
    assert not full.receipts("dispatch_queued", dispatch_id="plain")
