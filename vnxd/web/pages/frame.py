"""What the pages share: the status in their header, and being drawn once in a round."""

from collections.abc import Callable, Mapping
from typing import TypeVar
from urllib.parse import urlencode

from litestar import Response, get
from litestar.params import FromQuery
from markupsafe import Markup

from vnxd.client.status import StatusReport, get_status
from vnxd.ui import pages
from vnxd.web import guard, rendering
from vnxd.web.site import AnyRequest, Site, ThisSite

T = TypeVar("T")
Values = Mapping[str, object]
_TONES = {"red": "bad", "yellow": "warn", "green": "good", "cyan": "busy", "magenta": "busy"}


def page(*paths: str) -> get:
    return get(list(paths), media_type="text/html", sync_to_thread=True)


def draw(request: AnyRequest, site: Site, template: str, gather: Callable[[StatusReport], Values]) -> str:
    """Draw a page. A page that is only keeping itself up to date shares the work with all others."""

    def once(key: object, make: Callable[[], T]) -> T:
        return site.changes.shared(key, make) if "vnxd-round" in request.headers else make()

    def drawn() -> str:
        status = once("status", lambda: get_status(site.home))
        query = dict(request.query_params.items())

        def address(**changes: object) -> str:
            return "?" + urlencode({key: value for key, value in (query | changes).items() if value})

        return rendering.render(template, site, status=status, address=address, tone=tone, **gather(status))

    return once((request.scope["path"], request.scope["query_string"]), drawn)


@page("/frame")
def frame_alone(request: AnyRequest, site: ThisSite, tab: FromQuery[str] = "") -> str:
    """The header, for a page whose content stands still."""
    return draw(request, site, "frame.html", lambda status: {"tab": tab})


def tone(style: object) -> str:
    """Return the class that stands for a colour of the terminal's."""
    return next((name for colour, name in _TONES.items() if colour in str(style)), "")


def content(standalone: str) -> Markup:
    """Return the content of a page that also stands alone, to be put in the frame."""
    return Markup(pages.content(standalone))


def with_charts(html: str) -> Response[str]:
    """Send a page whose charts are sized by `style` attributes."""
    policy = f"{guard.POLICY}; style-src-attr 'unsafe-inline'"
    return Response(html, media_type="text/html", headers={"content-security-policy": policy})


ROUTES = (frame_alone,)
