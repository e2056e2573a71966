"""An imported plan, and work for later, through real daemons with the simulated agent."""

from datetime import datetime

from tests.support.cluster import join, shared


def test_a_plan_runs_in_its_order_and_a_second_import_reopens_nothing(simulated):
    simulated.start(2, checks={"ready": {"command": "test -e ready"}}, dispatch={"fixes": 0})
    plan = simulated.root / "plan.md"
    plan.write_text("- [x] T1 Begin\n- [ ] T2 Build\n  sim: steps=0\n- [ ] T3 Ship\n  sim: steps=0\n")
    simulated.run("import", "plan.md", "--check", "ready")
    assert "it is after plan-T2, which failed" in simulated.run("wait", "plan-T3", expect=1).stderr
    assert "nothing to do" in simulated.run("import", "plan.md").stderr

    plan.write_text(plan.read_text() + "- [ ] T4 Tell\n  sim: steps=0\n")
    assert "plan-T4 is after plan-T3 (failed)" in simulated.run("import", "plan.md").stderr
    simulated.run("wait", "plan-T4", expect=1)
    (simulated.root / "ready").touch()
    simulated.run("retry", "plan-T2")
    simulated.run("wait", "plan-T4")
    completed = [each["dispatch_id"] for each in simulated.receipts("dispatch_completed")]
    assert completed == ["plan-T2", "plan-T3", "plan-T4"]


def test_no_host_claims_a_shared_dispatch_before_its_time(server, make_project):
    alpha = join(make_project("demo"), server, "alpha", 1)
    alpha.run("add", "--shared", "--id", "later", "--not-before", "1h", "sim: steps=0")
    alpha.run("add", "--shared", "--id", "soon", "--not-before", "2s", "sim: steps=0")
    alpha.run("wait", "soon")

    claimed = alpha.receipt("dispatch_queued", dispatch_id="soon")
    assert datetime.fromisoformat(claimed["timestamp"]) >= datetime.fromisoformat(claimed["not_before"])
    assert shared(alpha, "later")["waiting_for"]["code"] == "not_before"
    alpha.run("cancel", "later")
    alpha.until(lambda: shared(alpha, "later")["state"] == "cancelled")
