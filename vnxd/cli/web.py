"""The `vnxd web` command."""

import importlib.util
import ipaddress
from pathlib import Path

import click

from vnxd import settings
from vnxd.cli.options import find_home, given_config, locating, say
from vnxd.client.person_only import require_person
from vnxd.core.errors import VnxdError, how_to_install
from vnxd.core.permissions import Action
from vnxd.daemon import logs
from vnxd.host import web_token
from vnxd.host.paths import Home
from vnxd.web.credentials import LINK_SECONDS, Credentials

LOOPBACK = "127.0.0.1"
SHORT_TOKEN_CHARACTERS = 16


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), help="Default: web.port. 0 is any that is free.")
@click.option("--host", metavar="ADDRESS", default=LOOPBACK, help="Listen here, and not on loopback alone.")
@click.option("--read-only", is_flag=True, help="Show everything, and change nothing.")
@click.option("--link", "only_link", is_flag=True, help="Print a fresh sign-in link, and serve nothing.")
@locating
def web(port: int | None, host: str, read_only: bool, only_link: bool) -> None:
    """Serve the fleet as web pages, an HTTP API and metrics.

    Whoever signs in can make your agents run code. It needs vnxd[web].

    \b
    Examples:
      vnxd web
      vnxd web --link
    """
    home, config = find_home(), given_config()
    # The daemon would count all that comes from an agent's server as the agent's, even a person's answers.
    require_person(home, Action.SERVE)
    require_extra()
    if not only_link:
        serve(home, config, host=host, port=port, read_only=read_only)
        return
    own = settings.load(home.config(config)).web
    click.echo(
        Credentials(own.token or web_token.kept(home)).link(own.url or _address(host, port or own.port))
    )


def serve(
    home: Home, config: Path | None, *, host: str = LOOPBACK, port: int | None, read_only: bool = False
) -> None:
    """Say how to sign in, and serve until a signal comes."""
    from vnxd.web import server

    loaded = settings.load(home.config(config))
    credentials = Credentials(loaded.web.token or web_token.kept(home))
    with server.listen(host, loaded.web.port if port is None else port) as listener:
        if not ipaddress.ip_address(listener.getsockname()[0]).is_loopback:
            say("Other machines can reach this. It has no TLS, so others may read the token.")
        if len(credentials.token) < SHORT_TOKEN_CHARACTERS:
            say("web.token is short enough to guess. Unset it, and vnxd makes a long one.")
        addresses = [_address(*listener.getsockname()[:2]), *filter(None, [loaded.web.url])]
        server.serve(
            home,
            config,
            loaded,
            credentials,
            listener,
            read_only=read_only or loaded.web.read_only,
            ready=lambda: _announce(home, credentials, addresses),
        )


def require_extra() -> None:
    if not all(map(importlib.util.find_spec, ("litestar", "prometheus_client", "uvicorn"))):
        raise VnxdError(f"cannot serve the web pages without their libraries; {how_to_install('web')}")


def _address(host: str, port: int) -> str:
    name = {"0.0.0.0": LOOPBACK, "::": "::1"}.get(host, host)
    return f"http://[{name}]:{port}" if ":" in name else f"http://{name}:{port}"


def _announce(home: Home, credentials: Credentials, addresses: list[str]) -> None:
    if logs.stderr_is_journal():
        say(f"Serving {home.root} at {' and '.join(addresses)}; `vnxd web --link` signs you in.")
        return
    say(f"Serving {home.root}; Ctrl-C stops it. Sign in within {LINK_SECONDS // 60} minutes:")
    for each in dict.fromkeys(addresses):
        click.echo(credentials.link(each))
