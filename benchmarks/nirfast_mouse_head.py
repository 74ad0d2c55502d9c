"""How far each solver lands from the tumour in NIRFAST's measured mouse head.

python benchmarks/nirfast_mouse_head.py FOLDER
"""

import sys
from pathlib import Path

import numpy as np

from fmtct.io.matrices.nirfast_study import read_study
from fmtct.io.meshes.nirfast import read_table
from fmtct.pipeline.exchange.matrix_problem import solve_problem
from fmtct.reconstruction.inputs import Settings
from fmtct.reconstruction.solvers import SOLVERS

# The files do not name their regions: these two are model-labelled as the tumour.
TUMOUR_REGIONS = 2, 3


def main(folder: Path) -> None:
    problem = read_study([folder])
    in_tumour = np.isin(read_table(folder / "Mouse_head_mesh.region").rows.ravel(), TUMOUR_REGIONS)
    tumour_mm = problem.mesh.nodes_mm[in_tumour].mean(axis=0)
    ring_mm = read_table(folder / "Mouse_head_mesh.meas").columns("x", "y", "z").T
    normal = np.linalg.svd(ring_mm - ring_mm.mean(axis=0))[2][-1]
    print(f"Tumour at {tumour_mm.round(2)} mm\n")
    print("| solver | sources | largest source at (mm) | in the plane (mm) | out of it (mm) |")
    print("| --- " * 5 + "|")
    for method in SOLVERS:
        sources = solve_problem(problem, Settings(method=method)).sources
        if not sources:
            print(f"| {method} | 0 | | | |")
            continue
        miss_mm = sources[0].centre_mm - tumour_mm
        within, beyond = np.linalg.norm(np.cross(miss_mm, normal)), abs(miss_mm @ normal)
        centre = ", ".join(f"{x:.1f}" for x in sources[0].centre_mm)
        print(f"| {method} | {len(sources)} | {centre} | {within:.1f} | {beyond:.1f} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
