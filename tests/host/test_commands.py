import gc
import os
import subprocess
import time

import anyio
import anyio.lowlevel
import psutil

from tests.support.project import running
from vnxd.host import commands


def run(directory, command, seconds=60, given=""):
    return anyio.run(commands.run, command, directory, dict(os.environ), seconds, str(directory), given)


def gone(pid):
    return not psutil.pid_exists(pid) or not running(psutil.Process(pid))


def test_it_gives_the_status_and_both_streams_and_takes_input(tmp_path):
    ran = run(tmp_path, "cat; echo ' noise' >&2; exit 3", given="answer")
    assert (ran.exit_status, ran.timed_out, ran.stdout) == (3, False, "answer")
    assert sorted(ran.output.split()) == ["answer", "noise"]


def test_input_that_it_does_not_read_is_no_error(tmp_path, caplog, monkeypatch):
    feed = commands._feed

    async def feed_too_late(process, given):
        (tmp_path / "go").touch()
        while not gone(process.pid):  # The loop is held, so that it cannot see the pipe close.
            time.sleep(0.01)  # noqa: ASYNC251
        await feed(process, given)

    monkeypatch.setattr(commands, "_feed", feed_too_late)
    assert run(tmp_path, "until [ -e go ]; do sleep 0.01; done", given="unread").exit_status == 0
    gc.collect()
    assert not caplog.text


def test_at_its_time_limit_it_is_ended_with_its_children(tmp_path):
    ran = run(tmp_path, "trap '' TERM; sleep 600 & echo $!; wait", seconds=2)
    assert (ran.exit_status, ran.timed_out) == (None, True)
    assert gone(int(ran.stdout))


def test_a_server_that_it_leaves_behind_neither_holds_it_nor_survives(tmp_path):
    ran = run(tmp_path, "setsid sleep 600 & echo $!")
    assert ran.exit_status == 0
    assert gone(int(ran.stdout))


def test_of_a_flood_only_the_end_is_kept(tmp_path):
    ran = run(tmp_path, "head -c 5000000 /dev/zero; echo 0.9")
    assert (len(ran.output), ran.stdout[-4:]) == (commands.KEPT_BYTES, "0.9\n")


def test_a_missing_directory_is_no_exit_status(tmp_path):
    assert run(tmp_path / "gone", "true").exit_status is None


def test_a_cancelled_command_leaves_no_pipe_open(tmp_path):
    """A child that escapes with the pipes keeps them from closing by themselves."""

    async def main():
        before = psutil.Process().num_fds()
        async with anyio.create_task_group() as tasks:
            command = "env -i setsid sh -c 'echo $$ > pid; exec sleep 60' & wait"
            tasks.start_soon(commands.run, command, tmp_path, dict(os.environ), 60, str(tmp_path))
            while not (tmp_path / "pid").exists() or not (tmp_path / "pid").read_text():  # noqa: ASYNC110
                await anyio.sleep(0.01)
            tasks.cancel_scope.cancel()
        await anyio.lowlevel.checkpoint()  # A transport closes its pipe in the loop's next turn.
        return psutil.Process().num_fds() - before

    try:
        assert anyio.run(main) == 0
    finally:
        if not gone(pid := int((tmp_path / "pid").read_text())):
            psutil.Process(pid).kill()


def test_a_command_that_is_cancelled_as_it_starts_leaves_nothing(tmp_path, monkeypatch):
    """On a busy machine it may have children before its pipes are connected."""
    os.mkfifo(tmp_path / "pid")
    start, children = subprocess.Popen, []

    async def main():
        def start_and_cancel(*arguments, **options):
            process = start(*arguments, **options)
            children.append(int((tmp_path / "pid").read_text()))
            scope.cancel()
            return process

        monkeypatch.setattr(subprocess, "Popen", start_and_cancel)
        before = psutil.Process().num_fds()
        with anyio.CancelScope() as scope:
            await commands.run(
                "sleep 60 & echo $! > pid; wait", tmp_path, dict(os.environ), 60, str(tmp_path)
            )
        await anyio.lowlevel.checkpoint()
        return scope.cancelled_caught, psutil.Process().num_fds() - before

    try:
        assert anyio.run(main) == (True, 0)
        assert gone(children[0])
    finally:
        for pid in children:
            if not gone(pid):
                psutil.Process(pid).kill()
