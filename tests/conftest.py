import os

import pytest
from hypothesis import HealthCheck, settings

from vnxd.host.paths import Home

pytest.register_assert_rewrite("tests.support")
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def scratch_user(tmp_path_factory, monkeypatch):
    """No test sees the real user's files or their vnxd and agent variables."""
    for name in list(os.environ):
        if name.startswith(
            ("VNXD_", "CLAUDE", "ANTHROPIC_", "CODEX_", "OPENAI_", "GEMINI_", "GOOGLE_", "XDG_", "GIT_")
        ):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("user")))


@pytest.fixture
def home(tmp_path):
    made = Home(tmp_path / "home", tmp_path / "project")
    made.root.mkdir()
    made.create()
    yield made
    if not made.sockets.is_relative_to(made.path):
        made.sockets.rmdir()


def pytest_addoption(parser):
    parser.addoption("--full-soak", action="store_true", help="10,000 dispatches and 100 kills")
    parser.addoption("--full-night", action="store_true", help="200 dispatches and 20 kills")
    parser.addoption("--night-seed", type=int, default=1, help="orders the night's backlog and kills")


def _is_slow_case(item):
    """Say whether `slow_cases` names it, or it is the Codex or Gemini case of an end-to-end test."""
    names = [name for mark in item.iter_markers("slow_cases") for name in mark.args]
    if item.path.parent.name == "e2e":
        names += ["codex", "gemini"]
    return hasattr(item, "callspec") and any(name in item.callspec.id for name in names)


@pytest.hookimpl(tryfirst=True)  # Before `-m` selects.
def pytest_collection_modifyitems(items):
    for item in filter(_is_slow_case, items):
        item.add_marker("slow")
    # A test that needs a timeout of its own is long, and would leave a core idle if it came last.
    items.sort(key=lambda item: not item.get_closest_marker("timeout"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Fail a test that skips in CI, where that would hide a missing install step."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"No test may skip in CI. {report.longrepr[2]}"
    return report
