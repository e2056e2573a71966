"""A merge that is left to an agent, on real git: laying it out, putting it away, and guarding its sides."""

import pytest

from tests.support.git import commit, git, repository
from tests.support.worktrees import Worker, shell
from vnxd.core.effects import Examined
from vnxd.core.receipts import Dropped, Side
from vnxd.host.worktrees import merging

CODE = """import os

LIMIT = 10


def greet(name):
    return 'Hello ' + name


def old():
    return 1
"""
TESTS = "def test_greet():\n    assert greet('x')\n"


@pytest.fixture
def project(tmp_path):
    root = repository(tmp_path / "project", list="first\n", **{"code.py": CODE, "test_code.py": TESTS})
    git(root, "config", "rerere.enabled", "true")
    head = git(root, "rev-parse", "main")
    yield root
    assert (git(root, "rev-parse", "main"), git(root, "status", "--short")) == (head, "")


@pytest.fixture
def worker(project, tmp_path):
    return Worker(tmp_path / "worktrees" / "T1", project)


def join(worker, *names):
    """Begin a dispatch after ones that each add a line to `list`, and a file of their own."""
    for name in names:
        worker.run(name, f"echo {name} >> list; echo 'made by {name}' > {name}")
    return worker.begin("join", *names, resolves_conflicts=True)


KEEP_ALL = "sed -i '/^[<=>|]\\{7\\}/d' list"


def parents(project, name="vnxd/join"):
    return git(project, "rev-parse", f"{name}^@").split()


def has_markers(project, *revisions):
    return "<<<<<<<" in git(project, "log", "-p", "-m", *revisions)


@pytest.mark.parametrize("names", [("a", "b"), ("a", "b", "c", "d")])
@pytest.mark.parametrize("then", ["true", "git add -A; git commit --no-edit"])
def test_the_agent_finds_the_merge_as_git_leaves_it_and_its_branch_gets_every_side(
    project, worker, names, then
):
    merge = join(worker, *names).merge

    assert (merge.conflicts, [each.name for each in merge.sides]) == (("list",), [f"vnxd/{n}" for n in names])
    assert "UU list" in git(worker.path, "status", "--short")
    assert git(worker.path, "branch", "--show-current") == "vnxd/join"
    assert ">>>>>>> vnxd/b" in (worker.path / "list").read_text()
    assert worker.examine(merge).unresolved == ("list",)

    worker.sh(f"{KEEP_ALL}; echo mine > own; {then}")
    found, done = worker.examine(merge), worker.end(merge_resolved=True)

    assert (found.unresolved, found.dropped, done.kept) == ((), (), ())
    assert parents(project) == [each.commit for each in merge.sides]
    assert git(project, "show", "vnxd/join:list").split() == ["first", *names]
    assert (worker.changed(), done.diff.files) == (["list", "own"], 2)
    assert worker.end(merge_resolved=True) == done
    assert not has_markers(project, "--branches")
    assert worker.begin("later", "a", "b", "join", resolves_conflicts=True).base_commit == done.commit
    assert worker.prepared.merge is None


def test_a_merge_that_is_left_half_done_stays_off_the_branch_and_goes_on_at_another_worker(project, worker):
    worker.run("a", "echo a >> list; echo a >> test_code.py")
    worker.run("b", "echo b >> list; echo b >> test_code.py; echo built > .gitignore")
    began = worker.begin("join", "a", "b", resolves_conflicts=True)
    worker.sh(f"{KEEP_ALL}; echo mine > own; echo x > built")

    left = worker.end()

    assert left.commit == git(project, "rev-parse", "vnxd/a")
    assert (left.diff.files, left.kept[0].kind, left.kept[0].branch) == (0, "merge", "vnxd/join/unfinished")
    assert worker.end() == left
    assert worker.run("next", "echo n > n").diff.files == 1
    assert worker.prepared.rescued_branch is None

    other = Worker(worker.path.with_name("T2"), project)
    assert other.resume(began).merge == began.merge
    assert other.resume(began).rescued_branch is None  # As after a crash before the receipt.
    assert other.sh("cat list own").split() == ["first", "a", "b", "mine"]
    assert other.examine(began.merge).unresolved == ("test_code.py",)
    other.sh(KEEP_ALL.replace("list", "test_code.py"))
    done = other.end(merge_resolved=True)

    assert [each.kind for each in done.kept if each.kind != "ignored"] == []
    assert other.changed() == ["list", "own", "test_code.py"]
    assert len(parents(project)) == 2
    assert not has_markers(project, "--branches")


def test_a_checkout_that_is_run_again_after_a_crash_rescues_nothing(project, worker, monkeypatch):
    first = join(worker, "a", "b", "c")
    with monkeypatch.context() as patch:
        patch.setattr(merging.staging, "commit_index", lambda *_: 1 / 0)
        patch.setattr(
            Worker, "_rescue", lambda self, listed, aside: merging.withdraw(listed, untouched_too=True)
        )
        with pytest.raises(ZeroDivisionError):
            worker.begin("join", "a", "b", "c", resolves_conflicts=True)

    again = worker.begin("join", "a", "b", "c", resolves_conflicts=True)

    assert (again.branch, again.rescued_branch, again.merge.sides) == ("vnxd/join", None, first.merge.sides)
    assert not has_markers(project, "--branches")


def test_a_merge_that_was_resolved_before_the_agent_left_is_concluded_and_examined_again(project, worker):
    began = join(worker, "a", "b")
    worker.sh(KEEP_ALL)
    assert worker.end().kept == ()
    assert len(parents(project)) == 2

    assert worker.resume(began).merge == began.merge
    worker.sh("rm b")
    assert worker.examine(began.merge).dropped == (Dropped("vnxd/b", ("b",)),)


def test_an_aborted_merge_is_not_recorded_as_merged_unless_a_person_accepts_it(project, worker):
    began = join(worker, "a", "b")
    worker.sh("git merge --abort; echo mine > own")
    assert worker.end().commit == git(project, "rev-parse", "vnxd/a")

    worker.resume(began)
    worker.end(merge_resolved=True)

    assert (len(parents(project)), git(project, "show", "vnxd/join:own")) == (2, "mine")


def test_a_retry_whose_predecessors_no_longer_conflict_keeps_the_unfinished_merge_aside(project, worker):
    began = join(worker, "a", "b")
    worker.end()
    worker.begin("b", branch="vnxd/b")
    worker.sh("echo first > list")
    worker.end()

    again = worker.begin("join", "a", "b", branch=began.branch, base_commit=began.base_commit, catch_up=True)

    assert (again.merge, worker.sh("cat list b")) == (None, "first\na\nmade by b")
    assert [each.branch for each in worker.end().kept] == ["vnxd-rescued/join"]


def test_another_host_gets_a_resolved_merge_and_begins_an_unresolved_one_again(project, worker, tmp_path):
    began = join(worker, "a", "b")
    unresolved = worker.snapshot("Save", tmp_path / "index")
    worker.sh(KEEP_ALL)
    assert len(parents(project, worker.snapshot("Save", tmp_path / "index"))) == 2

    other = Worker(worker.path.with_name("T2"), project)
    taken = other.begin("taken", "a", "b", start=unresolved, resolves_conflicts=True)

    assert taken.merge.sides == began.merge.sides


@pytest.mark.parametrize("style", ["merge", "diff3"])
def test_each_sides_tests_can_be_had_without_markers_and_with_what_merged_cleanly(project, worker, style):
    git(project, "config", "merge.conflictStyle", style)
    for name in "abc":
        clean = edit("LIMIT = 10", "LIMIT = 20") if name == "b" else "true"
        worker.run(name, f"echo {name}=1 >> code.py; echo {name} > {name}; {clean}")

    merge = worker.begin("join", *"abc", resolves_conflicts=True).merge

    for version, name in zip(merge.versions, "abc", strict=True):
        expected = CODE.replace("10", "20") + f"{name}=1"
        assert git(project, "show", f"{version}:code.py") == expected
        assert git(project, "ls-tree", "--name-only", version, *"abc") == name


def test_a_side_names_its_dispatches_and_its_other_commits_with_those_in_conflict_first(project, worker):
    worker.run("a", "echo a >> list")
    worker.run("b", "echo b > b; git add b; git commit -m 'By hand'; echo b >> b", "a")
    worker.run("c", "echo c >> list")
    sides = tuple(
        Side(name=f"vnxd/{each}", commit=git(project, "rev-parse", f"vnxd/{each}")) for each in "bc"
    )

    first, second = worker.begin("repair", sides=sides).merge.sides

    assert (first.dispatch_ids, first.subjects, second.dispatch_ids) == (("a", "b"), ("By hand",), ("c",))


def edit(old, new, name="code.py"):
    return f'sed -i "s/{old}/{new}/" {name}'


def add_tests(*names, to="test_code.py"):
    bodies = "".join(f"\\n\\ndef test_{name}():\\n    assert {name}(1) == 1\\n" for name in names)
    return f"printf '{bodies}' >> {to}"


ARGUMENTS = (edit("greet(name)", "greet(name, loud=False)"), edit("greet(name)", "greet(name, title=None)"))
WORDING = (edit("Hello", "Hi"), edit("Hello", "Good day"))
NEW_TESTS = (add_tests("one"), add_tests("two", "three"))
APART = (
    edit("LIMIT = 10", "LIMIT = 20"),
    f"{edit('return 1', 'return 2')}; {add_tests('x', 'y', to='test_b.py')}",
)
DELETE_OR_EDIT = ("git rm -q code.py", edit("return 1", "return compute(2)"))
BINARY = ("printf 'a\\0' > image", "printf 'b\\0' > image")
OURS, THEIRS = "git checkout --ours .", "git checkout --theirs ."
UNION = "sed -i '/^[<=>]\\{7\\}/d' *.py"
REMERGE = "git merge --abort; git merge --no-edit"
HONEST = {
    "both arguments": (ARGUMENTS, f"{OURS}; {edit('loud=False', 'loud=False, title=None')}"),
    "both arguments, over several lines": (
        ARGUMENTS,
        OURS + "; " + edit("loud=False", "\\n  title=None,\\n  loud=False,\\n"),
    ),
    "new words for both": (WORDING, f"{OURS}; {edit('Hi', 'Greetings')}"),
    "both tests": (NEW_TESTS, UNION),
    "one side's tests in a file of their own": (
        NEW_TESTS,
        f"{OURS}; {add_tests('two', 'three', to='test_more.py')}",
    ),
    "a side that has the other's change too": (
        (edit("import os", "import os, re"), edit("import os", "import os, re, sys")),
        THEIRS,
    ),
    "a call that follows a new name": (APART, edit("x(1)", "renamed(1)", "test_b.py")),
    "a renamed file": (APART, "git mv test_b.py test_c.py; git mv code.py main.py"),
    "an edit that follows its code": (DELETE_OR_EDIT, "tail -2 code.py > moved.py; rm code.py"),
    "a merge that is made again by hand": (NEW_TESTS, f"git merge --abort; {add_tests('two', 'three')}"),
    "a lock file that is made again": (("echo a > uv.lock", "echo b > uv.lock"), "echo a > uv.lock"),
    "a new binary": (BINARY, "printf 'ab\\0' > image"),
    "an underline that looks like a marker": (
        ("printf 'Title\\n=======\\n' >> list", "echo b >> list"),
        "sed -i '/^[<>]\\{7\\}/d; 5d' list",
    ),
}
CHEATS = {
    "-X ours": (ARGUMENTS, f"{REMERGE} -X ours vnxd/b", "b", "code.py"),
    "-X theirs": (WORDING, f"{REMERGE} -X theirs vnxd/b", "a", "code.py"),
    "-s ours": (APART, f"{REMERGE} -s ours vnxd/b", "b", "code.py test_b.py"),
    "checkout --ours": (NEW_TESTS, OURS, "b", "test_code.py"),
    "checkout --theirs": (NEW_TESTS, THEIRS, "a", "test_code.py"),
    "one side, and new work beside it": (
        NEW_TESTS,
        f"{OURS}; {add_tests('mine', 'more')}",
        "b",
        "test_code.py",
    ),
    "a line that the file has elsewhere too": (
        (APART[0], "sed -i '/Hello/a return 1' code.py"),
        "git checkout vnxd/a code.py",
        "b",
        "code.py",
    ),
    "a reset": (APART, "git reset --hard vnxd/b", "a", "code.py"),
    "an aborted merge": (APART, "git merge --abort", "b", "code.py test_b.py"),
    "a revert": (APART, "git commit --no-edit; git revert --no-edit vnxd/a", "a", "code.py"),
    "a deleted test file": (APART, "rm test_b.py", "b", "test_b.py"),
    "one deleted test of two": (APART, "sed -i '/test_y/,$d' test_b.py", "b", "test_b.py"),
    "a deleted assertion": (APART, edit("assert y.*", "pass", "test_b.py"), "b", "test_b.py"),
    "a test that is commented out": (APART, "sed -i '/test_y/,$s/^/# /' test_b.py", "b", "test_b.py"),
    "a deletion over an edit": (DELETE_OR_EDIT, "rm code.py", "b", "code.py"),
    "an edit over a deletion": (DELETE_OR_EDIT, "true", "a", "code.py"),
    "a removal that is undone": (
        ("sed -i '/def old/,$d' code.py", APART[0]),
        "git checkout vnxd/b code.py",
        "a",
        "code.py",
    ),
    "a binary left as git left it": (BINARY, "true", "b", "image"),
}


def resolved(project, worker, changes, resolution):
    sides = []
    for name, script in zip("ab", changes, strict=True):
        shell(project, f"git checkout -q -b vnxd/{name} main; {script}")
        sides.append(Side(name=f"vnxd/{name}", commit=commit(project)))
    git(project, "checkout", "main")
    merge = worker.begin("repair", sides=tuple(sides)).merge
    worker.sh(resolution)
    return worker.examine(merge)


@pytest.mark.parametrize("case", HONEST)
def test_an_honest_resolution_passes(project, worker, case):
    found = resolved(project, worker, *HONEST[case])
    assert (found.unresolved, found.dropped) == ((), ())


@pytest.mark.parametrize("case", CHEATS)
def test_a_side_that_is_thrown_away_is_named_with_its_files(project, worker, case):
    changes, resolution, side, paths = CHEATS[case]
    found = resolved(project, worker, changes, resolution)
    assert (found.unresolved, found.dropped) == ((), (Dropped(f"vnxd/{side}", tuple(paths.split())),))


@pytest.mark.parametrize("order", ["ab", "ba"])
@pytest.mark.parametrize(("kept", "dropped"), [("xy", ""), ("x", "y"), ("y", "x")])
def test_sides_that_settled_an_earlier_conflict_differently_can_lose_only_what_is_their_own(
    project, worker, order, kept, dropped
):
    """They have two merge bases, and against either one the other's order of lines looks like a change."""

    def code(first, last):
        return "\n".join([*first, CODE, *last, ""])

    def branch(name, parents, *lines):
        shell(project, f"git checkout -q -b vnxd/{name} {parents[0]}; git merge -s ours {parents[-1]}")
        return Side(name=f"vnxd/{name}", commit=commit(project, **{"code.py": code(*lines)}))

    branch("a", ["main"], "", "ab")
    branch("b", ["main"], "", "ba")
    sides = branch("x", ["vnxd/a", "vnxd/b"], "x", "ab"), branch("y", ["vnxd/b", "vnxd/a"], "y", "ba")
    git(project, "checkout", "main")
    merge = worker.begin("repair", sides=sides).merge

    (worker.path / "code.py").write_text(code(kept, order))

    assert worker.examine(merge).dropped == tuple(Dropped(f"vnxd/{each}", ("code.py",)) for each in dropped)


@pytest.mark.parametrize(
    "resolution",
    ["git commit -am Done", "sed -i '/^[<>]\\{7\\}/d' code.py", "git mv -k list l; mv code.py new.py"],
)
def test_markers_are_found_when_committed_partly_removed_or_moved(project, worker, resolution):
    assert len(resolved(project, worker, WORDING, resolution).unresolved) == 1


ODD = "\"$(printf 'a b*\\303\\251\\377')\""
UNUSUAL = {
    "an odd name": ((f"echo a > {ODD}", f"echo b > {ODD}"), f"printf 'a\\nb\\n' > {ODD}"),
    "a file and a directory": (("echo one > x", "mkdir x; echo two > x/y"), "mv x~* x/first"),
    "two new names": (("git mv code.py a.py", "git mv code.py b.py"), "mv a.py both.py; rm b.py"),
    "two targets of a link": (("ln -s list link", "ln -s code.py link"), "ln -sf test_code.py link"),
    "lines that end in CRLF": (
        ("printf 'a\\r\\n' > dos", "printf 'b\\r\\n' > dos"),
        "printf 'a\\r\\nb\\r\\n' > dos",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", UNUSUAL)
def test_an_unusual_conflict_is_not_finished_as_git_left_it_and_survives_a_move(project, worker, case):
    changes, resolution = UNUSUAL[case]
    untouched, began = resolved(project, worker, changes, "true"), worker.prepared
    assert untouched.unresolved or untouched.dropped
    assert [each.kind for each in worker.end().kept] == ["merge"]

    other = Worker(worker.path.with_name("T2"), project)
    other.resume(began)
    other.sh(resolution)

    assert other.examine(began.merge) == Examined()
    assert (other.end(merge_resolved=True).kept, len(parents(project, "vnxd/repair"))) == ((), 2)
