"""`vnxd report`, as a user runs it and as Chromium shows it."""

import json
import re
import shutil

import pytest
from click.testing import CliRunner

from tests.support import ledgers
from tests.support.browser import chromium_page, errors
from tests.support.project import REPOSITORY
from vnxd.cli.group import cli
from vnxd.core import receipts
from vnxd.core.errors import VnxdError
from vnxd.insight.report import attention
from vnxd.ui.report import charts, page, summary

GOLDEN = REPOSITORY / "ledger/v1/home"
MARKUP = '"></title></svg><img src=x.png onerror="hit=1"><script>hit=1</script>'
NOON = "2026-01-01T12:00:00Z"


def report(home, *arguments):
    command = ["report", "--home", str(home), *map(str, arguments)]
    return CliRunner().invoke(cli, command, catch_exceptions=False)


@pytest.fixture(scope="module")
def rows():
    return ledgers.rows(ledgers.busy_fleet(70))


def test_in_chromium_it_is_whole_asks_for_nothing_and_keeps_text_as_text(rows, home, tmp_path):
    """One test, since it starts the browser."""
    texts = ("detail", "type", "check", "model", "provider", "handover_source", "reason", "dispatch_id")
    coverage = {"rot_pct": 40.0, "handover_coverage": {"files": {"total": 4, "covered": 3}}}
    marked = [row | coverage | {key: row[key] + MARKUP for key in texts if key in row} for row in rows]
    marked = [row | {"terminal": f"T3{MARKUP}"} if row.get("terminal") == "T3" else row for row in marked]
    ledgers.write(home.ledger, marked)
    file = tmp_path / "report.html"
    report(home.path, "-o", file)
    rotated = sum(row["event_type"] in ("rotation_completed", "rotation_failed") for row in rows)

    with chromium_page() as (tab, requested):
        tab.goto(file.as_uri())
        assert (errors(tab), requested) == ([], [file.as_uri()])
        assert (tab.evaluate("typeof hit"), tab.locator("script, img").count()) == ("undefined", 0)
        for section in ("attention", "context", "violations", "rotations", "cost"):
            assert MARKUP in tab.inner_text(f"#{section}")
        assert tab.evaluate("[...document.links].every(link => document.querySelector(link.hash))")
        assert tab.locator(".strip .mark").count() == rotated > 0
        assert tab.locator(".line").first.bounding_box()["width"] > 600
        assert re.search(r"75%\s+n=\d+", tab.inner_text("#rotations"))
        assert tab.screenshot().startswith(b"\x89PNG")

        papers = []
        for scheme, media, width in (
            ("light", "screen", 360),
            ("dark", "screen", 360),
            ("dark", "print", 720),
        ):
            tab.set_viewport_size({"width": width, "height": 900})
            tab.emulate_media(color_scheme=scheme, media=media)
            assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth"), (scheme, media)
            colour = tab.evaluate("getComputedStyle(document.body).backgroundColor")
            papers.append("light" if int(re.findall(r"\d+", colour)[0]) > 127 else "dark")
        assert papers == ["light", "dark", "light"]

        # The policy refuses even a file beside the page, and `errors` does notice that.
        tab.evaluate("new Promise(done => Object.assign(new Image, {onerror: done, src: 'x.png'}))")
        assert "Content Security Policy" in errors(tab)[0]


def test_the_golden_home_opens_with_what_happened(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    home = shutil.copytree(GOLDEN, tmp_path / "home")  # Reading a home leaves an index in it.
    done = report(home)
    written = tmp_path / "vnxd-report.html"
    assert (done.stdout, str(written) in done.stderr, written.stat().st_mode & 0o77) == ("", True, 0)
    html = written.read_text()
    assert html == report(home, "-o", "-").stdout
    for said in (
        "These agents were simulated",
        "2 workers completed 1 dispatch; 2 are still open.",
        "interrupted work resumed after 2.0s (n=1)",
        "1 queue file was rejected",
        "65% is assumed",
        ">$1.28<",
    ):
        assert said in html


@pytest.mark.parametrize(
    ("terminals", "fleet"),
    [
        (["T0"], "vnxd"),
        (["T0", "T1", "T2"], "2 workers"),
        (["T1", "S1", "H1"], "1 worker and 2 on-demand terminals"),
        (["S1"], "1 on-demand terminal"),
    ],
)
def test_a_terminal_that_is_opened_on_demand_is_no_worker(home, terminals, fleet):
    launched = {"event_type": "terminal_launched", "timestamp": NOON}
    ledgers.write(home.ledger, [launched | {"terminal": name} for name in terminals])
    assert f", {fleet} completed no dispatch" in report(home.path, "-o", "-").stdout


def test_a_cost_that_leaves_out_unpriced_tokens_is_a_lower_bound(home):
    spent = {"event_type": "usage_recorded", "timestamp": NOON, "token_usage": {"input": 10}}
    ledgers.write(home.ledger, [spent | {"session_id": "a"}, spent | {"session_id": "b", "cost_usd": 1.5}])
    assert "≥\xa0$1.50" in report(home.path, "-o", "-").stdout


def test_since_takes_a_date_or_a_duration(home):
    days = ("2001-01-01", "2001-01-05", "2999-01-01")
    ledgers.write(
        home.ledger, [{"event_type": "daemon_stopped", "timestamp": f"{d}T12:00:00Z"} for d in days]
    )
    for since, count in (("2000-01-01", 3), ("20010103", 2), ("2001-01-05T12:00Z", 2), ("12h", 1)):
        assert json.loads(report(home.path, "--json", "--since", since).stdout)["receipts"] == count
    for since in ("lately", "99999999999d"):
        assert "neither a duration nor a date" in report(home.path, "--since", since).stderr
    with pytest.raises(VnxdError, match="give an earlier --since"):
        report(home.path, "--since", "3000-01-01")


def test_it_says_why_there_is_no_report(home, tmp_path):
    with pytest.raises(VnxdError, match="nothing to report: no receipts in"):
        report(home.path)
    ledgers.write(home.ledger, [{"event_type": "daemon_stopped", "timestamp": NOON}])
    with pytest.raises(VnxdError, match="which is the ledger"):
        report(home.path, "-o", home.ledger)
    with pytest.raises(VnxdError, match="cannot write the report to"):
        report(home.path, "-o", tmp_path / "missing/report.html")


def test_torn_unknown_bare_and_mistyped_receipts_do_not_break_it(home):
    kinds = (*reversed(receipts.TYPES), "budget_exceeded", "from_the_future")
    bare = [{"event_type": kind, "timestamp": NOON} for kind in kinds]
    placed = [row | {"terminal": "X", "dispatch_id": "a", "token_usage": {"input": 1}} for row in bare]
    ledgers.write(home.ledger, [*bare, *placed, {"event_type": "x"}, bare[0] | {"score": "high"}])
    with home.ledger.open("a") as file:
        file.write('{"v":1,"seq":9,"time\n[]\n{"v":1,')
    found = json.loads(report(home.path, "--json").stdout)
    assert (found["receipts"], found["unreadable_receipts"]) == (2 * len(kinds), 2)
    html = report(home.path, "-o", "-").stdout
    assert "wrong type: 2 receipts" in html
    assert "None" not in html


@pytest.mark.parametrize(("rotations", "marks"), [(80, 80), (200, 20), (2000, 0)])
def test_a_crowded_terminal_gets_ranges_and_bars_and_marks_for_a_few_failures(rotations, marks):
    found = ledgers.report(
        {
            "event_type": "rotation_completed" if number % 10 else "rotation_failed",
            "timestamp": f"2026-01-01T12:{number // 60:02}:{number % 60:02}Z",
            "terminal": "T1",
            "context_used_pct": 10 + number % 2 * 60,
        }
        for number in range(rotations)
    )
    [strip] = charts.strips(found)
    assert (len(strip.marks), strip.failed) == (marks, rotations / 10)
    assert strip.bars.count("M") == (100 if strip.crowded else 0)
    assert strip.area.startswith("M0,30h1V90") == strip.crowded == (marks < rotations)
    assert ("too many sessions" in page(found)) == strip.crowded


def test_every_concern_has_a_headline():
    kinds = (*attention.ONGOING, *attention.PAST)
    assert len({summary.headline(attention.Concern(kind, 2, [])) for kind in kinds}) == len(kinds)


@pytest.mark.parametrize(
    ("each_side", "drop", "verdict"),
    [(19, 0.2, "too few scores to tell"), (20, 0, "no clear difference"), (900, 0.2, "clearly lower")],
)
def test_a_difference_is_claimed_only_with_enough_scores_and_only_the_chart_is_thinned(
    each_side, drop, verdict
):
    end = {"event_type": "dispatch_completed", "timestamp": NOON, "terminal": "T1", "dispatch_id": "a"}
    html = page(
        ledgers.report(
            end | {"context_used_pct": pct, "score": score + number % 2 / 10}
            for number in range(each_side)
            for pct, score in ((30, 0.8), (70, 0.8 - drop))
        )
    )
    assert f"below it (n={each_side}): {verdict}." in html
    assert html.count('class="dot"') - 1 == min(2 * each_side, charts.DOTS)  # One is the legend's.
