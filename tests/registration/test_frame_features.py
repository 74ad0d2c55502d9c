import numpy as np
import pytest

from fmtct.registration.geometry.camera import bin_frame
from fmtct.registration.pose.edges import belied_by_glow, find_edges, on_straight_lines
from fmtct.registration.pose.spots import find_spots

FIELD_MM, BODY_RADIUS_MM = 32, 12
CENTRE_MM = np.array([16.13, 15.71])
MARKERS_MM = np.array([[12.27, 9.04], [20.61, 18.36]])


def frame_of(pixels):
    """A bright disc with two dark markers and a dark line, which is no marker."""
    fine = (np.moveaxis(np.indices((1280, 1280))[::-1], 0, -1) + 0.5) * FIELD_MM / 1280
    on_disc = np.linalg.norm(fine - CENTRE_MM, axis=-1) < BODY_RADIUS_MM
    image = np.where(on_disc, 150 + 2 * fine[..., 0], 10)
    image[900:920, 500:700] = 20
    for marker in MARKERS_MM:
        image[np.linalg.norm(fine - marker, axis=-1) < 0.5] = 20
    return np.random.default_rng(0).normal(bin_frame(image, 1280 // pixels), 2)


def radii_of(edges, pixel_mm=0.2):
    return np.linalg.norm((edges.uv + 0.5) * pixel_mm - CENTRE_MM, axis=1)


@pytest.mark.parametrize(("pixels", "sign"), [(160, 1), (160, -1), (640, 1)])
def test_spots_and_edges_are_found_to_a_fraction_of_a_pixel(pixels, sign):
    frame, pixel_mm = sign * frame_of(pixels), FIELD_MM / pixels
    spots_mm = (find_spots(frame, pixel_mm, 0.5) + 0.5) * pixel_mm
    assert spots_mm == pytest.approx(MARKERS_MM, abs=0.015)
    radii = radii_of(find_edges(frame, pixel_mm), pixel_mm)
    assert len(radii) > 50
    assert radii == pytest.approx(BODY_RADIUS_MM, abs=0.05)


def test_the_outline_is_found_before_an_uneven_wall_and_a_rod_is_told_from_it():
    rows, columns = np.indices((160, 160))
    frame = np.maximum(frame_of(160), 15 + rows / 5 + (columns / 40) ** 2)
    frame[:, 148:154] = 120
    edges = find_edges(frame, 0.2)
    radii, straight = radii_of(edges), on_straight_lines(edges, 0.2)
    assert (straight == (edges.uv[:, 0] > 146)).all()
    assert (np.abs(radii[~straight] - BODY_RADIUS_MM) < 0.05).sum() > 50


def test_the_glow_tells_a_patch_as_dark_as_the_wall_from_the_outline():
    glow = 100 * np.maximum(frame_of(160) - 20, 0)
    frame = frame_of(160)
    frame[50:80, 85:115] = 10
    edges = find_edges(frame, 0.2)
    radii, inside = radii_of(edges), belied_by_glow(edges, glow, 0.2)
    assert inside.sum() > 10
    assert (radii[inside] < 11).all()


def test_the_border_of_a_mask_or_of_the_frame_is_no_edge():
    frame = frame_of(160)[:100]
    frame[:, :50] = np.nan
    radii = radii_of(find_edges(frame, 0.2))
    assert len(radii) > 10
    assert radii == pytest.approx(BODY_RADIUS_MM, abs=0.05)


@pytest.mark.parametrize(
    "level", [0.0, np.nan, np.random.default_rng(0).normal(size=(64, 64)), np.arange(64)]
)
def test_a_frame_without_a_subject_has_no_outline(level):
    assert not len(find_edges(np.zeros((64, 64)) + level, 0.2))
