"""The `vnxd start` command."""

import click

from vnxd.cli.options import find_home, given_config, locating, say
from vnxd.cli.progress import progress
from vnxd.client.daemon import first_failing_terminal, spawn
from vnxd.host import imports, lock


@click.command()
@click.option("--detach", is_flag=True, help="Run in the background, logging to .vnxd/daemon.log.")
@click.option("--external-tmux", is_flag=True, help="Leave starting the tmux server to its systemd unit.")
@locating
def start(detach: bool, external_tmux: bool) -> None:
    """Start the daemon and its terminals. It takes up those that still run.

    \b
    Example:
      vnxd start --detach
    """
    with imports.without_gc():
        from vnxd.daemon import main, workspace_mode

    home, config = find_home(), given_config()
    if detach and external_tmux:
        raise click.UsageError("--external-tmux is for systemd, which needs the daemon in the foreground")
    if not detach:
        if not lock.holder(home):
            if config:
                main.preflight(home, config)  # A start that is refused leaves no home behind.
            home.record_config(config)
        main.run(home, config, external_tmux=external_tmux)
        return
    loaded = main.preflight(home, config)
    with progress("Reading the ledger") as advance:
        process = spawn(home, config, progress=advance)
    mode, warning = workspace_mode.choose(home, loaded), workspace_mode.warning(home, loaded)
    say(f"Workspace: {mode.code}; {mode.detail}" + (f"\nWarning: {warning.detail}" if warning else ""))
    say(f"vnxd is running (pid {process.pid}). Drop dispatch files into {home.root / '.vnxd' / 'queue'}")
    if terminal := first_failing_terminal(home):
        name, detail = terminal.name, terminal.reason.detail if terminal.reason else ""
        advice = f"needs you: run `vnxd attach {name}`" if terminal.state == "waiting" else "did not come up"
        say(f"\n{detail}\n\n{name} {advice}")
