"""Several daemons and a real nats-server."""

import json
import signal
from collections import Counter

import anyio
import msgspec
import pytest

from tests.support.cluster import gated, join, record, self_signed, shared
from tests.support.git import git, repository
from tests.support.project import ONE_ROTATION, running, steps
from vnxd.cluster import records
from vnxd.cluster.link import Link
from vnxd.host import control
from vnxd.settings.tables import ClusterSettings

BRIEF = {"lease": "4s"}


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_500_dispatches_complete_once_through_a_freeze_a_server_crash_and_a_death(
    server, make_project, tmp_path
):
    names = ("alpha", "beta", "gamma")
    tables = {"agent": {"args": ["--lag", "0.05"]}, "checks": gated(tmp_path)}
    alpha, beta, gamma = hosts = [
        join(make_project("demo"), server, each, 2, BRIEF, **tables) for each in names
    ]
    ids = [f"job{number}" for number in range(500)]

    def completed():
        return [row["dispatch_id"] for each in hosts for row in each.receipts("dispatch_completed")]

    def catch(host, name):
        """Get a shared dispatch started on this host, by pausing the others. It ends when its gate opens."""
        others = [each for each in hosts if each is not host]
        for each in others:
            control.ask(each.home, "pause")
        alpha.drop(name, "sim: steps=0", shared="yes", priority="P0", checks="gate")
        host.receipt("dispatch_started", dispatch_id=name)
        for each in others:
            control.ask(each.home, "resume")

    for at in range(0, 500, 100):
        batch = [
            {"id": each, "shared": True, "instruction": "sim: steps=0 pace=0"} for each in ids[at : at + 100]
        ]
        (alpha.home.queue / f"{at}.json").write_text(json.dumps(batch))
    alpha.receipt("dispatch_shared", 500)

    catch(beta, "frozen")
    beta.daemon.send_signal(signal.SIGSTOP)
    alpha.until(lambda: shared(alpha, "frozen")["attempt"] > 1)
    beta.daemon.send_signal(signal.SIGCONT)
    assert beta.receipt("dispatch_superseded", dispatch_id="frozen")["reason"] == "claim_lost"

    server.kill()
    alpha.until(lambda: not alpha.status()["cluster"]["connected"])
    assert "shared queue is out of reach" in alpha.run("status").stdout
    assert beta.finish("own", "sim: steps=0")["event_type"] == "dispatch_completed"
    server.start()

    (tmp_path / "frozen").touch()
    catch(gamma, "orphan")
    gamma.kill()
    (tmp_path / "orphan").touch()
    for count in range(100, 500, 50):  # Each stretch has its own patience.
        alpha.until(lambda count=count: len(completed()) >= count)
    alpha.run("wait")

    ids += ["frozen", "orphan"]
    endings = {each: shared(alpha, each) for each in ids}
    assert {each["state"] for each in endings.values()} == {"completed"}
    alpha.until(lambda: not alpha.status()["queue"] and not beta.status()["queue"])
    assert max(Counter(completed()).values()) == 1
    # A host that dies after the queue took its result, but before its own receipt, has only the report.
    for each in set(ids) - set(completed()):
        assert (endings[each]["host"], gamma.events(dispatch_id=each)[-1]) == ("gamma", "dispatch_reporting")
    assert shared(alpha, "orphan")["host"] != "gamma"
    assert all(each.receipts("dispatch_completed") for each in hosts)

    def mirrored(host):
        lines = alpha.run("ledger", "tail", "--all", "--json", "-n", 10**6).stdout.splitlines()
        return [line for line in lines if json.loads(line)["host"] == host]

    beta.until(lambda: mirrored("beta") == beta.home.ledger.read_text().splitlines())
    assert "silent for" in alpha.run("status", "--all").stdout


@pytest.mark.slow
def test_another_host_goes_on_from_the_handover_and_the_code_and_the_late_result_is_superseded(
    server, either, make_project
):
    alpha, beta, origin = either, make_project(either.provider), either.scratch / "origin.git"
    repository(alpha.root)
    git(alpha.scratch, "clone", "--bare", alpha.root, origin)
    git(alpha.root, "remote", "add", "origin", origin)
    git(beta.scratch, "clone", origin, beta.root)
    fleet, cluster = {"workspace": "worktree"}, BRIEF | {"remote": "origin"}
    checks = gated(alpha.scratch)
    join(alpha, server, "alpha", 1, cluster, fleet=fleet, checks=checks, rotation={"hard_pct": 40})
    alpha.run("add", "--shared", "--id", "job", "--check", "gate", f"sim: {ONE_ROTATION}")
    alpha.drop("next", "sim: steps=1 log=steps", after="job")

    alpha.receipt("dispatch_continued")
    alpha.until(lambda: record(server, "job").progress)
    assert "job@alpha.1" in git(origin, "branch")
    alpha.kill()
    (alpha.scratch / "job").touch()
    join(beta, server, "beta", 1, cluster, fleet=fleet, checks=checks)
    beta.run("wait", "job")

    taken = beta.receipt("dispatch_queued")
    assert (taken["attempt"], taken["from_host"], taken["start"]) == (2, "alpha", "vnxd/job@alpha.1")
    log = git(beta.root, "show", "vnxd/job:steps.log").splitlines()
    assert [line.split(",")[0] for line in log] == steps("job", 5)

    alpha.start(ready=False)
    assert alpha.receipt(None, dispatch_id="job", final=True)["event_type"] == "dispatch_superseded"
    told = alpha.run("wait", "job")
    assert "git pull --no-rebase origin vnxd/job@beta.2" in told.stderr
    assert told.stdout.strip() == beta.home.final_message("job").read_text().strip()
    alpha.run("wait", "next")
    assert git(alpha.root, "show", "vnxd/next:steps.log").splitlines()[:5] == log
    assert "on the host beta" in alpha.run("show", "job").stdout


@pytest.mark.slow
def test_commands_reach_across_hosts_and_a_host_takes_only_what_fits_by_priority(server, make_project):
    desk = join(make_project("demo"), server, "desk", checks={"gpu": {"command": "true"}})
    desk.finish("mine", "sim: steps=0")
    desk.run("pause")
    desk.drop("picky", "sim: steps=0", shared="yes", priority="P0", checks="gpu")
    desk.drop("low", "sim: steps=0", shared="yes", priority="P3", after="mine")
    desk.drop("long", "sim: steps=1000 tokens=1 pace=1", shared="yes", priority="P1")
    desk.drop("behind", "sim: steps=0", shared="yes", after="long")
    desk.drop("kept", "sim: steps=0", shared="yes", hold="yes")
    desk.until(lambda: desk.status()["cluster"]["open"] == 5)

    shop = join(make_project("demo"), server, "shop")
    shop.receipt("dispatch_started")
    assert [row["dispatch_id"] for row in shop.receipts("dispatch_queued")] == ["long"]
    assert "already known" in shop.run("add", "--shared", "--id", "picky", "Again.", expect=1).stderr

    shop.kill()
    shop.start(ready=False)
    agent = shop.agent()
    desk.run("cancel", "long")
    assert "it is after long, which was cancelled" in desk.run("wait", "behind", expect=1).stderr
    assert (shop.receipt("dispatch_cancelled")["attempt"], running(agent)) == (1, False)
    desk.run("wait", "low")
    desk.run("wait", "kept", expect=4)
    desk.run("release", "kept", "-m", "Go ahead")
    desk.run("wait", "kept")
    assert shop.receipt("dispatch_released")["detail"] == "Go ahead"
    assert desk.run("retry", "kept").stderr == "Queued again: kept\n"
    assert shop.receipt("dispatch_completed", 2, dispatch_id="kept")["attempt"] == 2

    everywhere = json.loads(shop.run("status", "--all", "--json").stdout)
    assert [(each["host"], each["alive"]) for each in everywhere["hosts"]] == [("desk", True), ("shop", True)]
    assert "on the host shop" in desk.run("show", "low").stdout
    assert "picky" in [each["dispatch_id"] for each in everywhere["shared_queue"]]
    desk.run("resume")
    assert json.loads(shop.run("wait", "picky", "--json").stdout)[0]["receipt"]["host"] == "desk"


def test_nothing_is_lost_to_an_outage_or_a_wiped_server_and_a_forged_record_runs_nothing(server, simulated):
    join(simulated, server, "alpha", checks=gated(simulated.scratch))
    simulated.drop("early", "sim: steps=0", shared="yes", checks="gate")
    simulated.receipt("dispatch_started")
    server.kill()
    server.wipe()
    (simulated.scratch / "early").touch()
    assert simulated.receipt("dispatch_reporting")["outcome"] == "completed"
    assert "published later" in simulated.run("add", "--shared", "--id", "late", "sim: steps=0").stderr
    assert simulated.finish("own", "sim: steps=0")["event_type"] == "dispatch_completed"
    server.start()
    simulated.run("wait", "early", "late")
    assert len(simulated.receipts("dispatch_started")) == 3

    async def forge():
        known = {"v": 1, "origin": "x", "added_at": 0, "title": "", "priority": "P1", "fields": {}}
        headers = {"forged": "priorty: P0", "commanding": "command: touch pwned"}
        async with Link(ClusterSettings(url=server.url, name="team"), simulated.root).opened() as link:
            await link.swap(
                "queue",
                records.entry_key("../up"),
                msgspec.json.encode(known | {"id": "../up", "claim": "f1"}),
                0,
            )
            for number, (name, header) in enumerate(headers.items(), 2):
                entry = records.Entry(id=name, claim=f"f{number}", **known)
                await link.put_text(entry.text_key("task"), f"---\nid: {name}\n{header}\n---\nGo.")
                await link.swap("queue", records.entry_key(name), msgspec.json.encode(entry), 0)

    anyio.run(forge)
    assert simulated.receipt("dispatch_rejected")["reason"] == "unknown_field"
    assert (shared(simulated, "forged")["state"], shared(simulated, "../up")) == ("failed", None)
    simulated.receipt("dispatch_completed", dispatch_id="commanding")
    assert not (simulated.root / "pwned").exists()


@pytest.mark.slow
def test_credentials_and_tls_work_are_never_shown_and_fail_clearly(
    make_server, simulated, make_project, tmp_path
):
    certificate, key = self_signed(tmp_path)
    server = make_server(
        "--user", "vnxd", "--pass", "hunter2", "--tls", "--tlscert", certificate, "--tlskey", key
    )
    cluster = {"url": server.url, "name": "team", "user": "vnxd", "tls_ca": str(certificate)}

    def refusal(**changes):
        simulated.configure(cluster={key: each for key, each in (cluster | changes).items() if each})
        return simulated.run("start", expect=1).stderr

    wrong = refusal(url=server.url.replace("//", "//vnxd:hunter3@"), user=None)
    assert f"NATS at 127.0.0.1:{server.port} refused the credentials" in wrong
    assert "hunter" not in wrong
    assert "certificate verify failed" in refusal(password="hunter2", tls_ca=None)

    simulated.env["VNXD_CLUSTER__PASSWORD"] = "hunter2"
    join(simulated, server, "alpha", 1, cluster)
    assert simulated.finish("job", "sim: steps=1", shared="yes")["host"] == "alpha"
    shown = [simulated.log(), simulated.home.ledger.read_text(), str(simulated.agent().environ())]
    shown += [simulated.run(*words.split()).stdout for words in ("config", "status --all --json")]
    assert "hunter2" not in "".join(shown)

    twin = make_project("demo")
    twin.start(1, ready=False, cluster=cluster | {"host": "alpha", "password": "hunter2"})
    twin.until(lambda: "another daemon goes by the name alpha" in twin.status()["cluster"]["problem"])
