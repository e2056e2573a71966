"""Exchanging a sign-in link or the token for a cookie."""

from urllib.parse import parse_qs, urlsplit

from litestar import Response, get, post
from litestar.exceptions import NotAuthorizedException
from litestar.response import Redirect

from vnxd.web import errors, guard
from vnxd.web.credentials import COOKIE_SECONDS
from vnxd.web.site import AnyRequest, Site, ThisSite

_MAX_FORM_BYTES = 4096


@get("/sign-in")
async def by_link(request: AnyRequest, site: ThisSite) -> Response[object]:
    given = request.query_params.get("pass", "")
    if site.credentials.accepts("link", given):
        return _signed_in(request, site, "/")
    if guard.is_signed_in(request, site):
        return Redirect("/", status_code=303)
    return _refused(request, "That link has run out, or is not this server's." if given else "")


@post("/sign-in", request_max_body_size=_MAX_FORM_BYTES)
async def by_token(request: AnyRequest, site: ThisSite) -> Response[object]:
    form = parse_qs((await request.body()).decode(errors="replace"))
    if not site.credentials.is_token(form.get("token", [""])[0].strip()):
        return _refused(request, "That is not the token.")
    # The form stands in for the page that was asked for, such as an alert's.
    origin, before = request.headers.get("origin"), request.headers.get("referer", "")
    return _signed_in(request, site, before if origin and before.startswith(f"{origin}/") else "/")


@post("/sign-out")
async def sign_out(site: ThisSite) -> Response[object]:
    response = Redirect("/sign-in", status_code=303)
    response.delete_cookie(site.cookie_name)
    return response


def _signed_in(request: AnyRequest, site: Site, location: str) -> Response[object]:
    """Set the cookie. `Lax` lets an alert's link open a page, and no other site post to one."""
    url, host = urlsplit(site.settings.web.url or ""), request.headers["host"].lower()
    is_proxied = request.headers.get("x-forwarded-proto") == "https"
    response = Redirect(location, status_code=303)
    response.set_cookie(
        site.cookie_name,
        site.credentials.issue("cookie"),
        max_age=COOKIE_SECONDS,
        httponly=True,
        samesite="lax",
        secure=is_proxied or (url.scheme, url.netloc) == ("https", host),
    )
    return response


def _refused(request: AnyRequest, remark: str) -> Response[object]:
    refusal = NotAuthorizedException(remark or "sign in with `vnxd web --link`")
    return errors.before_sign_in(request, refusal, remark=remark)


ROUTES = (by_link, by_token, sign_out)
