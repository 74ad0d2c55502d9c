"""The benchmarks' simulated inputs. Each is made once, in a process of its own, and then kept."""

from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

FOLDER = Path("build/benchmarks")
PHOTONS = 0.3  # of the simulator's usual effort
LIFTS_MM = (6, 0, -6)
SIMULATOR = "simulator.yaml"  # in each scan, whose own scanner file lacks the driver's settings


@dataclass(frozen=True)
class Size:
    views: int
    pixels: int  # along a frame's side
    voxel_mm: float
    edge_mm: float | None = None  # of the mesh; None leaves it to the product


SIZES = {
    "small": Size(4, 128, 0.25),
    "usual": Size(12, 256, 0.2),
    "large": Size(36, 1024, 0.066, edge_mm=0.58),
}
BASE = Size(4, 324, 0.142)
TENFOLD = {
    "views": replace(BASE, views=40),
    "pixels": replace(BASE, pixels=1024),
    "voxels": replace(BASE, voxel_mm=0.066),
}


def scan_of(size: Size, folder: Path) -> Path:
    """A mouse with one bead, seen evenly from all round."""
    name = f"{size.views}-views-{size.pixels}-px-{size.voxel_mm:g}-mm"
    return _kept(folder / name, partial(_simulate, size))


def calibration_file(folder: Path) -> Path:
    return _kept(folder / "calibration" / "calibration.yaml", _photograph_board)


def _kept(path: Path, make: Callable[[Path], None]) -> Path:
    if not path.exists():
        with ProcessPoolExecutor(1) as pool:
            pool.submit(make, path).result()
    return path


def _simulate(size: Size, out: Path) -> None:
    from fmtct.core.loader import write_yaml
    from fmtct.devices.acquisition.protocol import Sweep, load_protocol
    from fmtct.devices.simulated.scanner import simulated_scanner
    from fmtct.devices.simulated.simulate import simulate

    views = tuple(
        Sweep(angles_deg=(360 * view / size.views,), lifts_mm=(LIFTS_MM[view % len(LIFTS_MM)],))
        for view in range(size.views)
    )
    protocol = load_protocol("default").model_copy(update={"views": views})
    scanner = simulated_scanner(size.pixels)
    simulate(
        "mouse", out, protocol=protocol, scanner=scanner, photons=PHOTONS, ct_voxel_mm=size.voxel_mm
    )
    write_yaml(out / SIMULATOR, scanner)


def _photograph_board(file: Path) -> None:
    from tests.devices.board_frames import write_calibration

    file.parent.mkdir(parents=True, exist_ok=True)
    write_calibration(file.parent)
