from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from fmtct.core.errors import InputError
from fmtct.core.volume import Volume
from fmtct.registration.geometry.camera import UncalibratedCamera
from fmtct.registration.geometry.transforms import Rigid, rotation_about
from fmtct.registration.pose.inputs import Click
from tests.registration.scenes import CLICK_NOISE_PX, anatomy_of, scene_of

BUSIEST = (5, 3, 2, 0)  # the mouse's views with the most clicks


@pytest.fixture
def mouse():
    return scene_of()


def warnings_of(registration):
    return {check.name for check in registration.checks if check.status == "warn"}


def chi_square(registration, truth):
    step = registration.ct_to_stage.step_to(truth, registration.pivot_mm)
    return step @ np.linalg.solve(registration.covariance, step)


def with_angles(scene, change):
    """`change` gives a view's stated angle from its index and its true one."""
    views = [
        replace(v, position=replace(v.position, angle_deg=change(v.index, v.position.angle_deg)))
        for v in scene.views
    ]
    return replace(scene, views=views)


def shifted(pose, *shift_mm):
    return pose.nudged(np.r_[0, 0, 0, shift_mm], np.zeros(3))


def test_markers_sharpen_the_pose_from_clicks(mouse):
    clicked, sharpened = mouse.unlit.register(), mouse.register()
    assert mouse.error_mm(clicked) < 0.15
    assert mouse.error_mm(sharpened) < 0.03
    assert sharpened.evidence == ("clicks", "markers", "silhouettes")
    assert not warnings_of(clicked) | warnings_of(sharpened)
    residuals = [landmark.residual_px for landmark in sharpened.landmarks if landmark.clicked]
    assert len(residuals) == len(mouse.clicks)
    assert np.sqrt(np.mean(np.square(residuals) / 2)) == pytest.approx(CLICK_NOISE_PX, rel=0.4)


def test_the_covariance_covers_the_scatter_of_repeated_clicks(mouse):
    rng, by_index = np.random.default_rng(5), {view.index: view.position for view in mouse.views}

    def noisy(click):
        to_scanner = by_index[click.view].stage_to_scanner @ mouse.truth
        pixel = mouse.camera.project(to_scanner.apply(points[click.name]))
        return Click(click.name, click.view, *rng.normal(pixel, 1.0))

    misses = []
    for _ in range(20):
        points = {name: rng.normal(point, 0.1) for name, point in mouse.ct_points.items()}
        scene = replace(mouse.unlit, clicks=list(map(noisy, mouse.clicks)))
        misses.append(chi_square(scene.register(), mouse.truth))
    assert 2 < np.mean(misses) < 7  # 6 if exact


def test_one_view_is_enough(mouse):
    registration = replace(mouse, views=[mouse.views[BUSIEST[0]]]).register()
    assert mouse.error_mm(registration) < 0.3
    # The distance from the camera moves nothing in the CT frame, so it has no covariance.
    step = registration.ct_to_stage.step_to(mouse.truth, registration.pivot_mm)
    assert step @ np.linalg.pinv(registration.covariance, 1e-9) @ step < 15.1  # 99%


@pytest.mark.parametrize("lit", [True, False])
def test_wrong_clicks_are_rejected(mouse, lit):
    clicks = list(mouse.clicks)
    clicks[3] = replace(clicks[3], u=clicks[3].u + 5)
    clicks[11] = replace(clicks[11], v=clicks[11].v - 40)
    registration = replace(mouse if lit else mouse.unlit, clicks=clicks).register()
    assert np.flatnonzero([mark.rejected for mark in registration.landmarks]).tolist() == [3, 11]
    assert mouse.error_mm(registration) < 0.15
    assert warnings_of(registration) == {"landmarks"}


def test_a_wrong_click_among_four_is_refused(mouse):
    view = mouse.unlit.views[BUSIEST[0]]
    first, *others = [click for click in mouse.clicks if click.view == view.index][:4]
    clicks = [replace(first, u=first.u + 30), *others]
    with pytest.raises(InputError, match="too few to tell which"):
        replace(mouse.unlit, views=[view], clicks=clicks).register()


def test_landmarks_that_cannot_serve_are_refused(mouse):
    on_a_line = {
        name: np.array([0, 0, number]) + [0.1, 0, 0] * np.cos([number])
        for number, name in enumerate(mouse.ct_points)
    }
    scaled = {name: 10 * point for name, point in mouse.ct_points.items()}
    for changes, cause in [
        ({"clicks": mouse.clicks[:3]}, "too few"),
        ({"clicks": [click for click in mouse.clicks if click.name in ("F1", "F2")]}, "too few"),
        ({"ct_points": on_a_line}, "collinear"),
        ({"ct_points": scaled}, "do not lie on its skin"),
        ({"clicks": [replace(c, u=4 * c.u) for c in mouse.clicks]}, "outside the frames"),
        ({"clicks": [Click("nose", 0, 5, 5)]}, "'nose'"),
        ({"clicks": []}, "nothing fixes the pose"),
    ]:
        with pytest.raises(InputError, match=cause):
            replace(mouse.unlit, **changes).register()


def test_markers_are_matched_without_landmark_files(mouse):
    assert mouse.error_mm(mouse.unclicked.register()) < 0.03
    assert mouse.error_mm(mouse.unclicked.glowing.register()) < 0.03
    assert mouse.error_mm(mouse.unclicked.with_whites(np.negative).register()) < 0.03
    assert mouse.error_mm(replace(mouse.unlit, ct_points={}).register()) < 0.15


@pytest.mark.parametrize("level", [np.nan, 0])
def test_tape_across_the_subject_does_no_harm(mouse, level):
    band = np.arange(256)[:, None] // 20 == 6
    taped = mouse.with_whites(lambda white: np.where(band, level, white))
    assert mouse.error_mm(taped.register()) < 0.03


def test_the_outline_alone_places_a_mouse_in_any_pose():
    bare = scene_of(markers=0)
    skin, clutter = bare.anatomy.skin_distance, bare.anatomy.clutter
    # Swapping x and z and reversing y is a half turn, which lays the CT's long axis along its x.
    turn = Rigid("ct", "ct", rotation_about(np.array([1, 0, 1]) * np.pi / np.sqrt(2)), np.zeros(3))
    origin = np.sort(turn.apply(skin.bounds_mm), 0)[0]
    skin, clutter = (
        Volume(volume.values.T[:, ::-1].copy(), volume.spacing_mm[::-1], origin)
        for volume in (skin, clutter)
    )
    anatomy = replace(bare.anatomy, skin_distance=skin, clutter=clutter)
    turned = replace(bare, anatomy=anatomy, truth=bare.truth @ turn)
    registration = turned.register()
    assert registration.evidence == ("silhouettes",)
    assert turned.error_mm(registration) < 0.1


def test_a_bare_cylinder_is_ambiguous_unless_its_pose_is_given():
    cylinder = scene_of("cylinder-a", markers=0, views=3)
    with pytest.raises(InputError, match="ambiguous"):
        cylinder.register()
    assert cylinder.error_mm(cylinder.register(cylinder.truth)) == 0


@pytest.mark.parametrize(("count", "turned"), [(1, False), (2, False), (4, True)])
def test_an_uncalibrated_camera_shows_the_body_where_it_is(mouse, count, turned):
    camera = UncalibratedCamera(0.225, (256, 256))
    scene = replace(mouse, camera=camera, views=[mouse.views[index] for index in BUSIEST[:count]])
    if turned:
        clicks = [replace(click, u=click.v, v=255 - click.u) for click in mouse.clicks]
        scene = replace(scene.with_whites(np.rot90), clicks=clicks)
    registration, points = scene.register(), mouse.anatomy.markers_mm
    assert not registration.calibrated
    for view in scene.views:
        u, v = mouse.camera.project((view.position.stage_to_scanner @ mouse.truth).apply(points)).T
        to_scanner = registration.ct_to_scanner(view.position)
        predicted = registration.camera.project(to_scanner.apply(points))
        assert predicted == pytest.approx(np.c_[v, 255 - u] if turned else np.c_[u, v], abs=0.5)


def test_an_uncalibrated_camera_needs_no_landmarks(mouse):
    scene = replace(mouse.unclicked, camera=UncalibratedCamera(0.225, (256, 256)))
    registration = scene.register()
    assert registration.motion_mm == 0
    assert registration.camera.pixel_mm == pytest.approx(mouse.camera.pixel_mm, rel=0.005)
    assert registration.ct_to_stage.rotation == pytest.approx(mouse.truth.rotation, abs=0.005)


def test_a_given_pose_is_kept_unless_the_subject_moved(mouse):
    near = shifted(mouse.truth, 0.03, 0, 0.03)
    kept = mouse.register(near)
    assert kept.ct_to_stage is near
    assert not warnings_of(kept)
    moved = mouse.unclicked.register(shifted(mouse.truth, 0, 0.3, 0.4))
    assert mouse.error_mm(moved) < 0.03
    assert moved.motion_mm == pytest.approx(0.5, abs=0.05)
    with pytest.raises(InputError, match="ct_to_stage is not this scan's"):
        mouse.register(shifted(mouse.truth, 6, 0, 0))


def test_a_pose_that_is_given_is_checked_against_the_glow_too(mouse):
    slid = mouse.unclicked.glowing.register(shifted(mouse.truth, 0, 0, 2))
    assert mouse.error_mm(slid) < 0.05
    assert "motion" in warnings_of(slid)
    unseen = mouse.unclicked.unlit.register(mouse.truth)
    assert {check.status for check in unseen.checks} == {"not checked"}


def test_views_that_share_a_position_are_one(mouse):
    twins = [replace(view, index=view.index + 6, white=None) for view in mouse.views]
    registration = replace(mouse, views=[*twins, *mouse.views]).register()
    assert registration.ct_to_stage.matrix == pytest.approx(mouse.register().ct_to_stage.matrix)


def test_an_outline_of_something_else_does_not_overrule_clicks(mouse):
    rows, columns = np.indices((256, 256))
    cage = 5000.0 * (np.abs(columns - 128) < 45 + 12 * np.sin(rows / 5))
    registration = mouse.with_whites(lambda white: cage).register()
    assert registration.evidence == ("clicks",)
    assert mouse.error_mm(registration) < 0.15


def corrections_of(registration):
    return {correction.name: correction for correction in registration.corrections}


def test_a_camera_that_is_off_is_corrected_and_not_taken_for_motion(mouse):
    matrix = mouse.camera.matrix * [1.02, 1.02, 1]
    matrix[0, 2] += 1
    registration = replace(mouse, camera=replace(mouse.camera, matrix=matrix)).register()
    found = corrections_of(registration)
    assert found["camera focal length"].value == pytest.approx(-1.96, abs=0.1)
    assert abs(found["camera axis"].value) == pytest.approx(mouse.camera.pixel_mm, abs=0.03)
    assert registration.motion_mm == 0
    assert mouse.error_mm(registration) < 0.03


def test_an_angle_that_is_off_is_corrected_and_one_far_off_is_named(mouse):
    registration = with_angles(mouse, lambda index, angle: angle + 1.5 * (index == 2)).register()
    assert corrections_of(registration)["angle of view 2"].value == pytest.approx(-1.5, abs=0.3)
    assert (registration.motion_mm, registration.stray_views) == (0, ())
    astray = with_angles(mouse, lambda index, angle: angle + 100 * (index == 2)).register()
    assert astray.stray_views == (2,)
    assert mouse.error_mm(astray) < 0.05


@pytest.mark.parametrize("axis", [0, 1])
def test_half_a_millimetre_between_views_shows(mouse, axis):
    shift = np.eye(2)[axis] * 0.5 / mouse.camera.pixel_mm
    later = mouse.with_whites(lambda white: ndimage.shift(white, shift, order=1, mode="nearest"))
    # Every second view: half a turn of them would be the same as a moved axis and subject.
    views = [(mouse, later)[index % 2].views[index] for index in range(6)]
    assert 0.3 < replace(mouse.unclicked, views=views).register().motion_mm < 1.2


def reversed_rotation(scene):
    return with_angles(scene, lambda _, angle: -angle)


def mirrored_frames(scene):
    clicks = [replace(click, u=255 - click.u) for click in scene.clicks]
    return replace(scene.with_whites(np.fliplr), clicks=clicks)


def wrong_ct(scene):
    return replace(scene, anatomy=anatomy_of("mouse", 3, len(scene.anatomy.markers_mm)))


MISTAKES = [
    (reversed_rotation, "rotation is reversed"),
    (mirrored_frames, "are mirrored"),
    (wrong_ct, "wrong CT"),
]
SLOW = {"marks": pytest.mark.slow}


@pytest.mark.parametrize(("mistake", "cause"), MISTAKES)
@pytest.mark.parametrize(
    "kind", ["clicks", "given", pytest.param("markers", **SLOW), pytest.param("outline", **SLOW)]
)
def test_a_contradiction_fails_with_its_cause(mouse, mistake, cause, kind):
    scene = {"clicks": mouse, "outline": scene_of(markers=0)}.get(kind, mouse.unclicked)
    with pytest.raises(InputError, match=cause):
        mistake(scene).register(mouse.truth if kind == "given" else None)


def test_the_remedy_for_mirrored_frames_works(mouse):
    mended = replace(mirrored_frames(mouse), camera=replace(mouse.camera, flip="horizontal"))
    assert mouse.error_mm(mended.register()) < 0.03


def test_a_pixel_size_that_forgets_the_binning_is_named(mouse):
    camera = UncalibratedCamera(0.11, (256, 256))
    with pytest.raises(InputError, match="pixel_mm is wrong"):
        replace(mouse.unlit, camera=camera, views=mouse.views[:2]).register()
