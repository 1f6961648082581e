import pytest
from lab.client import Client

from opnsense_lab.simulator import Simulator


@pytest.fixture
def sim(request):
    with Simulator(getattr(request, "param", "26.7.2")) as simulator:
        yield simulator


@pytest.fixture
def api(sim):
    client = Client(sim, sim.add_user())
    with client.session:
        yield client
