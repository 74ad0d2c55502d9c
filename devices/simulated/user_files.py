"""The files that a user would add to an acquired scan."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fmtct.core.loader import load_yaml, write_yaml
from fmtct.core.volume import Volume
from fmtct.devices.simulated.shapes import FINE_VOXEL_MM
from fmtct.devices.simulated.specimen import LABELS, label_volume
from fmtct.devices.simulated.world import World
from fmtct.io.scan.folder import MANIFEST_NAME
from fmtct.io.scan.manifest import Landmarks, Manifest
from fmtct.io.tables.spreadsheet import write_csv
from fmtct.io.volumes.files import write_volume
from fmtct.registration.geometry.transforms import StagePosition

CLICK_ERROR_PX, PICK_ERROR_MM = 0.3, 0.05
OPTICS_COLUMNS = ("mua_excitation", "musp_excitation", "mua_emission", "musp_emission")


def add_user_files(
    world: World, scan: Path, ct_shift_mm: np.ndarray, landmarks: bool
) -> list[StagePosition]:
    """Landmarks if wanted, any stated optics, and a cylinder's labels. Gives each view's truth."""
    phantom, manifest = world.specimen.phantom, load_yaml(scan / MANIFEST_NAME, Manifest)
    positions = [
        world.position(view.angle_deg, view.lift_mm, index)
        for index, view in enumerate(manifest.views)
    ]
    added: dict[str, Any] = {}
    if landmarks and phantom.markers:
        added["landmarks"] = _write_landmarks(world, positions, scan, ct_shift_mm)
    if phantom.optics:
        rows = [(name, *phantom.optics[name], phantom.refractive_index) for name in phantom.organs]
        added["optics"] = scan / "optics.csv"
        write_csv(added["optics"], ("tissue", *OPTICS_COLUMNS, "n"), rows)
    if phantom.cylinder:
        labels = label_volume(world.specimen.body, FINE_VOXEL_MM)
        keys = {
            "labels": write_shifted(scan / "labels.nii.gz", labels, ct_shift_mm),
            "tissues": {LABELS[organ]: organ for organ in phantom.organs},
        }
        added["ct"] = manifest.ct.model_copy(update=keys)
    write_yaml(scan / MANIFEST_NAME, manifest.model_copy(update=added))
    return positions


def write_shifted(path: Path, volume: Volume, ct_shift_mm: np.ndarray) -> Path:
    write_volume(path, replace(volume, origin_mm=volume.origin_mm + ct_shift_mm))
    return path


def _write_landmarks(
    world: World, positions: list[StagePosition], scan: Path, ct_shift_mm: np.ndarray
) -> Landmarks:
    """The markers as someone would click them: slightly off, and once for each position."""
    rng = world.specimen.random("clicks")
    picked = rng.normal(world.specimen.markers_mm + ct_shift_mm, PICK_ERROR_MM).round(3)
    clicks = [
        (f"F{number + 1}", positions.index(position), *rng.normal(pixel, CLICK_ERROR_PX).round(1))
        for position in dict.fromkeys(positions)
        for number, pixel in world.scene.marker_pixels(position).items()
    ]
    points = [(f"F{number}", *point) for number, point in enumerate(picked, 1)]
    ct, frames = scan / "landmarks_ct.csv", scan / "landmarks.csv"
    write_csv(ct, ("name", "x", "y", "z"), points)
    write_csv(frames, ("name", "view", "u", "v"), clicks)
    return Landmarks(ct=ct, frames=frames)
