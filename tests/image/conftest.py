import shutil
from contextlib import closing

import pytest
from deploy.checkout import littered_checkout
from deploy.conftest import release  # noqa: F401 (a fixture)
from image.building import Image, require_tools

from opnsense_lab.packets.namespace import Namespace
from opnsense_lab.programs import locate
from support.scene import Scene


@pytest.fixture(scope="session")
def image(tmp_path_factory):
    require_tools()
    directory = tmp_path_factory.mktemp("image")
    try:
        yield Image(directory, littered_checkout(directory / "checkout"))
    finally:
        shutil.rmtree(directory)  # Some gigabytes


@pytest.fixture(scope="session")
def scene(image):
    """In a network namespace, since the pod listens on all addresses. So every download has to come first."""
    for program in ("etcd", "kube-apiserver", "helm"):
        locate(program)
    with closing(Namespace()) as network, network.entered(), Scene() as started:
        yield started
