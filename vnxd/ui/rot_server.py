"""`vnxd rot --serve`: one page on loopback. It reads no file, and keeps nothing that it is sent."""

import email.parser
import email.policy
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from vnxd.core.errors import VnxdError
from vnxd.insight import example, loss
from vnxd.insight.rot import RotReport
from vnxd.ui import pages, rot
from vnxd.ui.document import Block

MAX_BYTES = 200 * 2**20
Judge = Callable[[bytes], RotReport]


def _form(body: bytes, boundary: str) -> dict[str, tuple[str | None, bytes]]:
    """Return each field's file name and content. The mail parser is slow, so it gets only the headers."""
    fields = {}
    for part in (b"\r\n" + body).split(b"\r\n--" + boundary.encode())[1:-1]:
        head, _, content = part.partition(b"\r\n\r\n")
        headers = email.parser.BytesHeaderParser(policy=email.policy.HTTP).parsebytes(head.lstrip())
        fields[str(headers.get_param("name", header="content-disposition"))] = headers.get_filename(), content
    return fields


def judged(judge: Judge, transcript: bytes) -> tuple[list[Block], str]:
    """Return what a page shows of a transcript, and why that is not all, if it is not."""
    blocks: list[Block] = []
    try:
        blocks += rot.rot(report := judge(transcript))
        blocks += rot.losses(loss.compaction_losses(transcript)) if report.compactions else ()
    except VnxdError as error:
        return blocks, str(error)[0].upper() + str(error)[1:]
    return blocks, ""


def page(judge: Judge, name: str = "", transcript: bytes | None = None, problem: str = "") -> str:
    blocks, problem = ([], problem) if transcript is None else judged(judge, transcript)
    return pages.render("rot.html", name=name, blocks=blocks, problem=problem)


class Server(ThreadingHTTPServer):
    def __init__(self, port: int, judge: Judge) -> None:
        self.judge = judge
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise VnxdError(
                f"cannot serve on port {port}: {error.strerror}; choose another with --port"
            ) from None

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server_port}/"


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 60

    def log_message(self, format: str, *args: object) -> None:
        """Log nothing for a request."""

    def do_GET(self) -> None:
        if self._welcome():
            self._send(page(self.server.judge))

    def do_POST(self) -> None:
        if not self._welcome():
            return
        length, judge = self.headers.get("content-length", ""), self.server.judge
        if not length.isdecimal() or int(length) > MAX_BYTES:
            problem = f"The page takes up to {MAX_BYTES >> 20} MB; run `vnxd rot FILE` on anything larger."
            self._send(page(judge, problem=problem), HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
            return
        fields = _form(self.rfile.read(int(length)), self.headers.get_boundary(""))
        use = fields.get("use", (None, b""))[1].decode(errors="replace")
        if use == "demo":
            self._send(page(judge, "A made-up session", example.transcript()))
        else:
            name, content = fields.get(use, (None, b""))
            self._send(page(judge, name or "", content))

    def _welcome(self) -> bool:
        """Check that a request comes from this server's own page.

        Another site must not reach it, by a form or by a name that it has pointed here.
        """
        host = self.headers.get("host", "")
        own = host.rpartition(":")[0] in ("127.0.0.1", "localhost")
        if not own or self.headers.get("origin", f"http://{host}") != f"http://{host}":
            self.send_error(HTTPStatus.FORBIDDEN)
        elif self.path != "/":
            self.send_error(HTTPStatus.NOT_FOUND)
        else:
            return True
        return False

    def _send(self, html: str, status: HTTPStatus = HTTPStatus.OK) -> None:
        content = html.encode()
        self.send_response(status)
        self.send_header("content-type", "text/html; charset=utf-8")
        self.send_header("content-length", str(len(content)))
        self.send_header("cache-control", "no-store")
        self.end_headers()
        self.wfile.write(content)
