"""All that we use of kubernetes.core and `kubernetes`. Much of it is their internals, which a release may move."""

from __future__ import annotations

import os
import warnings
from pathlib import Path
from typing import Any

import urllib3
from kubernetes.client.rest import RESTClientObject
from kubernetes.config import kube_config

from .._core.failures import SettingsError

with warnings.catch_warnings():  # The import turns urllib3's warnings off for the whole process.
    from ansible_collections.kubernetes.core.plugins.module_utils.k8s import client as kubernetes_core


class Connection:
    def __init__(self, kubeconfig: str, context: str, sockets: int) -> None:
        self._configuration = _configure(kubeconfig, context)
        self._configuration.connection_pool_maxsize = sockets
        self._impersonation = kubernetes_core._create_headers()
        self.pool: urllib3.PoolManager = RESTClientObject(self._configuration).pool_manager
        self.host: str = self._configuration.host
        if not self._configuration.verify_ssl:
            warnings.simplefilter("ignore", urllib3.exceptions.InsecureRequestWarning)

    def headers(self) -> urllib3.HTTPHeaderDict:
        """Who we are. Ask for each request: this is what refreshes an expiring token."""
        headers = urllib3.HTTPHeaderDict()
        for auth in self._configuration.auth_settings().values():
            if auth["value"]:
                headers[auth["key"]] = auth["value"]
        for name, values in self._impersonation.items():
            for value in values if isinstance(values, list) else [values]:
                headers.add(name, value)
        return headers

    def close(self) -> None:
        self.pool.clear()
        # Keys from a kubeconfig are in temporary files by now, and Ansible's workers run no exit handlers.
        kube_config._cleanup_temp_files()


def _configure(kubeconfig: str, context: str) -> Any:
    paths = [Path(path).expanduser() for path in kubeconfig.split(os.pathsep) if path]
    if paths and not any(path.is_file() for path in paths):
        raise SettingsError(f'opnsense_lb_kubeconfig (KUBECONFIG): "{kubeconfig}" is not a file; correct the path')
    try:
        auth = kubernetes_core._create_auth_spec(kubeconfig=kubeconfig or None, context=context or None)
        return kubernetes_core._create_configuration(auth)
    except Exception as error:  # The loader raises whatever its parser or a credential plugin does.
        # A parser's message quotes the file, which holds credentials.
        why = (
            str(error).rstrip(".") if isinstance(error, kube_config.ConfigException) else "it is not a valid kubeconfig"
        )
        which = f'"{kubeconfig or "~/.kube/config"}"' + (f' with context "{context}"' if context else "")
        raise SettingsError(
            f"opnsense_lb_kubeconfig (KUBECONFIG): cannot use {which}: {why}; give one that kubectl works with"
        ) from None
