"""The routes that change nothing. All but a screen work without the daemon."""

import functools
from collections.abc import AsyncIterator
from datetime import datetime
from typing import Annotated, Any, TypeAlias, TypeVar
from urllib.parse import urlencode

import anyio
import msgspec
from litestar import Response, get
from litestar.exceptions import ClientException, NotFoundException
from litestar.openapi import ResponseSpec
from litestar.params import FromPath, FromQuery, HeaderParameter, QueryParameter
from litestar.response import Stream

from vnxd.client import conversation, diff, listing, status_json
from vnxd.client.asks import list_asks
from vnxd.client.panes import read_screen
from vnxd.client.receipts import Follower
from vnxd.client.show import describe_dispatch
from vnxd.client.status import StatusReport
from vnxd.core.errors import VnxdError
from vnxd.core.model.inbox import Ask
from vnxd.host.moments import parse_moment
from vnxd.web.api.openapi import Operation
from vnxd.web.changes import POLL_SECONDS
from vnxd.web.guard import limit_streams
from vnxd.web.site import AnyRequest, Site, ThisSite, terminal_named

T = TypeVar("T")
KEEP_ALIVE_SECONDS = 15
_RECEIPTS_AT_ONCE = 500
_MOST = 2**53
Limit: TypeAlias = Annotated[int, QueryParameter(ge=1, le=1000, description="How many a page has")]
Offset: TypeAlias = Annotated[int, QueryParameter(ge=0, le=_MOST, description="How many to pass over")]
Words: TypeAlias = Annotated[str, QueryParameter(max_length=200)]


query = functools.partial(get, sync_to_thread=True, operation_class=Operation)


class Screen(msgspec.Struct):
    terminal: str
    screen: str


def _page(request: AnyRequest, items: list[T], following: int | None, total: int | None) -> Response[list[T]]:
    """Return a page of a list. `following` is the offset of the next one, if there is one."""
    headers = {} if total is None else {"x-total-count": str(total)}
    if following is not None:
        kept = [each for each in request.query_params.multi_items() if each[0] != "offset"]
        path = request.scope["raw_path"].decode()
        headers["link"] = f'<{path}?{urlencode([*kept, ("offset", following)])}>; rel="next"'
    return Response(items, headers=headers)


@query("/status", responses={200: ResponseSpec(StatusReport, False, "The status")})
def get_status(site: ThisSite) -> dict[str, Any]:
    """As `vnxd status --json`. Without the daemon it is the last known one, and `daemon.running` is false."""
    return status_json.read(site.home)


@query("/asks")
def get_asks(
    request: AnyRequest, site: ThisSite, limit: Limit = 100, offset: Offset = 0
) -> Response[list[Ask]]:
    """As `vnxd asks --json`."""
    asks, end = list_asks(site.home).asks, offset + limit
    return _page(request, asks[offset:end], end if asks[end:] else None, len(asks))


@query("/dispatches")
def get_dispatches(
    request: AnyRequest,
    site: ThisSite,
    states: Annotated[
        list[str] | None, QueryParameter(name="state", description=", ".join(listing.STATES))
    ] = None,
    since: Annotated[str, QueryParameter(description="A duration back from now, or a date")] = "",
    search: Words = "",
    limit: Limit = 100,
    offset: Offset = 0,
) -> Response[list[listing.Listed]]:
    """As `vnxd list --json`. `search` has words that must all be in the id or the title."""
    found = list_dispatches(site, states or [], since, search, limit, offset)
    return _page(request, found.dispatches, offset + limit if found.more else None, found.total)


def list_dispatches(
    site: Site, states: list[str], since: str, search: str, limit: int, offset: int
) -> listing.Listing:
    named = [state for each in states for state in each.split(",") if state]
    try:
        return listing.list_dispatches(
            site.home, states=named, since=moment(since), search=search, limit=limit, offset=offset
        )
    except VnxdError as error:
        raise ClientException(str(error)) from None


def moment(since: str) -> datetime | None:
    try:
        return parse_moment(since) if since else None
    except ValueError as error:
        raise ClientException(f"since: {error}") from None


@query("/dispatches/{dispatch_id:str}")
def get_dispatch(site: ThisSite, dispatch_id: FromPath[str]) -> dict[str, Any]:
    """As `vnxd show --json`."""
    with site.about(dispatch_id):
        return describe_dispatch(site.home, dispatch_id, lambda remark: None)


@query("/dispatches/{dispatch_id:str}/diff")
def get_diff(site: ThisSite, dispatch_id: FromPath[str]) -> list[diff.Patch]:
    """Its changes. There are several if a change was requested after it had landed."""
    with site.about(dispatch_id):
        patches = diff.diff(site.home, dispatch_id)
    return [msgspec.structs.replace(each, text=site.secrets.mask(each.text)) for each in patches]


@query("/dispatches/{dispatch_id:str}/log")
def get_log(
    request: AnyRequest,
    site: ThisSite,
    dispatch_id: FromPath[str],
    grep: Words = "",
    limit: Limit = 100,
    offset: Offset = 0,
) -> Response[list[conversation.Entry]]:
    """Its conversation, over all its sessions."""
    with site.about(dispatch_id):
        found = conversation.page(site.home, dispatch_id, offset, limit, grep or None)
    return _page(request, found.entries, found.next, None)


@query("/terminals/{terminal:str}/screen")
def get_screen(site: ThisSite, terminal: FromPath[str]) -> Screen:
    """As `vnxd peek --json`, but with secrets masked."""
    name = terminal_named(terminal)
    try:
        return Screen(name, site.secrets.mask(read_screen(site.home, name)))
    except VnxdError as error:
        raise NotFoundException(str(error)) from None


@query("/receipts", media_type="text/event-stream", middleware=[limit_streams])
def get_receipts(
    site: ThisSite,
    last_event_id: Annotated[int | None, HeaderParameter(name="Last-Event-ID", ge=0, le=_MOST)] = None,
    after: FromQuery[Annotated[int, msgspec.Meta(ge=0, le=_MOST)] | None] = None,
) -> Stream:
    """The ledger's lines as server-sent events, each with its `seq` as its id.

    They begin after `Last-Event-ID`, or else after `after`, or else with the next to be written.
    """
    follower = Follower(site.home, after if last_event_id is None else last_event_id)
    return event_stream(_receipts(site, follower))


def event_stream(events: AsyncIterator[bytes]) -> Stream:
    """Send events as they come. The header keeps nginx from holding them back."""
    return Stream(events, media_type="text/event-stream", headers={"x-accel-buffering": "no"})


async def _receipts(site: Site, follower: Follower) -> AsyncIterator[bytes]:
    yield b"retry: 1000\n\n"
    sent_at = anyio.current_time()
    while not site.changes.closed:
        found = follower.read(_RECEIPTS_AT_ONCE)
        events = b"".join(b"id: %d\ndata: %s\n\n" % (row["seq"], line) for line, row in found if "seq" in row)
        if events or anyio.current_time() > sent_at + KEEP_ALIVE_SECONDS:
            yield events or b": no news\n\n"
            sent_at = anyio.current_time()
        await anyio.sleep(0 if found else POLL_SECONDS)


ROUTES = (get_status, get_asks, get_dispatches, get_dispatch, get_diff, get_log, get_screen, get_receipts)
