"""The skin as a signed distance, to a fraction of a voxel."""

import numpy as np
from scipy.special import ndtr, ndtri

from fmtct.core.volume import Volume
from fmtct.registration.anatomy.filters import (
    blurred,
    doubled,
    grown,
    halved,
    indices_of,
    nearest_known,
)
from fmtct.registration.anatomy.levels import no_subject

EDGE_MM = 0.12  # blur of the skin in a sharp CT
GLARE_MM = 0.45  # how far past its radius a marker brightens the CT
DISC_MM = 0.4  # the radius of the piece of skin that one node stands for
MIN_STEEPNESS = 0.5  # per mm, in standard deviations of the blur: a gentler slope is no skin
MAX_FOOT_MM = 0.6  # from a node to its piece of skin


def smoothed_under_markers(
    occupancy: Volume, markers_mm: np.ndarray, radii_mm: np.ndarray
) -> Volume:
    """Replace each marker by the skin that a quadric through the skin round it predicts."""
    values = occupancy.values.copy()
    for centre, radius in zip(markers_mm, radii_mm + GLARE_MM, strict=True):
        box, points = occupancy.patch(centre, radius + 1.0)
        patch, offsets = values[box], points - centre
        distance = np.linalg.norm(offsets, axis=-1)
        from_markers = np.linalg.norm(points[..., None, :] - markers_mm, axis=-1)
        clear = (from_markers > radii_mm + GLARE_MM).all(axis=-1)
        ring = _crossings(patch, offsets, clear & (distance < radius + 0.9))
        if len(ring) < 30:  # it sits on the bed
            patch[distance <= radius] = 0
            continue
        axes = np.linalg.eigh(np.cov(ring.T))[1]
        local, hole = ring @ axes, offsets[distance <= radius] @ axes
        shape = np.linalg.lstsq(_quadric_terms(local), local[:, 0])[0]
        inward = np.sum((offsets[clear] @ axes[:, 0]) * (patch[clear] - patch[clear].mean()))
        depth_mm = -np.sign(inward) * (_quadric_terms(hole) @ shape - hole[:, 0])
        patch[distance <= radius] = ndtr(depth_mm / EDGE_MM)
    return occupancy.holding(values)


def signed_distance(occupancy: Volume) -> Volume:
    """Distance to the half level of the occupancy, negative inside. The grid's edges are no skin.

    Each node of the halved grid next to the skin gives a small disc of it, and each other node
    measures to the nearest node's disc.
    """
    smooth, spacing = blurred(occupancy.values, 0.9), occupancy.spacing_mm.astype(np.float32)
    inside = halved(smooth) > 0.5
    nodes, feet, normals = _discs(smooth, inside, spacing)
    disc = np.full(inside.shape, -1, np.int32)
    disc[tuple(nodes.T)] = np.arange(len(nodes))
    disc = disc[nearest_known(disc >= 0)]
    # With d from a disc's centre and n its normal: height = d · n, past rim = √(d² - height²) - r.
    square, height = np.zeros((2, *inside.shape), np.float32)
    rulers = np.ix_(*(np.arange(count, dtype=np.float32) for count in inside.shape))
    for axis, indices in enumerate(rulers):
        offset = 2 * spacing[axis] * indices - feet[:, axis].astype(np.float32)[disc]
        square += offset**2
        height += offset * normals[:, axis].astype(np.float32)[disc]
    past_rim = np.maximum(np.sqrt(np.maximum(square - height**2, 0)) - DISC_MM, 0)
    distance = np.sqrt(height**2 + past_rim**2)
    return occupancy.holding(doubled(np.where(inside, -distance, distance), smooth.shape))


def _discs(smooth: np.ndarray, inside: np.ndarray, spacing: np.ndarray) -> tuple[np.ndarray, ...]:
    """The halved grid's nodes by the skin, the skin's nearest points, and its normals: (n, 3)."""
    nodes = indices_of(grown(inside) & grown(~inside) & (np.abs(halved(smooth) - 0.5) < 0.42))
    # A blurred edge is an error function, so its inverse is linear in the distance.
    level = _probit(smooth, 2 * nodes)
    last, steps = np.subtract(smooth.shape, 1), np.eye(3, dtype=int)
    ahead, behind = (np.clip(2 * nodes[:, None] + side * steps, 0, last) for side in (1, -1))
    spans_mm = (ahead - behind).sum(axis=-1) * spacing
    slope = (_probit(smooth, ahead) - _probit(smooth, behind)) / spans_mm
    steepness = np.linalg.norm(slope, axis=-1)
    sharp = steepness > np.maximum(np.abs(level) / MAX_FOOT_MM, MIN_STEEPNESS)
    if not sharp.any():
        raise no_subject()
    nodes, normals = nodes[sharp], slope[sharp] / steepness[sharp, None]
    heights_mm = level[sharp] / steepness[sharp]
    return nodes, 2 * nodes * spacing - normals * heights_mm[:, None], normals


def _probit(smooth: np.ndarray, indices: np.ndarray) -> np.ndarray:
    return -ndtri(np.clip(smooth[tuple(np.moveaxis(indices, -1, 0))], 0.01, 0.99))


def _crossings(values: np.ndarray, points_mm: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """Where the values pass one half between usable neighbours, (n, 3)."""
    found = []
    for axis in range(3):
        level, points, ok = (np.moveaxis(a, axis, 0) for a in (values - 0.5, points_mm, usable))
        cut = ok[1:] & ok[:-1] & (level[1:] * level[:-1] < 0)
        share = level[:-1][cut] / (level[:-1][cut] - level[1:][cut])
        found.append(points[:-1][cut] + share[:, None] * (points[1:][cut] - points[:-1][cut]))
    return np.concatenate(found)


def _quadric_terms(local_mm: np.ndarray) -> np.ndarray:
    _, u, v = local_mm.T
    return np.column_stack([np.ones_like(u), u, v, u * u, u * v, v * v])
