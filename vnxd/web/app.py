"""Putting the routes together, behind the guard."""

from litestar import Litestar, Response, Router, get
from litestar.datastructures import State
from litestar.di import Provide
from litestar.response import Stream
from litestar.types import ASGIApp
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from vnxd.queue.formats import MAX_FILE_BYTES
from vnxd.web import errors, guard, sign_in
from vnxd.web.api import openapi, reading, steering
from vnxd.web.metrics import Metrics
from vnxd.web.pages import asks, assets, dispatch, fleet, frame, report, rot, work
from vnxd.web.site import AnyRequest, Site, ThisSite


@reading.query("/metrics", media_type="text/plain")
def get_metrics(request: AnyRequest) -> Response[str]:
    """The fleet's figures, for Prometheus."""
    content_type = CONTENT_TYPE_PLAIN_0_0_4.removesuffix("; charset=utf-8")  # Litestar adds that itself.
    return Response(request.app.state.metrics.text().decode(), media_type=content_type)


@get("/changes", include_in_schema=False, middleware=[guard.limit_streams])
async def get_changes(site: ThisSite) -> Stream:
    return reading.event_stream(site.changes.events())


def application(site: Site) -> ASGIApp:
    pages = (sign_in, asks, work, dispatch, fleet, report, rot, frame, assets)
    app = Litestar(
        [
            Router("/api/v1", route_handlers=[*reading.ROUTES, *steering.ROUTES]),
            Router("/", route_handlers=[it for each in pages for it in each.ROUTES], include_in_schema=False),
            get_changes,
            openapi.document,
            get_metrics,
        ],
        dependencies={"site": Provide(lambda: site, sync_to_thread=False)},
        state=State(
            {"site": site, "streams": 0, "metrics": Metrics(site.home), "reports": report.Reports(site.home)}
        ),
        exception_handlers={Exception: errors.respond},
        openapi_config=openapi.config(),
        request_max_body_size=MAX_FILE_BYTES,
        logging_config=None,
        debug=False,
    )
    return guard.guarded(app, site)
