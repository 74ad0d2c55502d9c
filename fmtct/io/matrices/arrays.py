"""Named arrays in MATLAB's and NumPy's files. Shapes are read first, to refuse huge ones."""

import math
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy import io, sparse

from fmtct.core.atomic import replacing
from fmtct.core.errors import InputError
from fmtct.io.matrices.mat5 import checked_variable
from fmtct.io.reading import reading

ARRAY_SUFFIXES = (".mat", ".npz")
MAX_VALUES = 1_000_000_000
MAX_MAT_BYTES = 2**31  # of one variable, in the version that SciPy writes
_MATLAB_NUMBERS = ("double", "single", "sparse", "int", "uint")
_Listing = Iterator[tuple[str, tuple[int, ...], Callable[[], Any]]]  # name, shape and loader


@dataclass(frozen=True)
class StoredArray:
    name: str
    file: Path
    shape: tuple[int, ...]
    _load: Callable[[], Any]

    def __str__(self) -> str:
        return f"{self.name} ({' × '.join(map(str, self.shape or (1,)))})"

    def read(self) -> np.ndarray:
        """Dense, real and finite."""
        if math.prod(self.shape) > MAX_VALUES:
            cause = f"{self} has over {MAX_VALUES:,} values"
            raise InputError(cause, "Bin the data, or coarsen the mesh", self.file)
        with reading(self.file, "arrays"):
            values = self._load()
        if values.dtype.kind not in "fiu":
            cause = f"{self} is not of real numbers"
            raise InputError(cause, "Give amplitudes, without phases", self.file)
        if not values.size or not np.isfinite([values.min(), values.max()]).all():
            cause = f"{self} is empty, or holds NaN or Inf"
            raise InputError(cause, "Leave those readings out", self.file)
        return values


def list_arrays(path: Path) -> list[StoredArray]:
    """The arrays of numbers at the top level of a file."""
    if path.suffix.lower() not in ARRAY_SUFFIXES:
        raise InputError("it is neither .mat nor .npz", "Save the arrays as one of these", path)
    with reading(path, "arrays"):
        matlab = _list_hdf5 if h5py.is_hdf5(path) else _list_mat
        lister = _list_npz if path.suffix.lower() == ".npz" else matlab
        return [StoredArray(name, path, shape, load) for name, shape, load in lister(path)]


def write_arrays(path: Path, arrays: dict[str, np.ndarray]) -> None:
    """Write .npz or .mat, by the suffix. MATLAB gets vectors as columns."""
    for_matlab = path.suffix.lower() == ".mat"
    if for_matlab and max(values.nbytes for values in arrays.values()) >= MAX_MAT_BYTES:
        cause = "the matrix is over the 2 GB that this format holds"
        raise InputError(cause, "Use a coarser mesh, or .npz", path)
    with replacing(path) as draft, draft.open("wb") as file:
        if for_matlab:
            io.savemat(file, arrays, oned_as="column")
        else:
            np.savez(file, allow_pickle=False, **arrays)


def _list_npz(path: Path) -> _Listing:
    def load(member: str) -> np.ndarray:
        with zipfile.ZipFile(path) as archive, archive.open(member) as file:
            return np.lib.format.read_array(file, allow_pickle=False)

    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            with archive.open(member) as file:
                np.lib.format.read_magic(file)
                shape, _, dtype = np.lib.format.read_array_header_1_0(file)
            if dtype.kind in "fiuc":
                yield member.removesuffix(".npy"), shape, partial(load, member)


def _list_mat(path: Path) -> _Listing:
    def load(index: int, name: str, shape: tuple[int, ...]) -> np.ndarray:
        is_version_4 = io.matlab.matfile_version(path)[0] == 0
        source = path if is_version_4 else checked_variable(path, index, shape)
        values = io.loadmat(source, variable_names=[name], spmatrix=False)[name]
        return _dense(values) if sparse.issparse(values) else values

    for index, (name, shape, kind) in enumerate(io.whosmat(path)):
        if kind.startswith(_MATLAB_NUMBERS):
            yield name, shape, partial(load, index, name, shape)


def _list_hdf5(path: Path) -> _Listing:
    """MATLAB 7.3 stores arrays transposed, and a sparse one as a group of compressed columns."""

    def load(name: str, shape: tuple[int, ...]) -> np.ndarray:
        with h5py.File(path) as file:
            item = file[name]
            if isinstance(item, h5py.Dataset):
                return item[...].T
            if max(item[part].size for part in ("data", "ir")) > math.prod(shape):
                raise ValueError("a sparse matrix has more entries than places")
            parts = tuple(item[part][...] for part in ("data", "ir", "jc"))
            return _dense(sparse.csc_array(parts, shape))

    with h5py.File(path) as file:
        for name, item in file.items():
            if "MATLAB_sparse" in item.attrs:
                shape = (int(item.attrs["MATLAB_sparse"]), len(item["jc"]) - 1)
            elif isinstance(item, h5py.Dataset) and _holds_numbers(item):
                shape = item.shape[::-1]
            else:
                continue
            yield name, shape, partial(load, name, shape)


def _holds_numbers(item: h5py.Dataset) -> bool:
    kind = np.bytes_(item.attrs.get("MATLAB_class", "double")).decode()
    return kind.startswith(_MATLAB_NUMBERS) and "MATLAB_empty" not in item.attrs


def _dense(matrix: sparse.sparray) -> np.ndarray:
    matrix = sparse.csc_array(matrix)
    matrix.check_format(full_check=True)
    return matrix.toarray()
