"""Any CT, brought to one voxel size and one grey scale."""

from dataclasses import dataclass

import numpy as np

from fmtct.core.errors import InputError
from fmtct.core.volume import Volume
from fmtct.registration.anatomy.filters import (
    Box,
    blurred,
    box_round,
    doubled_box,
    grown,
    halved,
    nearest_known,
    on_halved_grid,
    opened,
    repeated,
)
from fmtct.registration.anatomy.levels import grey_levels, no_subject
from fmtct.registration.anatomy.padding import find_padding
from fmtct.registration.anatomy.resampling import binned, interpolated

SIDE_MM = (3.0, 300.0)
WIDE_MM3, MAX_MM3 = 120e3, 1.2e6  # a CT past the first is trimmed, and past the second refused
GLIMPSE_MM = 0.8  # the voxels in which a wide CT is searched for the subject
ROOM_MM = 12.0  # round the bulk of the subject, for its limbs and its holder
AIR, BONE = -1000.0, 650.0  # bone is what lies above this
AIRY = -450.0  # what lies below this holds gas, and is neither fat nor a solid organ
MAX_NOISE = 300.0  # with more, the two peaks were not air and tissue
SMOOTHING_VOXELS = 0.8
NOISE_PER_STRAY = 1.35  # a standard deviation over the mean distance from the smoothed CT


@dataclass(frozen=True)
class Grey:
    """A CT in voxels of about 0.2 mm, with air at -1000 and the subject's soft tissue at 0."""

    volume: Volume
    coarse: Volume  # the same, smoothed, on the halved grid
    seen: np.ndarray  # false in padding, which holds the nearest value that was seen
    noise: float = 0.0  # standard deviation in soft tissue
    other_levels: tuple[float, ...] = ()  # which may be the soft tissue's, if 0 is a holder's

    def levelled(self, air: float, tissue: float, sampled: np.ndarray) -> "Grey":
        """On the scale of these two levels, with the noise of a mask on the halved grid."""
        # Levels and noise are rounded, so that a bead's few voxels move no threshold elsewhere.
        step = 2.0 ** round(np.log2((tissue - air) / 700))
        air, tissue = (float(step * round(level / step)) for level in (air, tissue))
        gain = -AIR / (tissue - air)
        fine, coarse = (volume.values - tissue for volume in (self.volume, self.coarse))
        fine *= gain
        coarse *= gain
        strays = np.abs(halved(fine) - coarse)[sampled & (np.abs(coarse) < 100)]
        noise = round(NOISE_PER_STRAY * float(strays.mean())) if len(strays) else 0
        others = tuple((level - tissue) * gain for level in self.other_levels)
        volumes = self.volume.holding(fine), self.coarse.holding(coarse)
        return Grey(*volumes, self.seen, noise, others)

    def part(self, coarse_box: Box) -> "Grey":
        box = doubled_box(coarse_box)
        return Grey(self.volume.part(box), self.coarse.part(coarse_box), self.seen[box], self.noise)


def normalised(ct: Volume) -> Grey:
    """Bin or interpolate a CT, fill in its padding, and scale it by its own air and tissue."""
    ct = _checked_and_trimmed(ct)
    volume = binned(ct)
    if not np.isfinite(volume.values).all():
        remedy = "Export it again, with air where nothing was measured"
        raise InputError("the CT holds NaN or infinite values", remedy)
    padding = find_padding(volume.values)
    if padding.any():
        # A bin on the rim is part padding.
        volume, seen = _filled_in(volume, grown(padding, int(padding.shape != ct.values.shape)))
    else:
        volume = interpolated(volume)
        seen = np.ones(volume.values.shape, bool)
    smooth = blurred(volume.values, SMOOTHING_VOXELS, halve=True)
    coarse, sampled = on_halved_grid(volume, smooth), halved(seen)
    air, (tissue, *others) = grey_levels(smooth[sampled])
    grey = Grey(volume, coarse, seen, other_levels=tuple(others)).levelled(air, tissue, sampled)
    if grey.noise > MAX_NOISE:
        raise no_subject()
    return grey


def _filled_in(volume: Volume, padding: np.ndarray) -> tuple[Volume, np.ndarray]:
    """The interpolated CT with the nearest value that was seen in its padding, and what was."""
    box = box_round(~padding)
    volume, padding = volume.part(box), padding[box]
    nearest = halved(volume.values)[nearest_known(~halved(padding))]
    values = np.where(padding, repeated(nearest, padding.shape), volume.values)
    seen = interpolated(volume.holding(padding.astype(np.float32))).values < 0.5
    return interpolated(volume.holding(values)), seen


def _checked_and_trimmed(ct: Volume) -> Volume:
    sides = ct.spacing_mm * ct.values.shape
    if sides.min() < SIDE_MM[0] or sides.max() > SIDE_MM[1]:
        size = " × ".join(f"{side:.3g}" for side in sides)
        limits = f"{SIDE_MM[0]:g} to {SIDE_MM[1]:g} mm"
        cause = f"the CT measures {size} mm, but its sides must be {limits} long"
        raise InputError(cause, "Check its voxel size")
    if sides.prod() > WIDE_MM3:
        ct = _trimmed(ct)
    if ct.values.size * ct.voxel_mm3 > MAX_MM3:
        cause = f"what the CT shows fills over {MAX_MM3 / 1e6:g} litres"
        raise InputError(cause, "Check its voxel size, or crop it")
    return ct


def _trimmed(ct: Volume) -> Volume:
    """A wide field of view is mostly air and thin walls, which would cost time and memory."""
    steps = np.ceil(GLIMPSE_MM / ct.spacing_mm).astype(int)
    values = np.nan_to_num(ct.values[tuple(slice(0, None, step) for step in steps)])
    smooth, seen = blurred(values, 0.7), ~find_padding(values)
    air, tissues = grey_levels(smooth[seen])
    solid = np.pad(seen & (smooth > (air + min(tissues)) / 2), 1)
    for radius in (5, 2):  # a trunk, or failing that a small phantom
        if (bulk := opened(solid, radius)[1:-1, 1:-1, 1:-1]).any():
            glimpse = Volume(values, ct.spacing_mm * steps, ct.origin_mm)
            low, high = glimpse.part(box_round(bulk)).bounds_mm
            return ct.part(ct.box(low - ROOM_MM, high + ROOM_MM))
    raise no_subject()
