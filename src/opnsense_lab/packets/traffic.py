"""Both ends of a connection: a client that asks, and a backend that says where it runs and whom it saw."""

from __future__ import annotations

import errno
import itertools
import socket
import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from opnsense_lab.packets.namespace import Namespace

BACKEND_PORT = 8080
_NOBODY_THERE = (errno.ECONNREFUSED, errno.ECONNRESET, errno.EHOSTUNREACH)


class Answer(NamedTuple):
    node: str  # where the backend runs
    client: str  # the source address that it saw


class Client:
    def __init__(self, namespace: Namespace, addresses: dict[int, str]) -> None:
        self.addresses = addresses  # by family
        self._namespace = namespace
        # A UDP flow outlives the rule that let it in, so no source port is used twice.
        self._ports = itertools.count(1024)

    def ask(self, address: str, port: int, protocol: str = "tcp", *, seconds: float = 30) -> Answer | None:
        """Make one new connection. None: it was refused, or there was no answer in time."""
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        with self._namespace.entered():
            connection = socket.socket(family, {"tcp": socket.SOCK_STREAM, "udp": socket.SOCK_DGRAM}[protocol])
        with connection:
            connection.settimeout(seconds)
            connection.bind(("", next(self._ports)))
            try:
                connection.connect((address, port))
                connection.send(b"?")
                return Answer(*connection.recv(256).decode().split())
            except OSError as error:
                if isinstance(error, TimeoutError) or error.errno in _NOBODY_THERE:
                    return None
                raise


@contextmanager
def backend(namespace: Namespace, node: str) -> Iterator[None]:
    """Answer TCP and UDP, in both families."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            answer = f"{node} {self.client_address[0].removeprefix('::ffff:')}".encode()
            if isinstance(self.request, tuple):
                self.request[1].sendto(answer, self.client_address)
            elif self.request.recv(1):
                self.request.send(answer)

    with namespace.entered():
        servers = [kind(("::", BACKEND_PORT), Handler) for kind in (_TcpServer, _UdpServer)]
    for server in servers:
        threading.Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
    try:
        yield
    finally:
        for server in servers:
            server.shutdown()
            server.server_close()


class _TcpServer(socketserver.ThreadingTCPServer):
    address_family = socket.AF_INET6
    daemon_threads = True


class _UdpServer(socketserver.UDPServer):
    address_family = socket.AF_INET6
