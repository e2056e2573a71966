"""Alerts, budgets and tmux's status bar, on a running fleet."""

import json
import re
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.project import steps

WORDS = "$(touch pwned) `touch pwned` #(touch pwned)"


@pytest.fixture
def endpoint(isolated):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.received.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.received = []
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.slow
def test_alerts_arrive_past_a_dead_endpoint_and_a_budget_in_dollars_holds_a_dispatch(simulated, endpoint):
    def told():
        path = simulated.root / "alerts.log"
        return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []

    with socket.create_server(("127.0.0.1", 0)) as dead:  # It lets one connect, and never answers.
        urls = [
            f"json://127.0.0.1:{port}/hunter2?rto=600"
            for port in (dead.getsockname()[1], endpoint.server_port)
        ]
        command = 'printf "%s\\n" "$VNXD_ALERT_DETAIL" >> details.log; cat >> alerts.log'
        alerts = {
            "urls": urls,
            "command": command,
            "timeout": "10m",
            "events": ["budget", "rejected", "drained"],
        }
        prices = {"simulated": {"input": 10, "output": 10}}
        simulated.start(1, alerts=alerts, budget={"dispatch_usd": "$0.60"}, prices=prices)
        simulated.drop("odd", "Go.", priority=f'"{WORDS}"')
        simulated.receipt("dispatch_rejected")
        simulated.drop("job", "sim: steps=3 tokens=1000 pace=1 log=steps")

        held = simulated.receipt("dispatch_held")
        simulated.until(lambda: len(endpoint.received) == len(told()) == 3)

        assert held["cost_usd"] == pytest.approx(sum(held["token_usage"].values()) * 10 / 1e6)
        assert [each["kind"] for each in told()] == ["rejected", "budget", "drained"]
        assert [each["title"] for each in endpoint.received] == [
            f"vnxd project: {each['title']}" for each in told()
        ]
        assert "budget.dispatch_usd is $0.60" in endpoint.received[1]["message"]
        assert WORDS in (simulated.root / "details.log").read_text()
        assert not (simulated.root / "pwned").exists()

        simulated.run("release", "job")
        simulated.run("wait", "job")
        assert simulated.steps() == steps("job", 3)
        share = int(simulated.terminal()["context_used_pct"])
        simulated.until(
            lambda: f"context {share}%" in simulated.tmux("display", "-p", "-t", "=T1:", "#{T:status-left}")
        )
        assert "hunter2" not in simulated.log() + simulated.run("config").stdout
        simulated.run("stop")
        assert simulated.daemon.wait() == 0


@pytest.mark.slow
def test_the_clis_own_cost_stops_a_turn_that_would_never_end(either):
    either.start(1, budget={"dispatch_usd": "$0.20"})
    either.drop("job", "sim: steps=1000 tokens=1000 pace=0.5")
    assert 0.2 <= either.receipt("dispatch_held", reason="dispatch_budget")["cost_usd"] < 0.4


@pytest.mark.slow
def test_a_test_alert_says_which_destination_failed_and_a_bad_url_is_refused_unquoted(simulated, endpoint):
    simulated.configure(
        alerts={"urls": [f"json://127.0.0.1:{endpoint.server_port}"], "command": "echo no; false"}
    )
    assert (
        simulated.run("alert", expect=1).stderr
        == "Sent to URL 1 of alerts.urls.\nCannot send to alerts.command: no\n"
    )
    assert endpoint.received[0]["title"] == "vnxd project: This is a test"

    simulated.configure(alerts={"urls": "slak://hunter2"})
    refusal = simulated.run("start", expect=1).stderr
    assert "does not understand URL 1" in refusal
    assert "hunter2" not in refusal


def heard(project):
    path = project.root / "alerts.log"
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


def test_a_killed_daemon_calls_with_the_settings_that_it_ran_on_and_a_stopped_one_does_not(simulated):
    simulated.start(1, ready=False, alerts={"command": "cat >> alerts.log"})
    simulated.run("stop")
    assert simulated.daemon.wait() == 0
    assert not heard(simulated)

    simulated.start(ready=False)
    (simulated.root / "vnxd.toml").write_text("[broken")
    simulated.kill()

    [alert] = simulated.until(lambda: heard(simulated))
    assert (alert["kind"], alert["title"]) == ("daemon", "The daemon was killed")


def test_a_daemon_that_gives_up_says_why_once_however_often_systemd_starts_it_again(simulated):
    simulated.start(1, alerts={"command": "cat >> alerts.log"})
    simulated.home.ledger.write_bytes(simulated.home.ledger.read_bytes().replace(b"T1", b"T2", 1))
    assert simulated.daemon.wait() == 1

    refusal = simulated.run("start", "--external-tmux", expect=1).stderr

    [alert] = heard(simulated)
    assert alert["title"] == "The daemon has given up"
    assert "vnxd ledger accept" in alert["detail"]
    assert "vnxd ledger accept" in refusal


@pytest.mark.slow
@pytest.mark.parametrize("end", ["stop", "kill"])
def test_unsent_alerts_go_at_the_next_start_in_order_and_once(simulated, end):
    command = "touch trying; until [ -e online ]; do sleep 0.1; done; cat >> alerts.log"
    simulated.start(1, ready=False, alerts={"command": command, "events": ["rejected"]})
    for name in "ab":
        simulated.drop(name, "Go.", priority="odd")
        simulated.receipt("dispatch_rejected", source=f"{name}.md")
    simulated.until((simulated.root / "trying").exists)
    simulated.run("stop") if end == "stop" else (simulated.status(), simulated.kill())
    (simulated.root / "trying").unlink()

    simulated.start(ready=False)
    simulated.until((simulated.root / "trying").exists)
    (simulated.root / "online").touch()
    simulated.until(lambda: len(heard(simulated)) >= 2)
    simulated.run("stop")

    titles = [re.sub(r"\d", "0", each["title"]) for each in heard(simulated)]
    assert titles == [f"From 0000-00-00 00:00: The file {name}.md was rejected" for name in "ab"]
    assert "rejected" not in (simulated.home.alerts / "unsent.json").read_text()
