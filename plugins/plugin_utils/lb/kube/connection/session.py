"""Requests to the chosen server, as the chosen user."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote

import urllib3

from ...settings.table import Settings
from .credential import Credential, LoginError
from .destination import blaming_the_kubeconfig, find_destination
from .kubeconfig import User
from .login import Login
from .pools import new_pool


class Session:
    def __init__(self, settings: Settings) -> None:
        """Raise SettingsError for a kubeconfig that cannot be used. Nothing is asked or run yet."""
        with blaming_the_kubeconfig(settings):
            self._to = find_destination(settings)
            self._login = Login(self._to.cluster, self._to.user)
            self._impersonation = list(_impersonation(self._to.user))
            self._certificate = self._login.certificate
            self._pool = new_pool(self._to.cluster, self._certificate, self._to.options)
        self._changing_pool = threading.Lock()
        self.server = self._to.cluster.server

    def send(self, method: str, path: str, headers: Mapping[str, str], **options: Any) -> Any:
        """Return urllib3's response, or raise its error or LoginError."""
        credential = self._login.credential()
        response = self._send(credential, method, path, headers, options)
        if response.status == 401 and self._login.reject(credential):
            response.drain_conn()
            return self._send(self._login.credential(), method, path, headers, options)
        return response

    def close(self) -> None:
        self._pool.clear()

    def _send(
        self, credential: Credential, method: str, path: str, given: Mapping[str, str], options: Mapping[str, Any]
    ) -> Any:
        headers = urllib3.HTTPHeaderDict([*given.items(), *self._impersonation])
        if credential.authorization:
            headers["Authorization"] = credential.authorization
        pool = self._pool_for(credential.certificate)
        return pool.urlopen(method, self.server + path, headers=headers, retries=False, **options)

    def _pool_for(self, certificate: str) -> urllib3.PoolManager:
        with self._changing_pool:
            if certificate != self._certificate:
                try:
                    pool = new_pool(self._to.cluster, certificate, self._to.options)
                except ValueError as error:
                    raise LoginError(f"The login command's answer cannot be used: {error}.") from None
                self._pool.clear()
                self._pool, self._certificate = pool, certificate
            return self._pool


def _impersonation(user: User) -> Iterator[tuple[str, str]]:
    listed = {
        "User": [user.as_user] if user.as_user else [],
        "Uid": [user.as_uid] if user.as_uid else [],
        "Group": user.as_groups,
        **{f"Extra-{quote(str(key), safe='')}": values for key, values in user.as_extra.items()},
    }
    for name, values in listed.items():
        if not isinstance(values, list) or not all(isinstance(each, str) and each.isprintable() for each in values):
            raise ValueError(f'the user "{user.name}" impersonates something that is not one line of text; correct it')
        # http.client writes Latin-1, and the server reads UTF-8.
        yield from ((f"Impersonate-{name}", each.encode().decode("latin-1")) for each in values)
