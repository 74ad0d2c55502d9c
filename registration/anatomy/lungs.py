"""Lungs: what is darker than fat and denser than gas, and in an animal lies within ribs."""

import numpy as np

from fmtct.core.volume import Volume
from fmtct.registration.anatomy.ellipsoid import even_directions
from fmtct.registration.anatomy.filters import Parts, box_round, grown, indices_of, opened

GAS = -870.0
LUNG = -280.0  # the seeds of the lungs are darker
RIB = 100.0  # smoothing leaves a rib brighter, but no speck of noise
MIN_LUNG_MM3 = 30.0
MAX_CANDIDATES = 24
RIB_REACH_MM = 9.0
MIN_CAGED = 0.55  # lungs reach 0.7 to 1, and froth in the gut 0.4
LIKE_FIRST = 0.2  # the least weight of a further animal's lungs, against the first's
CHEST_MM = 13.0  # the lobes of one chest have their centres within this distance
# Shares of the lungs' grey level. At low tube voltages fat is dark too, but short of the first.
LOBE_CORE, LOBE_EDGE = 0.75, 0.45
NEAR_LOBE, FAR_LOBE = 0.02, 0.4  # the least size of a lobe, against the largest


def find_chests(grey: Volume, deep: np.ndarray) -> list[np.ndarray]:
    """For each animal, a mask of the largest piece of its lungs. The clearest comes first.

    Args:
        grey: The smoothed CT, in cells of about 0.4 mm.
        deep: Where on that grid a lung can be: under the skin.
    """
    ribs = _ribs(grey, deep)
    regions = [(region, _caged(region, ribs)) for region in _dark_regions(grey, deep)]
    # Fat among bones can be large and caged too, but is less dark.
    weighed = [
        (caged * np.sum((grey.values[region] - LUNG / 2) ** 2), region)
        for region, caged in regions
        if caged > MIN_CAGED
    ]
    weighed.sort(key=lambda pair: -pair[0])
    chests, centres_mm = [], list[np.ndarray]()
    for weight, region in weighed:
        centre_mm = grey.position_mm(indices_of(region).mean(axis=0))
        apart = all(np.linalg.norm(centre_mm - other) > CHEST_MM for other in centres_mm)
        if apart and weight > LIKE_FIRST * weighed[0][0]:
            chests.append(region)
            centres_mm.append(centre_mm)
    return chests


def whole_lungs(grey: Volume, deep: np.ndarray, animal: bool) -> tuple[np.ndarray, float]:
    """A mask of one subject's lungs, and their grey level. A phantom needs no ribs round them."""
    found = find_chests(grey, deep) if animal else _dark_regions(grey, deep)
    if not found:
        return np.zeros_like(deep), 0.0
    chest = found[0]
    level = float(np.percentile(grey.values[chest], 40))
    box = box_round(chest, 30) if animal else box_round(deep)
    grey, chest = grey.part(box), chest[box]
    airy = _gasless(grey, deep[box])
    dark = Parts(opened(airy & (grey.values < LOBE_CORE * level)))
    least = np.where(dark.count(grown(chest, 8)) > 0, NEAR_LOBE, FAR_LOBE)
    lobes = dark.sizes > least * dark.sizes[dark.numbers[chest]].max()
    if animal:
        ribs = _ribs(grey, deep[box])
        lobes[lobes] = [_caged(dark.numbers == n, ribs) > MIN_CAGED for n in np.flatnonzero(lobes)]
    reach, faint = dark.mask(lobes), airy & (grey.values < LOBE_EDGE * level)
    for _ in range(5):  # into the thin edges of the lobes
        reach = grown(reach) & faint
    lungs = np.zeros_like(deep)
    lungs[box] = reach
    return lungs, level


def _ribs(grey: Volume, deep: np.ndarray) -> Volume:
    return grey.holding(grown(grown(deep) & (grey.values > RIB), 2))


def _gasless(grey: Volume, deep: np.ndarray) -> np.ndarray:
    return deep & ~grown(deep & (grey.values < GAS), 2)


def _dark_regions(grey: Volume, deep: np.ndarray) -> list[np.ndarray]:
    dark = Parts(opened(_gasless(grey, deep) & (grey.values < LUNG)))
    largest = np.argsort(-dark.sizes)[:MAX_CANDIDATES]
    return [dark.numbers == n for n in largest if dark.sizes[n] * grey.voxel_mm3 > MIN_LUNG_MM3]


def _caged(region: np.ndarray, ribs: Volume) -> float:
    """The share of the lines of sight from a region that soon meet bone."""
    cells = indices_of(region)
    eyes_mm = ribs.position_mm(cells[:: len(cells) // 30 + 1])
    rays_mm = even_directions(40)[:, None] * np.arange(0.6, RIB_REACH_MM, 0.6)[:, None]
    met = ribs.sample(eyes_mm[:, None, None] + rays_mm, order=0).any(axis=-1)
    return float(met.mean())
