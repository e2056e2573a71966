"""Hook payloads and log rows with values of the wrong type still give readings that the core can take."""

import json
import random
import time
from pathlib import Path

import msgspec
import pytest

from vnxd import agents
from vnxd.agents.claude import hooks as claude
from vnxd.agents.codex import hooks as codex
from vnxd.agents.gemini import hooks as gemini
from vnxd.agents.live.launch_directory import LaunchDirectory
from vnxd.core.model.readings import Reading

EVENTS = {
    "claude": (*claude.EVENTS, claude.STATUS_LINE),
    "codex": codex.EVENTS,
    "gemini": (*gemini.EVENTS, gemini.RETRYING, gemini.RUN_ENDED),
}
WRONG = (None, True, -1, 1.5, "", "text", [], [1], [{}], {}, {"a": []})
PAYLOAD = {
    "session_id": "s",
    "source": "startup",
    "prompt": "go",
    "model": {"id": "m"},
    "error": "rate_limit",
    "trigger": "auto",
    "last_assistant_message": "done",
    "prompt_response": "done",
    "background_tasks": [{"id": "b", "type": "shell", "command": "sleep 9"}],
    "cost": {"total_cost_usd": 0.5},
    "context_window": {"total_input_tokens": 9, "context_window_size": 200_000},
    "rate_limits": {"five_hour": {"used_percentage": 100, "resets_at": 9}},
}


def spoiled(value, chance):
    if chance.random() < 0.06:
        return chance.choice(WRONG)
    if isinstance(value, dict):
        return {key: spoiled(each, chance) for key, each in value.items()}
    return [spoiled(each, chance) for each in value] if isinstance(value, list) else value


def watch(provider, directory):
    launch_dir = LaunchDirectory(directory / "launch")
    launch_dir.create()
    return launch_dir, agents.get(provider).watcher(launch_dir, 1, None, {})


@pytest.mark.parametrize("provider", EVENTS)
def test_wrong_types_raise_nothing(provider, tmp_path):
    samples = sorted((Path(__file__).parent / "samples" / provider).glob("*.jsonl"))
    for seed in range(40):
        chance, log = random.Random(seed), tmp_path / f"{seed}.jsonl"
        rows = [json.loads(line) for line in chance.choice(samples).read_text().splitlines()]
        log.write_text("".join(json.dumps(spoiled(row, chance)) + "\n" for row in rows))
        launch_dir, watcher = watch(provider, tmp_path)
        for event in ("SessionStart", *chance.choices(EVENTS[provider], k=20)):
            payload = PAYLOAD | {"transcript_path": str(log)}
            launch_dir.announce(event, **{key: spoiled(each, chance) for key, each in payload.items()})
            for reading in watcher.poll(time.time()):
                msgspec.json.decode(msgspec.json.encode(reading), type=Reading)
        agents.get(provider).recollect(log, None)


def test_a_long_number_in_geminis_command_output_is_no_process(tmp_path):
    call = {"id": "c", "name": "run_shell_command", "args": {"command": "cat x"}}
    calls = [call | {"result": f"background, PID: {pid}"} for pid in ("9" * 30, "1")]
    row = {
        "id": "r",
        "type": "gemini",
        "timestamp": "2026-01-01T00:00:00Z",
        "content": "",
        "toolCalls": calls,
    }
    (log := tmp_path / "chat.jsonl").write_text(json.dumps(row) + "\n")
    launch_dir, watcher = watch("gemini", tmp_path)
    launch_dir.announce("SessionStart", session_id="s", transcript_path=str(log))
    assert watcher.poll(time.time())[-1].background == ("cat x",)
