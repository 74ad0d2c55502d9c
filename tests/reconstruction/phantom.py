"""A cylinder in an endless medium, where the diffusion equation's Green's function is exact."""

from functools import cache

import numpy as np
from scipy.sparse.linalg import aslinearoperator
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from fmtct.reconstruction.solvers.compress import compress

DECAY_PER_MM = 0.25  # of the light, in the model
VIEWS, PIXELS = 8, 7


def green(a, b, decay_per_mm):
    distance = cdist(a, b)
    return np.exp(-decay_per_mm * distance) / distance


def ring(radius, heights, angles):
    height, angle = (part.ravel() for part in np.meshgrid(heights, angles))
    return np.c_[radius * np.cos(angle), radius * np.sin(angle), height]


def sensitivity(points, radius, decay_per_mm):
    """(readings, points). Each view is lit from behind, at one of three heights."""
    blocks, heights = [], np.linspace(-radius, radius, PIXELS)
    for view in range(VIEWS):
        angle = 2 * np.pi * view / VIEWS
        laser = ring(radius + 1, [radius * (view % 3 - 1) / 2], [angle + np.pi])
        skin = ring(radius + 1, heights, angle + np.linspace(-1, 1, PIXELS))
        blocks.append(green(skin, points, decay_per_mm) * green(laser, points, decay_per_mm))
    return np.concatenate(blocks)


@cache
def lattice(radius):
    axis = np.arange(-radius, radius + 1.0)
    nodes = np.stack(np.meshgrid(axis, axis, axis), axis=-1).reshape(-1, 3)
    nodes = nodes[np.hypot(nodes[:, 0], nodes[:, 1]) <= radius]
    return nodes, KDTree(nodes).query_pairs(1.5, output_type="ndarray")


def ball(centre, radius):
    offsets = np.stack(np.meshgrid(*[np.linspace(-1, 1, 8)] * 3), axis=-1).reshape(-1, 3)
    return centre + radius * offsets[np.linalg.norm(offsets, axis=1) <= 1]


def phantom_problem(
    centres, amounts=None, *, noise=0.03, size=1.0, radius=6, true_decay_per_mm=DECAY_PER_MM, seed=0
):
    """The whitened matrix and data for balls of dye, which need not lie on nodes."""
    matrix = sensitivity(lattice(radius)[0], radius, DECAY_PER_MM)
    clean = np.zeros(len(matrix))
    for centre, amount in zip(centres, amounts or [1] * len(centres), strict=True):
        points = ball(np.array(centre), size)
        clean += amount * sensitivity(points, radius, true_decay_per_mm).mean(axis=1)
    deviation = noise * (clean + 0.1 * matrix.mean())
    data = clean / deviation + np.random.default_rng(seed).standard_normal(len(clean))
    return matrix / deviation[:, None], data


def phantom_system(centres, amounts=None, *, radius=6, rank=120, **options):
    matrix, data = phantom_problem(centres, amounts, radius=radius, **options)
    nodes, edges = lattice(radius)
    operator, norms = aslinearoperator(matrix.astype(np.float32)), np.linalg.norm(matrix, axis=0)
    mesh = {"nodes_mm": nodes, "volumes_mm3": np.ones(len(nodes)), "edges": edges}
    return compress(operator, data, norms, rank=rank, **mesh)
