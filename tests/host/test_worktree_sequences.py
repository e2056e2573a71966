"""Random dispatches on real git, with kills: each branch is exactly its agent's work, and none is lost."""

import contextlib
import itertools
import os
import random
import shutil

import pytest

from tests.support.git import commit, git, repository
from tests.support.worktrees import Worker, add_submodule, shell
from vnxd.core.effects import Prepared
from vnxd.host import files
from vnxd.host import git as vnxd_git
from vnxd.host.worktrees import saving

SEEDS = int(os.environ.get("WORKTREE_SEEDS", "4"))
DISPATCHES = 7
DIRECTORIES = ("", "", "src/", "cache/", "out/deep/")
PATTERNS = ("cache/", "out/", "*.env")


class Killed(BaseException):
    pass


class Kills:
    """Ends a step just before or after one of its git commands, moves or writes, and runs it again."""

    def __init__(self, dice, monkeypatch):
        self.dice, self.left = dice, -1
        for module, name in ((vnxd_git, "run"), (shutil, "move"), (shutil, "copy2"), (files, "write")):
            monkeypatch.setattr(module, name, self._deadly(getattr(module, name)))
        monkeypatch.setattr(saving, "STALE_LOCK_SECONDS", 0)

    def _deadly(self, function):
        def call(*arguments, **options):
            self._tick()
            result = function(*arguments, **options)
            self._tick()
            return result

        return call

    def _tick(self):
        self.left -= 1
        if self.left == 0:
            raise Killed

    def through(self, worker, step):
        """Run a step to its end, often after a first try that is killed at a random point.

        A first try that ends before that point is repeated too, as when its receipt was never written.
        """
        if self.dice.random() < 0.6:
            self.left = self.dice.randint(1, self.dice.choice((70, 140)))
            with contextlib.suppress(Killed):
                step()
            self.left = -1
            if (worker.path / ".git").exists() and self.dice.random() < 0.2:
                (worker.git_dir / "index.lock").touch()
        return step()


def is_ignored(path, tree):
    rules = tree.get(".gitignore", "").split()
    return any(path.endswith(".env") if rule == "*.env" else path.startswith(rule) for rule in rules)


def read_tree(directory, revision):
    """Return every file's text, with those of the submodule. `git grep` would miss an empty file."""
    lines = git(
        directory, "grep", "--no-recurse-submodules", "", revision, "--", ":!.gitmodules"
    ).splitlines()
    tree = {}
    for _, path, text in (line.split(":", 2) for line in lines):
        tree[path] = f"{tree[path]}\n{text}" if path in tree else text
    if (directory / "lib").exists():
        inner = read_tree(directory / "lib", git(directory, "rev-parse", f"{revision}:lib"))
        tree |= {f"lib/{path}": text for path, text in inner.items()}
    return tree


class Agent:
    """Acts at random in a worktree, and works out without git what its branch must then hold."""

    def __init__(self, worker, tree, dice, texts):
        self.worker, self.dice, self.texts = worker, dice, texts
        self.tracked, self.written = dict(tree), {}
        self.elsewhere = set()

    def write(self, path, text=None):
        (self.worker.path / path).parent.mkdir(parents=True, exist_ok=True)
        text = text or next(self.texts)
        (self.worker.path / path).write_text(f"{text}\n")
        (self.tracked if path in self.tracked else self.written)[path] = text

    def add(self):
        self.write(self.dice.choice(DIRECTORIES) + next(self.texts) + self.dice.choice(("", ".env")))

    def edit(self):
        self.write(self.dice.choice(sorted(self.tracked.keys() - {".gitignore"})))

    def delete(self):
        if found := sorted(self.tracked.keys() - {".gitignore", "code", "lib/code"}):
            (self.worker.path / (path := self.dice.choice(found))).unlink()
            del self.tracked[path]

    def ignore(self):
        self.write(".gitignore", "\n".join(["#", *self.dice.sample(PATTERNS, self.dice.randint(0, 3))]))

    def nest(self):
        self.write(f"{(name := next(self.texts))}/main")
        inside = self.dice.choice(("true", "git add -A; git commit -m Scaffold"))
        self.worker.sh(f"cd {name}; git init; {inside}")

    def edit_submodule(self):
        self.write(f"lib/{next(self.texts)}")
        self.worker.sh(self.dice.choice(("true", "cd lib; git add -A; git commit -m Edit")))

    def commit_all(self):
        self.worker.sh("git add -A --ignore-errors || true; git commit --allow-empty -m All")
        listed = git(self.worker.path, "ls-files").splitlines()
        self.tracked |= {path: self.written.pop(path) for path in listed if path in self.written}

    def hide_edit(self):
        self.write("code")
        self.worker.sh(f"git update-index {self.dice.choice(('--assume-unchanged', '--skip-worktree'))} code")

    def leave_work_elsewhere(self):
        """Leave an edit in a stash or on another branch. This needs a clean worktree, so it comes first."""
        self.elsewhere.add(text := next(self.texts))
        away = f"git checkout {self.dice.choice(('--detach', f'-b {text}'))}; git commit -m Away code"
        move = self.dice.choice(("git stash", f"{away}; git checkout -"))
        self.worker.sh(f"echo {text} > code; {move}")

    def stash_and_pop(self):
        self.worker.sh("git stash -u; git stash pop")

    def work(self):
        if self.dice.random() < 0.3:
            self.leave_work_elsewhere()
        self.write("code")
        if self.dice.random() < 0.3:
            self.stash_and_pop()
        moves = (*[self.add] * 4, *[self.ignore] * 2, self.edit, self.delete, self.nest, self.edit_submodule)
        for _ in range(self.dice.randint(2, 6)):
            self.dice.choice((*moves, self.commit_all, self.hide_edit))()
        rules = self.tracked | self.written
        return self.tracked | {
            path: text for path, text in self.written.items() if not is_ignored(path, rules)
        }


@pytest.mark.slow_cases("1", "2", "3")
@pytest.mark.parametrize("seed", range(SEEDS))
def test_each_branch_is_exactly_its_agents_work_and_nothing_written_is_gone(
    tmp_path, plain_git, monkeypatch, seed
):
    dice, texts = random.Random(seed), (f"t{number}" for number in itertools.count())
    project = repository(tmp_path / "project", code="0\n", **{".gitignore": "cache/\n"})
    add_submodule(project)
    workers = [Worker(tmp_path / "home/worktrees" / name, project) for name in ("T1", "T2")]
    workers[0].path.parent.mkdir(parents=True)
    workers[0].command("mkdir cache; echo dependency | tee cache/dependency set-up.env", setting_up=True)
    kills, expected, began, off_branch = Kills(dice, monkeypatch), {}, {}, set()
    elsewhere = {}

    for ref in range(DISPATCHES):
        worker, name, earlier = dice.choices(workers, (3, 1))[0], f"d{ref}", sorted(expected)
        if dice.random() < 0.3:
            commit(project / "lib", code=f"{next(texts)}\n")
            commit(project, **{".gitignore": f"{dice.choice(PATTERNS)}\n"})
        after, fields, tree = (), {"ref": ref}, read_tree(project, "main")
        if earlier and dice.random() < 0.4:
            after = (dice.choice(earlier),)
            tree = expected[after[0]]
            if dice.random() < 0.5:  # A retry.
                (name,), after = after, ()
                fields |= {"branch": began[name].branch, "base_commit": began[name].base_commit}
        began[name] = kills.through(worker, lambda: worker.begin(name, *after, **fields))  # noqa: B023
        assert isinstance(began[name], Prepared)
        assert began[name].rescued_branch is None

        agent = Agent(worker, tree, dice, texts)
        expected[name] = agent.work()
        elsewhere[name] = elsewhere.get(name, set()) | agent.elsewhere
        off_branch |= {text for path, text in agent.written.items() if path not in expected[name]}
        if dice.random() < 0.4:
            kills.through(worker, worker.before_command)
            worker.sh(f"echo check | tee code report{ref} lib/report{ref}")
            if dice.random() < 0.5:
                kills.through(worker, worker.after_command)
        kept = kills.through(worker, worker.end).kept
        named = (git(project, "show", f"{each.branch}:code") for each in kept if each.kind == "commits")
        assert set(named) == elsewhere[name]

        found = read_tree(project, began[name].branch)
        # A retry may stop ignoring what its own earlier try wrote.
        own = {path: text for path, text in found.items() if text in off_branch and "branch" in fields}
        assert found == expected[name] | own
        expected[name] = found
        if worker is workers[1] and dice.random() < 0.5:
            kills.through(worker, lambda: worker.remove(100 + ref))  # noqa: B023

    assert (workers[0].path / "cache/dependency").exists()
    assert {name: read_tree(project, f"vnxd/{name}") for name in expected} == expected
    lying = shell(tmp_path / "home", "grep -rhx --exclude-dir=.git 't[0-9]*' . || true").split()
    assert off_branch <= {*lying, *(text for tree in expected.values() for text in tree.values())}
    assert git(project, "status", "--short") == ""
