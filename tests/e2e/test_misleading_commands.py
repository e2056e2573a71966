"""Commands that say success only for what happened, and in the home that was meant."""

import json
import subprocess

import pytest

from tests.support.git import repository
from tests.support.project import PATIENCE_SECONDS


@pytest.mark.parametrize("daemon", ["up", "down"])
def test_of_eight_adds_of_one_id_at_once_one_is_queued_and_the_others_are_refused(simulated, daemon):
    simulated.configure(1)
    if daemon == "up":
        simulated.start()
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    adds = [simulated.spawn("add", "--id", "X", "--hold", **pipes, text=True) for _ in range(8)]
    for number, add in enumerate(adds):
        add.stdin.write(f"Text {number}.")
        add.stdin.close()
        add.stdin = None
    errors = [add.communicate()[1] for add in adds]

    [winner] = [number for number, add in enumerate(adds) if add.returncode == 0]
    assert sum("already known" in each for each in errors) == 7
    if daemon == "down":
        simulated.start()
    simulated.receipt("dispatch_queued")
    assert simulated.home.instruction("X").read_text().strip() == f"Text {winner}."


def test_a_bare_wait_answers_for_what_ended_before_it_was_called(simulated):
    simulated.start(1, checks={"ready": {"command": "test -e ready"}, "typo": {"command": "pytset"}})
    simulated.run("wait")
    simulated.finish("a", "sim: steps=0", checks="ready", fixes=0)
    simulated.finish("b", "sim: steps=0")
    assert "a failed" in simulated.run("wait", expect=1).stderr
    simulated.run("wait", "--from-now")

    (simulated.root / "ready").touch()
    simulated.run("retry", "a")
    assert [each["dispatch_id"] for each in json.loads(simulated.run("wait", "--json").stdout)] == ["a"]

    simulated.finish("c", "sim: steps=0", checks="typo")
    assert "pytset" in simulated.run("wait", expect=1).stderr
    simulated.run("wait", "--allow-check-errors")


@pytest.mark.slow
def test_the_settings_file_finds_the_daemon_from_any_directory(simulated):
    repository(simulated.root)
    simulated.start(1)
    elsewhere = simulated.scratch / "elsewhere"
    elsewhere.mkdir()

    def run(*arguments, **variables):
        command, env = [*simulated.command, *arguments], simulated.env | variables
        return subprocess.check_output(command, cwd=elsewhere, env=env, timeout=PATIENCE_SECONDS)

    config = simulated.root / "vnxd.toml"
    assert "work in your checkout" in simulated.run("add", "--base", "release", "Text.", expect=1).stderr
    run("--config", config, "add", "--id", "job", "--hold", "--base", "main", "sim: steps=0")
    assert simulated.receipt("dispatch_queued")["base"] == "main"
    assert json.loads(run("status", "--json", VNXD_CONFIG=str(config)))["queue"][0]["dispatch_id"] == "job"
    assert "no such file" in simulated.run("pause", "--config", elsewhere / "typo.toml", expect=1).stderr
    assert "reads" in simulated.run("add", "--home", elsewhere / "typo", "Text.", expect=1).stderr

    simulated.run("stop")
    outside = config.rename(simulated.user / "vnxd.toml")
    simulated.run("start", "--detach", "--config", outside)
    run("cancel", "job", "--config", outside)
    simulated.receipt("dispatch_cancelled")
    assert not list(elsewhere.iterdir())
