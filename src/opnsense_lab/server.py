"""The HTTP server under the simulator and the relay, with the hook through which tests inject faults."""

from __future__ import annotations

import io
import json
import socket
import ssl
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from opnsense_lab.errors import LabError

LOOPBACK = "127.0.0.1"


@dataclass(frozen=True)
class Request:
    method: str
    path: str  # with its query
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict, repr=False)  # names in lower case

    def json(self) -> Any:
        return json.loads(self.body) if self.body else None


@dataclass(frozen=True)
class Trickle:
    """Send an answer `size` bytes at a time, and call `pause` before each piece. With `head`, the headers too."""

    size: int
    pause: Callable[[], object]
    head: bool = False


@dataclass
class Response:
    """An answer. Bytes and text are sent as they are, an iterator of bytes is streamed, anything else is JSON."""

    status: int = 200
    body: Any = b""
    headers: dict[str, str] = field(default_factory=dict)
    trickle: Trickle | None = None

    def json(self) -> Any:
        return json.loads(self.body) if isinstance(self.body, bytes | str) else self.body


Intercept = Callable[[Request, Callable[[], Response]], Response | None]
"""Stands between a request and its effect. The second argument carries the request out; None drops the connection."""


class Server:
    """Answers on loopback. It can be stopped and started again on the same port, to play an outage."""

    def __init__(self, answer: Callable[[Request], Response], port: int, tls: ssl.SSLContext | None) -> None:
        self.port = port
        self.requests: list[tuple[str, str]] = []
        self.intercept: Intercept | None = None
        self.trickle: Trickle | None = None  # for every answer that has none of its own
        self._answer = answer
        self._tls = tls
        self._listener: _Listener | None = None

    @property
    def url(self) -> str:
        return f"{'https' if self._tls else 'http'}://{LOOPBACK}:{self.port}"

    def start(self) -> None:
        if self._listener:
            return
        try:
            self._listener = _Listener(self.port, self._tls, self._serve)
        except OSError as error:
            raise LabError(f"cannot listen on {LOOPBACK}:{self.port}: {error.strerror}. Choose another port") from error
        self.port = self._listener.server_address[1]
        threading.Thread(target=self._listener.serve_forever, args=[0.05], daemon=True).start()

    def stop(self) -> None:
        listener, self._listener = self._listener, None
        if listener:
            listener.shutdown()
            listener.server_close()
            listener.hang_up()

    def _serve(self, request: Request) -> Response | None:
        self.requests.append((request.method, request.path))
        intercept = self.intercept
        response = intercept(request, lambda: self._answer(request)) if intercept else self._answer(request)
        return response and replace(response, trickle=response.trickle or self.trickle)


class _Listener(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, port: int, tls: ssl.SSLContext | None, serve: Callable[[Request], Response | None]) -> None:
        self.serve = serve
        self._tls = tls
        self._connections: set[socket.socket] = set()
        super().__init__((LOOPBACK, port), _Handler)

    def get_request(self) -> tuple[socket.socket, Any]:
        connection, peer = super().get_request()
        if self._tls:
            # The handshake is left to the connection's own thread, so that a silent client holds up nobody.
            connection = self._tls.wrap_socket(connection, server_side=True, do_handshake_on_connect=False)
        self._connections.add(connection)
        return connection, peer

    def close_request(self, request: Any) -> None:
        self._connections.discard(request)
        super().close_request(request)

    def hang_up(self) -> None:
        """End the connections that are kept alive: they would otherwise be served right through an outage."""
        for connection in self._connections.copy():
            with suppress(OSError):
                # SSLSocket.shutdown would take the TLS state away from the thread that is using it.
                socket.socket.shutdown(connection, socket.SHUT_RDWR)

    def handle_error(self, request: Any, client_address: Any) -> None:
        # Clients that are killed, or that distrust the certificate, are the lab's daily business.
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Listener

    def _exchange(self) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        length = int(headers.get("content-length", 0))
        body = self.rfile.read(length)
        # A client that died in mid-request has asked for nothing.
        response = self.server.serve(Request(self.command, self.path, body, headers)) if len(body) == length else None
        if response is None:
            self.close_connection = True
        elif isinstance(response.body, Iterator):
            self._send_head(response, {"Transfer-Encoding": "chunked"})
            for chunk in filter(None, response.body):
                self._write(b"%x\r\n%b\r\n" % (len(chunk), chunk), response.trickle)
            self.wfile.write(b"0\r\n\r\n")
        else:
            content_type, content = _encode(response.body)
            self._send_head(response, {"Content-Type": content_type, "Content-Length": str(len(content))})
            self._write(content, response.trickle)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _exchange

    def _send_head(self, response: Response, defaults: dict[str, str]) -> None:
        self.send_response(response.status)
        for name, value in (defaults | {name.title(): value for name, value in response.headers.items()}).items():
            self.send_header(name, value)
        connection, head = self.wfile, io.BytesIO()
        self.wfile = head
        self.end_headers()
        self.wfile = connection
        self._write(head.getvalue(), response.trickle if response.trickle and response.trickle.head else None)

    def _write(self, content: bytes, trickle: Trickle | None) -> None:
        if trickle is None:
            self.wfile.write(content)
            return
        for start in range(0, len(content), trickle.size):
            trickle.pause()
            self.wfile.write(content[start : start + trickle.size])

    def log_message(self, format: str, *args: Any) -> None:
        """Stay quiet: `Server.requests` is the log."""


def _encode(body: Any) -> tuple[str, bytes]:
    if isinstance(body, str):
        return "text/html; charset=UTF-8", body.encode()
    return "application/json; charset=UTF-8", body if isinstance(body, bytes) else json.dumps(body).encode()
