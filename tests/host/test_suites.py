import json
import shutil

import pytest

from tests.support.git import git
from vnxd.host import suites

TEST = {"tests/test_a.py": ""}
PLACEHOLDER = 'echo "Error: no test specified" && exit 1'


def package(script, **more):
    return {"package.json": json.dumps({"scripts": {"test": script}, "devDependencies": {"a": "1"}} | more)}


def found(root, monkeypatch, contents, installed=()):
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    monkeypatch.setattr(shutil, "which", lambda name: f"/bin/{name}" if name in installed else None)
    for name, text in contents.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return [(each.command, each.setup) for each in suites.find(root)]


@pytest.mark.parametrize(
    ("contents", "installed", "command", "setup"),
    [
        (TEST, ["pytest"], "pytest -q", None),
        (TEST, ["pytest", "python3"], "python3 -m pytest -q", None),
        (TEST | {".venv/bin/pytest": ""}, [], '"$VNXD_ROOT/.venv/bin/python" -m pytest -q', None),
        (TEST | {"tox.ini": "[testenv]"}, ["tox"], "tox -e py", "tox -e py --notest"),
        (
            TEST | {"uv.lock": "", "pyproject.toml": '[dependency-groups]\nlint=["ruff"]\ntests=["pytest"]'},
            [],
            "uv run --no-sync pytest -q",
            "uv sync --frozen --group tests",
        ),
        (TEST | {"poetry.lock": ""}, [], "poetry run pytest -q", "poetry install --no-interaction"),
        (
            TEST
            | {"requirements.txt": "", "pyproject.toml": '[project.optional-dependencies]\nt=["pytest"]'},
            ["pytest"],
            ".venv/bin/python -m pytest -q",
            "python3 -m venv .venv && .venv/bin/pip install -q -r requirements.txt -e '.[t]' pytest",
        ),
        (package("jest") | {"package-lock.json": ""}, [], "npm test", "npm ci"),
        (package("echo go && jest"), [], "npm test", "npm install --no-package-lock"),
        (package("node --test", devDependencies={}), [], "npm test", None),
        (
            package("vitest") | {"pnpm-lock.yaml": ""},
            [],
            "CI=true pnpm test",
            "pnpm install --frozen-lockfile",
        ),
        (package("ava") | {"yarn.lock": "", ".yarnrc.yml": ""}, [], "yarn test", "yarn install --immutable"),
        (package("ava", packageManager="pnpm@9.1.0"), [], "pnpm test", "pnpm install"),
        (package("ava") | {"bun.lock": ""}, [], "bun run test", "bun install --frozen-lockfile"),
        ({"Cargo.toml": "[workspace]"}, [], "cargo test --workspace", "cargo fetch"),
        ({"go.mod": "", "Makefile": "test:"}, [], "go test ./...", "go mod download"),
        (package(PLACEHOLDER) | {"Makefile": "all check: a\n\tcc"}, [], "make check", None),
    ],
)
def test_each_kind_of_project_gives_its_commands(tmp_path, monkeypatch, contents, installed, command, setup):
    assert found(tmp_path, monkeypatch, contents, installed) == [(command, setup)]


@pytest.mark.parametrize(
    "contents",
    [
        {},
        package(PLACEHOLDER),
        package("exit 0"),
        package(7),
        {"package.json": "[1"},
        {"package.json": "[]"},
        {"pyproject.toml": "[project"},
        {"Makefile": ".PHONY: test\ntest := 1\nbuild:"},
    ],
)
def test_a_project_without_tests_has_no_suite(tmp_path, monkeypatch, contents):
    assert found(tmp_path, monkeypatch, contents) == []


def test_two_languages_give_two_suites_and_an_ignored_lock_file_is_not_relied_on(tmp_path, monkeypatch):
    git(tmp_path, "init")
    contents = package("jest") | {"go.mod": "", "package-lock.json": "", ".gitignore": "*-lock.json"}
    assert found(tmp_path, monkeypatch, contents) == [
        ("npm test", "npm install --no-package-lock"),
        ("go test ./...", "go mod download"),
    ]
