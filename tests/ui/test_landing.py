"""The merge queue in `status`, `top` and the report."""

import re

import msgspec
import pytest

from tests.core.test_landing import Queue
from tests.insight.test_report import concerns, of, row
from tests.support import ledgers
from tests.support.watching import report
from tests.ui.test_status import shown
from vnxd.client.status import StatusReport
from vnxd.ui.report import page
from vnxd.ui.top.page import Page


@pytest.fixture(scope="module")
def status():
    world = Queue()
    world.red_with("bad")
    world.land("good", "bad")
    found = report(world, ahead={"vnxd-landed/main": 2})
    waiting = {"dispatch_id": "next", "base_branch": "main", "title": "Add [b]refunds", "state": "checking"}
    found["landing"]["queue"].append(waiting | {"landing_id": "next"})
    return found


@pytest.mark.parametrize("width", [40, 80, 160])
def test_status_and_top_show_the_queue_and_how_far_the_branch_is_ahead(status, width):
    lines = Page(msgspec.convert(status, StatusReport)).lines(width, 30)
    assert len(lines) == 30
    for text in (shown(status, width), "\n".join(each.plain for each in lines)):
        words = " ".join(text.split())
        assert "Merge queue: 1 checking, 1 held" in words
        assert "vnxd-landed/main is 2 commits ahead of main · passed tests" in words
        assert re.search(r"next checking Add \[b\]refunds bad held \d+[sm] tests fails", words)
        assert "T1 idle" in words


def landing(second, event, name="a", **fields):
    return row(second, f"landing_{event}", None, dispatch_id=name, base_branch="main", **fields)


def test_the_report_counts_what_landed_and_was_repaired_and_reviewed():
    rows = [
        *(landing(0, "queued", name, title=f"<Build> {name}") for name in ("old", "a", "empty", "stuck")),
        landing(1, "completed", "old"),
        landing(10, "repair_requested"),
        row(11, "repair_closed", reason="check_failed"),
        landing(12, "repair_requested"),
        row(13, "repair_closed"),
        landing(14, "checked", None, flaky=True),
        landing(15, "completed"),
        landing(15, "completed", None),
        landing(15, "completed", "empty", reason="no_changes"),
        *(row(16, "review_closed", verdict=each) for each in ("changes", "approve", "approve", None)),
    ]
    found = of(rows, since=5).landing
    assert [(each.dispatch_id, each.repairs) for each in found.latest] == [("a", 2)]
    assert (found.landed, found.waiting, found.check_runs, found.flaky_runs) == (1, 1, 1, 1)
    html = page(ledgers.report(rows))
    assert "2 dispatches landed; 1 is still in the merge queue. 1 of 2 repairs succeeded." in html
    assert "2 reviews approved, 1 review asked for changes and 1 review gave no verdict." in html
    assert "&lt;Build&gt; a" in html


def test_the_report_lists_once_each_thing_that_still_waits_for_a_person():
    def ask(event, name, terminal):
        return row(0, f"ask_{event}", terminal, ask_id=f"ask-{name}", dispatch_id=name, text="Run it?")

    rows = [
        *(ask("opened", "parked", "T1"), ask("parked", "parked", "T1")),
        row(1, "dispatch_held", dispatch_id="parked"),
        *(ask("opened", "open", "T2"), row(1, "terminal_waiting", "T2")),
        *(ask("opened", "answered", "T3"), ask("answered", "answered", "T3")),
        *(row(2, "loop_detected", dispatch_id="looping") for _ in range(3)),
        *(landing(3, "held"), landing(3, "held", None), landing(3, "stopped", None)),
    ]
    assert concerns(rows) == {"ask_opened": 2, "landing_stopped": 1, "landing_held": 2, "loop_detected": 1}
    assert "2 asks wait for your answer" in page(ledgers.report(rows))
    rows += [
        row(9, "dispatch_released", dispatch_id="parked"),
        ask("closed", "open", "T2"),
        *(landing(9, "queued"), landing(9, "withdrawn", None), landing(9, "resumed", None)),
    ]
    assert concerns(rows, since=5) == {"terminal_waiting": 1}
