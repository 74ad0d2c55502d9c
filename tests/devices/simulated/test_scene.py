"""The absolute scale of the light, against conservation, diffusion theory and plain counting."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from fmtct.configs.phantoms import Phantom, load_phantom
from fmtct.core.loader import load_yaml
from fmtct.devices.correction.frames import correct_views
from fmtct.devices.simulated.flaws import WALL_ALBEDO
from fmtct.devices.simulated.optics import optical_body
from fmtct.devices.simulated.radiance import Skin
from fmtct.devices.simulated.scene import Scene
from fmtct.devices.simulated.shapes import coordinates, ellipsoid, on_rulers, rulers_of
from fmtct.devices.simulated.specimen import make_specimen
from fmtct.devices.simulated.truth import Truth
from fmtct.io.scan.folder import load_scan
from fmtct.io.scan.scanner_file import LaserSettings
from fmtct.io.volumes.files import read_volume
from fmtct.reconstruction.forward.monte_carlo import Photons, isotropic_directions, transport
from fmtct.registration.geometry.camera import Camera
from fmtct.registration.geometry.transforms import Rigid, StagePosition

FAR_MM, PIXEL_MM = 2000.0, 0.4
MATRIX = [[FAR_MM / PIXEL_MM, 0, 47.5], [0, FAR_MM / PIXEL_MM, 47.5], [0, 0, 1]]
CAMERA = Camera.looking_at(MATRIX, [], (FAR_MM, 0, 0), (0, 0, 0), (0, 0, 1), (96, 96))
LASER = LaserSettings(position_mm=(-100, 0, 0), direction=(1, 0, 0), power_mw=1, wavelength_nm=680)
LASER_PHOTONS_PER_S = 3.423e15
FRONT = StagePosition(0)


def block(mua, musp, radius_mm=8, height_mm=16, **keys):
    """A uniform cylinder, with its middle at the scanner's origin."""
    cylinder, optics = {"radius_mm": radius_mm, "height_mm": height_mm}, {"muscle": [mua, musp] * 2}
    phantom = Phantom(cylinder=cylinder, optics=optics, **{"markers": 0} | keys)
    return make_specimen(phantom, seed=0, askew=False)


def scene_of(specimen, effort):
    return Scene(specimen, specimen.phantom.optics, CAMERA, effort, WALL_ALBEDO)


def test_a_glowing_ball_sends_its_light_evenly_to_all_sides():
    source = {"centre_mm": [0, 0, 8], "yield_mm2": 0, "glow_photons_per_s": 1e9}
    specimen = block(0.001, 0.2, sources=[source])
    axes = rulers_of(specimen.body.skin)
    ball = on_rulers(ellipsoid(coordinates(axes), (0, 0, 8), (8, 8, 8)), axes)
    specimen = replace(specimen, body=replace(specimen.body, skin=ball))
    image = Scene(specimen, {"muscle": (1e-6, 0.7) * 2}, CAMERA, 0.3, WALL_ALBEDO).glow(FRONT)
    assert image.sum() * PIXEL_MM**2 == pytest.approx(1e9 / (4 * np.pi), rel=0.02)


def test_a_source_gives_its_yield_times_the_fluence_that_diffusion_predicts():
    mua, musp, depth_mm = 0.01, 1.0, 6.0
    source = {"centre_mm": [0, 0, depth_mm], "yield_mm2": 0.003, "glow_photons_per_s": 1.0}
    scene = scene_of(block(mua, musp, radius_mm=17, height_mm=24, sources=[source]), 0.3)
    from_below = LASER.model_copy(update={"position_mm": (0, 0, -50), "direction": (0, 0, 1)})
    _, emission, _ = scene.lit(FRONT, from_below)
    fluence = emission.sum() / scene.glow(FRONT).sum() / 0.003 / LASER_PHOTONS_PER_S

    diffusion_mm = 1 / (3 * musp)
    robin_factor = 2.76  # for n = 1.37
    real, image = depth_mm - 1 / musp, depth_mm + 1 / musp + 4 * robin_factor * diffusion_mm
    decay_per_mm = np.sqrt(mua / diffusion_mm)
    dipole = np.exp(-decay_per_mm * real) / real - np.exp(-decay_per_mm * image) / image
    assert fluence == pytest.approx(0.976 * dipole / (4 * np.pi * diffusion_mm), rel=0.06)


def test_background_dye_gives_the_lasers_light_times_yield_and_path_length():
    """Absorbing a little more takes from the laser's light what an equal yield would give back."""
    mua, step = 0.02, 0.01
    dyed = scene_of(block(mua, 1, background_yield_per_mm=1e-5), 0.5)
    excitation, emission, _ = dyed.lit(FRONT, LASER)
    less, more = (
        scene_of(block(mua + change, 1), 0.5).lit(FRONT, LASER)[0].sum() for change in (-step, step)
    )
    path_mm = np.log(less / more) / (2 * step)
    assert emission.sum() / excitation.sum() == pytest.approx(1e-5 * path_mm, rel=0.1)


def test_an_organ_holds_its_uptake():
    phantom = load_phantom("cylinder-a").changed(uptake_per_mm={"liver": 1e-5})
    body = optical_body(make_specimen(phantom, 0), phantom.optics)
    liver_mm3 = 4 / 3 * np.pi * np.prod(phantom.cylinder.inclusions[0].radii_mm)
    total_mm2 = body.yield_per_mm.sum() * body.emission.voxel_mm**3
    assert total_mm2 == pytest.approx(1e-5 * liver_mm3, rel=0.02)


def test_radiance_leans_as_the_photons_themselves_do():
    specimen, count = block(0.02, 0.5, radius_mm=14, height_mm=12), 400_000
    body = optical_body(specimen, specimen.phantom.optics)
    directions = isotropic_directions(count, np.random.default_rng(0))
    launched = Photons(np.tile([0, 0, 9.0], (count, 1)), directions, np.ones(count))
    exits = transport(body.emission.with_fewer_steps(), launched).exits
    radii = np.hypot(*exits.positions_mm[:, :2].T)
    in_ring = (exits.positions_mm[:, 2] > 11.9) & (np.abs(radii - 5) < 1)
    outward_speed = np.sum(exits.directions[:, :2] * exits.positions_mm[:, :2], axis=1) / radii

    # Equal shares of the flux through a ring 4 to 6 mm out, by place and heading.
    rng = np.random.default_rng(1)
    place = np.sqrt(rng.uniform(4**2, 6**2, 20_000)) * np.exp(2j * np.pi * rng.random(20_000))
    heading = np.sqrt(rng.random(20_000)) * np.exp(2j * np.pi * rng.random(20_000))
    points = np.column_stack([place.real, place.imag, np.full(20_000, 12)])
    rays = np.column_stack([heading.real, heading.imag, np.sqrt(1 - np.abs(heading) ** 2)])
    skin = Skin(body.skin, 1.37, roughness=0)
    sight = skin.sight(points, np.tile([0, 0, 1.0], (20_000, 1)), rays)
    radiance = skin.radiance(skin.exits(exits), sight)
    flux = radiance * np.pi * np.pi * (6**2 - 4**2) / 20_000

    edges = [-1, -0.3, 0.3, 1]
    counted = np.histogram(outward_speed[in_ring], edges, weights=exits.weights[in_ring])[0]
    assert counted[2] > 1.2 * counted[0]
    modelled = np.histogram((heading / place * np.abs(place)).real, edges, weights=flux)[0]
    assert modelled == pytest.approx(counted, rel=0.05)


def test_a_marker_shadows_the_skin_and_the_laser():
    specimen = block(0.02, 1)

    def lit(*markers_mm):
        marked = replace(specimen, markers_mm=np.reshape(markers_mm, (-1, 3)))
        return scene_of(marked, 0.02).lit(FRONT, LASER)[0]

    clear, in_front, behind = lit(), lit([8.5, 0.2, 8.2]), lit([-8.5, 0, 8.0])
    assert in_front[47, 48] == 0 < clear[47, 48]
    assert in_front[40, 48] == clear[40, 48]
    assert not behind.any()


def test_a_moved_body_takes_its_markers_its_skin_and_its_dye_along():
    source = {"centre_mm": [6.8, 0, 14], "radii_mm": 0.5, "yield_mm2": 0, "glow_photons_per_s": 1}
    specimen = block(0.05, 1, height_mm=28, sources=[source], markers=12, sag_mm=3)
    body = optical_body(specimen, specimen.phantom.optics)
    markers_mm = specimen.seen_at(specimen.markers_mm)
    assert np.abs(specimen.body.skin.sample(markers_mm) - 0.5).max() > 0.5
    assert body.skin.sample(markers_mm) == pytest.approx(0.5, abs=0.15)

    seen_mm = specimen.to_stage.apply(specimen.seen_at(np.array([source["centre_mm"]])))[0]
    image = scene_of(specimen, 0.1).glow(FRONT)
    row, column = ndimage.center_of_mass(image * (image > 0.7 * image.max()))
    assert (column, row) == pytest.approx(CAMERA.project(seen_mm).tolist(), abs=0.7)
    assert np.hypot(column - 47.5, row - 47.5) > 1


def test_rods_hide_the_skin_only_if_they_stand_before_the_camera():
    bare, in_ct, held = (
        scene_of(block(0.02, 1, holders=holders), 0.02)
        for holders in ({}, {"rods": "ct"}, {"rods": "camera"})
    )
    assert np.array_equal(bare.white(FRONT), in_ct.white(FRONT))
    lit, shaded = (scene.lit(FRONT, LASER)[0][48] > 0 for scene in (bare, held))
    assert 1 < (lit.sum() - shaded.sum()) * PIXEL_MM < 4.4  # one or two rods, 2 mm thick


def test_pigment_darkens_its_share_of_the_skin():
    pale, patchy = (
        scene_of(block(0.02, 1, 16, 36, pigmented_share=share), 0.02) for share in (0, 0.4)
    )
    dark = (patchy.white(FRONT) < 0.4 * pale.white(FRONT))[10:-10, 15:-15]
    assert dark.mean() == pytest.approx(0.4, abs=0.15)
    front = LASER.model_copy(update={"position_mm": (100, 0, 0), "direction": (-1, 0, 0)})
    lamp = front.model_copy(update={"diameter_mm": 50})
    ratio = np.divide(*(scene.lit(FRONT, lamp)[0][10:-10, 15:-15] for scene in (patchy, pale)))
    assert ratio[dark].mean() < 0.6 * ratio[~dark].mean()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "views"), [("cylinder-a-single", (0, 1, 3, 5)), ("cylinder-b-single", (0, 3))]
)
def test_the_born_ratio_matches_a_reference_scan_from_another_simulator(
    reference_data, name, views
):
    truth = load_yaml(reference_data / "truth" / f"{name}.yaml", Truth)
    scan = load_scan(reference_data / "scans" / name)
    labels, lens = read_volume(truth.labels, labels=True), scan.scanner.camera
    phantom = load_phantom(name.removesuffix("-single")).changed(markers=0, skin_roughness=1)
    specimen = make_specimen(phantom, 0)
    organs = [
        (tissue, labels.holding(np.where(labels.values == number, -0.3, 0.3)))
        for number, tissue in truth.tissues.items()
        if tissue in truth.optics and tissue != "muscle"
    ]
    pose = Rigid.from_matrix("ct", "stage", truth.ct_to_stage)
    specimen = replace(specimen, body=replace(specimen.body, organs=organs), to_stage=pose)
    camera = Camera.looking_at(
        lens.matrix, lens.distortion, lens.position_mm, lens.look_at_mm, lens.up, (256, 256)
    )
    scene, corrected = Scene(specimen, truth.optics, camera, 3, WALL_ALBEDO), correct_views(scan)
    for index in views:
        view, theirs = scan.views[index], corrected[index]
        position = StagePosition(view.angle_deg, view.lift_mm)
        excitation, emission, _ = scene.lit(position, scan.scanner.laser)
        ratio = np.nansum(theirs.fluorescence.signal) / np.nansum(theirs.excitation.signal)
        expected = ratio - truth.filter_leak
        assert emission.sum() / excitation.sum() == pytest.approx(expected, rel=0.08)
