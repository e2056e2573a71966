"""What counts as merged, and what `clean` leaves alone."""

import shutil

import pytest

from tests.support.git import commit, git, repository
from vnxd.daemon.cleaning import records
from vnxd.daemon.cleaning.cleaner import Cleaner
from vnxd.host.worktrees.set_aside import Folder
from vnxd.host.worktrees.worktree import Worktree


@pytest.fixture
def root(home):
    """A repository with two commits on `vnxd/a`, and one of the user's since."""
    repository(home.root, app="1\n")
    git(home.root, "switch", "-c", "vnxd/a")
    commit(home.root, app="2\n")
    commit(home.root, new="new\n")
    git(home.root, "switch", "main")
    commit(home.root, mine="mine\n")
    Folder(home.worktree("T1"), "vnxd/a").begin("main")
    return home.root


def clean(home, standstill=lambda act: act({})):
    return {(each.kind, each.name): each.kept for each in Cleaner(home, standstill, 0).run()}


@pytest.mark.parametrize(
    "how", ["merge --no-edit vnxd/a", "merge --squash vnxd/a", "cherry-pick main..vnxd/a"]
)
def test_merged_work_goes_even_if_its_lines_were_rewritten_since(home, root, how):
    git(root, *how.split())
    commit(root)
    commit(root, app="3\n")
    tip = git(root, "rev-parse", "vnxd/a")

    assert clean(home)["branch", "vnxd/a"] is None
    assert git(root, "branch", "--list", "vnxd/*") == ""
    assert git(root, "for-each-ref", "--contains", tip)


@pytest.mark.parametrize("how", ["status", "cherry-pick vnxd/a", "switch -c trial vnxd/a"])
def test_work_stays_unless_its_own_base_has_all_of_it(home, root, how):
    git(root, *how.split())

    assert clean(home) == {("branch", "vnxd/a"): "it is not merged into main"}


@pytest.mark.parametrize("how", ["merge --squash vnxd/a", "cherry-pick main..vnxd/a"])
@pytest.mark.parametrize("undo", ["rm new", "checkout HEAD~2 -- app"])
def test_a_branch_that_takes_back_some_of_what_was_squashed_stays(home, root, how, undo):
    git(root, *how.split())
    commit(root)
    git(root, "switch", "vnxd/a")
    git(root, *undo.split())
    commit(root)
    git(root, "switch", "main")

    assert clean(home)["branch", "vnxd/a"] == "it is not merged into main"


def test_a_squashed_branch_goes_although_it_took_back_some_of_its_own_work_before(home, root):
    git(root, "switch", "vnxd/a")
    git(root, "rm", "new")
    commit(root, other="1\n")
    git(root, "switch", "main")
    git(root, "merge", "--squash", "vnxd/a")
    commit(root)
    commit(root, other="2\n")

    assert clean(home)["branch", "vnxd/a"] is None


def test_a_merge_driver_that_drops_a_side_does_not_make_a_branch_merged(home, root):
    git(root, "config", "merge.ours.driver", "true")
    commit(root, app="mine\n", new="mine\n", **{".gitattributes": "* merge=ours\n"})

    assert clean(home)["branch", "vnxd/a"] == "it is not merged into main"


def test_a_merged_branch_stays_if_it_is_checked_out_or_not_vnxds(home, root):
    git(root, "merge", "--no-edit", "vnxd/a")
    git(root, "branch", "vnxd/mine")
    git(root, "switch", "vnxd/a")

    assert clean(home) == {("branch", "vnxd/a"): f"it is checked out in {root}"}


def test_a_branch_stays_if_it_is_needed_or_has_moved_since_it_was_judged(home, root):
    git(root, "merge", "--no-edit", "vnxd/a")
    answers = iter([{}])
    assert (
        clean(home, lambda act: act(next(answers, {"vnxd/a": "a is queued"})))["branch", "vnxd/a"]
        == "a is queued"
    )

    calls = []

    def moving(act):
        calls.append(act)
        if len(calls) == 2:
            git(root, "branch", "--force", "vnxd/a", "main")
        return act({})

    assert clean(home, moving)["branch", "vnxd/a"] == "it has just moved"


def test_set_aside_files_go_only_if_the_base_has_their_content_or_they_are_caches(home, root):
    folders = {
        "T1-1": {"copy": "mine\n", "__pycache__/x.pyc": "x", "node_modules/left/pad.js": "x"},
        "T1-2": {"copy": "mine\n", "results.log": "only here"},
        "T1-3": {"new": "new\n"},
    }
    for name, files in folders.items():
        for path, content in files.items():
            (target := home.path / "set-aside" / name / "files" / path).parent.mkdir(
                parents=True, exist_ok=True
            )
            target.write_text(content)

    assert clean(home)["set_aside", "T1-2"] == "its files are on no branch: files/results.log"
    assert sorted(each.name for each in (home.path / "set-aside").iterdir()) == ["T1-2", "T1-3", "vnxd"]


def test_an_idle_worktree_goes_unless_it_has_work_or_is_a_copy_of_another(home, root):
    for name in ("T1", "T2", "T3", "T4"):
        Worktree(home.worktree(name), root).ensure()
    shutil.copytree(home.worktree("T1"), home.worktree("copy"), symlinks=True)
    (home.worktree("T2") / "app").write_text("edited\n")
    commit(home.worktree("T3"), app="committed\n")

    found = clean(home, lambda act: act({"T1": "T1 is open"}))

    assert {name: why for (kind, name), why in found.items() if kind == "worktree"} == {
        "T1": "T1 is open",
        "T2": "it has files that are on no branch: app",
        "T3": "it has commits that are on no branch",
        "T4": None,
        "copy": "it is not a worktree of this repository",
    }
    assert git(root, "worktree", "list").count("detached") == 3


@pytest.mark.parametrize("how", ["--assume-unchanged", "--skip-worktree", "staged", "like a cache"])
def test_an_idle_worktree_stays_for_work_that_a_plain_diff_does_not_show(home, root, how):
    Worktree(path := home.worktree("T1"), root).ensure()
    name = "patched_node_modules/app" if how == "like a cache" else "app"
    (path / name).parent.mkdir(exist_ok=True)
    if how.startswith("--"):
        git(path, "update-index", how, name)
    (path / name).write_text("edited\n")
    if how == "staged":
        git(path, "add", name)
        (path / name).write_text("1\n")

    assert clean(home)["worktree", "T1"] == f"it has files that are on no branch: {name}"


def test_a_long_log_keeps_its_last_whole_lines(home):
    home.log.write_text("".join(f"line {number}\n" for number in range(200_000)))

    records.trim_logs(home)

    assert home.log.stat().st_size <= records.LOG_BYTES
    assert home.log.read_text().startswith("line ")
    assert home.log.read_text().endswith("line 199999\n")
