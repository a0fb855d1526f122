"""The short form of `make chaos`. It judges progress, and no time."""

import pytest

from benchmarks.faults import FaultRun
from benchmarks.rig import Rig


@pytest.mark.timeout(400)
def test_nothing_is_lost_and_no_site_is_overloaded_through_every_fault():
    with Rig(workers=2, postgres={"fsync": "off"}, lease_seconds=3) as rig:
        run = FaultRun(rig, seed=1, jobs=6, pages=100, cooldown=0.05, lease=3)
        untimed = [figure for figure in run.run() if not figure.measured.endswith(" s")]
        assert [figure for figure in untimed if figure.met is False] == [], rig.fleet.logs()
    assert any("recorded nothing" in figure.what for figure in untimed)
