"""From a CT to its anatomy and its beads."""

from typing import Literal

import numpy as np

from fmtct.core.errors import InputError
from fmtct.core.volume import Volume
from fmtct.registration.anatomy.beads import take_out_beads
from fmtct.registration.anatomy.body import Subjects, find_subjects, occupancy
from fmtct.registration.anatomy.checks import ImplausibleAnatomyError
from fmtct.registration.anatomy.contrast import visible_tissues
from fmtct.registration.anatomy.filters import box_round, doubled_box, grown, halved, nearest_known
from fmtct.registration.anatomy.given import completed, outline
from fmtct.registration.anatomy.grey import AIR, Grey, normalised
from fmtct.registration.anatomy.markers import find_markers
from fmtct.registration.anatomy.model import LABELS, Anatomy, Atlas, Bead
from fmtct.registration.anatomy.organs import Tissues, with_organs
from fmtct.registration.anatomy.skin import signed_distance, smoothed_under_markers

MARGIN_MM = 3.0  # of air round the subject
OPAQUE = -600.0  # matter denser than this may hide the skin
SKIN_BLUR_MM = 0.35  # matter farther out than this is not the skin's own blur
BURIED = 0.8  # the least depth of a bead's centre under the skin, as a share of its radius
LABELLED = 0.8  # the share of the user's labels that must lie on an animal to choose it


def segment(
    ct: Volume | Subjects,
    kind: Literal["mouse", "phantom"] = "mouse",
    labels: Volume | None = None,
    tissues: dict[int, str] | None = None,
    atlas: Atlas | None = None,
    beads_mm: np.ndarray | None = None,
    subject: int | None = None,
) -> tuple[Anatomy, list[Bead]]:
    """Find the skin, markers, tissues and beads in a CT of any grey scale, voxel size and pose.

    Args:
        ct: The CT, or what `find_subjects` has made of it.
        kind: A phantom gets no fat and no soft organs.
        labels: The user's own, on any grid in the CT frame. They take the place of the tissues.
        tissues: The name of each of those labels.
        atlas: Gives a mouse its soft organs, in place of the built-in prior.
        beads_mm: Centres, (n, 3), in place of the search for beads.
        subject: Which of several animals, counted from 1 along +x and then +y.

    Raises:
        ImplausibleAnatomyError: If the organs are not those of a mouse.
    """
    found = find_subjects(normalised(ct), kind == "mouse") if isinstance(ct, Volume) else ct
    given = labels.on_grid_of(found.grey.volume) if labels else None
    rough = _chosen(found, subject, given)
    neighbours = [body for body in found.bodies if body is not rough]
    if given is not None:
        rough = outline(given, rough, neighbours)
    box = box_round(rough, round(MARGIN_MM / found.grey.coarse.spacing_mm.min()))
    grey, rough = found.grey.part(box), rough[box]
    grey = grey.levelled(AIR, float(np.median(grey.coarse.values[rough])), rough)

    markers_mm, radii_mm = find_markers(grey.volume)
    for body in neighbours:
        own = ~found.grey.coarse.holding(grown(body, 4)).sample(markers_mm, order=0)
        markers_mm, radii_mm = markers_mm[own], radii_mm[own]
    skin = _skin(grey, rough, found.holder[box] & ~rough, markers_mm, radii_mm)

    inside = (skin.values < 0) & grey.seen
    plain, beads = take_out_beads(grey.volume, inside, grey.noise, beads_mm)
    if beads_mm is None:  # a marker that the holder presses on touches no air, but breaks the skin
        beads = [b for b in beads if skin.sample(b.centre_mm[None])[0] < -BURIED * b.radius_mm]

    if given is not None and tissues:
        numbers, names = completed(given[doubled_box(box)], tissues, inside)
        inner = Tissues(numbers)
    else:
        names, depth_mm = {number: name for name, number in LABELS.items()}, -skin.values
        inner = Tissues(visible_tissues(plain, grey.noise, depth_mm, kind == "mouse") * grey.seen)
        if kind == "mouse":
            inner = with_organs(inner.labels, plain, depth_mm, grey.seen, atlas)
    present = np.bincount(inner.labels[inside], minlength=max(names) + 1)
    names = {number: name for number, name in sorted(names.items()) if number and present[number]}
    anatomy = Anatomy(
        skin_distance=skin,
        labels=skin.holding(inner.labels),
        clutter=_clutter(grey, skin, markers_mm, radii_mm),
        tissues=names,
        markers_mm=markers_mm,
        marker_radii_mm=radii_mm,
        spreads_mm={name: mm for name, mm in inner.spreads_mm.items() if name in names.values()},
    )
    if inner.fault:
        raise ImplausibleAnatomyError(inner.fault, anatomy)
    return anatomy, beads


def _chosen(found: Subjects, subject: int | None, given: np.ndarray | None) -> np.ndarray:
    """The rough mask of the animal that is asked for, or that the user's labels lie on."""
    bodies = found.bodies
    if subject is None and given is not None and len(bodies) > 1:
        bodies = [body for body in bodies if np.mean(body[halved(given) > 0]) > LABELLED] or bodies
    if subject is None and len(bodies) == 1:
        return bodies[0]
    if subject is not None and 1 <= subject <= len(bodies):
        return bodies[subject - 1]
    if len(bodies) == 1:
        raise InputError(f"ct.subject is {subject}, but the CT holds one subject", "Leave it out")
    listed = "; ".join(
        "{} at ({:.0f}, {:.0f}, {:.0f}) mm".format(number, *centre)
        for number, centre in enumerate(found.centres_mm, start=1)
    )
    raise InputError(f"the CT holds {len(bodies)} animals: {listed}", "Choose one with ct.subject")


def _skin(
    grey: Grey, rough: np.ndarray, holder: np.ndarray, markers_mm: np.ndarray, radii_mm: np.ndarray
) -> Volume:
    if not grey.seen.all():  # the body goes on into the padding
        rough = rough[nearest_known(halved(grey.seen))]
    share = grey.volume.holding(occupancy(grey.volume.values, rough, holder))
    return signed_distance(smoothed_under_markers(share, markers_mm, radii_mm))


def _clutter(grey: Grey, skin: Volume, markers_mm: np.ndarray, radii_mm: np.ndarray) -> Volume:
    clutter = grown((grey.volume.values > OPAQUE) & (skin.values > SKIN_BLUR_MM) & grey.seen)
    clutter |= ~grey.seen & (skin.values < 1)
    for centre, radius in zip(markers_mm, radii_mm + 0.1, strict=True):
        box, points = skin.patch(centre, radius)
        clutter[box] |= np.linalg.norm(points - centre, axis=-1) < radius
    return skin.holding(clutter)
