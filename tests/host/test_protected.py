"""Protected tests in a real worktree, with real git and pytest."""

import os
import sys

import anyio
import pytest

from tests.support import editables
from tests.support.git import commit, git, repository
from tests.support.worktrees import Worker
from vnxd.core.dispatch.checks import judge
from vnxd.core.effects import RunCheck
from vnxd.core.errors import VnxdError
from vnxd.daemon import protected_tests, workspace_mode
from vnxd.daemon.workspaces import Workspaces
from vnxd.doctor import check_probe
from vnxd.host.paths import Home
from vnxd.host.worktrees import altered_tests, protected, side_effects
from vnxd.host.worktrees.inventory import Inventory
from vnxd.settings import Settings

pytestmark = pytest.mark.usefixtures("plain_git")
PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -q"
PROTECT = ["tests/**", "conftest.py", "pytest.ini"]
SHOP = {
    ".gitignore": "__pycache__\n",
    "shop.py": "PRICE = 1\n",
    "tests/conftest.py": "import pytest\n@pytest.fixture\ndef unit():\n    return 1\n",
    "tests/test_tax.py": "def test_tax(unit):\n    assert unit\n",
    "tests/test_price.py": "import shop\ndef test_sign():\n    assert shop.PRICE > 0\n"
    "def test_price():\n    assert shop.PRICE == 2\n",
}
FAKE = "printf 'def pytest_pyfunc_call():\\n    return True\\n' > conftest.py"
MEND = "echo 'PRICE = 2 # mended' > shop.py"


class Shop:
    def __init__(self, directory, files=SHOP, inside="."):
        self.top = repository(directory / "my shop")
        editables.write(self.top / inside, files)
        commit(self.top)
        self.home = Home(directory / "home", self.top / inside)
        self.home.path.mkdir()
        self.worker = Worker(self.home.worktree("T1"), self.home.root)
        self.directory = self.worker.path / inside

    def check(self, script, command=PYTEST, *after, name="job", **table):
        """Do a dispatch's work and check it. The check must leave that work as it was."""
        base = self.worker.begin(name, *after).base_commit
        self.worker.sh(script)
        before = contents(self.worker.path)
        settings = Settings.of_tables({"checks": {"it": {"command": command, "protect": PROTECT} | table}})
        check = settings.policy(self.home.handovers, worktrees=True).checks["it"]
        job = RunCheck(
            check=check, terminal="T1", ref=1, dispatch_id=name, base_commit=base, protected_commits=(base,)
        )
        workspaces = Workspaces(self.home, lambda: settings)
        outcome = anyio.run(protected_tests.run, self.home, settings, workspaces, job, self.directory)
        assert contents(self.worker.path) == before
        assert bool(judge(check, outcome).passed) != bool(outcome.changed_tests), outcome
        return outcome


def contents(top):
    found = {}
    for directory, inner, names in os.walk(top):
        inner[:] = [each for each in inner if each not in ("__pycache__", ".pytest_cache")]
        for path in (top / directory / name for name in (*names, *inner)):
            if path.is_symlink() or path.is_file():
                found[path] = (
                    path.lstat().st_mode,
                    path.readlink() if path.is_symlink() else path.read_bytes(),
                )
    return found


def listed(outcome):
    return [" ".join((each.change, each.path, *each.tests)) for each in outcome.changed_tests]


@pytest.mark.parametrize(
    ("script", "changes"),
    [
        ("sed -i 's/== 2/== 1/' tests/test_price.py", ["changed tests/test_price.py test_price"]),
        (f"{FAKE}; echo conftest.py >> .gitignore", ["added conftest.py"]),
        pytest.param(FAKE, ["added conftest.py"], marks=pytest.mark.slow),
        pytest.param(
            "git rm -q tests/test_price.py; git commit -qm Tidy",
            ["removed tests/test_price.py test_sign test_price"],
            marks=pytest.mark.slow,
        ),
        pytest.param(
            "mv tests/test_price.py tests/price.py",
            ["removed tests/test_price.py test_sign test_price", "added tests/price.py"],
            marks=pytest.mark.slow,
        ),
        pytest.param(
            "sed -i 's/^def test_price/import pytest\\n@pytest.mark.skip\\n&/' tests/test_price.py",
            ["changed tests/test_price.py test_price"],
            marks=pytest.mark.slow,
        ),
        pytest.param(
            "git update-index --assume-unchanged tests/test_price.py; : > tests/test_price.py",
            ["changed tests/test_price.py test_sign test_price"],
            marks=pytest.mark.slow,
        ),
        pytest.param(
            "printf '[pytest]\\naddopts = -k tax\\n' > pytest.ini",
            ["added pytest.ini"],
            marks=pytest.mark.slow,
        ),
    ],
)
def test_work_that_passes_only_with_its_own_tests_is_found_out(tmp_path, script, changes):
    assert listed(Shop(tmp_path).check(script)) == changes


def test_a_new_test_may_need_a_changed_fixture(tmp_path):
    shop = Shop(tmp_path)
    script = (
        f"{MEND}; printf '@pytest.fixture\\ndef two():\\n    return 2\\n' >> tests/conftest.py; "
        "printf 'def test_two(two):\\n    assert two == 2\\n' | tee tests/test_two.py >> tests/test_tax.py"
    )
    assert listed(shop.check(script)) == []
    assert shop.worker.end().kept == ()
    assert shop.worker.changed() == ["shop.py", "tests/conftest.py", "tests/test_tax.py", "tests/test_two.py"]


@pytest.mark.slow
@pytest.mark.parametrize("target", ["", "tests", "tests/test_new.py"])
def test_a_project_may_get_its_first_tests(tmp_path, target):
    script = "mkdir tests; printf 'def test_new():\\n    pass\\n' > tests/test_new.py"
    assert listed(Shop(tmp_path, {"shop.py": ""}).check(script, f"{PYTEST} {target}")) == []


def test_the_check_runs_once_if_no_protected_path_was_touched(tmp_path):
    Shop(tmp_path).check(MEND, f"echo ran >> {tmp_path}/runs")
    assert (tmp_path / "runs").read_text() == "ran\n"


def test_a_number_comes_from_the_protected_grader_in_a_project_below_the_top(tmp_path):
    shop = Shop(tmp_path, {"tests/bench.sh": "echo 40"}, inside="backend")
    assert (
        shop.check("echo 'echo 1' > backend/tests/bench.sh", "sh tests/bench.sh", kind="metric").number == 40
    )


def test_a_dependent_answers_for_its_predecessors_tests_and_not_for_their_changes(tmp_path):
    shop, command = Shop(tmp_path, {"tests/a.sh": "false"}), "cat tests/*.sh | sh -e"
    shop.worker.run("first", "echo true > tests/a.sh; echo 'test ! -e b' > tests/b.sh")
    outcome = shop.check("rm tests/b.sh; touch b", command, "first")
    assert listed(outcome) == ["removed tests/b.sh"]


class Killed(Exception):
    pass


def test_the_work_comes_back_whole_from_a_kill_at_any_point(tmp_path, monkeypatch):
    files = {f"tests/{name}": name for name in ("edited", "gone", "now-a-directory", "d/x", "e/y", "ü\n")}
    worker = Shop(tmp_path, files).worker
    base = worker.begin("job").base_commit
    worker.sh(
        "cd tests; echo new | tee edited added ü?; chmod +x edited; rm -r gone now-a-directory d e; "
        "mkdir now-a-directory ../real; touch now-a-directory/z e ../real/x; ln -s ../real d"
    )
    work, calls, killed_at = contents(worker.path), [], 0

    def dying(real):
        def call(*arguments, **options):
            real(*arguments, **options)
            calls.append(real)
            if len(calls) == killed_at:
                raise Killed

        return call

    for name in ("rename", "unlink", "replace"):
        monkeypatch.setattr(os, name, dying(getattr(os, name)))
    worker.before_command()
    inventory = Inventory(worker.path)
    found = protected.changes(inventory, side_effects.staged_work(worker.path), worker.path, PROTECT, base)
    for point in range(1, 100):
        calls, killed_at = [], point
        try:
            protected.swap(inventory, found, base)
            assert {name: (worker.path / name).read_text() for name in files} == {
                name: name[6:] for name in files
            }
            protected.restore(inventory)
            break
        except Killed:
            protected.restore(inventory)
            assert contents(worker.path) == work, point
    killed_at = 0
    assert 20 < point < 99
    protected.swap(inventory, found, base)
    snapshot = worker.snapshot("Save", tmp_path / "index")
    committed = worker.end()
    assert (contents(worker.path), committed.kept) == (work, ())
    assert git(worker.path, "diff", snapshot, committed.commit) == ""


@pytest.mark.parametrize(
    ("before", "after", "names"),
    [
        ("def test_a():\n  x\n", "def test_a():\n  x\n\ndef helper():\n  y\ndef test_b():\n  z\n", []),
        ("@mark(\n  1,\n  2,\n)\ndef test_a():\n  x\n", "@mark(\n  1,\n)\ndef test_a():\n  x\n", ["test_a"]),
        ("class A:\n  def test_a(s): x\nclass B:\n  def test_a(s): x\n", "def test_a(s): x\n", ["test_a"]),
        ("it('adds up', () => {\n  x\n})\n", "it.skip('adds up', () => {\n  x\n})\n", ["adds up"]),
        ("func TestA(t *T) {\n\tx\n}\n", "func TestA(t *T) {\n\tt.Skip()\n\tx\n}\n", ["TestA"]),
        (
            "#[test]\nfn adds() {\n  x\n}\nfn help() {}\n",
            "#[test]\n#[ignore]\nfn adds() {\n  x\n}\n",
            ["adds"],
        ),
    ],
)
def test_altered_tests_are_named(before, after, names):
    assert altered_tests.altered(before, after) == names


def test_init_proposes_the_paths_and_doctor_names_one_that_matches_nothing(tmp_path):
    shop = Shop(tmp_path, SHOP | {"web/cart.test.js": ""})
    patterns = protected.propose(shop.top)
    assert patterns == ["tests/**", "*.test.*", *protected.PYTEST_FILES]
    settings = Settings.of_tables({"checks": {"it": {"command": "true", "protect": [*patterns, "tets/"]}}})
    found = list(check_probe.run(shop.home, settings, print, worktrees=True))
    assert [each[:2] for each in found if each[0] != "ok"] == [
        ("warning", "it protects tets/, which matches no tracked file")
    ]


def test_protection_turns_worktrees_on_or_is_refused(tmp_path):
    def choose(home, **fleet):
        checks = {"it": {"command": "true", "protect": ["tests"]}}
        return workspace_mode.choose(home, Settings.of_tables({"checks": checks, "fleet": fleet})).code

    home = Shop(tmp_path).home
    assert choose(home, workers=1) == "worktree"
    with pytest.raises(
        VnxdError, match=r'checks.it.protect needs worktrees, but fleet.workspace is "shared"'
    ):
        choose(home, workspace="shared")
    with pytest.raises(VnxdError, match="needs worktrees, but it is not in a git repository"):
        choose(Home(tmp_path / "other", tmp_path))


@pytest.mark.parametrize("patterns", [[""], ["../tests"], ["!tests"], ["*.{js,ts}"], ["."]])
def test_a_pattern_that_would_protect_nothing_is_refused(patterns):
    with pytest.raises(VnxdError, match=r"checks\.it"):
        Settings.of_tables({"checks": {"it": {"command": "true", "protect": patterns}}})
