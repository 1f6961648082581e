"""What _kube/connection.py relies on. If this fails after an upgrade of kubernetes or kubernetes.core, mend that."""

import json
import tempfile
from base64 import b64encode

import certifi

from ansible_collections.opnsense_lb.kubernetes.plugins.module_utils._kube.connection import Connection


def test_server_token_and_impersonation_arrive_and_no_file_is_left(tmp_path, monkeypatch):
    authorities = b64encode(certifi.contents().encode()).decode()
    cluster = {"server": "https://127.0.0.1:1", "certificate-authority-data": authorities}
    kubeconfig = tmp_path / "config"
    entries = {"cluster": cluster, "user": {"token": "t0ken"}, "context": {"cluster": "a", "user": "a"}}
    kubeconfig.write_text(json.dumps({f"{kind}s": [{"name": "a", kind: entry}] for kind, entry in entries.items()}))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setenv("K8S_AUTH_IMPERSONATE_GROUPS", "ops,dev")

    connection = Connection(str(kubeconfig), "a", sockets=7)
    headers = connection.headers()
    assert connection.host == "https://127.0.0.1:1", "kubernetes.core no longer loads the kubeconfig"
    assert headers.get("Authorization") == "Bearer t0ken", "auth_settings() no longer gives the token"
    assert headers.getlist("Impersonate-Group") == ["ops", "dev"], "_create_headers() has changed"
    assert connection.pool.connection_pool_kw["maxsize"] == 7, "connection_pool_maxsize is no longer read"
    connection.close()
    assert list(tmp_path.iterdir()) == [kubeconfig], "_cleanup_temp_files() leaves the kubeconfig's keys on disk"
