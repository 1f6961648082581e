import gc
import os
from tempfile import NamedTemporaryFile

import pytest

from opnsense_lb.environment import forget_settings

pytest.register_assert_rewrite("support")

from support.guard import connection_guard  # noqa: E402
from support.scene import Scene  # noqa: E402

RELEASES = ("26.7.2", "26.1.6")


def pytest_addoption(parser):
    parser.addoption(
        "--release", choices=(*RELEASES, "26.1.11"), default=RELEASES[0], help="the OPNsense release to simulate"
    )


def pytest_configure(config):
    # Whatever the developer's shell points at, the tests must not.
    forget_settings()
    os.environ["KUBECONFIG"] = os.devnull
    record = NamedTemporaryFile(prefix="stopped-connections-")  # noqa: SIM115
    config.add_cleanup(record.close)
    connection_guard.install(record.name)


@pytest.fixture(autouse=True)
def _only_loopback():
    yield
    if stopped := connection_guard.take_stopped():
        pytest.fail(f"These connections would have left loopback: {stopped}")


@pytest.fixture(scope="session")
def scene():
    with Scene() as started:
        yield started


@pytest.fixture
def lab(request, scene):
    """A cluster with three nodes and no Service, and an untouched firewall."""
    scene.firewall.install(request.config.getoption("--release"))
    scene.reset()
    return scene


@pytest.fixture(params=RELEASES)
def lab_of_each_release(request, lab):
    lab.firewall.install(request.param)
    return lab


def pytest_collection_finish():
    """The collector would otherwise walk every collected test, again and again."""
    gc.freeze()
    gc.set_threshold(20_000)
