import os

import pytest

from tests.support.git import repository
from tests.support.worktrees import Worker


@pytest.fixture
def plain_git(tmp_path, monkeypatch):
    """Git without the machine's own settings, such as its filters and ignore rules."""
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))


@pytest.fixture
def project(tmp_path, plain_git):
    return repository(tmp_path / "project", code="one\n")


@pytest.fixture
def worker(project, tmp_path):
    return Worker(tmp_path / "worktrees/T1", project)


@pytest.fixture
def other(project, tmp_path):
    return Worker(tmp_path / "worktrees/T2", project)
