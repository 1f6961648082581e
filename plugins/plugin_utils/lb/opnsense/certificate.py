"""A look at the firewall's certificate. Nothing is sent but the handshake."""

from __future__ import annotations

import socket
import ssl
from hashlib import sha256
from pathlib import Path
from urllib.parse import urlsplit

import certifi

from ..model.errors import SetupError
from ..model.records import Record
from ..outside import CONNECT_SECONDS, tls_context


class Certificate(Record):
    fingerprint: str
    is_trusted: bool  # by this machine
    is_public: bool  # a pod trusts it too


def read_certificate(url: str, ca_file: str) -> Certificate:
    own, public = tls_context(verify=True), tls_context(verify=True)
    public.load_verify_locations(certifi.where())
    if ca_file:
        own.load_verify_locations(Path(ca_file).expanduser())
    else:
        own.load_default_certs()
    trusted = _fingerprint(url, own)
    is_public = bool(trusted and not ca_file and _fingerprint(url, public))
    return Certificate(trusted or _fingerprint(url, tls_context(verify=False)), bool(trusted), is_public)


def _fingerprint(url: str, context: ssl.SSLContext) -> str:
    """Empty if the context does not trust the certificate."""
    parts = urlsplit(url)
    try:
        with (
            socket.create_connection((parts.hostname, parts.port or 443), CONNECT_SECONDS) as plain,
            context.wrap_socket(plain, server_hostname=parts.hostname) as secure,
        ):
            return sha256(secure.getpeercert(binary_form=True) or b"").digest().hex(":").upper()
    except ssl.SSLCertVerificationError:
        return ""
    except (OSError, UnicodeError) as error:
        why = "it does not speak HTTPS" if isinstance(error, ssl.SSLError) else getattr(error, "strerror", "") or error
        raise SetupError(f"Cannot reach the firewall at {url}: {why}. Check the address and port in --url.") from None
