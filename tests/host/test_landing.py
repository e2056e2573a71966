"""The merge queue's git work, on real repositories."""

import os
import subprocess
import sys
import threading

import pytest
from msgspec.structs import replace

from tests.support.git import commit, git, repository
from tests.support.worktrees import shell
from vnxd.core.errors import VnxdError
from vnxd.core.landing.jobs import BuildBatch, MoveBranch, Piece
from vnxd.core.receipts import Carried
from vnxd.host.landing import merging, tips
from vnxd.host.landing.apply import fast_forward
from vnxd.host.landing.checkout import QueueCheckout
from vnxd.host.landing.start import start_commit

LANDED = "vnxd-landed/main"


class Repository:
    def __init__(self, directory):
        self.root = repository(
            directory / "project", **{"a.txt": "1\n", ".gitignore": "ignored*\n__pycache__\n"}
        )
        self.path = directory / "landing"
        self.checkout = QueueCheckout(self.path, self.root)
        self.checkout.worktree.ensure()

    def piece(self, name, files, after=None):
        git(self.root, "switch", "--force-create", f"vnxd/{name}", after.commit if after else "main")
        made = commit(self.root, **files)
        git(self.root, "switch", "main")
        carried = (Carried(after.landing_id, after.commit),) if after else ()
        return Piece(
            landing_id=name, dispatch_id=name, title=name, commit=made, branch=f"vnxd/{name}", after=carried
        )

    def build(self, *pieces, squash=False):
        job = BuildBatch(base_branch="main", ref=0, pieces=pieces, squash=squash)
        return merging.build(self.path, job, self.root)

    def move(self, previous, to):
        return tips.move(self.root, MoveBranch(base_branch="main", previous=previous, commit=to, ref=(0, 0)))

    def land(self, *pieces, squash=False):
        batch = self.build(*pieces, squash=squash)
        assert batch.misfits == ()
        assert self.move(batch.tips.landed, batch.candidates[-1].commit).merged
        return batch.candidates[-1].commit


@pytest.fixture
def repo(tmp_path):
    return Repository(tmp_path)


def misfits(batch):
    return {each.landing_id: (each.why.code, each.behind_others) for each in batch.misfits}


def test_a_batch_passes_over_what_does_not_fit_and_says_whether_others_may_be_at_fault(repo):
    first, clash = repo.piece("first", {"a.txt": "2\n"}), repo.piece("clash", {"a.txt": "3\n"})
    after, gone = repo.piece("after", {"b": ""}, clash), repo.piece("gone", {"c": ""})
    last, unqueued = repo.piece("last", {"d": ""}), repo.piece("unqueued", {"e": ""})
    git(repo.root, "branch", "-D", "vnxd/gone")

    batch = repo.build(first, clash, after, gone, repo.piece("carrier", {"f": ""}, unqueued), last)

    assert misfits(batch) == {
        "clash": ("merge_conflict", True),
        "after": ("predecessor_not_landed", True),
        "gone": ("branch_deleted", False),
        "carrier": ("predecessor_not_landed", False),
    }
    assert batch.misfits[0].conflicts == ("a.txt",)
    assert git(repo.root, "diff", "--name-only", "main", batch.candidates[-1].commit).split() == [
        "a.txt",
        "d",
    ]


@pytest.mark.parametrize("together", [True, False])
def test_a_squash_may_change_what_its_predecessor_or_its_own_earlier_squash_wrote(repo, together):
    first = repo.piece("first", {"a.txt": "2\n"})
    second = repo.piece("second", {"a.txt": "3\n"}, first)
    for pieces in [(first, second)] if together else [(first,), (second,)]:
        repo.land(*pieces, squash=True)
    git(repo.root, "switch", "vnxd/second")
    again = Piece(
        landing_id="second",
        dispatch_id="second",
        title="",
        commit=commit(repo.root, **{"a.txt": "4\n"}),
        branch=None,
    )

    tip = repo.land(again, squash=True)

    assert git(repo.root, "show", f"{tip}:a.txt") == "4"
    assert git(repo.root, "log", "--format=%s", f"main..{tip}").split() == ["second", "second", "first"]
    assert tips.has_landed(repo.root, tip, first.commit)


def test_work_whose_repair_was_squashed_has_landed(repo):
    clash, other = repo.piece("clash", {"a.txt": "3\n"}), repo.piece("other", {"b": ""})
    repo.land(repo.piece("first", {"a.txt": "2\n"}), squash=True)
    git(repo.root, "switch", "--detach", LANDED)
    git(repo.root, "merge", clash.commit, check=False)
    repaired = replace(clash, commit=commit(repo.root, **{"a.txt": "2\n3\n"}))

    tip = repo.land(repaired, squash=True)

    asked = (clash.commit, other.commit, "1" * 40)
    assert [tips.has_landed(repo.root, tip, each) for each in asked] == [True, False, False]


def test_work_that_did_not_run_a_check_may_only_add_to_its_protected_tests(repo):
    base = commit(repo.root, **{"test_a.py": "assert False\n"})
    changes = {"weakens": {"test_a.py": ""}, "hides": {"conftest.py": ""}, "adds": {"test_b.py": "", "b": ""}}
    guard = {"base_commit": base, "protect": (("test_*.py", "conftest.py"),)}

    batch = repo.build(*(replace(repo.piece(name, files), **guard) for name, files in changes.items()))

    assert misfits(batch) == dict.fromkeys(("weakens", "hides"), ("unverified", False))
    assert batch.misfits[0].why.detail.endswith("did not run their check: test_a.py")


def test_the_branch_moves_only_from_where_it_was_and_never_under_a_checkout(repo):
    first = repo.land(repo.piece("first", {"b": ""}))
    second = repo.build(repo.piece("second", {"c": ""})).candidates[0].commit
    assert not repo.move(None, second).merged
    git(repo.root, "switch", LANDED)
    assert f"is checked out in {repo.root}" in repo.move(first, second).obstacle
    assert git(repo.root, "rev-parse", LANDED) == first
    git(repo.root, "switch", "main")
    assert repo.move(first, second).merged == repo.move(first, second).merged == {second}


def test_a_move_that_an_earlier_try_makes_at_the_same_moment_is_no_obstacle(repo):
    first = repo.land(repo.piece("first", {"b": ""}))
    second = repo.build(repo.piece("second", {"c": ""})).candidates[0].commit
    lock = repo.root / f".git/refs/heads/{LANDED}.lock"
    lock.write_text(f"{second}\n")
    threading.Timer(0.5, lock.rename, [lock.with_suffix("")]).start()

    moved = repo.move(first, second)

    assert (moved.merged, moved.obstacle) == ({second}, None)


def test_a_commit_that_git_no_longer_has_is_not_taken_for_merged(repo):
    merged, unmerged = repo.piece("merged", {"b": ""}).commit, repo.piece("unmerged", {"c": ""}).commit
    git(repo.root, "merge", merged)
    assert tips.read(repo.root, "main", [merged, unmerged, "1" * 40]).merged == {merged}


def test_new_work_starts_with_the_users_newest_commits_unless_they_conflict(repo):
    landed = repo.land(repo.piece("first", {"a.txt": "2\n"}))
    start = start_commit(repo.path, "main", commit(repo.root, mine=""))
    assert git(repo.root, "diff", "--name-only", landed, start) == "mine"
    assert start_commit(repo.path, "main", commit(repo.root, **{"a.txt": "3\n"})) == landed
    unrelated = git(repo.root, "commit-tree", "-m", "Begin again", "main^{tree}")
    assert start_commit(repo.path, "main", unrelated) == landed


def test_each_check_finds_its_commit_and_the_dependencies_and_nothing_that_another_left(repo):
    one, two = (repo.piece(f"v{number}", {"work.py": f"x = {number}\n"}).commit for number in (1, 2))

    def run_at_one_moment():
        os.utime(repo.path / "work.py", (0, 0))
        command = [sys.executable, "-E", "-c", "from work import x; print(x)"]
        return subprocess.check_output(command, cwd=repo.path, text=True)

    repo.checkout.switch(one)
    (repo.path / "set up [1]").write_text("")
    repo.checkout.note_set_up("make")
    assert run_at_one_moment() == "1\n"
    for name in ("a.txt", "litter", "ignored-cache"):
        (repo.path / name).write_text("a check wrote this")

    repo.checkout.switch(two)

    assert git(repo.path, "status", "--short", "--ignored").splitlines() == [
        '?? "set up [1]"',
        "!! ignored-cache",
    ]
    assert run_at_one_moment() == "2\n"
    assert repo.checkout.worktree.set_up_stamp.exists()
    repo.checkout.switch(repo.piece("needs-more", {"package.json": "{}"}).commit)
    assert not repo.checkout.worktree.set_up_stamp.exists()


def test_a_check_finds_each_submodule_at_the_candidates_commit(repo, tmp_path):
    library = repository(tmp_path / "library", version="1")
    git(repo.root, "-c", "protocol.file.allow=always", "submodule", "add", library, "lib")
    old = commit(repo.root)
    commit(repo.root / "lib", version="2")
    bumped = repo.piece("bump", {})
    git(repo.root, "submodule", "update")
    for candidate, version in ((old, "1"), (repo.land(repo.piece("other", {"b": ""}), bumped), "2")):
        for _ in range(2):
            assert repo.checkout.switch(candidate) is None
            assert (repo.path / "lib/version").read_text() == version
            (repo.path / "lib/version").write_text("a check wrote this")


@pytest.mark.parametrize("name", ["a.txt", "new", "ignored-file"])
def test_applying_overwrites_no_file_of_the_users(repo, name):
    git(repo.root, "config", "merge.autoStash", "true")
    landed = repo.land(repo.piece("first", {"a.txt": "2\n", "new": "", "ignored-file": "", ".gitignore": ""}))
    before = git(repo.root, "rev-parse", "main")
    (repo.root / name).write_text("mine")
    with pytest.raises(VnxdError, match="nothing was changed"):
        fast_forward(repo.root, "main", landed)
    assert ((repo.root / name).read_text(), git(repo.root, "rev-parse", "main")) == ("mine", before)


def test_applying_goes_only_forward_and_leaves_another_branch_checked_out(repo):
    landed = repo.land(repo.piece("first", {"b": ""}))
    git(repo.root, "switch", "-c", "topic")
    assert [fast_forward(repo.root, "main", landed) for _ in range(2)] == [True, False]
    assert (git(repo.root, "rev-parse", "main"), (repo.root / "b").exists()) == (landed, False)
    commit(repo.root, mine="")
    with pytest.raises(VnxdError, match="commits that have not landed"):
        fast_forward(repo.root, "topic", landed)


@pytest.mark.parametrize(
    ("rewrite", "refused"),
    [
        ("git reset --hard HEAD~", True),
        ("git rm secret; git commit --amend -m Work", True),
        ("touch more; git add more; git commit --amend -m Work", False),
        ("git commit --amend -m Better; echo 2 > mine; git commit -am Next", False),
        (f"git merge {LANDED}; git reset --hard ORIG_HEAD", False),
    ],
)
def test_applying_brings_back_no_commit_that_the_user_has_taken_off_the_base(repo, rewrite, refused):
    work = repo.piece("first", {"b": ""})
    commit(repo.root, mine="1\n", secret="")
    landed = repo.land(work)
    shell(repo.root, rewrite)
    before = git(repo.root, "rev-parse", "main")
    landed = git(repo.root, "commit-tree", "-m", "Merge", "-p", landed, "-p", before, f"{landed}^{{tree}}")
    if refused:
        with pytest.raises(VnxdError, match=r"bring back what you took off it: \w+ Work"):
            fast_forward(repo.root, "main", landed)
    else:
        fast_forward(repo.root, "main", landed)
    assert git(repo.root, "rev-parse", "main") == (before if refused else landed)
