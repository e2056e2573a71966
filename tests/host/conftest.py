import os

import pytest


@pytest.fixture
def plain_git(tmp_path, monkeypatch):
    """Git without the machine's own settings, such as its filters and ignore rules."""
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
