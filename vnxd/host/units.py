"""The systemd user units of one project."""

import re
import sys
from collections.abc import Mapping
from pathlib import Path

from vnxd.core.errors import VnxdError
from vnxd.host import shipped
from vnxd.host.paths import Home, short_name


def name(home: Home) -> str:
    return f"vnxd-{short_name(home.root)}.service"


def tmux_name(home: Home) -> str:
    return name(home).removesuffix(".service") + "-tmux.service"


def web_name(home: Home) -> str:
    return name(home).removesuffix(".service") + "-web.service"


def render(
    home: Home, config: Path | None, environment: Mapping[str, str], *, web: bool = False
) -> dict[str, str]:
    """Return the text of each systemd unit, by its file name."""
    root, tmux_unit = str(home.root), tmux_name(home)
    if not root.isprintable() or root != root.rstrip(" \\"):
        raise VnxdError(f"cannot write a unit for {root!r}: systemd cannot name that directory; rename it")
    location = ["--home", str(home.path), *(["--config", str(config)] if config else [])]
    values = {
        "ROOT": root.replace("%", "%%"),
        "TMUX_UNIT": tmux_unit,
        "ENVIRONMENT": " ".join(_quoted(f"{key}={value}") for key, value in environment.items()),
        "VNXD": f"{_quoted(sys.executable)} -P -m vnxd",
        "LOCATION": " ".join(_quoted(word).replace("$", "$$") for word in location),
    }

    def filled(template: str) -> str:
        text = shipped.path(f"systemd/{template}").read_text()
        return re.sub("@([A-Z_]+)@", lambda found: values[found[1]], text)

    units = {name(home): filled("vnxd.service.in"), tmux_unit: filled("vnxd-tmux.service.in")}
    return units | ({web_name(home): filled("vnxd-web.service.in")} if web else {})


def _quoted(word: str) -> str:
    if re.fullmatch(r"[\w./:=-]+", word, re.ASCII):
        return word
    return '"' + re.sub(r'["\\]', r"\\\g<0>", word).replace("%", "%%").replace("\n", r"\n") + '"'
