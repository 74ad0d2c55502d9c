import numpy as np
import pytest
from scipy import ndimage

from fmtct.devices.correction.signal import CorrectedFrame
from fmtct.devices.correction.stray_light import remove_stray_light

SIDE, PIXEL_MM, PER_COUNT, READ_VARIANCE = 160, 0.35, 2.0, 4.0
ROWS, COLUMNS = (np.indices((SIDE, SIDE)) - SIDE / 2) * PIXEL_MM
BODY = (abs(COLUMNS) < 11) & (abs(ROWS) < 22)
BACKGROUND = ~ndimage.binary_dilation(BODY, iterations=5)
SPOTS = [BODY * 2e4 * np.exp(-((ROWS - at) ** 2 + (COLUMNS - at) ** 2) / 60) for at in (-6, 0, 8)]


def cleaned(extras, backgrounds=(BACKGROUND,) * 3):
    """The spots, each with some counts more."""
    rng, frames = np.random.default_rng(0), []
    for spot, extra in zip(SPOTS, extras, strict=True):
        variance = PER_COUNT**2 * (READ_VARIANCE + (spot + np.abs(extra)) / 5)
        signal = rng.normal(PER_COUNT * (spot + extra), np.sqrt(variance))
        frames.append(CorrectedFrame(signal, variance, signal > np.inf, PER_COUNT, 1.0))
    return remove_stray_light(frames, backgrounds, PIXEL_MM)


@pytest.mark.parametrize(("share", "width_mm"), [(0, 5), (0.02, 3.5), (0.01, 7), (0.03, 10)])
def test_the_halo_and_each_baseline_are_taken_off(share, width_mm):
    baselines = (3, -2, 0)
    halos = [share * ndimage.gaussian_filter(spot, width_mm / PIXEL_MM) for spot in SPOTS]
    stray = cleaned([halo + baseline for halo, baseline in zip(halos, baselines, strict=True)])
    assert stray.halo_share == pytest.approx(share, rel=0.15, abs=0.001)
    # A wide halo is much like a baseline, so a little of it may pass for one.
    assert stray.baselines_counts == pytest.approx(baselines, abs=0.2 + 0.01 * np.mean(halos))
    for signal, spot in zip(stray.signals, SPOTS, strict=True):
        assert abs(np.mean((signal / PER_COUNT - spot)[BODY & (spot < 50)])) < 1


def test_a_lit_wall_is_told_from_a_large_baseline():
    stray = cleaned([200 * ~BODY, 200, 0])
    assert stray.baselines_counts == pytest.approx([0, 200, 0], abs=0.5)


def test_a_frame_without_background_keeps_its_baseline():
    stray = cleaned([5, 5, 5], (BACKGROUND, BACKGROUND, BACKGROUND & False))
    assert stray.baselines_counts == pytest.approx([5, 5, 0], abs=0.3)
