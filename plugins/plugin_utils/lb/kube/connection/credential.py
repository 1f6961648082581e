"""What a login yields."""

from __future__ import annotations

from dataclasses import dataclass


class LoginError(Exception):
    """There is no credential to be had, so the server is not asked."""


@dataclass(frozen=True, repr=False)
class Credential:
    authorization: str = ""
    certificate: str = ""  # PEM, with its key


def bearer(token: str, source: str) -> str:
    # http.client would refuse it too, and quote it.
    if not (token.isascii() and token.isprintable()):
        raise LoginError(f"The token {source} has a line break or another stray character. Remove that.")
    return f"Bearer {token.strip()}"
