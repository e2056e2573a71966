"""Dispatches that follow each other at once on the real Claude Code lose none of its cost."""

import json

import pytest

from vnxd.host import files


@pytest.mark.slow
def test_the_ledgers_total_is_the_clis_own_though_no_dispatch_waits_for_it(claude):
    figures = claude.scratch / "figures"
    command = f"jq -c .cost >> {figures}"
    settings = claude.claude_dir / "settings.json"
    own = json.loads(files.read_text(settings) or "{}")
    settings.write_text(json.dumps(own | {"statusLine": {"type": "command", "command": command}}))
    claude.start(1)
    claude.finish("first", "sim: steps=2 pace=1")
    for number in range(4):
        claude.drop(f"job-{number}", "sim: steps=0 pace=0")
    claude.receipt("dispatch_completed", 5)

    def recorded():
        return sum(each.get("cost_usd") or 0 for each in claude.receipts())

    def own_total():
        return json.loads(figures.read_text().splitlines()[-1])["total_cost_usd"]

    claude.until(lambda: own_total() >= recorded() - 1e-5)
    claude.run("stop", "--terminals")
    assert recorded() == pytest.approx(own_total(), abs=1e-5)
    assert all(each["cost_usd"] > 0 for each in claude.receipts("dispatch_completed"))
