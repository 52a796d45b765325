import pytest

from tests.sandbox.probe import Probe


@pytest.fixture
def probe():
    with Probe() as sandbox:
        yield sandbox
