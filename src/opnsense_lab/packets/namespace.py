"""A network namespace that has no name and no mount, so that it ends with our process however that ends."""

from __future__ import annotations

import ctypes
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from opnsense_lab.errors import LabError

_CLONE_NEWNET = 0x40000000
_CURRENT = "/proc/thread-self/ns/net"
_DEBIAN_PACKAGES = {"ip": "iproute2", "nft": "nftables", "conntrack": "conntrack"}
_PRIVILEGES = "the packet lab needs root on Linux (CAP_SYS_ADMIN and CAP_NET_ADMIN) to make network namespaces"


class UnprivilegedError(LabError):
    """This process may not make or configure network namespaces."""


class Namespace:
    def __init__(self, *, forwards: bool = False) -> None:
        _require_privileges()
        with _returning():
            _libc("unshare", _CLONE_NEWNET)
            self._descriptor = os.open(_CURRENT, os.O_RDONLY)
        settings = {"ipv4/ip_forward": forwards, "ipv6/conf/all/forwarding": forwards}
        # Duplicate address detection would hold each new address back for a second.
        for name in ("ipv6/conf/{}/accept_dad", "ipv4/conf/{}/send_redirects", "ipv4/conf/{}/rp_filter"):
            settings |= {name.format("all"): False, name.format("default"): False}
        self.configure(settings)
        self.ip("link set lo up")

    def close(self) -> None:
        os.close(self._descriptor)

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Move this thread in. The sockets, threads and processes that it makes meanwhile stay there."""
        with _returning():
            _libc("setns", self._descriptor, _CLONE_NEWNET)
            yield

    def configure(self, settings: Mapping[str, int]) -> None:
        """Set these under /proc/sys/net, where they are the namespace's own."""
        with self.entered():
            for name, value in settings.items():
                Path("/proc/sys/net", name).write_text(str(int(value)))

    def ip(self, *commands: str, family: int | None = None) -> None:
        self._run("ip", [*([f"-{family}"] if family else []), "-batch"], "\n".join(commands))

    def nft(self, script: str) -> None:
        self._run("nft", ["--file"], script)

    def conntrack(self, *arguments: str) -> str:
        """Return the entries that it names. To conntrack, deleting an entry that has just expired is a failure."""
        with self.entered():
            result = subprocess.run([_locate("conntrack"), *arguments], capture_output=True, text=True, check=False)
        if result.returncode and "0 flow entries" not in result.stderr:
            raise LabError(f"conntrack failed in the packet lab: {result.stderr.strip()}")
        return result.stdout

    def wire(self, device: str, other: Namespace, other_device: str) -> None:
        """Lay a cable from here to there."""
        there = f"/proc/{os.getpid()}/fd/{other._descriptor}"
        self.ip(f"link add {device} type veth peer name {other_device} netns {there}", f"link set {device} up")
        other.ip(f"link set {other_device} up")

    def route_to(self, device: str, own: Mapping[int, str], host: Namespace, addresses: Mapping[int, str]) -> None:
        """Be the router of a host that has a cable to itself. The addresses are by family."""
        self.wire(device, host, "eth0")
        here, there = [], []
        for family, address in addresses.items():
            via = own[family]
            here += [f"address add {via} dev {device}", f"route add {address} dev {device}"]
            there += [f"address add {address} dev eth0", f"route add {via} dev eth0", f"route add default via {via}"]
        self.ip(*here)
        host.ip(*there)

    def _run(self, program: str, flags: list[str], script: str) -> None:
        command = [_locate(program), *flags, "-"]
        with self.entered():
            result = subprocess.run(command, input=f"{script}\n", capture_output=True, text=True, check=False)
        if result.returncode:
            raise LabError(f"{program} failed in the packet lab: {result.stderr.strip()}\nIt was given:\n{script}")


def _locate(program: str) -> str:
    if found := shutil.which(program):
        return found
    raise LabError(f"the packet lab needs {program} on PATH. On Debian: apt-get install {_DEBIAN_PACKAGES[program]}")


def _require_privileges() -> None:
    if sys.platform != "linux":
        raise UnprivilegedError(_PRIVILEGES)
    effective = int(Path("/proc/self/status").read_text().partition("CapEff:")[2].split()[0], 16)
    net_admin, sys_admin = 1 << 12, 1 << 21
    if not (effective & net_admin and effective & sys_admin):
        raise UnprivilegedError(_PRIVILEGES)


@contextmanager
def _returning() -> Iterator[None]:
    with Path(_CURRENT).open("rb") as home:
        _libc("setns", home.fileno(), _CLONE_NEWNET)  # never leave without knowing that there is a way back
        try:
            yield
        finally:
            _libc("setns", home.fileno(), _CLONE_NEWNET)


def _libc(function: str, *arguments: int) -> None:
    # os.unshare and os.setns need Python 3.12.
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments):
        raise UnprivilegedError(f"{_PRIVILEGES}, and {function} said: {os.strerror(ctypes.get_errno())}")
