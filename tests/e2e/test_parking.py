"""The inbox and parking, as a person uses them from another shell."""

import json

import pytest

from tests.e2e.test_agent_habits import DONE, bash, make_repository, script
from tests.support.clis import CLAUDE, REAL, only
from tests.support.cluster import join, shared
from tests.support.project import steps
from vnxd.sim.model import Call


def asks(project):
    return json.loads(project.run("asks", "--json").stdout)


@only(REAL)
def test_a_parked_dispatch_frees_its_worker_and_goes_on_after_a_yes(project):
    project.start(1, asks={"park_after": "2s"})
    project.drop("first", "sim: steps=1 ask log=steps")
    opened = project.receipt("ask_opened")
    project.drop("next", "sim: steps=1 log=steps")

    assert project.receipt(None, dispatch_id="next", final=True)["event_type"] == "dispatch_completed"
    assert project.receipts("dispatch_held", dispatch_id="first")[0]["reason"] == "unanswered"
    assert project.receipts("handover_accepted", dispatch_id="first")[0]["handover_source"] != "fallback"
    assert (project.steps(), (project.root / "first.asked").exists()) == (steps("next", 1), False)
    shown = project.run("show", "first").stdout
    assert "as nobody answered in time" in shown
    assert f"vnxd answer {opened['ask_id']} yes|no" in shown

    project.kill()
    [ask] = asks(project)
    assert (ask["ask_id"], ask["kind"], ask["dispatch_id"]) == (opened["ask_id"], "permission", "first")
    assert "first.asked" in ask["text"]
    project.run("answer", "first", "yes", expect=3)
    project.start()
    assert "first goes on" in project.run("answer", "first", "yes", "-m", "Keep it short.").stderr
    assert "no longer open" in project.run("answer", ask["ask_id"], "yes", expect=1).stderr

    project.run("wait", "first")
    assert (project.root / "first.asked").read_text() == "allowed\n"
    assert project.steps() == [*steps("next", 1), *steps("first", 1)]
    assert [each["via"] for each in project.receipts("ask_answered")] == ["command", "earlier_answer"]
    told = next(
        each for each in project.api.exchanges if "Your user answers: yes. Keep it short." in each.raw
    )
    assert "first.asked" in str(told.reply.call), "the answer came before the call was made again"
    assert asks(project) == []


@pytest.mark.slow
def test_a_late_yes_holds_in_another_workers_worktree(claude):
    make_repository(claude)
    claude.start(2, asks={"park_after": "2s"}, fleet={"workspace": "worktree"})
    claude.drop("first", "sim: steps=1 ask")
    parked_on = claude.receipt("dispatch_held")["terminal"]
    claude.run("pause", parked_on)
    claude.run("answer", "first", "yes")
    done = claude.receipt("dispatch_completed")
    assert (done["terminal"] != parked_on, done["diff"]["files"]) == (True, 1)
    assert len(claude.receipts("ask_parked")) == 1


@pytest.mark.slow
def test_a_large_diff_is_shown_whole_and_harmless_and_only_a_person_answers(claude):
    secret, lines = "hunter2-hunter2", [f"line {number} " + "x" * 90 for number in range(800)]
    content = "\n".join([f"key={secret} \x1b[2J", *lines, "THE END"])
    write = Call("Write", {"file_path": str(claude.root / "big.txt"), "content": content})
    results = script(claude, work=[write, DONE], lead=[bash("vnxd answer T1 yes"), "I tried."])
    claude.start(fleet={"orchestrator": True}, agent={"env": {"API_KEY": secret}})
    claude.drop("big", "do:work")
    claude.receipt("ask_opened")

    [ask] = asks(claude)
    assert all(line in ask["text"] for line in (lines[0], lines[300], "key=$API_KEY \\x1b[2J", "THE END"))
    for shown in (
        claude.run("asks").stdout,
        claude.run("status").stdout,
        claude.run("ledger", "tail").stdout,
    ):
        assert ("THE END" in shown, secret in shown, "\x1b" in shown) == (True, False, False)

    claude.type("do:lead", "T0")
    assert "T0's agent may not answer an ask" in claude.until(lambda: results.get("lead"))[0]
    claude.run("answer", "big", "maybe", expect=2)
    assert "takes yes" in claude.run("answer", "big", "2", expect=1).stderr
    remark = f"Too large, and it has {secret} in it."
    assert "has reached T1's agent" in claude.run("answer", "T1", "no", "-m", remark).stderr
    claude.run("wait", "big")
    assert secret not in claude.home.ledger.read_text()
    assert (remark in results["work"][0], (claude.root / "big.txt").exists()) == (True, False)
    assert [each["by"] for each in json.loads(claude.run("show", "big", "--json").stdout)["refused"]] == [
        "person"
    ]


@pytest.mark.slow
def test_show_lists_what_dont_ask_has_refused(claude):
    claude.start(agent=CLAUDE | {"permission_mode": "dontAsk"})
    claude.finish("a", "sim: steps=1 ask")
    refused = claude.run("show", "a").stdout.partition("\nRefused\n")[2].partition("Timeline")[0]
    assert ("without asking" in refused, "a.asked" in refused) == (True, True)
    assert asks(claude) == []


def test_held_dispatches_and_landings_are_answered_from_the_same_inbox(simulated):
    make_repository(simulated)
    simulated.start(fleet={"workspace": "worktree"}, land={"auto": True})
    assert "Nothing waits" in simulated.run("asks").stdout
    simulated.drop("later", "sim: steps=0", hold="true")
    simulated.drop("unchecked", "sim: steps=1 pace=0 log=steps")
    simulated.receipt("landing_held")
    assert [(each["kind"], each["dispatch_id"]) for each in asks(simulated)] == [
        ("held", "later"),
        ("landing", "unchecked"),
    ]
    assert "later is cancelled" in simulated.run("answer", "later", "no").stderr
    assert "queued again" in simulated.run("answer", "unchecked", "yes").stderr
    simulated.receipt("landing_completed", dispatch_id="unchecked")
    assert asks(simulated) == []


@pytest.mark.slow
def test_a_parked_shared_dispatch_is_released_from_any_host_and_answered_on_its_own(server, make_project):
    alpha, beta = [
        join(make_project("demo"), server, each, 1, asks={"park_after": "1s"}) for each in ("alpha", "beta")
    ]
    alpha.run("pause")
    alpha.drop("job", "sim: steps=1 ask", shared="yes")
    alpha.until(lambda: (shared(alpha, "job") or {}).get("state") == "held")

    assert "it is on beta" in alpha.run("answer", "job", "yes", expect=1).stderr
    assert "no open ask" in alpha.run("answer", "no such.>", "yes", expect=1).stderr
    alpha.run("release", "job", "-m", "Try again.")
    beta.receipt("dispatch_held", 2)
    assert not (beta.root / "job.asked").exists()
    beta.run("answer", "job", "yes")
    alpha.run("wait", "job")
    assert (beta.root / "job.asked").exists()
