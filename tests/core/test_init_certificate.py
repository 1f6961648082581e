"""Which certificates `init` pins."""

import certifi
import pytest

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.settings.table import Settings
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.tools.init import Dialogue
from opnsense_lab.certificates import self_signed
from opnsense_lab.server import Response, Server
from opnsense_lb.commands.init import _trust


@pytest.mark.parametrize("is_public", [True, False])
def test_a_trusted_certificate_is_pinned_unless_a_pod_trusts_it_too(tmp_path, monkeypatch, is_public):
    own, another = self_signed(tmp_path, "own"), self_signed(tmp_path, "another")
    monkeypatch.setenv("SSL_CERT_FILE", str(own.file))
    monkeypatch.setattr(certifi, "where", lambda: str((own if is_public else another).file))
    server = Server(lambda _: Response(200, {}), 0, own.server_context())
    server.start()
    try:
        assert _trust(Settings(url=server.url), Dialogue(print)) == ("" if is_public else own.fingerprint)
    finally:
        server.stop()
