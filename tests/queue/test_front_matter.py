"""Front matter of other tools, exports that are no dispatch, and the times that `not_before` takes."""

import time
from datetime import datetime

import pytest
from click.testing import CliRunner

from vnxd.cli.group import cli
from vnxd.queue import formats
from vnxd.queue.fields import BadDispatch
from vnxd.queue.times import parse_time


def parsed(front):
    [draft] = formats.parse("a.md", f"---\n{front}\n---\nFix it.".encode())
    return draft


@pytest.mark.parametrize(
    "key",
    ["status", "state", "name", "rule", "mode", "phase", "line", "due", "aliases", "project", "command"],
)
def test_another_tools_key_is_metadata(key):
    assert parsed(f"{key}: x\npriority: low").fields == {"priority": "P2", "metadata": {key: "x"}}


@pytest.mark.parametrize(
    "key",
    ["priorty", "Priotiry", "prioritty", "check", "aftr", "hlod", "modle", "retry", "not_befor", "timout"],
)
def test_a_slip_is_refused_also_among_other_tools_keys(key):
    with pytest.raises(BadDispatch, match="did you mean"):
        parsed(f"status: open\n{key}: x")


def test_a_task_of_backlog_md_keeps_its_id_and_priority():
    draft = parsed("id: task-7\nstatus: To Do\nassignee: @ada\ndependencies: [task-1]\npriority: high")
    metadata = {"status": "To Do", "assignee": "@ada", "dependencies": ["task-1"]}
    assert (draft.id, draft.fields) == ("task-7", {"priority": "P0", "metadata": metadata})


def test_a_trackers_task_with_only_a_title_is_that_title():
    assert formats.parse("a.md", b"---\ntitle: Fix it\nstatus: To Do\n---\n")[0].instruction == "Fix it"


def test_a_notes_own_use_of_a_fields_name_is_metadata():
    metadata = {"tags": ["work"], "type": "Meeting notes", "priority": "9", "goal": "max"}
    assert parsed("tags: [work]\ntype: Meeting notes\npriority: 9\ngoal: max").fields == {
        "metadata": metadata
    }


def test_parse_and_add_say_what_they_do_not_act_on(home, monkeypatch):
    monkeypatch.chdir(home.root)
    (home.root / "a.md").write_text("---\nstatus: open\ndependencies: [b]\n---\n- [ ] One\n- [ ] Two\n")
    assert "Kept as metadata: status, dependencies." in CliRunner().invoke(cli, ["parse", "a.md"]).stderr
    added = CliRunner().invoke(cli, ["add", "a.md"])
    assert added.stdout == "a\n"
    assert "own field is `after`" in added.stderr
    assert "`vnxd import`" in added.stderr


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "issues.jsonl",
            '{"id":"x-1","title":"Old","status":"closed"}\n{"id":"x-2","title":"New","status":"open"}',
        ),
        ("tasks.json", '{"master": {"tasks": [{"id": 1, "title": "One", "status": "pending"}]}}'),
        ("prd.txt", '{"userStories": [{"id": "US-1", "title": "One", "passes": false}]}'),
        ("", '[{"number": 3, "title": "One"}]'),
        ("large.json", " " * 2**20 + "{}"),
    ],
    ids=range(5),
)
def test_an_export_is_refused_with_the_command_that_reads_it(name, content):
    with pytest.raises(BadDispatch, match="`vnxd import`"):
        formats.parse(name, content.encode())


@pytest.mark.parametrize("content", ['{"id": 7, "status": 500}\n{"id": 8, "status": 200}', '{"a": 1} fails'])
def test_other_json_in_a_text_is_a_dispatch(content):
    assert formats.parse("log.txt", content.encode())[0].instruction == content


@pytest.fixture
def central_europe():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("22:00", "2030-03-30T22:00:00+01:00"),
        ("6:30", "2030-03-31T06:30:00+02:00"),
        ("2h", "2030-03-30T22:00:00+01:00"),
        ("in 90 minutes", "2030-03-30T21:30:00+01:00"),
        ("2030-07-01", "2030-07-01T00:00:00+02:00"),
        ("2030-07-01 22:00", "2030-07-01T22:00:00+02:00"),
        ("2030-07-01t22:00:00z", "2030-07-01T22:00:00+00:00"),
        ("2030-07-01 22:00 UTC", "2030-07-01T22:00:00+00:00"),
        ("2030-07-01 22:00:00 -0500", "2030-07-01T22:00:00-05:00"),
    ],
)
def test_a_time_becomes_a_fixed_moment_also_on_the_night_that_the_clocks_change(
    central_europe, written, meant
):
    assert parse_time(written, datetime.fromisoformat("2030-03-30 20:00")) == meant
    assert parsed(f"Not-Before: {meant}").fields == {"not_before": meant}


@pytest.mark.parametrize("written", ["2200", "25:00", "01/02/2030", "2030-02-30", "soon", "99999999999d"])
def test_a_doubtful_time_is_refused(written):
    with pytest.raises(BadDispatch, match="is not a time"):
        parsed(f"not_before: {written}")
