"""Ask each node's kube-proxy for /healthz, all from one thread.

An HTTP library would cost several times the processor time, and would follow proxies, redirects and endless answers.
This reads the first twelve bytes, which end with the status, and hangs up.
"""

from __future__ import annotations

import errno
import selectors
import socket
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.records import Address

Answer = Literal["ok", "alive", "unavailable", "silent"]
"""200; any other sign of life, such as a refusal; 503; nothing."""

# Also the time to accept a connection. The node's kernel does that, however busy its processors are.
ROUND_SECONDS = 0.3
# On a busy node, kube-proxy may be slow to answer.
ROUNDS_TO_ANSWER = 7
# A process may often open only 1,024 files. More nodes than this take turns.
MOST_AT_ONCE = 500
_STATUS_BYTES = len("HTTP/1.1 200")
_STATUSES: Mapping[bytes, Answer] = {b" 200": "ok", b" 503": "unavailable"}
_SIGNS_OF_LIFE = (errno.ECONNREFUSED, errno.ECONNRESET, errno.EPIPE)
_UNREACHABLE = (errno.EHOSTUNREACH, errno.ENETUNREACH, errno.EHOSTDOWN, errno.ETIMEDOUT)


@dataclass
class _Probe:
    node: str
    address: Address
    connection: socket.socket
    rounds_left: int = 1
    received: bytes = b""


class Prober:
    def __init__(self, port: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._port, self._clock = port, clock
        self._selector = selectors.DefaultSelector()
        self._open: dict[str, _Probe] = {}
        self._answers: dict[str, Answer] = {}
        self._turn = 0

    def round(self, targets: Mapping[str, Address]) -> dict[str, Answer]:
        """Take one round's time. A node is left out while nothing new is known of it, or if the fault is our own."""
        started, self._answers = self._clock(), {}
        for probe in [opened for opened in self._open.values() if targets.get(opened.node) != opened.address]:
            self._end(probe, None)
        self._start_some(targets)
        deadline = self._clock() + ROUND_SECONDS
        while (left := deadline - self._clock()) > 0:
            self._advance(left)
        self._advance(0)
        # After a longer round, this machine was starved or frozen, and a silence may be its own.
        if self._clock() - started < 2 * ROUND_SECONDS:
            for probe in list(self._open.values()):
                probe.rounds_left -= 1
                if not probe.rounds_left:
                    self._end(probe, "silent")
        return self._answers

    def close(self) -> None:
        for probe in list(self._open.values()):
            self._end(probe, None)
        self._selector.close()

    def _start_some(self, targets: Mapping[str, Address]) -> None:
        nodes = list(targets)
        for _ in nodes:
            if len(self._open) >= MOST_AT_ONCE:
                return
            self._turn = (self._turn + 1) % len(nodes)
            if (node := nodes[self._turn]) not in self._open:
                self._start(node, targets[node])

    def _start(self, node: str, address: Address) -> None:
        try:
            connection = socket.socket(socket.AF_INET if address.version == 4 else socket.AF_INET6)
        except OSError:  # No files left, or no IPv6 here.
            return
        connection.setblocking(False)
        probe = self._open[node] = _Probe(node, address, connection)
        self._selector.register(connection, selectors.EVENT_WRITE, probe)
        if (code := connection.connect_ex((str(address), self._port))) not in (0, errno.EINPROGRESS):
            self._end(probe, _meaning_of(code))

    def _advance(self, seconds: float) -> None:
        for key, _ in self._selector.select(seconds):
            try:
                (self._ask if key.events == selectors.EVENT_WRITE else self._read)(key.data)
            except BlockingIOError:
                continue
            except OSError as error:
                self._end(key.data, _meaning_of(error.errno))

    def _ask(self, probe: _Probe) -> None:
        """If the connection has failed, sending raises the reason."""
        host = probe.address if probe.address.version == 4 else f"[{probe.address}]"
        headers = f"Host: {host}:{self._port}\r\nUser-Agent: opnsense-lb\r\nConnection: close"
        probe.connection.send(f"GET /healthz HTTP/1.1\r\n{headers}\r\n\r\n".encode())
        probe.rounds_left = ROUNDS_TO_ANSWER
        self._selector.modify(probe.connection, selectors.EVENT_READ, probe)

    def _read(self, probe: _Probe) -> None:
        more = probe.connection.recv(_STATUS_BYTES - len(probe.received))
        probe.received += more
        if not more or len(probe.received) == _STATUS_BYTES:
            is_http = probe.received.startswith(b"HTTP/1.")
            self._end(probe, _STATUSES.get(probe.received[len("HTTP/1.1") :], "alive") if is_http else "alive")

    def _end(self, probe: _Probe, answer: Answer | None) -> None:
        del self._open[probe.node]
        self._selector.unregister(probe.connection)
        probe.connection.close()
        if answer:
            self._answers[probe.node] = answer


def _meaning_of(code: int | None) -> Answer | None:
    return "alive" if code in _SIGNS_OF_LIFE else "silent" if code in _UNREACHABLE else None
