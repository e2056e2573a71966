"""How the user's own flags and settings meet those that vnxd adds."""

import fnmatch
import json
import re

import pytest

from tests.prompts import golden
from vnxd import agents
from vnxd.agents.base import LaunchSpec
from vnxd.agents.claude import launch as claude
from vnxd.agents.codex import launch as codex
from vnxd.agents.gemini import launch as gemini
from vnxd.core.errors import VnxdError
from vnxd.settings import Settings


@pytest.fixture
def spec(home, tmp_path):
    def make(environment=(), **agent):
        settings = Settings(agent={"command": "true"} | agent).agent
        return LaunchSpec(home, "T1", home.root, settings, {"HOME": str(tmp_path), **dict(environment)})

    return make


@pytest.mark.parametrize(
    "given",
    [
        {"permissions": {"deny": "Bash"}},
        {"sandbox": True},
        {"sandbox": {"filesystem": {"allowWrite": "/srv"}}},
    ],
)
def test_claudes_settings_of_the_wrong_shape_are_refused(spec, given):
    with pytest.raises(VnxdError, match="correct that value"):
        agents.get("claude").check(spec(args=["--settings", json.dumps(given)]))


def test_claude_may_read_each_file_of_a_dispatch_that_a_prompt_names(tmp_path):
    prompts = "".join(golden.render(tmp_path).values())
    named = set(re.findall(r"/home/dispatches/[^/]+/([\w.-]+\.md)", prompts))
    assert {"task.md", "notes.md"} <= named
    assert {name for each in claude._NAMED_IN_PROMPTS for name in fnmatch.filter(named, each)} == named


@pytest.mark.parametrize(("mode", "confined"), [(None, False), ("never", False), ("workspace-write", True)])
def test_codexs_sandbox_flag_prevails_over_its_setting(spec, tmp_path, mode, confined):
    golden.write(tmp_path / ".codex/config.toml", 'sandbox_mode = "danger-full-access"')
    assert codex.has_sandbox(spec(provider="codex", permission_mode=mode)) is confined


def test_a_directory_added_to_a_headless_codex_joins_the_writable_ones(spec):
    roots = "sandbox_workspace_write.writable_roots"
    given = spec(provider="codex", args=["-c", f'{roots}=["/cache"]', "--add-dir", "/data"])
    assert list(codex._for_server(given))[-1] == f'{roots}=["/cache","/data"]'


def test_geminis_project_settings_count_if_a_trust_file_elsewhere_trusts_it(spec, home, tmp_path):
    golden.write(home.root / ".gemini/settings.json", '{"mine": 1}')
    trust = golden.write(tmp_path / "trust.json", json.dumps({str(home.root): "TRUST_FOLDER"}))
    assert gemini.own_settings(spec()) == [{}]
    assert gemini.own_settings(spec({"GEMINI_CLI_TRUSTED_FOLDERS_PATH": str(trust)})) == [{"mine": 1}, {}]
