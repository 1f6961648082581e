"""The HTTP servers for probes and metrics."""

from __future__ import annotations

import re
import socket
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from prometheus_client import CollectorRegistry
from prometheus_client.exposition import choose_encoder

from opnsense_lb.collection import SettingsError, quoted

Page = Callable[[], tuple[HTTPStatus, str, bytes]]
"""Returns a status, a content type and a body."""


def probe_page(is_well: Callable[[], bool]) -> Page:
    def page() -> tuple[HTTPStatus, str, bytes]:
        status = HTTPStatus.OK if is_well() else HTTPStatus.SERVICE_UNAVAILABLE
        return status, "text/plain", f"{status.phrase.lower()}\n".encode()

    return page


def metrics_page(registry: CollectorRegistry) -> Page:
    encode, content_type = choose_encoder("text/plain")
    return lambda: (HTTPStatus.OK, content_type, encode(registry))


def read_address(flag: str, typed: str) -> tuple[str, int] | None:
    """Return a host, which is "" for all, and a port; or None for "0", which means off."""
    if typed.strip() == "0":
        return None
    match = re.fullmatch(r"(?:\[([\w:.%]*:[\w:.%]*)\]|([-\w.]*)):(\d{1,5})", typed.strip(), re.ASCII)
    if not match or int(match[3]) > 65535:
        fix = "write :8080, 127.0.0.1:8080 or [::1]:8080, or 0 for off"
        raise SettingsError(f"{flag}: {quoted(typed)} is not an address; {fix}")
    return match[1] or match[2], int(match[3])


@contextmanager
def listening(flag: str, typed: str, pages: Mapping[str, Page]) -> Iterator[str]:
    """Yield the address that it took, or "off"."""
    if not (address := read_address(flag, typed)):
        yield "off"
        return
    try:
        server = _Server(*address, pages)
    except OSError as error:
        raise SettingsError(f"{flag}: cannot listen on {typed}: {error.strerror}; choose another address") from None
    with server:
        threading.Thread(target=server.serve_forever, args=[0.2], daemon=True).start()
        host, port = server.socket.getsockname()[:2]
        try:
            yield f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        finally:
            server.shutdown()


class _Server(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True

    def __init__(self, host: str, port: int, pages: Mapping[str, Page]) -> None:
        self.pages = pages
        # No host means both families: a pod may have only an IPv6 address, and a machine no IPv6 at all.
        is_ipv6 = ":" in host if host else socket.has_dualstack_ipv6()
        self.address_family = socket.AF_INET6 if is_ipv6 else socket.AF_INET
        super().__init__((host, port), _Handler)

    def server_bind(self) -> None:
        if self.address_family == socket.AF_INET6:
            self.socket.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, False)
        super().server_bind()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):  # A client that hangs up is no news.
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10

    def do_GET(self) -> None:
        if not (page := self.server.pages.get(self.path.partition("?")[0])):
            self.send_error(HTTPStatus.NOT_FOUND, explain=f"This port serves {' and '.join(self.server.pages)}")
            return
        status, content_type, body = page()
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Probes and scrapes would drown the log."""
