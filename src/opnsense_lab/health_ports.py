"""Stand-ins for kube-proxy's /healthz, each on a loopback address of its own."""

import ctypes
import selectors
import socket
import struct
import threading
from contextlib import suppress
from typing import Self, cast

OK, UNAVAILABLE = b"HTTP/1.1 200 OK\r\n\r\n", b"HTTP/1.1 503 Service Unavailable\r\n\r\n"
_SO_ATTACH_FILTER, _SO_DETACH_FILTER, _BPF_RETURN = 26, 27, 6


class HealthPorts:
    """All listen on one `port`. Each sends what `answers` has for it; with None, it accepts and says nothing."""

    def __init__(self, count: int) -> None:
        self.addresses = [f"127.77.{n // 250}.{n % 250 + 1}" for n in range(count)]
        self.answers: dict[str, bytes | None] = dict.fromkeys(self.addresses, OK)
        self.requests: dict[str, bytes] = {}  # the last one to each
        self.port, self.answered = 0, 0
        self._selector, self._stopped = selectors.DefaultSelector(), threading.Event()
        self._listeners: dict[str, socket.socket] = {}
        for address in self.addresses:
            listener = self._listeners[address] = socket.create_server((address, self.port))
            self.port = listener.getsockname()[1]
            self._selector.register(listener, selectors.EVENT_READ, self._accept)
        self._thread = threading.Thread(target=self._serve)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        self._thread.join()
        for key in list(self._selector.get_map().values()):
            cast(socket.socket, key.fileobj).close()
        self._selector.close()

    def cut(self, address: str) -> None:
        """The kernel drops every packet for it, as a cut link would. Its filter is one instruction: keep nothing."""
        program = ctypes.create_string_buffer(struct.pack("HBBI", _BPF_RETURN, 0, 0, 0))
        attached = struct.pack("HP", 1, ctypes.addressof(program))
        self._listeners[address].setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, attached)

    def mend(self, address: str) -> None:
        self._listeners[address].setsockopt(socket.SOL_SOCKET, _SO_DETACH_FILTER, 0)

    def _serve(self) -> None:
        while not self._stopped.is_set():
            for key, _ in self._selector.select(0.1):
                key.data(key.fileobj)

    def _accept(self, listener: socket.socket) -> None:
        self._selector.register(listener.accept()[0], selectors.EVENT_READ, self._answer)

    def _answer(self, connection: socket.socket) -> None:
        address = connection.getsockname()[0]
        with suppress(OSError):
            if request := connection.recv(4096):
                self.requests[address] = request
                if (answer := self.answers[address]) is None:
                    return
                connection.sendall(answer)
                self.answered += 1
        self._selector.unregister(connection)
        connection.close()
