"""Which proxy a server is reached through. Python's own rules differ from Go's on loopback, networks and ALL_PROXY."""

from __future__ import annotations

import os
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit


def proxy_from_environment(server: str) -> str:
    url = urlsplit(server)
    address = _address(url.hostname or "")
    if url.hostname == "localhost" or (address and address.is_loopback) or is_exempt(server, _variable("no_proxy")):
        return ""
    proxy = _variable(f"{url.scheme}_proxy")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


def is_exempt(server: str, no_proxy: str) -> bool:
    url = urlsplit(server)
    port = str(url.port or (443 if url.scheme == "https" else 80))
    return any(_matches(entry.strip(), url.hostname or "", port) for entry in no_proxy.lower().split(","))


def _matches(entry: str, host: str, port: str) -> bool:
    address = _address(host)
    if entry == "*":
        return True
    if "/" in entry:
        with suppress(ValueError):
            return bool(address and address in ip_network(entry, strict=False))
        return False
    name, its_port = (entry, "") if _address(entry) or ":" not in entry else entry.rsplit(":", 1)
    if not name or its_port not in ("", port):
        return False
    if address:
        return address == _address(name.strip("[]"))
    # A leading dot asks for subdomains alone.
    name = name[1:] if name.startswith("*.") else name
    return host.endswith(name) if name.startswith(".") else f".{host}".endswith(f".{name}")


def _address(host: str) -> IPv4Address | IPv6Address | None:
    with suppress(ValueError):
        return ip_address(host)
    return None


def _variable(name: str) -> str:
    return os.environ.get(name.upper()) or os.environ.get(name, "")
