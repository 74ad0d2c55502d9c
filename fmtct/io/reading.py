"""What every reader shares: size limits, and one clear error for a damaged file."""

import math
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import DTypeLike

from fmtct.core.errors import InputError
from fmtct.core.paths import no_such_file

MAX_BYTES = 2**33
MAX_HEADER_BYTES = 2**22
MAX_DEFLATE_RATIO = 1032  # the most that the algorithm can reach
MAX_PACKING_RATIO = 2**15  # for other codecs, of which zstd packs tightest
CHUNK_BYTES = 2**22
COPY_AGAIN = "Copy or export it again"


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Turn whatever a decoder raises into an `InputError` that names the file."""
    if not path.exists():
        raise no_such_file(path)
    if not path.is_dir() and not path.stat().st_size:
        raise InputError("it is empty", COPY_AGAIN, path)
    try:
        with np.errstate(all="ignore"):
            yield
    except InputError as error:
        raise error.in_file(path) from None
    except (MemoryError, PermissionError):
        raise
    except Exception as error:  # on damaged bytes, decoders raise every kind
        detail = "".join(filter(str.isprintable, str(error).strip().rpartition("\n")[2]))[-160:]
        remedy = "Copy it again. If it opens elsewhere, export it from there in another format"
        raise InputError(f"it cannot be read as {kind} ({detail})", remedy, path) from error


def claimed_bytes(shape: Sequence[int], dtype: DTypeLike, room_bytes: float = math.inf) -> int:
    """The size of the array that a header claims, if the limit and the file have room for it."""
    size = math.prod(map(int, shape)) * np.dtype(dtype).itemsize
    claim = " × ".join(map(str, shape))
    if min(shape) < 1:
        raise InputError(f"its header claims {claim} values", COPY_AGAIN)
    if size > MAX_BYTES:
        cause = f"it claims {claim} values, more than the size limit of {MAX_BYTES >> 30} GB"
        raise InputError(cause, "Crop or bin it. If it is not that large, the header is damaged")
    if size > room_bytes:
        cause = f"it is cut short: too small for the {claim} values that its header claims"
        raise InputError(cause, COPY_AGAIN)
    return size


def read_plain(path: Path, offset: int, shape: Sequence[int], dtype: DTypeLike) -> np.ndarray:
    """An uncompressed array that starts `offset` bytes into a file."""
    claimed_bytes(shape, dtype, path.stat().st_size - offset)
    return np.fromfile(path, dtype, math.prod(shape), offset=offset).reshape(shape)


def read_deflated(
    path: Path, offset: int, shape: Sequence[int], dtype: DTypeLike, skip: int = 0
) -> np.ndarray:
    """An array `skip` bytes into the zlib or gzip stream at `offset`, with its checksum tested."""
    room_bytes = (path.stat().st_size - offset) * MAX_DEFLATE_RATIO - skip
    end = skip + claimed_bytes(shape, dtype, room_bytes)
    content, filled = np.empty(end, np.uint8), 0
    with path.open("rb") as file:
        file.seek(offset)
        for piece in _inflated(file):
            if filled + len(piece) > end:
                raise InputError("it holds more values than its header claims", COPY_AGAIN)
            content[filled : filled + len(piece)] = np.frombuffer(piece, np.uint8)
            filled += len(piece)
    if filled < end:
        raise InputError("it is cut short: it has fewer values than its header claims", COPY_AGAIN)
    return content[skip:].view(dtype).reshape(shape)


def _inflated(file: BinaryIO) -> Iterator[bytes]:
    packed = b""
    while True:  # a gzip file may hold several streams in a row
        stream = zlib.decompressobj(zlib.MAX_WBITS | 32)
        while not stream.eof:
            if not (packed := packed or file.read(CHUNK_BYTES)):
                raise InputError("it is cut short in the middle of its compressed data", COPY_AGAIN)
            yield stream.decompress(packed, CHUNK_BYTES)
            packed = stream.unconsumed_tail
        packed = stream.unused_data + file.read(2)
        if not packed.startswith(b"\x1f\x8b"):
            return


def read_start(path: Path, size: int = MAX_HEADER_BYTES) -> bytes:
    with path.open("rb") as file:
        return file.read(size)


def native(values: np.ndarray) -> np.ndarray:
    """Real numbers in this machine's byte order."""
    if values.dtype.kind not in "buif":
        cause = f"its values are of type {values.dtype}"
        raise InputError(cause, "Export it as whole or real numbers")
    dtype = np.uint8 if values.dtype.kind == "b" else values.dtype.newbyteorder("=")
    return values.astype(dtype, copy=False)


def refuse_non_finite(values: np.ndarray, path: Path) -> None:
    if values.dtype.kind == "f" and not np.isfinite([values.min(), values.max()]).all():
        cause = f"{np.count_nonzero(~np.isfinite(values))} of its values are NaN or infinite"
        raise InputError(cause, "Export the values as they were measured", path)
