import pytest

from compatibility.releases import recorded_releases


@pytest.fixture(params=recorded_releases(), ids=lambda release: release.name)
def release(request):
    return request.param
