"""Time the way from a bare mesh to a system operator, with every fibre's field and one product."""

import argparse
import time
from pathlib import Path

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks.measure import YARDSTICK_HELP, print_table, yardstick_seconds
from fmtct.reconstruction.forward.diffusion import Diffusion, diffusion_coefficient_mm
from fmtct.reconstruction.forward.readings import Readings
from fmtct.reconstruction.forward.system_matrix import SystemMatrix
from fmtct.reconstruction.mesh.locating import Locator
from fmtct.reconstruction.mesh.tetrahedra import Mesh

MUA, MUSP, REFRACTIVE_INDEX = 0.02, 1.0, 1.37


def time_steps(
    nodes: np.ndarray, tets: np.ndarray, sources: np.ndarray, detectors: np.ndarray
) -> dict[str, float]:
    """Wall seconds, for fibres round a cylinder about z. Each source pairs with each detector."""
    clock = {"start": time.perf_counter()}
    diffusion = Diffusion(mesh := Mesh(nodes, tets, np.ones((len(tets), 1))), REFRACTIVE_INDEX)
    clock["assembly"] = time.perf_counter()

    diffusion_mm = diffusion_coefficient_mm(np.full(len(tets), MUA), np.full(len(tets), MUSP))
    solver = diffusion.solver(np.full(len(nodes), MUA), diffusion_mm)
    clock["factorisation"] = time.perf_counter()

    fibres_mm = np.vstack([sources, detectors])
    outward = fibres_mm * [1, 1, 0] / np.hypot(*fibres_mm.T[:2])[:, None]
    loads = sparse.csr_array(Locator(mesh).weights(fibres_mm - outward / MUSP).T)
    clock["placing the fibres"] = time.perf_counter()

    lasers, patches = np.hsplit(solver.solve(loads), [len(sources)])
    clock["fields"] = time.perf_counter()

    view, patch = np.indices((len(sources), len(detectors))).reshape(2, -1)
    ones = np.ones(len(view))
    readings = Readings(view, patch, ones, ones, np.zeros((len(view), 3)), 0 * ones)
    matrix = SystemMatrix(lasers, patches, ones, readings)
    back_projection = matrix.correlate(matrix.signals(mesh.node_volumes_mm3[:, None])[:, 0])
    clock["operator, applied both ways"] = time.perf_counter()
    assert np.all(back_projection > 0)
    return dict(zip(list(clock)[1:], np.diff(list(clock.values())), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mesh", type=Path, help="a .npz with nodes, tets, sources and detectors")
    parser.add_argument("--yardstick", metavar="COMMAND", help=YARDSTICK_HELP)
    options = parser.parse_args()
    with threadpool_limits(1, "blas"):  # as in a run
        seconds = time_steps(**np.load(options.mesh))
    seconds["all"] = sum(seconds.values())
    print_table(["step", "wall s"], seconds.items())
    if options.yardstick:
        yardstick_s = yardstick_seconds(options.yardstick, repeats=3)
        print(f"{seconds['all'] / yardstick_s:.2f} × the yardstick's {yardstick_s:.2f} s")


if __name__ == "__main__":
    main()
