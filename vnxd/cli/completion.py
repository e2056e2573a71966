"""The `vnxd completion` command."""

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

from vnxd.cli.options import locating

_SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}


@click.command()
@click.argument("shell", type=click.Choice(list(_SHELLS)))
@locating
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script that makes a shell complete commands and names.

    \b
    Examples:
      eval "$(vnxd completion bash)"    # in ~/.bashrc
      eval "$(vnxd completion zsh)"     # in ~/.zshrc, after compinit
      vnxd completion fish > ~/.config/fish/completions/vnxd.fish
    """
    click.echo(_SHELLS[shell](ctx.find_root().command, {}, "vnxd", "_VNXD_COMPLETE").source())
