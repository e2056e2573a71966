"""The environment that tmux and the agents inherit from the daemon."""

import locale
import os
import re
import sys
from collections.abc import Iterable

from vnxd.host import web_token
from vnxd.host.processes import MARKER

_SUPERVISORS = re.compile(
    "NOTIFY_SOCKET|WATCHDOG_.*|LISTEN_.*|INVOCATION_ID|JOURNAL_STREAM|MAINPID|MANAGERPID.*|SYSTEMD_EXEC_PID"
    f"|MEMORY_PRESSURE_.*|TMUX|TMUX_PANE|VNXD_TERMINAL|{MARKER}"
)


def cleanse(session_variables: Iterable[str]) -> None:
    """Remove the web token and the variables of systemd, an outer tmux or a parent agent.

    It is called before anything inherits them.
    """
    web_token.withhold()
    unwanted = set(session_variables)
    for name in list(os.environ):
        if name in unwanted or _SUPERVISORS.fullmatch(name):
            del os.environ[name]
    # Without a UTF-8 locale tmux garbles its listings, and libtmux fails on them.
    chosen = next((os.environ[name] for name in ("LC_ALL", "LC_CTYPE", "LANG") if os.environ.get(name)), "")
    if not re.search("utf-?8", chosen, re.I) or locale.getencoding().upper() != "UTF-8":
        os.environ["LC_ALL"] = "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8"
