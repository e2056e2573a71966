"""Each real CLI as a logged-in user has it: in a scratch home, with a made-up key and the scripted API."""

import json
import shutil
import subprocess
import time
import tomllib
from dataclasses import dataclass
from pathlib import Path

import pytest
import tomli_w

from tests.support.api.quota import Quota
from vnxd.agents.codex.server import Server

PROGRAMS = Path(__file__).parents[2] / ".tools/node_modules/.bin"
KEY = "sk-ant-made-up-for-tests-000000000000"


@dataclass(frozen=True)
class Cli:
    """What the contract suite must know of a CLI."""

    settings: dict
    """Under these it may run commands, must ask before it writes a file, and has a window of 200k."""
    compacts_at: int
    compact_command: str = "/compact"
    reports_compaction_spend: bool = True
    ends_refused_turns: bool = True
    compaction_can_be_vetoed: bool = True
    estimates_after_compaction: bool = False
    subagents_run_in_background: bool = True
    wakes_after_subagent: bool = True
    escape_ends_commands: bool = True


CLAUDE = {"model": "claude-sonnet-4-6", "permission_mode": "manual", "args": ["--allowedTools", "Bash"]}
CLIS = {
    "demo": Cli({}, compacts_at=167_000),
    "claude": Cli(CLAUDE, compacts_at=167_000),
    "codex": Cli(
        {"model": "gpt-6.3-astra", "permission_mode": "workspace-write", "context_window": 200_000},
        compacts_at=244_800,
        estimates_after_compaction=True,
        wakes_after_subagent=False,
        escape_ends_commands=False,
    ),
    "gemini": Cli(
        {"model": "gemini-3.1-pro-preview", "context_window": 200_000},
        compacts_at=524_288,
        compact_command="/compress",
        reports_compaction_spend=False,
        ends_refused_turns=False,
        compaction_can_be_vetoed=False,
        subagents_run_in_background=False,
    ),
}


REAL = [name for name in CLIS if name != "demo"]


def only(trait):
    """Narrows the `project` fixture to the CLIs that have the trait, or to those that are listed."""
    names = [name for name, cli in CLIS.items() if getattr(cli, trait)] if isinstance(trait, str) else trait
    return pytest.mark.parametrize("project", names, indirect=True)


def install(project, provider):
    assert (PROGRAMS / provider).exists(), f"{provider} is not installed for the tests; run `make test`"
    (project.scratch / "bin" / provider).symlink_to(PROGRAMS / provider)
    if not (project.scratch / "bin/node").exists():
        (project.scratch / "bin/node").symlink_to(shutil.which("node"))
    project.env |= {"claude": _claude, "codex": _codex, "gemini": _gemini}[provider](project)


def _claude(project):
    trust_claude(project, True)
    return {
        "CLAUDE_CONFIG_DIR": str(project.claude_dir),
        "CLAUDE_CODE_TMPDIR": str(project.scratch / "run"),
        "ANTHROPIC_BASE_URL": project.api.url,
        "ANTHROPIC_API_KEY": KEY,
        "CLAUDE_CODE_MAX_RETRIES": "0",
        # vnxd has no switch for these three, and no test may report anything or update the CLI.
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_TELEMETRY": "1",
        "DISABLE_AUTOUPDATER": "1",
    }


def trust_claude(project, trusted):
    answers = {
        "hasCompletedOnboarding": True,
        "projects": {str(project.root): {"hasTrustDialogAccepted": trusted}},
        "customApiKeyResponses": {"approved": [KEY[-20:]]},
    }
    (project.claude_dir / ".claude.json").write_text(json.dumps(answers))


def subscribe(project, provider="claude"):
    """Give the user a subscription, and return its usage windows for the test to set.

    Claude Code gets a made-up login in place of its key. Codex heeds the windows with any login.
    """
    if provider == "claude":
        login = {
            "accessToken": "sk-ant-oat01-made-up",
            "refreshToken": None,
            "expiresAt": int(time.time() + 30 * 86400) * 1000,
            "scopes": ["user:inference", "user:profile"],
            "subscriptionType": "max",
        }
        (project.claude_dir / ".credentials.json").write_text(json.dumps({"claudeAiOauth": login}))
        del project.env["ANTHROPIC_API_KEY"]
    project.api.quotas[provider] = Quota()
    return project.api.quotas[provider]


def _codex(project):
    (project.user / ".codex").mkdir()
    scripted = {
        "name": "Scripted",
        "base_url": f"{project.api.url}/v1",
        "env_key": "SCRIPTED_KEY",
        "wire_api": "responses",
        "request_max_retries": 0,
        "stream_max_retries": 0,
    }
    config = {
        "model_provider": "scripted",
        "analytics": {"enabled": False},
        "tui": {"animations": False},
        "model_providers": {"scripted": scripted},
        "projects": {str(project.root): {"trust_level": "trusted"}},
    }
    (project.user / ".codex/config.toml").write_text(tomli_w.dumps(config))
    return {"CODEX_HOME": str(project.user / ".codex"), "SCRIPTED_KEY": KEY}


def _gemini(project):
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "ui": {"showSpinner": False},  # Drawing it takes a whole core.
        "privacy": {"usageStatisticsEnabled": False},
    }
    (project.user / ".gemini/policies").mkdir(parents=True)
    tools = ["run_shell_command", "invoke_agent"]
    rule = {"toolName": tools, "decision": "allow", "priority": 100, "allowRedirection": True}
    (project.user / ".gemini/policies/mine.toml").write_text(tomli_w.dumps({"rule": [rule]}))
    (project.user / ".gemini/settings.json").write_text(json.dumps(settings))
    (project.user / ".gemini/trustedFolders.json").write_text(json.dumps({str(project.root): "TRUST_FOLDER"}))
    return {
        "GEMINI_API_KEY": KEY,
        "GOOGLE_GEMINI_BASE_URL": project.api.url,
        "GEMINI_CLI_NO_RELAUNCH": "true",
    }


def restore_defaults(project):
    """Undo all that the fixtures set only for speed: no retries, animations, spinner or relaunch.

    What is left is the login, folder trust and permissions, and telemetry and Claude Code's updates being
    off. vnxd itself turns off the updates of Codex and Gemini.
    """
    for name in ("CLAUDE_CODE_MAX_RETRIES", "GEMINI_CLI_NO_RELAUNCH"):
        project.env.pop(name, None)
    if (path := project.user / ".codex/config.toml").exists():
        config = tomllib.loads(path.read_text())
        scripted = config["model_providers"]["scripted"]
        del config["tui"], scripted["request_max_retries"], scripted["stream_max_retries"]
        path.write_text(tomli_w.dumps(config))
    if (path := project.user / ".gemini/settings.json").exists():
        settings = json.loads(path.read_text())
        del settings["ui"]
        path.write_text(json.dumps(settings))


def add_hook(project, event, command):
    """Give the user a hook of their own. On Codex they have also reviewed it, and trust it."""
    path = project.user / f".{project.provider}/{'hooks' if project.provider == 'codex' else 'settings'}.json"
    settings = json.loads(path.read_text()) if path.exists() else {}
    settings.setdefault("hooks", {})[event] = [{"hooks": [{"type": "command", "command": command}]}]
    path.write_text(json.dumps(settings))
    if project.provider != "codex":
        return
    server = ["codex", "-c", "check_for_update_on_startup=false", "app-server"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(server, env=project.env, cwd=project.root, **pipes) as process:
        listed = Server(process).ask("hooks/list", cwds=[str(project.root)])["data"][0]["hooks"]
    new = [each for each in listed if each["trustStatus"] != "trusted"]
    trusted = {each["key"]: {"trusted_hash": each["currentHash"]} for each in new}
    with (project.user / ".codex/config.toml").open("ab") as config:
        tomli_w.dump({"hooks": {"state": trusted}} if trusted else {}, config)


def send_back_once_a_turn(project):
    """Give the user a Stop hook, whose words to the model begin `HOOK:`."""
    event, decision = ("AfterAgent", "deny") if project.provider == "gemini" else ("Stop", "block")
    reply = json.dumps({"decision": decision, "reason": "HOOK: any last word?"})
    add_hook(project, event, f"grep -q '\"stop_hook_active\": *true' || echo '{reply}'")


def refuse_prompts(project, refusals):
    """Give the user a prompt hook. It refuses each subject once in each listed way, saying `NOT NOW`."""
    decision = "deny" if project.provider == "gemini" else "block"
    ways = {
        "exit": "echo NOT NOW >&2; exit 2",
        "json": f"echo '{json.dumps({'decision': decision, 'reason': 'NOT NOW'})}'; exit",
        "stop": f"echo '{json.dumps({'continue': False, 'stopReason': 'NOT NOW'})}'; exit",
    }
    script = project.scratch / "refuse.sh"
    lines = [
        f"case $input in *'{text}]'*) mkdir '{script}{text}{at}' 2>/dev/null && {{ {ways[way]}; }};; esac"
        for text, listed in refusals.items()
        for at, way in enumerate(listed)
    ]
    script.write_text("\n".join(["input=$(cat)", *lines, "true"]))
    add_hook(project, "BeforeAgent" if project.provider == "gemini" else "UserPromptSubmit", f"sh {script}")


def set_claude(project, **settings):
    """Add to the user's own Claude Code settings."""
    path = project.claude_dir / "settings.json"
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | settings))
