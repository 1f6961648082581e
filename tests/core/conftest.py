import os

import pytest
from hypothesis import Phase, settings

from support.world import World

# Shrinking a failed history takes minutes, so it runs only with SHRINK=1.
settings.register_profile("quick", phases=list(Phase) if os.environ.get("SHRINK") else [Phase.explicit, Phase.generate])
settings.load_profile("quick")


@pytest.fixture
def world():
    """Three dual-stack nodes, no Service and an untouched firewall, all in memory."""
    return World()
