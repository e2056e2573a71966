"""What agents do with their CLI's own features, and with the machine, on the real Claude Code."""

import json
import os
import re
import subprocess
import threading
import time

import psutil
import pytest

from tests.support.project import Project, running
from vnxd.sim import model
from vnxd.sim.model import Call, Reply

DONE = "Result: done"


def bash(command, **more):
    return Call("Bash", {"command": command, **more})


def script(project, **tasks):
    """A prompt with `do:NAME` has the model give these replies in turn. Return what its tools said."""
    results = {}

    def respond(messages):
        named = [
            (at, found[1])
            for at, each in enumerate(messages)
            if each.kind == "user"
            and "<handover>" not in each.text
            and (found := re.search(r"\bdo:(\w+)", each.text))
        ]
        if not named or any("ROTATION-HANDOVER.md" in each.text for each in messages[named[-1][0] :]):
            return model.respond(messages)
        at, name = named[-1]
        results[name] = [each.text for each in messages[at:] if each.kind in ("result", "error")]
        step = tasks[name][min(sum(each.kind == "assistant" for each in messages[at:]), len(tasks[name]) - 1)]
        step = step() if callable(step) else step
        if isinstance(step, Reply):
            return step
        return Reply(25_000, call=step) if isinstance(step, Call) else Reply(25_000, text=step)

    project.api.respond = respond
    return results


def make_repository(project):
    author = ["-c", "user.name=A", "-c", "user.email=a@example.com"]
    for command in (["init", "-q"], [*author, "commit", "-q", "--allow-empty", "-m", "First"]):
        subprocess.run(["git", *command], cwd=project.root, env=project.env, check=True)


@pytest.mark.slow
def test_a_transcript_that_moves_is_followed_and_a_worker_stays_on_its_branch(claude):
    make_repository(claude)
    enter = Call("EnterWorktree", {"name": "side"})
    isolated = Call("Agent", {"description": "d", "prompt": "Edit.", "isolation": "worktree"})
    helper = Call("Agent", {"description": "d", "prompt": "do:help", "run_in_background": False})
    results = script(
        claude,
        edit=[enter, isolated, bash("echo new > made.txt"), DONE],
        move=[helper, enter, bash("pwd"), Reply(60_000, text="Moved.")],
        help=["Helped."],
        grow=[Reply(185_000, text="Grown.")],
    )
    claude.start(fleet={"orchestrator": True, "workspace": "worktree"})
    ended = claude.finish("a", "do:edit")
    assert "disabled" in results["edit"][0]
    assert "denied" in results["edit"][1]
    show = ["git", "show", f"{ended['branch']}:made.txt"]
    assert subprocess.check_output(show, cwd=claude.root, env=claude.env) == b"new\n"

    claude.type("do:move", "T0")
    moved = claude.receipt("transcript_moved", terminal="T0")
    assert "worktrees-side" in moved["transcript_path"]
    claude.until(lambda: claude.terminal("T0")["context_tokens"] == 60_000 and claude.at_rest())
    claude.type("do:grow", "T0")
    claude.receipt("rotation_completed", terminal="T0")
    claude.until(lambda: claude.spent() == claude.api.spent())
    assert not claude.receipts("context_unknown")


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["tmux", "in-process"])
def test_a_teammate_is_not_taken_for_the_lead_and_its_spend_counts(claude, mode):
    claude.env["CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS"] = "1"
    (claude.claude_dir / "settings.json").write_text(
        json.dumps({"teammateMode": mode, "permissions": {"allow": ["Bash"]}})
    )
    mate = Call("Agent", {"description": "d", "prompt": "do:help", "name": "mate"})
    wait = bash("echo $CLAUDE_PID > mate.pid; until [ -e go ]; do sleep 0.1; done")
    script(claude, lead=[mate, "It is at work.", f"It has helped.\n{DONE}"], help=[wait, "Result: failed"])
    claude.start(1).drop("a", "do:lead")
    pid = claude.root / "mate.pid"
    teammate = psutil.Process(int(claude.until(lambda: pid.exists() and pid.read_text())))
    claude.kill()
    claude.start(ready=False)
    (claude.root / "go").touch()

    ended = claude.receipt(None, dispatch_id="a", final=True)
    assert (ended["event_type"], ended["detail"]) == ("dispatch_completed", "It has helped")
    assert ended["token_usage"] == claude.api.spent()
    assert ended["cost_usd"] == pytest.approx(len(claude.api.exchanges) * 0.0113, rel=0.08)
    assert not {"dispatch_held", "result_requested"} & set(claude.events())
    claude.until(lambda: not running(teammate))


def test_a_cli_that_the_agent_runs_with_the_same_hooks_is_not_taken_for_it(claude):
    nested = bash('claude --model claude-sonnet-4-6 --settings "$VNXD_LAUNCH/settings.json" -p do:help')
    script(claude, lead=[nested, DONE], help=["Result: failed"])
    ended = claude.start(1).finish("a", "do:lead")
    assert (ended["event_type"], ended["token_usage"]) == ("dispatch_completed", claude.api.spent())
    assert len(claude.api.exchanges) == 3
    assert len(claude.receipts("session_started")) == 1


def test_timers_end_with_their_dispatch_and_nothing_else_wakes_a_worker(claude):
    cron = {"cron": "0 0 1 1 *", "prompt": "Tick."}
    results = script(
        claude,
        timers=[
            Call("CronCreate", cron | {"durable": True}),
            Call("CronCreate", cron),
            Call("ScheduleWakeup", {"delaySeconds": 3600, "prompt": "Wake.", "reason": "r"}),
            Call("Monitor", {"command": "sleep 300", "description": "m", "timeout_ms": 300_000}),
            DONE,
        ],
        shell=[
            bash("until [ -e go ]; do sleep 0.1; done", run_in_background=True),
            DONE,
            Reply(25_000, call=bash("touch unasked"), seconds=60),
        ],
        mine=[Call("CronCreate", cron), "It is set."],
    )
    first = claude.start(1).agent()
    assert claude.finish("a", "do:timers")["event_type"] == "dispatch_completed"
    assert "denied" in results["timers"][0]
    left = claude.receipt("terminal_ending", reason="fresh")["detail"]
    assert left.count("the timer") == 2
    assert "sleep 300" in left
    claude.until(lambda: not running(first))

    claude.finish("b", "do:shell")
    woken = claude.agent()
    (claude.root / "go").touch()
    assert "woke it" in claude.receipt("terminal_ending", 2)["detail"]
    claude.receipt("session_started", 3)
    assert not running(woken)

    claude.until(claude.at_rest)
    claude.type("do:mine")
    claude.receipt("usage_recorded", reason="outside_dispatch")
    claude.until(claude.at_rest)
    assert len(claude.receipts("terminal_ending")) == 2, "a timer that a person asked for stays"


def test_a_bare_tmux_reaches_neither_the_fleets_server_nor_the_users(claude):
    make_repository(claude)
    claude.env["TMUX_TMPDIR"] = str(claude.scratch / "run")
    users = ["tmux", "-S", claude.scratch / f"run/tmux-{os.getuid()}/default"]
    users[-1].parent.mkdir(mode=0o700)
    subprocess.run([*users, "-f", "/dev/null", "new-session", "-d", "cat"], env=claude.env, check=True)
    # Without a directory of its own, a bare `tmux` would fall back on this machine's default socket.
    own = 'test -d "$TMUX_TMPDIR" && tmux new-session -d -s own cat && tmux ls && tmux kill-server'
    results = script(claude, tmux=[bash(own), DONE])
    try:
        claude.start(fleet={"workspace": "worktree"}, worktree={"setup": own}, checks={"t": {"command": own}})
        agent = claude.agent()
        assert claude.finish("a", "do:tmux", checks="[t]")["event_type"] == "dispatch_completed"
        assert results["tmux"][0].startswith("own: 1 windows")
        assert claude.receipts("check_passed")
        assert running(agent)
        assert subprocess.run([*users, "has-session"], env=claude.env, check=False).returncode == 0
    finally:
        subprocess.run([*users, "kill-server"], env=claude.env, check=False)


@pytest.fixture
def on_small_disk(isolated, tmp_path):
    if not isolated:
        pytest.skip("it needs a mount namespace")
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=48m,mode=0700", "tmpfs", tmp_path], check=True)
    project = Project("claude", under=tmp_path)
    yield project
    try:
        project.close()
    finally:
        subprocess.run(["umount", "--lazy", tmp_path], check=True)


@pytest.mark.slow
def test_a_turn_that_ends_while_the_disk_is_full_gets_its_result_once_there_is_room(on_small_disk):
    project, filler = on_small_disk, on_small_disk.scratch / "filler"

    def fill():
        """Take all the room for 12 s, and whatever is freed meanwhile."""
        until = time.monotonic() + 12
        with filler.open("wb", buffering=0) as file:
            while time.monotonic() < until:
                try:
                    file.write(bytes(2**20))
                except OSError:
                    full.set()
                    time.sleep(0.01)
        filler.unlink()

    def answer():
        if not full.is_set():
            project.receipt("dispatch_started")
            filling.start()
            full.wait()
        return f"All is well.\n{DONE}"

    full, filling = threading.Event(), threading.Thread(target=fill)
    script(project, work=[bash("echo once >> steps.log"), answer])
    ended = project.start(1).finish("a", "do:work")
    filling.join()
    assert (ended["event_type"], ended["detail"]) == ("dispatch_completed", "All is well")
    assert project.steps() == ["once"]
    assert not {"terminal_waiting", "terminal_crashed"} & set(project.events())


def test_a_prompt_that_escape_puts_back_into_the_box_is_not_taken_for_a_persons_draft(claude):
    script(claude, work=[Reply(25_000, text="Too late.", seconds=60)])
    claude.start(1).drop("a", "do:work")
    claude.until(lambda: claude.api.exchanges)
    claude.keys("Escape")
    assert claude.receipt("terminal_waiting")["reason"] == "interrupted"
    claude.until(claude.draft)
    claude.api.respond = lambda messages: Reply(25_000, text=DONE)
    claude.run("resume", "T1")
    claude.receipt("dispatch_completed")
    assert "instruction.md" in claude.api.exchanges[-1].prompt
