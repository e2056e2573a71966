"""A dispatch's branch holds that dispatch's changes, all of them and nothing else."""

from pathlib import Path

import pytest

from tests.support.git import commit, git
from tests.support.worktrees import SUBMODULES, add_submodule, shell, warning
from vnxd.core import effects
from vnxd.core.errors import VnxdError
from vnxd.core.receipts import Kept
from vnxd.host.worktrees import untracked

INSTALL = "echo secret > .env; mkdir -p node_modules/x; echo code > node_modules/x/index.js"
IGNORE = "printf '.env\\nnode_modules/\\n' > .gitignore"


class TestIgnoredFiles:
    def test_what_one_dispatch_ignored_is_set_aside_before_an_unrelated_one(self, worker):
        worker.run("a", f"{IGNORE}; {INSTALL}")
        assert worker.changed() == [".gitignore"]

        worker.run("b", "echo two > code; git add -A; git commit -m Edit")

        assert worker.changed() == ["code"]
        assert worker.sh("ls -A").split() == [".git", "code"]
        assert Path(worker.prepared.set_aside, "files/.env").read_text() == "secret\n"

    @pytest.mark.parametrize("then", ["true", "git add -A", "git add -A; git commit -m Mine; echo 2 > more"])
    def test_they_stay_cached_and_off_a_branch_that_stops_ignoring_them(self, project, worker, then):
        shell(project, f"{IGNORE}; git add -A; git commit -m Ignore")
        worker.run("a", INSTALL)

        done = worker.run("b", f"cat .env; rm .gitignore; echo 1 > more; {then}")

        assert worker.changed() == [".gitignore", "more"]
        assert git(project, "log", "--all", "--", ".env", "node_modules") == ""
        if "commit" in then:
            assert git(project, "log", "--format=%an %s", "-1", "vnxd/b^") == "Test Mine"
            assert done.kept == (Kept(kind="foreign", path=".env, node_modules/x/index.js"),)
        assert (done.rescued_branch, worker.end()) == (None, done)

    def test_the_set_ups_files_stay_and_are_not_committed_though_nothing_ignores_them(self, worker):
        worker.command(f"{INSTALL}; echo locked >> code", setting_up=True)
        for name in "ab":
            worker.run(name, f"cat .env node_modules/x/index.js; touch {name}")
            assert (worker.changed(), worker.prepared.rescued_branch) == ([name], None)
        assert worker.set_up_stamp.exists()

    def test_one_that_lies_where_the_base_has_a_file_is_not_overwritten(self, project, worker):
        worker.command(INSTALL, setting_up=True)
        worker.run("a", "echo 'local*' > .gitignore; echo mine > local; mkdir local2; echo too > local2/x")
        shell(project, "git switch -c next; mkdir local; echo 1 | tee local/x local2 .env")
        commit(project)

        worker.run("b", "grep 1 local/x local2 .env")

        assert worker.changed() == []
        assert (
            shell(worker.prepared.set_aside, "cat files/local files/local2/x files/.env")
            == "mine\ntoo\nsecret"
        )
        worker.begin("c", base="main")
        assert not worker.set_up_stamp.exists()

    def test_a_retry_and_dependents_get_them_on_any_worker(self, worker, other):
        worker.run("a", f"{IGNORE}; {INSTALL}")
        began = worker.prepared
        other.run("second", "grep secret .env; touch second", "a")
        worker.run("unrelated", "test ! -e .env")
        worker.run("third", "grep code node_modules/x/index.js; rm .gitignore", "second")
        assert worker.changed() == [".gitignore"]

        other.resume(began)
        other.sh("echo node_modules > .gitignore")
        other.end()

        assert other.changed() == [".env", ".gitignore"]

    def test_one_over_the_limit_is_kept_but_not_copied(self, worker, other, monkeypatch):
        monkeypatch.setattr(untracked, "CARRIED_BYTES", 6)
        worker.run("a", f"{IGNORE}; {INSTALL}")
        other.run("second", "test ! -e .env; test -e node_modules", "a")
        assert (worker.path / ".env").read_text() == "secret\n"

    def test_removing_a_worktree_keeps_the_agents_but_not_the_set_ups_or_a_cache(self, worker):
        worker.command("mkdir deps; echo 1 > deps/a", setting_up=True)
        worker.run("a", "echo '*' > .gitignore; mkdir __pycache__; touch __pycache__/x notes deps/patch")
        kept = shell(worker.remove(9).set_aside, "cd files; find . -type f | sort")
        assert (kept.split(), worker.path.exists()) == (["./.gitignore", "./deps/patch", "./notes"], False)

    def test_any_name_is_handled(self, worker):
        worker.run("a", r"""echo 'x*' > .gitignore; touch -- "$(printf 'x\377\n')" '-*' ':(top)y' 'ü "'""")
        assert worker.changed() == ["-*", ".gitignore", ":(top)y", 'ü "']
        assert worker.run("b", "touch b").diff.files == 1


@pytest.mark.parametrize("killed", [False, True])
def test_what_a_check_writes_is_not_the_agents(project, worker, killed):
    worker.begin("job")
    worker.sh("echo agent | tee code new gone; git init app; echo agent > app/x")
    worker.before_command()
    worker.sh("echo check | tee code new report app/report; rm gone")
    if not killed:
        worker.after_command()
        worker.sh("cat report; echo fixed > fix")

    done = worker.end()

    assert worker.changed() == ["app/x", "code", *["fix"] * (not killed), "gone", "new"]
    assert git(project, "show", "vnxd/job:code", "vnxd/job:new") == "agent\nagent"
    assert (done.kept[0].kind, done.kept[0].path) == ("check", "code, gone, new")
    assert Path(done.kept[0].place, "new").read_text() == "check\n"
    assert worker.begin("next").rescued_branch is None


class TestGitMoves:
    @pytest.mark.parametrize(
        "move",
        [
            "git stash -u; git stash pop",
            "git add -A; git stash; git stash pop",
            "git add -A; git commit -m All; git checkout -b old HEAD~; git checkout -",
            "git add -A; git commit -m All; git rebase main",
        ],
    )
    def test_a_file_that_git_writes_again_stays_foreign_and_an_edited_one_does_not(
        self, project, worker, move
    ):
        worker.command(f"{INSTALL}; ln -s code link; echo 1 > local", setting_up=True)
        worker.begin("a")
        commit(project)
        worker.command("echo report > junit.xml")
        worker.sh(f"echo two > code; echo 2 > local; {move}; touch -h -t 200101010000 .env link junit.xml")
        assert {each.kind for each in worker.end().kept} <= {"foreign"}
        assert worker.changed() == ["code", "local"]

    @pytest.mark.parametrize(
        "move",
        [
            "git checkout -b fix; git commit -am Fix; git checkout -",
            "git checkout --detach; git commit -am Fix; git checkout vnxd/a",
            "git stash",
            "git stash push code",
            "git checkout --orphan pages; git commit -am Pages",
            "git checkout --orphan pages; git commit -am Pages; git checkout vnxd/a",
        ],
    )
    def test_work_left_elsewhere_gets_a_branch_and_is_named(self, project, worker, move):
        git(project, "config", "core.logAllRefUpdates", "false")
        done = worker.run("a", f"echo two > code; {move}")
        assert [(each.kind, each.branch) for each in done.kept] == [("commits", "vnxd-rescued/a")]
        assert (git(project, "show", "vnxd-rescued/a:code"), worker.changed()) == ("two", [])
        assert worker.end() == done
        assert (worker.run("b", "grep one code").kept, worker.prepared.rescued_branch) == ((), None)

    @pytest.mark.parametrize(
        "move",
        [
            "git commit -am 2; git switch -d @~; git switch -; echo 3 > code; git commit --amend -am 3",
            "git checkout -b fix; git commit -am Fix; git checkout -; git merge --squash fix",
            "git checkout -b fix; git commit -am Fix; git checkout -; git cherry-pick -x fix; echo 3 > code",
            "git checkout -b fix; git commit -am Fix",
            "git stash; git stash apply",
            "git checkout --orphan pages",
            "git update-index --assume-unchanged code",
            "git update-index --skip-worktree code",
            "rm .git",
        ],
    )
    def test_work_that_reaches_the_branch_needs_no_remark_and_does_not_leak(self, project, worker, move):
        worker.begin("a")
        shell(project, "echo users > code; git stash")
        worker.sh(f"echo two > code; {move}")
        assert (worker.end().kept, worker.changed()) == ((), ["code"])
        assert worker.run("b", "grep one code; echo b > code").diff.files == 1

    def test_a_repository_made_in_place_of_the_worktrees_is_set_aside(self, worker):
        script = "echo two > code; rm .git; git init; git add -A; git commit -m Anew"
        (kept,) = worker.run("a", script).kept
        assert (worker.changed(), git(kept.place, "log", "--format=%s")) == (["code"], "Anew")
        assert worker.run("b", "grep one code").diff.files == 0

    @pytest.mark.parametrize(
        ("then", "changed"),
        [
            ("true", []),
            ("touch new", ["new"]),
            ("touch new; git add new; git commit -m New", ["new"]),
            ("echo mine > wip", []),
        ],
    )
    def test_another_branchs_commits_stay_off_the_branch(self, project, worker, then, changed):
        shell(project, "git switch -c wip; touch wip; git add wip; git commit -m Wip; git switch main")
        done = worker.run("a", f"git checkout wip; {then}")
        assert (worker.changed(), worker.end()) == (changed, done)
        assert [each.branch for each in done.kept] == ["vnxd-rescued/a"] * (then != "true")

    def test_a_change_that_the_set_up_hides_from_git_is_not_the_agents(self, worker):
        worker.command("git update-index --skip-worktree code; echo local > code", setting_up=True)
        assert (worker.run("a", "true").diff.files, worker.prepared.rescued_branch) == (0, None)


def test_ignored_work_outlives_a_check_that_cleans_and_is_named_until_a_retry_adds_it(project, worker):
    commit(project, **{".gitignore": "dist/\nnode_modules/\n__pycache__/\n"})
    worker.begin("a")
    worker.sh(
        "mkdir dist node_modules __pycache__; echo mine | tee dist/meta.py node_modules/x __pycache__/x"
    )
    worker.command("git clean -fdx")

    (kept,) = worker.end().kept

    assert (kept.kind, kept.path) == ("ignored", "dist/meta.py")
    assert Path(kept.place, kept.path).read_text() == "mine\n"
    worker.resume(worker.prepared)
    worker.sh("git add -f dist")
    assert (worker.end().kept, worker.changed()) == ((), ["dist/meta.py"])


def test_only_a_sandboxes_config_lock_is_removed(project, worker):
    lock = project / ".git/config.lock"
    for name, mode, stays in (("a", 0o444, False), ("b", 0o644, True)):
        worker.begin(name)
        lock.touch(mode)
        worker.end()
        assert lock.exists() == stays


class TestBase:
    @pytest.mark.parametrize(
        "review",
        [
            "git switch vnxd/a",
            "git switch -d vnxd/a",
            "git switch -d vnxd/a; git commit --allow-empty -m Try",
        ],
    )
    def test_unset_it_is_the_last_ordinary_branch_and_never_vnxds_own(self, project, worker, review):
        git(project, "switch", "-c", "feature")
        feature = commit(project, feature="x")
        worker.do("a", a="a")
        shell(project, review)
        began = worker.begin("b")
        assert (began.base_branch, began.base_commit) == ("feature", feature)

    def test_a_commit_of_the_users_that_is_on_no_branch_stays_the_base(self, project, worker):
        git(project, "switch", "--detach")
        head = commit(project, mine="x")
        worker.do("a", a="a")
        began = worker.begin("b")
        assert (began.base_branch, began.base_commit, began.rescued_branch) == (None, head, None)

    def test_a_named_one_is_used_also_by_a_retry_and_a_dependent(self, project, worker):
        assert worker.begin("a", base="release").code == "no_such_base"
        assert warning(project, dispatch={"base": "release"}).code == "no_such_base"
        shell(project, "git switch -c release; touch fix; git add -A; git commit -m Fix; git switch main")
        worker.run("a", "cat fix; touch a", base="release")
        began = worker.prepared
        commit(project, unrelated="x")

        assert worker.resume(began, catch_up=True).base_commit == git(project, "rev-parse", "release")
        worker.end()
        assert worker.begin("b", "a").base_branch == began.base_branch == "release"
        worker.run("c", "cat a unrelated", "a", base="main")

    def test_work_rescued_for_a_dispatch_that_is_then_held_is_named_by_the_next(self, worker):
        worker.do("a")
        worker.sh("touch by-hand")
        assert worker.begin("b", base="missing", ref=8).code == "no_such_base"
        worker.run("c", "true", ref=9)
        assert worker.prepared.rescued_branch == "vnxd-rescued/T1-8"
        assert worker.begin("d", ref=10).rescued_branch is None

    def test_a_retry_does_not_take_in_a_branch_that_the_user_has_switched_to(self, project, worker):
        worker.do("a", a="a")
        git(project, "switch", "-c", "experiment")
        commit(project, experiment="x")
        assert worker.resume(worker.prepared, catch_up=True).base_branch == "main"
        assert not (worker.path / "experiment").exists()


class TestRepositoryFeatures:
    def test_a_sparse_checkout_stays_sparse_and_a_file_outside_it_is_committed(self, project, worker):
        shell(project, "mkdir in out; touch in/a out/a out/b; git add -A; git commit -m Dirs")
        git(project, "sparse-checkout", "set", "in")
        worker.begin("a")
        worker.sh("test ! -e out; mkdir out; echo 1 | tee in/a out/a out/new")
        worker.command("true")
        worker.end()
        assert worker.changed() == ["in/a", "out/a", "out/new"]
        assert worker.run("b", "test ! -e out/new").diff.files == 0

    def test_git_lfs_files_are_whole_in_the_worktree_and_pointers_on_the_branch(self, project, worker):
        shell(project, "git lfs install --local; git lfs track '*.bin'; echo old > old.bin")
        commit(project)
        assert warning(project) is None
        worker.run("a", "grep -x old old.bin; echo new > new.bin")
        assert worker.changed() == ["new.bin"]
        assert git(project, "show", "vnxd/a:new.bin").startswith("version https://git-lfs")

        git(project, "config", "filter.lfs.smudge", "git-lfs-gone smudge")
        with pytest.raises(VnxdError, match="needs git-lfs"):
            warning(project)
        git(project, "lfs", "uninstall", "--local")
        assert warning(project).code == "git_lfs"

    def test_git_crypt_files_are_plain_in_the_worktree_and_encrypted_on_the_branch(self, project, worker):
        shell(project, "git-crypt init; echo '*.key filter=git-crypt' > .gitattributes; echo old > old.key")
        commit(project)
        assert warning(project) is None
        worker.run("a", "grep -x old old.key; echo new > new.key")
        assert worker.changed() == ["new.key"]
        assert shell(project, "git cat-file blob vnxd/a:new.key | head -c 9 | tail -c 8") == "GITCRYPT"

        shell(project, "git-crypt lock")
        assert warning(project).code == "git_crypt"


def test_the_users_local_instructions_are_kept_fresh_and_never_committed(project, worker):
    for name in "ab":
        (project / "CLAUDE.local.md").write_text(name)
        script = f"grep -x {name} CLAUDE.local.md; echo note >> CLAUDE.local.md; touch {name}"
        done = worker.run(name, f"{script}; git add -A; git commit -m All")
        assert (worker.changed(), done.kept, warning(project)) == ([name], (), None)
    assert Path(worker.prepared.set_aside, "files/CLAUDE.local.md").read_text() == "anote\n"
    assert git(project, "log", "--all", "--", "CLAUDE.local.md") == ""


class TestLeftByTheFirstRelease:
    """The first release made its worktrees with these git commands, and kept no list of their files."""

    @pytest.fixture(autouse=True)
    def idle_after_a(self, project, worker):
        add_submodule(project)
        commit(project, **{".gitignore": "deps\n"})
        git(project, "worktree", "add", "--detach", worker.path)
        worker.sh(f"{SUBMODULES}; touch deps; git switch -c vnxd/a; echo .env >> .gitignore; touch .env")
        worker.sh("git switch -d; git commit -am Work; git branch -f vnxd/a")
        worker.set_up_stamp.write_text("touch deps")

    def test_an_idle_one_keeps_its_dependencies_and_leaks_nothing(self, worker):
        worker.run("b", "cat deps; test ! -e .env; rm .gitignore")
        assert (worker.changed(), worker.prepared.rescued_branch) == ([".gitignore"], None)
        assert worker.run("c", "cat deps").diff.files == 0

    def test_one_in_mid_dispatch_commits_only_that_dispatchs_work(self, project, worker):
        shell(project, "cd lib; git commit --allow-empty -m Newer")
        base = commit(project)
        worker.sh("git branch vnxd/b main; git checkout vnxd/b; echo two > code; touch new")
        worker.prepared = effects.Prepared(str(worker.path), "vnxd/b", base)
        worker.copy_instructions()
        worker.end()
        assert worker.changed() == ["code", "new"]
