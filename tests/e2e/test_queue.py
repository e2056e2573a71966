"""Steering a queue of real work, on real tmux with the simulated agent."""

import json
import os
import shutil

import pytest

from tests.support.git import repository


def test_a_failed_chain_is_shown_and_one_retry_runs_all_of_it_again(simulated):
    simulated.start(1, checks={"ready": {"command": "test -e ready"}}, dispatch={"fixes": 0})
    (simulated.root / "plan.yaml").write_text(
        "- {id: build, checks: ready, instruction: 'sim: steps=1'}\n"
        "- {id: ship, after: build, instruction: 'sim: steps=1'}\n"
    )
    assert simulated.run("add", "plan.yaml").stdout == "build\nship\n"

    assert "it is after build, which failed" in simulated.run("wait", "ship", expect=1).stderr
    shown = simulated.run("show", "build").stdout
    for words in (
        "build failed",
        "the agent says done",
        "its checks failed",
        "check_failed",
        "Tokens:",
        "$0.",
    ):
        assert words in shown
    assert "retry that instead" in simulated.run("retry", "ship", expect=1).stderr

    (simulated.root / "ready").touch()
    assert "build, ship" in simulated.run("retry", "build").stderr
    assert "Simulated 1 steps of ship" in simulated.run("wait", "ship").stdout

    simulated.run("stop")
    story = json.loads(simulated.run("show", "build", "--json").stdout)
    assert (story["state"], story["attempt"], story["verified"]) == ("completed", 2, True)
    assert [each["event_type"] for each in story["checks"]] == ["check_failed", "check_passed"]
    [total] = json.loads(simulated.run("usage", "--json").stdout)
    assert total["total_tokens"] == sum(simulated.spent().values())
    assert "nothing to go on" in simulated.run("usage", "--suggest").stderr
    compared = json.loads(
        simulated.run("simulate", "--load", "ledger", "--try", "rotate_pct=11", "--json").stdout
    )
    assert compared["dispatches"] == 2
    assert [each["rotations"] > 0 for each in compared["results"].values()] == [False, False, True]


def test_after_binds_to_the_newest_of_a_name_even_if_its_file_comes_a_little_later(simulated):
    simulated.start(1)
    simulated.finish("schema", "sim: steps=0 result=failed")
    simulated.run("stop")
    simulated.drop("api", "sim: steps=0", after="schema.md")
    simulated.drop("schema", "sim: steps=0")
    simulated.start(ready=False)

    simulated.run("wait", "api")
    assert [each["dispatch_id"] for each in simulated.receipts("dispatch_completed")] == ["schema-2", "api"]
    assert simulated.finish("later", "sim: steps=0", after="api")["reported"] == "done"


def test_what_can_never_run_is_explained_and_does_not_hang_wait(simulated):
    simulated.start(1)
    simulated.drop("egg", "x", after="hen")
    simulated.drop("hen", "x", after="egg")
    simulated.drop("typo", "x", after="shcema")
    simulated.drop("picky", "x", model="opus")

    simulated.run("wait", expect=4)

    status = " ".join(simulated.run("status").stdout.split())
    for words in ("egg is after hen", "after shcema, and no such dispatch has come", "no worker runs opus"):
        assert words in status
    simulated.run("add", "--id", "behind", "--after", "picky", "x")
    simulated.receipt("dispatch_queued", dispatch_id="behind")
    assert "picky cannot run" in simulated.run("wait", "behind", "--timeout", "0s", expect=124).stderr


@pytest.mark.slow
def test_the_watcher_survives_odd_names_the_loss_of_its_directory_and_a_flood_of_files(simulated):
    depth = 10_000
    simulated.start(1, limits={"queue_depth": depth})
    queue = simulated.home.queue
    (queue / os.fsdecode(b"caf\xe9.md")).write_text("sim: steps=0")
    simulated.receipt("dispatch_completed")
    shutil.rmtree(queue)
    simulated.until(queue.exists)
    simulated.run("pause")

    for number in range(depth + 1):
        (queue / f"{number}.md").write_text("sim: steps=0")

    simulated.until(lambda: list(simulated.home.rejected.glob("*.reason")), seconds=240)
    assert len({each["dispatch_id"] for each in simulated.status()["queue"]}) == depth
    assert simulated.receipt("dispatch_rejected")["reason"] == "queue_full"
    simulated.run("resume")
    simulated.receipt("dispatch_completed", count=3)


def test_wait_and_show_hide_no_doubt_about_a_result(simulated):
    repository(simulated.root)
    checks = {"typo": {"command": "pytestt"}, "clean": {"command": "false", "kind": "rule"}}
    simulated.start(2, checks=checks)
    simulated.finish("job", "sim: steps=1 log=steps", checks="typo")
    simulated.drop("job", "sim: steps=0")
    simulated.drop("bad", "x", prioirty="P0")

    waited, shown = simulated.run("wait", "job", expect=1), simulated.run("show", "job")

    assert "Why typo could not run" in waited.stderr
    assert "pytestt" in waited.stderr
    simulated.run("wait", "job", "--allow-check-errors")

    for words in ("The check typo gave no verdict", "It broke the rule clean", "To merge it all the same"):
        assert words in waited.stderr
        assert words in shown.stdout
    assert "from a file named job is job-2" in waited.stderr
    assert "did you mean `priority`" in simulated.run("show", "bad").stdout
    simulated.until(lambda: "Rejected: bad.md" in simulated.run("status").stdout)


def test_reload_says_whether_the_settings_were_taken(simulated):
    simulated.start(1)
    simulated.configure(1, checks={"new": {"command": "true"}})
    assert "run `vnxd reload`" in simulated.run("add", "--check", "new", "x", expect=1).stderr
    simulated.run("reload")
    simulated.configure(1, rotation={"cooldown": "soon"})
    assert "keeping the old settings" in simulated.run("reload", expect=1).stderr
    assert simulated.finish("job", "sim: steps=0", checks="new")["verified"]


def test_a_plan_that_is_too_large_for_one_step_is_queued_failed_and_retried_whole(simulated):
    simulated.start(1)
    simulated.drop("tail", "sim: steps=0", id="earlier")  # Its file's name must not pass for the later id.
    simulated.run("wait", "earlier")
    simulated.run("pause")
    names = [f"job-{number}" for number in range(70)]
    specs = [{"id": name, "instruction": "Go.", "after": names[:at]} for at, name in enumerate(names)]
    specs[1]["after"].append("tail")
    (simulated.home.queue / "plan.json").write_text(
        json.dumps([*specs, {"id": "tail", "instruction": "Go."}])
    )
    simulated.receipt("dispatch_queued", dispatch_id="tail")

    simulated.run("cancel", "job-0")
    said = simulated.run("retry", "job-0").stderr

    assert said.strip() == f"Queued again: {', '.join(names)}"
    retried = simulated.receipts("dispatch_retried")
    assert len({each["timestamp"] for each in retried}) > 1
    after = [[(it["dispatch_id"], it["state"]) for it in each.get("predecessors", ())] for each in retried]
    assert after == [[(name, "open") for name in spec["after"]] for spec in specs]
