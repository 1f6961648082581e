import pytest
from deploy.elsewhere import Elsewhere
from deploy.release import Release


@pytest.fixture
def release(lab):
    made = Release(lab)
    yield made
    made.uninstall()


@pytest.fixture
def elsewhere(tmp_path):
    return Elsewhere(tmp_path)
