import re
import tomllib

import pytest
from click.testing import CliRunner

from vnxd import settings
from vnxd.cli.group import cli
from vnxd.core.errors import VnxdError
from vnxd.host import shipped
from vnxd.queue import formats
from vnxd.settings import Settings


@pytest.fixture
def load(tmp_path):
    def load_text(text, encoding="utf-8"):
        (tmp_path / "vnxd.toml").write_bytes(text.encode(encoding))
        return settings.load(tmp_path / "vnxd.toml")

    return load_text


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("[rotation]\nrotate_pc = 1", "rotation: unknown key `rotate_pc`; did you mean `rotate_pct`?"),
        ("[rotaton]", "did you mean `rotation`?"),
        ("workers = 2", "did you mean `workers` under [fleet]?"),
        ("[terminals.T2.agent]\nmodle = 'x'", "did you mean `model`?"),
        ("[check.tests]", "did you mean `checks`?"),
        ("[terminals.T2]\nmodel = 'x'", "under [terminals.<name>.agent]?"),
        ("[dispatch]\nterminal = 'T9'", "the fleet has no T9"),
        ("[terminals.two]", "not a terminal"),
        ("[rotation]\ncooldown = 'soon'", "rotation.cooldown: 'soon' is not a duration"),
        ("[rotation]\nrotate_pct = 0.65", "rotation.rotate_pct: it should be greater than or equal to 1"),
        ("[rotation]\nrotate_pct = 80\nhard_pct = 70", "rotate_pct (80) is above hard_pct (70)"),
        (
            "[rotation]\nrotate_pct = 70\n[terminals.T1.rotation]\nhard_pct = 60",
            "terminals.T1.rotation: rotate_pct (70)",
        ),
        ("[terminals.T1.rotation]\ncooldown = 5", "fleet-wide"),
        ("[fleet]\nworkers = 0\norchestrator = false", "the fleet is empty"),
        ("fleet = 3", "must be a table"),
        ("[fleet", "as TOML"),
    ],
)
def test_a_mistake_is_named_with_its_fix(load, text, says):
    with pytest.raises(VnxdError, match=re.escape(says)):
        load(text)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_from_windows_reads_the_same(load, encoding):
    assert load("# café\r\n[Fleet]\r\nWorkers = 2\r\n", encoding).fleet.workers == 2


def test_a_file_copied_from_a_web_page_reads_the_same(load):
    assert load("```toml\n[fleet]\nworkers\xa0=\xa02\n```").fleet.workers == 2


def test_variables_lie_over_the_file(load, monkeypatch):
    monkeypatch.setenv("VNXD_ROTATION__ROTATE_PCT", "60")
    monkeypatch.setenv("VNXD_AGENT__ARGS", "--effort 'very low'")
    monkeypatch.setenv("VNXD_AGENT__ENV__MY_KEY", "k")
    monkeypatch.setenv("VNXD_TERMINALS__T2__AGENT__MODEL", "small")
    loaded = load(
        "[rotation]\nrotate_pct = 70\ncooldown = '1m'\n[terminals.T2.agent]\npermission_mode = 'plan'"
    )
    agent = loaded.of("T2").agent
    assert (loaded.rotation.rotate_pct, loaded.rotation.cooldown) == (60, 60)
    assert (agent.args, agent.env, agent.model, agent.permission_mode) == (
        ["--effort", "very low"],
        {"MY_KEY": "k"},
        "small",
        "plan",
    )
    monkeypatch.setenv("VNXD_ROTATON__MODE", "off")
    with pytest.raises(VnxdError, match="did you mean `rotation`"):
        load("")


def test_another_provider_starts_from_its_own_command_arguments_and_model(load):
    loaded = load(
        "[agent]\nmodel = 'big'\nargs = ['-x']\ncontext_window = 9000\n"
        "[terminals.t2.agent]\nprovider = 'demo'"
    )
    assert (loaded.of("T1").agent.model, loaded.of("T1").agent.args) == ("big", ["-x"])
    assert (
        loaded.of("T2").agent.model,
        loaded.of("T2").agent.args,
        loaded.of("T2").agent.context_window,
    ) == (None, [], 9000)


def test_t0_has_limits_of_its_own(tmp_path):
    rotation = Settings().policy(tmp_path).of("T0").rotation
    assert (rotation.warn_tokens, rotation.rotate_tokens, rotation.max_age_seconds) == (
        400_000,
        500_000,
        None,
    )


def test_the_values_of_agent_env_are_never_shown(load):
    loaded = load("[agent]\nenv = {KEY = 'hunter2-secret'}")
    assert "hunter2" not in repr(loaded) + loaded.model_dump_json()
    with pytest.raises(VnxdError) as error:
        load("[agent]\nenv = {KEY = ['hunter2-secret']}")
    assert "hunter2" not in str(error.value)


def test_the_shipped_file_shows_every_setting_at_its_default(load):
    text = shipped.path("config/vnxd.toml").read_text()
    assert load(text).model_dump() == Settings().model_dump()
    assert load(re.sub(r"(?m)^# (\w+ = )", r"\1", text)).model_dump() == Settings().model_dump()
    shown = tomllib.loads(re.sub(r"(?m)^#+ (\w+ = |\[)", r"\1", text))
    for table, defaults in Settings().model_dump().items():
        assert all(key in shown[table] or f"`{key}`" in text for key in defaults)
    assert load(re.sub(r"(?m)^#+ (\w+ = |\[)", r"\1", text)).terminals


def test_the_shipped_dispatches_parse():
    examples = sorted(shipped.path("config/dispatches").iterdir())
    assert len([formats.parse(path.name, path.read_bytes()) for path in examples]) >= 2


def test_what_config_prints_reads_back_as_the_same_settings(load, home, tmp_path):
    given = load(
        '[agent]\nargs = ["🙂", "a\\\\b"]\n[terminals.T1.agent]\nmodel = "opus"\n'
        '[prices."m.1"]\ninput = 1\noutput = 2'
    )
    command = ["config", "--home", str(home.path), "--config", str(tmp_path / "vnxd.toml")]
    printed = CliRunner().invoke(cli, command, catch_exceptions=False).stdout
    assert load(printed).model_dump() == given.model_dump()
