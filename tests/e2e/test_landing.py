"""The merge queue on real git, through the commands."""

import json

import psutil
import pytest

from tests.support.cluster import join
from tests.support.git import commit, git, repository
from tests.support.project import running

LANDED = "vnxd-landed/main"
NOT_BOTH = "! { test -e left.log && test -e right.log; } && ! test -e broken"


def checked(project):
    """A check that fails with both `left` and `right`, notes each tree that passes, and makes a mess."""
    note = f"git rev-parse 'HEAD^{{tree}}' >> {project.scratch}/passed"
    mess = 'test "$VNXD_TERMINAL" != landing || { echo mess >> README; touch litter; }'
    command = f'test ! -e litter && test "$(cat README)" = hello && {NOT_BOTH} && {note} && {{ {mess}; }}'
    return {"checks": {"tests": {"command": command}}, "dispatch": {"checks": ["tests"]}}


def files_on(project, revision):
    return set(git(project.root, "ls-tree", "--name-only", revision).split()) - {"README"}


def shown(project, name):
    return json.loads(project.run("show", name, "--json").stdout)


def work(project, **logs):
    for name, log in logs.items():
        project.drop(name, f"sim: steps=1 pace=0 log={log}")
    project.run("wait", *logs)


def test_land_merges_what_is_sound_holds_the_rest_and_applies_it_to_a_dirty_checkout(simulated):
    project, root = simulated, repository(simulated.root, README="hello\n")
    git(root, "config", "merge.ff", "only")
    git(root, "config", "branch.main.mergeOptions", "--squash")
    for hook in ("pre-merge-commit", "reference-transaction", "post-checkout", "post-merge"):
        (root / ".git/hooks" / hook).write_text(f"#!/bin/sh\ntouch {project.scratch}/hook-ran\n")
        (root / ".git/hooks" / hook).chmod(0o755)
    publish = f'echo "$VNXD_LANDED_BRANCH $VNXD_LANDED_IDS" >> {project.scratch}/published'
    project.start(2, **checked(project), land={"repairs": 0, "publish": publish})
    work(project, a="shared", b="shared", c="left", d="right", e="other")
    (root / "README").write_text("hello, and my draft\n")
    before = git(root, "rev-parse", "main")
    assert shown(project, "a")["landing"] is None

    said = project.run("land", "--all", expect=4).stderr

    assert "b is held: it conflicts with vnxd-landed/main in shared.log" in said
    assert "d is held: tests fails once it is merged" in said
    assert files_on(project, LANDED) == {"shared.log", "left.log", "other.log"}
    assert git(root, "show", f"{LANDED}:README") == "hello"
    passed = (project.scratch / "passed").read_text().split()
    moves = git(root, "log", "--walk-reflogs", "--format=%T", LANDED).split()
    assert moves
    assert all(tree in passed for tree in moves)
    published = (project.scratch / "published").read_text()
    assert published.replace(f"{LANDED} ", "").split() == ["a", "c", "e"]
    assert [shown(project, each)["landing"] for each in "ab"] == ["landed", "held"]
    assert "To merge it" not in project.run("show", "a").stdout
    assert git(root, "rev-parse", "main") == before

    (root / "other.log").write_text("mine\n")
    assert "nothing was changed" in project.run("land", "--apply", expect=1).stderr
    (root / "other.log").unlink()
    project.run("land", "a", "--apply")
    assert git(root, "rev-parse", "main") == git(root, "rev-parse", LANDED)
    assert (root / "README").read_text() == "hello, and my draft\n"
    assert len(project.receipts("landing_completed", dispatch_id="a")) == 1
    assert not (project.scratch / "hook-ran").exists()


@pytest.mark.parametrize("strategy", ["squash", pytest.param("merge", marks=pytest.mark.slow)])
def test_with_auto_work_builds_on_what_has_landed_and_on_the_users_commits(simulated, strategy):
    project, root = simulated, repository(simulated.root, README="hello\n", **{".gitignore": "vnxd.toml\n"})
    project.start(1, **checked(project), land={"auto": True, "strategy": strategy, "repairs": 0})
    project.drop("a", "sim: steps=1 pace=0 log=shared")
    project.drop("b", "sim: steps=1 pace=0 log=shared", after="a")
    project.receipt("landing_completed", dispatch_id="b")
    project.run("land", "b")
    mine = commit(root, mine="mine\n")
    work(project, c="shared")
    project.run("land", "c", "--apply")

    assert git(root, "ls-tree", "--name-only", "vnxd/c", "mine") == "mine"
    assert [line.split(",")[0] for line in (root / "shared.log").read_text().splitlines()] == [
        f"step 1 of {name}" for name in "abc"
    ]
    assert git(root, "merge-base", mine, LANDED) == mine
    assert ("vnxd/a" in git(root, "branch", "--merged", "main")) == (strategy == "merge")

    commit(root, broken="")
    assert "tests fails on main itself" in project.receipt("landing_stopped")["detail"]
    assert "Landing on vnxd-landed/main has stopped" in project.run("status", expect=None).stdout
    assert "broken" not in files_on(project, LANDED)


@pytest.mark.slow
def test_a_kill_between_the_receipt_and_the_move_is_put_right(simulated):
    project, root = simulated, repository(simulated.root, README="hello\n")
    real, trap = (project.scratch / "bin/git").resolve(), project.scratch / "trap"
    (project.scratch / "bin/git").unlink()
    (project.scratch / "bin/git").write_text(
        f'#!/bin/sh\ncase "$*" in *update-ref*vnxd-landed*) rm {trap} && kill -9 $PPID && exit 1;; esac\n'
        f'exec {real} "$@"\n'
    )
    (project.scratch / "bin/git").chmod(0o755)
    trap.touch()
    land = {"auto": True, "publish": f'echo "$VNXD_LANDED_IDS" >> {project.scratch}/published'}
    project.start(1, **checked(project), land=land)
    project.drop("a", "sim: steps=1 pace=0 log=a")
    project.until(lambda: project.daemon.poll() is not None)
    assert git(root, "branch", "--list", LANDED) == ""

    project.start().run("land", "a")

    [landed] = project.receipts("landing_completed")
    assert git(root, "rev-parse", LANDED) == landed["commit"]
    assert (project.scratch / "published").read_text() == "a\n"


@pytest.mark.slow
def test_in_a_cluster_one_host_lands_what_the_others_complete(server, simulated, make_project):
    lander, worker, origin = simulated, make_project("demo"), simulated.scratch / "origin.git"
    git(lander.scratch, "clone", "--bare", repository(lander.root, README="hello\n"), origin)
    git(lander.root, "remote", "add", "origin", origin)
    git(worker.scratch, "clone", origin, worker.root)
    tables, cluster = checked(lander) | {"fleet": {"workspace": "worktree"}}, {"remote": "origin"}
    land = {"auto": True, "publish": 'git push origin "$VNXD_LANDED_BRANCH"'}
    join(lander, server, "alpha", 1, cluster, **tables, land=land).run("pause")
    join(worker, server, "beta", 1, cluster, **tables)
    worker.run("add", "--shared", "--id", "a", "sim: steps=1 pace=0 log=a")
    worker.run("add", "--shared", "--id", "b", "--after", "a", "sim: steps=1 pace=0 log=b")

    lander.receipt("landing_completed", dispatch_id="b")
    lander.run("land", "--all", "--apply")

    assert [each["dispatch_id"] for each in lander.receipts("landing_completed")] == ["a", "b"]
    assert git(origin, "rev-parse", LANDED) == git(lander.root, "rev-parse", "main")
    assert {"a.log", "b.log"} <= files_on(lander, "main")
    assert (shown(lander, "b")["landing"], worker.receipts("landing_queued")) == ("landed", [])


@pytest.mark.slow
def test_land_follows_what_the_user_does_to_the_branches(simulated):
    project, root = simulated, repository(simulated.root, README="hello\n")
    git(root, "branch", "stable")
    project.start(2, **checked(project), land={"repairs": 0})
    project.drop("unchecked", "sim: steps=1 pace=0 log=unchecked", checks="[]")
    project.drop("after", "sim: steps=1 pace=0 log=after", after="unchecked")
    project.drop("backport", "sim: steps=1 pace=0 log=backport", base="stable")
    project.drop("nothing", "sim: steps=1 pace=0")
    work(project, deleted="deleted", merged="merged")
    project.run("wait")
    git(root, "branch", "-D", "vnxd/deleted")
    git(root, "merge", "vnxd/merged")
    assert shown(project, "merged")["landing"] == "landed"

    said = project.run("land", "--all", expect=4).stderr
    for sentence in (
        "unchecked is held: it is not verified",
        "after is queued: it is after unchecked",
        "nothing landed: it adds nothing",
        "merged landed: it was merged already",
        "deleted is left out: deleted",
    ):
        assert sentence in said
    assert files_on(project, "vnxd-landed/stable") == {"backport.log"}

    project.run("land", "unchecked", "after")
    git(root, "switch", LANDED)
    assert "is checked out in" in project.run("land", "deleted", expect=4).stderr
    git(root, "switch", "main")
    project.run("land", "deleted")
    git(root, "branch", "--force", LANDED, f"{LANDED}~")
    assert "moved by hand" in project.run("land", "--apply", expect=1).stderr
    git(root, "branch", "-D", LANDED)
    project.run("land", "deleted")
    assert files_on(project, LANDED) == {"merged.log", "deleted.log"}


@pytest.mark.slow
def test_a_restart_or_a_cancel_ends_a_landings_check_that_hangs(simulated):
    project, pid = simulated, simulated.scratch / "pid"
    repository(project.root, README="hello\n")
    hang = f"if test -e a.log -a -e b.log; then echo $$ > {pid}; sleep 600; fi"
    project.start(2, checks={"tests": {"command": hang}}, dispatch={"checks": ["tests"]})
    work(project, a="a", b="b", c="c")
    project.run("land", "--all", "--timeout", "1s", expect=124)
    orphan = psutil.Process(int(project.until(lambda: pid.exists() and pid.read_text())))
    project.kill()
    pid.unlink()
    project.start()
    hanging = psutil.Process(int(project.until(lambda: pid.exists() and pid.read_text())))
    assert not running(orphan)

    assert "b is out of the merge queue" in project.run("cancel", "b").stderr
    project.run("land", "a", "c")

    assert (files_on(project, LANDED), running(hanging)) == ({"a.log", "c.log"}, False)
    assert all(each["passed"] for each in project.receipts("landing_checked"))


@pytest.mark.slow
@pytest.mark.parametrize("land", [{"strategy": "squash"}, {"auto": True}])
def test_retries_in_a_group_land_once_and_carry_in_no_unverified_work(simulated, land):
    project, root = simulated, repository(simulated.root, README="hello\n")
    project.start(2, **checked(project), land=land | {"repairs": 0})
    for name, checks in (("first", "[]"), ("second", "[tests]"), ("third", "[tests]")):
        project.finish(name, "sim: steps=1 pace=0 log=shared", group="g", checks=checks)
    for name, count in (("third", 2), ("second", 2)):
        project.run("retry", name)
        project.receipt("dispatch_completed", count, dispatch_id=name)
        assert "first is held" in project.run("land", "--all", expect=4).stderr
        assert git(root, "branch", "--list", LANDED) == ""

    project.run("land", "first", "second", "third")

    landed = [each["dispatch_id"] for each in project.receipts("landing_completed")]
    assert landed == ["first", "second", "third"]
    assert git(root, "diff", LANDED, "vnxd/second") == ""


@pytest.mark.slow
def test_a_dependent_does_not_carry_in_work_that_is_retried_while_it_runs(simulated):
    project, root = simulated, repository(simulated.root, README="hello\n")
    project.start(2, **checked(project))
    project.finish("unchecked", "sim: steps=1 pace=0 log=unchecked", checks="[]")
    project.drop("after", f"sim: steps=1 log=after {project.gate()}", after="unchecked")
    project.receipt("dispatch_started", dispatch_id="after")
    project.run("pause")
    project.run("retry", "unchecked")
    project.open_gate()
    project.run("wait", "after")

    assert "it is after unchecked" in project.run("land", "--all", expect=4).stderr
    assert git(root, "branch", "--list", LANDED) == ""
