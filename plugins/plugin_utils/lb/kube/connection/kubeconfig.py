"""From the settings to one server and one user: by a kubeconfig, else as the pod, with K8S_AUTH_* laid over either.

A ValueError says what is wrong, but quotes no value, which may be a credential.
"""

from __future__ import annotations

import os
import re
from base64 import b64decode
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar, TypeVar
from urllib.parse import urlsplit

import yaml
from ansible.module_utils.common.yaml import SafeDumper, SafeLoader
from msgspec import Struct, ValidationError, convert, field
from msgspec.structs import replace

from ...settings.table import Settings
from . import kubernetes_core

E = TypeVar("E", bound="Entry")

DEFAULT_PATH = "~/.kube/config"
SERVICE_TOKEN_FILENAME = "/var/run/secrets/kubernetes.io/serviceaccount/token"
SERVICE_CERT_FILENAME = "/var/run/secrets/kubernetes.io/serviceaccount/ca.crt"


class Entry(Struct, frozen=True, rename="kebab"):
    def __repr__(self) -> str:
        return type(self).__name__  # The fields may hold credentials.


class Cluster(Entry, frozen=True):
    server: str = ""
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""
    extensions: tuple[dict[str, Any], ...] = ()


class Exec(Entry, frozen=True, rename="camel"):
    command: str = ""
    args: tuple[str, ...] = ()
    env: tuple[dict[str, str], ...] = ()
    api_version: str = ""
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: str = ""


class AuthProvider(Entry, frozen=True):
    name: str = ""
    config: dict[str, str] = field(default_factory=dict)


class User(Entry, frozen=True):
    token: str = ""
    token_file: str = field(default="", name="tokenFile")
    username: str = ""
    password: str = ""
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    exec: Exec | None = None
    auth_provider: AuthProvider | None = None
    as_user: str = field(default="", name="as")
    as_uid: str = ""
    as_groups: tuple[str, ...] = ()
    as_user_extra: dict[str, list[str]] = field(default_factory=dict)
    name: str = ""
    file: str = ""  # the kubeconfig that defines this user

    @property
    def has_certificate(self) -> bool:
        return bool(self.client_certificate or self.client_certificate_data)

    @property
    def has_fixed_login(self) -> bool:
        return bool(self.token or self.token_file or self.username or self.has_certificate)

    @property
    def has_login(self) -> bool:
        return bool(self.has_fixed_login or self.exec or self.auth_provider)


class _Context(Entry, frozen=True):
    cluster: str = ""
    user: str = ""


class _Named(Entry, frozen=True):
    name: str = ""
    context: _Context = _Context()
    cluster: Cluster = Cluster()
    user: User = User()


class _Document(Entry, frozen=True):
    kind: str = "Config"
    current_context: str = ""
    contexts: tuple[_Named, ...] = ()
    clusters: tuple[_Named, ...] = ()
    users: tuple[_Named, ...] = ()


class Destination(Entry, frozen=True):
    context: str
    cluster: Cluster
    user: User
    options: dict[str, Any]  # from K8S_AUTH_*


def find_destination(settings: Settings) -> Destination:
    """Once `settings.cluster` is chosen, only that server is accepted."""
    chosen = settings.cluster
    if not chosen or chosen.asked != (settings.kubeconfig, settings.context):
        return resolve(settings.kubeconfig, settings.context, is_by_variable=bool(settings.context))
    found = resolve(settings.kubeconfig, chosen.context or settings.context, chosen.is_by_variable)
    if chosen.server not in ("", found.cluster.server):
        raise ValueError(f"it now leads to {found.cluster.server}, but this run serves {chosen}; undo that, or restart")
    return found


def resolve(kubeconfig: str, context: str, is_by_variable: bool) -> Destination:
    options = kubernetes_core.auth_options()
    if is_by_variable and "host" in options:
        # The login that goes with that server must not be sent to another.
        options = {name: value for name, value in options.items() if name not in kubernetes_core.SERVER_OPTIONS}
    if "host" in options and _with_login(User(), options).has_login:
        context, cluster, user = "", Cluster(), User()
    else:
        context, cluster, user = _select(
            kubeconfig or options.get("kubeconfig", ""), context or options.get("context", "")
        )
    cluster = _with_server(cluster, options)
    is_secure = cluster.server.startswith("https:")
    if not is_secure:  # kubectl sends no credential in the clear.
        user = User(
            as_user=user.as_user, as_uid=user.as_uid, as_groups=user.as_groups, as_user_extra=user.as_user_extra
        )
    if not (is_by_variable and user.has_login):
        user = _with_login(user, options)
    if is_secure and not user.has_login:
        raise ValueError(f'the context "{context}" has no user with a way to log in; give it one')
    as_user, as_groups = kubernetes_core.impersonation()
    user = replace(user, as_user=as_user or user.as_user, as_groups=tuple(as_groups) or user.as_groups)
    return Destination(context, cluster, user, options)


def _select(kubeconfig: str, context: str) -> tuple[str, Cluster, User]:
    # Path's own methods raise for a user with no home, or with one that is closed to them.
    paths = map(os.path.expanduser, (kubeconfig or DEFAULT_PATH).split(os.pathsep))
    documents = {path: _read(path) for path in filter(os.path.isfile, paths)}
    for document in documents.values():
        context = context or document.current_context
    if not context and (documents or not kubeconfig) and (pod := _pod()):
        return "", *pod
    if not documents:
        raise ValueError("it is not a file; correct the path")

    contexts: dict[str, _Context] = {}
    clusters: dict[str, Cluster] = {}
    users: dict[str, User] = {}
    for path, document in reversed(documents.items()):  # The first file to name an entry wins.
        contexts |= {entry.name: entry.context for entry in document.contexts}
        clusters |= {entry.name: _rooted(entry.cluster, path) for entry in document.clusters}
        users |= {
            entry.name: replace(_rooted(entry.user, path), name=entry.name, file=path) for entry in document.users
        }
    if not context or context not in contexts:
        missing = f'context "{context}"' if context else "current context"
        choice = f"one of {', '.join(sorted(contexts))}" if contexts else "one that you add to it"
        raise ValueError(f"it has no {missing}; set opnsense_lb_context to {choice}")
    names = contexts[context]
    cluster, user = clusters.get(names.cluster, Cluster()), users.get(names.user, User())
    if not cluster.server:
        raise ValueError(f'it has no server for the cluster "{names.cluster}"; add that')
    _check(context, cluster, user)
    return context, cluster, user


def _check(context: str, cluster: Cluster, user: User) -> None:
    authorities = (cluster.certificate_authority, cluster.certificate_authority_data)
    keys = (user.client_key, user.client_key_data)
    conflicts = {
        "certificate-authority and certificate-authority-data": all(authorities),
        "a certificate authority and insecure-skip-tls-verify": any(authorities) and cluster.insecure_skip_tls_verify,
        "client-certificate and client-certificate-data": user.client_certificate and user.client_certificate_data,
        "client-key and client-key-data": user.has_certificate and all(keys),
        "a token and a username": (user.token or user.token_file) and (user.username or user.password),
        "exec and auth-provider": user.exec and user.auth_provider,
    }
    for both, is_so in conflicts.items():
        if is_so:
            raise ValueError(f'the context "{context}" has both {both}; remove one')
    if user.has_certificate and not any(keys):
        raise ValueError(f'the user "{user.name}" has a client certificate and no client-key; add it')
    if (user.as_uid or user.as_groups or user.as_user_extra) and not user.as_user:
        raise ValueError(f'the user "{user.name}" impersonates groups, a UID or extras but no user; add "as"')


def _pod() -> tuple[Cluster, User] | None:
    host, port = os.environ.get("KUBERNETES_SERVICE_HOST"), os.environ.get("KUBERNETES_SERVICE_PORT")
    if not (host and port and Path(SERVICE_TOKEN_FILENAME).is_file()):
        return None
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    return Cluster(server, SERVICE_CERT_FILENAME), User(token_file=SERVICE_TOKEN_FILENAME)


def _with_server(cluster: Cluster, options: dict[str, Any]) -> Cluster:
    if "ssl_ca_cert" in options:
        cluster = replace(cluster, certificate_authority=options["ssl_ca_cert"], certificate_authority_data="")
    if "verify_ssl" in options:
        cluster = replace(cluster, insecure_skip_tls_verify=not options["verify_ssl"])
    typed = options.get("host", cluster.server)
    if "://" not in typed:
        # Only a whole URL makes kubectl read the TLS settings, so a bare address in a kubeconfig is plain HTTP.
        typed = f"{'https' if 'host' in options else 'http'}://{typed}"
    with suppress(ValueError):
        url = urlsplit(typed)
        if url.scheme in ("http", "https") and url.hostname and url.port != 0 and not re.search(r"\s", typed):
            # The URL is shown, so any user name and password are left out.
            return replace(cluster, server=f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path.rstrip('/')}")
    raise ValueError("the server is not a URL; write one such as https://192.0.2.10:6443")


def _with_login(user: User, options: dict[str, Any]) -> User:
    if certificate := options.get("cert_file"):
        user = replace(user, client_certificate=certificate, client_key=options.get("key_file", certificate))
    if "api_key" in options:
        return replace(user, token=options["api_key"].strip(), token_file="")
    if options.keys() >= {"username", "password"}:
        return replace(user, token="", token_file="", username=options["username"], password=options["password"])
    return user


def _read(path: str) -> _Document:
    try:
        document = convert(load_yaml(read_bytes(path), path) or {}, _Document)
    except ValidationError as error:
        raise ValueError(
            f"{path} has a wrong type: {error}; for text, quote it, and for a flag write true or false"
        ) from None
    if document.kind not in ("", "Config"):
        raise ValueError(f"{path} is another kind of manifest")
    for word, entries in (("context", document.contexts), ("cluster", document.clusters), ("user", document.users)):
        for name, count in Counter(entry.name for entry in entries).items():
            if count > 1:
                raise ValueError(f'{path} has the {word} "{name}" twice')
    return document


def _rooted(entry: E, kubeconfig: str) -> E:
    names = ("certificate_authority", "client_certificate", "client_key", "token_file")
    return replace(entry, **{name: beside(kubeconfig, path) for name in names if (path := getattr(entry, name, ""))})


def beside(kubeconfig: str, path: str) -> str:
    """A relative path starts at the folder of the file that holds it."""
    return os.path.normpath(Path(kubeconfig).absolute().parent / path)


def read_bytes(path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None


def pem(file: str, data: str, key: str) -> str:
    """The text that `key` or `key`-data gives. Anything around the PEM blocks may be lost."""
    if file:
        return read_bytes(file).decode("ascii", errors="ignore")
    try:
        return b64decode(data.replace("\r", "").replace("\n", ""), validate=True).decode("ascii", errors="ignore")
    except ValueError:
        raise ValueError(f"{key}-data is not base64; encode the whole file with base64") from None


class _Loader(SafeLoader):
    """YAML as Go reads it: 2030-01-01 is text, y and n are true and false, and a null is the same as no key."""

    bool_values: ClassVar = SafeLoader.bool_values | {"y": True, "n": False}

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        return {key: value for key, value in super().construct_mapping(node, deep).items() if value is not None}


class Dumper(SafeDumper):
    """It quotes what Go would not take for text."""


_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)
for _dialect in (_Loader, Dumper):
    _dialect.add_implicit_resolver("tag:yaml.org,2002:bool", re.compile("[yYnN]$"), "yYnN")


def load_yaml(text: bytes, source: str) -> Any:
    try:
        return next(yaml.load_all(text, _Loader), None)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise ValueError(f"{source}{f' line {mark.line + 1}' if mark else ''} is not valid YAML") from None
