import pytest

from tests.driver import Driver


@pytest.fixture
def sandbox():
    with Driver() as driver:
        yield driver
