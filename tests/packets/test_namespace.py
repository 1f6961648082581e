import socket
from contextlib import closing

import pytest

from opnsense_lab import LabError
from opnsense_lab.packets.namespace import Namespace


def devices():
    return {name for _, name in socket.if_nameindex()}


def test_a_namespace_keeps_its_devices_to_itself_and_is_left_even_after_an_error():
    before = devices()

    with closing(Namespace()) as namespace:
        namespace.ip("link add inner type bridge")
        with namespace.entered():
            assert "inner" in devices()
        with pytest.raises(LabError, match="ip failed"):
            namespace.ip("link add inner type bridge")

    assert devices() == before


def test_a_missing_program_is_named_with_its_package(monkeypatch, tmp_path):
    with closing(Namespace()) as namespace:
        monkeypatch.setenv("PATH", str(tmp_path))
        with pytest.raises(LabError, match="apt-get install nftables"):
            namespace.nft("list ruleset")
