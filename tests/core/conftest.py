import os

import pytest
from hypothesis import Phase, settings
from hypothesis.internal.conjecture import providers
from hypothesis.internal.constants_ast import Constants

from support.world import World

# Shrinking a failed history takes minutes, so it runs only with SHRINK=1.
settings.register_profile("quick", phases=list(Phase) if os.environ.get("SHRINK") else [Phase.explicit, Phase.generate])
settings.load_profile("quick")
# Hypothesis also draws on the constants of whichever modules are loaded, so a seed alone would not fix the examples.
providers._get_local_constants = Constants


@pytest.fixture
def world():
    """Three dual-stack nodes, no Service and an untouched firewall, all in memory."""
    return World()
