import pytest

from fmtct.devices.acquisition.session import acquire
from tests.devices.acquisition.bench import Bench, short_protocol, write_scanner


@pytest.fixture
def bench():
    """The instrument. Whatever a test does, it must break no rule and end switched off."""
    bench = Bench()
    yield bench
    assert bench.breaches == []
    assert (bench.shutter, bench.tube) == (False, None)


@pytest.fixture
def take(bench, tmp_path):
    """Acquire the short protocol, with changes to its keys and to the scanner's `drivers`."""

    def take(resume=False, drivers=None, camera=None, say=lambda line: None, **changes):
        protocol = short_protocol(**changes)
        scanner = write_scanner(tmp_path, camera, **drivers or {})
        return acquire(protocol, scanner, bench.devices(), tmp_path / "scan", resume, say)

    return take
