from functools import cache

import numpy as np
import pytest
import tifffile

from fmtct.core.errors import InputError
from fmtct.devices.correction import cone_beam
from fmtct.devices.correction.cone_beam import reconstruct_projections
from fmtct.io.scan.manifest import Projections

# Centre, radius, and added 1/mm.
SPHERES = [((0, 0, 0), 12, 0.02), ((5, -3, 2), 3, 0.03), ((-4, 5, -5), 2.5, -0.01)]
ROWS, COLUMNS, PIXEL_MM, TO_AXIS_MM, TO_PANEL_MM = 80, 96, 0.7, 150, 300
ANGLES_DEG = tuple(range(0, 360, 3))


@cache
def chords(offset_px, angles_deg):
    """The exact absorbance of the spheres as they turn."""
    rows, columns = np.indices((ROWS, COLUMNS))
    sideways, up = (COLUMNS - 1) / 2 + offset_px - columns, (ROWS - 1) / 2 - rows
    rays = np.stack([np.full(rows.shape, TO_PANEL_MM), sideways * PIXEL_MM, up * PIXEL_MM], axis=-1)
    rays /= np.linalg.norm(rays, axis=-1, keepdims=True)
    total = np.zeros((len(angles_deg), ROWS, COLUMNS))
    for view, angle in zip(total, np.radians(angles_deg), strict=True):
        for (x, y, z), radius, attenuation in SPHERES:
            turned = complex(x, y) * np.exp(1j * angle)
            centre = np.array([turned.real + TO_AXIS_MM, turned.imag, z])
            half_chord_squared = radius**2 - centre @ centre + (rays @ centre) ** 2
            view += 2 * attenuation * np.sqrt(half_chord_squared.clip(0))
    return total


def written(folder, offset_px=3.4, angles_deg=ANGLES_DEG, dead_pixel=False, **changes):
    """With uneven gains and offsets, and shot noise."""
    rng = np.random.default_rng(0)
    dark, air = rng.uniform(200, 400, (ROWS, COLUMNS)), rng.uniform(40_000, 50_000, (ROWS, COLUMNS))
    air[ROWS // 2, 40] *= not dead_pixel
    stacks = {
        "file": dark + rng.poisson(air * np.exp(-chords(offset_px, angles_deg))),
        "dark": dark,
        "flat": dark + air,
    }
    for name, counts in stacks.items():
        tifffile.imwrite(folder / f"{name}.tif", counts.astype(np.uint16), photometric="minisblack")
    return Projections(
        **{name: folder / f"{name}.tif" for name in stacks} | changes,
        angles_deg=angles_deg,
        pixel_mm=PIXEL_MM,
        source_to_axis_mm=TO_AXIS_MM,
        source_to_detector_mm=TO_PANEL_MM,
    )


@pytest.mark.parametrize(
    "case",
    [{}, {"offset_px": -6.75, "dead_pixel": True}, {"angles_deg": tuple(range(90, -271, -3))}],
    ids=str,
)
def test_spheres_come_back_within_one_percent(tmp_path, case):
    volume = reconstruct_projections(written(tmp_path, **case))
    points = volume.position_mm(np.moveaxis(np.indices(volume.values.shape), 0, -1))
    depths = np.array(
        [radius - np.linalg.norm(points - centre, axis=-1) for centre, radius, _ in SPHERES]
    )
    truth = np.tensordot([attenuation for *_, attenuation in SPHERES], depths > 0, 1)
    clear_of_edges = np.abs(depths).min(axis=0) > 1.2
    for attenuation in (0.02, 0.05, 0.01):
        region = clear_of_edges & np.isclose(truth, attenuation)
        assert volume.values[region].mean() == pytest.approx(attenuation, rel=0.01)
    assert abs(volume.values[clear_of_edges & (truth == 0)].mean()) < 0.01 * 0.02
    near = depths[1] > -1
    centre = np.average(points[near], axis=0, weights=volume.values[near] - 0.02)
    assert centre == pytest.approx(SPHERES[1][0], abs=0.03)


@pytest.mark.parametrize("offset_px", [0, 0.25, 3.4, -6.75])
def test_the_axis_is_found_to_a_tenth_of_a_pixel(offset_px):
    orbit = cone_beam.Orbit(np.radians(ANGLES_DEG), PIXEL_MM, TO_AXIS_MM, TO_PANEL_MM)
    noisy = np.random.default_rng(0).normal(chords(offset_px, ANGLES_DEG), 0.005)
    assert cone_beam.axis_offset_px(noisy, orbit) == pytest.approx(offset_px, abs=0.1)


def test_a_fine_panel_is_binned(tmp_path, monkeypatch):
    monkeypatch.setattr(cone_beam, "MOST_VOXELS_ACROSS", 64)
    volume = reconstruct_projections(written(tmp_path))
    assert volume.spacing_mm == pytest.approx([0.7] * 3)
    assert volume.sample(np.array([SPHERES[1][0]])) == pytest.approx(0.05, rel=0.03)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"angles_deg": ANGLES_DEG[1:]}, "holds 120 projections"),
        ({"angles_deg": tuple(np.radians(ANGLES_DEG))}, "gap of 354°"),
        ({"angles_deg": tuple(-angle for angle in ANGLES_DEG)}, "turn against their angles"),
    ],
)
def test_angles_that_do_not_fit_are_refused(tmp_path, change, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        reconstruct_projections(written(tmp_path).model_copy(update=change))
    assert refusal.value.file.name == "file.tif"


def test_swapped_dark_and_flat_are_refused(tmp_path):
    entry = written(tmp_path, dark=tmp_path / "flat.tif", flat=tmp_path / "dark.tif")
    with pytest.raises(InputError, match="no brighter than the dark"):
        reconstruct_projections(entry)


def test_a_flat_field_with_a_nan_is_refused_by_name(tmp_path):
    entry = written(tmp_path)
    flat = tifffile.imread(entry.flat).astype(np.float32)
    flat.flat[0] = np.nan
    tifffile.imwrite(entry.flat, flat, photometric="minisblack")
    with pytest.raises(InputError, match="NaN") as refusal:
        reconstruct_projections(entry)
    assert refusal.value.file == entry.flat
