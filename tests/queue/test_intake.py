import os
import time

import pytest

from vnxd.core.receipts import DispatchQueued
from vnxd.queue import intake, scan
from vnxd.queue.validator import DispatchValidator
from vnxd.settings import Settings

VALIDATOR = DispatchValidator.of(
    Settings.of_tables({"fleet": {"workers": 2}, "checks": {"tests": {"command": "true"}}})
)


@pytest.fixture(autouse=True)
def no_quiet_period(monkeypatch):
    monkeypatch.setattr(scan, "is_settled", lambda *_: True)


def examine(home, claimed, room=100):
    return intake.examine(home, claimed, VALIDATOR, (), room)


def take_all(home, name, text=None, room=100):
    if text is not None:
        (home.queue / name).write_text(text)
    claimed = intake.claim(home, home.queue / name)
    receipts = examine(home, claimed, room)
    intake.put_away(home, claimed, receipts)
    return receipts


def take(home, name, text=None):
    [receipt] = take_all(home, name, text)
    return receipt


def finished(home, after):
    return [path.name for path in scan.finished(home.queue, time.time() + after, 100)[0]]


def test_a_file_is_not_taken_while_it_is_open_or_has_just_changed(home):
    path = home.queue / "a.md"
    with path.open("w") as file:
        file.write("half")
        file.flush()
        assert finished(home, after=3600) == []
    assert scan.finished(home.queue, path.stat().st_ctime + 0.05, 100)[0] == []
    assert finished(home, after=0.2) == ["a.md"]


@pytest.mark.parametrize("start", ["", "---\npriority: P0\n", "---\npriority: P0\n---\n"])
def test_a_file_that_may_be_unfinished_gets_longer(home, start):
    (home.queue / "a.md").write_text(start)
    changed_at = (home.queue / "a.md").stat().st_ctime
    assert scan.finished(home.queue, changed_at + 1, 100) == ([], pytest.approx(2))
    assert finished(home, after=4) == ["a.md"]


def test_working_files_are_left_alone(home):
    for name in (
        ".a.md.swp",
        "a.md~",
        "#a.md#",
        "a.md.tmp",
        "a.part",
        "a.md.crdownload",
        "4913",
        "~$a.md",
        "a.md.tmp.1234",
        "a.md",
        "backup.lock.md",
        "sedatives",
    ):
        (home.queue / name).write_text("x")
    assert sorted(finished(home, after=1)) == ["a.md", "backup.lock.md", "sedatives"]


def test_an_accepted_file_is_kept_as_it_came(home):
    receipt = take(home, "Fix login.md", "---\npriority: P0\n---\n# Fix the login\nNow.\n")
    assert (receipt.dispatch_id, receipt.priority, receipt.title) == ("Fix-login", "P0", "Fix the login")
    assert home.instruction("Fix-login").read_text() == "# Fix the login\nNow."
    assert (home.dispatches / "Fix-login/original.md").read_text().startswith("---\n")
    assert list(home.intake.iterdir()) == list(home.queue.iterdir()) == []


def test_a_taken_stem_gets_a_suffix_but_a_taken_id_is_a_duplicate(home):
    assert [take(home, "a.md", "x").dispatch_id for _ in range(3)] == ["a", "a-2", "a-3"]
    assert take(home, "b.md", "---\nid: a\n---\ny").reason == "duplicate"
    assert home.instruction("a").read_text() == "x"


def test_a_refused_file_lies_untouched_beside_its_reason_and_overwrites_nothing(home):
    for text in ("---\nterminal: T9\n---\nx", "---\npin: yes\n---\nx"):
        take(home, "a.md", text)
    assert (home.rejected / "a.md").read_text() == "---\nterminal: T9\n---\nx"
    assert "no T9" in (home.rejected / "a.md.reason").read_text()
    assert "say which terminal" in (home.rejected / "a-2.md.reason").read_text()


def test_odd_entries_harm_nothing(home, tmp_path):
    (tmp_path / "secret").write_text("x")
    os.mkfifo(home.queue / "fifo")
    (home.queue / "link").symlink_to(tmp_path / "secret")
    (home.queue / "directory").mkdir()
    assert {take(home, name).reason for name in finished(home, after=4)} == {"not_a_file"}
    for name in (os.fsdecode(b"caf\xe9.md"), "é" * 120 + ".md", "\x1b[31m\n.md", "-.md"):
        receipt = take(home, name, "x")
        assert receipt.dispatch_id.isprintable()
        assert home.instruction(receipt.dispatch_id).read_text() == "x"


def test_a_claim_found_after_a_crash_proposes_the_same_receipt(home):
    (home.queue / "a.md").write_text("---\nid: mine\n---\nx")
    first = examine(home, intake.claim(home, home.queue / "a.md"))
    assert isinstance(first[0], DispatchQueued)
    assert [examine(home, claimed) for claimed in intake.claimed_files(home)] == [first]


def test_a_file_of_several_is_accepted_whole_or_refused_whole(home):
    plan = "- {instruction: One}\n- {instruction: Two}\n"
    assert [each.dispatch_id for each in take_all(home, "plan.yaml", plan)] == ["plan", "plan-2"]
    assert (home.dispatches / "plan-2/original.yaml").read_text() == plan

    assert (
        take(home, "more.yaml", "- {id: new, instruction: x}\n- {id: plan, instruction: y}").reason
        == "duplicate"
    )
    assert take(home, "again.md", "---\nid: new\n---\nx").dispatch_id == "new"
    assert [each.reason for each in take_all(home, "late.yaml", plan, room=1)] == ["queue_full"]


@pytest.mark.parametrize(
    ("header", "says"),
    [("checks: test", "did you mean `tests`"), ("lane: spawn\nterminal: T1", "no standing terminal")],
)
def test_what_the_fleet_cannot_do_is_refused(home, header, says):
    assert says in take(home, "a.md", f"---\n{header}\n---\nx").detail


def test_a_bundle_waits_for_both_its_files_and_is_kept_whole(home):
    bundle = home.queue / "b1"
    bundle.mkdir()
    (bundle / "dispatch-spec.json").write_text('{"target_slot": "T2"}')
    with (bundle / "instruction.md").open("w"):
        assert finished(home, after=3600) == []
    (bundle / "instruction.md").write_text("Build it.")
    assert (take(home, "b1").terminal, home.instruction("b1").read_text()) == ("T2", "Build it.")
    assert (home.dispatches / "b1/original/dispatch-spec.json").exists()
