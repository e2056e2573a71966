"""`vnxd list`, and the listing behind it, on a night's ledger and a real repository."""

import json
import re
import subprocess
import time
from datetime import UTC, datetime

import pytest
from click.testing import CliRunner
from rich.cells import cell_len

from tests.support.ledgers import queued, stage
from tests.support.project import REPOSITORY
from vnxd.cli.group import cli
from vnxd.client.listing import list_dispatches, overview
from vnxd.core import receipts as r
from vnxd.core.errors import VnxdError
from vnxd.core.model.values import Usage
from vnxd.core.reasons import AskEnd, Cause, Rejection
from vnxd.host import git
from vnxd.host.paths import Home
from vnxd.ledger.store import Ledger

TOKENS = Usage(input=1000)


class Night:
    """Writes a ledger, and the commits that it speaks of."""

    def __init__(self, directory):
        self.home = Home(directory / "home", directory / "project")
        subprocess.run(["git", "init", "-q", "-b", "main", self.home.root], check=True)
        self.git("commit", "--allow-empty", "-m", "Start")
        self.base = self.git("rev-parse", "main")
        self.home.create()
        self.ledger = Ledger(self.home.ledger, time.time())

    def git(self, *arguments):
        return git.run(self.home.root, *arguments, identity=True)

    def write(self, *receipts, hours_ago=0):
        stage(self.ledger, *receipts, at=time.time() - hours_ago * 3600)
        self.ledger.flush()

    def begin(self, name, title="A task", hours_ago=0):
        own = {"dispatch_id": name, "terminal": "T1", "attempt": 1}
        place = {"branch": f"vnxd/{name}", "base_commit": self.base}
        self.write(
            queued(name, title),
            r.DispatchAssigned(**own, lane="session"),
            r.WorkspacePrepared(**own, **place, workspace="/w", base_branch="main"),
            r.DispatchStarted(**own, provider="demo", lane="session"),
            hours_ago=hours_ago,
        )
        return own | place

    def finish(self, name, title="A task", diff=(1, 1, 0), kind=r.DispatchCompleted, hours_ago=0, **fields):
        own, commit = self.begin(name, title, hours_ago), self.base
        if diff[0]:
            commit = self.git("commit-tree", "-p", self.base, "-m", name, "main^{tree}")
            self.git("branch", own["branch"], commit)
        result = {"reported": "done", "verified": True, "score": None, "cost_usd": 0.5} | fields
        work = {"commit": commit, "diff": r.Diff(*diff), "token_usage": TOKENS}
        self.write(kind(**own, **work, **result, final=True), hours_ago=hours_ago)
        return commit

    def land(self, name, commit, then=r.LandingCompleted, **fields):
        about = {"dispatch_id": name, "base_branch": "main"}
        fields = fields or {"commit": commit}
        self.write(r.LandingQueued(**about, title="", branch=name, commit=commit), then(**about, **fields))

    def run(self, *arguments, columns=80):
        return CliRunner().invoke(cli, ["--home", self.home.path, *arguments], env={"COLUMNS": str(columns)})

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--json").stdout)

    def listed(self, *arguments):
        return {each["dispatch_id"]: each for each in self.json("list", *arguments)}


@pytest.fixture
def empty(tmp_path):
    made = Night(tmp_path)
    yield made
    made.ledger.close()


@pytest.fixture
def night(empty):
    finish = empty.finish
    finish("last-week", hours_ago=170)
    asks = {"reason": Cause.BLOCKED, "question": "Should old sessions stay valid, or is everyone signed out?"}
    empty.begin("rotate-keys", "Rotate the session keys")
    empty.write(r.DispatchHeld(dispatch_id="rotate-keys", token_usage=TOKENS, cost_usd=0.31, **asks))
    for name, title, diff, seconds, cost in (
        ("login-fix", "Fix the login test", (2, 14, 3), 250, 0.42),
        ("csv-export", "Export invoices as CSV, with a column for each tax rate", (6, 212, 40), 1380, 2.87),
    ):
        empty.land(name, finish(name, title, diff, duration_seconds=seconds, cost_usd=cost))
    finish("readme", "Describe the new flags", (1, 25, 2), verified=None, duration_seconds=48, cost_usd=0.09)
    why = {"reason": Cause.CHECK_FAILED, "detail": "tests: 2 failed, 311 passed", "verified": False}
    finish("py314", "Move to Python 3.14", (9, 87, 66), r.DispatchFailed, duration_seconds=3900, **why)
    finish("dead-code", "Remove unused helpers", (0, 0, 0), duration_seconds=130, cost_usd=0.18)
    return empty


def test_the_manual_shows_what_list_prints(night):
    printed = night.run("list", "--since", "12h").stdout
    assert f"$ vnxd list --since 12h\n{printed}```" in (REPOSITORY / "docs/morning.md").read_text(), printed


def test_list_and_show_agree(night):
    night.git("merge", "vnxd/login-fix", "vnxd/readme", "-m", "By hand")
    for name, row in night.listed().items():
        shown = night.json("show", name)
        both = row.keys() & shown.keys()
        assert both >= {"title", "state", "reported", "verified", "branch", "diff", "cost_usd", "merged"}
        assert {key: row[key] for key in both} == {key: shown[key] for key in both}


def test_git_says_what_was_merged_by_hand_or_deleted(night):
    assert list(night.listed("--state", "ready")) == ["readme", "last-week"]
    night.git("merge", "vnxd/readme")
    night.git("branch", "-D", "vnxd/last-week")
    assert night.listed("--state", "ready") == {}
    assert night.listed("--state", "done")["last-week"]["note"] == "its branch is deleted"
    landed = {name: row["merged"] for name, row in night.listed("--state", "landed").items()}
    assert landed == {"readme": True, "csv-export": False, "login-fix": False}


def test_git_is_asked_as_often_for_many_dispatches_as_for_few(night, monkeypatch):
    def calls():
        made, run = [], git.run
        with monkeypatch.context() as patch:
            patch.setattr(git, "run", lambda *words, **more: made.append(words) or run(*words, **more))
            overview(night.home)
        return len(made)

    before = calls()
    for number in range(8):
        night.finish(f"more-{number}")
    assert 0 < calls() == before


def test_without_its_repository_it_still_lists_and_claims_nothing_of_merges(night):
    (night.home.root / ".git").rename(night.home.root / "gone")
    assert {each["merged"] for each in night.listed().values()} == {None}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["--state", "held"], ["rotate-keys"]),
        (["--state", "Needs_You,failed"], ["rotate-keys", "py314"]),
        (["--state", "failed", "--state", "unchanged"], ["py314", "dead-code"]),
        (["--state", "completed", "--since", "1d"], ["csv-export", "login-fix", "readme", "dead-code"]),
        (["--since", "2999-01-01"], ["rotate-keys"]),
        (["--search", "TAX csv"], ["csv-export"]),
        (["--search", "%"], []),
        (["--search", "\udcff"], []),
    ],
)
def test_options_narrow_the_list(night, arguments, expected):
    assert list(night.listed(*arguments)) == expected


def test_an_unknown_state_is_refused_with_the_nearest(night):
    result = night.run("list", "--state", "faild")
    assert (result.exit_code, "did you mean `failed`" in result.stderr) == (2, True)
    with pytest.raises(VnxdError, match="no state `faild`"):
        list_dispatches(night.home, states=["faild"])


@pytest.mark.parametrize("states", [(), ["completed"], ["landed"], ["ready", "failed"]])
def test_pages_have_no_gap_and_no_overlap(night, states):
    night.git("merge", "vnxd/readme")
    whole = [each.dispatch_id for each in list_dispatches(night.home, states=states).dispatches]
    pages = [list_dispatches(night.home, states=states, limit=1, offset=at) for at in range(len(whole))]
    assert [page.dispatches[0].dispatch_id for page in pages] == whole
    assert [page.more for page in pages] == [True] * (len(whole) - 1) + [False]


def test_a_long_queue_hides_no_finished_work_and_the_list_says_what_it_left_out(night):
    night.write(*(queued(f"later-{number}") for number in range(1001)))
    printed = night.run("list").stdout
    assert ("Queued (1,001)" in printed, "986 more" in printed, "login-fix" in printed) == (True,) * 3
    assert "--all" in night.run("list", "--json").stderr
    assert len(night.listed("--all")) == 1008
    assert overview(night.home, since=datetime.fromtimestamp(0, UTC), limit=2).older == 4


def test_an_edit_shows_in_list_and_show(empty):
    edit = r.DispatchEdited(dispatch_id="second", title="New words", priority="P0")
    empty.write(queued("first"), queued("second", "Old words"), edit)
    assert [(each["title"], each["priority"]) for each in empty.json("list")] == [
        ("New words", "P0"),
        ("", "P1"),
    ]
    assert empty.json("show", "second")["title"] == "New words"
    for hold, section in ((True, "needs-you"), (False, "queued")):
        empty.write(r.DispatchEdited(dispatch_id="second", hold=hold))
        assert empty.listed()["second"]["section"] == section


def test_a_running_dispatch_needs_you_while_its_agent_asks(empty):
    own = {key: value for key, value in empty.begin("job").items() if key in ("dispatch_id", "terminal")}
    empty.write(
        r.AskOpened(**own, ask_id="ask-5", kind="permission", request_id="", tool="Bash", text="rm x")
    )
    assert [(each["state"], each["note"]) for each in empty.json("list", "--state", "needs-you")] == [
        ("running", "Bash: rm x")
    ]
    empty.write(r.AskClosed(**own, ask_id="ask-5", reason=AskEnd.WITHDRAWN))
    assert empty.listed()["job"]["section"] == "running"


def test_doubtful_work_is_not_called_ready_and_its_held_landing_needs_you(empty):
    commit = empty.finish(
        "cheat", verified=False, changed_tests=(r.ChangedTests(path="t.py", change="removed"),)
    )
    row = empty.listed()["cheat"]
    assert (row["section"], row["note"][-21:]) == ("doubtful", "protected tests: t.py")
    empty.land("cheat", commit, r.LandingHeld, reason=Cause.UNVERIFIED, detail="it is not verified")
    row = empty.listed()["cheat"]
    assert (row["section"], row["landing"], row["note"]) == ("needs-you", "held", "it is not verified")


@pytest.mark.parametrize(("review_cost", "total"), [(0.25, 0.75), (None, None)])
def test_a_reviewer_is_not_listed_and_its_cost_is_its_authors(empty, review_cost, total):
    empty.finish("job")
    review = {"dispatch_id": "job.review-1", "author_id": "job", "check": "review", "commit": "c"}
    spec = {"claim": "", "source": "", "title": "", "body_sha256": "", "priority": "P1"}
    closed = r.ReviewClosed(**review, verdict="approve", token_usage=TOKENS, cost_usd=review_cost)
    empty.write(r.ReviewOpened(**review, **spec), closed)
    assert [(each["dispatch_id"], each["cost_usd"]) for each in empty.json("list")] == [("job", total)]
    assert empty.json("show", "job")["cost_usd"] == total
    (used,) = empty.json("usage", "--by", "dispatch")
    assert (used["dispatch"], used["total_tokens"], used["cost_usd"]) == ("job", 2000, total or 0.5)


def test_a_refused_file_is_listed_as_failed_unless_a_dispatch_has_its_name(empty):
    empty.finish("good")
    refusal = {"reason": next(iter(Rejection)), "claim": "1", "rejected_path": "", "detail": "it is empty"}
    empty.write(*(r.DispatchRejected(source=f"{name}.md", **refusal) for name in ("good", "bad")))
    found = {name: (each["state"], each["note"]) for name, each in empty.listed().items()}
    assert found == {"good": ("completed", None), "bad": ("rejected", "it is empty")}


@pytest.mark.parametrize("columns", [50, 80, 200])
def test_odd_text_keeps_to_the_width_and_reaches_no_terminal_raw(night, columns):
    name, note = "a-very-long-id-" * 3 + "x", {"reason": Cause.TIMEOUT, "detail": "長い\x1b[2J\n" * 90}
    night.finish(name, "日本語の題 [bold]\x07 " * 20, kind=r.DispatchFailed, **note)
    printed = night.run("list", columns=columns).stdout
    assert (name in printed, "\x1b" in printed, "\x07" in printed) == (True, False, False)
    assert max(map(cell_len, printed.splitlines())) <= columns


def test_an_empty_home_has_an_empty_list_and_gains_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(cli, ["--home", tmp_path / "none", "list", "--json"])
    assert (result.exit_code, result.stdout, list(tmp_path.iterdir())) == (0, "[]\n", [])


def test_the_report_has_the_same_list(night):
    night.finish("odd", "<script>", kind=r.DispatchFailed)
    page = night.run("report", "--since", "12h", "-o", "-").stdout
    section = page.partition('<section id="dispatches">')[2].partition("</section>")[0]
    assert re.findall('"row"><code>(.*?)</code>', section) == list(night.listed("--since", "12h"))
    assert all(each in section for each in ("6 files, +212 -40", "$2.87", "2 failed", "&lt;script&gt;"))


def test_it_says_when_files_wait_and_no_daemon_will_take_them_in(night):
    assert night.run("list").stderr == ""
    (night.home.queue / "new.md").write_text("A task")
    said = night.run("list").stderr
    assert ("1 file in the queue" in said, "The daemon is not running" in said) == (True, True)


def test_work_with_no_recorded_base_is_not_ready_to_land_once_the_checkout_has_it(night):
    night.home.ledger.write_bytes(night.home.ledger.read_bytes().replace(b',"base_branch":"main"', b""))
    night.git("merge", "vnxd/readme")
    found = night.listed()
    assert [(found[name]["section"], found[name]["merged"]) for name in ("readme", "last-week")] == [
        ("landed", None),
        ("ready", None),
    ]


def test_titles_line_up_beside_ids_as_long_as_imported_ones(empty):
    for name in ("todo-ask-e65a", "todo-add-a-checkout-page-3c0b", "todo-fix-the-login-test-again-c4f3"):
        empty.finish(name, "Its title", duration_seconds=5)
    rows = empty.run("list").stdout.splitlines()[1:4]
    assert len({each.index("Its title") for each in rows}) == 1


def test_a_question_is_shown_without_its_result_line_and_running_work_not_as_unpriced(empty):
    empty.begin("runs")
    empty.begin("asks")
    asks = {"reason": Cause.BLOCKED, "question": "Which?\n\nResult: blocked"}
    empty.write(r.DispatchHeld(dispatch_id="asks", token_usage=TOKENS, cost_usd=0.1, **asks))
    assert empty.listed()["asks"]["note"] == "Which?"
    assert "$?" not in empty.run("list").stdout


def test_wait_takes_no_other_dispatch_for_the_one_named_and_says_which_id_is_whole(empty):
    empty.finish("job-10")
    waited = empty.run("wait", "job-1")
    assert waited.exit_code == 1
    assert "`wait` takes a whole id, such as job-10" in str(waited.exception)
