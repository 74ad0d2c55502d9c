"""CTs whose truth is known exactly."""

from functools import cache

import numpy as np
from scipy.special import ndtr

from fmtct.configs.phantoms import load_phantom
from fmtct.core.volume import Volume
from fmtct.devices.simulated.specimen import LABELS, label_volume, make_specimen
from fmtct.devices.simulated.xray import ct_volume
from fmtct.registration.anatomy.filters import indices_of
from fmtct.registration.anatomy.segment import segment

RADIUS_MM = 7.0
LEAST = {"body": 0.99, "lung": 0.95, "heart": 0.8, "liver": 0.8, "kidney": 0.7, "stomach": 0.5}


def rod_ct(*solids, voxel_mm=0.2, half_mm=(10, 10, 6), noise=30):
    """A rod along z, cut at both ends. Each solid is a signed distance, and a grey value."""
    axes = np.ix_(*(np.arange(voxel_mm / 2 - mm, mm, voxel_mm, dtype=np.float32) for mm in half_mm))
    values = np.full([axis.size for axis in axes], -1000, np.float32)
    for distance, grey in [(lambda x, y, z: np.hypot(x, y) - RADIUS_MM, 40), *solids]:
        values += (grey - values) * ndtr(-distance(*axes) / (0.6 * voxel_mm))
    values += noise * np.random.default_rng(0).standard_normal(values.shape, np.float32)
    return Volume(values, np.full(3, voxel_mm), np.array([axis.flat[0] for axis in axes], float))


def ball(centre, radius, grey):
    x0, y0, z0 = centre
    return lambda x, y, z: np.sqrt((x - x0) ** 2 + (y - y0) ** 2 + (z - z0) ** 2) - radius, grey


def strand(x0, y0, radius, grey):
    return lambda x, y, z: np.hypot(x - x0, y - y0) - radius, grey


def on_rod(radius=RADIUS_MM, degrees=(0, 360), z=(-5.9, 5.9)):
    angle, height = np.random.default_rng(1).uniform(*np.transpose([degrees, z]), (2000, 2)).T
    return np.c_[radius * np.cos(np.radians(angle)), radius * np.sin(np.radians(angle)), height]


@cache
def mouse(seed, bead=True, phantom="mouse"):
    """The simulated mouse: its CT, its true labels and their names, and itself."""
    sources = [{"centre_mm": [3, -4, -8], "in_ct": bead}]
    specimen = make_specimen(load_phantom(phantom).changed(sources=sources), seed)
    names = {number: name for name, number in LABELS.items()}
    return ct_volume(specimen, 0.2), label_volume(specimen.body, 0.2), names, specimen


@cache
def segmented(seed, phantom="mouse"):
    return segment(mouse(seed, phantom=phantom)[0])


def centre_of(labels, tissue):
    return labels.position_mm(indices_of(labels.values == LABELS[tissue]).mean(axis=0))


def short_of(bounds, scores):
    return {name: scores[name] for name, least in bounds.items() if scores[name] < least}


def dice(anatomy, truth, names):
    found = anatomy.labels.on_grid_of(truth)
    pairs = {"body": (found > 0, truth.values > 0)}
    for number, name in names.items():
        same = [own for own, tissue in anatomy.tissues.items() if tissue == name]
        pairs[name] = np.isin(found, same), truth.values == number
    return {
        name: 2 * (a & b).sum() / (a.sum() + b.sum()) for name, (a, b) in pairs.items() if b.any()
    }
