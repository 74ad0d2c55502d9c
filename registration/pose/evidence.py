"""All that is known of the pose, gathered once."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial, reduce

import numpy as np

from fmtct.core.errors import InputError
from fmtct.core.problems import suggest
from fmtct.registration.anatomy.model import Anatomy
from fmtct.registration.geometry.camera import Camera, UncalibratedCamera
from fmtct.registration.geometry.rig import Edges, Pixels, Rig
from fmtct.registration.geometry.transforms import Rigid, StagePosition
from fmtct.registration.pose.edges import belied_by_glow, find_edges, on_straight_lines
from fmtct.registration.pose.elastic import Modes, elastic_modes
from fmtct.registration.pose.inputs import Click, StageView
from fmtct.registration.pose.spots import find_spots

USUAL_MARKER_RADIUS_MM = 0.5
LEAST_POINTS, LEAST_CLICKS = 3, 4  # three clicks fit several poses exactly
THINNED_EDGES = 300
BODY_POINTS_ACROSS = 12  # the side of the grid that `body_mm` is taken from
LEAST_EDGES = 15  # in each white-light frame, on average: with fewer the glow is tried too
LEAST_BREADTH_MM = 0.75  # RMS distance of the landmarks from their common line
LANDMARK_OFF_SKIN_MM = 1.2  # in the median. A marker's centre is half as far off


@dataclass(frozen=True)
class Evidence:
    """The frames' side and the CT's side of a registration.

    views    one for each of the rig's positions.
    clicks   landmarks in the frames. Each is the one of `landmarks_mm` that `click_targets` gives.
    spots    nameless marks in the frames, any of which may be one of `markers_mm`.
    edges    points that may be on the subject's outline.
    body_mm  some hundred points spread through the body, (n, 3).
    markers_by_hand  whether clicks stand in for spots, or the CT's landmarks for its markers.
    """

    anatomy: Anatomy
    rig: Rig
    views: tuple[StageView, ...]
    clicks: Pixels
    named_clicks: tuple[Click, ...]
    click_targets: np.ndarray
    landmarks_mm: np.ndarray
    spots: Pixels
    markers_mm: np.ndarray
    markers_by_hand: bool
    edges: Edges
    given_pose: Rigid | None
    body_mm: np.ndarray
    find_modes: Callable[[], Modes]  # cached, and shared by every variant of the evidence

    @property
    def modes(self) -> Modes:
        return self.find_modes()

    @property
    def thinned(self) -> "Evidence":
        """With only enough of the outline for a rough fit."""
        return replace(self, edges=self.edges[:: 1 + len(self.edges) // THINNED_EDGES])

    def is_by_hand(self, kind: str) -> bool:
        """Whether a person placed this kind of evidence, which is then less exact."""
        return kind == "clicks" or (kind == "markers" and self.markers_by_hand)

    @property
    def is_measured(self) -> bool:
        """Whether there is more than named clicks: spots, or an outline."""
        return bool(self.spots or self.edges)

    @cached_property
    def centre_mm(self) -> np.ndarray:
        return self.body_mm.mean(0)

    @cached_property
    def radius_mm(self) -> float:
        """The body's RMS distance from its centre, which turns an angle into a length."""
        return float(np.sqrt(self.body_mm.var(0).sum()))

    @property
    def levers_mm(self) -> np.ndarray:
        """About how far one unit of each number of a `Rigid.nudged` step moves the body, (6,)."""
        return np.repeat([self.radius_mm, 1], 3)


def gather(
    anatomy: Anatomy,
    camera: Camera | UncalibratedCamera,
    views: Sequence[StageView],
    ct_points: Mapping[str, np.ndarray],
    clicks: Sequence[Click],
    given_pose: Rigid | None,
    straight_sided: bool,
) -> Evidence:
    """Measure the frames, and pair the clicks with their CT points, which must be fit to serve."""
    if given_pose and isinstance(camera, UncalibratedCamera):
        remedy = "Remove it, or run `fmtct calibrate`"
        raise InputError("ct_to_stage needs a calibrated camera", remedy)
    merged = _by_position(views)
    positions = [view.position for view in merged]
    places = {view.index: positions.index(view.position) for view in views}
    used = [click for click in clicks if click.view in places]
    _refuse_stray_clicks(used, ct_points, camera.shape)
    clicked = Pixels(
        np.reshape([(click.u, click.v) for click in used], (-1, 2)),
        np.array([places[click.view] for click in used], int),
    )
    named = used if ct_points else []
    landmarks = np.reshape(list(ct_points.values()), (-1, 3)).astype(float)
    targets = np.array([list(ct_points).index(click.name) for click in named], int)
    if named and not given_pose:
        _refuse_weak_landmarks(landmarks[targets])
    _refuse_landmarks_off_skin(landmarks, anatomy)

    found = len(anatomy.markers_mm) >= LEAST_POINTS or not ct_points
    markers = anatomy.markers_mm if found else landmarks
    radii_mm = anatomy.marker_radii_mm if len(anatomy.markers_mm) else [USUAL_MARKER_RADIUS_MM]
    measure = partial(_measure, merged, camera.pixel_mm, float(np.median(radii_mm)), straight_sided)
    spots, edges = measure(glowing=False)
    if len(edges) <= LEAST_EDGES * sum(view.white is not None for view in merged):
        glow_spots, glow_edges = measure(glowing=True)
        spots, edges = max(spots, glow_spots, key=len), max(edges, glow_edges, key=len)
    # Without CT points the clicks' names say nothing, but they still show where markers are.
    clicks_as_spots = not named and len(spots) < len(clicked) / 2
    spots = clicked if clicks_as_spots else spots
    stride = max(1, round(anatomy.skin_distance.values.size ** (1 / 3) / BODY_POINTS_ACROSS))
    return Evidence(
        anatomy=anatomy,
        rig=Rig.as_described(camera, positions),
        views=merged,
        clicks=clicked if named else Pixels(),
        named_clicks=tuple(named),
        click_targets=targets,
        landmarks_mm=landmarks,
        spots=spots if len(markers) else Pixels(),
        markers_mm=markers,
        markers_by_hand=clicks_as_spots or not found,
        edges=edges,
        given_pose=given_pose,
        body_mm=anatomy.inside_points_mm(stride),
        find_modes=cache(partial(elastic_modes, anatomy)),
    )


def _by_position(views: Sequence[StageView]) -> tuple[StageView, ...]:
    """One view for each stage position, with the first white frame there and all the glow."""
    groups: dict[StagePosition, list[StageView]] = {}
    for view in views:
        groups.setdefault(view.position, []).append(view)
    merged = []
    for group in groups.values():
        first = next((view for view in group if view.white is not None), group[0])
        glows = [view.glow for view in group if view.glow is not None]
        merged.append(replace(first, glow=reduce(np.add, glows) if glows else None))
    return tuple(merged)


def _measure(
    views: Sequence[StageView],
    pixel_mm: float,
    marker_radius_mm: float,
    straight_sided: bool,
    glowing: bool,
) -> tuple[Pixels, Edges]:
    """Spots and edges in the white-light frames, or in the glow, less edges that are not skin's."""
    spots, edges = [], []
    for place, view in enumerate(views):
        if (frame := view.glow if glowing else view.white) is None:
            continue
        centres = find_spots(frame, pixel_mm, marker_radius_mm, glowing)
        spots.append(Pixels(centres, np.full(len(centres), place)))
        found = find_edges(frame, pixel_mm, place, glowing)
        if not straight_sided:
            found = found[~on_straight_lines(found, pixel_mm)]
        if not glowing and view.glow is not None:
            found = found[~belied_by_glow(found, view.glow, pixel_mm)]
        edges.append(found)
    return Pixels.joined(spots), Edges.joined(edges)


def _refuse_stray_clicks(
    clicks: Sequence[Click], ct_points: Mapping[str, np.ndarray], shape: tuple[int, int]
) -> None:
    for click in clicks:
        if ct_points and click.name not in ct_points:
            cause = f"landmark '{click.name}', clicked in view {click.view}, is not among the CT's"
            raise InputError(cause, suggest(click.name, list(ct_points)))
    outside = [c for c in clicks if not (-1 <= c.u <= shape[1] and -1 <= c.v <= shape[0])]
    if len(outside) > len(clicks) / 4:
        raise InputError(
            f"{len(outside)} of {len(clicks)} clicks lie outside the frames of "
            f"{shape[1]} × {shape[0]} pixels",
            "Give u as the column and v as the row, in the stored frame's pixels",
        )


def _refuse_weak_landmarks(click_points_mm: np.ndarray) -> None:
    points = np.unique(click_points_mm, axis=0)
    instead = "or remove `landmarks` to have the markers found"
    if len(points) < LEAST_POINTS or len(click_points_mm) < LEAST_CLICKS:
        raise InputError(
            f"too few landmarks: {len(click_points_mm)} clicks on {len(points)} points",
            f"Give at least {LEAST_CLICKS} clicks on {LEAST_POINTS} different points, {instead}",
        )
    spreads = np.linalg.svd(points - points.mean(0), compute_uv=False) / np.sqrt(len(points))
    if np.hypot(*spreads[1:]) < LEAST_BREADTH_MM:
        raise InputError(
            "the landmarks are collinear, which leaves the turn about their line open",
            f"Add one off that line, {instead}",
        )


def _refuse_landmarks_off_skin(landmarks_mm: np.ndarray, anatomy: Anatomy) -> None:
    """Those beyond the grid do not count, as it may have been cropped to the trunk."""
    skin = anatomy.skin_distance
    within = landmarks_mm[(landmarks_mm == np.clip(landmarks_mm, *skin.bounds_mm)).all(1)]
    if len(landmarks_mm) and (
        not len(within) or np.median(np.abs(skin.sample(within))) > LANDMARK_OFF_SKIN_MM
    ):
        raise InputError(
            "the CT's landmarks do not lie on its skin: this is likely the wrong CT",
            "Check that they were placed in ct.volume, and are in mm and LPS, not RAS",
        )
