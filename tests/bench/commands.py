"""The hook and `status`, against the least that a process can cost and against VNX Orchestration."""

import json
import subprocess
import sys

from tests.bench.measure import PEER, VNXD, Row, medians, ms, project, timed
from vnxd.agents.live.launch_directory import LaunchDirectory


def rows():
    with project("demo") as fleet:
        fleet.start(4, fleet={"orchestrator": True})
        peer = fleet.scratch / "T1"  # Its hook tells the terminal by the directory.
        peer.mkdir()
        subprocess.run([PEER / "bin/vnx", "init"], cwd=peer, env=fleet.env, check=True, capture_output=True)
        yield hook(fleet, peer)
        yield status(fleet, peer)


def hook(fleet, peer):
    """A shell command's PreToolUse at 30% of the window, which both let through."""
    call = {"session_id": "s", "tool_name": "Bash", "tool_input": {"command": "pytest -q"}}
    launch_dir, given = (
        LaunchDirectory(fleet.scratch / "spool"),
        {"input": json.dumps(call).encode(), "cwd": peer},
    )
    launch_dir.create()
    (peer / "context_window_T1.json").write_text('{"remaining_pct": 70}')
    theirs = {"VNX_STATE_DIR": str(peer), "VNX_LOGS_DIR": str(peer)}
    [script] = PEER.glob("lib/*/site-packages/vnx_orchestration/hooks/vnx_context_monitor.sh")
    floor, ours = medians(
        300,
        timed(["sh", "-c", "cat >/dev/null"], env=fleet.env, **given),
        timed(["sh", "-c", launch_dir.command("PreToolUse")], env=fleet.env, **given),
    )
    [vnx] = medians(20, timed(["bash", script], env=fleet.env | theirs, **given))
    assert len(list(launch_dir.read())) == 300
    beside = f"`sh -c 'cat >/dev/null'` {ms(floor)}; VNX {ms(vnx)} ({vnx / floor:.0f}×)"
    return Row(
        "Hook on each tool call", f"{ms(ours)} ({ours / floor:.1f}×)", beside, "2.5×", ours <= 2.5 * floor
    )


def status(fleet, peer):
    floor, ours, vnx = medians(
        40,
        timed([sys.executable, "-c", "pass"], env=fleet.env),
        timed([VNXD, "status", "--json"], env=fleet.env, cwd=fleet.root),
        timed([PEER / "bin/vnx", "status", "--json"], env=fleet.env, cwd=peer),
    )
    beside = f"`python -c pass` {ms(floor)}; VNX {ms(vnx)} ({vnx / floor:.1f}×)"
    return Row("`vnxd status --json`", f"{ms(ours)} ({ours / floor:.1f}×)", beside, "5×", ours <= 5 * floor)
