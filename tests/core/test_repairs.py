"""Merges that go to an agent, in virtual time: conflicting predecessors, and the repair of a landing."""

import pytest

from tests.core.test_landing import CHECKS, Queue
from tests.support.scenario import Scenario
from tests.support.virtual_merges import DROPPED, MARKERS, SOUND
from tests.support.work import Work, outcome
from vnxd.core import effects, inputs
from vnxd.core import receipts as r
from vnxd.core.alerts import AlertTracker
from vnxd.core.asks.inbox import open_asks
from vnxd.core.model.actor import PERSON, Actor

ORCHESTRATOR = Actor("agent", "T0")


def joined(fleet, *resolutions, work=None, workers=1):
    world = fleet(workers, worktrees=True, checks=CHECKS)
    world.once("merge_conflict")
    world.merges.resolutions = lambda name: list(resolutions)
    world.add("a"), world.add("b")
    world.add("join", work, after=["a", "b"], checks=("tests",), fixes=1)
    return world


def prompts(world, purpose, name):
    return [each for each in world.prompts if each.purpose == purpose and name in (each.dispatch_id or "")]


class TestPredecessors:
    def test_the_agent_gets_the_merge_in_every_session_and_it_is_examined_before_the_checks(self, fleet):
        world = joined(fleet, SOUND, work=Work(steps=25, tokens_per_step=10_000, mishaps={3: ["crash"]}))
        assert world.wait("dispatch_completed", dispatch_id="join").verified
        assert [each.merge.conflicts for each in prompts(world, "dispatch", "join")] == [("a.py",)] * 3
        assert world.story("merge", "check_", "dispatch_held", dispatch_id="join") == [
            "merge_resolved",
            "check_passed",
        ]

    def test_markers_go_back_to_the_agent_and_then_to_a_person_who_cannot_accept_them(self, fleet):
        world = joined(fleet, MARKERS, MARKERS, MARKERS, SOUND)
        held = world.wait("dispatch_held")
        assert (held.reason, held.detail) == ("merge_unresolved", "conflicts are left in a.py")
        assert prompts(world, "fix", "join")[0].merge_refusal.unresolved == ("a.py",)
        world.command("accept", "join")
        assert world.wait("dispatch_held", 2).reason == "merge_unresolved"
        world.command("release", "join")
        world.wait("dispatch_completed", dispatch_id="join")

    def test_a_lost_side_is_held_at_once_until_a_person_who_knows_of_it_accepts_it(self, fleet):
        world = joined(fleet, DROPPED, work=Work(final_messages=["Result: blocked"]))
        world.wait("dispatch_held")
        world.command("accept", "join")
        held = world.wait("dispatch_held", 2)
        assert (held.reason, held.detail) == (
            "side_dropped",
            "its merge throws away the change of vnxd/a in a.py",
        )
        assert "only a person" in world.submit(inputs.Command("accept", "join", actor=ORCHESTRATOR)).refusal
        world.command("accept", "join")
        world.wait("dispatch_completed", dispatch_id="join")
        assert world.wait("merge_resolved").dropped == DROPPED.dropped


class Repairs(Queue):
    """Any two pieces of work whose names begin with `x` conflict."""

    def __init__(self, workers=1, tables=None, **land):
        Scenario.__init__(self, workers, worktrees=True, checks=CHECKS, land=land, **(tables or {}))
        self.git.clash = lambda *sides: all(
            any(it[0] == "x" and "." not in it for it in each) for each in sides
        )

    def repairers_do(self, *works):
        coming = list(works)
        self.repair_work = lambda name: coming.pop(0) if len(coming) > 1 else coming[0]

    def request(self, *names):
        self.submit(inputs.LandRequested(tuple(map(self.branch, names)), PERSON))

    def why(self, name):
        return self.state.fleet.merge_queue.landings[name].why.detail

    def tell(self, verb, name, message):
        return self.submit(inputs.Command(verb, name, message=message, actor=PERSON)).refusal


@pytest.fixture
def repairs():
    made = []
    yield lambda *arguments, **options: made.append(Repairs(*arguments, **options)) or made[-1]
    for world in made:
        assert world.replay() == world.state.fleet
        assert not {each.dispatch_id for each in world.receipts("landing_queued")} & set(world.merges.open)


def test_a_conflict_is_repaired_while_the_rest_lands_and_the_repair_is_no_work_of_its_own(repairs):
    world = repairs(auto=True)
    world.land(world.branch("x1", checks=("lint",)), "x2", "later")

    assert world.landed() == ["x1", "later", "x2"]
    [closed], [prompt] = world.receipts("repair_closed"), prompts(world, "dispatch", "x2.repair")
    assert (closed.reason, sorted(closed.checks), closed.token_usage.total > 0) == (
        None,
        ["lint", "tests"],
        True,
    )
    assert [each.name for each in prompt.merge.sides] == ["vnxd-landed/main", "x2"]
    assert (prompt.repair.dispatch_id, sorted(prompt.repair.commands)) == ("x2", ["pytest", "ruff"])
    assert (world.receipts("dispatch_completed"), world.status()["recent"]) == ([], [])
    assert not any(closed.dispatch_id in changes for changes, _ in world.git.runs), (
        "its tree was checked twice"
    )
    assert closed.dispatch_id in world.git.on_landed()


def test_a_red_merge_goes_to_an_agent_with_the_checks_output(repairs):
    world = repairs()
    world.git.is_red = lambda changes, check: changes == {"a", "b"}
    world.land("a", "b")

    assert world.landed() == ["a", "b"]
    [prompt] = prompts(world, "dispatch", "b.repair")
    assert [(each.check, each.output_path) for each in prompt.failing] == [("tests", "log")]


def test_each_sides_protected_tests_are_run(repairs):
    world, jobs = repairs(), []
    perform = world._perform
    world._perform = lambda effect: jobs.append(effect) or perform(effect)
    world.land("x1", "x2")
    assert {each.protected_commits for each in jobs if isinstance(each, effects.RunCheck)} == {("v1", "v2")}


def test_repairs_of_one_file_take_turns_so_that_one_each_is_enough(repairs):
    world = repairs(4, repairs=1)
    world.land(*(f"x{number}" for number in range(6)))
    assert (len(world.landed()), len(world.receipts("repair_opened"))) == (6, 5)


@pytest.mark.parametrize("workers", [1, 3])
def test_a_repair_that_new_work_keeps_overtaking_still_lands(repairs, workers):
    world = repairs(workers, auto=True)
    prepare = world._git

    def start_from_the_landed_branch(job):
        result = prepare(job)
        if isinstance(job, effects.PrepareWorkspace) and not job.sides:
            world._starts[job.dispatch_id] = [world.git.landed.get("main", "base")]
        return result

    world._git = start_from_the_landed_branch
    for number in range(12):
        world.add(f"x{number}", checks=("tests",))
    world.wait("dispatch_completed", 12)
    world.settle()
    assert (len(world.landed()), world.stuck()) == (12, {})


FAILURES = {
    "reported_failed": lambda: Work(final_messages=["Result: failed"]),
    "check_failed": lambda: Work(checks={"tests": [outcome(1)]}),
    "timeout": lambda: Work(steps=50, seconds_per_step=20, tokens_per_step=10),
    "no_result": lambda: Work(final_messages=["Hm."]),
    "merge_unresolved": Work,
}


@pytest.mark.parametrize("cause", FAILURES)
def test_a_repair_that_fails_is_tried_again_and_then_held_and_only_a_person_gives_it_more(repairs, cause):
    world = repairs(tables={"dispatch": {"timeout": 300}})
    world.repairers_do(FAILURES[cause](), FAILURES[cause](), Work())
    world.merges.resolutions = lambda name: [MARKERS if cause == "merge_unresolved" else SOUND]
    world.land("x1", "x2")
    world.kill()
    world.land("other")
    world.land("more")

    assert world.stuck() == {"x2": ("held", cause)}
    assert [each.repair for each in world.receipts("landing_repair_requested")] == [1, 2]
    assert prompts(world, "dispatch", "x2.repair")[1].repair.earlier_failure
    assert "left no finished merge" in world.command("accept", "x2")
    assert [list(each.meanings) for each in open_asks(world.state.fleet, 0)] == [["yes", "-m TEXT", "no"]]

    world.merges.resolutions = lambda name: [SOUND]
    assert world.tell("release", "x2", "Keep both.") is None
    world.settle()
    assert "x2" in world.landed()
    assert [each.text for each in prompts(world, "dispatch", "x2.repair")[-1].words] == ["Keep both."]


@pytest.mark.parametrize("cause", ["blocked", "cancelled", "dispatch_budget"])
def test_a_repair_that_needs_a_person_holds_its_landing_at_once_and_leaves_one_ask(repairs, cause):
    world = repairs(tables={"budget": {"dispatch_tokens": "1M"}})
    world.repairers_do(
        Work(steps=3 if cause == "blocked" else 50, final_messages=["Which?\nResult: blocked"])
    )
    world.request("x1", "x2")
    started = world.wait("dispatch_started")
    if cause == "cancelled":
        world.command("cancel", started.dispatch_id)
    world.settle()

    assert (world.stuck(), world.status()["queue"]) == ({"x2": ("held", cause)}, [])
    assert len(world.receipts("repair_opened")) == 1
    world.finish("next")


@pytest.mark.parametrize("cause", ["side_dropped", "tests_changed"])
def test_a_repair_that_cheats_is_held_and_lands_only_on_a_persons_word(repairs, cause):
    world = repairs()
    changed = outcome(1, changed_tests=(r.ChangedTests(path="test_a.py", change="removed"),))
    world.repairers_do(Work(checks={"tests": [changed]}))
    world.merges.resolutions = lambda name: [DROPPED if cause == "side_dropped" else SOUND]
    world.land("x1", "x2")

    assert (world.stuck(), world.git.on_landed()) == ({"x2": ("held", cause)}, {"x1"})
    assert ("of vnxd/a in a.py" if cause == "side_dropped" else "test_a.py") in world.why("x2")
    assert world.why("x2").endswith("run `vnxd release x2 --done`")
    assert "may not land work" in world.submit(inputs.Command("accept", "x2", actor=ORCHESTRATOR)).refusal
    assert world.command("accept", "x2") is None
    world.settle()
    assert world.landed() == ["x1", "x2"]
    assert world.git.passes[world.git.on_landed(), "pytest"] == 1


def test_the_advice_on_a_repair_that_loops_names_its_landing(repairs):
    world = repairs(repairs=1)
    world.repairers_do(Work(steps=3, mishaps={2: ["lasting_loop"]}))
    world.land("x1", "x2")
    assert "`vnxd release x2 -m" in world.wait("dispatch_held").detail


def test_no_repairs_means_none(repairs):
    world = repairs(repairs=0)
    world.land("x1", "x2")
    assert (world.stuck(), world.receipts("repair_opened")) == ({"x2": ("held", "merge_conflict")}, [])
    assert "run `vnxd land x2`" in world.command("release", "x2")


def test_a_repair_hears_what_its_landing_is_told_and_ends_when_that_is_cancelled(repairs):
    world = repairs()
    world.repairers_do(Work(steps=50))
    world.request("x1", "x2")
    name = world.wait("dispatch_started").dispatch_id
    assert world.tell("tell", "x2", "Mind the order.") is None
    assert world.wait("instruction_added").dispatch_id == name
    world.command("cancel", "x2")
    assert world.wait("repair_closed").reason == "cancelled"
    world.settle()
    assert (world.stuck(), world.uncommitted, world.landed()) == ({}, {}, ["x1"])


def test_the_users_own_commits_are_repaired_and_those_made_meanwhile_follow(repairs):
    world = repairs(auto=True)
    world.land("x1")
    world.git.user_commits("xmine")
    assert world.wait("dispatch_started").dispatch_id.startswith("base-main.repair-")
    world.git.user_commits("more")
    world.wait("landing_repaired")
    world.settle()
    assert {"x1", "xmine", "more"} <= world.git.on_landed()
    assert (len(world.receipts("repair_opened")), world.stuck()) == (1, {})


def test_a_repair_does_not_bring_back_what_the_user_took_off_the_landed_branch(repairs):
    world = repairs()
    world.request("x1", "x2")
    world.wait("dispatch_started")
    del world.git.landed["main"]
    world.settle()
    world.run(300)
    assert (world.stuck(), world.git.on_landed()) == ({"x2": ("held", "moved_by_hand")}, set())
    assert not world.state.fleet.dispatches


def test_a_fleet_without_standing_workers_repairs_on_the_spawn_lane(repairs):
    world = repairs(0, tables={"dispatch": {"lane": "spawn"}})
    world.land("x1", "x2")
    assert (world.landed(), world.wait("repair_closed").terminal) == (["x1", "x2"], "S1")


def test_no_repair_runs_in_the_users_checkout():
    world = Repairs.__new__(Repairs)
    Scenario.__init__(world, 1, checks=CHECKS)
    world.git.clash = lambda ours, theirs: bool(ours and theirs)
    world.land("a", "b")
    assert "a repair needs a worker with a worktree" in world.why("b")


def test_all_that_a_person_tells_a_landings_repairs_reaches_each_later_one(repairs):
    world = repairs()
    blocked = {"final_messages": ["Which?\nResult: blocked"]}
    world.repairers_do(Work(**blocked), Work(**blocked), Work())
    world.request("x1", "x2")
    world.wait("dispatch_started")
    world.tell("tell", "x2", "Mind the order.")
    world.settle()
    assert world.submit(inputs.Answered("x2", None, "The first.", PERSON)).refusal is None
    world.settle()
    world.submit(inputs.Answered("x2", "yes", None, PERSON))
    world.settle()

    told, answered = prompts(world, "dispatch", "x2.repair")[-1].words
    assert (told.text, answered.text, "Which?" in answered.question) == (
        "Mind the order.",
        "The first.",
        True,
    )
    assert world.landed() == ["x1", "x2"]


@pytest.mark.parametrize(("words", "kinds"), [("done", ["drained"]), ("blocked", ["held", "drained"])])
def test_the_queue_is_drained_once_its_last_repair_is_over_and_a_held_one_alerts_once(repairs, words, kinds):
    world, tracker, alerts = repairs(2), AlertTracker(), []
    record = world._record
    world._record = lambda step: alerts.extend(tracker.alerts(step.receipts, world.state)) or record(step)
    world.repairers_do(Work(steps=10, final_messages=[f"Result: {words}"]))
    world.request("x1", "x2")
    world.finish("last")
    assert alerts == []
    world.settle()
    assert [each.kind for each in alerts] == kinds
