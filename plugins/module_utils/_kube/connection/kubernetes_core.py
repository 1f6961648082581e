"""All that we use of kubernetes.core: the connection that K8S_AUTH_* gives its modules. These are its internals."""

from __future__ import annotations

import warnings
from typing import Any

with warnings.catch_warnings():  # The import turns urllib3's warnings off for the whole process.
    from ansible_collections.kubernetes.core.plugins.module_utils.k8s import client

SERVER_OPTIONS = ("host", "api_key", "username", "password", "verify_ssl", "ssl_ca_cert", "cert_file", "key_file")
"""Those that describe one server and the login to it."""

SERVER_NAMES = {f"K8S_AUTH_{name.upper()}" for each in SERVER_OPTIONS for name in (each, client.AUTH_ARG_MAP[each])}


def auth_options() -> dict[str, Any]:
    """What is set, under the Python client's names."""
    return {name: value for name, value in client._create_auth_spec().items() if value not in ("", {})}


def impersonation() -> tuple[str, list[str]]:
    """The user and the groups."""
    headers = client._create_headers()
    return headers.get("Impersonate-User", ""), headers.get("Impersonate-Group", [])
