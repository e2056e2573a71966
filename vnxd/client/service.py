"""Installing, starting and removing a project's systemd units."""

from collections.abc import Mapping
from pathlib import Path

from platformdirs import user_config_path

from vnxd.client.person_only import require_person
from vnxd.core.errors import VnxdError
from vnxd.core.permissions import Action
from vnxd.host import files, lock, systemd, units
from vnxd.host.paths import Home


def _directory() -> Path:
    return user_config_path("systemd") / "user"


def installed(home: Home) -> list[str]:
    """List the units that the project has. Raise if it has none."""
    names = (units.name(home), units.tmux_name(home), units.web_name(home))
    if found := [name for name in names if (_directory() / name).exists()]:
        return found
    raise VnxdError(f"{home.root} has no systemd units; `vnxd service install --now` makes them")


def write(home: Home, texts: Mapping[str, str]) -> list[Path]:
    home.create()
    _directory().mkdir(parents=True, exist_ok=True)
    for name, text in texts.items():
        files.write(_directory() / name, text, mode=0o644)
    return [_directory() / name for name in texts]


def check_start(home: Home) -> None:
    """Raise unless there is a manager, and the units could take the project over."""
    require_person(home, Action.STOP)
    [unit] = systemd.status([units.name(home)])
    if (pid := lock.holder(home)) and pid != unit.pid:
        raise VnxdError(
            f"cannot start the service while a daemon from outside systemd runs (pid {pid}); "
            "run `vnxd stop --drain` first"
        )


def start(home: Home) -> None:
    """Enable the units and start them. Those that run are restarted, but for tmux, so the agents live on."""
    names = [name for name in installed(home) if name != units.tmux_name(home)]
    systemd.control("daemon-reload")
    systemd.control("enable", *names)
    systemd.control("restart", *names)


def uninstall(home: Home) -> list[Path]:
    """Stop the units, which ends the agents, and remove their files."""
    require_person(home, Action.STOP)
    names = installed(home)
    systemd.control("stop", *names)
    systemd.control("disable", *names)
    for name in names:
        (_directory() / name).unlink()
    systemd.control("daemon-reload")
    return [_directory() / name for name in names]
