"""This client and this daemon, against exchanges that were recorded from the last release."""

import json
import socket
from pathlib import Path
from typing import get_args

import msgspec
import pytest

from vnxd.client.connection import ask
from vnxd.client.status import get_status
from vnxd.core.errors import VnxdError
from vnxd.host import control
from vnxd.host.requests import AnyRequest, GetStatus

EXCHANGES = [
    json.loads(line) for line in Path(__file__).with_name("released_wire.jsonl").read_text().splitlines()
]
NEW_VERBS = {"answer", "asks", "change", "clean", "drain", "edit", "land", "tell"}
"""The release refuses each of these as it refuses `accept`."""
STATUS = next(each["reply"] for each in EXCHANGES if each["request"]["verb"] == "status")


def within(old, new):
    """Return `new` without the fields that `old` lacks."""
    if isinstance(old, dict):
        return {key: within(value, new[key]) for key, value in old.items()}
    return [within(*pair) for pair in zip(old, new, strict=True)] if isinstance(old, list) else new


def test_every_request_has_a_recorded_exchange():
    verbs = {each.__struct_config__.tag for each in get_args(AnyRequest)}
    assert {each["request"]["verb"] for each in EXCHANGES} == verbs - NEW_VERBS


@pytest.mark.parametrize("exchange", EXCHANGES, ids=lambda each: each["request"]["verb"])
def test_the_client_asks_as_the_release_did_and_keeps_all_of_its_reply(home, monkeypatch, exchange):
    def released_daemon(home, verb, target=None, message=None):
        assert {"verb": verb, "target": target, "message": message} == exchange["request"]
        return exchange["reply"]

    monkeypatch.setattr(control, "ask", released_daemon)
    request = msgspec.convert(exchange["request"], AnyRequest)
    if exchange["reply"].get("refusal"):  # `control.ask` raises it, so it is never decoded.
        released_daemon(home, **msgspec.to_builtins(request))
    else:
        assert within(exchange["reply"], msgspec.to_builtins(ask(home, request))) == exchange["reply"]


def test_a_reply_that_is_not_understood_says_to_restart_the_daemon(home, monkeypatch):
    monkeypatch.setattr(control, "ask", lambda home, verb: STATUS | {"terminals": 3})
    with pytest.raises(VnxdError, match="restart it after an upgrade"):
        ask(home, GetStatus())


def test_a_status_that_the_release_saved_is_read(home):
    home.last_status.write_text(json.dumps(STATUS))
    status = get_status(home)
    assert (status.daemon.running, [each.dispatch_id for each in status.queue]) == (False, ["a", "b", "c"])


def test_the_daemon_answers_a_released_client_as_the_release_did(simulated):
    simulated.start(1)
    for name in "abc":
        simulated.drop(name, "sim: steps=0", hold=True)
    simulated.until(lambda: len(simulated.status()["queue"]) == 3)
    for request, recorded in ((each["request"], each["reply"]) for each in EXCHANGES[:-1]):
        with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as replies:
            connection.connect(str(simulated.home.control_socket))
            connection.sendall(json.dumps(request).encode() + b"\n")
            reply = within(recorded, json.loads(replies.readline()))
        if request["verb"] == "status":
            assert reply["queue"] == recorded["queue"]
        elif request["verb"] == "accept":  # The release has no such verb, and says what to restart.
            assert recorded["refusal"].endswith("restart it after an upgrade")
            assert reply["refusal"].startswith("cannot accept c: no agent has worked on it")
        else:
            assert reply == recorded


def test_a_reload_says_that_it_has_not_read_another_settings_file(simulated):
    simulated.start(1)
    (other := simulated.root / "other.toml").write_text("")
    assert "--config does not change which" in simulated.run("reload", "--config", other).stderr
    assert simulated.run("reload").stderr.startswith("Reloaded. ")
