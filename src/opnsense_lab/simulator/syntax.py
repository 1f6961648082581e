"""The forms that a field's text can have."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Container

_RESERVED = {"any", "domain", "ftp", "http", "https", "imap", "imaps", "ntp", "smtp", "ssh", "telnet"}
_RESERVED |= {"all", "block", "inet", "inet6", "nat", "pass", "port", "rdr", "table", "tcp", "udp"}


def is_address(text: str) -> bool:
    try:
        ipaddress.ip_address(text)
    except ValueError:
        return False
    return True


def is_subnet(text: str) -> bool:
    address, _, bits = text.partition("/")
    return is_address(address) and is_number(bits, 0, 128 if ":" in address else 32)


def is_address_range(text: str) -> bool:
    first, _, last = text.partition("-")
    return is_address(first) and is_address(last)


def is_host_name(text: str) -> bool:
    return bool(re.fullmatch(r"([A-Za-z0-9_-]+\.)*[A-Za-z][A-Za-z0-9-]*\.?", text))


def is_dns_name(text: str) -> bool:
    """Far more than a host name: a label holds anything but blanks, slashes and stars."""
    return bool(re.fullmatch(r"([^\s/*.]{1,63}(\.|\Z))+", text)) and len(text) <= 253 and not is_address(text)


def is_domain(text: str) -> bool:
    return all(re.fullmatch(r"[A-Za-z0-9]([A-Za-z0-9-]*[A-Za-z0-9])?", label) for label in text.split("."))


def is_tag(text: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z0-9.,_-]{0,512}", text))


def is_number(text: str, lowest: int, highest: int) -> bool:
    return bool(re.fullmatch(r"0|[1-9][0-9]{0,9}", text)) and lowest <= int(text) <= highest


def is_port(text: str, names: Container[str]) -> bool:
    return is_number(text, 1, 65535) or text in names


def is_port_range(text: str, separator: str) -> bool:
    first, _, last = text.partition(separator)
    return is_number(first, 1, 65535) and is_number(last, int(first) + 1, 65535)


def is_alias_name(text: str) -> bool:
    return bool(re.fullmatch(r"(?!__|_$)[A-Za-z_][A-Za-z0-9_]{0,30}", text)) and text not in _RESERVED


def is_description(text: str) -> bool:
    return len(text.encode(errors="replace")) <= 255 and not re.search(r"[\0\t\n\v\f\r]", text)
