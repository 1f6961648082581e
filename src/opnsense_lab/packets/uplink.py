"""Shows one of the lab's servers on a namespace's loopback, so that no link joins the namespaces to the machine's."""

from __future__ import annotations

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from opnsense_lab.packets.namespace import Namespace
from opnsense_lab.server import LOOPBACK


@contextmanager
def uplink(namespace: Namespace, port: int) -> Iterator[None]:
    """The port is the same inside, so the lab's kubeconfig and environment work there as they are."""
    with namespace.entered():
        listener = socket.create_server((LOOPBACK, port))
    with listener:
        threading.Thread(target=_accept, args=[listener, port], daemon=True).start()
        try:
            yield
        finally:
            listener.shutdown(socket.SHUT_RDWR)


def _accept(listener: socket.socket, port: int) -> None:
    with suppress(OSError):
        while True:
            threading.Thread(target=_join, args=[listener.accept()[0], port], daemon=True).start()


def _join(inside: socket.socket, port: int) -> None:
    with inside, suppress(OSError), socket.create_connection((LOOPBACK, port)) as outside:
        answers = threading.Thread(target=_copy, args=[outside, inside], daemon=True)
        answers.start()
        _copy(inside, outside)
        answers.join()


def _copy(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while received := source.recv(65536):
            sink.sendall(received)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)
