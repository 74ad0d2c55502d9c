import numpy as np
import pytest
import yaml
from scipy.ndimage import binary_fill_holes

from fmtct.devices.correction.ct import read_ct
from fmtct.io.scan.folder import load_scan
from fmtct.io.volumes.atlas import read_atlas
from fmtct.io.volumes.files import read_volume
from fmtct.registration.anatomy.filters import box_round
from fmtct.registration.anatomy.model import LABELS
from fmtct.registration.anatomy.segment import segment
from tests.registration.anatomy.subjects import LEAST, dice, short_of

pytestmark = pytest.mark.slow
BOUNDS = {
    "mouse": LEAST | {"bone": 0.93},
    "life": {"body": 0.99, "lung": 0.9, "heart": 0.8, "liver": 0.85, "kidney": 0.7},
}


def scored(folder, name, atlas=None):
    scan = load_scan(folder / "scans" / name)
    truth = yaml.safe_load((folder / "truth" / f"{name}.yaml").read_text())
    anatomy, beads = segment(read_ct(scan.ct), scan.subject.kind, atlas=atlas)
    labels = read_volume(folder / "truth" / truth["labels"], labels=True)
    centres = [source["centre_mm"] for source in truth["sources"] if source["in_ct"]]
    return dice(anatomy, labels, truth["tissues"]), beads, centres


def test_every_bead_and_organ_of_the_reference_scans(reference_data):
    for scan in sorted((reference_data / "scans").iterdir()):
        scores, beads, centres = scored(reference_data, scan.name)
        assert len(beads) == len(centres), scan.name
        for centre in centres:
            assert min(np.linalg.norm(bead.centre_mm - centre) for bead in beads) < 0.1, scan.name
        assert short_of(BOUNDS.get(scan.name.split("-")[0], {}), scores) == {}, scan.name


@pytest.mark.parametrize("seed", range(12))
def test_either_mouse_in_a_printed_holder(reference_data, seed):
    """The first two take the whole CT, and the others a box as a user would cut it."""
    ct = read_volume(reference_data / "ct-holder/ct.nii.gz")
    both, which = read_volume(reference_data / "ct-holder/labels.nii.gz"), seed % 2
    truth = both.holding(both.values % 10 * (both.values // 10 == which))
    if seed > 1:
        low, high = truth.part(box_round(truth.values > 0)).bounds_mm
        margins_mm = np.random.default_rng(100 + seed).random((2, 3)) * (15, 28, -5)
        box = ct.box(low - margins_mm[0], high + margins_mm[1])
        ct, truth = ct.part(box), truth.part(box)
    anatomy, beads = segment(ct, subject=None if seed > 1 else which + 1)
    scores = dice(anatomy, truth, {3: "heart", 4: "lung", 5: "liver"})
    assert scores["body"] > 0.98
    assert scores["lung"] > 0.9
    assert min(scores["heart"], scores["liver"]) > 0.7  # so it is the right way up
    assert not beads


def test_digimouse_as_the_atlas(reference_data):
    atlas = read_atlas(reference_data / "real/digimouse/labels.nii.gz")
    for name in ("mouse-1-bead", "mouse-2-tumour"):
        scores, _, _ = scored(reference_data, name, atlas)
        assert min(scores["heart"], scores["liver"], scores["kidney"]) > 0.85


def test_a_real_thorax_has_organs_of_a_mouses_size_and_no_bead(reference_data):
    anatomy, beads = segment(read_volume(reference_data / "real/skyscan-mouse-thorax"))
    volumes = np.bincount(anatomy.labels.values.ravel()) * anatomy.labels.voxel_mm3
    mm3 = {name: volumes[number] for number, name in anatomy.tissues.items()}
    assert 350 < mm3["lung"] < 600
    assert 150 < mm3["heart"] < 300
    assert 1100 < mm3["liver"] < 2100
    assert not beads
    assert not len(anatomy.markers_mm)
    lungs = np.moveaxis(anatomy.labels.values == LABELS["lung"], 2, 0)
    assert sum(np.sum(binary_fill_holes(plane) & ~plane) for plane in lungs) < 0.005 * lungs.sum()
