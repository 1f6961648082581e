import pytest

from support.world import World


@pytest.fixture
def world():
    """Three dual-stack nodes, no Service and an untouched firewall, all in memory."""
    return World()
