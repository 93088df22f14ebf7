"""The viewer's server: on loopback, behind a secret address, and taking changes only from its own page."""

import json
import re
import secrets
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from ..errors import SbcError, describe
from .routes import JSON, Answer, NoSuchRoute, Routes

HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; "
    "frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")
"""With any port, since a tunnel's near end may have another."""
MAX_BODY = 2**18


class Viewer(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, routes: Routes, port: int) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        # Other users of a shared machine can reach its loopback too, as can a web page; neither knows this.
        self.routes, self.secret = routes, secrets.token_urlsafe(16)
        self.url = f"http://127.0.0.1:{self.server_port}/{self.secret}/"


class _Handler(BaseHTTPRequestHandler):
    server: Viewer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        self._serve(self.server.routes.get)

    def do_POST(self) -> None:
        self.close_connection = True  # a refused body is never read, and must not pass for the next request
        host, length = self.headers.get("Host", ""), self.headers.get("Content-Length", "")
        if not LOOPBACK.fullmatch(host) or self.headers.get("Origin") != f"http://{host}":
            self._refuse(HTTPStatus.FORBIDDEN, "Labels are taken only from the viewer's own page, on 127.0.0.1")
        elif self.headers.get_content_type() != JSON:
            self._refuse(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "Only JSON is taken")
        elif not re.fullmatch("[0-9]{1,9}", length) or int(length) > MAX_BODY:
            self._refuse(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"A request may have at most {MAX_BODY:,} bytes")
        else:
            self._serve(lambda route: self.server.routes.post(route, self.rfile.read(int(length))))

    def _serve(self, answer_to: Callable[[str], Answer]) -> None:
        secret, slash, route = self.path[1:].partition("?")[0].partition("/")
        try:
            if not secrets.compare_digest(secret.encode(), self.server.secret.encode()):
                raise NoSuchRoute
            if not slash:  # without it, the page's relative addresses would lose the secret
                return self._send(HTTPStatus.TEMPORARY_REDIRECT, Answer("text/plain", b""), Location=f"{secret}/")
            answer = answer_to(route)
        except NoSuchRoute:
            return self.send_error(HTTPStatus.NOT_FOUND, explain="Open the whole address that sbc-wsi view printed")
        except (SbcError, OSError) as error:
            return self._refuse(HTTPStatus.UNPROCESSABLE_ENTITY, describe(error))
        self._send(HTTPStatus.OK, answer)

    def _refuse(self, status: HTTPStatus, message: str) -> None:
        self._send(status, Answer(JSON, json.dumps({"error": message}).encode()))

    def _send(self, status: HTTPStatus, answer: Answer, **more: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", answer.kind)
        self.send_header("Content-Length", str(len(answer.body)))
        self.send_header("Cache-Control", "private, max-age=3600" if answer.lasts else "no-store")
        self.send_header("Connection", "close" if self.close_connection else "keep-alive")
        for name, value in (HEADERS | more).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer.body)

    def handle(self) -> None:
        with suppress(ConnectionError):  # browsers drop the tiles that they have scrolled past
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        """A line a tile would bury the address."""
