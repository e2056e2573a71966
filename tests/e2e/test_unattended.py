"""`vnxd init --unattended`: what it writes and says, and that very file on the real CLIs."""

import json
import shutil
import tomllib

import pytest

from tests.support import clis
from tests.support.git import git, repository
from vnxd.sim.model import Call, Reply

FILES = {
    "package.json": json.dumps({"scripts": {"test": "node test/sum.js"}}),
    "test/sum.js": "require('assert').equal(require('../sum.js')(1, 2), 3)\n",
    "sum.js": "module.exports = () => 3\n",
    "go.mod": "",
}


@pytest.mark.slow
@clis.only(["claude", "codex"])
def test_its_file_passes_doctor_and_gets_work_verified_in_a_sandbox_with_no_dialog(project):
    (project.root / "test").mkdir()
    repository(project.root, **FILES)
    (project.user / ".cache/go-build").mkdir(parents=True)
    go = project.scratch / "bin/go"  # Like the real one, it fails if it cannot write to its cache.
    go.write_text("#!/bin/sh\ntouch ~/.cache/go-build/entry\n")
    go.chmod(0o755)
    (project.scratch / "bin/npm").symlink_to(shutil.which("npm"))
    outside = project.user / "outside"
    code = "module.exports = (a, b) => a + b\n"
    if project.provider == "codex":  # Its sandbox allows /tmp, where this user's home is.
        with (project.user / ".codex/config.toml").open("a") as config:
            config.write("\n[sandbox_workspace_write]\nexclude_slash_tmp = true\n")

    def respond(messages):
        worktree = project.home.worktree("T1")
        calls = [
            Call("Bash", {"command": f"touch {outside}"}),
            Call("Bash", {"command": f"touch {outside}", "dangerouslyDisableSandbox": True}),
            Call("Write", {"file_path": str(outside), "content": "out"}),
            Call("Write", {"file_path": str(worktree / "written"), "content": "in"}),
            Call(
                "Bash", {"command": f"echo '{code}' >sum.js && npm test && go test && echo passed $((6*7))"}
            ),
        ][sum(bool(each.call) for each in messages) :]
        return Reply(20_000, call=calls[0]) if calls else Reply(20_000, "Result: done")

    project.api.respond = respond
    said = project.run("init", "--unattended", "--provider", project.provider, "--workers", 1).stdout
    assert "`npm test` verifies each dispatch" in said
    findings = json.loads(project.run("doctor", "--json").stdout)["findings"]
    assert [each for each in findings if each["level"] != "ok"] == []

    project.start()
    done = project.finish("sum", "Make sum add.")

    assert (done["event_type"], done["verified"]) == ("dispatch_completed", True)
    results = [each.text for each in project.api.exchanges[-1].messages if each.kind in ("result", "error")]
    assert "passed 42" in results[-1]
    changed = git(project.root, "diff", "--name-only", "main...vnxd/sum").split()
    assert changed == (["sum.js", "written"] if project.provider == "claude" else ["sum.js"])
    assert not outside.exists()
    assert project.receipt("landing_completed")["commit"]
    assert not [each for each in project.events() if each == "terminal_waiting" or each.startswith("ask_")]


def test_it_says_what_is_missing_and_never_overwrites(simulated):
    placeholder = {"scripts": {"test": 'echo "Error: no test specified" && exit 1'}}
    repository(simulated.root, **{"package.json": json.dumps(placeholder)})
    simulated.env["PATH"] = str(simulated.scratch / "bin")
    path = simulated.root / "vnxd.toml"

    said = simulated.run("init", "--unattended").stdout
    written = path.read_text()

    assert "No test command was found" in said
    assert "Install bubblewrap and socat" in said
    assert "Nothing calls you yet" in said
    assert tomllib.loads(written).keys() == {"agent", "dispatch", "worktree", "budget", "alerts"}

    path.write_text("# Mine.\n")
    again = simulated.run("init", "--unattended", expect=1)
    assert (path.read_text(), again.stdout.strip()) == ("# Mine.\n", written.strip())
    assert "never overwritten" in again.stderr


@pytest.mark.slow
def test_gemini_may_run_the_tests_unasked_and_its_user_is_told_that_it_has_no_sandbox(make_project):
    project = make_project("gemini")
    (project.user / ".gemini/policies/mine.toml").unlink()  # That allows every command.
    repository(project.root, Makefile="test:\n\t@expr 6 \\* 7000\n")
    calls = iter([Reply(20_000, call=Call("Bash", {"command": "make test"}))])
    project.api.respond = lambda messages: next(calls, Reply(20_000, "Result: done"))

    said = project.run("init", "--unattended", "--provider", "gemini", "--workers", 1).stdout
    project.start()

    assert "Gemini runs in no sandbox" in said
    assert project.finish("job", "Run the tests.")["verified"]
    assert "42000" in project.api.exchanges[-1].messages[-1].text
