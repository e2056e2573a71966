"""What `wait`, `show`, `status` and the report say of landing, on real git."""

import json

import pytest

from tests.support.git import commit, git, repository

LANDED = "vnxd-landed/main"


@pytest.mark.slow
def test_wait_answers_for_the_landing_also_when_it_is_called_late(simulated):
    project, root, gate = simulated, simulated.root, simulated.scratch / "gate"
    held_up = f'while test "$VNXD_TERMINAL" = landing && test ! -e {gate}; do sleep 0.1; done'
    checks = {"tests": {"command": f"{held_up}; test ! -e broken"}}
    project.configure(2, checks=checks, dispatch={"checks": ["tests"]}, land={"auto": True, "repairs": 0})
    repository(root)
    project.start().run("pause")
    for name, log in {"a": "shared", "b": "shared"}.items():
        project.drop(name, f"sim: steps=1 log={log} {project.gate()}", base="main")
    project.receipt("dispatch_queued", 2)
    project.run("resume")
    project.receipt("dispatch_started", 2)
    commit(root, mine="mine\n")
    project.open_gate()
    project.receipt("dispatch_completed", 2)

    assert "The merge queue is checking it" in project.run("wait", "--timeout", "1s", expect=124).stderr
    gate.touch()
    said = project.run("wait", expect=1).stderr

    [held] = [each["dispatch_id"] for each in project.receipts("landing_held")]
    [landed] = {"a", "b"} - {held}
    assert f"It has landed on {LANDED}." in said
    assert f"Its landing is held: it conflicts with {LANDED} in shared.log" in said
    assert "To merge it" not in said
    assert f"{LANDED} is 2 commits ahead of main" in project.run("status").stdout
    assert "To bring that into main: vnxd land --apply" in project.run("show", landed).stdout
    report = json.loads(project.run("report", "--json").stdout)
    assert [each["dispatch_id"] for each in report["landing"]["latest"]] == [landed]
    assert [each["kind"] for each in report["attention"]] == ["landing_held"]

    project.run("stop")
    project.daemon.wait()
    project.run("wait", landed)
    assert json.loads(project.run("wait", held, "--json", expect=1).stdout)[0]["landing"] == "held"

    git(root, "merge", "--ff-only", LANDED)
    git(root, "merge", "--strategy=ours", "--no-edit", f"vnxd/{held}")
    assert "and main has it" in project.run("show", landed).stdout
    assert "It was merged into main by hand." in project.run("show", held).stdout
    project.start().receipt("landing_completed", dispatch_id=held)
    project.run("wait")

    commit(root, broken="")
    project.receipt("landing_stopped")
    assert "tests fails on main itself" in project.run("wait", expect=1).stderr


def test_work_that_is_not_all_on_its_branch_is_no_success_and_does_not_land_by_itself(simulated):
    project, root = simulated, simulated.root
    checked = {"checks": {"tests": {"command": "true"}}, "dispatch": {"checks": ["tests"]}}
    project.configure(1, fleet={"workspace": "worktree"}, **checked)
    repository(root, README="hello\n")
    project.start().drop("a", f"sim: steps=1 log=a {project.gate()}")
    project.receipt("dispatch_started")
    worktree = project.home.worktree("T1")
    (worktree / "README").write_text("Stashed, as by its agent.\n")
    git(worktree, "stash")
    project.open_gate()

    assert "some work is not on its branch" in project.run("wait", expect=1).stderr
    project.run("wait", "--allow-kept")
    assert "`vnxd land a` lands it all the same" in project.run("land", "--all", expect=4).stderr
    project.finish("b", "sim: steps=1 pace=0 log=b")
    assert "To land it: vnxd land b" in project.run("wait", "b").stderr
