"""Worktrees, lanes and checks, on the real Claude Code wherever its behaviour matters."""

import json
import shlex

import psutil
import pytest

from tests.support.git import git, repository
from tests.support.project import ONE_ROTATION, running, steps


def lines(project, revision):
    return [line.split(",")[0] for line in git(project.root, "show", revision).splitlines()]


def test_four_workers_edit_one_file_at_once_and_the_users_checkout_is_untouched(claude):
    repository(claude.root, **{"shared.log": "start\n", ".gitignore": "prepared\n"})
    (claude.root / "shared.log").write_text("mine\n")
    claude.start(4, worktree={"setup": "echo $VNXD_TERMINAL >> prepared"})
    assert "workspace: worktree" in claude.log()
    assert "will not see your uncommitted changes to shared.log" in claude.log()
    before = git(claude.root, "status", "--short", "--branch"), git(claude.root, "rev-parse", "HEAD")

    for name in "abcd":
        claude.drop(name, f"sim: steps=3 log=shared {claude.gate(after=2)}")
    claude.receipt("dispatch_started", 4)
    claude.open_gate()
    waited = claude.run("wait", *"abcd")

    done = claude.receipts("dispatch_completed")
    assert {each["terminal"] for each in done} == {"T1", "T2", "T3", "T4"}
    assert claude.receipts("dispatch_started")[-1]["seq"] < done[0]["seq"]
    for each in done:
        assert lines(claude, f"{each['commit']}:shared.log") == ["start", *steps(each["dispatch_id"], 3)]
        assert git(claude.root, "rev-parse", each["branch"]) == each["commit"]
        assert each["diff"] == {"files": 1, "insertions": 3, "deletions": 0}
        assert (claude.home.worktree(each["terminal"]) / "prepared").read_text() == f"{each['terminal']}\n"
    assert (
        git(claude.root, "status", "--short", "--branch"),
        git(claude.root, "rev-parse", "HEAD"),
    ) == before
    assert (claude.root / "shared.log").read_text() == "mine\n"
    assert "To merge it: git merge vnxd/a" in waited.stderr


@pytest.mark.slow
def test_a_chain_sees_its_predecessors_commits_across_a_rotation_in_mid_dispatch(claude):
    repository(claude.root)
    claude.start(2)
    claude.drop("third", "sim: steps=1 log=chain", after="second", terminal="T1")
    claude.drop("second", "sim: steps=16 tokens=11000 pace=0.3 log=chain", after="first", terminal="T2")
    claude.drop("first", "sim: steps=2 log=chain", terminal="T1")

    claude.run("wait", "third")

    assert claude.receipts("dispatch_continued", dispatch_id="second")
    assert lines(claude, "vnxd/third:chain.log") == steps("first", 2) + steps("second", 16) + steps(
        "third", 1
    )
    assert len(claude.api.prompts("<predecessor>\nSimulated 2 steps of first.")) == 2
    assert len(claude.api.prompts("<predecessor>\nSimulated 16 steps of second.")) == 1
    shown = json.loads(claude.run("show", "third", "--json").stdout)
    git(claude.root, *shlex.split(shown["merge_command"])[1:])
    assert len(claude.steps("chain")) == 19


@pytest.mark.slow
@pytest.mark.parametrize(("lane", "slot"), [("spawn", "S1"), ("headless", "H1")])
def test_a_lane_runs_a_dispatch_through_a_rotation_and_a_restart_and_closes(project, lane, slot):
    repository(project.root)
    project.start(0, dispatch={"lane": lane}, rotation={"hard_pct": 40})
    project.drop("job", f"!touch pwned @x\nsim: {ONE_ROTATION} {project.gate(after=5)}")
    project.receipt("dispatch_continued")
    agent = project.agent(slot)
    project.kill()
    project.open_gate()
    project.start(ready=False)

    done = project.receipt("dispatch_completed")

    assert (done["terminal"], done["lane"], done["reported"]) == (slot, lane, "done")
    assert lines(project, "vnxd/job:steps.log") == steps("job", 5)
    assert done["diff"]["files"] == 1
    assert project.receipt("rotation_completed")["handover_source"] == "agent"
    project.until(lambda: not running(agent) and slot not in project.tmux("list-sessions"))
    if project.api:
        assert project.spent() == project.api.spent()
    assert any(each.get("cost_usd") for each in project.receipts())


def test_a_headless_agent_is_refused_what_would_need_a_person(project):
    project.start(0, dispatch={"lane": "headless"})
    assert project.finish("job", "sim: ask steps=1")["reported"] == "done"
    assert not (project.root / "job.asked").exists()
    assert not project.receipts("terminal_waiting")


def test_a_failing_checks_output_goes_back_to_the_agent(either):
    tests = "test -e $VNXD_DISPATCH_ID.fixed || { echo 'expected 3, got 4'; exit 1; }"
    either.start(
        1, checks={"tests": {"command": tests}, "review": {"command": "echo 0.9", "score": "output"}}
    )

    done = either.finish("job", "sim: steps=1 fix", checks="[tests, review]")

    assert (done["verified"], done["score"], done["attempt"]) == (True, 0.9, 1)
    assert done["response_seconds"] >= 0.19
    assert either.receipt("check_failed")["detail"] == "it exited with 1: expected 3, got 4"
    if either.api:
        assert len(either.api.prompts("expected 3, got 4\n</check-output>")) == 1


def test_checks_run_in_the_worktree_and_survive_a_restart_and_a_cancel_ends_one(simulated):
    repository(simulated.root)
    gate = simulated.scratch / "go"
    checks = {
        "slow": {
            "command": f"echo $$ >> {gate}.pids; until [ -e {gate} ]; do sleep 0.1; done; test -e steps.log"
        },
        "broken": {"command": "no-such-program"},
        "small": {"command": 'test "$(git diff --name-only $VNXD_BASE | wc -l)" -lt 5', "kind": "rule"},
    }

    def runs(count):
        pids = gate.with_suffix(".pids")
        simulated.until(lambda: pids.exists() and len(pids.read_text().split()) == count)
        return psutil.Process(int(pids.read_text().split()[-1]))

    simulated.start(1, fleet={"workspace": "worktree"}, checks=checks)
    simulated.drop("unwanted", "sim: steps=1 log=steps", checks="slow")
    first = runs(1)
    simulated.run("cancel", "unwanted")
    assert simulated.receipt("dispatch_cancelled")["diff"]["files"] == 1
    assert not running(first)

    simulated.drop("job", "sim: steps=1 log=steps", checks="[slow, broken]")
    orphan = runs(2)
    simulated.kill()
    simulated.tmux("kill-server")
    simulated.start(ready=False)
    runs(3)
    simulated.receipt("session_started", count=3)
    assert not running(orphan)
    gate.touch()

    done = simulated.receipt("dispatch_completed")
    assert (done["verified"], done["score"], done["reason"]) == (None, None, "check_error")
    assert [each["check"] for each in simulated.receipts("check_passed")] == ["slow", "small"]


def test_a_failing_set_up_says_why_and_runs_no_agent(simulated):
    repository(simulated.root)
    simulated.configure(2, worktree={"setup": "echo no lock file; false"}, limits={"crash_backoff": "1m"})
    git(simulated.root, "branch", "vnxd")
    assert "git branch -m vnxd" in simulated.run("start", expect=1).stderr
    git(simulated.root, "branch", "-m", "vnxd", "mine")

    assert "worktree.setup failed: no lock file" in simulated.run("start", "--detach").stderr
    assert not simulated.receipts("session_started")
