"""Both ends of a connection: a client that asks, and a backend that says where it runs and whom it saw."""

from __future__ import annotations

import errno
import itertools
import socket
import socketserver
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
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
        self.namespace = namespace
        # A UDP flow outlives the rule that let it in, so a source port is used again as late as can be.
        self._ports = itertools.cycle(range(1024, 65536))

    def ask(self, address: str, port: int, protocol: str = "tcp", *, seconds: float = 30) -> Answer | None:
        """Make one new connection. None: it was refused, or there was no answer in time."""
        with closing(self.flow(address, port, protocol)) as flow:
            return flow.ask(seconds)

    def flow(self, address: str, port: int, protocol: str = "udp") -> Flow:
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        with self.namespace.entered():
            connection = socket.socket(family, {"tcp": socket.SOCK_STREAM, "udp": socket.SOCK_DGRAM}[protocol])
        connection.bind(("", next(self._ports)))
        return Flow(connection, (address, port))


class Flow:
    """One source port. It can ask again and again, and is one connection to the firewall."""

    def __init__(self, connection: socket.socket, server: tuple[str, int]) -> None:
        self._connection, self._server = connection, server
        self._is_connected = False
        self.error: OSError | None = None  # why it last went unanswered

    def ask(self, seconds: float = 30) -> Answer | None:
        self._connection.settimeout(seconds)
        try:
            if not self._is_connected:
                self._connection.connect(self._server)
                self._is_connected = True
            self._connection.send(b"?")
            return Answer(*self._connection.recv(256).decode().split()[:2])
        except OSError as error:
            self.error = error
            if isinstance(error, TimeoutError) or error.errno in _NOBODY_THERE:
                return None
            raise

    def close(self) -> None:
        self._connection.close()


@contextmanager
def backend(namespace: Namespace, node: str, port: int = BACKEND_PORT) -> Iterator[None]:
    """Answer TCP and UDP, in both families."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            answer = f"{node} {self.client_address[0].removeprefix('::ffff:')}\n".encode()
            if isinstance(self.request, tuple):
                self.request[1].sendto(answer, self.client_address)
                return
            with suppress(OSError):
                while self.request.recv(1):
                    self.request.send(answer)

    with namespace.entered():
        servers = [kind(("::", port), Handler) for kind in (_TcpServer, _UdpServer)]
    for server in servers:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
    try:
        yield
    finally:
        for server in servers:
            server.shutdown()
            server.server_close()


class _TcpServer(socketserver.ThreadingTCPServer):
    address_family = socket.AF_INET6
    allow_reuse_address = daemon_threads = True
    request_queue_size = 128


class _UdpServer(socketserver.UDPServer):
    address_family = socket.AF_INET6
