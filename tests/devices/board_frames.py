"""What the simulated camera sees of a checkerboard and of an even field."""

import cv2
import numpy as np
import tifffile
import yaml

from fmtct.configs.cameras import load_sensor
from fmtct.configs.shipped import config_path
from fmtct.core.loader import load_yaml
from fmtct.devices.simulated.sensor import flat_field, read_out
from fmtct.io.scan.scanner_file import Scanner
from fmtct.registration.geometry.camera import Camera, bin_frame
from fmtct.registration.geometry.transforms import Rigid, StagePosition, rotation_about

SIMULATED = config_path("scanners", "simulated")
SENSOR = load_sensor("ixon-888")
BEAM_MM, BEAM_DIRECTION = np.array([0, 0.6, -1.2]), np.array([0.9992, 0.035, -0.0194])
SHAPE, CORNERS, SQUARE_MM = (256, 256), (7, 8), 4.0
POSITIONS = [
    StagePosition(angle, lift)
    for angle, lift in zip(range(-30, 61, 15), [0, 7, -7, 0, 7, -7, 0], strict=True)
]
# The board lies in the plane x = 0 of its own frame. It is mounted askew, and off the axis.
BOARD_TO_STAGE = Rigid(
    "ct", "stage", rotation_about(np.array([0.06, 0.1, -0.25])), np.array([6.0, -1.5, 1.0])
)


def camera_of(scanner, shape=SHAPE):
    lens = scanner.camera
    return Camera.looking_at(
        lens.matrix, lens.distortion, lens.position_mm, lens.look_at_mm, lens.up, shape, lens.flip
    )


TRUE = camera_of(load_yaml(SIMULATED, Scanner))


def counts(electrons, rng):
    return read_out(electrons, SENSOR, rng, electrons_per_count=4.5)


def board_electrons(position):
    fine = (np.moveaxis(np.indices((768, 768))[::-1], 0, -1) + 0.5) / 3 - 0.5
    rays = cv2.remap(
        TRUE.pixel_rays,
        fine.astype(np.float32),
        None,
        cv2.INTER_LINEAR,
        borderMode=cv2.BORDER_REPLICATE,
    )
    to_board = (position.stage_to_scanner @ BOARD_TO_STAGE).inverse()
    origin, rays = to_board.apply(TRUE.position_mm), to_board.turn(rays)
    size = np.add(CORNERS, 1)
    squares = (origin[1:] - origin[0] * rays[..., 1:] / rays[..., :1]) / SQUARE_MM + size / 2
    black = (np.floor(squares).sum(-1) % 2 == 0) & ((squares > 0) & (squares < size)).all(-1)
    return cv2.GaussianBlur(bin_frame(np.where(black, 500.0, 8000.0), 3), (0, 0), 0.6)


def spot_electrons(position):
    """The beam on the board's white paper, which passes it to either side."""
    to_board = (position.stage_to_scanner @ BOARD_TO_STAGE).inverse()
    origin, rays = to_board.apply(TRUE.position_mm), to_board.turn(TRUE.pixel_rays)
    start, direction = to_board.apply(BEAM_MM), to_board.turn(BEAM_DIRECTION)
    offsets = origin - origin[0] * rays / rays[..., :1] - start
    squared_mm = (np.cross(offsets, direction) ** 2).sum(-1)
    return 1e5 * np.exp(-2 * squared_mm / 0.5**2) + 5e3 * np.exp(-squared_mm / 4)


def write_light_frames(folder, flat, rng):
    """The keys for the laser, for two filters, and for an amplifier that mirrors."""
    spots = []
    for angle, lift in [(0, 0), (30, 5), (180, 0), (210, -5)]:
        electrons = spot_electrons(StagePosition(angle, lift)) * flat
        tifffile.imwrite(folder / f"spot{angle}.tif", counts(electrons, rng))
        spots.append({"file": f"spot{angle}.tif", "angle_deg": angle, "lift_mm": lift})
    patch = np.zeros(SHAPE)
    patch[40:120, 30:100] = 1e5

    def frame(name, share, exposure_s, em_gain=1, gain=4.5, step=1):
        for file, light in ((name, patch * flat * share * exposure_s), (f"{name}_dark", 0 * patch)):
            read = read_out(light, SENSOR, rng, electrons_per_count=gain, em_gain=em_gain)
            tifffile.imwrite(folder / f"{file}.tif", read[:, ::step])
        keys = {"file": f"{name}.tif", "dark": f"{name}_dark.tif"}
        return keys | {"exposure_s": exposure_s, "em_gain": em_gain}

    unfiltered = frame("unfiltered", 1, 0.2)
    return {
        "laser": {"azimuth_deg": 180, "spots": spots},
        "filters": {
            name: {"filtered": frame(name, share, exposure_s), "unfiltered": unfiltered}
            for name, share, exposure_s in [("excitation", 0.0032, 30), ("fluorescence", 0.83, 0.2)]
        },
        "em_amplifier": {
            "conventional": unfiltered,
            "amplified": frame("amplified", 1, 0.001, em_gain=300, gain=1.69, step=-1),
        },
    }


def write_calibration(folder):
    rng = np.random.default_rng(1)
    flat = flat_field(SHAPE, rng)
    np.save(folder / "flat.npy", flat)
    views = []
    for number, position in enumerate(POSITIONS):
        file = f"board{number}.tif"
        tifffile.imwrite(folder / file, counts(board_electrons(position) * flat, rng))
        views.append({"file": file, "angle_deg": position.angle_deg, "lift_mm": position.lift_mm})
    for name, electrons in {"a": 5e3, "b": 5.05e3, "c": 6e4, "d": 6e4}.items():
        tifffile.imwrite(folder / f"{name}.tif", counts(electrons * flat, rng))
    for name, electrons in {"dark": 0, "pair": 2e4}.items():
        pair = [counts(electrons * flat, rng) for _ in range(2)]
        tifffile.imwrite(folder / f"{name}.tif", np.stack(pair))
    content = {
        "board": {"corners": list(CORNERS), "square_mm": SQUARE_MM},
        "views": [*views, {"file": "a.tif", "angle_deg": 105}],
        "flats": [["a.tif", "b.tif"], "pair.tif", ["c.tif", "d.tif"]],
        "dark": "dark.tif",
    }
    content |= write_light_frames(folder, flat, rng)
    (folder / "calibration.yaml").write_text(yaml.safe_dump(content))
    return folder
