from functools import cache

import numpy as np
import pytest
from scipy import ndimage

from fmtct.configs.phantoms import TISSUES, load_phantom
from fmtct.core.errors import InputError
from fmtct.devices.simulated.specimen import LABELS, label_volume, make_specimen, tissue_volume
from fmtct.devices.simulated.xray import ct_volume

MOUSE, CYLINDER = load_phantom("mouse"), load_phantom("cylinder-a")


@cache
def organs(seed, **changes):
    """Each tissue's voxel centres."""
    labels = label_volume(make_specimen(MOUSE.changed(sources=[], **changes), seed).body, 0.3)
    return {
        tissue: labels.position_mm(np.argwhere(labels.values == number))
        for tissue, number in LABELS.items()
        if tissue in MOUSE.organs
    }


def bright_centres_mm(ct, threshold):
    """Of the parts above a threshold, from the lowest up."""
    parts, count = ndimage.label(ct.values > threshold)
    centres = np.array(ndimage.center_of_mass(ct.values, parts, range(1, count + 1)))
    return ct.position_mm(centres[centres[:, 2].argsort()])


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_the_mouses_organs_have_a_mouses_sizes_and_places(seed):
    found = organs(seed)
    sizes_mm3 = {
        "heart": (110, 260),
        "lung": (350, 900),
        "liver": (1100, 2300),
        "stomach": (110, 280),
        "kidney": (250, 500),
    }
    for tissue, (least, most) in sizes_mm3.items():
        assert least < len(found[tissue]) * 0.3**3 < most, tissue
    centre = {tissue: points.mean(axis=0) for tissue, points in found.items()}
    assert centre["heart"][2] > centre["liver"][2] > centre["stomach"][2] > centre["kidney"][2]
    assert centre["lung"][2] > centre["liver"][2] + 5
    assert centre["stomach"][0] > centre["liver"][0] + 3  # on the left
    assert centre["heart"][1] < centre["lung"][1]  # ventral
    assert centre["kidney"][1] > centre["muscle"][1]  # dorsal


def test_a_seed_varies_the_mouse_and_the_sources_do_not():
    assert abs(len(organs(0)["liver"]) - len(organs(1)["liver"])) > 100
    one = make_specimen(MOUSE, 3)
    other = make_specimen(MOUSE.changed(sources=[{"organ": "liver"}, {"depth_mm": 8}]), 3)
    assert np.array_equal(one.body.skin.values, other.body.skin.values)
    assert np.array_equal(one.markers_mm, other.markers_mm)
    in_liver, deep = (np.array([source.centre_mm]) for source in other.sources)
    assert label_volume(other.body, 0.4).sample(in_liver, order=0) == LABELS["liver"]
    labels = label_volume(other.body, 0.2)
    air_mm = labels.position_mm(np.argwhere(labels.values == 0))
    assert np.linalg.norm(air_mm - deep, axis=1).min() == pytest.approx(8, abs=0.25)


def test_organs_stray_and_the_bones_stay():
    usual, strayed = organs(0), organs(0, organ_stray_mm=3)
    assert np.array_equal(usual["bone"], strayed["bone"])
    assert 0.7 < np.linalg.norm(strayed["stomach"].mean(0) - usual["stomach"].mean(0)) < 3.3
    assert len(strayed["kidney"]) == pytest.approx(len(usual["kidney"]), rel=0.3)


def test_the_ct_shows_fat_gas_and_its_own_holders_but_no_tumour():
    held = load_phantom("probe-mouse").changed(holders={"bed": "ct", "rods": "camera"}, markers=0)
    specimen = make_specimen(held, 1)
    ct, tissues = ct_volume(specimen, 0.3), tissue_volume(specimen.body, 0.3)
    values = {name: ct.values[tissues.values == n] for n, name in enumerate(TISSUES, 1)}
    assert len(values["tumour"]) * 0.3**3 == pytest.approx(70, rel=0.1)
    medians = [np.median(values[name]) for name in ("tumour", "muscle", "fat")]
    assert medians == pytest.approx([40, 40, -110], abs=15)
    assert np.median(values["gas"]) < -500
    outside = ~ndimage.binary_dilation(tissues.values > 0, iterations=2)
    holders_mm = ct.position_mm(np.argwhere(outside & (ct.values > -400)))
    assert len(holders_mm) > 1000 and holders_mm[:, 1].max() < -7  # under the belly alone


@pytest.mark.parametrize("seed", [0, 1])
def test_motion_has_its_size_keeps_volume_and_spares_the_bones(seed):
    specimen = make_specimen(MOUSE.changed(sources=[], sag_mm=2), seed)
    soft, bone = (organs(seed)[tissue][::20] for tissue in ("muscle", "bone"))
    body = np.concatenate(list(organs(seed).values()))[::20]
    moved = specimen.seen_at(body)
    assert np.percentile(np.linalg.norm(moved - body, axis=1), 95) == pytest.approx(2, rel=0.05)
    assert np.abs(specimen.motion.origins(moved) - body).max() < 0.1
    assert np.abs((moved - body).mean(axis=0)).max() < 0.05

    def stretches(points):
        steps = np.eye(3) / 2
        slopes = [specimen.seen_at(points + h) - specimen.seen_at(points - h) for h in steps]
        return np.linalg.svd(np.stack(slopes, axis=-1), compute_uv=False)

    assert np.std(stretches(body).prod(axis=1)) < 0.025
    assert np.std(stretches(bone)) < np.std(stretches(soft))


def test_another_visit_remounts_the_same_animal():
    first, later = (make_specimen(CYLINDER.changed(sources=[{}], visit=n), 4) for n in (0, 1))
    assert first.sources == later.sources
    assert not np.allclose(first.to_stage.matrix, later.to_stage.matrix, atol=0.01)


def test_the_ct_shows_markers_on_the_skin_and_only_the_beads_that_it_should():
    hidden = {"centre_mm": [-4, 4, 8], "radii_mm": [1, 2, 3], "in_ct": False}
    specimen = make_specimen(CYLINDER.changed(sources=[{"centre_mm": [-5, -4, 11]}, hidden]), 0)
    ct = ct_volume(specimen, 0.2)
    assert bright_centres_mm(ct, 3000) == pytest.approx(specimen.markers_mm, abs=0.04)
    assert np.hypot(*specimen.markers_mm[:, :2].T) == pytest.approx(10.5, abs=0.02)
    bead_hidden_and_air = ct.sample(np.array([(-5, -4, 11), (-4, 4, 8), (12, 12, 0)]))
    assert bead_hidden_and_air == pytest.approx([450, 40, -1000], abs=75)


@pytest.mark.parametrize(
    ("source", "cause"),
    [({"centre_mm": [9.5, 0, 10]}, "not wholly under the skin"), ({"depth_mm": 12}, "no room")],
)
def test_a_source_that_does_not_fit_is_refused(source, cause):
    with pytest.raises(InputError, match=cause):
        make_specimen(CYLINDER.changed(sources=[source]), 0)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("sources: [{centre_mm: [0, 0, 0], depth_mm: 3}]", "leaves no choice"),
        ("optics: {muscle: [0.02, 1, 0.02, 1]}", "optics lacks bone"),
        ("based_on: cylinder-a\nuptake_per_mm: {kidney: 1.0e-5}", "has no kidney"),
        ("sorces: []", "sources"),
        ("based_on: living-mose", "living-mouse"),
        ("based_on: living-mouse\nuptake_per_mm: {tumour: 1.0e-4}", "has no tumour"),
        ("based_on: cylinder-a\nsoft_tissues: true", "for a mouse"),
    ],
)
def test_a_faulty_subject_file_is_refused(tmp_path, text, cause):
    (tmp_path / "subject.yaml").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_phantom(tmp_path / "subject.yaml")
