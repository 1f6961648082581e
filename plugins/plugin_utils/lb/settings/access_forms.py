"""How the values are written that lead to the firewall and to our objects in the cluster."""

from __future__ import annotations

import re
from urllib.parse import urlsplit

from ..model import parsing
from ..model.errors import quoted
from .forms import STRING, Form, matching
from .selectors import DNS_NAME, LABEL


def _url(value: object) -> str:
    typed = parsing.text(value)
    if not typed:
        return ""
    if "@" in typed:
        raise ValueError("holds a user name or password; remove it, and set opnsense_lb_api_key_file")
    if typed.count(":") > 1 and not set("/[") & set(typed):
        typed = f"[{typed}]"
    try:
        url = urlsplit(typed if "://" in typed else f"https://{typed}")
        usable = url.scheme in ("http", "https") and re.fullmatch(r"[-\w.:]+", url.hostname or "") and url.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise ValueError(f"{quoted(value)} is not a URL; write https://firewall.example.org or https://192.0.2.1:8443")
    # People paste what the browser shows. Any other path is a reverse proxy's prefix.
    prefix = re.sub(r"/(api|ui|index\.php)(/.*)?$", "", url.path, flags=re.IGNORECASE).rstrip("/")
    return f"{url.scheme}://{url.netloc.lower()}{prefix}"


def _fingerprint(value: object) -> str:
    typed = parsing.text(value).lower()
    digits = re.sub(r"^sha-?256( fingerprint)?[:= ]|[:\s]", "", typed)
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
