"""A program that prints a credential. It runs once for as long as that lasts, although each task is a new process."""

from __future__ import annotations

import fcntl
import json
import math
import os
import subprocess
import threading
import time
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from hashlib import sha256
from io import StringIO
from pathlib import Path
from typing import IO, Any

from .credential import Credential, LoginError, bearer
from .kubeconfig import Cluster, Exec, User, beside, parse, pem

SHARED_FOLDER = "OPNSENSE_LB_LOGINS"
"""The environment name of a private folder that lasts as long as the run. Credentials are shared through it."""

_VERSIONS = ("client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1")
_LONGEST_SECONDS = 120  # enough to log in with a browser
_SPARE_SECONDS = 5  # so that a token does not expire on its way


class ExecPlugin:
    def __init__(self, cluster: Cluster, user: User) -> None:
        self._exec = plugin = parse(Exec, user.exec, user.origin)
        _check(plugin, user.name)
        self._name = f'The login command "{plugin.command}" of the user "{user.name}"'
        self._command = [beside(user.origin, plugin.command) if "/" in plugin.command else plugin.command]
        self._command += plugin.arguments
        spec = {"interactive": False, **({"cluster": _described(cluster)} if plugin.wants_cluster else {})}
        asked = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}
        self._environment = {each["name"]: each.get("value") or "" for each in plugin.environment}
        self._environment["KUBERNETES_EXEC_INFO"] = json.dumps(asked)
        key = sha256(json.dumps([cluster.server, self._command, self._environment]).encode()).hexdigest()
        self._file = Path(folder, key) if (folder := os.environ.get(SHARED_FOLDER)) else None
        self._threads = threading.Lock()
        self._known = (Credential(), -math.inf)

    def credential(self) -> Credential:
        with self._threads:
            if time.time() >= self._known[1]:
                with self._shared() as shared:
                    self._known = _stored(shared)
                    if time.time() >= self._known[1]:
                        self._known = credential, expiry = self._run()
                        shared.truncate(0)
                        json.dump([credential.authorization, credential.certificate, expiry], shared)
            return self._known[0]

    def forget(self, credential: Credential) -> None:
        """Unless someone else has replaced it already."""
        with self._threads, self._shared() as shared:
            if self._known[0] == credential:
                self._known = (credential, -math.inf)
            if _stored(shared)[0] == credential:
                shared.truncate(0)

    @contextmanager
    def _shared(self) -> Iterator[IO[str]]:
        if not self._file:
            yield StringIO()
            return
        try:
            self._file.parent.mkdir(mode=0o700, exist_ok=True)
            with os.fdopen(os.open(self._file, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600), "a+") as shared:
                fcntl.flock(shared, fcntl.LOCK_EX)
                yield shared
        except OSError as error:
            raise LoginError(f"Cannot keep the login in {self._file.parent}: {error.strerror}. Mend that.") from None

    def _run(self) -> tuple[Credential, float]:
        try:
            ran = subprocess.run(
                self._command,
                env=os.environ | self._environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_LONGEST_SECONDS,
            )
        except OSError as error:
            hint = _line(self._exec.install_hint) or "Install it, or correct its path in the kubeconfig."
            raise LoginError(f"{self._name} cannot be run: {error.strerror}. {hint}") from None
        except subprocess.TimeoutExpired as error:
            raise self._failed(f"had not ended after {_LONGEST_SECONDS} s", error.stderr) from None
        if ran.returncode:
            raise self._failed(f"exited with status {ran.returncode}", ran.stderr)
        try:
            return self._read(json.loads(ran.stdout))
        except (ValueError, KeyError, TypeError, AttributeError):
            # What it printed may be the credential.
            raise self._failed(f"printed no ExecCredential of {self._exec.api_version}", ran.stderr) from None

    def _read(self, printed: Any) -> tuple[Credential, float]:
        status = printed["status"]
        token, certificate, key = (status.get(name) for name in ("token", "clientCertificateData", "clientKeyData"))
        if printed["apiVersion"] != self._exec.api_version or bool(certificate) != bool(key) or not (token or key):
            raise ValueError
        expires = status.get("expirationTimestamp")
        expiry = datetime.fromisoformat(expires).timestamp() - _SPARE_SECONDS if expires else math.inf
        authorization = bearer(token, f'that "{self._exec.command}" printed') if token else ""
        return Credential(authorization, f"{certificate}\n{key}" if key else ""), expiry

    def _failed(self, how: str, stderr: bytes | None) -> LoginError:
        said = _line((stderr or b"").decode(errors="replace"))[-500:].rstrip(".")
        return LoginError(f"{self._name} {how}{f': {said}' if said else ''}. Make it work with kubectl first.")


def _check(plugin: Exec, user: str) -> None:
    variables = [each for each in plugin.environment if isinstance(each, dict) and each.get("name")]
    texts = [*plugin.arguments, *(each[key] for each in variables for key in ("name", "value") if each.get(key))]
    mode = plugin.interactive_mode or ("" if plugin.api_version == _VERSIONS[0] else "IfAvailable")
    problems = {
        "has no command; add it": not plugin.command,
        f"needs the apiVersion {' or '.join(_VERSIONS)}": plugin.api_version not in _VERSIONS,
        "needs the interactiveMode Never or IfAvailable, as there is no terminal": mode not in ("Never", "IfAvailable"),
        "has an entry of env with no name; add it": len(variables) < len(plugin.environment),
        "has args or env that are not text; quote them": not all(isinstance(each, str) for each in texts),
    }
    for problem, is_so in problems.items():
        if is_so:
            raise ValueError(f'the exec of the user "{user}" {problem}')


def _described(cluster: Cluster) -> dict[str, Any]:
    extensions = {each.get("name"): each.get("extension") for each in cluster.extensions if isinstance(each, dict)}
    authority = pem(cluster.ca_file, cluster.ca_data, "certificate-authority")
    described = {
        "server": cluster.server,
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.is_insecure,
        "certificate-authority-data": b64encode(authority.encode()).decode(),
        "proxy-url": cluster.proxy_url,
    }
    given = {key: value for key, value in described.items() if value}
    return given | {"config": extensions.get("client.authentication.k8s.io/exec")}


def _stored(shared: IO[str]) -> tuple[Credential, float]:
    shared.seek(0)
    with suppress(ValueError):  # It is empty, or its writer was killed.
        authorization, certificate, expiry = json.load(shared)
        return Credential(authorization, certificate), expiry
    return Credential(), -math.inf


def _line(text: str) -> str:
    return " ".join(text.split())
