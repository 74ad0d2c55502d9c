import itertools

import imagecodecs
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
import tifffile
from scipy.spatial.transform import Rotation

from fmtct.core.errors import InputError
from fmtct.core.volume import Volume
from fmtct.devices.correction.ct import read_ct
from fmtct.io.scan.manifest import Ct
from fmtct.io.volumes.files import read_volume, volume_files, write_volume
from tests.io import writers
from tests.io.writers import ORIGIN_MM, VOLUME_FILES, VOXEL_MM, VOXELS

NRRD = b"NRRD0004\ntype: uchar\ndimension: 3\nsizes: 7 6 5\nencoding: raw"
WRITERS = VOLUME_FILES | {
    "a.mhd": writers.itk_zipped,
    "a.nhdr": writers.itk,
    "series": writers.dicom_series,
}


def assert_is_the_volume(volume, origin_mm=ORIGIN_MM):
    np.testing.assert_array_equal(volume.values, VOXELS)
    np.testing.assert_allclose(
        [volume.spacing_mm, volume.origin_mm], [VOXEL_MM, origin_mm], atol=1e-5
    )


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_same_volume(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert_is_the_volume(read_volume(tmp_path / name))
    assert set(volume_files(tmp_path / name)) == {
        path for path in tmp_path.rglob("*") if path.is_file()
    }


@pytest.mark.parametrize("name", ["a.nii.gz", "a.nrrd", "a.mha"])
def test_what_is_written_is_read_back(tmp_path, name):
    write_volume(
        tmp_path / name, Volume(VOXELS.astype(np.float32), np.array(VOXEL_MM), np.array(ORIGIN_MM))
    )
    assert_is_the_volume(read_volume(tmp_path / name))


def test_all_48_axis_orders_give_the_same_volume(tmp_path):
    for axes in itertools.permutations(["LR", "PA", "SI"]):
        for code in itertools.product(*axes):
            sitk.WriteImage(
                sitk.DICOMOrient(writers.itk_image(), "".join(code)), tmp_path / "a.nii"
            )
            assert_is_the_volume(read_volume(tmp_path / "a.nii"))


def test_an_oblique_ct_keeps_its_physical_positions(tmp_path):
    image = writers.itk_image(np.zeros((30, 20, 12), np.float32))
    image.SetDirection(Rotation.from_rotvec([0.3, -1.2, 0.5]).as_matrix().ravel())
    points = sitk.PhysicalPointSource(
        sitk.sitkVectorFloat32, image.GetSize(), ORIGIN_MM, VOXEL_MM, image.GetDirection()
    )
    points_mm = sitk.GetArrayFromImage(points)
    ramp = sitk.GetImageFromArray(points_mm @ [1.0, 2.0, -3.0])
    ramp.CopyInformation(image)
    sitk.WriteImage(ramp, tmp_path / "a.nrrd")
    inner_mm = points_mm[3:-3, 4:-4, 5:-5]
    np.testing.assert_allclose(
        read_volume(tmp_path / "a.nrrd").sample(inner_mm), inner_mm @ [1, 2, -3], atol=1e-3
    )


def test_sagittal_dicom_lies_where_simpleitk_puts_it(tmp_path):
    for index in range(5):
        place = {
            "ImagePositionPatient": [2 - 0.5 * index, 1, 3],
            "ImageOrientationPatient": [0, 1, 0, 0, 0, -1],
        }
        writers.dicom_slice(tmp_path / f"{index}.dcm", index, **place)
    expected = sitk.DICOMOrient(
        sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(tmp_path)), "LPS"
    )
    volume = read_volume(tmp_path)
    np.testing.assert_array_equal(volume.values, sitk.GetArrayFromImage(expected).T)
    np.testing.assert_allclose(
        [volume.spacing_mm, volume.origin_mm], [expected.GetSpacing(), expected.GetOrigin()]
    )


def test_multi_frame_dicom_from_simpleitk(tmp_path):
    writers.itk(tmp_path / "a.dcm", VOXELS.astype(np.uint16))
    assert_is_the_volume(read_volume(tmp_path / "a.dcm"))


def test_lossless_jpeg_dicom(tmp_path):
    writers.enhanced_dicom(tmp_path / "a.dcm")
    dataset = pydicom.dcmread(tmp_path / "a.dcm")
    packed = [
        imagecodecs.jpeg8_encode(frame, lossless=True, bitspersample=16)
        for frame in dataset.pixel_array
    ]
    dataset.PixelData = pydicom.encaps.encapsulate(packed)
    dataset.file_meta.TransferSyntaxUID = pydicom.uid.JPEGLosslessSV1
    dataset.save_as(tmp_path / "a.dcm", implicit_vr=False)
    assert_is_the_volume(read_volume(tmp_path / "a.dcm"))


@pytest.mark.parametrize(
    ("elements", "cause"),
    [
        ({"series": "1.2.4"}, "2 DICOM series"),
        ({"ImagePositionPatient": [-3, 4, 13]}, "missing or unevenly spaced"),
        ({"ImagePositionPatient": [-3, 4, 12.7]}, "missing or unevenly spaced"),
        ({}, "same place"),
        ({"ImageOrientationPatient": [0, 1, 0, 0, 0, -1]}, "differ in size or orientation"),
    ],
)
def test_a_stray_dicom_slice_is_refused(tmp_path, elements, cause):
    writers.dicom_series(tmp_path / "ct")
    writers.dicom_slice(tmp_path / "ct/extra", 0, **elements)
    with pytest.raises(InputError, match=cause):
        read_volume(tmp_path / "ct")


def test_a_frame_missing_from_multi_frame_dicom_is_refused(tmp_path):
    writers.enhanced_dicom(tmp_path / "a.dcm", order=(0, 1, 2, 4))
    with pytest.raises(InputError, match="missing"):
        read_volume(tmp_path / "a.dcm")


def test_skyscan_slices_are_in_numeric_order_with_the_reconstruction_s_voxel(tmp_path):
    writers.skyscan(tmp_path / "ct")
    volume = read_volume(tmp_path / "ct")
    np.testing.assert_array_equal(volume.values, VOXELS)
    np.testing.assert_allclose(volume.spacing_mm, 0.0355)


@pytest.mark.parametrize(
    ("removed", "cause"),
    [
        ("m1_rec10.tif", "between numbers 9 and 11"),
        ("m1_rec12.tif", "log counts 5"),
        ("other.log", "2 series"),
    ],
)
def test_an_incomplete_slice_folder_is_refused(tmp_path, removed, cause):
    writers.skyscan(tmp_path / "ct")
    (tmp_path / "ct" / removed).unlink()
    with pytest.raises(InputError, match=cause):
        read_volume(tmp_path / "ct")


def write_unsized(path):
    if path.suffix == ".nrrd":
        path.write_bytes(NRRD + b"\n\n" + VOXELS.T.tobytes())
    elif path.suffix == ".tif":
        writers.tiff(path, VOXELS.T)
    else:
        path.mkdir()
        for index, image in enumerate(VOXELS.T):
            writers.png(path / f"slice {index}.png", image[None])


@pytest.mark.parametrize("name", ["a.nrrd", "a.tif", "slices"])
def test_an_unknown_voxel_size_must_be_stated(tmp_path, name):
    write_unsized(tmp_path / name)
    with pytest.raises(InputError, match="voxel size"):
        read_volume(tmp_path / name)
    assert_is_the_volume(read_volume(tmp_path / name, VOXEL_MM), origin_mm=(0, 0, 0))


def test_a_stated_voxel_size_may_not_contradict_the_file(tmp_path):
    writers.itk(tmp_path / "a.nii")
    with pytest.raises(InputError, match="conflict"):
        read_volume(tmp_path / "a.nii", (0.2, 0.2, 0.2))


def test_an_nrrd_in_micrometres_is_converted(tmp_path):
    header = NRRD + b'\nspacings: 200 300 500\nunits: "um" "um" "um"'
    (tmp_path / "a.nrrd").write_bytes(header + b"\n\n" + VOXELS.T.tobytes())
    assert_is_the_volume(read_volume(tmp_path / "a.nrrd"), origin_mm=(0, 0, 0))


def test_a_raw_file_must_match_its_stated_shape(tmp_path):
    VOXELS.T.astype(">u2").tofile(tmp_path / "a.raw")
    assert_is_the_volume(
        read_volume(tmp_path / "a.raw", VOXEL_MM, VOXELS.shape, ">u2"), origin_mm=(0, 0, 0)
    )
    with pytest.raises(InputError, match="420 bytes"):
        read_volume(tmp_path / "a.raw", VOXEL_MM, VOXELS.shape, "uint8")


@pytest.mark.parametrize("name", ["a.nii.gz", "a.nrrd", "a.mha"])
@pytest.mark.parametrize(
    ("values", "cause"), [(np.where(VOXELS, 1, np.nan), "NaN"), (VOXELS * 0, "empty")]
)
def test_a_ct_of_nans_or_of_nothing_is_refused(tmp_path, name, values, cause):
    writers.itk(tmp_path / name, values)
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        read_ct(Ct(volume=tmp_path / name))


@pytest.mark.parametrize(
    ("units", "resolution"),
    [
        ({"unit": "um"}, (1 / 200, 1 / 300)),
        ({"unit": "mm", "yunit": "cm", "zunit": "micron"}, (1 / 0.2, 1 / 0.03)),
    ],
)
def test_each_axis_of_an_imagej_stack_may_have_its_own_unit(tmp_path, units, resolution):
    metadata = {"axes": "ZYX", "spacing": 500} | units
    tifffile.imwrite(
        tmp_path / "a.tif", VOXELS.T, imagej=True, resolution=resolution, metadata=metadata
    )
    assert_is_the_volume(read_volume(tmp_path / "a.tif"), origin_mm=(0, 0, 0))


@pytest.mark.parametrize(
    "options",
    [
        {"imagej": True, "metadata": {"axes": "ZCYX"}},
        {"imagej": True, "metadata": {"axes": "TZYX"}},
        {"ome": True, "metadata": {"axes": "CZYX"}},
        {"planarconfig": "separate"},
        {},
    ],
)
def test_channels_or_times_are_never_taken_for_slices(tmp_path, options):
    stack = np.stack([VOXELS.T, VOXELS.T], axis=1).astype(np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", stack, photometric="minisblack", **options)
    with pytest.raises(InputError, match="5 × 2 images hold several channels"):
        read_volume(tmp_path / "a.tif", VOXEL_MM)


@pytest.mark.parametrize(("name", "maker"), [("C0001.ISQ;1", "Scanco"), ("a.xtekct", "Nikon")])
def test_a_format_that_is_not_read_is_named(tmp_path, name, maker):
    (tmp_path / name).write_bytes(bytes(600))
    for path in (tmp_path / name, tmp_path):
        with pytest.raises(InputError, match=f"{maker}.*Export"):
            read_volume(path)
