import re

import numpy as np
import pytest

from fmtct.core.errors import InputError
from fmtct.devices.correction.dark import dark_from_background, dark_from_frames
from fmtct.devices.correction.exposures import Exposure
from fmtct.devices.correction.frames import correct_views
from fmtct.devices.correction.noise import shot_variance_per_count
from fmtct.devices.correction.photon_transfer import photon_transfer
from fmtct.devices.correction.signal import correct_frame
from fmtct.io.scan.folder import load_scan
from fmtct.io.scan.scanner_file import CameraSettings
from tests.devices.lab import OFFSET, SIZE, write_frames, write_scan
from tests.io import writers

ELECTRONS_PER_COUNT = 4.5
CAMERA = CameraSettings(pixel_mm=0.2, electrons_per_count=ELECTRONS_PER_COUNT)
SIDE = 200


def expose(electrons, em_gain, frames, rng):
    """The usual EMCCD model: Poisson electrons, a gamma-distributed gain, and normal read noise."""
    charge = rng.poisson(np.broadcast_to(electrons, (frames, SIDE, SIDE)) + 0.03)
    charge = rng.gamma(charge, em_gain) if em_gain > 1 else charge
    counts = np.round(OFFSET + rng.normal(charge, 12) / ELECTRONS_PER_COUNT)
    return counts.clip(0, 65535).astype(np.uint16)


def corrected(counts, em_gain, rng):
    variance_per_count = shot_variance_per_count(em_gain, ELECTRONS_PER_COUNT)
    dark = dark_from_frames(expose(0, em_gain, 5, rng), variance_per_count)
    return correct_frame(Exposure(counts, 1.0, em_gain, ()), dark, 1.0, CAMERA)


def spot(peak, width_px):
    rows, columns = np.indices((SIDE, SIDE)) - SIDE // 2
    return peak * np.exp(-(rows**2 + columns**2) / (2 * width_px**2))


@pytest.mark.parametrize("frames", [1, 3])
@pytest.mark.parametrize(
    ("electrons", "em_gain"), [(0, 300), (0.3, 300), (100, 300), (0, 1), (50, 1), (2e4, 1)]
)
def test_the_signal_is_unbiased_and_its_variance_is_the_scatter(electrons, em_gain, frames):
    rng = np.random.default_rng(0)
    frame = corrected(expose(electrons, em_gain, frames, rng), em_gain, rng)
    assert np.isfinite(frame.signal).all()  # no noise is taken for a cosmic ray
    # With no light the variance errs high, as the level it comes from may not be negative.
    assert 0.97 < frame.variance.mean() / frame.signal.var() < (1.03 if electrons else 1.15)
    weighted_mean = np.average(frame.signal, weights=1 / frame.variance)
    assert weighted_mean == pytest.approx(electrons, abs=4 * float(frame.signal.std()) / SIDE)


@pytest.mark.parametrize(
    ("peak", "em_gain", "stated"), [(300, 300, 300), (1e5, 1, 1), (300, 300, None), (300, 300, 10)]
)
def test_where_the_settings_do_not_give_the_noise_it_is_measured(tmp_path, peak, em_gain, stated):
    rng, light = np.random.default_rng(1), spot(peak, 30)
    write_scan(tmp_path, {}, {"em_gain": stated}, {"electrons_per_count": None})
    write_frames(tmp_path / "fluorescence.tif", expose(light, em_gain, 1, rng))
    write_frames(tmp_path / "dark.tif", expose(0, em_gain, 5, rng))
    frame = correct_views(load_scan(tmp_path))[0].fluorescence
    expected = light * em_gain / ELECTRONS_PER_COUNT * frame.per_count
    scores = (frame.signal - expected) / np.sqrt(frame.variance)
    assert np.nanstd(scores[light > peak / 10]) == pytest.approx(1, abs=0.1)


def two_channel_view(folder, stated_gain, texture, camera=None):
    """A disc with a sharp edge, whose fluorescence is taken at a gain of 300."""
    rng = np.random.default_rng(5)
    light = spot(1, 20) * rng.normal(1, texture, (SIDE, SIDE)) * (spot(1, 70) > 0.5)
    excitation = {"file": "x.tif", "dark": "dark_x.tif", "exposure_s": 1, "em_gain": 1}
    fluorescence = {"em_gain": stated_gain, "transmission": 1}
    write_scan(folder, {"excitation": excitation | {"transmission": 1}}, fluorescence, camera)
    for name, dark, peak, em_gain in (("fluorescence", "dark", 300, 300), ("x", "dark_x", 1e5, 1)):
        write_frames(folder / f"{name}.tif", expose(peak * light, em_gain, 1, rng))
        write_frames(folder / f"{dark}.tif", expose(0, em_gain, 5, rng))
    return correct_views(load_scan(folder))[0]


@pytest.mark.parametrize("texture", [0, 0.01, 0.03, 0.1])
def test_texture_is_not_taken_for_a_wrong_gain(tmp_path, texture):
    view = two_channel_view(tmp_path, 300, texture)
    assert (view.warnings, view.why_relative) == ((), None)


def test_bright_textured_frames_give_the_gain_only_a_bound():
    rng, rows = np.random.default_rng(6), np.indices((SIDE // 2, SIDE // 2))[0]
    light = np.geomspace(5000, 25_000, SIDE // 2)[rows] * rng.normal(1, 0.01, rows.shape)
    measured = photon_transfer([rng.normal(light, np.sqrt(0.2 * light)).astype("f4")], floor=10)
    assert measured.may_be_texture and measured.variance_per_count > 0.2


@pytest.mark.parametrize("camera", [{}, {"electrons_per_count": None}])
@pytest.mark.parametrize(("stated_gain", "way"), [(150, "high"), (600, "low")])
def test_a_gain_that_is_two_times_off_shows_in_the_noise(tmp_path, stated_gain, way, camera):
    [warning] = two_channel_view(tmp_path, stated_gain, 0.01, camera).warnings
    times = re.match(rf"Amounts may be ([\d.]+) times too {way}", warning)[1]
    assert float(times) == pytest.approx(2, rel=0.2)


@pytest.mark.parametrize(("peak", "em_gain"), [(200, 300), (1e5, 1)])
def test_cosmic_rays_are_masked_but_not_a_sharp_source_or_an_edge(peak, em_gain):
    rng, light = np.random.default_rng(2), spot(peak, 1.0)
    light[20:60, 20:60] = peak / 2
    counts, rays = expose(light, em_gain, 1, rng), np.zeros((SIDE, SIDE), bool)
    rays[40, 40] = rays[0, 0] = rays[150:152, 30:32] = rays[range(170, 180), range(100, 110)] = True
    counts[0, rays] += 20000
    frame = corrected(counts, em_gain, rng)
    np.testing.assert_array_equal(np.isnan(frame.signal), rays)
    np.testing.assert_array_equal(np.isnan(frame.variance), rays)


def test_a_ray_in_one_of_several_frames_or_darks_costs_no_pixel():
    darks = np.full((3, *SIZE), OFFSET, np.uint16)
    counts = darks + 90
    counts[0, 5, 5] = darks[1, 9, 9] = 30000
    frame = correct_frame(Exposure(counts, 1.0, 1.0, ()), dark_from_frames(darks, 1.0), 1.0, CAMERA)
    np.testing.assert_allclose(frame.signal, 90 * ELECTRONS_PER_COUNT)
    assert frame.variance[5, 5] > 1.4 * frame.variance[9, 9]


@pytest.mark.parametrize("full_scale", [4095, 65535])
def test_saturated_pixels_are_masked_at_the_converter_s_full_scale(full_scale):
    rng = np.random.default_rng(3)
    counts = np.minimum(expose(spot(4e5, 20), 1, 1, rng), full_scale)
    frame = corrected(counts, 1, rng)
    np.testing.assert_array_equal(frame.saturated, counts[0] == full_scale)
    assert frame.saturated.sum() > 500 and np.isnan(frame.signal[frame.saturated]).all()


def test_summed_readouts_have_as_many_baselines_and_full_scales():
    counts = np.full((1, *SIZE), 3 * OFFSET + 90, np.uint32)
    counts[0, :8, :8], counts[0, :8, 12:] = 3 * 65535, 100_000
    dark = dark_from_frames(np.full((2, *SIZE), OFFSET), 1.0).summed(3)
    frame = correct_frame(Exposure(counts, 1.0, 1.0, (), readouts=3), dark, 1.0, CAMERA)
    assert frame.signal[12, 12] == 90 * ELECTRONS_PER_COUNT
    assert (frame.saturated[3, 3], frame.saturated[3, 16]) == (True, False)


def test_without_darks_the_background_gives_the_offset():
    rng = np.random.default_rng(4)
    dark = dark_from_background(expose(spot(300, 20), 300, 1, rng))
    assert dark.counts == pytest.approx(expose(0, 300, 1, rng).mean(), abs=1)


def test_the_signal_follows_the_format_s_formula(tmp_path):
    flat, mask = np.full(SIZE, 3000, np.uint16), np.ones(SIZE, np.uint8)
    flat[:, :10], mask[:4] = 1000, 0
    write_frames(tmp_path / "flat.tif", flat)
    write_frames(tmp_path / "mask.tif", mask)
    images = {"mask": "mask.tif", "white": "flat.tif"}
    write_scan(tmp_path, images, {"transmission": 0.5}, {"flat": "flat.tif"})
    [view] = correct_views(load_scan(tmp_path))
    expected = np.where(mask, 100 * 4.0 / 10 / (flat / 2000) / 2 / 0.5, np.nan)
    np.testing.assert_allclose(view.fluorescence.signal, expected, rtol=1e-6)
    np.testing.assert_array_equal(view.white, np.where(mask, flat, np.nan))
    np.testing.assert_allclose(view.fluorescence.per_count, expected / 100, rtol=1e-6)
    assert view.warnings == ()


def test_a_dark_is_not_subtracted_twice(tmp_path):
    write_frames(write_scan(tmp_path) / "fluorescence.tif", np.full(SIZE, 100))
    with pytest.raises(InputError, match="far below"):
        correct_views(load_scan(tmp_path))


def test_one_dark_for_two_gains_is_reported(tmp_path):
    excitation = {"file": "fluorescence.tif", "exposure_s": 1, "em_gain": 1, "dark": "dark.tif"}
    write_scan(tmp_path, {"excitation": excitation})
    [view] = correct_views(load_scan(tmp_path))
    assert "a dark for 10, but serves frames taken at 1" in view.warnings[0]


def series_scan(folder, frame, **channel):
    counts = OFFSET + np.multiply.outer([10, 20, 60], np.ones(SIZE, np.uint16)).astype(np.uint16)
    writers.micro_manager(folder / "series.tif", counts, exposures_s=(0.5, 2, 2))
    view = {"fluorescence": {"file": "series.tif", "frame": frame}}
    return load_scan(write_scan(folder, view, {"exposure_s": None, "em_gain": None} | channel))


@pytest.mark.parametrize(("frame", "counts_per_s"), [(0, 20), ([1, 2], 20), (2, 30)])
def test_frames_of_a_series_bring_their_own_settings(tmp_path, frame, counts_per_s):
    [view] = correct_views(series_scan(tmp_path, frame))
    expected = counts_per_s * 4.0 / writers.EM_GAIN
    np.testing.assert_allclose(view.fluorescence.signal, expected, rtol=1e-6)


def test_the_manifest_holds_against_the_header_and_the_conflict_is_reported(tmp_path):
    [view] = correct_views(series_scan(tmp_path, 0, exposure_s=5))
    # The header's 0.5 s would give 20 counts a second.
    np.testing.assert_allclose(view.fluorescence.signal, 2 * 4.0 / writers.EM_GAIN, rtol=1e-6)
    assert "conflict in exposure_s" in view.warnings[0] and "0.5" in view.warnings[0]


@pytest.mark.parametrize(
    ("frame", "cause"), [(None, "series of 3"), (3, "no frame 3"), ([0, 1], "differ in exposure")]
)
def test_an_unclear_choice_of_frames_is_refused(tmp_path, frame, cause):
    with pytest.raises(InputError, match=cause):
        correct_views(series_scan(tmp_path, frame))


@pytest.mark.parametrize("name", ["fluorescence.tif", "dark.tif", "white.tif"])
@pytest.mark.parametrize(
    ("counts", "cause"), [(np.ones((8, 8)), "size is 8 × 8"), (np.full(SIZE, np.nan), "NaN")]
)
def test_the_one_bad_frame_is_named(tmp_path, name, counts, cause):
    for file in ("white.tif", "excitation.tif"):
        write_frames(tmp_path / file, np.ones(SIZE))
    excitation = {"file": "excitation.tif", "exposure_s": 1}
    write_scan(tmp_path, {"white": "white.tif", "excitation": excitation})
    write_frames(tmp_path / name, counts)
    with pytest.raises(InputError, match=f"^[^\n]*{name}: [^\n]*{cause}[^\n]*$"):
        correct_views(load_scan(tmp_path))
