"""The transport to the cluster: it gives kubernetes.core's client a credential, TLS settings and a proxy."""

from __future__ import annotations

import os
import socket
import ssl
import sys
import threading
import warnings
from collections.abc import Mapping
from contextlib import suppress
from importlib.util import find_spec
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote, unquote, urljoin, urlsplit

import urllib3
from msgspec.structs import replace
from urllib3.connection import HTTPConnection
from urllib3.util import Url, parse_url

from ...model.errors import KubeconfigError
from ...outside import tls_context
from ...settings.table import Settings
from .kubeconfig import DEFAULT_PATH, Cluster, User, find_destination, pem, read_bytes
from .kubernetes_core import CoreClient
from .login import Credential, LoginCommand, LoginError, Oidc, client_certificate, fixed_authorization

USER_AGENT = "opnsense-lb"  # and so our field manager
_SOCKETS = 32
_MILLISECONDS_TO_ACKNOWLEDGE = 1000
_MOST_REQUESTS = 10  # in one chain of redirects, as in Go


class Session:
    def __init__(self, settings: Settings) -> None:
        """Raise KubeconfigError for a kubeconfig that cannot be used. Nothing is asked or run yet."""
        self._clients: dict[str, tuple[str, CoreClient]] = {}  # by origin, each with its client certificate
        self._changing_clients = threading.Lock()
        try:
            self._to = find_destination(settings)
            cluster, user = self._to.cluster, self._to.user
            self.server, self._origin = cluster.server, _origin(cluster.server)
            self._oidc = Oidc(user.auth_provider, user, new_pool) if user.auth_provider else None
            command = LoginCommand(user.exec, cluster, user) if user.exec else None
            self._command = None if user.has_fixed_login else command
            if user.token_file and not user.token:
                read_bytes(user.token_file)
            self._client(self._origin, client_certificate(user))
        except ValueError as error:
            which = f'"{settings.kubeconfig or os.environ.get("K8S_AUTH_KUBECONFIG") or DEFAULT_PATH}"'
            which += f' with context "{settings.context}"' if settings.context else ""
            raise KubeconfigError(f"opnsense_lb_kubeconfig (KUBECONFIG): cannot use {which}: {error}") from None

    def close(self) -> None:
        with self._changing_clients:
            for _, client in self._clients.values():
                client.close()

    def send(self, method: str, path: str, body: Any, seconds: float) -> urllib3.BaseHTTPResponse:
        """As `Transport.send`, but it may also raise LoginError."""
        url = self.server + path
        for _ in range(_MOST_REQUESTS):
            response = self._send(method, url, body, seconds)
            # The other redirects turn a write into a GET, whose success would pass for the write's.
            if response.status not in (307, 308) or not (target := _redirection(url, response)):
                break
            if _origin(url) != self._origin == _origin(target):
                break  # Another host must not choose what is asked with our credential.
            url = target
        return response

    def _send(self, method: str, url: str, body: Any, seconds: float) -> urllib3.BaseHTTPResponse:
        origin, path = _origin(url), parse_url(url).request_uri

        def send_with(credential: Credential) -> urllib3.BaseHTTPResponse:
            try:
                client = self._client(origin, credential.certificate)
            except ValueError as error:
                raise LoginError(f"The kubeconfig cannot be used for {origin}: {error}.") from None
            return client.send(method, path, body, seconds, credential.authorization)

        if origin != self._origin:
            return send_with(Credential())
        if not self._command:
            return send_with(self._fixed_credential())
        response = send_with(credential := self._command.credential())
        return send_with(self._command.credential(refused=credential)) if response.status == 401 else response

    def _fixed_credential(self) -> Credential:
        """Files are read for each request, since tokens and certificates are renewed on disk."""
        user = self._to.user
        authorization = fixed_authorization(user) or (self._oidc.authorization() if self._oidc else "")
        try:
            return Credential(authorization, client_certificate(user))
        except ValueError as error:
            raise LoginError(f"The client certificate is gone: {error}. Put it back.") from None

    def _client(self, origin: str, certificate: str) -> CoreClient:
        with self._changing_clients:
            known = self._clients.get(origin)
            if not known or known[0] != certificate:
                pool = new_pool(replace(self._to.cluster, server=origin), certificate, self._to.options)
                headers = _impersonation(self._to.user) if origin == self._origin else {}
                self._clients[origin] = certificate, CoreClient(origin, pool, {"User-Agent": USER_AGENT, **headers})
                if known:
                    known[1].close()
            return self._clients[origin][1]


def _origin(url: str) -> str:
    parts = parse_url(url)
    default_port = 443 if parts.scheme == "https" else 80
    return Url(parts.scheme, host=parts.host, port=None if parts.port == default_port else parts.port).url


def _redirection(url: str, response: urllib3.BaseHTTPResponse) -> str:
    """Where to go next, if anywhere. An answer over plain HTTP could be anybody's, so HTTPS is never left."""
    with suppress(KeyError, ValueError):
        target = parse_url(urljoin(url, response.headers["Location"]))
        if target.host and target.scheme in ("https", urlsplit(url).scheme):
            return target.url
    return ""


def _impersonation(user: User) -> dict[str, list[str]]:
    listed = {
        "User": [user.as_user] if user.as_user else [],
        "Uid": [user.as_uid] if user.as_uid else [],
        "Group": list(user.as_groups),
        **{f"Extra-{quote(key, safe='')}": values for key, values in user.as_user_extra.items()},
    }
    if not all(value.isprintable() for values in listed.values() for value in values):
        raise ValueError(f'the user "{user.name}" impersonates something that is not one line of text; correct it')
    # http.client writes Latin-1, and the server reads UTF-8.
    return {f"Impersonate-{name}": [value.encode().decode("latin-1") for value in listed[name]] for name in listed}


def new_pool(cluster: Cluster, certificate: str = "", options: Mapping[str, Any] = {}) -> urllib3.PoolManager:
    """`options` are those of K8S_AUTH_*."""
    settings: dict[str, Any] = {"maxsize": _SOCKETS}
    if sys.platform == "linux" and urlsplit(cluster.server).hostname == os.environ.get("KUBERNETES_SERVICE_HOST"):
        # That address also leads to the API server of a node that has just died. A slow server still acknowledges.
        impatience = socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _MILLISECONDS_TO_ACKNOWLEDGE
        settings["socket_options"] = [*HTTPConnection.default_socket_options, impatience]
    if cluster.server.startswith("https:"):
        context = _context(cluster, certificate)
        settings |= {"ssl_context": context, "cert_reqs": context.verify_mode}
        settings["server_hostname"] = cluster.tls_server_name or None
    typed = options.get("proxy") or cluster.proxy_url or proxy_from_environment(cluster.server)
    if not typed or _is_exempt(cluster.server, options.get("no_proxy", "")):
        return urllib3.PoolManager(**settings)
    proxy = _parse_proxy(typed)
    login = [unquote(part) for part in proxy.auth.partition(":")[::2]] if proxy.auth else []
    if proxy.scheme in ("socks5", "socks5h"):
        if not find_spec("socks"):
            raise ValueError("a SOCKS proxy needs the Python package PySocks; install it beside Ansible")
        from urllib3.contrib.socks import SOCKSProxyManager

        # As for kubectl, the proxy looks the name up.
        settings |= dict(zip(("username", "password"), login, strict=False))
        return SOCKSProxyManager(f"socks5h://{proxy.netloc}", **settings)
    headers = urllib3.make_headers(**{"proxy_basic_auth": ":".join(login) or None, **options.get("proxy_headers", {})})
    if proxy.scheme == "https":
        settings["proxy_ssl_context"] = _context(cluster, "")
        settings["proxy_ssl_context"].load_default_certs()
    return urllib3.ProxyManager(f"{proxy.scheme}://{proxy.netloc}", proxy_headers=headers, **settings)


def _context(cluster: Cluster, certificate: str) -> ssl.SSLContext:
    context = tls_context(verify=not cluster.insecure_skip_tls_verify)
    if cluster.insecure_skip_tls_verify:
        warnings.simplefilter("ignore", urllib3.exceptions.InsecureRequestWarning)
    elif cluster.certificate_authority or cluster.certificate_authority_data:
        authority = pem(cluster.certificate_authority, cluster.certificate_authority_data, "certificate-authority")
        try:
            context.load_verify_locations(cadata=authority)
        except (ssl.SSLError, ValueError):
            raise ValueError("its certificate authority is no certificate; give it in PEM format") from None
    else:
        context.load_default_certs()
    if certificate:
        # Python reads a key only from a file. This one is gone before the first request.
        with TemporaryDirectory() as folder:
            Path(folder, "client.pem").write_text(certificate)
            try:
                context.load_cert_chain(Path(folder, "client.pem"), password="")
            except ssl.SSLError:
                raise ValueError("its client certificate and key are no pair; give both as unencrypted PEM") from None
    return context


def _parse_proxy(typed: str) -> Url:
    # The error never quotes the URL, which may hold a password.
    with suppress(ValueError):
        proxy = parse_url(typed)
        if proxy.host and proxy.scheme in ("http", "https", "socks5", "socks5h"):
            return proxy
    raise ValueError(
        "proxy-url or HTTPS_PROXY is not an http, https or socks5 URL; write http://proxy.example.org:3128"
    )


def proxy_from_environment(server: str) -> str:
    """By Go's rules. Python's differ on loopback, networks and ALL_PROXY."""
    url = urlsplit(server)
    address = _address(url.hostname or "")
    if url.hostname == "localhost" or (address and address.is_loopback) or _is_exempt(server, _variable("no_proxy")):
        return ""
    proxy = _variable(f"{url.scheme}_proxy")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


def _is_exempt(server: str, no_proxy: str) -> bool:
    url = urlsplit(server)
    port = str(url.port or (443 if url.scheme == "https" else 80))
    return any(_matches(entry.strip(), url.hostname or "", port) for entry in no_proxy.lower().split(","))


def _matches(entry: str, host: str, port: str) -> bool:
    address = _address(host)
    if entry == "*":
        return True
    with suppress(ValueError):
        network = ip_network(entry, strict=False)
        return bool(address and address in network)
    name, its_port = entry.rsplit(":", 1) if ":" in entry else (entry, "")
    if not name or its_port not in ("", port):
        return False
    if address:
        return address == _address(name.strip("[]"))
    # A leading dot asks for subdomains alone.
    name = name[1:] if name.startswith("*.") else name
    return host.endswith(name) if name.startswith(".") else f".{host}".endswith(f".{name}")


def _address(host: str) -> IPv4Address | IPv6Address | None:
    with suppress(ValueError):
        return ip_address(host)
    return None


def _variable(name: str) -> str:
    return os.environ.get(name.upper()) or os.environ.get(name, "")
