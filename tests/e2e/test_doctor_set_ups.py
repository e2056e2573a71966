"""What `vnxd doctor` says of a user's own set-up, on the real CLIs."""

import json

from tests.e2e.test_doctor import findings
from tests.support.clis import REAL, add_hook, only, set_claude


@only(REAL)
def test_it_names_a_prompt_hook_that_refuses_everything_and_spends_nothing(project):
    add_hook(
        project, "BeforeAgent" if project.provider == "gemini" else "UserPromptSubmit", "echo NO >&2; exit 2"
    )
    project.configure(1)

    found = findings(project, expect=1)

    assert found["prompt hook", "error"]["detail"].endswith(": NO")
    assert ("sandbox", "warning") not in found
    assert not project.api.exchanges


def test_it_names_keys_a_mode_and_a_sandbox_that_would_stop_the_work(claude):
    unbound = dict.fromkeys(("enter", "ctrl+x enter", "ctrl+x ctrl+s"))
    blocks = [
        {"context": "Chat", "bindings": unbound | {"y": "chat:submit", "ctrl+s": "chat:submit"}},
        {"context": "Confirmation", "bindings": {"ctrl+s": "confirm:yes"}},
    ]
    (claude.claude_dir / "keybindings.json").write_text(json.dumps({"bindings": blocks}))
    set_claude(claude, sandbox={"enabled": True})
    (claude.scratch / "bin/bwrap").write_text("#!/bin/sh\necho no namespaces >&2; exit 1")
    (claude.scratch / "bin/bwrap").chmod(0o700)
    claude.configure(1, agent={"permission_mode": "plan"})

    found = findings(claude, "--no-launch", expect=1)

    assert "keybindings.json" in found["agent", "error"]["detail"]
    assert "no namespaces" in found["sandbox", "warning"]["detail"]
    assert "plan mode" in found["permissions", "warning"]["detail"]


def test_it_names_what_turns_hooks_off_though_the_status_line_still_runs(claude):
    claude.configure(1, agent={"args": ["--bare"]})
    assert "--bare" in findings(claude, "--no-launch", expect=1)["agent", "error"]["detail"]

    claude.configure(1, agent={"command": ["sh", "-c", 'exec claude --bare "$@"', "claude"]})
    assert ("hooks", "error") in findings(claude, expect=1)


@only(["gemini"])
def test_it_names_the_projects_gemini_settings_that_override_those_of_vnxd(project):
    (project.root / ".gemini").mkdir()
    settings = {"general": {"enableAutoUpdate": False}, "model": {"compressionThreshold": 0.1}}
    (project.root / ".gemini/settings.json").write_text(json.dumps(settings))
    project.configure(1)

    detail = findings(project, "--no-launch")["project settings", "warning"]["detail"]

    assert detail.endswith(": model.compressionThreshold")
