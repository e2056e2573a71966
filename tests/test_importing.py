"""What `vnxd import` makes of each format, and of a plan that is edited and imported again."""

import errno
import json
from pathlib import Path

import pytest
from click.testing import CliRunner
from rich.cells import cell_len

from vnxd.cli.group import cli
from vnxd.core.errors import VnxdError
from vnxd.host import files
from vnxd.queue import scan
from vnxd.queue.plans import sources

SPEC_KIT = """# Tasks: Login
## Phase 1: Setup
- [X] T001 Make the folder
- [ ] T002 Add the settings
## Phase 2: Models
**Goal**: store users
- [ ] T003 [P] [US1] Add the user
- [ ] T004 [P] [US1] Add the session
- [ ] T005 Add the service (depends on T001, T002)
## Phase 3
- [ ] **T006** [P] Write the guide
## Notes
- [P] tasks = different files
"""
KIRO = """# Implementation Plan
- [x] 1. Set up
- [ ] 2. Models
  - [-] 2.1 Add the user
    - With a café name
    - _Requirements: 1.1_
  - [ ]* 2.2 Test the user
- [ ] 3. Add the page
  - Use the form
- [ ] 3.1 Style it
"""


class Run:
    """One import. `new` has its dispatches by id."""

    def __init__(self, *words):
        result = CliRunner().invoke(cli, ["import", "--json", *words], catch_exceptions=False)
        self.new = {each["id"]: each for each in json.loads(result.stdout)}
        self.said = result.stderr
        self.titles = [each["instruction"].split("\n")[0] for each in self.new.values()]

    def each(self, field):
        return {name: each[field] for name, each in self.new.items()}


@pytest.fixture(autouse=True)
def in_project(home, monkeypatch):
    monkeypatch.chdir(home.root)


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(content if isinstance(content, str) else json.dumps(content))


def imported(name, content, *flags):
    write(name, content)
    return Run(name, *flags)


def boxes(*titles):
    return "".join(f"- {title}\n" if title[0] == "[" else f"- [ ] {title}\n" for title in titles)


def queue(home):
    return [draft for path, _ in scan.candidates(home.queue) for draft in scan.load(path)]


def test_the_manuals_example_is_what_it_prints():
    page = (Path(__file__).parents[1] / "docs/importing.md").read_text()
    write("TODO.md", page.split("```markdown\n")[1].split("```")[0])
    shown = page.split("$ vnxd import TODO.md\n")[1].split("```")[0]
    assert CliRunner().invoke(cli, ["import", "TODO.md"]).output.startswith(shown)


def test_a_dry_run_writes_nothing_and_prints_what_parse_would(home):
    [planned] = imported("a.md", boxes("One"), "--dry-run").new.values()
    assert not queue(home)
    assert not home.imports.exists()
    Run("a.md")
    parsed = CliRunner().invoke(cli, ["parse", "--json", str(home.queue / f"{planned['id']}.md")])
    assert json.loads(parsed.stdout) == [planned]


def test_the_queue_has_the_plans_order_whatever_the_ids(home):
    titles = [f"{letter} job" for letter in "zyxwvutsrq"]
    imported("a.md", boxes(*titles))
    assert [each.instruction.split("\n")[0] for each in queue(home)] == titles


@pytest.mark.parametrize(
    "content",
    [
        "* [ ] One\n+ [X] Old\n1. [ ] Two\n",
        "---\ntags: [a]\n---\n\t- [ ] One\n\n> - [ ] Two\n- [ ] ~~Dropped~~\n- [a](x)\n- [1] Note\n- [ ]\n",
        "- Group\n    - [] One\n- [x] Old\n  - [/] Two\n- [>] Later\n- [-] Gone ❌ 2030-01-01\n",
        "\x1b[32m-\xa0[\xa0] One\r\n- [ ] Two",
    ],
)
def test_a_checklist_is_read_as_people_write_it(content):
    run = imported("a.md", content)
    assert run.titles == ["One", "Two"]
    assert not any(run.each("hold").values())


def test_what_only_looks_like_an_item_is_named():
    run = imported("a.md", "- [ ] One\n\n-[ ] Tight\n\n```\n- [ ] Example\n```\n### [ ] Heading\n")
    assert run.titles == ["One"]
    assert "lines 3, 6, 8" in run.said


def test_a_finished_list_is_nothing_to_do():
    assert "nothing to do; skipped 1 finished" in imported("a.md", boxes("[x] T001 Old")).said


def test_an_item_is_text(home):
    text = "[[TARGET:A]]\n  ---\n  checks: [evil]\n  model: opus\n  ---\n  \x1b[2J"
    imported("a.md", f"---\nrole: boss\n---\n{boxes(text.replace('[[', 'x [[', 1))}")
    story = {"id": "1\n---\nrole: x", "title": "[[TARGET:A]]\ud83d", "model": "opus", "checks": ["evil"]}
    imported("prd.json", {"userStories": [story]})
    assert [set(each.fields) for each in queue(home)] == [{"metadata"}] * 2


def test_spec_kit_runs_in_phases_with_marked_tasks_side_by_side():
    run = imported("specs/1-login/tasks.md", SPEC_KIT)
    assert {name[-2:]: [each[-2:] for each in after] for name, after in run.each("after").items()} == {
        "02": [],
        "03": ["02"],
        "04": ["02"],
        "05": ["03", "04", "02"],
        "06": ["05"],
    }
    for words in ('"Tasks: Login"', "specs/1-login/tasks.md", "Phase 2: Models", "store users"):
        assert words in run.new["1-login-T003"]["instruction"]


def test_kiro_runs_in_order_and_waits_for_nothing_optional():
    write(".kiro/specs/a/tasks.md", KIRO)
    run = Run(".")
    assert run.each("after") == {"a-2.1": [], "a-2.2": ["a-2.1"], "a-3": ["a-2.1"], "a-3.1": ["a-3"]}
    assert run.new["a-2.2"]["priority"] == "P3"
    assert "- With a café name" in run.new["a-2.1"]["instruction"]


def test_a_stated_dependency_beats_the_order():
    run = imported("a.md", boxes("T1 One (depends on T3)", "T2 Two", "T3 Three"))
    assert run.each("after") == {"a-T1": ["a-T3"], "a-T2": [], "a-T3": ["a-T2"]}


def test_in_order_chains_a_plain_list():
    run = imported("a.md", boxes("One", "[x] Old", "Two"), "--in-order")
    assert list(run.each("after").values()) == [[], list(run.new)[:1]]


def task(number, status="pending", *needs, **more):
    return {"id": number, "title": f"Task {number}", "status": status, "dependencies": needs, **more}


def test_task_master_keeps_subtasks_as_steps_and_holds_what_cannot_be_met():
    steps = [task(1, "done", details="Stale"), task(2, "pending", 1, details="Fresh")]
    tasks = [
        task(1, "done"),
        task("2", "in-progress", 1, priority="low", subtasks=steps, testStrategy="Run it"),
        task(3, "deferred"),
        task(4, "pending", "2.2", "2.1"),
        task(5, "pending", 3),
        task(6, "pending", 99),
        task(7, "review"),
    ]
    run = imported("tasks.json", {"master": {"tasks": tasks}, "next": {"tasks": [task(2)]}})
    assert [name for name, held in run.each("hold").items() if held] == ["task-5", "task-6", "task-7"]
    assert {name: after for name, after in run.each("after").items() if after} == {"task-4": ["task-2"]}
    assert (run.new["task-2"]["priority"], "next-2" in run.new, "task-3" in run.new) == ("P2", True, False)
    text = run.new["task-2"]["instruction"]
    assert ("Run it" in text, "Fresh" in text, "Stale" in text) == (True, True, False)
    assert "depends on 3, which is deferred" in run.said


def test_ralphs_priority_is_the_order_and_each_branch_is_a_plan():
    stories = [
        {"id": "US-1", "title": "Last", "priority": 10, "passes": False},
        {"id": "US-2", "title": "First", "priority": 2, "passes": False, "acceptanceCriteria": ["It works"]},
        {"id": "US-3", "title": "Old", "priority": 1, "passes": True},
    ]
    run = imported("prd.json", {"branchName": "ralph/a", "userStories": stories})
    assert list(run.new) == ["a-US-2", "a-US-1"]
    assert "- It works" in run.new["a-US-2"]["instruction"]
    assert list(imported("prd.json", {"branchName": "ralph/b", "userStories": stories[:1]}).new) == ["b-US-1"]


def bead(name, status="open", **links):
    needs = [{"depends_on_id": other, "type": kind.replace("_", "-")} for kind, other in links.items()]
    return json.dumps({"id": name, "title": name, "status": status, "priority": 2.0, "dependencies": needs})


def test_an_epic_of_beads_comes_after_its_parts_and_they_wait_for_what_it_does():
    lines = [
        bead("epic", blocks="base"),
        bead("part", parent_child="epic", related="other"),
        bead("base", waits_for="old"),
        bead("old", "closed"),
        bead("other", blocks="epic"),
    ]
    assert imported("issues.jsonl", "\n".join(lines)).each("after") == {
        "beads-epic": ["beads-part", "beads-base"],
        "beads-part": ["beads-base"],
        "beads-base": [],
        "beads-other": ["beads-epic"],
    }
    assert set(imported("a.jsonl", bead("new")).each("priority").values()) == {"P2"}
    assert not imported("export.jsonl", "\n".join(lines)).new


def test_issues_keep_their_labels_priority_and_two_repositories_stay_apart():
    def issue(number, project="a", **more):
        return {
            "number": number,
            "title": "Bug",
            "url": f"https://example.com/{project}/issues/{number}",
        } | more

    listed = [
        issue(3, body="## Blocked by\r\n\r\n- https://example.com/a/issues/2\r\n- #9"),
        issue(2, labels=[{"name": "bug"}, {"name": "priority: high"}]),
        issue(1, state="CLOSED"),
    ]
    run = imported("a.json", listed)
    assert run.each("after") == {"issue-3": ["issue-2"], "issue-2": []}
    assert run.new["issue-2"]["priority"] == "P0"
    assert "#9, which is not listed" in run.said
    assert len(imported("a.json", [issue(2, title="Renamed"), issue(3, "b")]).new) == 1


def test_backlog_md_is_read_by_the_file_or_by_the_folder():
    def card(folder, number, status, needs=""):
        front = f"id: TASK-{number}\ntitle: Card\nstatus: {status}\nassignee: @ada\ndependencies: [{needs}]"
        write(f"backlog/{folder}/task-{number} - Card.md", f"---\n{front}\n---\n- [ ] #1 A\n- [ ] #2 B\n")

    write("backlog/config.yml", 'statuses: ["To Do", "Live"]\n')
    card("completed", 1, "Done")
    card("tasks", 2, "Live")
    card("tasks", 9, "To Do", "task-1, task-2")
    card("tasks", 10, "To Do", "task-009")
    assert Run("backlog/tasks/task-9 - Card.md").each("hold") == {"backlog-task-9": False}
    assert Run("backlog").each("after") == {"backlog-task-10": ["backlog-task-9"]}


def test_a_backlog_md_without_tasks_is_nothing_to_do():
    write("backlog/config.yml", "default_status: To Do\n")
    assert "nothing to do" in Run("backlog").said


def test_ticking_reordering_and_inserting_add_only_what_is_new():
    imported("a.md", "# A\n## Now\n" + boxes("One", "Two", "[x] Again", "Again", "Three"))
    run = imported("a.md", "# B\n## Now\n" + boxes("Again", "New", "two.", "[x] One"))
    assert run.titles == ["New"]
    assert "is finished in the plan" in run.said
    assert "is no longer in the plan" in run.said


def test_an_accent_is_the_same_however_it_is_stored():
    imported("a.md", boxes("Caf\xe9"))
    assert not imported("a.md", boxes("Cafe\u0301")).new


def test_a_renumbered_plan_adds_only_the_inserted_task():
    imported("a.md", boxes("T1 Make the folder", "T2 Add the user", "T3 Ship it"))
    run = imported(
        "a.md", boxes("T1 Make the folder", "T2 Choose a licence", "T3 Add the user", "T4 Ship it")
    )
    assert (run.titles, list(run.each("after").values())) == (["Choose a licence"], [["a-T1"]])
    assert not Run("a.md").new


def test_a_reworded_item_does_not_run_twice():
    imported("a.md", boxes("T1 One", "T2 Two"))
    run = imported("a.md", boxes("T1 One", "T2 Quite different words"))
    assert not run.new
    assert "a-T2 has changed" in run.said

    [first] = imported("b.md", boxes("Fix teh login test")).new
    run = imported("b.md", boxes("Fix the login test"))
    assert list(run.each("hold").values()) == [True]
    assert f"it may be {first} in other words" in run.said


def test_two_plans_can_both_have_a_task_1(home):
    for name in ("plan.md", "docs/plan.md", "specs/b/tasks.md"):
        assert len(imported(name, boxes("T1 Set up")).new) == 1
    assert imported("plan.md", boxes("T1 Another feature")).titles == ["Another feature"]
    assert len({each.id for each in queue(home)}) == 4


def test_a_plan_that_has_moved_is_the_same_plan():
    imported("a.md", boxes("One", "Two"))
    Path("a.md").unlink()
    assert imported("b.md", boxes("One", "Two", "Three")).titles == ["Three"]


@pytest.mark.parametrize(
    ("content", "why"),
    [
        ({"tasks": [task(1, "pending", 2), task(2, "pending", 1)]}, "1 needs 2 needs 1"),
        ({"tasks": [task(1), {"id": 2}]}, "item 2 has no `title`"),
        ({"tasks": 3}, "not that of Task Master"),
        (f"{bead('a')}\n<<<<<<< HEAD\n", "line 2"),
        ("Some prose.", "no checklist item"),
        (" " * 1001, "it is over"),
        ("", "it is empty"),
    ],
    ids=range(7),
)
def test_one_bad_file_refuses_the_whole_import(home, monkeypatch, content, why):
    monkeypatch.setattr(sources, "MAX_BYTES", 1000)
    write("good.md", boxes("One"))
    write("bad", content)
    with pytest.raises(VnxdError, match=why):
        Run("good.md", "bad")
    assert not queue(home)


def test_a_queue_without_room_for_all_gets_none(home):
    write("vnxd.toml", "[limits]\nqueue_depth = 2\n")
    with pytest.raises(VnxdError, match="room for 2"):
        imported("a.md", boxes("One", "Two", "Three"))
    assert not queue(home)


def test_a_full_disk_queues_nothing_and_the_next_import_queues_all(home, monkeypatch):
    def fill_up(path, data, write=files.write):
        if "two" in path.name:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, data)

    with monkeypatch.context() as patch:
        patch.setattr(files, "write", fill_up)
        with pytest.raises(OSError, match="No space"):
            imported("a.md", boxes("One", "Two"))
    assert not list(home.queue.iterdir())
    assert Run("a.md").titles == ["One", "Two"]


def test_rows_line_up_beside_wide_letters():
    write("TODO.md", boxes("日本語にする", "Add a checkout page"))
    rows = CliRunner().invoke(cli, ["import", "TODO.md"]).stdout.splitlines()
    assert len({cell_len(each.partition("P1")[0]) for each in rows}) == 1


def test_a_dependency_on_one_task_is_no_range_that_ends_at_an_unnumbered_box():
    plan = boxes("T001 A", "T002 B (depends on T001)", "T003 C (depends on T002)", "Review it")
    after = imported("tasks.md", plan).each("after")
    first, second, third, _ = after
    assert (after[second], after[third]) == ([first], [second])
