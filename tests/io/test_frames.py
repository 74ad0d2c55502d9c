import numpy as np
import pytest
import tifffile
from astropy.io import fits
from PIL import Image

from fmtct.core.errors import InputError
from fmtct.io.frames.files import read_frames
from tests.io import writers
from tests.io.writers import COUNTS, EM_GAIN, EXPOSURE_S, FRAME_FILES


@pytest.mark.parametrize("name", FRAME_FILES)
def test_each_format_gives_its_counts_and_settings(tmp_path, name):
    FRAME_FILES[name](tmp_path / name)
    frames = read_frames(tmp_path / name)
    np.testing.assert_array_equal(frames.counts, COUNTS[:1] if name == "a.png" else COUNTS)
    silent = name in ("plain.tiff", "a.png")
    assert (frames.exposures_s, frames.em_gains) == (
        ((), ()) if silent else ((EXPOSURE_S,), (EM_GAIN,))
    )
    assert not frames.photograph


@pytest.mark.parametrize("stamp", ["         0", " " * 10])
@pytest.mark.parametrize("after_stamps", [b"", b"0\n", b"1\n" + b"   123456\n" * 3])
def test_sif_pixels_are_found_in_each_version(tmp_path, stamp, after_stamps):
    writers.sif(tmp_path / "a.sif", stamp=stamp, after_stamps=after_stamps)
    np.testing.assert_array_equal(read_frames(tmp_path / "a.sif").counts, COUNTS)


def test_each_page_of_a_stack_has_its_own_exposure(tmp_path):
    writers.micro_manager(tmp_path / "a.tif", exposures_s=(1, 2, 4))
    assert read_frames(tmp_path / "a.tif").exposures_s == (1, 2, 4)


@pytest.mark.parametrize(
    "options",
    [
        {"photometric": "rgb", "planarconfig": "separate"},
        {"imagej": True, "truncate": True, "byteorder": ">", "metadata": {"axes": "TYX"}},
        {"photometric": "minisblack", "bigtiff": True, "compression": "lzw", "tile": (16, 16)},
    ],
)
def test_a_tiff_stack_is_read_however_it_is_laid_out(tmp_path, options):
    tifffile.imwrite(tmp_path / "a.tif", COUNTS, **options)
    np.testing.assert_array_equal(read_frames(tmp_path / "a.tif").counts, COUNTS)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.jpg"])
def test_a_colour_picture_is_read_as_grey_and_marked(tmp_path, name):
    Image.new("RGB", (8, 6), (90, 90, 90)).save(tmp_path / name)
    frames = read_frames(tmp_path / name)
    assert frames.photograph
    np.testing.assert_array_equal(frames.counts, np.full((1, 6, 8), 90))


@pytest.mark.parametrize(
    "cards",
    [
        [("GAIN", 4.5, "e-/ADU")],
        [("GAIN", 3000), ("HIERARCH EMREALGAIN", 0)],
        [("GAIN", 120), ("INSTRUME", "ASI1600MM")],
    ],
)
def test_a_fits_gain_in_other_units_is_not_taken_for_em_gain(tmp_path, cards):
    fits.writeto(tmp_path / "a.fits", COUNTS, fits.Header(cards))
    assert read_frames(tmp_path / "a.fits").em_gains == ()


@pytest.mark.parametrize(
    ("name", "cause"), [("a.tif", "no such file"), ("a.docx", "names no image format")]
)
def test_a_missing_or_unknown_file_is_named(tmp_path, name, cause):
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        read_frames(tmp_path / name)


@pytest.mark.parametrize(
    ("options", "em_gains"),
    [
        ({"model": "DU888_BV"}, (EM_GAIN,)),
        ({"model": "DU934P_BR_DD"}, (1,)),
        ({"amplifier": 1}, (1,)),
        ({"real_gain": 0}, ()),
        ({"model": "DH334T-18U-03"}, ()),
    ],
)
def test_a_sif_gain_counts_only_if_it_multiplies_electrons(tmp_path, options, em_gains):
    writers.sif(tmp_path / "a.sif", **options)
    assert read_frames(tmp_path / "a.sif").em_gains == em_gains


@pytest.mark.parametrize(
    ("properties", "em_gains"),
    [
        ({"Gain": "3", "Description": "PICAM API device adapter"}, ()),
        ({"Gain": "3", "MultiplierGain": "50"}, (50,)),
        ({"Gain": "3", "MultiplierGain": "50", "Port": "Low Noise"}, (1,)),
        ({"Gain": "300", "Output_Amplifier": "Electron Multiplying"}, (300,)),
        ({"Gain": "300", "Output_Amplifier": "Conventional"}, (1,)),
    ],
)
def test_an_analogue_gain_of_micro_manager_is_no_em_gain(tmp_path, properties, em_gains):
    tags = {f"Cam-{key}": value for key, value in properties.items()}
    tags |= {"Core-Camera": "Cam", "Exposure": 10, "Channel": "Cy5"}
    writers.tagged_tiff(tmp_path / "a.tif", COUNTS[:1], [tags])
    frames = read_frames(tmp_path / "a.tif")
    assert (frames.em_gains, frames.exposures_s, frames.captions) == (em_gains, (0.01,), ("Cy5",))


@pytest.mark.parametrize(("kind", "em_gains"), [("EMCCD", (EM_GAIN,)), ("CMOS", (1,)), ("PMT", ())])
def test_an_ome_gain_depends_on_the_detector(tmp_path, kind, em_gains):
    writers.ome(tmp_path / "a.ome.tif", detector=kind)
    assert read_frames(tmp_path / "a.ome.tif").em_gains == em_gains


@pytest.mark.parametrize("name", ["a.sif", "winview.SPE", "lightfield.spe", "a.fits"])
def test_summed_readouts_give_their_total_exposure(tmp_path, name):
    FRAME_FILES[name](tmp_path / name, readouts=8)
    frames = read_frames(tmp_path / name)
    assert (frames.exposures_s, frames.readouts) == ((8 * EXPOSURE_S,), 8)
