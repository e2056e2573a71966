"""`vnxd init` and `vnxd doctor`."""

import json

from tests.support.clis import trust_claude
from tests.support.git import git, repository


def findings(project, *flags, expect=0):
    report = json.loads(project.run("doctor", "--json", *flags, expect=expect).stdout)
    assert all(each["fix"] for each in report["findings"] if each["level"] != "ok")
    return {(each["check"], each["level"]): each for each in report["findings"]}


def test_init_gives_a_project_that_runs_and_never_overwrites(simulated):
    simulated.run("init", "--provider", "demo", "--workers", "1")
    written = (simulated.root / "vnxd.toml").read_text()

    simulated.run("init")
    simulated.run("init", "--workers", "3", expect=1)

    assert (simulated.root / "vnxd.toml").read_text() == written
    assert {level for _, level in findings(simulated)} == {"ok"}
    assert [each["name"] for each in simulated.start().status()["terminals"]] == ["T0", "T1"]


def test_it_proves_trust_and_hooks_by_starting_the_agent_and_spends_nothing(claude):
    claude.configure(1)
    assert {("hooks", "ok"), ("folder trust", "ok"), ("agent", "ok")} <= findings(claude).keys()

    trust_claude(claude, False)

    assert "vnxd attach T1" in findings(claude)["folder trust", "warning"]["fix"]
    assert not claude.api.exchanges
    assert not (claude.root / ".vnxd").exists()


def test_it_notices_hooks_that_never_fire(claude):
    wrapper = '[ "$0" = --version ] && exec claude --version; exec claude'
    claude.configure(1, agent={"command": ["sh", "-c", wrapper]}, limits={"start": "5s"})
    assert ("hooks", "error") in findings(claude, expect=1)


def test_it_names_what_is_missing_or_risky(simulated):
    (simulated.root / "vnxd.toml").write_text('[agent]\ncommand = "no-such-agent"')
    found = findings(simulated, expect=1)
    assert "npm install" in found["agent", "error"]["fix"]
    assert "share one checkout" in found["workspace", "warning"]["detail"]

    (simulated.root / "vnxd.toml").write_text("[fleet]\nworkrs = 1")
    (simulated.scratch / "bin/tmux").unlink()
    (simulated.scratch / "bin/tmux").write_text("#!/bin/sh\necho tmux 3.0a")
    (simulated.scratch / "bin/tmux").chmod(0o700)
    found = findings(simulated, expect=1)
    assert "did you mean `workers`" in found["settings", "error"]["detail"]
    assert "3.2 or newer" in found["tmux", "error"]["fix"]


def test_it_tries_the_checks_in_a_worktree_and_leaves_nothing_behind(simulated):
    root, scratch = repository(simulated.root), simulated.scratch / "tmp"
    scratch.mkdir()
    simulated.env["TMPDIR"] = str(scratch)
    commands = {
        "good": "rm prepared && touch x",
        "red": "false",
        "typo": "pytset -q | tail",
        "away": f"ls {root}",
    }
    checks = {name: {"command": command} for name, command in commands.items()}
    checks["slow"] = {"command": "sleep 600", "timeout": "1s"}
    simulated.configure(2, checks=checks, worktree={"setup": "touch prepared"})

    def state():
        return [
            git(root, *each.split()) for each in ("status --short --ignored", "worktree list", "for-each-ref")
        ]

    before = state()
    done = simulated.run("doctor", "--json", "--no-launch", expect=1)

    found = [each for each in json.loads(done.stdout)["findings"] if each["check"] == "checks"]
    levels = {each["detail"].split()[0].rstrip(":"): each["level"] for each in found}
    assert levels == {"good": "ok", "red": "warning", "typo": "error", "away": "error", "slow": "warning"}
    assert "Trying the check typo" in done.stderr
    assert (state(), list(scratch.iterdir())) == (before, [])
    assert "checks" not in {check for check, _ in findings(simulated, "--no-launch", "--no-checks")}

    simulated.configure(2, worktree={"setup": "echo no network; false"})
    assert "no network" in findings(simulated, "--no-launch", expect=1)["checks", "error"]["detail"]


def test_without_git_it_still_finds_a_misspelt_check(simulated):
    simulated.configure(1, checks={"tests": {"command": "pytset -q"}})
    assert "`pytset` is missing" in findings(simulated, "--no-launch", expect=1)["checks", "error"]["detail"]
