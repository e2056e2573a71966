"""Filling the templates. Every value is escaped, and no character in it can hide or reorder another."""

import hashlib
import re
import time
from datetime import datetime
from functools import cache
from pathlib import Path
from urllib.parse import quote

import jinja2
from markupsafe import Markup

from vnxd import ui
from vnxd.core.notation import format_duration
from vnxd.host.text import visible
from vnxd.ui import figures
from vnxd.web.site import Site

_HERE, _UI = Path(__file__).parent, Path(ui.__file__).parent
ASSETS = {
    "style.css": _UI / "pages/style.css",
    "rot.css": _UI / "pages/rot.css",
    "report.css": _UI / "report/report.css",
    "web.css": _HERE / "static/web.css",
    "live.js": _HERE / "static/live.js",
    "forms.js": _HERE / "static/forms.js",
}
_REORDERING = re.compile("[\u202a-\u202e\u2066-\u2069]")
"""With these a command could be made to read as another."""


def _plain(text: str) -> str:
    return _REORDERING.sub(lambda found: ascii(found[0])[1:-1], visible(text))


def _shown(value: object) -> object:
    return _plain(value) if type(value) is str else value


def _prose(sentence: str) -> Markup:
    """Set what stands between backticks as code."""
    parts = re.split("`([^`\n]+)`", _plain(sentence))
    return Markup().join(Markup("<code>%s</code>") % it if at % 2 else it for at, it in enumerate(parts))


def _sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def _roughly(seconds: float) -> str:
    """Write a duration in its largest unit, so that a page does not change each second."""
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= size * (2 if unit == "d" else 1):
            return f"{seconds // size:.0f}{unit}"
    return "<1m"


def _waited(seconds: float) -> str:
    return "just now" if seconds < 60 else f"for {_roughly(seconds)}"


def _ago(moment: datetime) -> str:
    seconds = time.time() - moment.timestamp()
    return "just now" if seconds < 60 else f"{_roughly(seconds)} ago"


def _clock(moment: str | float) -> str:
    """Write a local time, with its date unless that is today."""
    stamp = datetime.fromisoformat(moment).timestamp() if isinstance(moment, str) else moment
    is_today = time.localtime(stamp)[:3] == time.localtime()[:3]
    return time.strftime("%H:%M:%S" if is_today else "%d %b %H:%M", time.localtime(stamp))


def _work_address(dispatch_id: str) -> str:
    return f"/work/{quote(dispatch_id, safe='', errors='replace')}"


@cache
def _asset_address(name: str) -> str:
    """Return an address that changes with the file, so that a browser may keep it."""
    return f"/static/{name}?{hashlib.sha256(ASSETS[name].read_bytes()).hexdigest()[:10]}"


@cache
def _environment() -> jinja2.Environment:
    made = jinja2.Environment(
        loader=jinja2.FileSystemLoader([_HERE / "templates", _UI / "pages"]),
        autoescape=True,
        finalize=_shown,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    made.filters |= {
        "ago": _ago,
        "asset": _asset_address,
        "clock": _clock,
        "dollars": figures.dollars,
        "duration": format_duration,
        "prose": _prose,
        "roughly": _roughly,
        "sentence": _sentence,
        "tokens": figures.tokens,
        "waited": _waited,
        "work": _work_address,
    }
    return made


def render(name: str, site: Site, /, **values: object) -> str:
    """Fill a template that extends `frame.html`. Its header is fuller if there is a `status`."""
    common = {"project": site.home.root.name, "read_only": site.read_only, "status": None}
    return render_alone(name, **common | values)


def render_alone(name: str, /, **values: object) -> str:
    return _environment().get_template(name).render(values)
