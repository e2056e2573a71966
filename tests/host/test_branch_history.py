"""What a process remembers of a branch stays true as the branch moves."""

import pytest

from tests.support.git import commit, git, repository
from vnxd.host.landing import history, tips

MAIN, NOWHERE = "refs/heads/main", "1" * 40


@pytest.fixture
def root(tmp_path):
    return repository(tmp_path / "project")


def work_on(root, branch):
    git(root, "switch", "-c", branch, "main")
    made = commit(root, **{branch: branch})
    git(root, "switch", "main")
    return made


def test_it_follows_merges_a_rewind_a_rewrite_and_the_end_of_the_branch(root):
    one, two = work_on(root, "one"), work_on(root, "two")

    def held_after(*command):
        git(root, *command)
        return history.held_by(root, MAIN, [one, two, NOWHERE])

    assert held_after("status") == set()
    assert held_after("merge", "--no-ff", "one") == {one}
    assert held_after("merge", "--no-ff", "two") == {one, two}
    assert held_after("reset", "--hard", "HEAD^") == {one}
    assert held_after("reset", "--hard", "two") == {two}
    assert held_after("branch", "--move", "trunk") == set()


def test_git_does_not_walk_back_to_a_commit_twice_though_the_branch_goes_on(root, monkeypatch):
    merged, unmerged, walks, walk = commit(root), work_on(root, "side"), [], tips.held_by
    monkeypatch.setattr(tips, "held_by", lambda *given: walks.extend(given[2]) or walk(*given))

    for _ in range(3):
        assert history.held_by(root, MAIN, [merged, unmerged]) == {merged}
        commit(root)

    assert walks == [merged, unmerged]
