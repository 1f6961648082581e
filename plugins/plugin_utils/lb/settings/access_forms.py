"""How the values are written that lead to the firewall and to our objects in the cluster."""

from __future__ import annotations

import re
from urllib.parse import urlsplit

from ..model import parsing
from ..model.errors import quoted
from .forms import STRING, Form, matching
from .selectors import DNS_NAME, LABEL

_SCHEMES = ("http", "https")
_BARE_IPV6 = re.compile(r"(?<=://)[0-9a-f]*(:[0-9a-f]*){2,}(?=/|$)", re.IGNORECASE)


def _url(value: object) -> str:
    typed = parsing.text(value).strip("<>")
    if not typed:
        return ""
    if "@" in typed:
        raise ValueError("holds a user name or password; remove it, and set opnsense_lb_api_key_file")
    whole = typed if "://" in typed else f"https://{typed}"
    try:
        url = urlsplit(_BARE_IPV6.sub(r"[\g<0>]", whole, count=1))
        usable = url.scheme in _SCHEMES and re.fullmatch(r"[-\w.:]+", url.hostname or "") and url.port != 0
    except ValueError:
        usable = False
    # A mistyped scheme would pass for the host, and a prefix length for a path.
    if not usable or url.hostname in _SCHEMES or re.search(r"^/\d+$|\s", url.path):
        raise ValueError(f"{quoted(value)} is not a URL; write https://firewall.example.org or https://192.0.2.1:8443")
    # People paste what the browser shows. Any other path is a reverse proxy's prefix.
    prefix = re.sub(r"/(api|ui|\w+\.php)(/.*)?$", "", url.path, flags=re.IGNORECASE).rstrip("/")
    return f"{url.scheme}://{url.netloc.lower()}{prefix}"


def _fingerprint(value: object) -> str:
    typed = parsing.text(value).lower()
    digits = re.sub(r"sha-?256|fingerprint|0x|[-:=()\s]", "", typed)
    if typed and not re.fullmatch(r"[0-9a-f]{64}", digits):
        raise ValueError(f"{quoted(value)} is not a SHA-256 fingerprint; write its 64 hex digits, colons or not")
    return digits


_object_name = matching(DNS_NAME, "a Kubernetes name; write letters, digits, dots and -")
_class = matching(LABEL, "a load balancer class; write one such as opnsense.org/opnsense-lb", lower=False)

URL = Form(_url, STRING)
FINGERPRINT = Form(_fingerprint, STRING)
CLASS = Form(_class, {"type": "string", "pattern": "^[-A-Za-z0-9_./]*$"})
OBJECT_NAME = Form(_object_name, {"type": "string", "pattern": "^[-a-z0-9.]*$"})
NAMESPACE = Form(_object_name, {"type": "string", "pattern": "^[-a-z0-9]*$"})
