"""The calls to tmux, on a real server, with a pane that records what it is sent."""

import os
import shlex
import signal
import subprocess

import anyio
import pytest

from vnxd.core.errors import VnxdError
from vnxd.host import tmux

pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("anyio_backend", ["asyncio"])]
TEXT = "- a; #{pane_id} \\; café\n" * 2000


class Recorder:
    def __init__(self, home):
        self.server, self._home = tmux.Tmux(home), home
        self.received = home.root / "received"

    def ask(self, *arguments):
        command = [tmux.executable(), "-N", "-S", self._home.tmux_socket, *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout

    async def launch(self, session, launch):
        script = self._home.root / "record.sh"
        script.write_text(
            f"stty raw -echo; exec 3>{shlex.quote(str(self.received))}\n"
            rf"printf '\033[?2004h\033[1mlaunch {launch}\033[0m'; cat >&3"
        )
        await self.server.launch(session, launch, script)
        pane = (await self.server.panes())[session]
        await until(lambda: f"launch {launch}" in self.ask("capture-pane", "-p", "-t", pane.id))
        return pane


async def until(condition):
    with anyio.fail_after(60):
        while not condition():  # noqa: ASYNC110 (tmux announces nothing)
            await anyio.sleep(0.01)


@pytest.fixture
def recorder(home, monkeypatch):
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    made = Recorder(home)
    yield made
    made.ask("kill-server")


async def test_a_paste_arrives_whole_and_in_brackets(recorder):
    pane = await recorder.launch("T1", 1)

    assert await recorder.server.paste(pane, TEXT, lead="/role ")
    assert await recorder.server.press(pane, ["Enter"])

    sent = f"\x1b[200~/role \x1b[201~\x1b[200~{TEXT}\x1b[201~\n".replace("\n", "\r").encode()
    await until(lambda: recorder.received.stat().st_size >= len(sent))
    assert recorder.received.read_bytes() == sent
    assert recorder.ask("list-buffers") == ""


async def test_nothing_is_sent_in_copy_mode_or_to_a_later_launch_or_a_dead_pane(recorder):
    server = recorder.server
    earlier, pane = await recorder.launch("T1", 1), await recorder.launch("T1", 2)
    assert (pane.id, pane.launch) == (earlier.id, 2)
    assert not await server.paste(earlier, "text", lead="lead")

    recorder.ask("copy-mode", "-t", pane.id)
    assert (await server.panes())["T1"].in_mode
    assert not await server.paste(pane, "text")
    assert not await server.press(pane, ["Enter"])
    await server.leave_mode(pane.id)
    assert await server.press(pane, ["Enter"])
    await until(recorder.received.read_bytes)
    assert recorder.received.read_bytes() == b"\r"

    recorder.ask("respawn-pane", "-k", "-t", pane.id, "exit 7")
    await until(lambda: recorder.ask("display", "-p", "-t", pane.id, "#{pane_dead}") == "1\n")
    assert (await server.panes())["T1"].dead
    assert not await server.paste(pane, "text")
    assert await server.running()
    assert recorder.ask("list-buffers") == ""


async def test_the_screen_the_title_and_the_label_can_be_read(recorder):
    server, pane = recorder.server, await recorder.launch("T1", 1)
    recorder.ask("select-pane", "-t", pane.id, "-T", "a title")

    await server.label(pane, "12%")

    title, styled = await server.glance(pane.id)
    assert (title, styled) == ("a title", await server.capture(pane.id, styled=True))
    assert styled.startswith("\x1b[1mlaunch 1")
    assert (await server.capture(pane.id, history_lines=50)).strip() == "launch 1"
    assert "vnxd T1  12%" in recorder.ask("display", "-p", "-t", pane.id, "#{E:status-left}")
    assert recorder.ask("show-options", "-v", "-t", "=T1:", "@vnxd_context") == "12%\n"


async def test_a_closed_pane_needs_no_label_and_has_no_screen(recorder):
    server, _, pane = recorder.server, await recorder.launch("T1", 1), await recorder.launch("T2", 1)
    await server.remove(pane)

    await server.label(pane, "12%")

    assert "12%" not in recorder.ask("display", "-p", "-t", "=T1:", "#{E:status-left}")
    for call in (server.capture, server.leave_mode):
        with pytest.raises(tmux.TmuxError, match="can't find pane"):
            await call(pane.id)


async def test_a_frozen_server_is_an_error_and_not_a_wait(recorder, monkeypatch):
    server, pane = recorder.server, await recorder.launch("T1", 1)
    monkeypatch.setattr(tmux, "_DEADLINE_SECONDS", 0.1)
    os.kill(pane.server_pid, signal.SIGSTOP)
    try:
        for call in (server.panes, lambda: server.label(pane, "12%")):
            with pytest.raises(tmux.TmuxError, match="did not answer"):
                await call()
    finally:
        os.kill(pane.server_pid, signal.SIGCONT)


async def test_only_the_very_launch_is_removed_and_a_persons_pane_is_left_alone(recorder):
    server = recorder.server
    assert (await server.running(), await server.panes()) == (False, {})
    await recorder.launch("T10", 1)
    earlier, pane = await recorder.launch("T1", 2), await recorder.launch("T1", 3)
    own = recorder.ask("split-window", "-P", "-F", "#{pane_id}", "-t", pane.id, "cat").strip()

    await server.remove(earlier)
    assert (await server.panes())["T1"] == pane
    await server.remove(pane)
    assert list(await server.panes()) == ["T10"]

    again = await recorder.launch("T1", 4)
    assert recorder.ask("list-panes", "-s", "-t", "=T1:", "-F", "#{pane_id}").split() == [own, again.id]


async def test_a_tmux_that_is_too_old_is_refused(tmp_path, monkeypatch):
    (tmp_path / "tmux").write_text("#!/bin/sh\necho tmux 3.1c\n")
    (tmp_path / "tmux").chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path))

    with pytest.raises(VnxdError, match=r"cannot use tmux 3\.1c; install tmux 3\.2 or newer"):
        tmux.version()


async def test_a_named_key_or_paste_is_sent_once_even_by_another_daemon(recorder, home):
    pane = await recorder.launch("T1", 1)
    assert await recorder.server.press(pane, ["1"], once="first")
    assert not await tmux.Tmux(home).press(pane, ["1"], once="first")
    assert await recorder.server.paste(pane, "words", once="second")
    assert not await recorder.server.paste(pane, "words", once="second")
    assert await recorder.server.press(pane, ["2"])
    await until(lambda: recorder.received.read_text().endswith("2"))
    assert recorder.received.read_text() == "1\x1b[200~words\x1b[201~2"
