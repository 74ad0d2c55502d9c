"""One animal or phantom, made from its description and a seed."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree
from skimage.measure import marching_cubes

from fmtct.configs.phantoms import ORGANS, TISSUES, Holder, Phantom, Placement, Source, Tumour
from fmtct.core.errors import InputError
from fmtct.core.loader import Vector
from fmtct.core.volume import Volume
from fmtct.devices.simulated.cylinder import cylinder_body
from fmtct.devices.simulated.grids import first_hits, normals
from fmtct.devices.simulated.holders import holder_solid
from fmtct.devices.simulated.motion import Motion, random_motion
from fmtct.devices.simulated.mouse import mouse_body
from fmtct.devices.simulated.randomness import random_stream
from fmtct.devices.simulated.shapes import Body, lobed, on_rulers, paint, rulers
from fmtct.devices.simulated.truth import TrueSource
from fmtct.registration.geometry.transforms import Rigid, rotation_about

# The true labels. Skin, gut, gas and tumour count as muscle, as they do in a result.
LABELS = {tissue: number for number, tissue in enumerate((*ORGANS, "fat"), 1)}
MARKER_RADIUS_MM = 0.5
LIT_MM = 8.0  # what the seed places lies within this of the middle, along z
CLEARANCE_MM = 1.5  # between such a thing and the skin, or a source
CANDIDATE_PLACES, DEPTH_TOLERANCE_MM = 100_000, 0.1
MOUNT_RANGES = (0, 0, np.pi), (0.04, 0.04, 0), (1, 1, 0.5)  # turn and tilt in rad, and shift in mm


@dataclass(frozen=True)
class Specimen:
    """Positions are in the subject's own frame, which is that of its CT volume."""

    phantom: Phantom
    seed: int
    body: Body
    sources: list[TrueSource]
    markers_mm: np.ndarray  # (n, 3)
    to_stage: Rigid

    def random(self, purpose: str) -> np.random.Generator:
        """For what differs from one visit to the next."""
        return random_stream(self.seed, purpose, self.phantom.visit)

    @cached_property
    def motion(self) -> Motion | None:
        sag_mm = self.phantom.sag_mm
        return random_motion(self.body, sag_mm, self.random("motion")) if sag_mm else None

    def seen_at(self, points_mm: np.ndarray) -> np.ndarray:
        """Where points of the CT, (n, 3), were when the camera saw them."""
        return self.motion.moved(points_mm) if self.motion else points_mm

    def holders(self, seen_by: str, skin: Volume) -> dict[Holder, Volume]:
        """Those that the `ct` or the `camera` sees. Only tape follows the `skin` of that time."""
        body = self.body
        return {
            holder: holder_solid(
                holder, skin if holder == "tape" else body.skin, body.field_mm, self.random(holder)
            )
            for holder, where in self.phantom.holders.items()
            if where in (seen_by, "both")
        }


def make_specimen(phantom: Phantom, seed: int, askew: bool = True) -> Specimen:
    """`askew` mounts it as a hand would: turned any way, tilted a little, and off centre."""
    body = cylinder_body(phantom.cylinder) if phantom.cylinder else mouse_body(phantom, seed)
    sources: list[TrueSource] = []
    for number, source in enumerate(phantom.sources):
        sources.append(_placed(source, body, sources, random_stream(seed, f"source {number}")))
    if phantom.tumour:
        body = _with_tumour(phantom.tumour, body, sources, random_stream(seed, "tumour"))
    rng = random_stream(seed, "mount", phantom.visit)
    turn, tilt, shift = askew * rng.uniform(-1, 1, (3, 3)) * MOUNT_RANGES
    rotation = rotation_about(tilt) @ rotation_about(turn)
    to_stage = Rigid("ct", "stage", rotation, shift - rotation @ body.field_mm.mean(axis=0))
    markers = _markers(body, phantom.markers, random_stream(seed, "markers", phantom.visit))
    return Specimen(phantom, seed, body, sources, markers, to_stage)


def tissue_volume(body: Body, voxel_mm: float) -> Volume:
    """Each voxel's tissue in the CT's field, counted from 1 in `TISSUES`, and 0 for air."""
    axes = rulers(body.field_mm, voxel_mm)
    numbers = body.painted(axes, {tissue: n for n, tissue in enumerate(TISSUES, 1)}, edge_mm=0)
    return on_rulers((numbers * paint(axes, 0, [(body.skin, 1)], 0)).astype(np.uint8), axes)


def labels_of(tissues: Volume) -> Volume:
    """A `tissue_volume` as `LABELS`."""
    table = [0, *(LABELS.get(tissue, LABELS["muscle"]) for tissue in TISSUES)]
    return tissues.holding(np.array(table, np.uint8)[tissues.values])


def label_volume(body: Body, voxel_mm: float) -> Volume:
    """The true `LABELS` in the CT's field, and 0 for air."""
    return labels_of(tissue_volume(body, voxel_mm))


def points_in(source: TrueSource, count: int, rng: np.random.Generator) -> np.ndarray:
    """Uniform in the source, (count, 3)."""
    directions = rng.standard_normal((count, 3))
    reach = np.cbrt(rng.random((count, 1))) / np.linalg.norm(directions, axis=1, keepdims=True)
    return np.array(source.centre_mm) + directions * reach * source.radii_mm


def _placed(
    source: Source, body: Body, others: list[TrueSource], rng: np.random.Generator
) -> TrueSource:
    centre_mm = source.centre_mm or _free_place(source, max(source.radii_mm), body, others, rng)
    placed = TrueSource(centre_mm=centre_mm, **source.model_dump(exclude={*Placement.model_fields}))
    if body.skin.sample(points_in(placed, 2000, rng)).max() > 0:
        cause = f"the source at {centre_mm} is not wholly under the skin"
        raise InputError(cause, "Move it, or shrink it")
    return placed


def _with_tumour(
    tumour: Tumour, body: Body, sources: list[TrueSource], rng: np.random.Generator
) -> Body:
    """It takes the place of any tissue but bone."""
    radius_mm = np.cbrt(3 * tumour.volume_mm3 / (4 * np.pi))
    where = tumour.model_copy(update={"organ": tumour.organ or "muscle"})
    centre_mm = tumour.centre_mm or _free_place(where, radius_mm, body, sources, rng)
    if body.skin.sample(np.array([centre_mm])) > 0:
        raise InputError(f"the tumour at {centre_mm} is not under the skin", "Move it")
    organs = [*body.organs, ("tumour", lobed(centre_mm, radius_mm, rng))]
    return replace(body, organs=sorted(organs, key=lambda organ: organ[0] == "bone"))


def _free_place(
    where: Placement,
    radius_mm: float,
    body: Body,
    others: list[TrueSource],
    rng: np.random.Generator,
) -> Vector:
    low, high = body.field_mm.copy()
    low[2], high[2] = (low[2] + high[2]) / 2 + np.array([-LIT_MM, LIT_MM])
    points = rng.uniform(low, high, (CANDIDATE_PLACES, 3)).round(2)
    wanted = [where.organ] if where.organ else ["muscle", "fat", "liver", "stomach", "kidney"]
    labels = label_volume(body, 0.4).sample(points, order=0)
    free = np.isin(labels, [number for tissue, number in LABELS.items() if tissue in wanted])
    for other in others:
        apart_mm = radius_mm + max(other.radii_mm) + CLEARANCE_MM
        free &= np.linalg.norm(points - other.centre_mm, axis=1) > apart_mm
    # Far from the skin, its signed distance is only rough.
    skin = KDTree(body.skin.position_mm(marching_cubes(body.skin.values, 0)[0]))
    for batch in np.array_split(points[free], 100):
        depth = skin.query(batch)[0]
        if where.depth_mm:
            fits = np.abs(depth - where.depth_mm) < DEPTH_TOLERANCE_MM
        else:
            fits = depth > radius_mm + CLEARANCE_MM
        if fits.any():
            return tuple(batch[fits][0].tolist())
    cause = "the subject has no room for a source of that size, depth and organ"
    raise InputError(cause, "Change one of them")


def _markers(body: Body, count: int, rng: np.random.Generator) -> np.ndarray:
    """Balls on the skin, on a jittered spiral: each side shows a few, in no regular pattern."""
    middle, length = body.field_mm.mean(axis=0), np.ptp(body.field_mm[:, 2]) - 8
    places = np.arange(count) + rng.uniform(0.2, 0.8, count)
    golden_angles = np.arange(count) * np.pi * (3 - np.sqrt(5))
    angles = rng.uniform(0, 2 * np.pi) + golden_angles + rng.uniform(-0.25, 0.25, count)
    inwards = -np.column_stack([np.cos(angles), np.sin(angles), np.zeros(count)])
    starts = middle - 100 * inwards + np.outer(places / max(count, 1) - 0.5, (0, 0, length))
    on_skin = starts + first_hits(body.skin, starts, inwards)[:, None] * inwards
    return on_skin + MARKER_RADIUS_MM * normals(body.skin, on_skin)
