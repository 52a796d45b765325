import pytest

from tests.iam import recording


@pytest.fixture(scope="session")
def recorded():
    """What both suites asked of IAM."""
    requests = recording.load("test") | recording.load("test-simulation")
    return list({request.likeness: request for request in sorted(requests)}.values())
