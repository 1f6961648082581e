"""What _kube/connection/kubernetes_core.py relies on. If this fails after an upgrade, mend that module."""

import subprocess
import sys

from kubernetes.config import incluster_config

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube.connection import (
    destination,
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
    theirs = kubernetes_core.client_if_used().AUTH_ARG_MAP
    both = {f"K8S_AUTH_{name.upper()}" for each in kubernetes_core.SERVER_OPTIONS for name in (each, theirs[each])}
    assert both == kubernetes_core.SERVER_NAMES, "kubernetes.core's AUTH_ARG_MAP has changed"


def test_a_pods_credentials_are_where_the_kubernetes_client_looks():
    for name in ("SERVICE_TOKEN_FILENAME", "SERVICE_CERT_FILENAME"):
        assert getattr(destination, name) == getattr(incluster_config, name)


def test_a_pass_does_not_load_the_kubernetes_client_unless_it_needs_it():
    script = f"import sys, {destination.__name__}; sys.exit('kubernetes' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
