"""What reaches a dispatch's branch, and what vnxd says of the rest, through the real daemon."""

import json
import re
import sys

import pytest

from tests.support.cluster import join
from tests.support.git import commit, git, repository
from tests.support.worktrees import add_submodule, shell
from vnxd.host.worktrees import placeholders
from vnxd.sim.model import Call, Reply


def run_commands(project):
    """Have the model run the command in each task, once, and then say that it is done."""
    ran = set()

    def respond(messages):
        said = "\n".join(each.text for each in messages if each.kind == "user")
        for command in re.findall(r"^Run: (.*)", said, re.M)[-1:]:
            if command not in ran:
                ran.add(command)
                return Reply(20_000, call=Call("Bash", {"command": command}))
        return Reply(20_000, text="Result: done")

    project.api.respond = respond


def changed(project, name, base="main"):
    return git(project.root, "diff", "--name-only", f"{base}...vnxd/{name}").split()


@pytest.mark.skipif(sys.platform != "linux", reason="the sandbox has placeholders only on Linux")
def test_a_killed_sandboxes_placeholders_are_not_committed_but_an_agents_empty_files_are(claude):
    repository(claude.root, code="one")
    (claude.root / "CLAUDE.local.md").write_text("My staging server is called heron.")
    sandbox = {"enabled": True, "failIfUnavailable": True, "filesystem": {"denyWrite": ["./secrets"]}}
    settings = {"sandbox": sandbox, "permissions": {"deny": ["Edit(./private)"]}}
    (claude.claude_dir / "settings.json").write_text(json.dumps(settings))
    run_commands(claude)
    claude.start(1, fleet={"workspace": "worktree"})
    worktree = claude.home.worktree("T1")

    claude.drop("job", "# Add the package\nRun: mkdir pkg; touch pkg/.keep pkg/__init__.py; sleep 100")
    claude.until((worktree / "pkg/__init__.py").exists)
    lying = git(worktree, "ls-files", "--others").split()
    placeholders.remove_config_lock(claude.root / ".git")
    assert (claude.root / ".git/config.lock").exists(), "the live sandbox needs it"
    claude.agent().kill()
    done = claude.receipt("dispatch_completed")

    assert len(lying) >= 23 + 4
    assert "private" in lying
    assert changed(claude, "job") == ["pkg/.keep", "pkg/__init__.py"]
    assert git(claude.root, "log", "--format=%B", "main..vnxd/job") == "Add the package\n\nVnxd-Dispatch: job"
    assert git(worktree, "ls-files", "--others").split() == ["CLAUDE.local.md"]
    assert "My staging server is called heron." in claude.api.prompts("Add the package")[0].raw
    assert "kept" not in done
    git(claude.root, "config", "is.writable", "true")


def test_branches_hold_only_their_own_work_and_the_rest_is_named(claude):
    add_submodule(repository(claude.root, code="one\n"))
    run_commands(claude)
    claude.start(
        1,
        fleet={"workspace": "worktree"},
        worktree={"setup": "mkdir deps; echo installed > deps/x"},
        checks={"tests": {"command": "cat deps/x && date > report"}},
    )
    ignored = "echo .env > .gitignore; echo secret > .env"
    claude.drop("a", f"Run: {ignored}; git init app; touch app/main lib/patch; rm -r deps")

    said = claude.run("wait", "a").stderr, claude.run("show", "a").stdout

    assert changed(claude, "a") == [".gitignore", "app/main", "lib"]
    for each in (" ".join(words.split()) for words in said):
        assert f"Its edits in the submodule lib are on the branch vnxd/a of {claude.root}/lib" in each
        assert "It made app a repository" in each
        assert "It wrote .env, which git ignores" in each
        assert "To merge it all the same" in each

    (claude.home.worktree("T1") / "by-hand").write_text("one more edit")
    git(claude.root, "switch", "vnxd/a")
    assert claude.finish("b", "Run: echo two > code", checks="tests")["verified"]
    assert changed(claude, "b") == ["code"]
    prepared = claude.receipt("workspace_prepared", dispatch_id="b")
    assert prepared["base_branch"] == "main"
    assert git(claude.root, "diff", "--name-only", "vnxd/a", prepared["rescued_branch"]) == "by-hand"
    for command in (("ledger", "tail", "-n", "50"), ("show", "b")):
        shown = " ".join(claude.run(*command).stdout.split())
        assert f"work done outside a dispatch went to {prepared['rescued_branch']}" in shown


def test_a_missing_base_holds_its_dispatch_and_work_on_no_branch_is_no_plain_completion(simulated):
    add_submodule(repository(simulated.root))
    git(simulated.root, "submodule", "deinit", "lib")
    simulated.configure(1)
    assert (
        'fleet.workspace = "worktree"' in simulated.run("parse", "-", input="---\nbase: next\n---\nGo").stderr
    )
    simulated.start(1, fleet={"workspace": "worktree"}, dispatch={"base": "next"})
    simulated.drop("job", f"sim: steps=1 log=steps {simulated.gate()}")
    assert "git branch next" in simulated.run("wait", "job", expect=4).stderr

    shell(simulated.root, "git switch -c next")
    tip = commit(simulated.root, newer="x")
    shell(simulated.root, "git switch main")
    simulated.run("release", "job")
    assert simulated.receipt("workspace_prepared")["base_commit"] == tip
    (simulated.home.worktree("T1") / "lib/patch").write_text("mine")
    simulated.open_gate()

    assert "Its work in lib is on no branch" in simulated.run("wait", "job", expect=1).stderr
    assert "job completed, but part of its work is on no branch" in simulated.run("show", "job").stdout


@pytest.mark.slow
def test_a_fork_starts_from_its_base_and_its_removed_worktrees_lose_nothing(simulated):
    add_submodule(repository(simulated.root, **{".gitignore": "notes\n"}))
    shell(simulated.root, "git switch -c next; touch newer; git add -A; git commit -m Newer; git switch main")
    simulated.start(
        0, dispatch={"lane": "spawn"}, checks={"size": {"command": "cat steps.log | wc -l", "kind": "metric"}}
    )
    plan = {
        "metric": "size",
        "goal": "max",
        "budget": "300k tokens",
        "fork": "{at: [50], branches: 2, horizon_pct: 15}",
    }
    simulated.drop("job", f"sim: steps=50 work=0.3 log=steps {simulated.gate()}", base="next", **plan)
    worktree = simulated.home.worktree(simulated.receipt("dispatch_started")["terminal"])
    shell(worktree, "git init app; echo mine | tee app/main lib/patch notes")
    simulated.open_gate()

    said = simulated.run("wait", "job").stderr

    assert changed(simulated, "job", "next") == ["app/main", "lib", "steps.log"]
    assert simulated.receipt("dispatch_completed")["base_commit"] == git(simulated.root, "rev-parse", "next")
    pointer = git(simulated.root, "rev-parse", "vnxd/job:lib")
    assert git(simulated.root / "lib", "show", f"{pointer}:patch") == "mine"
    assert "Its edits in the submodule lib" in said
    (place,) = (each["set_aside"] for each in simulated.receipts("workspace_removed") if "set_aside" in each)
    assert shell(place, "cat files/notes") == "mine"


def test_a_shared_dispatch_fetches_its_base_and_pushes_its_lfs_objects(simulated, server):
    origin, author = simulated.scratch / "origin.git", repository(simulated.scratch / "author")
    git(simulated.scratch, "clone", "--bare", author, origin)
    git(simulated.scratch, "clone", f"file://{origin}", simulated.root)
    git(simulated.root, "lfs", "install", "--local")
    commit(author, **{".gitattributes": "*.log filter=lfs -text\n"})
    git(author, "push", origin, "main:next")
    join(simulated, server, "alpha", 1, {"remote": "origin"}, fleet={"workspace": "worktree"})

    simulated.finish("job", "sim: steps=1 log=steps", shared="yes", base="next")

    assert git(origin, "show", "vnxd/job@alpha.1:steps.log").startswith("version https://git-lfs")
    assert shell(origin, "cat lfs/objects/*/*/*").startswith("step 1 of job")
