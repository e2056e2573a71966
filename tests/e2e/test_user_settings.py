"""The user's own keys, permission modes and sandbox, and an update of the CLI, on the real CLIs."""

import json
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support import clis
from tests.support.clis import REAL, only, set_claude
from vnxd.sim.model import Call, Reply


def bind_claude(project, bindings):
    document = {"bindings": [{"context": "Chat", "bindings": bindings}]}
    (project.claude_dir / "keybindings.json").write_text(json.dumps(document))


def set_codex(project, tables):
    with (project.user / ".codex/config.toml").open("a") as config:
        config.write(f"\n{tables}\n")


@pytest.fixture
def manage_claude(isolated, in_memory, tmp_path_factory):
    """Write managed settings, onto an overlay of /etc that only this process's mount namespace has."""
    if not isolated:
        pytest.skip("managed settings need a mount namespace")
    layers = Path(in_memory, tmp_path_factory.mktemp("etc").name)
    for name in ("upper", "work"):
        (layers / name).mkdir(parents=True)
    options = f"lowerdir=/etc,upperdir={layers}/upper,workdir={layers}/work"
    if subprocess.run(["mount", "-t", "overlay", "-o", options, "overlay", "/etc"], check=False).returncode:
        pytest.skip("cannot lay an overlay on /etc")
    Path("/etc/claude-code").mkdir(exist_ok=True)
    yield lambda **settings: Path("/etc/claude-code/managed-settings.json").write_text(json.dumps(settings))
    subprocess.run(["umount", "--lazy", "/etc"], check=True)


@only(REAL)
def test_prompts_and_clear_are_submitted_with_the_users_own_key(project):
    if project.provider == "claude":
        bind_claude(project, {"enter": "chat:newline", "ctrl+s": "chat:submit"})
    elif project.provider == "codex":
        set_codex(project, '[tui.keymap]\ncomposer.submit = "ctrl-enter"\neditor.insert_newline = "enter"')
    else:
        changes = {"-input.submit": "enter", "input.newline": "enter", "input.submit": "ctrl+q"}
        bindings = [{"command": command, "key": key} for command, key in changes.items()]
        (project.user / ".gemini/keybindings.json").write_text(json.dumps(bindings))
    project.start(1, rotation={"method": "clear"})
    assert project.finish("job", "sim: steps=0")["reported"] == "done"

    project.run("rotate", "T1")

    assert project.receipt("rotation_completed")["method"] == "clear"
    assert not project.receipts("delivery_unconfirmed")


@only(["codex"])
def test_codex_does_not_stop_to_offer_a_newer_model_and_keeps_the_users(project):
    config = project.user / ".codex/config.toml"
    project.start(1, agent={"model": "gpt-5.6-sol"})

    assert project.finish("job", "sim: steps=0")["reported"] == "done"
    assert json.loads(project.api.exchanges[0].raw)["model"] == "gpt-5.6-sol"
    assert "migrations" not in config.read_text()


@pytest.mark.slow
def test_claude_codes_keys_are_followed_as_they_change(claude):
    claude.start(1)
    unbound = {"ctrl+x enter": None, "ctrl+x ctrl+s": None, "enter": None}
    for number, bindings in enumerate(
        [{"enter": None}, unbound | {"alt+enter": "chat:submit"}, unbound | {"ctrl+k ctrl+t": "chat:submit"}]
    ):
        bind_claude(claude, bindings)
        assert claude.finish(f"job{number}", "sim: steps=0")["reported"] == "done"
    assert not claude.receipts("terminal_crashed")


@pytest.mark.parametrize("how", ["defaultMode", "managed", "ask"])
def test_a_handover_whose_write_would_open_a_dialog_is_taken_as_a_reply(claude, how, request):
    if how == "managed":
        request.getfixturevalue("manage_claude")(allowManagedPermissionRulesOnly=True)
    else:  # An `ask` rule stands for all that cannot be known at the launch.
        set_claude(
            claude,
            permissions={"defaultMode": "plan"} if how == "defaultMode" else {"ask": ["Edit", "Write"]},
        )
    mode = {} if how == "defaultMode" else {"permission_mode": "manual"}
    claude.cli = replace(claude.cli, settings={"model": "claude-sonnet-4-6"} | mode)
    claude.start(1, ready=False)
    if how == "defaultMode":  # The CLI offers once to make auto mode the default.
        claude.receipt("terminal_waiting")
        claude.dismiss("Make auto mode")
    started = claude.finish("job", "sim: steps=0")["seq"]

    claude.run("rotate", "T1")

    assert claude.receipt("rotation_completed")["handover_source"] != "fallback"
    assert ("`Decision:`" in claude.api.exchanges[0].prompt) == (how != "ask")
    assert all(each["seq"] < started for each in claude.receipts("terminal_waiting"))


@only(["claude", "codex"])
def test_in_a_sandbox_t0_can_dispatch_and_errors_name_the_sandbox(project):
    if project.provider == "claude":
        set_claude(project, sandbox={"enabled": True, "failIfUnavailable": True})
    else:
        set_codex(project, "[sandbox_workspace_write]\nexclude_slash_tmp = true")
    commands = {
        "LEAD": "vnxd add --id job WORK && vnxd wait job && vnxd status --json | grep running; vnxd pause",
        "WORK": "vnxd add more",
    }
    outputs = {}

    def respond(messages):
        name = next(name for name in commands if any(name in each.text for each in messages))
        if messages[-1].kind == "user":
            return Reply(20_000, call=Call("Bash", {"command": f"({commands[name]}) > {name}.out 2>&1"}))
        outputs[name] = project.root / f"{name}.out"
        return Reply(20_000, text="Result: done")

    project.api.respond = respond
    project.start(1, fleet={"orchestrator": True})
    project.drop("lead", "LEAD", terminal="T0", pin=True)

    project.until(lambda: "LEAD" in outputs and "vnxd:" in outputs["LEAD"].read_text())
    said = {name: path.read_text() for name, path in outputs.items()}
    assert '"running": true' in said["LEAD"], said
    assert project.receipt("dispatch_completed", dispatch_id="job")
    assert all("sandbox" in each and "not running" not in each for each in said.values()), said


@pytest.mark.slow
def test_work_goes_on_when_the_cli_is_back_from_an_update(claude):
    link = claude.scratch / "bin/claude"
    claude.start(1, limits={"start": "8s"}, rotation={"method": "respawn"})
    claude.finish("first", "sim: steps=0")

    link.unlink()
    link.write_text("#!/bin/sh\nexit 1")
    link.chmod(0o700)
    claude.run("rotate", "T1")
    claude.receipt("terminal_ending", reason="cli_unavailable")
    link.unlink()
    link.symlink_to(clis.PROGRAMS / "claude")
    assert claude.receipt("rotation_completed")["score"] == 1

    link.unlink()
    link.symlink_to("nowhere")
    claude.drop("job", "sim: steps=0", fresh=True)
    assert "npm install" in claude.receipt("terminal_down", reason="cli_missing")["detail"]
    link.unlink()
    link.symlink_to(clis.PROGRAMS / "claude")

    claude.receipt("dispatch_completed", dispatch_id="job")
    assert not claude.receipts("terminal_crashed")
    assert not claude.receipts("dispatch_requeued", interrupted=True)


def test_doctor_names_a_policy_that_allows_only_managed_hooks(claude, manage_claude):
    manage_claude(allowManagedHooksOnly=True)
    claude.configure(1)
    assert "allowManagedHooksOnly" in claude.run("doctor", "--no-launch", expect=1).stdout
