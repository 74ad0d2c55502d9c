"""A damaged file gives a clear error or a full read, in bounded memory."""

import gzip
import struct
from contextlib import suppress

import numpy as np
import pytest
import tifffile

from fmtct.core.errors import InputError
from fmtct.io.frames.files import read_frames
from fmtct.io.volumes.files import read_grid
from tests.io.damage import bounded_memory
from tests.io.writers import FRAME_FILES, VOLUME_FILES

FILES = FRAME_FILES | VOLUME_FILES
TRIALS = 60


def read(path):
    return read_frames(path).counts if path.name in FRAME_FILES else read_grid(path).values


def written(folder, name):
    FILES[name](folder / name)
    return folder / name, (folder / name).read_bytes(), read(folder / name)


@pytest.mark.parametrize("name", FILES)
def test_a_cut_file_is_refused_or_lost_nothing(tmp_path, name):
    path, content, whole = written(tmp_path, name)
    anywhere = np.random.default_rng(0).integers(0, len(content), TRIALS)
    for length in [0, 1, *range(len(content) - 12, len(content)), *anywhere]:
        path.write_bytes(content[:length])
        try:
            np.testing.assert_array_equal(read(path), whole)
        except InputError as error:
            assert error.file == path


@pytest.mark.parametrize("name", FILES)
def test_a_corrupt_file_is_refused_or_read(tmp_path, name):
    path, content, _ = written(tmp_path, name)
    rng, stored = np.random.default_rng(1), np.frombuffer(content, np.uint8)
    with bounded_memory():
        for _ in range(TRIALS):
            corrupt = stored.copy()
            corrupt[rng.choice(np.flatnonzero(stored), 2)] = rng.choice(
                [0, 255, ord("9"), rng.integers(256)], 2
            )
            path.write_bytes(corrupt.tobytes())
            with suppress(InputError):
                assert read(path).ndim == 3


@pytest.mark.parametrize("name", ["a.png", "a.nii.gz", "zipped.nrrd"])
def test_a_crc_lets_no_changed_value_through(tmp_path, name):
    """Zipped MetaImage and Amira have only an Adler-32, which some flipped bits leave as it was."""
    path, content, whole = written(tmp_path, name)
    for place in range(len(content) - 60, len(content)):
        path.write_bytes(packed_into(content, place, "B", content[place] ^ 4))
        with suppress(InputError):
            np.testing.assert_array_equal(read(path), whole)


def packed_into(content, offset, code, *values):
    content = bytearray(content)
    struct.pack_into(code, content, offset, *values)
    return content


def huge_nifti(content, side):
    return packed_into(content, 42, "<3h", side, side, side)


HUGE_CLAIMS = {
    "a.sif": lambda content, side: content.replace(b" 1 3 1 144 ", b" 1 %d 1 144 " % side**3),
    "winview.SPE": lambda content, side: packed_into(content, 1446, "<i", side**2),
    "lightfield.spe": lambda content, side: content.replace(b'count="3"', b'count="%d"' % side**3),
    "a.fits": lambda content, side: content.replace(b"%20d" % 8, b"%20d" % side**2),
    "a.nii": huge_nifti,
    "a.nii.gz": lambda content, side: gzip.compress(huge_nifti(gzip.decompress(content), side)),
    **dict.fromkeys(
        ["a.nrrd", "zipped.nrrd", "a.mha", "zipped.mha", "raw.am", "zipped.am", "runs.am"],
        lambda content, side: content.replace(b"7 6 5", b"%d %d %d" % (side, side, side)),
    ),
}


@pytest.mark.parametrize("name", HUGE_CLAIMS)
@pytest.mark.parametrize("side", [1500, 30000])
def test_a_huge_claim_is_refused_before_it_is_allocated(tmp_path, name, side):
    path, content, _ = written(tmp_path, name)
    path.write_bytes(HUGE_CLAIMS[name](content, side))
    with bounded_memory(), pytest.raises(InputError, match="claims"):
        read(path)


@pytest.mark.parametrize("name", ["plain.tiff", "a.ome.tif"])
def test_a_huge_tiff_is_refused_before_it_is_allocated(tmp_path, name):
    path, _, _ = written(tmp_path, name)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        for page in tiff.pages:
            page.tags["ImageWidth"].overwrite(10**8)
    with bounded_memory(), pytest.raises(InputError, match="claims"):
        read(path)
