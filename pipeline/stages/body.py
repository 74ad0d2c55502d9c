"""The part of the subject that is modelled, and the views that show it."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from fmtct.core.errors import InputError
from fmtct.core.volume import Volume
from fmtct.io.scan.folder import Scan
from fmtct.pipeline.stages.beams import Footprint, footprints
from fmtct.pipeline.stages.projection import ProjectedView
from fmtct.reconstruction.forward.readings import CLEAR_SIGMAS
from fmtct.reconstruction.inputs import Body, CtGrid, Signal, SkinView
from fmtct.registration.anatomy.crop import cropped_mm, lit_trunk_mm
from fmtct.registration.anatomy.model import Anatomy
from fmtct.registration.pose.posture import Posture

LEAST_PIXELS = 20
BRIGHT_SHARE = 0.05  # of the peak
LEAST_CLEAR_SHARE = 0.8  # of a beam


@dataclass(frozen=True)
class Selection:
    """Views are named by their index in the manifest."""

    bounds_mm: np.ndarray  # (2, 3)
    used: list[ProjectedView]
    left_out: dict[int, str]  # and why
    shaded: list[int]  # used, though nothing measures how much of their beam reaches the skin

    def without(self, faults: dict[int, str]) -> "Selection":
        used = [view for view in self.used if view.evidence.index not in faults]
        shaded = [index for index in self.shaded if index not in faults]
        return Selection(self.bounds_mm, used, self.left_out | faults, shaded)


def tissue_names(anatomy: Anatomy) -> list[str]:
    """The rows of the optics. Several labels may share a name, and so a row."""
    return list(dict.fromkeys(anatomy.tissues.values()))


def tissue_rows(anatomy: Anatomy, labels: Volume) -> Volume:
    """Each voxel's row of the optics, for some of the anatomy's labels."""
    names = tissue_names(anatomy)
    rows = np.zeros(max(anatomy.tissues) + 1, np.min_scalar_type(len(names)))
    rows[list(anatomy.tissues)] = [names.index(name) for name in anatomy.tissues.values()]
    return labels.holding(rows[labels.values])


def body_of(anatomy: Anatomy) -> Body:
    rows, names = tissue_rows(anatomy, anatomy.tissue_labels), tissue_names(anatomy)
    return Body(
        anatomy.skin_distance.sample,
        lambda points_mm: rows.sample(points_mm, 0),
        anatomy.labels.bounds_mm,
        {names.index(name): mm for name, mm in anatomy.spreads_mm.items() if name in names},
    )


def ct_grid(anatomy: Anatomy, posture: Posture, bounds_mm: np.ndarray) -> CtGrid:
    box = anatomy.labels.box(*bounds_mm)
    rows = tissue_rows(anatomy, anatomy.tissue_labels.part(box))
    return CtGrid(rows, anatomy.skin_distance.part(box), posture.to_seen, posture.to_ct)


def relabelled(anatomy: Anatomy, tissue_map: Volume) -> Anatomy:
    """The anatomy with the organs where a reconstruction's `tissue_map` has them."""
    numbers = {name: number for number, name in anatomy.tissues.items()}
    of_row = np.array([numbers[name] for name in tissue_names(anatomy)])
    labels, box = anatomy.labels.values.copy(), anatomy.labels.box(*tissue_map.bounds_mm)
    placed = tissue_rows(anatomy, anatomy.labels.part(box))
    moved = (placed.values != tissue_map.values) & (labels[box] > 0)
    labels[box][moved] = of_row[tissue_map.values[moved]]
    return replace(anatomy, labels=anatomy.labels.holding(labels))


def select(
    scan: Scan, seen: Anatomy, body: Body, views: list[ProjectedView], strays: Collection[int]
) -> Selection:
    """`strays` are the views whose geometry disagrees with the rest."""
    lit = footprints([view.skin.beam for view in views], seen, body)
    if scan.ct.crop_mm:
        bounds_mm = cropped_mm(seen, np.array(scan.ct.crop_mm))
    else:
        glows_mm = _glowing_mm([view.skin for view in views if not view.skin.beam])
        bounds_mm = lit_trunk_mm(seen, np.vstack([*glows_mm, *(own.points_mm for own in lit)]))
    part = replace(body, bounds_mm=bounds_mm)
    faults, shaded = {}, []
    for view, footprint in zip(views, lit, strict=True):
        if view.evidence.index in strays:
            faults[view.evidence.index] = "the subject stands elsewhere than in the others"
        elif why := view.misplaced or _fault(view.skin, footprint, part):
            faults[view.evidence.index] = why
        elif footprint.clear_share < LEAST_CLEAR_SHARE and not _shows_light(view.skin.excitation):
            shaded.append(view.evidence.index)
    # Where most are shaded, it is by a clear tube, and all alike.
    if 2 * len(shaded) < len(views) - len(faults):
        faults |= dict.fromkeys(shaded, "the beam strikes a marker or the holder")
    if len(faults) == len(views):
        raise InputError(
            f"no view can be used: {', or '.join(sorted(set(faults.values())))}",
            "Check the laser's position and direction, the masks, the exposures and ct.crop_mm",
        )
    return Selection(bounds_mm, views, {}, shaded).without(faults)


def _shows_light(signal: Signal | None) -> bool:
    if signal is None:
        return False
    return np.sum(signal.values > CLEAR_SIGMAS * np.sqrt(signal.variance)) >= LEAST_PIXELS


def _glowing_mm(views: list[SkinView]) -> list[np.ndarray]:
    """The bright skin in each view."""
    glows = [np.nan_to_num(view.fluorescence.values) for view in views]
    peak = max((np.percentile(glow, 99.9) for glow in glows if len(glow)), default=0)
    return [
        view.projection.points_mm[glow > BRIGHT_SHARE * peak]
        for view, glow in zip(views, glows, strict=True)
    ]


def _fault(view: SkinView, footprint: Footprint, part: Body) -> str | None:
    if view.beam and not len(footprint.points_mm):
        return "the beam misses the skin that the CT shows"
    if view.beam and (part.beyond_bounds_mm(footprint.points_mm) > 0).all():
        return "the beam enters outside ct.crop_mm"
    shown_mm = view.projection.points_mm[np.isfinite(view.fluorescence.values)]
    if np.sum(part.beyond_bounds_mm(shown_mm) <= 0) < LEAST_PIXELS:
        return "the camera sees no skin that is unmasked and unsaturated"
    return None
