"""The OpenAPI document, which is made from the routes' types and docstrings."""

from dataclasses import dataclass
from typing import Any

from litestar import get
from litestar.openapi import OpenAPIConfig, spec
from litestar.openapi.plugins import JsonRenderPlugin

from vnxd import __version__
from vnxd.queue import fields
from vnxd.web.site import AnyRequest

_TEXT = spec.Schema(type=spec.OpenAPIType.STRING)
_FLAG = spec.Schema(type=spec.OpenAPIType.BOOLEAN)
_COUNT = spec.Schema(type=spec.OpenAPIType.INTEGER, minimum=0)
_TABLE = spec.Schema(type=spec.OpenAPIType.OBJECT)
_PROBLEM = spec.Schema(
    type=spec.OpenAPIType.OBJECT, properties={"error": _TEXT, "status": _COUNT}, required=["error", "status"]
)
_ERRORS = {
    "400": "The request cannot be understood, or a value is not allowed",
    "401": "The token is missing or wrong",
    "403": "The Host or Origin is foreign, the server is read-only, or the sender is an agent",
    "404": "There is no such dispatch, ask or terminal",
    "409": "It cannot be done in the present state",
    "413": "The request is too large",
    "429": "Too many streams are open",
    "503": "It needs the daemon, which is not running",
}
_DISPATCH = spec.Schema(
    type=spec.OpenAPIType.OBJECT,
    required=["instruction"],
    properties={
        **dict.fromkeys(("instruction", *fields.KNOWN), _TEXT),
        **dict.fromkeys(("pin", "advisory", "hold", "fresh", "shared"), _FLAG),
        **dict.fromkeys(("fixes", "retries"), _COUNT),
        **dict.fromkeys(("fork", "metadata"), _TABLE),
        **dict.fromkeys(fields.LISTS, spec.Schema(type=spec.OpenAPIType.ARRAY, items=_TEXT)),
    },
    examples=[{"id": "login-fix", "instruction": "Fix the login test", "priority": "P0"}],
)


def _json(schema: spec.Schema) -> dict[str, spec.OpenAPIMediaType]:
    return {"application/json": spec.OpenAPIMediaType(schema=schema)}


@dataclass
class Operation(spec.Operation):
    """An operation, with the errors that any may give."""

    def __post_init__(self) -> None:
        errors = {code: spec.OpenAPIResponse(text, content=_json(_PROBLEM)) for code, text in _ERRORS.items()}
        self.responses = {**(self.responses or {}), **errors}


@dataclass
class AddOperation(Operation):
    """The operation whose body the queue's own parser reads."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.request_body = spec.RequestBody(_json(_DISPATCH), required=True)


def config() -> OpenAPIConfig:
    return OpenAPIConfig(
        title="vnxd",
        version=__version__,
        description="One fleet of coding agents. A list names its next page in a `Link` header.",
        use_handler_docstrings=True,
        operation_id_creator=lambda handler, *_: handler.handler_name,
        components=spec.Components(security_schemes={"token": spec.SecurityScheme("http", scheme="bearer")}),
        security=[{"token": []}],
        render_plugins=[JsonRenderPlugin()],
    )


@get(["/openapi.json", "/api/v1/openapi.json"], include_in_schema=False)
async def document(request: AnyRequest) -> dict[str, Any]:
    return request.app.openapi_schema.to_schema()
