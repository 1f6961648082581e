"""All that we use of kubernetes.core: the connection that K8S_AUTH_* gives its modules. These are its internals.

Its import brings the whole Kubernetes client, which is slow. So it is loaded only where such a name is set.
"""

from __future__ import annotations

import os
import warnings
from typing import Any

SERVER_OPTIONS = ("host", "api_key", "username", "password", "verify_ssl", "ssl_ca_cert", "cert_file", "key_file")
"""Those that describe one server and the login to it."""

_THEIR_OTHER_NAMES = ("validate_certs", "ca_cert", "client_cert", "client_key")
SERVER_NAMES = {f"K8S_AUTH_{name.upper()}" for name in (*SERVER_OPTIONS, *_THEIR_OTHER_NAMES)}


def client_if_used() -> Any:
    if not any(name.startswith("K8S_AUTH_") for name in os.environ):
        return None
    with warnings.catch_warnings():  # The import turns urllib3's warnings off for the whole process.
        from ansible_collections.kubernetes.core.plugins.module_utils.k8s import client
    return client


def auth_options() -> dict[str, Any]:
    """What is set, under the Python client's names."""
    given = client._create_auth_spec() if (client := client_if_used()) else {}
    return {name: value for name, value in given.items() if value not in ("", {})}


def impersonation() -> tuple[str, list[str]]:
    """The user and the groups."""
    headers = client._create_headers() if (client := client_if_used()) else {}
    return headers.get("Impersonate-User", ""), headers.get("Impersonate-Group", [])


client_if_used()  # Ansible forks a worker for each task. What is loaded here is loaded once.
