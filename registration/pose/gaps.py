"""How far a pose leaves each line of sight from what it should touch: a point, or the skin."""

from dataclasses import dataclass, field, fields
from functools import cached_property

import numpy as np

from fmtct.registration.geometry.images import MAD_TO_SIGMA
from fmtct.registration.geometry.rays import closest_approach, skin_normals
from fmtct.registration.geometry.rig import Pixels, Rig
from fmtct.registration.geometry.transforms import Rigid, across, square_to, unit
from fmtct.registration.pose.evidence import Evidence
from fmtct.registration.pose.posture import Posture

HIDDEN_COSINE = 0.5  # between a line of sight and the skin's normal, on the body's far side
REACH_MM = 4.0  # a spot or an edge farther than this from its target is something else
ALIGNED_COSINE = 0.8  # between an edge's normal and the skin's
SKIN_PATCH_MM = 5.0  # over which the errors of the CT's skin are alike
CUT_FACE_MM = 0.6  # the skin is not known well so near the CT's end


@dataclass(frozen=True)
class Pose:
    """All that is fitted.

    swelling_mm  how far the outline lies outside the CT's skin, as fur or lighting makes it.
    amplitudes   of the elastic modes that make up `posture`. A rigid pose has none.
    """

    ct_to_stage: Rigid
    rig: Rig
    swelling_mm: float = 0.0
    amplitudes: np.ndarray = field(default_factory=lambda: np.empty(0))
    posture: Posture = field(default_factory=Posture)

    def rays(self, pixels: Pixels) -> tuple[np.ndarray, np.ndarray]:
        """Origins and unit directions in the seen body."""
        origins, directions = self.rig.rays(pixels)
        to_ct = self.ct_to_stage.inverse()
        return to_ct.apply(origins), to_ct.turn(directions)

    def lines_of_sight(self, views: np.ndarray) -> np.ndarray:
        """The direction through the middle of these views' frames, (n, 3), in the seen body."""
        middles = np.tile(self.rig.device.shape[::-1], (len(views), 1)) / 2
        return self.rays(Pixels(middles, views))[1]

    def project(self, points_mm: np.ndarray, views: np.ndarray) -> np.ndarray:
        """CT points, (..., 3), to their pixels in the views (...)."""
        return self.rig.project(self.ct_to_stage.apply(self.posture.to_seen(points_mm)), views)

    def seen_apart_mm(self, other: "Pose", points_mm: np.ndarray) -> float:
        """RMS distance between where two poses show the points, as a length at the axis."""
        views = np.arange(len(self.rig.positions))[:, None]
        apart = self.project(points_mm, views) - other.project(points_mm, views)
        return float(np.sqrt((apart**2).sum(-1).mean()) * self.rig.device.pixel_mm)


@dataclass(frozen=True)
class Gaps:
    """The gaps of one kind of evidence. A point has k = 2 components, and an edge has k = 1."""

    pixels: Pixels
    nearest_mm: np.ndarray  # (n, 3), in the seen body: where each line comes nearest its target
    ct_mm: np.ndarray  # (n, 3), the target in the CT
    axes: np.ndarray  # (n, k, 3), the direction of each component
    components_mm: np.ndarray  # (n, k)
    targets: np.ndarray  # (n,), a number for each landmark, marker or patch of skin
    hidden: np.ndarray  # (n,), true where the target is on the far side of the body

    def __len__(self) -> int:
        return len(self.pixels)

    def __getitem__(self, chosen: np.ndarray) -> "Gaps":
        return Gaps(*(getattr(self, field.name)[chosen] for field in fields(self)))

    @cached_property
    def lengths_mm(self) -> np.ndarray:
        return np.linalg.norm(self.components_mm, axis=1)

    @property
    def vectors_mm(self) -> np.ndarray:
        """From each target to its line of sight, (n, 3)."""
        return np.einsum("nk,nki->ni", self.components_mm, self.axes)

    @cached_property
    def scatter_mm(self) -> float:
        """A component's standard deviation, from the median so that outliers do not count."""
        return MAD_TO_SIGMA * float(np.median(np.abs(self.components_mm))) if len(self) else 0.0


def all_gaps(evidence: Evidence, pose: Pose) -> dict[str, Gaps]:
    """The gaps of each kind of evidence that there is: "clicks", "markers" and "silhouettes"."""
    kinds = (
        ("clicks", evidence.clicks, _click_gaps),
        ("markers", evidence.spots, _marker_gaps),
        ("silhouettes", evidence.edges, _edge_gaps),
    )
    return {kind: measure(evidence, pose) for kind, pixels, measure in kinds if len(pixels)}


def _click_gaps(evidence: Evidence, pose: Pose) -> Gaps:
    clicks, targets = evidence.clicks, evidence.click_targets
    return _point_gaps(evidence, pose, clicks, pose.rays(clicks), evidence.landmarks_mm, targets)


def _marker_gaps(evidence: Evidence, pose: Pose) -> Gaps:
    """Each spot goes to the nearest marker that faces the camera."""
    markers = evidence.markers_mm
    origins, directions = rays = pose.rays(evidence.spots)
    misses = squared_misses(origins, directions, pose.posture.to_seen(markers))
    normals = skin_normals(evidence.anatomy.skin_distance, markers)
    misses[directions @ normals.T > HIDDEN_COSINE] = np.inf
    gaps = _point_gaps(evidence, pose, evidence.spots, rays, markers, misses.argmin(1))
    return gaps[misses.min(1) < REACH_MM**2]


def squared_misses(
    origins_mm: np.ndarray, directions: np.ndarray, points_mm: np.ndarray
) -> np.ndarray:
    """The squared distance of each line, (..., 3), from each point, (k, 3). Gives (..., k)."""
    # |p - f|² - (p · d)², with f the line's nearest point to the origin and d its direction.
    feet = origins_mm - np.vecdot(origins_mm, directions)[..., None] * directions
    squares = np.vecdot(feet, feet)[..., None] + np.vecdot(points_mm, points_mm)
    return squares - 2 * feet @ points_mm.T - (directions @ points_mm.T) ** 2


def _point_gaps(
    evidence: Evidence,
    pose: Pose,
    pixels: Pixels,
    rays: tuple[np.ndarray, np.ndarray],
    points_mm: np.ndarray,
    targets: np.ndarray,
) -> Gaps:
    origins_mm, directions = rays
    seen = pose.posture.to_seen(points_mm)[targets]
    nearest = origins_mm + np.vecdot(seen - origins_mm, directions)[:, None] * directions
    normals = skin_normals(evidence.anatomy.skin_distance, points_mm)[targets]
    axes, hidden = across(directions), np.vecdot(normals, directions) > HIDDEN_COSINE
    components = np.vecdot(axes, (nearest - seen)[:, None])
    return Gaps(pixels, nearest, points_mm[targets], axes, components, targets, hidden)


def _edge_gaps(evidence: Evidence, pose: Pose) -> Gaps:
    """The line of sight through an edge should graze the skin, where the skin runs the same way."""
    skin, edges, posture = evidence.anatomy.skin_distance, evidence.edges, pose.posture
    origins, directions = pose.rays(edges)
    returns_mm = None if posture.is_rigid else posture.returns_mm
    distances, depths = closest_approach(skin, origins, directions, returns_mm)
    near = np.abs(distances) < REACH_MM
    edges, directions, distances = edges[near], directions[near], distances[near, None]
    nearest = origins[near] + depths[near, None] * directions
    in_ct = posture.to_ct(nearest)
    ct_normals = skin_normals(skin, in_ct)
    in_ct = in_ct - distances * ct_normals
    normals = square_to(posture.seen_normals(nearest, ct_normals), directions)
    outward = unit(pose.rays(Pixels(edges.uv + edges.outward, edges.views))[1] - directions)

    low, high = skin.bounds_mm
    kept = np.vecdot(normals, outward) > ALIGNED_COSINE
    kept &= ((in_ct > low + CUT_FACE_MM) & (in_ct < high - CUT_FACE_MM)).all(1)
    kept &= ~evidence.anatomy.clutter.sample(in_ct, order=0)
    patches = np.unique(np.floor(in_ct / SKIN_PATCH_MM) @ [1, 1e3, 1e6], return_inverse=True)[1]
    components, hidden = distances - pose.swelling_mm, np.zeros_like(kept)
    return Gaps(edges, nearest, in_ct, normals[:, None], components, patches, hidden)[kept]
