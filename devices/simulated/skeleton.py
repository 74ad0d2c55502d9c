"""The bones of the straight mouse's trunk, as chains of small balls: rows of u, v, w and radius."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from fmtct.devices.simulated.trunk import Tube

RIBS, TRUE_RIBS = 13, 7  # the true ones reach the sternum


def skeleton(cavity: Tube, rng: np.random.Generator) -> np.ndarray:
    thoracic = rng.uniform(19, 20) - np.cumsum(np.linspace(1.15, 1.85, RIBS))
    cervical = thoracic[0] + 1.2 * np.arange(6, 0, -1)
    lumbar_and_sacral = thoracic[-1] - 2.9 * np.arange(1, 10)
    spine = _on_midline(cavity, 0, np.r_[cervical, thoracic, lumbar_and_sacral])
    joints = np.linspace(thoracic[0] - 1.5, rng.uniform(4.5, 5.5), TRUE_RIBS)
    sternum = _on_midline(cavity, np.pi, joints)
    rib_mm = rng.uniform(0.25, 0.32)
    left = np.concatenate([*_ribs(cavity, thoracic, joints, rib_mm), *_girdles(cavity)])
    xiphoid = _on_midline(cavity, np.pi, sternum[-1:, 2] - 3)
    right = left * (-1, 1, 1, 1)
    return np.concatenate([*_vertebrae(spine), _chain([*sternum, *xiphoid], 0.45), left, right])


def _on_midline(cavity: Tube, angle_rad: float, levels: np.ndarray) -> np.ndarray:
    return cavity.around(np.full(len(levels), angle_rad), levels)


def _chain(corners: ArrayLike, radius_mm: float) -> np.ndarray:
    """Balls along a line through the corners, close enough to make a rod."""
    points = np.asarray(corners, float)
    run = np.r_[0, np.cumsum(np.linalg.norm(np.diff(points, axis=0), axis=1))]
    stops = np.linspace(0, run[-1], 2 + int(run[-1] / radius_mm))
    centres = [np.interp(stops, run, axis) for axis in points.T]
    return np.column_stack([*centres, np.full(len(stops), radius_mm)])


def _vertebrae(centres: np.ndarray) -> Iterator[np.ndarray]:
    """Each is a body, an arch round the spinal cord, and three processes."""
    turn = np.linspace(0, 2 * np.pi, 9)
    arch = np.column_stack([np.sin(turn), 1.2 + 0.85 * np.cos(turn), np.zeros_like(turn)])
    for centre, to_next in zip(centres, np.gradient(centres, axis=0), strict=True):
        length = np.linalg.norm(to_next)
        radius = 0.45 + 0.15 * length
        half_body = to_next / length * max(length / 2 - radius, 0.05)
        yield _chain([centre - half_body, centre + half_body], radius)
        yield _chain(centre + arch, 0.22 + 0.08 * length)
        yield _chain(centre + np.array([(0, 2, 0), (0, 2.6, -0.4)]), 0.25)
        yield _chain(centre + np.array([(-1.7, 0.4, 0.3), (0, 0.3, 0), (1.7, 0.4, 0.3)]), 0.25)


def _ribs(
    cavity: Tube, heads: np.ndarray, joints: np.ndarray, radius_mm: float
) -> Iterator[np.ndarray]:
    """The left ones. Each slopes to the tail, then rises to the sternum or ends short of it."""
    for number, head in enumerate(heads):
        false = max(number + 1 - TRUE_RIBS, 0)
        angles = np.linspace(0.1, np.pi * (1 - 0.1 * false), 16)
        joint = joints[number] if not false else joints[-1] - 1.7 * false
        share = angles / np.pi
        levels = head + (joint - head) * share - (0.8 + 0.2 * number) * np.sin(np.pi * share**1.5)
        yield _chain(cavity.around(angles, levels), radius_mm)


def _girdles(cavity: Tube) -> Iterator[np.ndarray]:
    """The left shoulder blade, humerus, ilium and femur."""
    shoulder = (6.0, -1.5, 21.5)
    for corner in np.linspace((3.0, 5.0, 18.0), (6.3, 3.2, 14.5), 7):
        yield _chain([shoulder, corner], 0.28)
    yield _chain([shoulder, (9.0, -4.0, 15.5)], 0.6)
    spine = _on_midline(cavity, 0, np.array([-18.0, -25.0]))
    crest, hip = spine + np.array([(3.0, 0, 0), (3.6, -1.5, 0)])
    yield _chain([crest, hip], 0.7)
    yield _chain([hip, (10.5, -4.0, -21.5)], 0.7)
