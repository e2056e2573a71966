"""What a shared queue must get through besides the death of a host."""

import base64
import json
import os

import msgspec
import pytest
from msgspec.structs import replace

from tests.support.cluster import gated, join, on_link, record, shared
from tests.support.git import git, repository
from vnxd.cluster import records
from vnxd.core.errors import VnxdError
from vnxd.host import control

THROUGH_GIT = {"cluster": {"lease": "4s", "remote": "origin"}, "fleet": {"workspace": "worktree"}}


def mirrored(project):
    return project.run("ledger", "tail", "--all", "--json", "-n", 10**6).stdout.splitlines()


def overwrite(server, dispatch_id, data):
    on_link(server, lambda link: link.swap("queue", records.entry_key(dispatch_id), data, None))


def test_of_two_hosts_that_add_one_id_the_second_is_told_and_cannot_touch_the_first(server, make_project):
    alpha, beta = (join(make_project("demo"), server, each, 0, fleet={"orchestrator": True}) for each in "ab")
    beta.kill()
    alpha.run("add", "--shared", "--id", "job", "--hold", "First.")
    beta.configure(cluster={"url": "nats://127.0.0.1:1", "name": "team", "host": "b"})
    beta.start(ready=False).drop("job", "Second.", id="job", shared="yes")
    beta.receipt("dispatch_shared")
    beta.configure(cluster={"url": server.url, "name": "team", "host": "b"})
    control.ask(beta.home, "reload")

    assert "job rejected: the shared queue already has" in beta.run("wait", "job", expect=1).stderr
    assert json.loads(beta.run("show", "job", "--json").stdout)["state"] == "rejected"
    with pytest.raises(VnxdError, match="no unfinished dispatch"):
        control.ask(beta.home, "cancel", "job")
    with pytest.raises(VnxdError, match="cannot hold that"):
        control.ask(alpha.home, "release", "job", "long " * 5000)
    assert (record(server, "job").title, shared(alpha, "job")["state"]) == ("First.", "held")


def test_a_purge_under_a_running_host_keeps_its_claim_and_no_wait_hangs(server, simulated):
    join(simulated, server, "alpha", checks=gated(simulated.scratch))
    simulated.drop("job", "sim: steps=0", shared="yes", checks="gate")
    simulated.drop("gone", "sim: steps=0", shared="yes", hold="yes")
    simulated.drop("typo", "sim: steps=0", shared="yes", after="nothing")
    simulated.receipt("dispatch_checking")
    simulated.receipt("dispatch_shared", 3)
    simulated.until(
        lambda: (shared(simulated, "typo") or {}).get("origin") and record(server, "typo").unknown
    )
    assert shared(simulated, "typo")["waiting_for"]["code"] == "unknown_dependency"
    simulated.until(lambda: record(server, "gone"))
    on_link(server, lambda link: link.purge("queue", "dispatch.>"))

    assert "no shared queue has it now" in simulated.run("wait", "gone", expect=1).stderr
    assert simulated.run("show", "gone").stdout.startswith("gone unknown")
    (simulated.scratch / "job").touch()
    assert simulated.receipt("dispatch_completed")["attempt"] == 1


def test_the_mirror_gets_past_an_outsize_receipt_and_repeats_nothing_that_limits_removed(
    make_server, simulated
):
    server = make_server(config="max_payload: 8KB")
    join(simulated, server, "alpha")
    noise = base64.b64encode(os.urandom(9000)).decode()
    simulated.finish("big", "sim: steps=0", metadata=json.dumps({"noise": noise[:8000]}))
    simulated.drop("huge", noise, shared="yes")
    assert simulated.receipt("dispatch_rejected")["reason"] == "too_large"
    control.ask(simulated.home, "pause")
    simulated.until(lambda: b"dispatching_paused" in on_link(server, lambda link: link.text("mirror.alpha")))
    on_link(server, lambda link: link.purge("ledger", ">"))
    control.ask(simulated.home, "resume")

    lines = simulated.until(lambda: mirrored(simulated))
    assert json.loads(lines[0])["seq"] > simulated.receipt("dispatching_paused")["seq"]
    assert simulated.status()["cluster"]["troubles"] == []


@pytest.mark.slow
def test_a_retry_leaves_the_ending_to_be_recorded_and_old_records_are_pruned(server, simulated):
    join(simulated, server, "alpha", checks=gated(simulated.scratch))
    simulated.drop("job", "sim: steps=0", shared="yes", checks="gate")
    simulated.receipt("dispatch_checking")
    server.kill()
    (simulated.scratch / "job").touch()
    simulated.receipt("dispatch_reporting")
    simulated.kill()
    server.start()
    overwrite(server, "job", msgspec.json.encode(replace(record(server, "job"), holder=None, retried=1)))
    simulated.start(ready=False)
    assert [simulated.receipt("dispatch_completed", n)["attempt"] for n in (1, 2)] == [1, 2]

    entry = record(server, "job")
    overwrite(server, "job", msgspec.json.encode(replace(entry, ending=replace(entry.ending, at=1.0))))
    control.ask(simulated.home, "reload")
    simulated.until(lambda: not on_link(server, lambda link: link.text(entry.text_key("task"))))
    assert record(server, "job") is None


def test_odd_records_stop_nothing_and_one_that_cannot_be_read_is_not_overwritten(server, simulated):
    join(simulated, server, "alpha", checks=gated(simulated.scratch))
    simulated.drop("job", "sim: steps=0", shared="yes", checks="gate")
    simulated.receipt("dispatch_checking")
    known = {"v": 1, "origin": "alpha", "added_at": 0, "title": "", "priority": "P0", "fields": {}}
    oddities = [
        {"fields": {"checks": {"a": [None]}, "timeout": [], "lane": 1.5}},
        {"fields": {"metric": "x", "budget": "1m", "group": "g"}},
        {"attempt": 1_000_000, "asked": "cancel"},
        {"after": ["odd3"]},
    ]
    for number, odd in enumerate(oddities):
        name = f"odd{number}"
        overwrite(server, name, msgspec.json.encode(known | {"id": name, "claim": f"f{number}"} | odd))
    overwrite(server, "job", b'{"v": 2}')

    assert simulated.receipt("dispatch_superseded")["dispatch_id"] == "job"
    assert simulated.finish("next", "sim: steps=0", shared="yes")["event_type"] == "dispatch_completed"
    assert on_link(server, lambda link: link.latest("queue", records.entry_key("job"))).data == b'{"v": 2}'


@pytest.mark.slow
def test_a_wait_for_everything_outlasts_what_another_host_runs_for_itself(server, make_project, tmp_path):
    alpha, beta = (join(make_project("demo"), server, each, checks=gated(tmp_path)) for each in "ab")
    alpha.drop("own", "sim: steps=0", checks="gate")
    alpha.run("add", "--shared", "--id", "job", "--after", "own", "sim: steps=0")
    beta.run("wait", "--timeout", "1s", expect=124)
    control.ask(beta.home, "pause")
    waiting = beta.spawn("wait")
    for number in range(10):
        beta.drop(f"quick{number}", "sim: steps=0 pace=0", shared="yes")
    (tmp_path / "own").touch()
    assert (waiting.wait(120), shared(beta, "job")["state"]) == (0, "completed")


@pytest.fixture
def blocked_on_alpha(server, make_project):
    alpha, beta = make_project("demo"), make_project("demo")
    origin = alpha.scratch / "origin.git"
    repository(alpha.root)
    git(alpha.scratch, "clone", "--bare", alpha.root, origin)
    git(alpha.root, "remote", "add", "origin", origin)
    git(beta.scratch, "clone", origin, beta.root)
    join(alpha, server, "alpha", **THROUGH_GIT)
    alpha.run("add", "--shared", "--id", "job", "sim: steps=1 log=steps result=blocked")
    alpha.run("wait", "job", expect=4)
    return alpha, beta


@pytest.mark.slow
def test_a_blocked_dispatch_outlives_its_holder_and_a_failing_push_only_delays_it(server, blocked_on_alpha):
    alpha, beta = blocked_on_alpha
    alpha.until(lambda: record(server, "job").progress)
    alpha.kill()

    git(beta.root, "config", "remote.origin.pushurl", beta.scratch / "nowhere")
    join(beta, server, "beta", 1, **THROUGH_GIT)
    beta.run("wait", "job", expect=4)
    beta.run("release", "job", "-m", "Go on")
    taken = beta.receipt("dispatch_queued")
    assert (taken["attempt"], taken.get("start")) == (2, "vnxd/job@alpha.1")

    beta.run("add", "--shared", "--id", "other", "sim: steps=1 log=other")
    beta.until(lambda: any("report on other" in each for each in beta.status()["cluster"]["troubles"]))
    assert "`git push` failed" in beta.run("wait", "other", "--timeout", "1s", expect=124).stderr
    git(beta.root, "config", "--unset", "remote.origin.pushurl")
    beta.run("wait", "other")


@pytest.mark.slow
def test_a_paused_host_hands_back_what_it_has_begun_with_its_work(server, blocked_on_alpha):
    alpha, beta = blocked_on_alpha
    alpha.run("pause")
    alpha.run("release", "job")

    assert alpha.receipt("dispatch_superseded")["reason"] == "handed_back"
    join(beta, server, "beta", 1, **THROUGH_GIT)
    assert "step 1 of job" in git(beta.root, "show", f"{beta.receipt('dispatch_queued')['start']}:steps.log")
