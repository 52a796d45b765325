import pytest

from tests.live import ecs_probes, neighbour_probes  # noqa: F401 (importing them fills PROBES)
from tests.live.facts import NOT_OBSERVED, REFUTED
from tests.live.parts import PARTS
from tests.live.probing import PROBES


@pytest.mark.parametrize("part", PARTS)
def test_part(running, part):
    running[part].result()


@pytest.mark.parametrize("probe", PROBES)
def test_probe(running, probe):
    """A refuted fact is a finding about AWS, so it does not fail the installation."""
    rows = running[probe].result()
    if refuted := [key for key, row in rows.items() if row.verdict == REFUTED]:
        pytest.xfail(f"Refuted: {', '.join(refuted)}")
    if unseen := [row.seen for row in rows.values() if row.verdict == NOT_OBSERVED]:
        pytest.skip(f"Not observed: {unseen[0]}")
