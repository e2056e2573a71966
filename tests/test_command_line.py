"""Help and completion."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest
from click.shell_completion import ShellComplete
from click.testing import CliRunner

from tests.support.scenario import Scenario
from tests.support.work import Work
from vnxd.cli.group import cli
from vnxd.core.errors import VnxdError


def commands(command=cli, path=()):
    yield path
    for name in command.list_commands(None) if isinstance(command, click.Group) else ():
        yield from commands(command.get_command(click.Context(command), name), (*path, name))


def test_the_help_begins_with_the_everyday_commands_and_gives_each_one_whole_line():
    listing = CliRunner().invoke(cli, ["--help"], terminal_width=78).output.partition("Everyday:\n")[2]
    rows = [line for line in listing.splitlines() if line.startswith("  ")]
    assert [row.split()[0] for row in rows] == cli.list_commands(None)
    assert [row for row in rows if row.endswith("...")] == []


def test_the_help_of_every_command_has_an_example_of_that_command():
    helps = {path: CliRunner().invoke(cli, [*path, "--help"]).output for path in commands()}
    assert ("ledger", "tail") in helps
    examples = {path: text.partition("Example")[2].partition("Options:")[0] for path, text in helps.items()}
    assert [path for path, example in examples.items() if " ".join(("vnxd", *path)) not in example] == []


@pytest.fixture
def saved(home):
    world = Scenario(2)
    world.finish("done")
    world.add("login", Work(steps=99))
    world.add("deploy", hold=True)
    world.run(5)
    home.last_status.write_text(json.dumps(world.status()))
    return home


def offered(home, line):
    *words, begun = line.split(" ")
    found = ShellComplete(cli, {}, "vnxd", "").get_completions(["--home", str(home.path), *words], begun)
    return [each.value for each in found]


@pytest.mark.parametrize(
    ("line", "names"),
    [
        ("sta", ["start", "status"]),
        ("--v", ["--version"]),
        ("attach ", ["T1", "T2"]),
        ("add --terminal t2", ["T2"]),
        ("cancel ", ["login", "deploy"]),
        ("release ", ["deploy"]),
        ("retry ", ["done"]),
        ("show d", ["deploy", "done"]),
        ("wait done l", ["login"]),
        ("ledger tail -d l", ["login"]),
    ],
)
def test_each_command_is_offered_the_names_that_it_can_take(saved, line, names):
    assert offered(saved, line) == names


@pytest.mark.parametrize("text", ["", "{", "[]", "{}", '{"terminals": [{"name": 3}]}'])
def test_a_bad_saved_status_offers_nothing(home, text):
    home.last_status.write_text(text)
    assert offered(home, "attach ") == offered(home, "cancel ") == []


def test_bash_completes_with_the_printed_script(saved):
    script = f"""{CliRunner().invoke(cli, ["completion", "bash"]).output}
        COMP_WORDS=(vnxd release --home {shlex.quote(str(saved.path))} ""); COMP_CWORD=4
        $(complete -p vnxd | sed 's/.*-F //'); echo "${{COMPREPLY[@]}}"
    """
    environment = {"PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin"}
    done = subprocess.run(["bash", "-c", script], env=environment, capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("deploy\n", "")


def test_top_without_a_terminal_says_what_to_use():
    with pytest.raises(VnxdError, match="without a terminal; use `vnxd status`"):
        CliRunner().invoke(cli, ["top"], catch_exceptions=False)
