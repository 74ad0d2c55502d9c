"""A mesh of the body: a cubic lattice, cut along the skin.

Only the skin shapes it, and every step is local, so no anatomy can make it fail. Lattice nodes near
the skin move onto it first, which keeps slivers out of the cut.
"""

from itertools import permutations

import numpy as np

from fmtct.core.errors import InputError
from fmtct.reconstruction.inputs import Body
from fmtct.reconstruction.mesh.tetrahedra import CORNER_PAIRS, Mesh, signed_volumes_mm3

MAX_LATTICE_NODES = 2_000_000
SNAP_FRACTION = 0.36  # of an edge; much more could flatten an element

# Six tetrahedra to a cube, each a path along three edges, so that neighbours agree on their faces.
_CUBE = np.array(
    [np.cumsum([(0, 0, 0), *np.eye(3, dtype=int)[list(p)]], axis=0) for p in permutations(range(3))]
)


def mesh_body(body: Body, edge_mm: float, tissues: int) -> Mesh:
    """Mesh what lies under the skin and within the body's bounds."""
    nodes_mm, distance_mm, tetrahedra = _lattice(body, edge_mm)
    _snap(nodes_mm, distance_mm, tetrahedra, body)
    nodes_mm, tetrahedra = _cut(nodes_mm, distance_mm, tetrahedra, body)
    volumes_mm3 = signed_volumes_mm3(nodes_mm, tetrahedra)
    tetrahedra[volumes_mm3 < 0, :2] = tetrahedra[volumes_mm3 < 0, 1::-1]
    tetrahedra = tetrahedra[np.abs(volumes_mm3) > 1e-6 * edge_mm**3]
    if not len(tetrahedra):
        raise InputError("the part to model holds no tissue", "Check the CT and `ct.crop_mm`")
    used = np.zeros(len(nodes_mm), bool)
    used[tetrahedra] = True
    return with_tissues(nodes_mm[used], (np.cumsum(used) - 1)[tetrahedra], body, tissues)


def with_tissues(nodes_mm: np.ndarray, tetrahedra: np.ndarray, body: Body, tissues: int) -> Mesh:
    """Fill any mesh with the body's tissues."""
    mesh = Mesh(nodes_mm, tetrahedra, np.ones((len(tetrahedra), 1)))
    return mesh.filled(body.tissue_at(mesh.samples_mm), tissues)


def _lattice(body: Body, edge_mm: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Nodes, their distance to the skin, and the tetrahedra of the cubes that reach the body."""
    cubes = np.maximum(np.round(np.ptp(body.bounds_mm, axis=0) / edge_mm), 1).astype(int)
    if np.prod(cubes + 1.0) > MAX_LATTICE_NODES:
        cause = f"an edge of {edge_mm:g} mm makes too fine a mesh"
        raise InputError(cause, "Use a longer edge, or set `ct.crop_mm`")
    indices = np.indices(cubes + 1).reshape(3, -1).T
    nodes_mm = body.bounds_mm.mean(axis=0) + (indices - cubes / 2) * edge_mm
    distance_mm = body.skin_distance_mm(nodes_mm).astype(float)
    offsets = np.ravel_multi_index(tuple(np.moveaxis(_CUBE, -1, 0)), cubes + 1)
    corners = np.flatnonzero((indices < cubes).all(axis=1))
    corners = corners[(distance_mm[corners[:, None] + np.unique(offsets)] < 0).any(axis=1)]
    return nodes_mm, distance_mm, (corners[:, None, None] + offsets).reshape(-1, 4)


def _crossings(
    nodes_mm: np.ndarray, distance_mm: np.ndarray, edges: np.ndarray, body: Body
) -> np.ndarray:
    """How far along each edge (inner node, outer node) the skin lies, by false position."""
    start_mm, end_mm = nodes_mm[edges.T]
    fractions, distances = np.repeat([[0.0], [1.0]], len(edges), axis=1), distance_mm[edges.T]
    for _ in range(3):
        rise = distances[1] - distances[0]
        guess = fractions[0] - distances[0] * (fractions[1] - fractions[0]) / rise
        found = body.skin_distance_mm(start_mm + guess[:, None] * (end_mm - start_mm))
        side = (found >= 0).astype(int), np.arange(len(edges))
        fractions[side], distances[side] = guess, found
    return guess


def _crossing_edges(distance_mm: np.ndarray, tetrahedra: np.ndarray) -> np.ndarray:
    """Edges that pierce the skin, as (inner node, outer node), in order."""
    signs = np.sign(distance_mm).astype(np.int8)
    edges = tetrahedra[np.ptp(signs[tetrahedra], axis=1) == 2][:, CORNER_PAIRS].reshape(-1, 2)
    edges = edges[signs[edges].prod(axis=1) < 0]
    inner, outer = np.where(signs[edges[:, 0]] < 0, edges.T, edges.T[::-1])
    return np.column_stack(np.divmod(np.unique(inner * len(signs) + outer), len(signs)))


def _snap(
    nodes_mm: np.ndarray, distance_mm: np.ndarray, tetrahedra: np.ndarray, body: Body
) -> None:
    """Move each node that is close to the skin to its nearest crossing, in place."""
    edges = _crossing_edges(distance_mm, tetrahedra)
    fractions = _crossings(nodes_mm, distance_mm, edges, body)
    ends, fractions = np.vstack([edges, edges[:, ::-1]]), np.concatenate([fractions, 1 - fractions])
    moves_mm = fractions[:, None] * (nodes_mm[ends[:, 1]] - nodes_mm[ends[:, 0]])
    on_bound = (nodes_mm == nodes_mm.min(axis=0)) | (nodes_mm == nodes_mm.max(axis=0))
    keeps_cut_faces_flat = ~(on_bound[ends[:, 0]] & (moves_mm != 0)).any(axis=1)
    close = np.flatnonzero((fractions < SNAP_FRACTION) & keeps_cut_faces_flat)
    close = close[np.argsort(np.linalg.norm(moves_mm[close], axis=1))]
    moved, first = np.unique(ends[close, 0], return_index=True)
    nodes_mm[moved] += moves_mm[close[first]]
    distance_mm[moved] = 0


def _cut(
    nodes_mm: np.ndarray, distance_mm: np.ndarray, tetrahedra: np.ndarray, body: Body
) -> tuple[np.ndarray, np.ndarray]:
    """Keep the inner part of each element. It is a prism, whose edges may have shrunk to points."""
    edges = _crossing_edges(distance_mm, tetrahedra)
    fractions = np.clip(_crossings(nodes_mm, distance_mm, edges, body), 0.02, 0.98)[:, None]
    new_nodes_mm = (1 - fractions) * nodes_mm[edges[:, 0]] + fractions * nodes_mm[edges[:, 1]]
    keys = edges @ (len(nodes_mm), 1)

    def on_skin(inner: np.ndarray, other: np.ndarray) -> np.ndarray:
        crossing = len(nodes_mm) + np.searchsorted(keys, inner * len(nodes_mm) + other)
        return np.where(distance_mm[other] == 0, other, crossing)

    inside = (distance_mm[tetrahedra] < 0).sum(axis=1)
    outside = (distance_mm[tetrahedra] > 0).any(axis=1)
    whole = ~outside & (inside > 0)
    skin_only = np.flatnonzero(~outside & (inside == 0))
    whole[skin_only] = body.skin_distance_mm(nodes_mm[tetrahedra[skin_only]].mean(axis=1)) < 0

    def inner_first(count: int) -> np.ndarray:
        chosen = tetrahedra[outside & (inside == count)]
        return np.take_along_axis(chosen, np.argsort(distance_mm[chosen], axis=1), axis=1).T

    a, b, c, d = inner_first(1)
    tips = np.column_stack([a, on_skin(a, b), on_skin(a, c), on_skin(a, d)])
    a, b, c, d = inner_first(2)
    wedges = np.column_stack([a, on_skin(a, c), on_skin(a, d), b, on_skin(b, c), on_skin(b, d)])
    a, b, c, d = inner_first(3)
    stumps = np.column_stack([a, b, c, on_skin(a, d), on_skin(b, d), on_skin(c, d)])
    pieces = _split_prisms(np.vstack([wedges, stumps]))
    return np.vstack([nodes_mm, new_nodes_mm]), np.vstack([tetrahedra[whole], tips, pieces])


def _split_prisms(prisms: np.ndarray) -> np.ndarray:
    """Three tetrahedra for each prism (bottom, then top).

    Every side splits at its lowest node, so neighbours agree.
    """
    lowest = prisms.argmin(axis=1)[:, None]
    turn = (lowest + np.arange(3)) % 3
    order = np.hstack([turn + 3 * (lowest >= 3), turn + 3 * (lowest < 3)])
    prisms = np.take_along_axis(prisms, order, axis=1)
    first_diagonal = prisms[:, [1, 5]].min(axis=1) < prisms[:, [2, 4]].min(axis=1)
    one = prisms[first_diagonal][:, [[0, 1, 2, 5], [0, 1, 5, 4], [0, 4, 5, 3]]]
    other = prisms[~first_diagonal][:, [[0, 1, 2, 4], [0, 4, 2, 5], [0, 4, 5, 3]]]
    return np.vstack([one, other]).reshape(-1, 4)
