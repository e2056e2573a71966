"""An imported plan, and work for later, through real daemons with the simulated agent."""

import re
import subprocess
from datetime import datetime

import pytest

from tests.support.cluster import join, shared
from tests.support.project import REPOSITORY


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


@pytest.mark.slow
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


def test_the_manuals_timer_and_cron_line_add_one_dispatch_a_day(simulated):
    page = (REPOSITORY / "docs/systemd.md").read_text()
    timer = re.search(r"^ExecStart=(.*deps.*)", page, re.M)[1].replace("%%", "%")
    cron = re.search(r"^0 2 \* \* \* (.*)", page, re.M)[1].replace(r"\%", "%")
    simulated.configure(1)
    (simulated.root / "tasks").mkdir()
    (simulated.root / "tasks/deps.md").write_text("Update the dependencies.")
    (simulated.user / "shop").symlink_to(simulated.root)
    (simulated.user / ".local/bin").mkdir(parents=True, exist_ok=True)
    (simulated.user / ".local/bin/vnxd").symlink_to(REPOSITORY / ".venv/bin/vnxd")

    first, second = (
        subprocess.run(
            line, shell=True, cwd="/", env=simulated.env, capture_output=True, text=True, check=False
        )
        for line in (timer, cron)
    )
    assert re.fullmatch(r"deps-\d{4}-\d\d-\d\d\n", first.stdout), first.stderr
    assert "already known" in second.stderr
    assert [each.stem for each in simulated.home.queue.iterdir()] == [first.stdout.strip()]
