import os

import pytest

from opnsense_lab.packets import PacketNetwork, UnprivilegedError
from opnsense_lab.packets.namespace import Namespace


@pytest.fixture(scope="session", autouse=True)
def privileges():
    try:
        Namespace().close()
    except UnprivilegedError as error:
        if os.environ.get("CI") == "true":
            pytest.fail(f"CI must send real packets, but {error}", pytrace=False)
        pytest.skip(f"No real packets were sent: {error}")


@pytest.fixture(scope="module")
def network(request, scene):
    """The lab, cut down to two nodes and wired up."""
    scene.firewall.install(request.config.getoption("--release"))
    scene.reset()
    scene.cluster.delete("/api/v1/nodes/node-3")
    with PacketNetwork(scene) as started:
        yield started
