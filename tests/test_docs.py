"""The manual says only what the product does."""

import re
import shlex
import subprocess
import tomllib

import click
import pytest

from scripts import diagrams
from tests.support.project import REPOSITORY
from vnxd.cli.group import cli
from vnxd.core import receipts
from vnxd.queue import fields
from vnxd.settings import Settings

PAGES = {
    path: path.read_text()
    for path in (REPOSITORY / "README.md", REPOSITORY / "ledger/README.md", *REPOSITORY.glob("docs/*.md"))
}
everywhere = pytest.mark.parametrize(
    "page", sorted(PAGES), ids=lambda path: str(path.relative_to(REPOSITORY))
)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.M | re.S)


@everywhere
def test_links_lead_somewhere_and_settings_load(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        path = (page.parent / target).resolve() if target else page
        assert path.exists()
        headings = re.findall(r"^#+ (.*)", PAGES[path], re.M) if anchor else []
        assert not anchor or anchor in [
            re.sub(r"[^\w-]", "", each.lower().replace(" ", "-")) for each in headings
        ]
    for block in blocks(page, "toml"):
        assert Settings.of_tables(tomllib.loads(block)) != Settings()


def test_every_command_and_flag_that_is_shown_exists():
    shown = re.findall(
        r"(?:^|`|&& )vnxd ([a-z][^`#&\n]*)",
        "\n".join(
            [
                *re.findall(r"`vnxd [^`]*`", "".join(PAGES.values())),
                *(each for page in PAGES for each in blocks(page, "sh")),
            ]
        ),
        re.M,
    )
    assert len(shown) > 50
    for words in map(shlex.split, shown):
        command = cli
        while isinstance(command, click.Group) and words:
            command = command.get_command(click.Context(command), words.pop(0))
        flags = {flag for parameter in command.params for flag in parameter.opts}
        assert {word for word in words if word.startswith("-")} <= flags


def test_every_command_field_and_event_is_described():
    commands, dispatches = (PAGES[REPOSITORY / f"docs/{name}.md"] for name in ("commands", "dispatches"))
    assert [name for name in cli.list_commands(None) if f"`{name}" not in commands] == []
    assert [name for name in fields.KNOWN if f"`{name}`" not in dispatches] == []
    events = set()
    for clause in re.split(r"[;|]", PAGES[REPOSITORY / "ledger/README.md"]):
        names = re.findall(r"`(\w+)`", clause)
        events |= {names[0] + name for name in names[1:]} if names and names[0].endswith("_") else set(names)
    assert receipts.TYPES.keys() - events == set()


def test_the_jq_recipes_find_something_in_the_golden_home(tmp_path):
    (tmp_path / ".vnxd").symlink_to(REPOSITORY / "ledger/v1/home")
    [block] = blocks(REPOSITORY / "ledger/README.md", "sh")
    for recipe in block.split("\n\n"):
        done = subprocess.run(recipe, shell=True, cwd=tmp_path, capture_output=True, text=True, check=True)
        assert done.stdout.strip() not in ("", "null", "0")


def test_the_diagrams_are_those_of_the_tables():
    page = PAGES[REPOSITORY / "docs/architecture.md"]
    assert "queued -->|assigned| delivering" in page
    assert diagrams.redrawn(page.replace("|assigned|", "|stale|")) == page, "run `make diagrams`"


def test_the_files_that_the_architecture_names_exist():
    named = re.findall(r"`([\w/]+(?:\.py|\.sh|/))`", PAGES[REPOSITORY / "docs/architecture.md"])
    assert len(named) > 50
    tops = [REPOSITORY / top for top in ("vnxd", "tests", "docs", "ledger")]
    paths = [f"{path}{'/' * path.is_dir()}" for top in tops for path in (top, *top.rglob("*"))]
    assert [name for name in named if not any(path.endswith(f"/{name}") for path in paths)] == []


def test_the_readme_lists_every_page():
    table = PAGES[REPOSITORY / "README.md"].partition("## Documentation")[2]
    assert [page.name for page in REPOSITORY.glob("docs/*.md") if f"(docs/{page.name})" not in table] == []
