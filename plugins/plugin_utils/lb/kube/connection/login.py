"""The ways in which a kubeconfig's user logs in: a fixed credential, a login command, or OIDC."""

from __future__ import annotations

import fcntl
import json
import logging
import math
import multiprocessing
import os
import subprocess
import time
from base64 import b64encode, urlsafe_b64decode
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, Any
from urllib.parse import quote_plus, urlencode

import urllib3
import yaml
from msgspec import convert

from ...model.errors import WAITING
from .kubeconfig import AuthProvider, Cluster, Dumper, Entry, Exec, User, beside, load_yaml, pem, read_bytes

SHARED_FOLDER = "OPNSENSE_LB_LOGINS"
"""The environment name of a private folder that lasts as long as the run. Credentials are shared through it."""

_VERSIONS = ("client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1")
_LONGEST_SECONDS = 120  # enough to log in with a browser
_SPARE_SECONDS = 10  # so that a token does not expire on its way
_SUCCESSORS = {"gcp": "gke-gcloud-auth-plugin", "azure": "kubelogin"}


class LoginError(Exception):
    """There is no credential to be had, so the server is not asked."""


class Credential(Entry, frozen=True):
    authorization: str = ""
    certificate: str = ""  # PEM, with its key
    expiry: float = math.inf


def client_certificate(user: User) -> str:
    if not user.has_certificate:
        return ""
    certificate = pem(user.client_certificate, user.client_certificate_data, "client-certificate")
    return f"{certificate}\n{pem(user.client_key, user.client_key_data, 'client-key')}"


def fixed_authorization(user: User) -> str:
    if user.token_file:
        with suppress(ValueError):
            if token := read_bytes(user.token_file).decode(errors="replace").strip():
                return _bearer(token, f"in {user.token_file}")
        if not user.token:
            raise LoginError(f"The token file {user.token_file} is empty or gone. Put the token there.")
    if user.token:
        return _bearer(user.token, f'of the user "{user.name}"' if user.name else "in K8S_AUTH_API_KEY")
    return "Basic " + b64encode(f"{user.username}:{user.password}".encode()).decode() if user.username else ""


def _bearer(token: str, source: str) -> str:
    # http.client would refuse it too, and quote it.
    if not (token.isascii() and token.isprintable()):
        raise LoginError(f"The token {source} has a line break or another stray character. Remove that.")
    return f"Bearer {token.strip()}"


class _Status(Entry, frozen=True, rename="camel"):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: datetime | None = None


class LoginCommand:
    """A kubeconfig's `exec`. Each task is a new process, so the credential is kept in a file while it lasts."""

    def __init__(self, plugin: Exec, cluster: Cluster, user: User) -> None:
        mode = plugin.interactive_mode or ("" if plugin.api_version == _VERSIONS[0] else "IfAvailable")
        needs = {
            "a command": plugin.command,
            f"the apiVersion {' or '.join(_VERSIONS)}": plugin.api_version in _VERSIONS,
            "the interactiveMode Never or IfAvailable, as there is no terminal": mode in ("Never", "IfAvailable"),
            "a name for each entry of env": all(variable.get("name") for variable in plugin.env),
        }
        for need, is_met in needs.items():
            if not is_met:
                raise ValueError(f'the exec of the user "{user.name}" needs {need}')
        self._plugin, self._name = plugin, f'login command "{plugin.command}" of the user "{user.name}"'
        self._command = [beside(user.file, plugin.command) if "/" in plugin.command else plugin.command, *plugin.args]
        spec = {"interactive": False, **({"cluster": _described(cluster)} if plugin.provide_cluster_info else {})}
        asked = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}
        self._environment = {variable["name"]: variable.get("value", "") for variable in plugin.env}
        self._environment["KUBERNETES_EXEC_INFO"] = json.dumps(asked)
        if not (folder := os.environ.get(SHARED_FOLDER)):
            self._own_folder = TemporaryDirectory()  # It is removed with this object.
            folder = self._own_folder.name
        key = sha256(json.dumps([cluster.server, self._command, self._environment]).encode()).hexdigest()
        self._file = Path(folder, key)

    def credential(self, refused: Credential | None = None) -> Credential:
        """Run the command, unless the kept credential is still valid and is not the one that the server `refused`."""
        try:
            self._file.parent.mkdir(mode=0o700, exist_ok=True)
            with os.fdopen(os.open(self._file, os.O_RDWR | os.O_CREAT, 0o600), "r+") as file:
                fcntl.flock(file, fcntl.LOCK_EX)
                with suppress(ValueError):  # The file is empty, or its writer was killed.
                    if (kept := Credential(*json.load(file))) != refused and time.time() < kept.expiry:
                        return kept
                file.seek(0)
                file.truncate()
                fresh = self._run()
                json.dump([fresh.authorization, fresh.certificate, fresh.expiry], file)
                return fresh
        except OSError as error:
            raise LoginError(f"Cannot keep the login in {self._file.parent}: {error.strerror}. Mend that.") from None

    def _run(self) -> Credential:
        # A pipe would stay open for as long as any child that the command leaves behind, such as a tunnel.
        with TemporaryFile() as stdout, TemporaryFile() as stderr:
            if not (failure := self._wait(stdout, stderr)):
                with suppress(ValueError, KeyError, TypeError):  # No error quotes the output: it may be the credential.
                    return self._parse(load_yaml(_written(stdout), "the output"))
                failure = f"printed no ExecCredential of {self._plugin.api_version}"
            said = " ".join(_written(stderr).decode(errors="replace").split())[-500:].rstrip(".")
        raise LoginError(f"The {self._name} {failure}{f': {said}' if said else ''}. Make it work with kubectl first.")

    def _wait(self, stdout: IO[bytes], stderr: IO[bytes]) -> str:
        """Return how the command failed, if it did. While it runs, show its messages, such as a device code."""
        try:
            process = subprocess.Popen(
                self._command,
                env=os.environ | self._environment,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
            )
        except OSError as error:
            hint = " ".join(self._plugin.install_hint.split()) or "Install it, or correct its path in the kubeconfig."
            raise LoginError(f"The {self._name} cannot be run: {error.strerror}. {hint}") from None
        shown = 0
        try:
            for _ in range(_LONGEST_SECONDS):
                with suppress(subprocess.TimeoutExpired):
                    return f"exited with status {process.returncode}" if process.wait(1) else ""
                news = _written(stderr, shown)
                shown += len(news)
                for line in filter(str.strip, news.decode(errors="replace").splitlines()):
                    _show(f"{WAITING} the {self._name}: {line}")
            return f"had not ended after {_LONGEST_SECONDS} s"
        finally:
            process.kill()
            process.wait()

    def _parse(self, printed: Any) -> Credential:
        status = convert(printed["status"], _Status)
        token, certificate, key = status.token, status.client_certificate_data, status.client_key_data
        if printed["apiVersion"] != self._plugin.api_version or bool(certificate) != bool(key) or not (token or key):
            raise ValueError
        return Credential(
            _bearer(token, f"from the {self._name}") if token else "",
            f"{certificate}\n{key}" if key else "",
            status.expiration_timestamp.timestamp() - _SPARE_SECONDS if status.expiration_timestamp else math.inf,
        )


def _written(file: IO[bytes], start: int = 0) -> bytes:
    """Read without moving the file's position, which the command shares."""
    return os.pread(file.fileno(), 2**20, start)


def _show(line: str) -> None:
    if multiprocessing.parent_process():  # Ansible's workers have no stderr.
        from ansible.utils.display import Display

        Display().display(line, stderr=True, screen_only=True)
    else:
        logging.getLogger(__name__).warning(line)


def _described(cluster: Cluster) -> dict[str, Any]:
    extensions = {entry.get("name"): entry.get("extension") for entry in cluster.extensions}
    authority = pem(cluster.certificate_authority, cluster.certificate_authority_data, "certificate-authority")
    described = {
        "server": cluster.server,
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "certificate-authority-data": b64encode(authority.encode()).decode(),
        "proxy-url": cluster.proxy_url,
    }
    given = {key: value for key, value in described.items() if value}
    return given | {"config": extensions.get("client.authentication.k8s.io/exec")}


class Oidc:
    """The only auth-provider that kubectl still has. The Python client would not check the issuer's certificate."""

    def __init__(self, provider: AuthProvider, user: User, new_pool: Callable[[Cluster], urllib3.PoolManager]) -> None:
        if provider.name != "oidc":
            successor = _SUCCESSORS.get(provider.name, "an exec plugin")
            raise ValueError(f'kubectl has no auth-provider "{provider.name}" any more; log in with {successor}')
        if not provider.config.keys() >= {"idp-issuer-url", "client-id"}:
            raise ValueError(f'the auth-provider of the user "{user.name}" needs idp-issuer-url and client-id')
        self._config, self._user, self._new_pool = provider.config, user, new_pool

    def authorization(self) -> str:
        if not _is_valid(self._config):
            try:
                self._renew()
            except (OSError, ValueError, LookupError, TypeError, StopIteration, urllib3.exceptions.HTTPError) as error:
                why = error.strerror if isinstance(error, OSError) else "the issuer gave no new one"
                raise LoginError(
                    f'The id-token of the user "{self._user.name}" has expired, and cannot be renewed: {why}. '
                    "Log in again."
                ) from None
        return _bearer(self._config["id-token"], f'of the user "{self._user.name}"')

    def _renew(self) -> None:
        """A refresh token may work only once, so its successor is saved in the kubeconfig, as kubectl saves it."""
        path = self._user.file
        with Path(path).open("r+", encoding="utf-8") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            document = load_yaml(read_bytes(path), path)
            entry = next(entry for entry in document["users"] if entry["name"] == self._user.name)
            config = entry["user"]["auth-provider"]["config"]
            if not _is_valid(config):  # Another process may have been first.
                tokens = self._ask_the_issuer(config)
                config["id-token"] = tokens["id_token"]
                config["refresh-token"] = tokens.get("refresh_token") or config["refresh-token"]
                file.write(yaml.dump(document, Dumper=Dumper, sort_keys=False))
                file.truncate()
            self._config = config

    def _ask_the_issuer(self, config: dict[str, str]) -> Any:
        form = {"grant_type": "refresh_token", "refresh_token": config["refresh-token"]}
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        if secret := config.get("client-secret"):
            headers |= urllib3.make_headers(basic_auth=f"{quote_plus(config['client-id'])}:{quote_plus(secret)}")
        else:
            form["client_id"] = config["client-id"]
        authority = config.get("idp-certificate-authority", ""), config.get("idp-certificate-authority-data", "")

        def ask(method: str, url: str, **options: Any) -> Any:
            with self._new_pool(Cluster(url, *authority)) as pool:
                return pool.urlopen(method, url, timeout=20, retries=False, **options).json()

        described = ask("GET", f"{config['idp-issuer-url'].rstrip('/')}/.well-known/openid-configuration")
        return ask("POST", described["token_endpoint"], body=urlencode(form), headers=headers)


def _is_valid(config: dict[str, str]) -> bool:
    try:
        claims = json.loads(urlsafe_b64decode(config["id-token"].split(".")[1] + "=="))
        return bool(claims["exp"] > time.time() + _SPARE_SECONDS)
    except (ValueError, LookupError, TypeError, AttributeError):
        return False
