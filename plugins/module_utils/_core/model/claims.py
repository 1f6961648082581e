"""The claim annotation, a stored format: `uid=UID addresses=FRONTEND[@POOL],...`."""

from __future__ import annotations

import re
from collections.abc import Mapping

from .addresses import Frontend, parse_frontend

ANNOTATION = "opnsense.org/assigned-addresses"

Claim = Mapping[Frontend, str]
"""Each frontend, with the pool that the Service asked for when it got there.

Remembering the pool tells a changed request, which moves a Service, from an edited pool, which must not.
"""


def read_claim(text: str, uid: str) -> Claim:
    """Tenants can write the annotation, so what is malformed or names another UID is no claim."""
    match = re.fullmatch(r"uid=(\S+) addresses=(\S{1,1024})", text.strip())
    if not match or match[1] != uid:
        return {}
    entries = (entry.partition("@") for entry in match[2].split(","))
    return {frontend: pool for written, _, pool in entries if (frontend := parse_frontend(written))}


def write_claim(claim: Claim, uid: str) -> str:
    entries = ",".join(f"{frontend}@{pool}" if pool else str(frontend) for frontend, pool in claim.items())
    return f"uid={uid} addresses={entries}" if claim else ""
