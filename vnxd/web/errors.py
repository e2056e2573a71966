"""Turning what went wrong into a response: JSON for a program, and a page for a browser."""

import base64
import hashlib
import traceback
from http import HTTPStatus

import msgspec
import structlog
from litestar import Response
from litestar.exceptions import HTTPException, ValidationException

from vnxd.client.steering import MessageTooLong
from vnxd.core.errors import VnxdError
from vnxd.host.control import NotRunning
from vnxd.host.text import visible
from vnxd.web import rendering
from vnxd.web.site import AnyRequest

log = structlog.get_logger()


class Problem(msgspec.Struct):
    """Why a request was not carried out."""

    error: str
    status: int


def problem(error: Exception) -> Problem:
    match error:
        case ValidationException(extra=list(faults)):
            said, status = "; ".join(f"{each.get('key')}: {each['message']}" for each in faults), 400
        case HTTPException():
            said, status = error.detail, error.status_code
        case MessageTooLong():
            said, status = str(error), 400
        case NotRunning():
            said, status = str(error), 503
        case VnxdError():
            said, status = str(error), 409
        case OSError():
            said, status = f"cannot use {error.filename or 'a file'}: {error.strerror or error}", 503
        case _:
            said, status = "this is a fault in vnxd; its log has more", 500
    return Problem(visible(said), status)


def respond(request: AnyRequest, error: Exception) -> Response[object]:
    found = problem(error)
    if not isinstance(error, HTTPException | VnxdError | OSError):
        trace = request.app.state.site.secrets.mask("".join(traceback.format_exception(error)))
        log.error(f"cannot serve {visible(request.scope['path'])}", trace=trace)
    headers = error.headers if isinstance(error, HTTPException) else None
    if not _wants_page(request):
        return Response(found, status_code=found.status, headers=headers, media_type="application/json")
    heading = HTTPStatus(found.status).phrase.capitalize()
    page = rendering.render("problem.html", request.app.state.site, heading=heading, problem=found.error)
    return Response(page, status_code=found.status, headers=headers, media_type="text/html")


def before_sign_in(request: AnyRequest, refusal: HTTPException, *, remark: str = "") -> Response[object]:
    """Answer someone who may not be signed in, and so learns nothing of the fleet and gets no other file."""
    status, headers = refusal.status_code, refusal.headers or {}
    if status != HTTPStatus.UNAUTHORIZED or not _wants_page(request):
        return Response(problem(refusal), status_code=status, headers=headers, media_type="application/json")
    page = rendering.render_alone("sign_in.html", remark=remark)
    style = page.partition("<style>")[2].partition("</style>")[0]
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    policy = (
        f"default-src 'none'; style-src 'sha256-{digest}'; img-src data:; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    )
    headers = headers | {"content-security-policy": policy}
    return Response(page, status_code=status, headers=headers, media_type="text/html")


def _wants_page(request: AnyRequest) -> bool:
    is_for_programs = request.scope["path"].startswith(("/api/", "/metrics"))
    return "text/html" in request.headers.get("accept", "") and not is_for_programs
