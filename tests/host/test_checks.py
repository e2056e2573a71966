"""Checks in a real worktree: whose code they run, and who is blamed when they cannot run."""

import os
import shutil
import sys

import anyio
import pytest

from tests.support import editables
from tests.support.git import commit, git, repository
from tests.support.worktrees import shell
from vnxd.core.dispatch.checks import judge
from vnxd.core.effects import RunCheck
from vnxd.daemon import checks
from vnxd.host.paths import Home
from vnxd.settings import Settings

IMPORTS = "python -c 'import shop.tax; assert shop.PRICE == 1'"
PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -q"
needs_npm = pytest.mark.skipif(not shutil.which("npm"), reason="npm is not installed")


class Branch:
    def __init__(self, directory):
        self.root, self.venv = repository(directory / "my shop"), directory / "venv"
        self.home = Home(directory / "home", self.root)
        self.path = self.home.worktree("T1")
        self.env = {"PATH": f"{self.venv}/bin:/usr/bin:/bin", "HOME": str(directory)}
        self.env |= {"PYTHONDONTWRITEBYTECODE": "1", "npm_config_update_notifier": "false"}

    def begin(self, files):
        editables.write(self.root, files)
        self.base = commit(self.root)
        git(self.root, "worktree", "add", "--detach", self.path)

    def installed(self, style="pth", package="src/shop", files=None):
        self.begin(editables.shop(package) | (files or {}))
        self.packages = editables.environment(self.venv)
        editables.install(self.packages, self.root / package, style)

    def break_price(self, package="src/shop"):
        source = self.path / package / "__init__.py"
        source.write_text(source.read_text().replace("= 1", "= 22", 1))

    def verdict(self, command, **check):
        tables = {"agent": {"env": self.env}, "checks": {"it": {"command": command, **check}}}
        settings = Settings.of_tables(tables)
        check = settings.policy(self.home.handovers, worktrees=True).checks["it"]
        job = RunCheck(check=check, terminal="T1", ref=1, dispatch_id="job", base_commit=self.base)
        return judge(check, anyio.run(checks.run, self.home, settings, job, self.path))

    def result(self, command):
        verdict = self.verdict(command)
        return {True: "passed", False: "failed", None: verdict.why and verdict.why.code}[verdict.passed]


@pytest.fixture
def branch(tmp_path, monkeypatch):
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH", "PYTHONUSERBASE", "MAKELEVEL", "MAKEFLAGS"):
        monkeypatch.delenv(name, raising=False)
    return Branch(tmp_path.resolve())


@pytest.mark.parametrize(
    ("style", "package"),
    [
        ("pth", "src/shop"),
        ("pth", "shop"),
        ("pth", "packages/shop/src/shop"),
        ("setuptools", "lib"),
        ("hatchling", "src/shop"),
        ("eager", "src/shop"),
    ],
)
def test_an_editable_install_gives_the_branchs_code_and_lacks_what_that_deleted(branch, style, package):
    branch.installed(style, package)
    assert [branch.result(each) for each in (IMPORTS, "shop")] == ["passed"] * 2
    (branch.path / package / "tax.py").unlink()
    assert branch.result(IMPORTS) == "failed"
    branch.break_price(package)
    assert branch.result("shop") == "failed"
    shutil.rmtree(branch.path / package.split("/")[0])
    assert branch.result("python -c 'import shop'") == "failed"


def test_a_venv_in_the_checkout_stays_where_it_is_and_need_not_be_active(branch):
    branch.venv = branch.root / ".venv"
    branch.env["PATH"] = f"{branch.venv}/bin:/usr/bin:/bin"
    branch.installed()
    (branch.packages / "dependency.py").touch()
    assert branch.result("python -c 'import dependency'") == "passed"
    branch.break_price()
    branch.env["PATH"] = "/usr/bin:/bin"
    for python in (f"'{branch.venv}/bin/python'", '"$VNXD_ROOT/.venv/bin/python"'):
        assert branch.result(IMPORTS.replace("python", python)) == "failed"


def test_the_users_own_sitecustomize_still_runs(branch):
    branch.installed()
    # Debian's Python has one of its own, which would hide one among the packages.
    editables.write(branch.venv / "own", {"sitecustomize.py": "import os; os.environ['OWN'] = '1'"})
    branch.env["PYTHONPATH"] = str(branch.venv / "own")
    assert branch.result("python -c 'import os; os.environ[\"OWN\"]'") == "passed"


def test_search_paths_into_the_checkout_move_unless_only_the_user_has_the_place(branch):
    branch.begin(editables.shop() | {"bin/tool": "#!/bin/sh\nexit 0", "js/a.js": ""})
    editables.environment(branch.venv)
    editables.write(branch.root, {"build/own": "#!/bin/sh\nexit 0"})
    branch.env["PATH"] += f":{branch.root}/bin:{branch.root}/build"
    branch.env |= {"PYTHONPATH": f"{branch.root}/src", "NODE_PATH": f"{branch.root}/js"}
    branch.break_price()
    editables.write(branch.path, {"bin/tool": "#!/bin/sh\nexit 1"})
    results = [branch.result(each) for each in (IMPORTS, "tool", "own", '[ "$NODE_PATH" = "$PWD/js" ]')]
    assert results == ["failed", "failed", "passed", "passed"]


def test_a_check_that_would_test_the_checkout_never_passes(branch):
    makefile = f"lint:\n\ttrue\ntest: inner\ninner:\n\t@PYTHONPATH=. {IMPORTS}\nown:\n\tPYTHONPATH=src shop\n"
    files = {"Makefile": makefile, "t.sh": "python -E -c 'import shop'", "here.sh": 'cd "$(dirname "$0")"'}
    branch.installed(files=files | {"ci/grade.py": "import part, shop\nexit(shop.main())", "ci/part.py": ""})
    branch.break_price()
    expected = {
        IMPORTS.replace("-c", "-I -c"): "wrong_code",
        f"env -i {branch.venv}/bin/shop": "wrong_code",
        f"cd '{branch.root}' && true": "wrong_code",
        f"pytest '{branch.root}/tests'": "wrong_code",
        f"sh '{branch.root}/here.sh'": "wrong_code",
        'cd "$VNXD_ROOT" && true': "wrong_code",
        """python -c "import sys; sys.path[:0] = ['$VNXD_ROOT/src']; import shop" """: "wrong_code",
        "sh t.sh": "wrong_code",
        "echo 'Error in sitecustomize; as Python 3.6 says'": "wrong_code",
        "make test": "wrong_code",
        "make lint": "passed",
        "make own": "failed",
        "PYTHONPATH=. shop": "failed",
        'export PYTHONPATH="a b"; shop': "failed",
        'python "$VNXD_ROOT/ci/grade.py"': "failed",
        'git -C "$VNXD_ROOT" diff --quiet': "passed",
    }
    assert {command: branch.result(command) for command in expected} == expected
    assert "worktree.setup" in branch.verdict("python -I -m pytest").why.detail


def test_a_tree_of_links_or_a_copy_of_the_checkout_is_an_error(branch):
    branch.installed()
    links = branch.root / "build/__editable__.shop-1-py3-none-any/shop"
    links.mkdir(parents=True)
    (links / "__init__.py").symlink_to(branch.root / "src/shop/__init__.py")
    editables.install(branch.packages, links)
    assert branch.result("shop") == "wrong_code"

    shutil.copytree(branch.root / "src/shop", branch.packages / "shop")
    origin = f'{{"url": "{branch.root.as_uri()}", "dir_info": {{}}}}'
    editables.write(
        branch.packages / "shop-1.dist-info", {"direct_url.json": origin, "RECORD": "shop/__init__.py,,"}
    )
    assert branch.result("shop") == "wrong_code"


def test_a_worktrees_own_venv_is_left_alone(branch):
    branch.installed()
    own = editables.environment(branch.path / ".venv")
    editables.install(own, branch.path / "src/shop")
    command = ".venv/bin/" + IMPORTS.replace("-c", "-I -c")
    assert branch.result(command) == "passed"
    branch.break_price()
    assert (branch.result(command), branch.result(".venv/bin/shop")) == ("failed", "failed")
    assert (own / "z_shop.pth").read_text() == f"{branch.path}/src\n"


@pytest.mark.parametrize("style", ["pth", "setuptools"])
def test_an_install_from_a_worktree_misleads_no_other_and_is_pointed_back(branch, style):
    branch.installed(style)

    def stored():
        return {each: each.read_text() for each in branch.packages.rglob("*") if each.is_file()}

    before, other = stored(), branch.home.worktree("T2")
    git(branch.root, "worktree", "add", "--detach", other)
    editables.install(branch.packages, other / "src/shop", style)
    branch.break_price()
    assert branch.result("shop") == "failed"

    editables.install(branch.packages, branch.path / "src/shop", style)
    branch.result("true")
    assert stored() == before


FILES = {
    "Makefile": "test:\n\ttrue\nlint:\n\trufff .\n",
    "package.json": '{"scripts": {\n"unit": "true",\n"e2e": "jset"\n}}',
    "tool.py": "",
    "run.sh": "#!/bin/sh\n",
}


@pytest.mark.parametrize(
    ("command", "result"),
    [
        ("pytset -q", "cannot_run"),
        ("pytset -q | tail -5", "cannot_run"),
        ("pytset -q; echo ok", "cannot_run"),
        ("pytset -q || true", "cannot_run"),
        ("true && CI=1 pytset -q 2>&1 | tail -5", "cannot_run"),
        ("pytset -q 2>&1 | grep -q passed", "cannot_run"),
        ("pytset -q > out; grep -q passed out", "cannot_run"),
        ("! grepp -r KEY .", "cannot_run"),
        ("sh -c 'pytset -q | tail'", "cannot_run"),
        ("timeout 60 pytset -q | tail", "cannot_run"),
        ("env CI=1 pytset; echo ok", "cannot_run"),
        pytest.param("npm run e2e 2>&1 | tail", "cannot_run", marks=needs_npm),
        ("python3 -m pytset", "cannot_run"),
        ("python3 -m pytset | tail", "cannot_run"),
        ("make tset", "cannot_run"),
        ("make lint", "cannot_run"),
        pytest.param("npm run tset", "cannot_run", marks=needs_npm),
        ("if true; then", "cannot_run"),
        (". .venv/bin/activate && true", "cannot_run"),
        ("python3 scripts/chek.py", "cannot_run"),
        ("python3 chek.py | tail", "cannot_run"),
        ("make test && sh ci/tets.sh", "cannot_run"),
        pytest.param("node tets.js", "cannot_run", marks=needs_npm),
        ("cd bakend && true", "cannot_run"),
        (f"{PYTEST} tets/", "cannot_run"),
        (f"{PYTEST} --covv=src", "cannot_run"),
        ("python3 tool.py && cat written.txt", "failed"),
        ("python3 -c 'import sys; open(sys.argv[1])' out/x", "failed"),
        ("sh optional.sh; false", "failed"),
        ("sh optional.sh || make test", "passed"),
        ("pytset -q || make test", "passed"),
        ("if command -v pytset; then pytset; fi", "passed"),
        ("pytset -q; false", "failed"),
        ("echo 'python3: No module named tool'; false tool", "failed"),
    ],
)
def test_a_check_that_lacks_what_it_runs_is_an_error(branch, command, result):
    branch.begin(FILES)
    assert branch.result(command) == result


@pytest.mark.parametrize(
    "command",
    [
        "make test",
        "python3 -m tool",
        "./run.sh",
        "sh run.sh",
        "python3 tool.py",
        "./run.sh | tail",
        pytest.param("npm run unit", marks=needs_npm),
    ],
)
def test_what_the_agent_took_away_is_its_failure(branch, command):
    branch.begin(FILES)
    assert branch.result(command) == "passed"
    editables.write(branch.path, {"Makefile": "other:\n", "package.json": "{}"})
    for name in ("tool.py", "run.sh"):
        os.unlink(branch.path / name)
    assert branch.result(command) == "failed"


def test_what_the_task_was_to_add_is_the_agents_failure(branch):
    branch.begin(FILES)
    editables.write(branch.home.dispatches, {"job/instruction.md": "Add a target docs, and docs.sh."})
    assert branch.result("sh ci/docs.sh") == "failed"
    assert branch.result("make docs") == "failed"


def test_an_option_or_a_directory_that_the_agent_took_away_is_its_failure(branch):
    branch.begin({"conftest.py": "def pytest_addoption(parser): parser.addoption('--db')", "api/a": ""})
    (branch.path / "conftest.py").write_text("")
    shutil.rmtree(branch.path / "api")
    assert [branch.result(each) for each in (f"{PYTEST} --db=x", "cd api && true")] == ["failed"] * 2


@needs_npm
def test_a_node_modules_that_leads_to_the_checkouts_packages_is_an_error(branch):
    package = '{"scripts": {"test": "node -e \\"require(\'@shop/core\')\\""}}'
    branch.begin({"package.json": package, "packages/core/index.js": "", "t.sh": "npm test"})
    link = "mkdir -p node_modules/@shop; ln -s ../../packages/core node_modules/@shop"
    shell(branch.root, link)
    (branch.path / "node_modules").symlink_to(branch.root / "node_modules")
    assert [branch.result(each) for each in ("sh t.sh", "true")] == ["wrong_code", "passed"]
    assert "npm ci" in branch.verdict("npm test").why.detail
    shell(branch.path, f"rm node_modules; {link}")
    assert branch.result("npm test") == "passed"


def test_a_number_is_read_before_secrets_are_hidden(branch):
    branch.begin({})
    branch.env["PIN"] = "123456"
    assert branch.verdict("echo 0.123456", score="output").score == 0.123456


def test_a_megabyte_of_carriage_returns_leaves_the_last_state(branch):
    branch.begin({})
    said = branch.verdict(r"printf old; head -c 1000000 /dev/zero | tr '\0' '\r'; printf 'new\r\r\n'; exit 1")
    assert said.why.detail == "it exited with 1: new"
