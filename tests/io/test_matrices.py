import struct
import zipfile
import zlib
from contextlib import suppress

import h5py
import numpy as np
import pytest
from scipy import io, sparse

from fmtct.core.errors import InputError
from fmtct.io.matrices.problem import Problem, read_problem, write_problem
from fmtct.io.meshes.mesh_file import MeshFile
from tests.io.damage import damaged
from tests.io.mesh_files import save_mat73

A = np.random.default_rng(0).random((40, 5)).round(1)
PHI = A @ np.arange(5.0)
SAVERS = {
    "old.mat": lambda path, arrays: io.savemat(path, arrays, format="4"),
    "plain.mat": io.savemat,
    "zipped.MAT": lambda path, arrays: io.savemat(
        path, arrays, do_compression=True, appendmat=False
    ),
    "large.mat": save_mat73,
    "numpy.npz": lambda path, arrays: np.savez_compressed(path, **arrays),
}


def saved(folder, name="plain.mat", **arrays):
    SAVERS[name](folder / name, arrays)
    return folder / name


@pytest.mark.parametrize("name", SAVERS)
def test_each_format(tmp_path, name):
    for matrix in [A] if name.endswith("npz") else [A, sparse.csc_array(A)]:
        problem = read_problem([saved(tmp_path, name, A=matrix, Phi=PHI, x_true=np.arange(5.0))])
        assert np.array_equal(problem.matrix, A) and np.array_equal(problem.data, PHI)


def test_arrays_are_found_by_shape_by_name_and_across_files(tmp_path):
    assert np.array_equal(read_problem([saved(tmp_path, G=A, m=PHI, x=np.ones(5))]).data, PHI)
    two = saved(tmp_path, G=A, clean=PHI, noisy=PHI + 1)
    with pytest.raises(InputError, match=r"more than one.*G \(40 × 5\).*--data"):
        read_problem([two])
    assert np.array_equal(read_problem([two], data_name="noisy").data, PHI + 1)
    assert np.array_equal(
        read_problem([saved(tmp_path, W=A), saved(tmp_path, "numpy.npz", b=PHI)]).matrix, A
    )


@pytest.mark.parametrize("name", ["problem.mat", "problem.npz"])
def test_what_is_written_reads_back(tmp_path, name):
    mesh = MeshFile(np.vstack([np.eye(4, 3), [1, 1, 1]]), np.array([[0, 1, 2, 3], [0, 1, 2, 4]]))
    problem = Problem(A, PHI, PHI + 1, A[:, :2], mesh)
    write_problem(tmp_path / name, problem, names=np.array(["lung", "muscle"]))
    read = read_problem([tmp_path / name])
    assert np.array_equal(read.noise, PHI + 1) and np.array_equal(read.background, A[:, :2])
    assert np.array_equal(read.mesh.tetrahedra, mesh.tetrahedra)
    if name.endswith("mat"):
        for_matlab = io.loadmat(tmp_path / name)
        assert for_matlab["Phi"].shape == (40, 1) and for_matlab["elements"].min() == 1


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"A": A.T, "Phi": PHI}, "one row for each"),
        ({"A": A, "Phi": PHI * 1j}, "real numbers"),
        ({"A": A * np.nan, "Phi": PHI}, "NaN"),
        ({"A": A, "Phi": PHI, "noise": -PHI}, "positive"),
        ({"A": A, "Phi": PHI, "noise": PHI[1:]}, "40 readings"),
        ({"A": A, "Phi": PHI, "node": np.eye(6, 3), "elem": [[1, 2, 3, 4]]}, "from 0 or from 1"),
    ],
)
def test_bad_arrays_are_named(tmp_path, arrays, cause):
    with pytest.raises(InputError, match=f"plain.mat: .*{cause}"):
        read_problem([saved(tmp_path, **arrays)])


def test_pickles_are_never_loaded(tmp_path):
    with pytest.raises(InputError, match=r"Found: Phi \(40\)\."):
        read_problem([saved(tmp_path, "numpy.npz", A=A.astype(object), Phi=PHI)])


def test_a_huge_shape_is_refused_before_it_is_loaded(tmp_path):
    shape = (40, 10**9)
    with h5py.File(saved(tmp_path, "large.mat", Phi=PHI), "a") as file:
        file.create_dataset("A", shape[::-1], float, chunks=True)
    with (
        zipfile.ZipFile(saved(tmp_path, "numpy.npz", Phi=PHI), "a") as archive,
        archive.open("A.npy", "w") as member,
    ):
        np.lib.format.write_array_header_1_0(
            member, {"descr": "<f8", "fortran_order": False, "shape": shape}
        )
    for name in ("large.mat", "numpy.npz"):
        with pytest.raises(InputError, match="over 1,000,000,000 values"):
            read_problem([tmp_path / name])


@pytest.mark.parametrize("name", SAVERS)
def test_a_damaged_file_is_refused_or_read_in_full(tmp_path, name):
    path = saved(tmp_path, name, A=A, Phi=PHI)
    content = path.read_bytes()
    for seed in range(100):
        path.write_bytes(damaged(content, seed))
        with suppress(InputError):
            assert read_problem([path]).matrix.shape == A.shape


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
def test_no_damaged_tag_of_a_mat_file_crashes_the_process(tmp_path, form, zipped):
    matrix = np.arange(1.0, 7).reshape(3, 2)
    content = saved(tmp_path, A=form(matrix)).read_bytes()
    path, data = tmp_path / "damaged.mat", saved(tmp_path, "numpy.npz", Phi=np.ones(3))
    refused = 0
    for place in range(0, len(content) - 128, 4):
        variable = bytearray(content[128:])
        variable[place] = 123
        packed = zlib.compress(variable)
        path.write_bytes(
            content[:128] + (struct.pack("=II", 15, len(packed)) + packed if zipped else variable)
        )
        try:
            assert read_problem([path, data]).matrix.shape == matrix.shape
        except InputError:
            refused += 1
    assert refused > 5
