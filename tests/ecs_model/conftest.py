import pytest

from tests.ecs_model.rig import Rig


@pytest.fixture
def rig():
    return Rig(rateLimits=False)
