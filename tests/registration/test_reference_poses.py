from dataclasses import replace

import numpy as np
import pytest
import yaml

from fmtct.core.errors import InputError
from fmtct.devices.correction.frames import correct_views
from fmtct.io.scan.folder import load_scan
from fmtct.io.scan.manifest import Landmarks
from fmtct.pipeline.stages.anatomy import segment_scan
from fmtct.pipeline.stages.pose import register_scan
from fmtct.registration.geometry.transforms import Rigid
from tests.registration.scenes import error_mm

pytestmark = pytest.mark.slow
CLEAN = [
    *(f"mouse-1-{name}" for name in ("bead", "blank", "liver", "one-view", "pair")),
    *(f"mouse-2-{name}" for name in ("background", "spine", "tumour")),
    *(f"cylinder-{name}" for name in ("a-single", "a-dual", "b-single", "b-dual")),
]


def loaded(reference_data, name):
    scan = load_scan(reference_data / "scans" / name)
    return scan, correct_views(scan), segment_scan(scan, None).anatomy


@pytest.mark.parametrize("name", CLEAN)
def test_clean_scans_register_with_and_without_landmarks(reference_data, name):
    scan, frames, anatomy = loaded(reference_data, name)
    truth = yaml.safe_load((reference_data / "truth" / f"{name}.yaml").read_text())["ct_to_stage"]
    for variant in (scan, replace(scan, landmarks=Landmarks())):
        registration = register_scan(variant, frames, anatomy)
        error = error_mm(anatomy, registration.ct_to_stage, Rigid.from_matrix("ct", "stage", truth))
        print(name, f"{error:.3f} mm")
        assert error < (0.03 if len(scan.views) > 1 else 0.3)
        assert registration.motion_mm == 0


@pytest.mark.parametrize("name", ["bead", "held", "moved", "raster", "epi"])
def test_living_mice_register_with_and_without_landmarks(reference_data, name):
    scan, frames, anatomy = loaded(reference_data, f"life-{name}")
    truth = yaml.safe_load((reference_data / "truth" / f"life-{name}.yaml").read_text())
    for variant in (scan, replace(scan, landmarks=Landmarks())):
        registration = register_scan(variant, frames, anatomy)
        assert registration.posture.rms_mm == pytest.approx(truth["moved_mm"], rel=0.3)
        assert (registration.absent_holder is not None) == (name in ("moved", "raster"))


@pytest.mark.parametrize("landmarks", [True, False])
def test_each_contradiction_is_named(reference_data, landmarks):
    scan, frames, anatomy = loaded(reference_data, "mouse-1-bead")
    scan = scan if landmarks else replace(scan, landmarks=Landmarks())
    reversed_views = [replace(view, angle_deg=-view.angle_deg) for view in scan.views]
    with pytest.raises(InputError, match="rotation is reversed"):
        register_scan(replace(scan, views=reversed_views), frames, anatomy)
    mirrored = [replace(frame, white=np.fliplr(frame.white)) for frame in frames]
    with pytest.raises(InputError, match="frames are mirrored"):
        register_scan(scan, mirrored, anatomy)
    with pytest.raises(InputError, match="wrong CT"):
        register_scan(scan, frames, loaded(reference_data, "mouse-2-spine")[2])
