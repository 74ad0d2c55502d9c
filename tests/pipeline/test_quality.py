from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from fmtct.core.errors import InputError
from fmtct.pipeline.results.quality import (
    bleaching_check,
    coverage_check,
    fit_check,
    lit_region_check,
    saturation_check,
    signal_check,
)
from fmtct.pipeline.stages.agreement import views_at_odds
from fmtct.reconstruction.inputs import Body, Projection, SkinView
from fmtct.reconstruction.outputs import ChannelFit, Source
from fmtct.registration.pose.outputs import Check
from fmtct.registration.pose.posture import Posture

EXPLAINED = Check("light model", "ok", "")
VIEWS, READINGS = 10, 2000


def channel(signal_to_noise=100.0, model_error=0.05):
    rng, predicted = np.random.default_rng(0), np.full(READINGS, signal_to_noise)
    measured = predicted * np.exp(model_error * rng.standard_normal(READINGS))
    measured += rng.standard_normal(READINGS)
    view = np.arange(READINGS) * VIEWS // READINGS
    return ChannelFit(view, np.zeros((READINGS, 3)), measured, predicted, np.ones(READINGS))


def fits(**fluorescence):
    return {"fluorescence": channel(**fluorescence), "excitation": channel()}


def reconstruction(gains, **fluorescence):
    return SimpleNamespace(view_gains=np.array(gains, float), **fits(**fluorescence))


def test_saturation_names_the_views():
    assert saturation_check({0: 0.0, 1: 0.0002}).status == "ok"
    check = saturation_check({0: 0.0, 4: 0.03, 7: 0.01})
    assert check.status == "warn"
    assert "3.0% of the skin is saturated in views 4, 7" in check.message


def test_noise_alone_is_too_little_signal_and_its_fit_is_not_checked():
    noise = {"fluorescence": channel(0.0)}
    assert signal_check(fits()).status == "ok"
    assert "Only 0 fluorescence readings" in signal_check(noise).message
    assert "the yield is relative" in signal_check(noise, excitation_taken=True).message
    assert fit_check(noise, pose_confirmed=True).status == "not checked"


def test_a_model_that_does_not_explain_the_frames_publishes_nothing():
    assert fit_check(fits(), pose_confirmed=True).status == "ok"
    assert fit_check(fits(model_error=0.35), pose_confirmed=True).status == "warn"
    with pytest.raises(InputError, match="whether the pose is wrong"):
        fit_check(fits(model_error=0.35), pose_confirmed=False)
    with pytest.raises(InputError, match="room light"):
        fit_check(fits(model_error=0.8), pose_confirmed=True)
    with pytest.raises(InputError, match="laser's direction"):
        fit_check(fits() | {"excitation": channel(model_error=0.8)}, pose_confirmed=True)


def test_a_model_with_the_right_shape_is_refused_only_if_it_is_far_too_dim():
    def too_dim(factor):
        sound = channel()
        return {"fluorescence": replace(sound, predicted=sound.predicted / factor)}

    assert fit_check(too_dim(1.5), pose_confirmed=True).status == "warn"
    with pytest.raises(InputError, match="off the fluorescence"):
        fit_check(too_dim(1000), pose_confirmed=True)


def test_a_view_is_at_odds_by_its_brightness_or_its_shape_and_the_worst_comes_first():
    sound = [1.3, 1.2, 1.4, 1.25, 1.35, np.nan, 1.3, 1.2, 1.4, 1.3]
    assert views_at_odds(reconstruction(sound)) == {}
    wrong = reconstruction([0.65, 13, *sound[2:]])
    wrong.excitation.measured[wrong.excitation.view == 7] *= np.geomspace(1, 10, READINGS // VIEWS)
    assert list(views_at_odds(wrong).items()) == [
        (1, "its fluorescence is 10.0 times what the others predict"),
        (7, "its excitation frame does not look as the others predict"),
        (0, "its fluorescence is 50% of what the others predict"),
    ]


def test_gains_that_all_scatter_widely_blame_no_view():
    assert views_at_odds(reconstruction(np.geomspace(0.6, 1.7, VIEWS))) == {}


def test_a_full_turn_is_full_coverage():
    def seen_from(angles_deg):
        cameras_mm = 200 * np.exp(1j * np.radians(angles_deg))
        sights = [Projection(np.zeros((1, 3)), None, [at.real, at.imag, 0]) for at in cameras_mm]
        return coverage_check([SkinView(sight, None, None, None) for sight in sights])

    assert seen_from(range(0, 360, 30)).message == "The subject was seen from 12 positions."
    assert seen_from([350, 0, 10]).status == "warn"


def test_bleaching_is_told_from_scatter_and_from_a_brighter_side():
    steps = np.arange(12)
    times, angles_deg = 1.8e9 + 20.0 * steps, 30.0 * steps
    scatter = 0.03 * np.random.default_rng(0).standard_normal((50, 12))
    for gains in np.exp(scatter + 0.25 * np.sin(np.radians(angles_deg))):
        assert bleaching_check(times, angles_deg, gains, EXPLAINED).status == "ok"
        fading = bleaching_check(times, angles_deg, gains * 0.97**steps, EXPLAINED)
        assert "fell by" in fading.message
    assert "rose by 40%" in bleaching_check(-times, 0 * steps, 0.97**steps, EXPLAINED).message


def test_bleaching_is_not_claimed_from_a_misfit_or_from_few_views():
    steps, misfit = np.arange(12), Check("light model", "warn", "")
    assert bleaching_check(steps, 30 * steps, 0.9**steps, misfit).status == "not checked"
    few = np.where(steps < 3, 0.5**steps, np.nan)
    assert bleaching_check(steps, 30 * steps, few, EXPLAINED).status == "not checked"


@pytest.mark.parametrize(
    ("centre_mm", "unlit", "message"),
    [
        ((0, 0, 0), 0, "No source"),
        ((9, 0, 0), 0, "No source"),
        ((0, 0, 0), 1, "is not counted"),
        ((0, 0, -14), 0, "part ends"),
    ],
)
def test_a_source_in_the_dark_or_at_a_cut_is_pointed_out(centre_mm, unlit, message):
    bounds_mm = np.outer([-1, 1], [10.5, 10.5, 15])
    rod = Body(lambda points: np.hypot(points[..., 0], points[..., 1]) - 10, None, bounds_mm)
    found = SimpleNamespace(unlit_sources=unlit, sources=[Source(np.array(centre_mm), 4.0, 1.0)])
    assert message in lit_region_check(found, rod, Posture()).message
