"""From light on the skin to sources. The light is Monte Carlo's, not the model's own."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from fmtct.core.errors import InputError
from fmtct.reconstruction.inputs import Settings, Signal
from fmtct.reconstruction.light_model import model_light
from fmtct.reconstruction.optics.fit import fit_optics
from fmtct.reconstruction.reconstruct import reconstruct
from fmtct.reconstruction.uptake.blob_search import BlobSearch
from fmtct.reconstruction.uptake.blobs import SHARES, Blob, sample_points
from fmtct.reconstruction.uptake.emission_fit import EmissionFit
from tests.reconstruction.shapes import TracedBall, grid_of, optics

MUA, MUSP = 0.02, 1.0
TOO_HIGH = (1.3 * MUA, 1.3 * MUSP)
SOURCE = ([2.3, -2.6, 1.4], 0.002)


@pytest.fixture(scope="module")
def subject():
    return TracedBall(8, MUA, MUSP)


@pytest.fixture(scope="module")
def light(subject):
    return fitted(subject, subject.views([SOURCE]), TOO_HIGH)


@pytest.fixture(scope="module")
def result(subject, light):
    return reconstruct(*light, grid_of(subject.body), Settings())


def fitted(subject, views, table=(MUA, MUSP), **settings):
    model = model_light(subject.body, optics(*table), views, Settings(**settings))
    return model, fit_optics(model.coarse, model.fine, model.excitation)


def solved(subject, views, table=(MUA, MUSP), **settings):
    light = fitted(subject, views, table, **settings)
    return reconstruct(*light, grid_of(subject.body), Settings(**settings))


def miss_mm(source, centre_mm=SOURCE[0]):
    return np.linalg.norm(source.centre_mm - centre_mm)


def test_the_rate_of_decay_is_measured(result):
    product = result.optics.mua_excitation * result.optics.musp_excitation
    assert np.sqrt(product / (MUA * MUSP)) == pytest.approx(1, abs=0.1)


def test_a_source_is_found_in_real_units_within_its_error_bars(result):
    (source,) = result.sources
    offset_mm = source.centre_mm - SOURCE[0]
    assert miss_mm(source) < 0.2
    assert offset_mm @ np.linalg.solve(source.covariance_mm2, offset_mm) < 7.81
    assert source.amount == pytest.approx(SOURCE[1], rel=0.15)
    assert source.amount_interval[0] < SOURCE[1] < source.amount_interval[1]


def test_the_map_the_mesh_and_the_organs_hold_the_same_dye(result):
    yields, (source,) = result.yield_map, result.sources
    total = yields.values.sum() * yields.voxel_mm3
    assert result.organs["muscle"].value == pytest.approx(total, rel=1e-3)
    assert result.nodal_yield @ result.mesh.node_volumes_mm3 == pytest.approx(total, rel=0.01)
    ball = result.measure(lambda points: np.linalg.norm(points - source.centre_mm, axis=-1) < 3)
    assert ball.value == pytest.approx(source.amount, rel=0.01)
    assert ball.volume_mm3 == pytest.approx(36 * np.pi, rel=0.02)
    assert ball.measured and ball.interval[0] < SOURCE[1] < ball.interval[1]


def test_a_solver_finds_the_source_without_any_of_auto(subject, light, monkeypatch):
    for step in ("start", "refine"):
        monkeypatch.delattr(BlobSearch, step)
    result = reconstruct(*light, grid_of(subject.body), Settings(method="abal"))
    (source,), yields = result.sources, result.yield_map
    assert miss_mm(source) < 0.3
    assert yields.values.sum() * yields.voxel_mm3 == pytest.approx(SOURCE[1], rel=0.2)
    assert yields.sample(-np.array([SOURCE[0]])) > 0  # the map goes on outside the source


def test_results_are_carried_back_to_the_ct(subject, light, result):
    move_mm = np.array([0.5, -0.25, 0.75])
    grid = replace(
        grid_of(subject.body), to_seen=lambda at: at + move_mm, to_ct=lambda at: at - move_mm
    )
    carried = reconstruct(*light, grid, Settings())
    assert carried.sources[0].centre_mm == pytest.approx(result.sources[0].centre_mm - move_mm)
    yields = carried.yield_map
    bright = yields.position_mm(np.argwhere(yields.values > yields.values.max() / 2))
    assert bright.mean(axis=0) == pytest.approx(carried.sources[0].centre_mm, abs=0.05)


def test_the_factored_matrix_is_the_dense_one(light):
    problem = EmissionFit(*light, 0).run(BlobSearch(light[0])).problem
    matrix, whitening, rng = problem.light.matrix, problem.whitening, np.random.default_rng(0)
    dense, volumes_mm3 = matrix.dense(), problem.light.mesh.node_volumes_mm3
    yields, weights = rng.random((len(volumes_mm3), 2)), rng.random(len(dense))
    few, rows = sparse.csr_array(yields * (yields > 0.9)), rng.random((whitening.rows, 2))
    whitened, operator = whitening(dense * volumes_mm3), matrix.operator(whitening, volumes_mm3)
    for fast, slow in [
        (matrix.signals(few), dense @ few),
        (matrix.correlate(weights), weights @ dense),
        (matrix.column_norms(weights), np.linalg.norm(dense * weights[:, None], axis=0)),
        (operator.matmat(yields), whitened @ yields),
        (operator.rmatmat(rows), whitened.T @ rows),
    ]:
        assert np.linalg.norm(fast - slow) < 1e-2 * np.linalg.norm(slow)


def test_two_sources_are_two(subject):
    other = ([-2.0, 1.5, -2.5], 0.001)
    first, second = solved(subject, subject.views([SOURCE, other])).sources
    assert miss_mm(first) < 0.25
    assert miss_mm(second, other[0]) < 0.3


def test_a_leaking_filter_is_no_source(subject):
    result = solved(subject, subject.views(leak=1e-4))
    assert result.sources == []
    assert result.filter_leak == pytest.approx(1e-4, rel=0.1)


def test_even_dye_is_measured_and_is_no_source(subject):
    result = solved(subject, subject.views(even_per_mm=1e-5))
    whole = result.organs["muscle"]
    true_mm2 = 1e-5 * whole.volume_mm3
    assert result.sources == []
    assert whole.value == pytest.approx(true_mm2, rel=0.15)
    assert whole.measured and whole.interval[0] < true_mm2 < whole.interval[1]


def test_a_source_is_found_in_four_times_its_amount_of_even_dye(subject):
    centre_mm = [3.5, -4.0, 1.4]
    result = solved(subject, subject.views([(centre_mm, 0.005)], even_per_mm=1e-5))
    (source,) = result.sources
    assert miss_mm(source, centre_mm) < 0.5
    assert source.amount == pytest.approx(0.005, rel=0.25)
    assert source.surrounding_per_mm == pytest.approx(1e-5, rel=0.5)


def test_a_region_holds_a_faint_source_that_the_search_leaves_to_the_texture(subject, monkeypatch):
    monkeypatch.setattr("fmtct.reconstruction.uptake.blob_search.SOURCE_PENALTY", 1e9)
    centre_mm = np.array([3.0, -3.4, 1.2])
    result = solved(subject, subject.views([(centre_mm, 0.004)], even_per_mm=1e-5))
    assert result.sources == []

    def measured(middle_mm, own_level=True):
        return result.measure(lambda at: np.linalg.norm(at - middle_mm, axis=-1) < 2.5, own_level)

    full, empty = measured(centre_mm), measured(-centre_mm)
    even_mm2 = 1e-5 * full.volume_mm3
    assert full.value == pytest.approx(0.004 + even_mm2, rel=0.3)
    assert measured(centre_mm, own_level=False).value < 0.7 * (0.004 + even_mm2)
    assert empty.interval[0] < even_mm2 < empty.interval[1] < full.interval[0]


def test_dye_that_cannot_be_told_from_none_has_an_upper_bound_and_gives_no_ratio(result):
    far = result.measure(lambda points: np.linalg.norm(points + SOURCE[0], axis=-1) < 2)
    assert not far.measured and far.interval[0] == 0
    assert result.sources[0].surrounding_per_mm == 0


def test_a_table_that_is_far_off_widens_the_intervals(subject):
    result = solved(subject, subject.views([SOURCE]), (0.6, 0.3))
    low, high = result.sources[0].amount_interval
    assert result.decay_factor < 0.5
    assert low < SOURCE[1] < high


def test_smooth_errors_over_the_skin_widen_the_intervals(subject, result):
    def mottled(view):
        gains, signal = np.exp(0.4 * np.sin(view.projection.points_mm[:, 2] / 2)), view.fluorescence
        return replace(view, fluorescence=Signal(signal.values * gains, signal.variance))

    found = solved(subject, list(map(mottled, subject.views([SOURCE])))).sources[0]
    low, high = found.amount_interval
    usual_low, usual_high = result.sources[0].amount_interval
    assert high / low > 1.5 * usual_high / usual_low
    assert low < SOURCE[1] < high


def test_a_source_in_the_dark_is_neither_reported_nor_summed(subject, light, monkeypatch):
    monkeypatch.setattr("fmtct.reconstruction.reconstruct.LEAST_ILLUMINATION", 100)
    result = reconstruct(*light, grid_of(subject.body), Settings())
    assert (result.sources, result.unlit_sources) == ([], 1)
    assert result.organs["muscle"].value < 0.05 * SOURCE[1]


def test_a_laser_that_is_off_is_found_from_its_light(subject):
    off_mm = np.array([2.4, -3.1])

    def misdescribed(view):
        axes = np.linalg.svd(view.beam.direction[None])[2][1:]
        origin_mm = view.beam.origin_mm - off_mm @ axes
        return replace(
            view, beam=replace(view.beam, origin_mm=origin_mm, laser=0, offset_axes=axes)
        )

    _, fit = fitted(subject, list(map(misdescribed, subject.views([SOURCE]))))
    assert fit.offsets_mm[0] == pytest.approx(off_mm, abs=0.2)


def test_one_view_without_excitation_is_relative_and_unsure(subject, result):
    facing = max(subject.views([SOURCE]), key=lambda view: view.projection.camera_mm @ SOURCE[0])
    poor = solved(subject, [replace(facing, excitation=None)])
    (source,), (sure,) = poor.sources, result.sources
    assert not poor.absolute
    assert not source.size_resolved
    assert miss_mm(source) < 0.9
    widest, narrow = (np.linalg.eigvalsh(each.covariance_mm2)[-1] for each in (source, sure))
    assert widest > 4 * narrow


def test_frames_without_light_give_no_source_and_no_scale(subject):
    def darkened(view):
        black = Signal(*np.zeros((2, len(view.projection.normals))))
        return replace(view, fluorescence=black, excitation=black)

    result = solved(subject, list(map(darkened, subject.views()[:2])))
    assert result.sources == []
    assert not result.absolute


def test_monte_carlo_mends_diffusion_in_a_weakly_scattering_body():
    subject, centre_mm = TracedBall(8, 0.05, 0.35), [3.5, -2.6, 1.4]
    views = subject.views([(centre_mm, 0.002)])
    mended, plain = (
        miss_mm(solved(subject, views, (0.05, 0.35), light=kind).sources[0], centre_mm)
        for kind in ("transport", "diffusion")
    )
    assert mended < min(0.25, plain / 2)


def test_the_cameras_scale_changes_nothing(subject, result):
    def scaled(signal):
        return Signal(signal.values * 1e-7, signal.variance * 1e-14)

    views = [
        replace(view, fluorescence=scaled(view.fluorescence), excitation=scaled(view.excitation))
        for view in subject.views([SOURCE])
    ]
    (source,) = solved(subject, views, TOO_HIGH).sources
    assert source.centre_mm == pytest.approx(result.sources[0].centre_mm, abs=0.005)
    assert source.amount == pytest.approx(result.sources[0].amount, rel=0.005)


def test_frames_without_a_usable_pixel_and_too_fine_a_mesh_are_refused(subject):
    view = subject.views()[0]
    masked = Signal(view.fluorescence.values * np.nan, view.fluorescence.variance)
    with pytest.raises(InputError, match="masked or saturated"):
        solved(subject, [replace(view, fluorescence=masked)])
    with pytest.raises(InputError, match="limit is 200,000"):
        solved(subject, [view], edge_mm=0.15)


def test_a_blobs_points_have_the_moments_of_its_ellipsoid():
    blob = Blob(1, np.array([1, 2, 3, np.log(2), 0.3, -0.1, 0.2, 0, 0.1]))
    offsets_mm = sample_points(blob.geometry[None])[0] - blob.centre_mm
    moments_mm2 = offsets_mm.T * SHARES @ offsets_mm
    assert moments_mm2 == pytest.approx(blob.stretch_mm @ blob.stretch_mm / 5)
    assert np.linalg.det(blob.stretch_mm) == pytest.approx(2**3)
