import shutil

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from fmtct.core.errors import InputError
from fmtct.core.volume import Volume
from fmtct.io.volumes.atlas import atlas_files, read_atlas
from fmtct.io.volumes.files import read_volume, write_volume
from fmtct.io.volumes.labels import label_names
from fmtct.pipeline.cli.main import app
from fmtct.pipeline.segment import segment_file
from fmtct.registration.anatomy.segment import segment
from tests.registration.anatomy.subjects import ball, mouse, rod_ct, strand


@pytest.fixture(scope="module")
def segmented(tmp_path_factory):
    folder = tmp_path_factory.mktemp("segment")
    write_volume(folder / "ct.nrrd", rod_ct(strand(0, 4, 1, 1300), ball((1, -2, 0), 1, 450)))
    done = CliRunner().invoke(app, ["segment", str(folder / "ct.nrrd"), "-o", str(folder / "out")])
    assert done.exit_code == 0, done.exception
    return folder, done.output


def test_it_says_what_it_found_and_draws_it(segmented):
    folder, output = segmented
    assert "Bead at (1.00, -2.00" in output
    assert "No soft organs" in output
    assert cv2.imread(folder / "out/labels.png").std() > 30


def test_the_slicer_file_comes_back_as_the_same_anatomy(segmented):
    folder, _ = segmented
    ct, file = read_volume(folder / "ct.nrrd"), folder / "out/labels.seg.nrrd"
    found, _ = segment(ct)
    given, _ = segment(ct, labels=read_volume(file, labels=True), tissues=label_names(file))
    assert given.tissues == found.tissues == {1: "muscle", 2: "bone"}
    written = read_volume(folder / "out/labels.nii.gz")
    np.testing.assert_array_equal(given.labels.values, written.values)
    np.testing.assert_array_equal(given.skin_distance.values, found.skin_distance.values)


def test_it_replaces_its_own_files_but_no_correction(segmented, tmp_path):
    folder = shutil.copytree(segmented[0], tmp_path / "copy")
    segment_file(folder / "ct.nrrd", folder / "out")
    (folder / "out/labels.seg.nrrd").write_text("hours of work")
    with pytest.raises(InputError, match=r"labels\.seg\.nrrd: it was edited"):
        segment_file(folder / "ct.nrrd", folder / "out")
    assert (folder / "out/labels.seg.nrrd").read_text() == "hours of work"


def test_it_takes_the_options_that_its_messages_ask_for(tmp_path):
    ct, raw = rod_ct(voxel_mm=0.4), tmp_path / "ct.raw"
    ct.values.T.astype(">i2").tofile(raw)
    with pytest.raises(InputError, match="--shape, --dtype and --voxel-mm"):
        segment_file(raw, tmp_path / "out")
    options = ["--shape", "50,50,30", "--dtype", ">i2", "--voxel-mm", "0.4,0.4,0.8"]
    done = CliRunner().invoke(app, ["segment", str(raw), "-o", str(tmp_path / "out"), *options])
    assert done.exit_code == 0, done.exception
    labels = read_volume(tmp_path / "out/labels.nii.gz")
    assert labels.values.sum() * labels.voxel_mm3 == pytest.approx(np.pi * 7**2 * 24, rel=0.01)


def test_each_of_two_animals_is_labelled(tmp_path):
    ct = rod_ct(strand(0, 3, 2, 1300), voxel_mm=0.4)
    write_volume(tmp_path / "ct.nrrd", ct.holding(np.tile(ct.values, (2, 1, 1))))
    summary = segment_file(tmp_path / "ct.nrrd", tmp_path / "out")
    assert summary["tissues"] == {1: "muscle", 2: "bone", 11: "muscle", 12: "bone"}
    labels = read_volume(tmp_path / "out/labels.nii.gz")
    assert labels.sample(np.array([[0, 3, 0], [20, -3, 0]]), order=0).tolist() == [2, 11]
    assert (tmp_path / "out/labels-2.png").exists()
    segment_file(tmp_path / "ct.nrrd", tmp_path / "out", subject=2)
    assert not (tmp_path / "out/labels-2.png").exists()


def test_a_refused_anatomy_is_drawn_but_gives_no_labels(tmp_path):
    ct = mouse(0)[0]
    write_volume(tmp_path / "ct.nrrd", Volume(ct.values, 1.5 * ct.spacing_mm, ct.origin_mm))
    with pytest.raises(InputError, match="not a mouse's"):
        segment_file(tmp_path / "ct.nrrd", tmp_path / "out")
    assert cv2.imread(tmp_path / "out/labels.png").std() > 30
    assert not (tmp_path / "out/labels.nii.gz").exists()


def test_an_empty_ct_is_named_and_leaves_nothing(tmp_path):
    empty = Volume(np.zeros((30, 30, 30), np.int16), np.full(3, 0.2), np.zeros(3))
    write_volume(tmp_path / "ct.mha", empty)
    with pytest.raises(InputError, match=r"ct\.mha: the CT shows no subject"):
        segment_file(tmp_path / "ct.mha", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_an_atlas_takes_its_names_from_the_table_beside_it(tmp_path):
    atlas, table = tmp_path / "mouse.nii.gz", tmp_path / "mouse.csv"
    numbers = np.arange(27, dtype=np.uint8).reshape(3, 3, 3)
    write_volume(atlas, Volume(numbers, np.full(3, 0.2), np.zeros(3)))
    with pytest.raises(InputError, match=r"named bone or lung.*mouse\.csv"):
        read_atlas(atlas)
    table.write_text("Label;Name\n1;skin\n2;Skeleton\n19;left kidney\n21;Lungs\n")
    assert read_atlas(atlas).tissues == {2: "bone", 19: "kidney", 21: "lung"}
    assert atlas_files(atlas) == [atlas, table]
