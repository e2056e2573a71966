"""vnxd as pip installs it. `make test-install` makes the installations, and names this file to pytest."""

import contextlib
import json
import re
import shlex
import socket
import subprocess
import urllib.request
from pathlib import Path

import pytest

from tests.support.project import PATIENCE_SECONDS, REPOSITORY
from tests.support.web import Web

INSTALLS = REPOSITORY / ".tools/installs"


def shipped(top):
    found = (path for path in top.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(top) for path in found}


def test_the_package_has_every_file_of_the_source_and_each_came_the_way_it_is_named():
    source = shipped(REPOSITORY / "vnxd") | {
        "shipped" / Path(name) / path for name in ("config", "systemd") for path in shipped(REPOSITORY / name)
    }
    for way, origin in (("wheel", "archive_info"), ("git", "vcs_info")):
        for name in (way, f"{way}-extras"):
            [record] = (INSTALLS / name).glob("lib/*/site-packages/vnxd-*/direct_url.json")
            assert origin in json.loads(record.read_text())
            assert shipped(record.parents[1] / "vnxd") == source


@pytest.mark.parametrize("name", ["wheel", "wheel-extras", "git", "git-extras"])
def test_it_runs_from_outside_the_checkout(simulated, name):
    programs = INSTALLS / name / "bin"
    simulated.command = [programs / "vnxd"]
    demo = simulated.spawn("demo", stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    try:
        simulated.run("init", "--provider", "demo", "--workers", "1")
        unit = Path(simulated.run("service", "install").stdout.splitlines()[0]).read_text()
        [started] = (line for line in unit.splitlines() if line.startswith("ExecStart="))
        assert Path(shlex.split(started.removeprefix("ExecStart="))[0]).parent == programs
        (works_with_the_extras if name.endswith("-extras") else works_without_the_extras)(simulated)
        shown, _ = demo.communicate(timeout=PATIENCE_SECONDS)
    finally:
        demo.terminate()  # Unlike a kill, this lets it end its fleet.
        demo.wait()
    assert (demo.returncode, "The ledger verifies" in shown) == (0, True), shown


def works_without_the_extras(project):
    settings = project.root / "vnxd.toml"
    written = settings.read_text()
    for extra, table in (
        ("alerts", {"alerts": {"urls": ["json://127.0.0.1"]}}),
        ("nats", {"cluster": {"url": "nats://127.0.0.1", "name": "team"}}),
    ):
        project.configure(**table)
        assert f"pip install 'vnxd[{extra}]'" in project.run("start", expect=1).stderr
    settings.write_text(written)
    for command in (("web",), ("demo", "--web"), ("service", "install", "--web")):
        assert "pip install 'vnxd[web]'" in project.run(*command, expect=1).stderr
    address = project.spawn("rot", "--serve", stdout=subprocess.PIPE, text=True).stdout.readline().strip()
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address) as page:
        assert b"Load the demo" in page.read()
    project.start()
    assert project.finish("job", "sim: steps=1")["event_type"] == "dispatch_completed"


def works_with_the_extras(project):
    """Each library gets as far as speaking to its server."""
    with socket.create_server(("127.0.0.1", 0)) as alerts, socket.create_server(("127.0.0.1", 0)) as nats:
        project.start(
            alerts={"urls": [f"json://127.0.0.1:{alerts.getsockname()[1]}"], "events": ["rejected"]},
            cluster={"url": f"nats://127.0.0.1:{nats.getsockname()[1]}", "name": "team"},
        )
        project.drop("bad", "Text.", prioirty="P0")
        assert first_words(nats, b'INFO {"max_payload": 1048576}\r\n', 7) == b"CONNECT"
        assert first_words(alerts, b"", 4) == b"POST"
    web = Web(project)
    for path in ("/", "/work", "/add", "/fleet", "/report", "/rot", "/openapi.json", "/metrics"):
        assert (response := web.get(path)).ok, path
        assert all(web.get(each).ok for each in re.findall(r'"(/static/[^"]+)"', response.text))
    assert "/static/live.js" in web.get("/").text


def first_words(server, greeting, count):
    """Greet a client, and return its first bytes. A connection that it has already given up is skipped."""
    server.settimeout(PATIENCE_SECONDS)
    while True:
        with server.accept()[0] as connection, contextlib.suppress(ConnectionError):
            connection.sendall(greeting)
            if words := connection.recv(count, socket.MSG_WAITALL):
                return words
