"""Counting the tokens in logs, against ccusage."""

import json
import os
import re
import shutil
import statistics
import time

from tests.bench.measure import VNXD, Row, medians, ms, project, usage_of
from tests.support.clis import PROGRAMS
from tests.support.project import REPOSITORY
from vnxd import agents

SAMPLE = REPOSITORY / "tests/agents/samples/claude/1-split-message.jsonl"


def turns():
    """A real session's lines over and over, each time as new responses."""
    sample = SAMPLE.read_bytes().replace(b"claude-opus-5-6", b"claude-sonnet-4-6")  # So that both price it.
    # ccusage reads cache writes from this breakdown, which the scripted API left at zero.
    sample = re.sub(rb',"cache_creation":{[^}]*}', b"", sample)
    for number in range(10**9):
        yield sample.replace(b'"msg_', b'"msg_%d' % number).replace(b'"req_', b'"req_%d' % number)


def write(path, megabytes, source):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        while file.tell() < megabytes * 10**6:
            file.write(next(source))


def live(path, megabytes):
    """Write a log of this size, and return a function that times the reading of one more turn."""
    write(path, megabytes, source := turns())
    log = agents.get("claude").log(path)
    log.advance()

    def update():
        with path.open("ab") as file:
            file.write(next(source))
        began, before = time.perf_counter(), log.usage.total
        log.advance()
        assert log.usage.total > before
        return time.perf_counter() - began

    return update


def compared(user, folder, before_each):
    """The median seconds and peak memory of vnxd and of ccusage on that folder of Claude Code's logs."""
    commands = (
        [VNXD, "usage", folder, "--json"],
        [PROGRAMS / "ccusage", "claude", "daily", "--json", "--offline"],
    )
    env = {name: value for name, value in user.env.items() if name != "PYTHONDONTWRITEBYTECODE"}
    runs = []
    for _ in range(11):
        before_each()
        runs.append([usage_of(each, env=env, cwd=user.root) for each in commands])
        ours, theirs = (json.loads(each[0]) for each in runs[-1])
        assert sum(each["total_tokens"] for each in ours) == theirs["totals"]["totalTokens"]
    return ([statistics.median(run[who][at] for run in runs) for who in (0, 1)] for at in (1, 3))


def timing(work, seconds, peer, target):
    figure = f"{ms(seconds)} ({seconds / peer:.2f}×)"
    return Row(work, figure, f"ccusage {ms(peer)}", f"{target}×", seconds <= target * peer)


def from_cold(work, user, folder):
    times, (memory, peer) = compared(user, folder, lambda: shutil.rmtree(user.user / ".cache", True))
    yield timing(work, *times, 1)
    yield Row("Its peak memory", f"{memory:.0f} MB", f"ccusage {peer:.0f} MB", "less", memory < peer)


def fill(folder, source):
    """Copy the real logs that `BENCH_LOGS` names, or else make some of their size and proportions."""
    if real := os.environ.get("BENCH_LOGS"):
        shutil.copytree(real, folder)
        return
    output = {"type": "tool_result", "tool_use_id": "t", "content": "a line of a file that was read\n" * 800}
    result = json.dumps({"type": "user", "message": {"role": "user", "content": [output]}}).encode() + b"\n"
    for number in range(450):
        write(folder / f"p/{number}.jsonl", 1, (each + result for each in source))


def rows():
    with project("claude") as user:
        folder, source = user.claude_dir / "projects", turns()
        write(folder / "p/session.jsonl", 50, source)
        yield from from_cold("Token totals of a 50 MB transcript", user, folder)
        shutil.rmtree(folder)
        fill(folder, source)
        logs = sorted(folder.rglob("*.jsonl"))
        megabytes = sum(each.stat().st_size for each in logs) / 10**6
        yield from from_cold(f"Token totals of {megabytes:.0f} MB in {len(logs)} logs", user, folder)

        def grow():
            with logs[0].open("ab") as file:
                file.write(b"\n" + next(source))

        yield timing("The same again, after one has grown", *next(compared(user, folder, grow)), 0.2)
        short, long = medians(
            200, live(user.scratch / "short.jsonl", 1), live(user.scratch / "long.jsonl", 500)
        )
    figure = f"{long * 1000:.2f} ms ({long / short:.2f}×)"
    yield Row(
        "A live update at 500 MB",
        figure,
        f"at 1 MB {short * 1000:.2f} ms",
        "the same, within 10%",
        long <= 1.1 * short,
    )
