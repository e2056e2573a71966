"""The HTTP API and the metrics, against a running fleet."""

import contextlib
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from urllib.parse import quote

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.git import git, repository
from tests.support.project import Project
from tests.support.web import Web, events

ODD_ID = "a&b#c%25(é)"


@pytest.fixture(scope="module")
def web(in_memory):
    with contextlib.closing(Project("demo", under=in_memory)) as project:
        repository(project.root, **{"app.py": "", "test_app.py": ""})
        project.start(1, fleet={"workspace": "worktree"}, checks={"tests": {"command": "true"}})
        served = Web(project)
        add(served, "first", "Add refunds\n\nsim: steps=1 pace=0 function=refund", checks=["tests"])
        project.receipt("dispatch_completed")
        yield served
        assert served.log().count("\n") == 1, served.log()


def add(web, name, instruction="sim: steps=0 pace=0", *, expect=201, **fields):
    return web.api("/dispatches", {"id": name, "instruction": instruction, **fields}, expect=expect)


def metrics(web):
    families = text_string_to_metric_families(web.get("/metrics").text)
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


def test_the_bodies_are_those_of_the_commands(web):
    def printed(*command):
        return json.loads(web.project.run(*command, "--json").stdout)

    assert web.api("/dispatches/first") == printed("show", "first")
    assert web.api("/dispatches?state=completed") == printed("list", "--state", "completed")
    assert web.api("/status").keys() == printed("status").keys()
    assert "+def refund" in web.api("/dispatches/first/diff")[0]["text"]
    assert "Add refunds" in web.api("/dispatches/first/log?grep=refunds")[1]["text"]
    assert "simulated agent" in web.api("/terminals/t1/screen")["screen"]


def test_a_post_with_a_known_id_is_safe_to_repeat_and_another_dispatch_under_it_is_refused(web):
    body = {"id": ODD_ID, "instruction": "Later.\r\n", "hold": True, "timeout": "90m", "metadata": {"n": 1.5}}
    with ThreadPoolExecutor(6) as pool:
        statuses = pool.map(lambda _: web.post("/api/v1/dispatches", body).status_code, range(6))
    assert sorted(statuses) == [200] * 5 + [201]
    path = f"/dispatches/{quote(ODD_ID, safe='')}"
    assert web.api(path)["state"] == "held"
    web.api(f"{path}/cancel", {})
    assert web.api("/dispatches", body)["dispatch_id"] == ODD_ID
    web.api("/dispatches", body | {"instruction": "Now."}, expect=409)
    web.api("/dispatches", body | {"priority": "P0"}, expect=409)
    assert len(web.project.receipts("dispatch_queued", dispatch_id=ODD_ID)) == 1


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        ("/dispatches", {"instruction": "Go.", "prioirty": "P0"}, 400, "did you mean `priority`"),
        ("/dispatches", {"instruction": "Go.", "checks": ["lint"]}, 400, "lint"),
        ("/dispatches", [{"instruction": "Go."}] * 2, 400, "one at a time"),
        ("/dispatches?state=finished", None, 400, "no state `finished`"),
        ("/dispatches?since=lately", None, 400, "neither a duration nor a date"),
        ("/dispatches?limit=0", None, 400, "limit"),
        ("/dispatches/nothing", None, 404, "no dispatch has the id nothing"),
        ("/dispatches/%00", None, 404, "no dispatch"),
        (f"/dispatches/{'x' * 300}/cancel", {}, 404, "no dispatch"),
        ("/dispatches/nothing/tell", {"message": "Hello"}, 404, "no dispatch"),
        ("/dispatches/first/tell", {"message": "Hello"}, 409, "cannot tell first"),
        ("/dispatches/first/tell", {"message": "x" * 8001}, 400, "8,000 characters"),
        ("/dispatches/first/tell", {"text": "Hello"}, 400, "text"),
        ("/asks/ask-1/answer", {"choice": "yes"}, 404, "no ask"),
        ("/terminals/T9/rotate", {}, 404, "the fleet has no T9"),
        ("/pause", None, 405, ""),
        ("/nothing", None, 404, ""),
    ],
)
def test_an_error_is_json_with_the_right_status(web, path, body, status, words):
    problem = web.api(path, body, expect=status)
    assert (problem["status"], words in problem["error"]) == (status, True), problem


def test_lists_are_paged_and_an_ask_is_answered_once(web):
    names = [add(web, f"paged-{number}", hold=True)["dispatch_id"] for number in range(5)]
    web.api(f"/dispatches/{names[-1]}")
    for path in ("/api/v1/dispatches?search=paged&limit=2", "/api/v1/asks?limit=2"):
        found = []
        while path:
            response = web.get(path)
            assert (response.headers["x-total-count"], len(response.json()) <= 2) == ("5", True)
            found += response.json()
            path = response.links.get("next", {}).get("url")
        assert sorted(each["dispatch_id"] for each in found) == names
    for ask in found:
        assert "is cancelled" in web.api(f"/asks/{ask['ask_id']}/answer", {"choice": "no"})["message"]
    assert (
        "no longer open" in web.api(f"/asks/{ask['ask_id']}/answer", {"choice": "yes"}, expect=409)["error"]
    )


def test_the_stream_resumes_after_the_last_event_id(web):
    before = web.project.receipts()
    with (
        web.get("/api/v1/receipts?after=0", stream=True, headers={"last-event-id": "3"}) as resumed,
        web.get("/api/v1/receipts", stream=True) as from_now,
    ):
        web.api("/terminals/T1/pause", {})
        web.api("/terminals/T1/resume", {})
        wanted = [(str(row["seq"]), row) for row in web.project.receipts()]
        assert list(islice(events(resumed), len(wanted) - 3)) == wanted[3:]
        assert next(events(from_now)) in wanted[len(before) :]
    for given, status in (("soon", 400), ("-1", 400), ("99999", 409)):
        assert web.get("/api/v1/receipts", headers={"last-event-id": given}).status_code == status


def test_the_verbs_steer_and_the_metrics_count_what_they_did(web):
    project = web.project
    web.api("/pause", {})
    add(web, "steered", "sim: steps=1 pace=0")
    web.api("/dispatches/steered/tell", {"message": "Keep it short"})
    web.api("/dispatches/steered/edit", {"priority": "P0"})
    waiting = project.until(lambda: (found := metrics(web))["vnxd_queue_oldest_wait_seconds",] and found)
    assert (waiting["vnxd_paused",], waiting["vnxd_queue_depth",]) == (1, 1)
    web.api("/dispatches/steered/edit", {"hold": True})
    assert metrics(web)["vnxd_open_asks", "held"] == 1
    web.api("/dispatches/steered/release", {})
    web.api("/resume", {})
    project.receipt("dispatch_completed", dispatch_id="steered")
    web.api("/dispatches/first/land", {})
    project.receipt("landed_branch_moved")
    assert "def refund" in git(project.root, "show", "vnxd-landed/main:app.py")
    web.api("/terminals/T1/rotate", {})
    project.receipt("rotation_completed")
    project.until(project.at_rest)

    for event in (
        "dispatching_paused",
        "instruction_added",
        "dispatch_edited",
        "landing_queued",
        "rotation_requested",
    ):
        assert project.receipt(event)["actor"] == {"kind": "person"}
    found = metrics(web)
    assert all(name.startswith("vnxd_") for name, *_ in found)
    assert found["vnxd_rotations_total", "completed", "T1"] == found["vnxd_landings_total", "completed"] == 1
    assert found["vnxd_terminal_state", "idle", "T1"] == 1
    assert found["vnxd_context_tokens", "T1"] == project.terminal()["context_tokens"]
    assert found["vnxd_tokens_total", "output"] == project.spent()["output"]
    assert found["vnxd_spend_usd_total",] == pytest.approx(
        sum(row.get("cost_usd") or 0 for row in project.receipts())
    )


def test_without_the_daemon_it_reads_and_queues_and_says_what_it_cannot_do(web):
    web.project.kill()
    try:
        assert not web.api("/status")["daemon"]["running"]
        assert web.api("/dispatches/first")["state"] == "completed"
        assert "start it with `vnxd start`" in web.api("/pause", {}, expect=503)["error"]
        assert "waits for `vnxd start`" in add(web, "meanwhile")["message"]
        add(web, "meanwhile", expect=200)
        assert "meanwhile" in web.get("/fleet").text
        found = metrics(web)
        assert (found["vnxd_up",], ("vnxd_queue_depth",) in found) == (0, False)
    finally:
        web.project.start()
    web.project.receipt("dispatch_completed", dispatch_id="meanwhile")


@pytest.mark.slow
@pytest.mark.parametrize("phases", ["examples,fuzzing", "coverage"])
def test_schemathesis_finds_no_server_error_and_nothing_undocumented(simulated, phases):
    repository(simulated.root)
    simulated.start(1, fleet={"workspace": "worktree"})
    web = Web(simulated)
    simulated.finish("done", "sim: steps=1 pace=0 log=steps")
    simulated.drop("held", "Later.", hold="true")
    [ask] = simulated.until(lambda: web.api("/asks"))
    known = {"dispatch_id": ["done", "held"], "terminal": ["T1"], "ask_id": [ask["ask_id"]]}
    (simulated.scratch / "schemathesis.toml").write_text(
        "".join(f"[dictionaries.{name}]\nvalues = {json.dumps(values)}\n" for name, values in known.items())
        + "[parameters]\n"
        + "".join(f'"path.{name}" = {{ dictionary = "{name}", probability = 0.6 }}\n' for name in known)
    )
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    done = subprocess.run(
        [
            *(f"{sys.prefix}/bin/schemathesis", "run", f"{web.address}/openapi.json", "--checks", checks),
            *("--header", f"Authorization: Bearer {web.token}", "--exclude-path", "/api/v1/receipts"),
            *("--phases", phases, "--max-examples", "10", "--seed", "1", "--no-color"),
        ],
        cwd=simulated.scratch,
        env=simulated.env,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr + web.log()
    assert set(web.log().splitlines()[1:]) <= {"Invalid HTTP request received."}  # Its probe with a NUL.
