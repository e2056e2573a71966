"""What `vnxd add` makes of its arguments, and which ids it gives out."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from click.testing import CliRunner

from vnxd.cli.group import cli
from vnxd.core.errors import VnxdError
from vnxd.host import files
from vnxd.queue import formats, scan
from vnxd.queue.submit import Submission, submit


@pytest.fixture
def add(home, monkeypatch):
    monkeypatch.chdir(home.root)
    Path("tasks").mkdir()
    Path("docs").mkdir()
    for name in ("tasks/a.md", "tasks/b.md", "README.md", "test"):
        Path(name).write_text(f"The text of {name}")
    Path("empty.md").touch()
    return lambda *words: CliRunner().invoke(cli, ["add", *words], catch_exceptions=False).stdout.split()


def queued(home):
    return {draft.id: draft for path, _ in scan.candidates(home.queue) for draft in scan.load(path)}


@pytest.mark.parametrize("line", ["tasks/a.md tasks/b.md", "-f tasks/a.md -f tasks/b.md"])
def test_each_file_is_a_dispatch(home, add, line):
    assert add(*line.split()) == ["a", "b"]
    assert queued(home)["b"].instruction.strip() == "The text of tasks/b.md"


def test_after_means_the_file_that_came_with_it_and_not_an_older_namesake(home, add):
    add("tasks/a.md")
    Path("tasks/b.md").write_text("---\nafter: a.md\n---\nText.")
    new, _ = add("tasks/a.md", "tasks/b.md")
    assert new != "a"
    assert list(queued(home)["b"].fields["after"]) == [new]


@pytest.mark.parametrize(
    ("words", "why"),
    [
        (["tasks"], "is a directory"),
        (["tasks/a.md", "tasks/"], "is a directory"),
        (["tasks/*.txt"], "matched no file"),
        (["tasks/a.md", "none/*"], "matched no file"),
        (["tasks/a.md", "tasks/c.md"], "cannot find the file tasks/c.md"),
        (["tasks/a.md", "urgent"], "both files and text"),
        (["do", "tasks/a.md", "tasks/b.md"], "both files and text"),
        (["Do this one", "tasks/a.md"], "both files and text"),
        (["tasks/a.md", "empty.md"], "empty.md: it is empty"),
        (["--id", "x", "tasks/a.md", "tasks/b.md"], "the one id x"),
        (["x" * formats.MAX_FILE_BYTES], "over 1 MiB"),
    ],
)
def test_what_is_unclear_or_partly_bad_is_refused_whole(home, add, words, why):
    with pytest.raises(VnxdError, match=why):
        add(*words)
    assert not queued(home)


@pytest.mark.parametrize(
    "words",
    [["Fix tasks/a.md"], ["Fix", "README.md"], ["test", "docs"], ["Why?"], ["https://example.org/a.md?x=1"]],
)
def test_text_that_mentions_a_file_is_text(home, add, words):
    [name] = add(*words)
    assert queued(home)[name].instruction.strip() == " ".join(words)


@pytest.mark.parametrize("place", ["queue/other.md", "queue/X.txt", "intake/1/other.md"])
def test_an_id_is_taken_by_a_file_that_the_daemon_has_yet_to_record(home, add, place):
    (home.path / place).parent.mkdir(exist_ok=True)
    (home.path / place).write_text("---\nid: X\n---\nFirst.")
    with pytest.raises(VnxdError, match="already known"):
        add("--id", "X", "Second.")


def test_ids_that_are_made_at_the_same_moment_differ(home):
    def one(number):
        [draft] = formats.parse("", b"Text %d" % number)
        return list(submit(home, [Submission(draft, "job")], lambda _: False))

    with ThreadPoolExecutor(8) as pool:
        ids = [name for [name] in pool.map(one, range(16))]
    assert [queued(home)[name].instruction.strip() for name in ids] == [f"Text {n}" for n in range(16)]


def test_with_settings_of_no_project_and_run_in_none_it_makes_no_home(tmp_path, monkeypatch):
    (tmp_path / "fleet.toml").touch()
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    result = CliRunner().invoke(cli, ["add", "--config", "../fleet.toml", "Text."])
    assert "cannot tell which project" in str(result.exception)
    assert not list(Path.cwd().iterdir())


@pytest.mark.usefixtures("add")
def test_adds_that_all_come_before_any_has_written_do_not_share_an_id(home, monkeypatch):
    write, all_there = files.write, threading.Barrier(8)

    def slowly(*arguments, **options):
        with contextlib.suppress(threading.BrokenBarrierError):
            all_there.wait(timeout=1)
        write(*arguments, **options)

    def one(text):
        with contextlib.suppress(VnxdError):
            cli.main(["add", "--id", "X", text], standalone_mode=False)
            return text

    monkeypatch.setattr(files, "write", slowly)
    with ThreadPoolExecutor(8) as pool:
        accepted = list(filter(None, pool.map(one, [f"Text {n}" for n in range(8)])))
    assert accepted == [queued(home)["X"].instruction.strip()]
