"""A session on the simulated instrument, with its truth."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args

import numpy as np
import tifffile

from fmtct.configs.phantoms import Phantom, load_phantom
from fmtct.configs.shipped import config_path
from fmtct.core.errors import InputError
from fmtct.core.loader import load_yaml, write_yaml
from fmtct.devices.acquisition.protocol import ScanProtocol, load_protocol
from fmtct.devices.acquisition.session import acquire
from fmtct.devices.drivers.protocols import Devices
from fmtct.devices.drivers.registry import connect
from fmtct.devices.simulated.randomness import random_stream
from fmtct.devices.simulated.scanner import only_connection, with_settings
from fmtct.devices.simulated.sensor import flat_field
from fmtct.devices.simulated.settings import SimulatorSettings, load_settings
from fmtct.devices.simulated.specimen import Specimen
from fmtct.devices.simulated.truth_files import truth_paths, write_truth
from fmtct.devices.simulated.user_files import add_user_files
from fmtct.devices.simulated.world import World
from fmtct.devices.simulated.xray import ct_volume
from fmtct.io.scan.instrument import Role
from fmtct.io.scan.scanner_file import Scanner
from fmtct.io.volumes.files import write_volume

FLAT_COUNTS = 30_000
CT_VOXELS_MM = (0.035, 0.5)


@dataclass(frozen=True)
class ReadyCt:
    """Stands for a CT with its own software."""

    specimen: Specimen
    voxel_mm: float
    path: Path

    def wait_for_volume(self) -> Path:
        write_volume(self.path, ct_volume(self.specimen, self.voxel_mm))
        return self.path


def simulate(
    subject: str | Path | Phantom,
    out: str | Path,
    *,
    protocol: str | Path | ScanProtocol = "default",
    scanner: str | Path | Scanner = "simulated",
    seed: int = 0,
    photons: float = 1.0,
    landmarks: bool = True,
    ct_voxel_mm: float = 0.2,
    projections: bool = False,
    truth: str | Path | None = None,
    say: Callable[[str], None] = lambda line: None,
) -> Path:
    """Scan a digital subject into the new folder `out`, and give the path of its truth file.

    subject, protocol and scanner are each a built-in name, a file, or a model.
    seed         chooses the animal, its pose, the scanner's flaws and all noise.
    photons      the Monte Carlo effort, relative to the default. Four times halves its noise.
    landmarks    whether to write the markers' positions in the CT and in the frames.
    projections  whether the CT is the flat panel's projections, or a volume with `ct_voxel_mm`.
    truth        where the truth file goes, if not to `out/truth.yaml`.
    say          is called with each line of progress.
    """
    out = Path(out).resolve()
    truth = Path(truth).resolve() if truth else out / "truth.yaml"
    phantom = subject if isinstance(subject, Phantom) else load_phantom(subject)
    protocol = protocol if isinstance(protocol, ScanProtocol) else load_protocol(protocol)
    origin = config_path("scanners", "simulated" if isinstance(scanner, Scanner) else scanner)
    scanner = scanner if isinstance(scanner, Scanner) else load_yaml(origin, Scanner)
    _check(out, truth, ct_voxel_mm)
    chosen = {"subject": phantom, "seed": seed, "photons": photons, "askew": not projections}
    world = World.shared(scanner, load_settings(only_connection(scanner).settings | chosen, origin))
    # Projections give a volume in the stage's frame: a mere shift, for a specimen mounted straight.
    ct_shift_mm = world.specimen.to_stage.translation_mm if projections else np.zeros(3)
    with _draft_of(out) as draft, TemporaryDirectory() as scratch:
        scanner_file = _write_scanner(scanner, world.settings, Path(scratch))
        connections = [only_connection(load_yaml(scanner_file, Scanner))]
        with connect(connections, scanner_file, get_args(Role)) as devices:
            if not projections:
                ct_file = Path(scratch, "ct.nii.gz")
                devices["external_ct"] = ReadyCt(world.specimen, ct_voxel_mm, ct_file)
            named = _named(protocol, out, phantom)
            acquire(named, scanner_file, Devices(**devices), draft, say=say)
        positions = add_user_files(world, draft, ct_shift_mm, landmarks)
    write_truth(world, positions, truth, ct_shift_mm)
    return truth


@contextmanager
def _draft_of(out: Path) -> Iterator[Path]:
    """Its content moves to `out` if all ends well. It lies beside it, so relative paths hold."""
    out.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".partial-", dir=out.parent) as draft:
        yield Path(draft)
        out.mkdir(exist_ok=True)
        for entry in list(Path(draft).iterdir()):
            shutil.move(entry, out)


def _named(protocol: ScanProtocol, out: Path, phantom: Phantom) -> ScanProtocol:
    subject, kind = protocol.subject, "phantom" if phantom.cylinder else "mouse"
    named = subject.model_copy(update={"id": subject.id or out.name, "kind": kind})
    return protocol.model_copy(update={"subject": named})


def _check(out: Path, truth: Path, ct_voxel_mm: float) -> None:
    for path in (out, truth, *truth_paths(truth)):
        if path.is_file() or (path.is_dir() and any(path.iterdir())):
            raise InputError("it exists already", "Name another, or remove it", path)
    if truth.is_relative_to(out) and not truth.name.startswith("truth."):
        remedy = "Name it truth.yaml, or put it elsewhere"
        raise InputError("it could replace a file of the scan", remedy, truth)
    finest, coarsest = CT_VOXELS_MM
    if not finest <= ct_voxel_mm <= coarsest:
        cause = f"CT voxels of {ct_voxel_mm:g} mm are out of range"
        raise InputError(cause, f"Choose {finest} to {coarsest} mm")


def _write_scanner(scanner: Scanner, settings: SimulatorSettings, folder: Path) -> Path:
    """With its settings, and a flat field if it has none."""
    scanner = with_settings(scanner, **settings.model_dump(mode="json", exclude_unset=True))
    if not scanner.camera.flat:
        flat = flat_field((settings.pixels, settings.pixels), random_stream(settings.seed, "flat"))
        tifffile.imwrite(folder / "flat.tif", np.rint(FLAT_COUNTS * flat).astype(np.uint16))
        camera = scanner.camera.model_copy(update={"flat": folder / "flat.tif"})
        scanner = scanner.model_copy(update={"camera": camera})
    write_yaml(folder / "scanner.yaml", scanner)
    return folder / "scanner.yaml"
