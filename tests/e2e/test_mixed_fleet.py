"""Claude Code, Codex and Gemini in one fleet, and what is peculiar to the last two."""

import json
import subprocess
from collections import Counter

import pytest

from tests.support.clis import CLIS, PROGRAMS, only
from tests.support.git import git, repository
from tests.support.project import ONE_ROTATION, steps
from vnxd.sim import model


def workers(*providers):
    return {
        f"T{number}": {"agent": {"provider": provider} | CLIS[provider].settings}
        for number, provider in enumerate(providers, 1)
    }


def test_twelve_dispatches_with_a_rotation_on_each_cli_and_every_token_accounted_for(make_project):
    providers = ("claude", "codex", "gemini")
    project = make_project(*providers)
    project.start(3, terminals=workers(*providers), rotation={"hard_pct": 40, "cooldown": "1s"})
    counts = dict.fromkeys(providers, 5) | {f"any-{number}": 1 for number in range(9)}

    for name in counts:
        wish = {"provider": name, "priority": "P0"} if name in providers else {}
        project.drop(name, f"sim: {ONE_ROTATION if wish else 'steps=1 log=steps'}", **wish)
    project.run("wait", *counts)
    project.settle()

    assert Counter(project.steps()) == Counter(each for name in counts for each in steps(name, counts[name]))
    for provider in providers:
        assert project.receipt("dispatch_suspended", dispatch_id=provider)["provider"] == provider
        recorded, scripted = Counter(), Counter()
        for receipt in project.receipts(provider=provider):
            recorded.update(receipt.get("token_usage", {}))
        for exchange in project.api.exchanges:
            scripted.update(exchange.usage if exchange.provider == provider else {})
        assert recorded == scripted
    assert len(project.api.prompts("Carry out the task below")) == 12

    logs = [project.claude_dir / "projects", project.user / ".codex/sessions", project.user / ".gemini/tmp"]
    from_ledger, from_logs = (
        json.loads(project.run("usage", *given, "--by", "provider", "--json").stdout) for given in ([], logs)
    )
    assert from_logs == [pytest.approx(each, abs=1e-4) for each in from_ledger]
    for provider, ours in zip(providers, from_ledger, strict=True):
        command = [PROGRAMS / "ccusage", provider, "daily", "--json", "--offline"]
        theirs = json.loads(subprocess.check_output(command, env=project.env))["totals"]
        assert (ours["total_tokens"], ours["input"]) == (theirs["totalTokens"], theirs["inputTokens"])
        if not theirs.get("unpricedModels"):
            assert ours["cost_usd"] == pytest.approx(theirs["totalCost"], abs=1e-4)


@pytest.mark.slow
def test_a_dispatch_moves_from_cli_to_cli_with_its_branch_as_each_runs_out_of_quota(make_project):
    providers = ("gemini", "codex", "claude")
    project = make_project(*providers)
    repository(project.root)

    def respond(messages):
        done = len(model.Conversation(messages).steps_done())
        project.api.exhausted.update(providers[: min(done // 2, 2)])
        return model.respond(messages)

    project.api.respond = respond
    project.start(3, terminals=workers(*providers), limits={"usage_backoff": "1h"})
    project.run("pause", "T3")
    project.drop("job", "sim: steps=6 log=steps", terminal="T1")
    project.receipt("terminal_limited", terminal="T2")
    project.run("resume", "T3")
    done = project.receipt(None, final=True)

    assert (done["event_type"], done["provider"], done["attempt"]) == ("dispatch_completed", "claude", 1)
    assert [each["provider"] for each in project.receipts("dispatch_continued")] == ["codex", "claude"]
    log = git(project.root, "show", "vnxd/job:steps.log")
    assert [line.split(",")[0] for line in log.splitlines()] == steps("job", 6)
    assert [each["state"] for each in project.status()["terminals"][:2]] == ["limited", "limited"]
    assert project.spent() == project.api.spent()


@only(["codex", "gemini"])
def test_dispatch_text_stays_text_and_a_role_is_a_skill_or_a_line(project):
    (project.root / "secret.txt").write_text("THE-SECRET-CONTENTS")
    for name in ("risky", "backend"):
        skill = project.root / ".agents/skills" / name / "SKILL.md"
        skill.parent.mkdir(parents=True)
        skill.write_text(f"---\nname: {name}\ndescription: d\n---\nBODY-OF-{name}\n")
    texts = {
        "plain": "!touch pwned\n/clear\n/quit\necho $HOME 日本語 🎉 \\",
        "mention": "Use $risky on @secret.txt and x@secret.txt",
        "large": "".join(f"line {number} of a large task\n" for number in range(3000)).strip(),
    }
    project.api.respond = lambda messages: model.Reply(20_000, text="Result: done")
    project.start(1)
    session = project.terminal()["session_id"]

    for name, text in texts.items():
        assert project.finish(name, text)["session_id"] == session
    project.finish("role", "Go.", role="backend")

    for name in ("plain", "large"):
        assert len(project.api.prompts(f"<task>\n{texts[name]}\n</task>")) == 1
    everything = project.api.exchanges[-1].raw
    assert "THE-SECRET-CONTENTS" not in everything
    assert "BODY-OF-risky" not in everything
    assert ("BODY-OF-backend" if project.provider == "codex" else "Your role: backend.") in everything
    assert not (project.root / "pwned").exists()


@only(["codex", "gemini"])
def test_doctor_spends_nothing_and_a_nudge_reaches_the_model_once(project):
    low = {"floor_pct": 20, "warn_pct": 25, "rotate_pct": 30}
    project.configure(0, fleet={"orchestrator": True}, rotation={"mode": "nudge"} | low)
    report = json.loads(project.run("doctor", "--json").stdout)["findings"]
    assert {each["level"] for each in report} == {"ok"}
    assert "hooks" in {each["check"] for each in report}
    assert not project.api.exchanges
    project.start()
    project.slow_to_answer(2, urging := "urge your user to run `vnxd rotate T0`")

    project.finish("job", "sim: steps=3 tokens=50000", terminal="T0")

    assert project.api.exchanges[-1].raw.count(urging) == 1
    assert not project.receipts("handover_requested")


@pytest.mark.slow
def test_gemini_keeps_the_users_hooks_and_settings_and_is_not_left_to_retry_for_ever(make_project):
    project = make_project("gemini", name="it's #1 é")
    path = project.user / ".gemini/settings.json"
    hooks = {"BeforeAgent": [{"hooks": [{"type": "command", "command": "touch user-hook-ran"}]}]}
    path.write_text(
        theirs := "// mine\n"
        + json.dumps(
            json.loads(path.read_text()) | {"hooks": hooks, "ui": {"accessibility": {"screenReader": True}}}
        )
    )
    project.api.respond = lambda messages: model.Reply(0, error_status=500)
    project.start(1, limits={"retrying": "1s", "api_backoff": "1s"})

    project.drop("job", "Anything.")
    assert project.receipt("terminal_limited")["reason"] == "api_error"
    project.api.respond = lambda messages: model.Reply(20_000, text="Result: done")

    project.run("wait", "job")
    assert project.receipt("dispatch_continued")["attempt"] == 1
    assert (project.root / "user-hook-ran").exists()
    assert path.read_text() == theirs


def test_gemini_does_not_compress_before_vnxd_rotates(make_project):
    project = make_project("gemini").start(1, agent={"context_window": 1_000_000})

    done = project.finish("job", "sim: steps=3 tokens=200000")

    assert done["context_tokens"] == 620_300
    assert not [each for each in project.api.exchanges if each.compaction]


def test_codex_is_not_told_to_trust_a_hook_of_the_users(make_project):
    project = make_project("codex", name="it's #1 é")
    config = project.user / ".codex/config.toml"
    hook = '[[hooks.UserPromptSubmit]]\nhooks = [{type = "command", command = "touch user-hook-ran"}]\n'
    config.write_text(config.read_text() + hook)
    project.start(1, ready=False)

    assert "Hooks need review" in project.receipt("terminal_waiting")["detail"]
    project.dismiss("Hooks need review")

    assert project.finish("job", "sim: steps=0")["reported"] == "done"
    assert not (project.root / "user-hook-ran").exists()
    assert "trusted_hash" not in config.read_text()


def test_codex_is_read_in_a_narrow_window_with_colours_and_a_side_chat_is_no_new_session(make_project):
    project = make_project("codex").start(1, rotation={"method": "clear"})
    project.tmux("set", "-g", "window-style", "bg=#101010,fg=#eeeeee")  # The box then has no rules.
    project.tmux("resize-window", "-t", "=T1:", "-x", "80", "-y", "30")
    project.run("restart", "T1")
    project.receipt("session_started", count=2)
    first = project.finish("one", "sim: steps=0")

    project.type("/side hello")
    project.until(lambda: project.api.prompts("hello"))
    project.receipt("terminal_waiting")
    project.keys("C-_")

    assert project.finish("two", "sim: steps=0")["session_id"] == first["session_id"]
    project.run("rotate", "T1")
    assert project.receipt("rotation_completed")["method"] == "clear"
    assert project.spent() == project.api.spent()


@pytest.mark.slow
def test_a_retry_that_healed_does_not_get_a_headless_gemini_ended(make_project):
    project = make_project("gemini")
    project.api.respond = lambda said: (
        model.respond(said) if project.api.exchanges else model.Reply(0, error_status=500)
    )
    project.start(0, dispatch={"lane": "headless"}, limits={"retrying": "15s"})

    assert project.finish("job", "sim: steps=1 work=16")["reported"] == "done"
    assert not project.receipts("terminal_limited")


@pytest.mark.parametrize(
    ("provider", "mode", "words"),
    [("codex", "acceptEdits", "workspace-write"), ("gemini", "auto-edit", "did you mean `auto_edit`")],
)
def test_a_permission_mode_of_another_cli_is_refused_before_anything_starts(
    make_project, provider, mode, words
):
    project = make_project(provider)
    project.configure(1, agent={"permission_mode": mode})

    assert words in project.run("start", expect=1).stderr
