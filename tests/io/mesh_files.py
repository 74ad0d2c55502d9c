"""Small files in other programs' formats."""

import h5py
import numpy as np
from scipy import sparse

from fmtct.reconstruction.inputs import Body
from fmtct.reconstruction.mesh.meshing import mesh_body


def ball(radius_mm, centre_mm=(0, 0, 0)):
    """A body whose half towards +x is tissue 1."""
    bounds_mm = np.add(centre_mm, 1.2 * radius_mm * np.array([[-1] * 3, [1] * 3]))
    return Body(
        lambda points: np.linalg.norm(points - centre_mm, axis=-1) - radius_mm,
        lambda points: (points[..., 0] > centre_mm[0]).astype(int),
        bounds_mm,
    )


def ball_mesh(radius_mm=5.0, edge_mm=2.5, centre_mm=(0, 0, 0)):
    return mesh_body(ball(radius_mm, centre_mm), edge_mm, 2)


def rows(values):
    return "".join(" ".join(map(str, row)) + "\n" for row in np.asarray(values).tolist())


def comsol_text(objects, version=4, first=0, kind="tet"):
    """`objects` are pairs of points and elements. A named selection follows them."""
    count = len(objects) + 1
    text = (
        f"# Created by COMSOL Multiphysics.\n0 1\n{count} # number of tags\n" + "5 mesh1\n" * count
    )
    text += f"{count} # number of types\n" + "3 obj\n" * count
    for points, elements in objects:
        text += f"\n0 0 1\n4 Mesh # class\n{version} # version\n3 # sdim\n"
        text += f"{len(points)} # points\n{first}\n"
        text += f"# Coordinates\n{rows(points)}\n2 # number of element types\n"
        for name, cells in ("vtx", elements[:1, :1]), (kind, elements):
            text += f"{len(name)} {name} # type name\n{cells.shape[1]}\n"
            text += f"{len(cells)} # elements\n{rows(cells + first)}"
            domains = f"{len(cells)} # geometric entity indices\n" + "1\n" * len(cells)
            text += (
                f"{version * cells.shape[1]} # values\n0 # parameters\n{domains}0 # up/down\n"
                if version < 3
                else domains
            )
    return text + "\n0 0 1\n9 Selection # class\n0\n10 3 tet in#1 # label\n5 mesh1\n3\n1\n1\n"


def write_nirfast(stem, mesh, sources_mm, detectors_mm, ratios, flag=""):
    """A fluorescence mesh of one tissue, and its measured `ratios`, (sources, detectors)."""
    pairs = np.argwhere(np.isfinite(ratios)) + 1
    ones = np.ones(len(pairs), int)
    numbered = [
        np.column_stack([np.arange(len(points)) + 1, points])
        for points in (sources_mm, detectors_mm)
    ]
    amplitudes = np.column_stack(
        [pairs, ones, 0 * ones, 1e6 * ones, 0 * ones, 1e6 * ratios[np.isfinite(ratios)]]
    )
    files = {
        ".node": rows(
            np.column_stack([np.isin(range(len(mesh.nodes_mm)), mesh.surface), mesh.nodes_mm])
        ),
        ".elem": rows(mesh.tetrahedra + 1),
        ".param": "fluor\n" + "0.03 0.4 1.33 0.02 0.5 0.002 0.1 0\n" * len(mesh.nodes_mm),
        ".source": f"{flag}num x y z fwhm\n"
        + rows(np.column_stack([numbered[0], np.zeros(len(sources_mm))])),
        ".meas": f"{flag}num x y z\n" + rows(numbered[1]),
        ".link": "source detector active\n" + rows(np.column_stack([pairs, ones])),
        ".paa": "source det active xphase xamplitude flphase flamplitude\n" + rows(amplitudes),
    }
    for suffix, text in files.items():
        stem.with_suffix(suffix).write_text(text)


def save_mat73(path, arrays):
    """As MATLAB's `save -v7.3` does: HDF5 behind a 512-byte header, with every array transposed."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, values in arrays.items():
            if sparse.issparse(values):
                item, columns = file.create_group(name), sparse.csc_array(values)
                item.update(
                    data=columns.data,
                    ir=columns.indices.astype("u8"),
                    jc=columns.indptr.astype("u8"),
                )
                item.attrs["MATLAB_sparse"] = np.uint64(values.shape[0])
            else:
                item = file.create_dataset(name, data=np.atleast_2d(values.T))
            item.attrs["MATLAB_class"] = np.bytes_("double")
        file.create_dataset("note", data=np.ones((40, 1), "u2")).attrs["MATLAB_class"] = np.bytes_(
            "char"
        )
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
