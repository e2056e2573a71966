"""The stylesheets and scripts."""

from litestar import Response, get
from litestar.exceptions import NotFoundException
from litestar.params import FromPath

from vnxd.web.rendering import ASSETS


@get("/static/{name:str}")
async def asset(name: FromPath[str]) -> Response[bytes]:
    if name not in ASSETS:
        raise NotFoundException
    kind = "text/css" if name.endswith(".css") else "text/javascript"
    headers = {"cache-control": "private, max-age=31536000, immutable"}
    return Response(ASSETS[name].read_bytes(), media_type=kind, headers=headers)


ROUTES = (asset,)
