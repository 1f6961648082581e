"""What kube/connection/kubernetes_core.py relies on. If this fails after an upgrade, mend that module."""

import subprocess
import sys
from io import BytesIO

import urllib3
from kubernetes.config import incluster_config

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube.connection import (
    kubeconfig,
    kubernetes_core,
)


def test_the_environment_is_read_under_the_names_that_we_expect(monkeypatch):
    assert (kubernetes_core.auth_options(), kubernetes_core.impersonation()) == ({}, ("", []))
    same = ("host", "api_key", "username", "password", "kubeconfig", "context", "proxy", "no_proxy")
    names = {
        **dict(zip(same, same, strict=True)),
        "ssl_ca_cert": "ca_cert",
        "cert_file": "client_cert",
        "key_file": "client_key",
    }
    given = {name: name for name in names.values()} | {"validate_certs": "no", "proxy_headers_user_agent": "me"}
    for name, value in (given | {"impersonate_user": "jo", "impersonate_groups": "ops,dev"}).items():
        monkeypatch.setenv(f"K8S_AUTH_{name.upper()}", value)

    expected = names | {"verify_ssl": False, "proxy_headers": {"user_agent": "me"}}
    assert kubernetes_core.auth_options() == expected, "kubernetes.core's _create_auth_spec() has changed"
    assert kubernetes_core.impersonation() == ("jo", ["ops", "dev"]), "kubernetes.core's _create_headers() has changed"
    theirs = kubernetes_core.core.AUTH_ARG_MAP
    both = {f"K8S_AUTH_{name.upper()}" for each in kubernetes_core.SERVER_OPTIONS for name in (each, theirs[each])}
    assert both == kubernetes_core.SERVER_NAMES, "kubernetes.core's AUTH_ARG_MAP has changed"


def test_a_pods_credentials_are_where_the_kubernetes_client_looks():
    for name in ("SERVICE_TOKEN_FILENAME", "SERVICE_CERT_FILENAME"):
        assert getattr(kubeconfig, name) == getattr(incluster_config, name)


def test_the_client_is_built_from_the_parts_that_we_expect():
    """kubernetes.core's `_create_configuration` and `_set_header`, `ApiClient.rest_client`, and a `discoverer`."""
    sent = []

    def urlopen(method, url, headers, **options):
        sent.append((method, url, urllib3.HTTPHeaderDict(headers), options["redirect"]))
        return urllib3.HTTPResponse(BytesIO(b"gone"), {"Retry-After": "1"}, 404, preload_content=False)

    pool = urllib3.PoolManager()
    pool.urlopen = urlopen
    client = kubernetes_core.CoreClient("https://cluster.invalid", pool, {"User-Agent": "me"})
    response = client.send("GET", "/version?a=b", None, 1, "")

    [(method, url, headers, follows_redirects)] = sent
    assert (method, url, follows_redirects) == ("GET", "https://cluster.invalid/version?a=b", False)
    assert (headers["User-Agent"], headers.get("Authorization")) == ("me", None)
    assert (response.status, response.headers["Retry-After"], response.data) == (404, "1", b"gone")


ONLY_THE_CLIENT = f"""
import sys, urllib3, {kubernetes_core.__name__} as ours
ours.CoreClient("https://cluster.invalid", urllib3.PoolManager(), {{}})
slow = ("kubernetes.client.api.", "kubernetes.client.models.", "kubernetes.config")
slow += ("google.auth", "oauthlib", "websocket")
slow += ("pydantic", "dateutil.parser") if sys.modules["kubernetes"].__version__.startswith("37.") else ()
assert not (loaded := [name for name in sys.modules if name.startswith(slow)]), loaded

import kubernetes
from kubernetes.stream import stream
assert callable(stream) and kubernetes.config.load_kube_config and kubernetes.__project__
assert kubernetes.client.CoreV1Api and kubernetes.client.V1Pod is kubernetes.client.models.V1Pod
assert kubernetes.client.ApiClient is ours.ApiClient and kubernetes.__version__ == kubernetes.client.__version__
assert kubernetes.utils.parse_quantity("1k") == 1000

client = ours.ApiClient()
assert client._ApiClient__deserialize("2030-01-02T03:04:05Z", "datetime").year == 2030
if kubernetes.__version__.startswith("37."):
    import pydantic
    from kubernetes.client import api_client, api_response
    assert client.sanitize_for_serialization([pydantic.SecretStr("a")]) == ["a"]
    assert isinstance(api_client.ApiResponse(status_code=200, data=1, raw_data=b""), api_response.ApiResponse)
"""


def test_only_the_client_is_imported_and_the_rest_of_the_package_still_works():
    ran = subprocess.run([sys.executable, "-c", ONLY_THE_CLIENT], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
