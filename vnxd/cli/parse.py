"""The `vnxd parse` command."""

import itertools
from pathlib import Path

import click

from vnxd import settings
from vnxd.cli.options import find_home, given_config, json_option, locating, print_json, say
from vnxd.client.drafts import describe, read_drafts, remarks
from vnxd.core.errors import VnxdError
from vnxd.host.text import visible
from vnxd.queue import scan
from vnxd.queue.fields import BadDispatch
from vnxd.queue.validator import DispatchValidator


@click.command()
@click.argument("path", metavar="FILE", type=click.Path(path_type=Path, allow_dash=True))
@json_option
@locating
def parse(path: Path, as_json: bool) -> None:
    """Show how a dispatch file is read, without queueing it.

    \b
    Example:
      vnxd parse login.md --json
    """
    home = find_home()
    validator = DispatchValidator.of(settings.load(home.config(given_config())), home.root)
    try:
        drafts = read_drafts(path)
        specs = [validator.resolve(draft) for draft in drafts]
    except BadDispatch as error:
        raise VnxdError(f"{path} would be rejected: {visible(str(error))}") from None
    stem, unnamed = scan.stem(path), itertools.count(1)
    parsed = []
    for draft, spec in zip(drafts, specs, strict=True):
        name = draft.id or (stem if (number := next(unnamed)) == 1 else f"{stem}-{number}")
        parsed.append(describe(name, draft, spec))
        if draft.foreign:
            say(visible(f"Kept as metadata: {', '.join(draft.foreign)}."))
        for remark in remarks(draft):
            say(remark)
        try:
            validator.check(spec)
        except BadDispatch as error:
            say(f"vnxd: with these settings, {name} would be rejected: {error}")
    if as_json:
        print_json(parsed)
        return
    for each in parsed:
        instruction = each.pop("instruction")
        header = "".join(f"{name}: {value}\n" for name, value in each.items() if value)
        click.echo(visible(f"---\n{header}---\n{instruction}"))
