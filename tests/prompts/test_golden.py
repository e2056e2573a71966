"""What agents are told changes only on purpose."""

import shutil

import jinja2
from structlog.testing import capture_logs

from tests.prompts import golden
from vnxd.core.model.terminal import Purpose
from vnxd.prompts.library import SHIPPED

HINT = "if that is meant, run `.venv/bin/python -m tests.prompts.golden` and review the diff"


def test_every_prompt_and_hook_reply_is_as_stored(tmp_path):
    rendered = golden.render(tmp_path)
    assert sorted(rendered) == sorted(path.name for path in golden.DIRECTORY.iterdir()), HINT
    for name, text in rendered.items():
        assert text == (golden.DIRECTORY / name).read_text(), f"{name} has changed; {HINT}"


def test_every_template_and_purpose_has_an_example(tmp_path, monkeypatch):
    loaded, load = set(), jinja2.FileSystemLoader.get_source
    monkeypatch.setattr(
        jinja2.FileSystemLoader, "get_source", lambda *call: loaded.add(call[-1]) or load(*call)
    )
    golden.render(tmp_path)
    assert loaded == {path.name for path in SHIPPED.iterdir()}
    assert {purpose for purpose, _ in golden.Examples(tmp_path).prompts().values()} == set(Purpose)


def test_a_users_copies_of_the_first_releases_templates_still_render(tmp_path):
    shipped = golden.render(tmp_path / "shipped")
    shutil.copytree(golden.DIRECTORY.with_name("released"), tmp_path / "copied/home/prompts")
    with capture_logs() as complaints:
        copied = golden.render(tmp_path / "copied")
    assert complaints == []
    assert copied["result.txt"] != shipped["result.txt"]
