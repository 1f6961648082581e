"""Stop and record each connection that would leave loopback, unless it is made in a test's own network namespace."""

import fcntl
import os
import socket
import sys
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

RECORD, HOME = "CONNECTION_GUARD_RECORD", "CONNECTION_GUARD_HOME"
_SIOCGSKNS = 0x894C
_EVENTS = frozenset(("socket.connect", "socket.sendto", "socket.sendmsg"))


def install(record):
    """In this process, and through sitecustomize.py in each Python that inherits its environment."""
    paths = filter(None, (str(Path(__file__).parent), os.environ.get("PYTHONPATH")))
    os.environ.update({RECORD: str(record), HOME: _namespace(), "PYTHONPATH": os.pathsep.join(paths)})
    watch()


def environment():
    """For a child that inherits nothing."""
    return {RECORD: os.environ[RECORD], HOME: os.environ[HOME], "PYTHONPATH": str(Path(__file__).parent)}


def watch():
    record, home = Path(os.environ[RECORD]), os.environ[HOME]

    def check(event, arguments):
        if event not in _EVENTS:
            return
        connection, address = arguments
        if not address or connection.family not in (socket.AF_INET, socket.AF_INET6) or is_local(address[0]):
            return
        # The tests of packaging install from the package index.
        if _namespace_of(connection) not in (home, None) or "pip._internal" in sys.modules:
            return
        # The product outlives most errors, so raising one would not fail the test.
        with suppress(OSError), record.open("a") as file:
            print(f"{address[0]} port {address[1]}, by {sys.argv[:2]}", file=file)
        raise PermissionError(f"A test may not connect to {address[0]}.")

    sys.addaudithook(check)


def take_stopped():
    record = Path(os.environ[RECORD])
    if stopped := record.read_text().splitlines():
        record.write_text("")
    return stopped


def is_local(host):
    try:
        address = ip_address(host)
    except ValueError:
        return host in ("", "localhost")
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified


def _namespace():
    with suppress(OSError):
        return str(Path("/proc/thread-self/ns/net").readlink())
    return os.environ.get(HOME, "")


def _namespace_of(connection):
    """A socket sends where it was made, whichever thread uses it. Only root may ask, and only root makes namespaces."""
    try:
        descriptor = fcntl.ioctl(connection, _SIOCGSKNS)
    except OSError:
        return None
    try:
        return str(Path(f"/proc/self/fd/{descriptor}").readlink())
    finally:
        os.close(descriptor)
