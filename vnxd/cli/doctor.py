"""The `vnxd doctor` command."""

import sys
import textwrap

import click
import msgspec

from vnxd.cli.options import find_home, given_config, json_option, locating, print_json, say
from vnxd.doctor import examination
from vnxd.host.text import visible

_COLOURS = {"ok": "green", "warning": "yellow", "error": "red"}


@click.command()
@click.option("--no-launch", is_flag=True, help="Do not start an agent to try folder trust and the hooks.")
@click.option("--no-checks", is_flag=True, help="Do not run worktree.setup and the checks.")
@json_option
@locating
def doctor(no_launch: bool, no_checks: bool, as_json: bool) -> None:
    """Check that a fleet can run here, and say what to mend.

    It starts the agent once and sends it nothing, so no tokens are spent. It tries the checks in a
    scratch worktree. Exits with 1 on an error.

    \b
    Example:
      vnxd doctor
    """
    findings = []
    examined = examination.examine(
        find_home(), given_config(), launch=not no_launch, try_checks=not no_checks, progress=say
    )
    for finding in examined:
        findings.append(finding)
        if not as_json:
            text = finding.detail + (f"\nFix: {finding.fix}" if finding.fix else "")
            level = click.style(f"{finding.level:<8}", _COLOURS[finding.level])
            click.echo(f"{level}{finding.check:<14}{textwrap.indent(visible(text), ' ' * 22).lstrip()}")
    healthy = all(finding.level != "error" for finding in findings)
    if as_json:
        print_json({"ok": healthy, "findings": msgspec.to_builtins(findings)})
    sys.exit(0 if healthy else 1)
