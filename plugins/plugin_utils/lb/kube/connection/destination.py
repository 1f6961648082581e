"""From the settings to one server and one user: by a kubeconfig, else as the pod, with K8S_AUTH_* laid over either."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ...model.errors import SettingsError
from ...settings.table import Settings
from . import kubernetes_core
from .kubeconfig import Cluster, Kubeconfig, User, merge

SERVICE_TOKEN_FILENAME = "/var/run/secrets/kubernetes.io/serviceaccount/token"
SERVICE_CERT_FILENAME = "/var/run/secrets/kubernetes.io/serviceaccount/ca.crt"

_DEFAULT = "~/.kube/config"


@dataclass(frozen=True, repr=False)
class Destination:
    context: str
    cluster: Cluster
    user: User
    options: dict[str, Any]  # from K8S_AUTH_*


@contextmanager
def blaming_the_kubeconfig(settings: Settings) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        which = f'"{settings.kubeconfig or os.environ.get("K8S_AUTH_KUBECONFIG") or _DEFAULT}"'
        which += f' with context "{settings.context}"' if settings.context else ""
        raise SettingsError(f"opnsense_lb_kubeconfig (KUBECONFIG): cannot use {which}: {error}") from None


def find_destination(settings: Settings) -> Destination:
    """The one that `settings.cluster` names, once that is chosen."""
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
    cluster, user = Cluster(), User()
    if "host" in options and _has_login(_with_login(user, options)):
        context = ""
    else:
        context, cluster, user = _select(
            kubeconfig or options.get("kubeconfig", ""), context or options.get("context", "")
        )
    cluster = _with_server(cluster, options)
    cluster = replace(cluster, server=_url(cluster, options))
    is_secure = cluster.server.startswith("https:")
    if not is_secure:  # kubectl sends no credential in the clear.
        user = User(as_user=user.as_user, as_uid=user.as_uid, as_groups=user.as_groups, as_extra=user.as_extra)
    if not (is_by_variable and _has_login(user)):
        user = _with_login(user, options)
    if is_secure and not _has_login(user):
        raise ValueError(f'the context "{context}" has no user with a way to log in; give it one')
    as_user, as_groups = kubernetes_core.impersonation()
    user = replace(user, as_user=as_user or user.as_user, as_groups=as_groups or user.as_groups)
    return Destination(context, cluster, user, options)


def _select(kubeconfig: str, context: str) -> tuple[str, Cluster, User]:
    # Not Path's own: they raise for a user with no home, or with one that is closed to them.
    named = [os.path.expanduser(each) for each in (kubeconfig or _DEFAULT).split(os.pathsep) if each]  # noqa: PTH111
    paths = [Path(each) for each in named if os.path.isfile(each)]  # noqa: PTH113
    merged = merge(paths)
    if context := context or merged.current_context:
        if paths:
            return context, *_entries(merged, context)
    elif (paths or not kubeconfig) and (pod := _pod()):
        return "", *pod
    if not paths:
        raise ValueError("it is not a file; correct the path")
    raise ValueError(f"it has no current context; set opnsense_lb_context to {_one_of(merged)}")


def _entries(merged: Kubeconfig, name: str) -> tuple[Cluster, User]:
    if name not in merged.contexts:
        raise ValueError(f'it has no context "{name}"; set opnsense_lb_context to {_one_of(merged)}')
    context = merged.contexts[name]
    cluster, user = merged.clusters.get(context.cluster, Cluster()), merged.users.get(context.user, User())
    if not cluster.server:
        raise ValueError(f'it has no server for the cluster "{context.cluster}"; add that')
    has_certificate = user.certificate_file or user.certificate_data
    conflicts = {
        "certificate-authority and certificate-authority-data": cluster.ca_file and cluster.ca_data,
        "a certificate authority and insecure-skip-tls-verify": (cluster.ca_file or cluster.ca_data)
        and cluster.is_insecure,
        "client-certificate and client-certificate-data": user.certificate_file and user.certificate_data,
        "client-key and client-key-data": has_certificate and user.key_file and user.key_data,
        "a token and a username": (user.token or user.token_file) and (user.username or user.password),
        "exec and auth-provider": user.exec and user.auth_provider,
    }
    for both, is_so in conflicts.items():
        if is_so:
            raise ValueError(f'the context "{name}" has both {both}; remove one')
    if has_certificate and not (user.key_file or user.key_data):
        raise ValueError(f'the user "{user.name}" has a client certificate and no client-key; add it')
    if (user.as_uid or user.as_groups or user.as_extra) and not user.as_user:
        raise ValueError(f'the user "{user.name}" impersonates groups, a UID or extras but no user; add "as"')
    return cluster, user


def _one_of(merged: Kubeconfig) -> str:
    return f"one of {', '.join(sorted(merged.contexts))}" if merged.contexts else "one that you add to it"


def _pod() -> tuple[Cluster, User] | None:
    host, port = os.environ.get("KUBERNETES_SERVICE_HOST"), os.environ.get("KUBERNETES_SERVICE_PORT")
    if not (host and port and Path(SERVICE_TOKEN_FILENAME).is_file()):
        return None
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    return Cluster(server=server, ca_file=SERVICE_CERT_FILENAME), User(token_file=SERVICE_TOKEN_FILENAME)


def _with_server(cluster: Cluster, options: dict[str, Any]) -> Cluster:
    if "ssl_ca_cert" in options:
        cluster = replace(cluster, ca_file=options["ssl_ca_cert"], ca_data="")
    is_insecure = not options.get("verify_ssl", not cluster.is_insecure)
    return replace(cluster, server=options.get("host", cluster.server), is_insecure=is_insecure)


def _with_login(user: User, options: dict[str, Any]) -> User:
    if "cert_file" in options:
        files = {"certificate_file": options["cert_file"], "key_file": options.get("key_file", options["cert_file"])}
        user = replace(user, certificate_data="", key_data="", **files)
    if "api_key" in options:
        return replace(user, token=options["api_key"].strip(), token_file="")
    if options.keys() >= {"username", "password"}:
        return replace(user, token="", token_file="", username=options["username"], password=options["password"])
    return user


def _has_login(user: User) -> bool:
    has_certificate = user.certificate_file or user.certificate_data
    return bool(user.token or user.token_file or user.username or has_certificate or user.exec or user.auth_provider)


def _url(cluster: Cluster, options: dict[str, Any]) -> str:
    """Without any user name and password, since it is shown."""
    typed = cluster.server
    if "://" not in typed:
        # Only a whole URL makes kubectl read the TLS settings, so a bare address in a kubeconfig is plain HTTP.
        typed = f"{'https' if 'host' in options else 'http'}://{typed}"
    try:
        url = urlsplit(typed)
        is_usable = (
            url.scheme in ("http", "https") and url.hostname and url.port != 0 and not set(typed) & set(" \t\r\n")
        )
    except ValueError:
        is_usable = False
    if not is_usable:
        raise ValueError("the server is not a URL; write one such as https://192.0.2.10:6443")
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path.rstrip('/')}"
