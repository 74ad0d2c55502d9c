import numpy as np
import pytest

from fmtct.configs.cameras import load_sensor
from fmtct.devices.simulated.sensor import read_out

IXON, PIXIS = load_sensor("ixon-888"), load_sensor("pixis-2048b")


def electrons_read(mean, sensor=IXON, pixels=512, em_gain=1.0, **settings):
    image, rng = np.full((pixels, pixels), float(mean)), np.random.default_rng(0)
    counts = read_out(image, sensor, rng, electrons_per_count=2, em_gain=em_gain, **settings)
    return (counts - sensor.offset_counts) * 2 / em_gain


def test_em_gain_has_an_excess_noise_factor_of_root_two():
    electrons = electrons_read(100, em_gain=300)
    assert electrons.mean() == pytest.approx(100, rel=0.002)
    assert electrons.std() / np.sqrt(100) == pytest.approx(np.sqrt(2), rel=0.005)


@pytest.mark.parametrize("sensor", [IXON, PIXIS])
@pytest.mark.parametrize("mean", [0, 5000])
def test_without_gain_the_noise_is_shot_and_read_noise(sensor, mean):
    expected = mean + sensor.read_noise_electrons**2
    assert electrons_read(mean, sensor).var() == pytest.approx(expected, rel=0.04)


def test_clock_induced_charge_shows_in_amplified_darks():
    above_half_an_electron = (electrons_read(0, pixels=1024, em_gain=1000) > 0.5).mean()
    expected = IXON.clock_induced_electrons * np.exp(-0.5)
    assert above_half_an_electron == pytest.approx(expected, rel=0.12)


def test_cooling_removes_the_dark_current():
    warm, cold = (
        np.median(electrons_read(0, exposure_s=10, temperature_c=degrees)) for degrees in (20, -80)
    )
    assert warm > 100
    assert cold == 0


def test_the_well_and_the_converter_saturate():
    flooded = electrons_read(1e20, pixels=1024)
    assert flooded.mean() == pytest.approx(IXON.full_well_electrons, rel=1e-4)
    counts = electrons_read(1e4, em_gain=300) * 300 / 2 + IXON.offset_counts
    assert counts.min() == pytest.approx(65535)
