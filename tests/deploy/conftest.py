import pytest
from deploy.release import Release


@pytest.fixture
def release(lab):
    made = Release(lab)
    yield made
    made.uninstall()
