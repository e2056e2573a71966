"""The token of `vnxd web`: making and keeping one, and keeping it from other processes."""

import os
import re
import secrets

from vnxd.host import files
from vnxd.host.paths import Home

VARIABLE = "VNXD_WEB__TOKEN"
MADE = r"vnxd_web_[\w-]{43}"
"""Matches any token that vnxd makes, so that a daemon also masks one that was made after it started."""
_CARRIERS = re.compile("VNXD_WEB(__TOKEN)?", re.I)
"""The settings take a variable's name in any case, and a whole table as JSON."""

withheld: dict[str, str] = {}
"""The variables that `withhold` has taken out of the environment. The settings still read them."""


def kept(home: Home) -> str:
    """Return the token that is kept in the home, making one if there is none."""
    home.create()
    path = home.path / "web-token"
    with files.locked(home.path):
        if not files.read_text(path).strip():
            files.write(path, f"vnxd_web_{secrets.token_urlsafe(32)}\n")
        return files.read_text(path).strip()


def withhold() -> None:
    """Take the token out of this process's environment, so that nothing that it starts inherits it."""
    for name in filter(_CARRIERS.fullmatch, list(os.environ)):
        withheld[name] = os.environ.pop(name)
