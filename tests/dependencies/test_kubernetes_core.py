"""What _kube/connection/kubernetes_core.py relies on. If this fails after an upgrade, mend that module."""

from ansible_collections.opnsense_lb.kubernetes.plugins.module_utils._kube.connection import kubernetes_core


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
    assert {"K8S_AUTH_CA_CERT", "K8S_AUTH_SSL_CA_CERT"} <= kubernetes_core.SERVER_NAMES, "AUTH_ARG_MAP has changed"
