"""Work in a submodule or a nested repository is kept, and reaches no other dispatch."""

from pathlib import Path

import pytest

from tests.support.git import commit, git
from tests.support.worktrees import SUBMODULES, add_submodule, warning
from vnxd.core.effects import PublishResult


class TestNestedRepositories:
    def test_edits_in_one_that_the_set_up_cloned_are_set_aside_and_it_is_cloned_again(self, project, worker):
        worker.command(f"git clone {project} dep", setting_up=True)
        assert worker.run("reads", "mkdir dep/__pycache__; touch dep/code dep/__pycache__/x").kept == ()
        worker.begin("edits")
        worker.sh("echo mine > dep/code")
        worker.command("true")

        (kept,) = worker.end().kept

        assert (kept.kind, Path(kept.place, "code").read_text(), worker.changed()) == ("files", "mine\n", [])
        worker.run("next", "test ! -e dep")
        assert not worker.set_up_stamp.exists()

    @pytest.mark.parametrize("inside", ["true", "git add -A; git commit -m Scaffold"])
    @pytest.mark.parametrize("outside", ["true", "git add -A && git commit -m Add || true"])
    def test_its_files_are_on_the_branch_and_its_history_is_kept(self, project, worker, inside, outside):
        scaffold = f"git init app; cd app; echo dist > .gitignore; touch main dist; {inside}"
        done = worker.run("a", f"({scaffold}; git init deep; touch deep/x); {outside}")

        assert worker.changed() == ["app/.gitignore", "app/deep/x", "app/main"]
        named = [(each.kind, each.path) for each in done.kept]
        assert named == [("history", "app"), ("history", "app/deep"), ("ignored", "app/dist")]
        assert git(done.kept[0].place, "log", "--all", "--format=%s") == "Scaffold" * (inside != "true")
        assert worker.run("b", "test ! -e app").diff.files == 0

    def test_a_forks_result_names_the_history_of_the_work_that_it_has(self, worker, other):
        first = worker.run("job.r0b0", "git init app; touch app/x")
        base = worker.prepared.base_commit
        other.run("job.r1b1", "git init lost; touch lost/x", start=first.commit)
        best = worker.run("job.r1b2", "touch better", start=first.commit)
        assert worker.publish(PublishResult("job", 1, best.commit, base, "job.r1b2")).kept == first.kept

    def test_another_worktree_inside_is_set_aside_whole(self, worker):
        (kept,) = worker.run("a", "git worktree add trial; echo mine > trial/code").kept
        assert (kept.kind, worker.changed()) == ("files", [])
        assert git(kept.place, "status", "--short") == "M code"


class TestSubmodules:
    @pytest.fixture(autouse=True)
    def upstream(self, project):
        return add_submodule(project)

    @pytest.mark.parametrize("setup", [SUBMODULES, "true"])
    def test_they_follow_each_checkout_even_to_a_commit_that_is_not_pushed(self, project, worker, setup):
        worker.command(setup, setting_up=True)
        worker.run("a", "grep 1 lib/code; touch a")
        commit(project / "lib", code="2\n")
        commit(project)

        done = worker.run("b", "grep 2 lib/code; touch b")

        assert (worker.changed(), done.kept, worker.prepared.rescued_branch) == (["b"], (), None)
        worker.run("after-a", "grep 1 lib/code; git merge main", "a")
        assert git(project, "rev-parse", "vnxd/after-a:lib") == git(project, "rev-parse", "main:lib")

    @pytest.mark.parametrize("has_copy", [True, False])
    def test_edits_outlive_the_worktree_and_reach_only_dependents(self, project, worker, other, has_copy):
        if not has_copy:
            git(project, "submodule", "deinit", "lib")
        worker.command(SUBMODULES, setting_up=True)
        done = worker.run("a", "cd lib; echo 2 > code; git commit -am Two; echo new > new")
        worker.run("b", "grep 1 lib/code; test ! -e lib/new")
        assert worker.changed() == []
        worker.remove(9)

        (kept,) = done.kept
        assert (kept.kind, kept.path, kept.branch) == ("submodule", "lib", "vnxd/a")
        assert git(kept.place, "show", "vnxd/a:code", "vnxd/a:new") == "2\nnew"
        assert git(project, "rev-parse", "vnxd/a:lib") == git(kept.place, "rev-parse", "vnxd/a")
        assert other.run("c", "grep 2 lib/code", "a").kept == ()
        assert git(project, "status", "--short") == ""

    def test_a_move_to_a_published_commit_is_an_ordinary_change(self, project, worker, upstream):
        newer = commit(upstream, code="2\n")
        assert worker.run("a", "cd lib; git fetch; git checkout origin/main").kept == ()
        assert git(project, "rev-parse", "vnxd/a:lib") == newer

    def test_files_written_into_an_empty_one_are_set_aside_and_named(self, project, worker):
        git(project, "submodule", "deinit", "lib")
        assert warning(project).code == "submodules"
        (kept,) = worker.run("a", "echo mine > lib/patch").kept
        assert (kept.kind, Path(kept.place, "patch").read_text()) == ("files", "mine\n")
        assert worker.run("b", "test ! -e lib/patch").diff.files == 0

    def test_one_that_a_predecessor_moved_is_whole(self, worker, other):
        worker.run("a", "git mv lib moved")
        worker.run("unrelated", "grep 1 lib/code")
        for name, each in (("b", worker), ("c", other)):
            assert each.run(name, "grep 1 moved/code", "a").diff.files == 0

    def test_a_commit_that_is_nowhere_holds_the_dispatch(self, project, worker):
        git(project, "update-index", "--cacheinfo", f"160000,{'1' * 40},lib")
        git(project, "commit", "-m", "Point nowhere")
        assert worker.begin("a").code == "submodule_missing"

    def test_a_side_branch_in_one_outlives_the_worktree(self, worker):
        worker.run("a", "cd lib; git switch -c side; git commit --allow-empty -m Side; git switch -d HEAD^")
        (kept,) = Path(worker.remove(9).set_aside).glob("files*/*.git")
        assert git(kept, "log", "-1", "--format=%s", "side") == "Side"
