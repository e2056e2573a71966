"""What every request must pass before a route sees it, and the headers that every response gets."""

from urllib.parse import urlsplit

import anyio
from litestar import Request
from litestar.datastructures import MutableScopeHeaders
from litestar.exceptions import (
    HTTPException,
    NotAuthorizedException,
    PermissionDeniedException,
    TooManyRequestsException,
)
from litestar.types import ASGIApp, Message, Receive, Scope, Send

from vnxd.core.model.actor import PERSON
from vnxd.host import tcp_peer
from vnxd.web import errors
from vnxd.web.site import AnyRequest, Site

MAX_STREAMS = 64
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "content-security-policy": POLICY,
    "cache-control": "no-store",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_SIGN_IN = "/sign-in"
"""The one route that checks the token by itself."""
_HARMLESS_POSTS = (_SIGN_IN, "/sign-out", "/rot")


def guarded(app: ASGIApp, site: Site) -> ASGIApp:
    """Wrap the whole application, so that a route is guarded without asking for it."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableScopeHeaders.from_message(message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        request: AnyRequest = Request(scope)
        try:
            await _admit(request, site)
        except HTTPException as refusal:
            response = errors.before_sign_in(request, refusal).to_asgi_response(None, request)
            await response(scope, receive, send_with_headers)
        else:
            await app(scope, receive, send_with_headers)

    return serve


async def _admit(request: AnyRequest, site: Site) -> None:
    """Raise unless the request may go on."""
    path, client, server = request.scope["path"], request.scope["client"], request.scope["server"]
    assert client
    assert server
    _require_own_site(request, site.settings.web.url, server[0])
    if path != _SIGN_IN and not is_signed_in(request, site):
        raise NotAuthorizedException(
            "give the token as `Authorization: Bearer TOKEN`, or sign in with `vnxd web --link`",
            headers={"www-authenticate": "Bearer"},
        )
    if request.method in ("GET", "HEAD") or path in _HARMLESS_POSTS:
        return
    if site.read_only:
        raise PermissionDeniedException("this server is read-only; use the `vnxd` command")
    # The daemon sees only this process, which is a person's. So nobody else's request may be passed on.
    actor = await anyio.to_thread.run_sync(tcp_peer.identify, site.home, client, (server[0], server[1] or 0))
    if actor != PERSON:
        raise PermissionDeniedException(f"{actor} may only read here; use the `vnxd` command")


def _require_own_site(request: AnyRequest, url: str | None, own_address: str) -> None:
    """Refuse another site's page, and a name that another site has pointed at this machine.

    Any port will do for the host, as a tunnel may change it. A page on another port is another site's.
    """
    host = request.headers.get("host", "").lower()
    name = host.rpartition(":")[0] if host.rpartition(":")[2].isdecimal() else host
    names = (*_LOOPBACK, own_address.removeprefix("::ffff:"), urlsplit(url or "").hostname)
    if name.removeprefix("[").removesuffix("]") not in names:
        raise PermissionDeniedException(
            "this server is not known by that name; set `[web] url` to its address"
        )
    if request.headers.get("origin", f"http://{host}") not in (f"http://{host}", f"https://{host}", url):
        raise PermissionDeniedException("the request comes from another site's page")


def is_signed_in(request: AnyRequest, site: Site) -> bool:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return site.credentials.is_token(given.strip())
    return site.credentials.accepts("cookie", request.cookies.get(site.cookie_name, ""))


def limit_streams(app: ASGIApp) -> ASGIApp:
    """Wrap a route, so that it refuses once the routes that have this hold `MAX_STREAMS` open."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        state = scope["litestar_app"].state
        if state.streams >= MAX_STREAMS:
            raise TooManyRequestsException(
                f"{MAX_STREAMS} streams are open already; close one", headers={"retry-after": "5"}
            )
        state.streams += 1
        try:
            await app(scope, receive, send)
        finally:
            state.streams -= 1

    return serve
