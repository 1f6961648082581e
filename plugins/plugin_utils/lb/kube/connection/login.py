"""The ways in which a kubeconfig's user logs in."""

from __future__ import annotations

from base64 import b64encode
from contextlib import suppress

from .credential import Credential, LoginError, bearer
from .exec_plugin import ExecPlugin
from .kubeconfig import Cluster, User, pem, read_bytes
from .oidc import Oidc


class Login:
    def __init__(self, cluster: Cluster, user: User) -> None:
        self._user, self.certificate = user, ""
        if user.certificate_file or user.certificate_data:
            certificate = pem(user.certificate_file, user.certificate_data, "client-certificate")
            self.certificate = f"{certificate}\n{pem(user.key_file, user.key_data, 'client-key')}"
        if user.token_file and not user.token:
            read_bytes(user.token_file)
        self._oidc = Oidc(user) if user.auth_provider else None
        plugin = ExecPlugin(cluster, user) if user.exec else None
        self._plugin = None if user.token or user.token_file or user.username or self.certificate else plugin

    def credential(self) -> Credential:
        """Ask for each request: tokens are rotated, and expire."""
        return self._plugin.credential() if self._plugin else Credential(self._authorization(), self.certificate)

    def reject(self, credential: Credential) -> bool:
        """The server refused it. Return whether there may be another."""
        if self._plugin:
            self._plugin.forget(credential)
        return bool(self._plugin)

    def _authorization(self) -> str:
        user = self._user
        if user.token_file:
            with suppress(ValueError):
                if token := read_bytes(user.token_file).decode(errors="replace").strip():
                    return bearer(token, f"in {user.token_file}")
            if not user.token:
                raise LoginError(f"The token file {user.token_file} is empty or gone. Put the token there.")
        if user.token:
            return bearer(user.token, f'of the user "{user.name}"' if user.name else "in K8S_AUTH_API_KEY")
        if user.username:
            return "Basic " + b64encode(f"{user.username}:{user.password}".encode()).decode()
        return self._oidc.authorization() if self._oidc else ""
