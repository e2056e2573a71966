"""Whatever an agent or a person does in a worktree, no work is lost and the user's checkout is left alone."""

import shutil

import pytest

from tests.support.git import commit, git, repository
from tests.support.worktrees import Worker
from vnxd.core.effects import PublishResult
from vnxd.core.receipts import Diff
from vnxd.host.worktrees import saving
from vnxd.host.worktrees.worktree import Worktree, branch_name


@pytest.fixture
def project(tmp_path):
    """It has uncommitted work, which must be just the same afterwards."""
    root = repository(tmp_path / "project", shared="one\n", **{".gitignore": "built\n"})
    (root / "mine").write_text("not committed")
    head = git(root, "rev-parse", "main")
    yield root
    assert (git(root, "rev-parse", "main"), git(root, "status", "--short")) == (head, "?? mine")


@pytest.fixture
def worker(project, tmp_path):
    return Worker(tmp_path / "worktrees" / "T1", project)


def test_commits_and_leftovers_end_up_on_the_branch_and_the_next_dispatch_sees_neither(project, worker):
    base = worker.begin("job").base_commit
    own = commit(worker.path, shared="two\n")
    (worker.path / "left").write_text("a\nb\n")
    (worker.path / "built").write_text("ignored")

    done = worker.end()

    assert git(project, "rev-list", "vnxd/job").split() == [done.commit, own, base]
    assert done.diff == Diff(files=2, insertions=3, deletions=1)
    assert worker.end() == done
    worker.begin("next")
    assert sorted(each.name for each in worker.path.glob("[!.]*")) == ["built", "shared"]
    assert (worker.path / "shared").read_text() == "one\n"


def test_a_dispatch_starts_from_its_predecessors_merged(project, worker):
    worker.do("left", left="l")
    worker.do("right", right="r")
    assert worker.do("join", "left", "right", join="j").diff.files == 1
    assert {"left", "right", "join"} <= set(git(project, "ls-tree", "--name-only", "vnxd/join").split())


def test_a_conflict_is_named_and_a_branch_that_a_person_then_makes_is_used(project, worker, tmp_path):
    worker.do("left", shared="left\n")
    worker.do("right", shared="right\n")

    refusal = worker.begin("join", "left", "right")

    assert refusal.code == "merge_conflict"
    assert "vnxd/left and vnxd/right conflict in shared" in refusal.detail
    assert git(worker.path, "status", "--short") == ""
    git(project, "worktree", "add", "-b", "vnxd/join", tmp_path / "by-hand", "vnxd/left")
    mended = commit(tmp_path / "by-hand", shared="both\n")
    assert worker.begin("join", "left", "right", conflicted=True).code == "branch_in_use"
    git(project, "worktree", "remove", tmp_path / "by-hand")
    assert worker.begin("join", "left", "right", conflicted=True).base_commit == mended


def test_a_predecessor_whose_branch_the_user_deleted_is_not_brought_back(project, worker):
    worker.do("first", made="x")
    git(project, "branch", "-D", "vnxd/first")
    assert worker.begin("second", "first").base_commit == git(project, "rev-parse", "main")


@pytest.mark.parametrize(("mended", "caught_up"), [("other", True), ("shared", False)])
def test_a_retry_takes_in_the_users_new_commits_unless_they_conflict(tmp_path, mended, caught_up):
    root = repository(tmp_path / "moving", shared="one")
    worker = Worker(tmp_path / "T1", root)
    worker.do("job", shared="two")
    began, head = worker.prepared, commit(root, **{mended: "mended"})

    again = worker.begin("job", branch=began.branch, base_commit=began.base_commit, catch_up=True)

    assert again.base_commit == (head if caught_up else began.base_commit)
    assert ((worker.path / "other").exists(), (worker.path / "shared").read_text()) == (caught_up, "two")
    assert worker.end().diff.files == 1


def test_a_branch_of_that_name_from_elsewhere_is_not_moved(project, worker):
    earlier = worker.do("job", old="x").commit
    assert worker.begin("job").branch == worker.begin("job").branch == "vnxd/job-2"
    assert git(project, "rev-parse", "vnxd/job") == earlier


def test_a_branch_that_a_kill_left_unrecorded_is_used_though_the_base_has_moved(project, worker):
    moved = worker.do("other", later="1").commit
    git(project, "branch", "base")
    worker.begin("job", base="base")
    git(project, "branch", "--force", "base", moved)
    began = worker.begin("job", base="base")
    assert (began.branch, began.base_commit) == ("vnxd/job", moved)

    (worker.path / "work").write_text("1")
    done = worker.end().commit
    git(project, "branch", "--force", "base", worker.do("next", "job", more="1").commit)
    assert worker.begin("job", base="base").branch == "vnxd/job-2"
    assert git(project, "rev-parse", "vnxd/job") == done


@pytest.mark.parametrize(("in_use", "name"), [(False, "vnxd/job"), (True, "vnxd/job-2")])
def test_a_retried_fork_moves_its_branch_on_unless_that_is_checked_out(
    project, worker, tmp_path, in_use, name
):
    first = worker.do("job", one="1").commit
    worker.begin("job.a2r0b0", start="vnxd/job")
    (worker.path / "two").write_text("2")
    second = worker.end().commit
    if in_use:
        git(project, "worktree", "add", tmp_path / "theirs", "vnxd/job")
    assert Worktree(project, project).publish(PublishResult("job", 2, second, first)).branch == name
    assert git(project, "rev-parse", "vnxd/job") == (first if in_use else second)


def test_another_worker_continues_the_branch(project, worker):
    worker.do("job", first="1")
    other, began = Worker(worker.path.with_name("T2"), project), worker.prepared
    other.begin("job", branch=began.branch, base_commit=began.base_commit)
    (other.path / "second").write_text("2")
    assert other.end().diff.files == 2


def test_what_a_person_left_between_dispatches_is_rescued(project, worker):
    worker.do("first")
    (worker.path / "by-hand").write_text("precious")
    rescued = worker.begin("second").rescued_branch
    assert git(project, "show", f"{rescued}:by-hand") == "precious"
    assert not (worker.path / "by-hand").exists()


def test_the_branch_follows_an_agent_that_left_it_and_keeps_what_it_had(project, worker):
    worker.begin("job")
    abandoned = commit(worker.path, early="x")
    git(worker.path, "checkout", "-b", "feature", "main")
    feature = commit(worker.path, late="y")
    (worker.path / "left").write_text("z")

    done = worker.end()

    assert git(project, "rev-parse", "feature", done.rescued_branch).split() == [feature, abandoned]
    assert git(project, "show", "vnxd/job:left", "vnxd/job:late") == "zy"


def test_a_merge_and_a_lock_left_by_a_killed_agent_do_not_stop_the_commit(project, worker, monkeypatch):
    monkeypatch.setattr(saving, "STALE_LOCK_SECONDS", 0.01)
    worker.do("other", shared="other\n")
    worker.begin("job")
    commit(worker.path, shared="mine\n")
    git(worker.path, "merge", "vnxd/other", check=False)
    (worker.git_dir / "index.lock").touch()

    worker.end()

    assert "<<<<<<<" in git(project, "show", "vnxd/job:shared")
    assert worker.begin("next").branch == "vnxd/next"


def test_no_hook_runs_and_no_signature_is_asked_for(project, worker):
    for hook in ("pre-commit", "post-checkout", "reference-transaction"):
        (project / ".git/hooks" / hook).write_text("#!/bin/sh\nexit 1\n")
        (project / ".git/hooks" / hook).chmod(0o755)
    git(project, "config", "commit.gpgSign", "true")
    assert worker.do("job", made="x").diff.files == 1


@pytest.mark.parametrize("harm", ["deleted", "cut off"])
def test_a_broken_worktree_is_made_again_and_its_files_are_kept(project, worker, harm):
    worker.do("first")
    (worker.path / "built").write_text("kept")
    shutil.rmtree(worker.path if harm == "deleted" else project / ".git/worktrees")
    assert worker.do("second", made="x").diff.files == 1
    assert (worker.path.with_name("T1-detached") / "built").exists() == (harm == "cut off")


@pytest.mark.parametrize("dispatch_id", ["a-(b)&c", "a..b", "x.lock", "v1.", "a~1", "ü#1%,=+", "HEAD"])
def test_any_id_makes_a_branch(worker, dispatch_id):
    assert worker.begin(dispatch_id).branch == branch_name(dispatch_id)
