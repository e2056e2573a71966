"""`vnxd diff`, `vnxd retry -m` and `vnxd clean`, on real git."""

import json
import os
import pty

import pytest

from tests.support.cluster import join
from tests.support.git import commit, git, repository
from vnxd.client.diff import changes


def started(project, **tables):
    checked = {"checks": {"tests": {"command": "true"}}, "dispatch": {"checks": ["tests"]}}
    project.configure(1, fleet={"workspace": "worktree"}, **checked, **tables)
    repository(project.root, README="hello\n")
    return project.start()


def changed(project, name, *more):
    return project.run("diff", name, "--name-only", *more).stdout.split()


def branches(project):
    return git(project.root, "branch", "--list", "vnxd/*", "--format=%(refname:short)").split()


def test_a_diff_has_only_the_dispatchs_own_changes_also_while_it_runs(simulated):
    project = started(simulated)
    project.finish("a", "sim: steps=1 log=a")
    project.drop("b", f"sim: steps=2 log=b {project.gate(after=1)}", after="a")
    project.until((project.home.worktree("T1") / "b.log").exists)
    commit(project.root, mine="mine\n")

    assert changed(project, "b") == ["b.log"]
    assert git(project.home.worktree("T1"), "status", "--short") == "?? b.log"
    project.run("cancel", "b")
    project.receipt("dispatch_cancelled")
    assert "+step 1 of b" in project.run("diff", "b").stdout
    assert "a.log | 1 +" in project.run("diff", "--stat", "a").stdout
    assert "+++ b/a.log" in json.loads(project.run("diff", "a", "--json").stdout)[0]["text"]
    (below := project.root / "below").mkdir()
    from_below = project.run("diff", "a", "--json", "../a.log", directory=below).stdout
    assert "+++ b/a.log" in json.loads(from_below)[0]["text"]
    assert changed(project, "a", "--", "README") == []
    assert project.run("diff", "a", "-U", "3").stderr == "a has changed nothing in 3.\n"
    assert project.run("diff", "a", "a.log").stderr == ""
    assert "no dispatch has the id c" in project.run("diff", "c", expect=1).stderr

    paged, (keyboard, terminal) = project.scratch / "paged", pty.openpty()
    git(project.root, "config", "core.pager", f"cat >> {paged}")
    for command in ("diff", "log"):
        assert project.spawn(command, "a", stdout=terminal).wait() == 0
    os.close(keyboard), os.close(terminal)
    assert "\x1b[32m+" in paged.read_text()
    assert "Simulated 1 steps of a" in paged.read_text()


@pytest.mark.slow
@pytest.mark.parametrize("strategy", ["merge", "squash"])
def test_a_change_lands_after_the_work_has_landed_and_after_its_branch_is_cleaned(simulated, strategy):
    project = started(simulated, land={"auto": True, "strategy": strategy})
    project.finish("a", "sim: steps=1 log=a")
    project.finish("b", "sim: steps=1 log=a", after="a")
    project.receipt("landing_completed", 2)
    assert "it is not merged into main" in project.run("clean").stdout
    assert "give the text" in project.run("retry", "a", "-m", " ", expect=1).stderr

    project.run("retry", "a", "-m", "Once more", "--wait")
    assert project.receipts("workspace_prepared")[-1]["branch"] == "vnxd/a"
    assert project.run("diff", "a").stdout.count("+step 1 of a") == 2
    project.run("land", "--apply")
    assert "Would remove branch vnxd/b" in project.run("clean", "--dry-run").stdout
    assert branches(project) == ["vnxd/a", "vnxd/b"]
    assert "2 branches" in project.run("clean").stdout
    assert branches(project) == []
    git(project.root, "gc", "--prune=now")

    project.run("retry", "a", "-m", "And one more thing", "--wait")
    project.run("land", "--apply")
    assert (project.root / "a.log").read_text().count("\n") == 4
    assert "+step 1 of b" not in project.run("diff", "a").stdout
    assert len(changes(project.home, "a")) == 3
    last = [each for each in json.loads(project.run("log", "a", "--json").stdout) if each["kind"] == "user"][
        -1
    ]
    assert all(text in last["text"] for text in ("log=a", "Once more", "asks for this change", "one more"))
    assert [each["kind"] for each in json.loads(project.run("show", "a", "--json").stdout)["additions"]] == [
        "change"
    ] * 2


def test_a_waiting_dependent_starts_from_the_changed_work_even_if_its_branch_was_deleted(simulated):
    project = started(simulated)
    project.finish("a", "sim: steps=1 log=a")
    project.run("pause")
    project.drop("b", "sim: steps=1 log=b", after="a", priority="P0")
    project.receipt("dispatch_queued", 2)
    git(project.root, "branch", "-D", "vnxd/a")

    project.run("retry", "a", "-m", "Once more")
    assert (
        "it is still queued; `vnxd tell a TEXT`" in project.run("retry", "a", "-m", "More", expect=1).stderr
    )
    project.run("resume")
    project.receipt("dispatch_completed", dispatch_id="b")

    assert git(project.root, "show", "vnxd/b:a.log").count("step 1 of a") == 2
    assert project.run("diff", "a").stdout.count("+step 1 of a") == 2
    assert changed(project, "b") == ["b.log"]


@pytest.mark.slow
def test_a_change_request_reaches_a_shared_dispatch(server, simulated):
    project = join(simulated, server, "alpha")
    project.finish("job", "sim: steps=0", shared="yes")

    project.run("retry", "job", "-m", "Make it blue")
    project.receipt("dispatch_completed", 2)

    assert "Keep the rest as it is: Make it blue" in project.run("log", "job").stdout


@pytest.mark.slow
def test_clean_frees_an_idle_worktree_and_keep_bounds_the_rest(simulated):
    project, home = started(simulated), simulated.home
    for name in "ab":
        project.finish(name, f"sim: steps=1 log={name}")
    project.run("rotate", "T1")
    project.receipt("rotation_completed")
    git(project.root, "merge", "--squash", "vnxd/a")
    commit(project.root)
    assert "Kept worktree T1: T1 is open" in project.run("clean").stdout
    project.run("stop", "--terminals")
    ledger, handovers = home.ledger.read_bytes(), set(home.handovers.iterdir())

    (home.worktree("T1") / "idea").write_text("mine")
    assert "files that are on no branch: idea" in project.run("clean").stdout
    (home.worktree("T1") / "idea").unlink()
    result = json.loads(project.run("clean", "--json").stdout)
    assert [each["name"] for each in result["removed"]] == ["T1"]
    assert result["freed_bytes"] > 0
    assert git(project.root, "worktree", "list").count("\n") == 0
    assert not any(home.run.glob("T1/*/"))
    assert branches(project) == ["vnxd/b"]
    assert (home.ledger.read_bytes(), set(home.handovers.iterdir())) == (ledger, handovers)
    assert changed(project, "a") == ["a.log"]
    assert [
        each["dispatch_id"] for each in json.loads(project.run("list", "--json").stdout) if each["merged"]
    ] == ["a"]
    assert json.loads(project.run("show", "a", "--json").stdout)["merged"]

    (old := home.handovers / "old-T1-ROTATION-HANDOVER.md").write_text("Long ago")
    for path in (old, *home.dispatches.rglob("*"), *home.conversations.rglob("*")):
        os.utime(path, (0, 0))
    project.env["VNXD_STORAGE__KEEP"] = "30d"
    project.start().until(lambda: not old.exists())
    project.until(lambda: [each.name for each in (home.dispatches / "a").iterdir()] == [".claim"])
    assert home.instruction("b").exists()
    assert "its text is no longer kept" in project.run("retry", "a", expect=1).stderr
    assert project.finish("c", "sim: steps=1 log=c")["event_type"] == "dispatch_completed"
