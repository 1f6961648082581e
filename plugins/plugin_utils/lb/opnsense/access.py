"""How to reach the firewall, and the key to it."""

from __future__ import annotations

import re
import ssl
from collections.abc import Callable
from pathlib import Path

from ..model import parsing
from ..model.records import Record


class Access(Record):
    url: str
    api_key: str
    api_secret: str
    ca_file: str = ""
    fingerprint: str = ""
    validate_certs: bool = True

    def __repr__(self) -> str:
        return f"Access({self.url})"


def read_key_file(path: str, decrypt: Callable[[bytes], bytes] = bytes) -> tuple[str, str]:
    """Read the file that OPNsense downloads. No error shows any of its content."""
    found: dict[str, set[str]] = {"key": set(), "secret": set()}
    saved = read_file(path)
    try:
        lines = parsing.decode(decrypt(saved)).splitlines()
    except ValueError as error:
        raise ValueError(f'"{path}" {error}') from None
    for line in lines:
        if match := re.fullmatch(r"(?:export\s+)?(?:opnsense_)?(?:api_?)?(key|secret)\s*[=:](.*)", line.strip(), re.I):
            found[match[1].lower()] |= {parsing.text(re.sub(r"\s#.*", "", match[2]).rstrip(" ,;"))} - {""}
    for name, values in found.items():
        if len(values) != 1:
            count = "several" if values else "no"
            raise ValueError(f'"{path}" has {count} {name}= lines; give the file as OPNsense downloads it')
    return found["key"].pop(), found["secret"].pop()


def check_ca_file(path: str) -> None:
    if read_file(path).startswith(b"$ANSIBLE_VAULT"):
        raise ValueError(f'"{path}" is encrypted; a certificate is no secret, so run ansible-vault decrypt on it')
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(Path(path).expanduser())
    except ssl.SSLError:
        raise ValueError(f'"{path}" holds no certificate; give the certificate authority in PEM format') from None


def read_file(path: str) -> bytes:
    try:
        return Path(path).expanduser().read_bytes()
    except (OSError, RuntimeError) as error:
        raise ValueError(f'cannot read "{path}": {getattr(error, "strerror", error)}; correct the path') from None
