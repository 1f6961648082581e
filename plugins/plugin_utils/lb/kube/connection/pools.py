"""Sockets to one server, with its TLS settings and its proxy."""

from __future__ import annotations

import ssl
import warnings
from collections.abc import Mapping
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import unquote

import urllib3

from ...tls import client_context
from .kubeconfig import Cluster, pem
from .proxies import is_exempt, proxy_from_environment

SOCKETS = 32


def new_pool(cluster: Cluster, certificate: str, options: Mapping[str, Any]) -> urllib3.PoolManager:
    """`options` are those of K8S_AUTH_*."""
    context = _context(cluster, certificate)
    settings: dict[str, Any] = {"maxsize": SOCKETS, "ssl_context": context, "cert_reqs": context.verify_mode}
    if cluster.tls_server_name:
        settings["server_hostname"] = cluster.tls_server_name
    typed = options.get("proxy") or cluster.proxy_url or proxy_from_environment(cluster.server)
    if not typed or is_exempt(cluster.server, options.get("no_proxy", "")):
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


def _parse_proxy(typed: str) -> urllib3.util.Url:
    # Never quoted, as it may hold a password.
    with suppress(ValueError):
        proxy = urllib3.util.parse_url(typed)
        if proxy.host and proxy.scheme in ("http", "https", "socks5", "socks5h"):
            return proxy
    raise ValueError(
        "proxy-url or HTTPS_PROXY is not an http, https or socks5 URL; write http://proxy.example.org:3128"
    )


def _context(cluster: Cluster, certificate: str) -> ssl.SSLContext:
    context = client_context(verify=not cluster.is_insecure)
    if cluster.is_insecure:
        warnings.simplefilter("ignore", urllib3.exceptions.InsecureRequestWarning)
    elif cluster.ca_file or cluster.ca_data:
        authority = pem(cluster.ca_file, cluster.ca_data, "certificate-authority")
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
