import csv
import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from typer.testing import CliRunner

from fmtct.configs.experiments import load_paper
from fmtct.configs.phantoms import load_phantom
from fmtct.core.errors import InputError
from fmtct.core.volume import Volume
from fmtct.pipeline.cli.main import app
from fmtct.pipeline.validate import compare, paper
from fmtct.pipeline.validate.targets import read_targets
from fmtct.reconstruction.solvers import METHODS

BEAD = np.array([3.0, -4.0, -8.0])  # of `simulated_scan`


def validate(*arguments):
    return CliRunner().invoke(app, ["validate", *map(str, arguments)], catch_exceptions=False)


def rows(out):
    return list(csv.DictReader((out / "validation.csv").read_text(encoding="utf-8").splitlines()))


@pytest.fixture
def runs(monkeypatch):
    """In place of a run: balls of radius 1 at `runs.sources`, and beads at `runs.beads`."""
    state = SimpleNamespace(sources=[BEAD + np.array([0.3, 0, 0])], beads=[BEAD], settings=[])

    def run(scan, out, settings, cache_from):
        state.settings.append(settings)
        if scan.parent.name in ("refused", f"not-by-{settings.light}"):
            raise InputError("the stage turned the other way", "Check it", scan)
        grid = Volume(np.zeros((61, 61, 61)), np.full(3, 0.1), BEAD - 3)
        points = grid.position_mm(np.moveaxis(np.indices(grid.values.shape), 0, -1))
        inside = (np.linalg.norm(points - centre, axis=-1) <= 1 for centre in state.sources)
        balls, nodes = sum(inside, grid.values), np.s_[::5, ::5, ::5]
        mesh = {"nodes_mm": points[nodes].reshape(-1, 3), "yield_per_mm": balls[nodes].ravel()}
        return SimpleNamespace(
            sources=[SimpleNamespace(centre_mm=at, yield_mm2=0.003) for at in state.sources],
            beads=[SimpleNamespace(centre_mm=at, radius_mm=1.0) for at in state.beads],
            yield_map=grid.holding(balls),
            mesh=SimpleNamespace(**mesh),
            stage_seconds={"solver": 0.25},
        )

    monkeypatch.setattr(compare, "run", run)
    monkeypatch.setattr("fmtct.reconstruction.metrics.MAX_GRID_POINTS", 61)
    return state


@pytest.fixture
def recorded(simulated_scan, tmp_path):
    """A scan without a truth file, as a real one is."""
    truth = shutil.ignore_patterns("truth*")
    return shutil.copytree(simulated_scan, tmp_path / "=recorded", ignore=truth)


def test_methods_share_the_fit_of_the_optics(simulated_scan, tmp_path):
    options = "--method", "abal,ivtcg", "--light", "transport", "--edge-mm", 2
    assert validate(simulated_scan, "-o", tmp_path, *options, "--tolerance-mm", 1.5).exit_code == 0
    results = tmp_path / "results" / simulated_scan.name
    for row in rows(tmp_path):
        result = json.loads((results / row["method"] / "result.json").read_text())
        error_mm = np.linalg.norm(result["sources"][0]["centre_mm"] - BEAD)
        assert float(row["le_mm"]) == pytest.approx(error_mm)
    assert [file.parts[-3] for file in results.glob("*/*/light.npz")] == ["abal"]


def test_table_csv_page_and_figures_against_beads(runs, recorded, tmp_path):
    done = validate(recorded, "-o", tmp_path / "out", "--method", "OMP", "--method", "scbo,omp")
    first, second = rows(tmp_path / "out")
    assert (first["method"], second["method"]) == ("omp", "scbo")
    assert (first["scan"], first["against"]) == ("'=recorded", "beads")
    assert float(first["le_mm"]) == pytest.approx(0.3)
    assert float(first["dice"]) == pytest.approx(1 - 0.75 * 0.3 + 0.3**3 / 16, abs=0.05)
    assert "0.300" in done.stdout
    assert [settings.light for settings in runs.settings] == 2 * ["transport", "diffusion"]
    assert float(first["diffusion_le_mm"]) == pytest.approx(0.3)
    assert float(first["location_nmse"]) == pytest.approx(0.3**2 / (BEAD @ BEAD))
    page = (tmp_path / "out/validation.html").read_text(encoding="utf-8")
    assert page.count("image/svg+xml") == 2
    assert (tmp_path / "out/validation-figures/errors.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("sources", "truth", "status", "words"),
    [
        ([(0.3, 0, 0)], True, 0, "All within 0.5 mm"),
        ([(0.6, 0, 0)], False, 1, "0.600 mm off"),
        ([], False, 1, "target 1 was missed"),
        ([(9, 0, 0), (0, 0, 0)], True, 1, "sources found: 2, present: 1"),
        ([(9, 0, 0), (0, 0, 0)], False, 0, "All within"),
    ],
)
def test_tolerance_sets_the_exit_status(
    runs, recorded, simulated_scan, tmp_path, sources, truth, status, words
):
    runs.sources = [BEAD + shift for shift in sources]
    scan = simulated_scan if truth else recorded
    done = validate(scan, "-o", tmp_path / "out", "--method", "abal", "--tolerance", 0.5)
    assert (done.exit_code, words in done.stdout) == (status, True)


def test_truth_written_by_hand_in_a_folder(runs, recorded, tmp_path):
    (tmp_path / "=recorded.yaml").write_text(
        "sources:\n- {centre_mm: [3, -4, -8], yield_mm2: 0.002}\n"
        "- {centre_mm: [0, 0, 0], yield_mm2: 0}\n"
    )
    validate(recorded, "-o", tmp_path / "out", "--truth", tmp_path, "--method", "abal")
    (row,) = rows(tmp_path / "out")
    assert (row["against"], row["dice"]) == ("truth", "")
    assert float(row["yield_ratio"]) == pytest.approx(1.5)


def test_a_blank_passes_only_without_sources(runs, recorded, tmp_path):
    (blank := tmp_path / "blank.yaml").write_text("sources: []")
    arguments = recorded, "-o", tmp_path / "out", "--truth", blank, "--tolerance", 1
    assert validate(*arguments).exit_code == 1
    runs.sources = []
    assert validate(*arguments).exit_code == 0
    assert [row["method"] for row in rows(tmp_path / "out")] == ["auto", "abal", "scbo"]


def test_nothing_to_judge_against_is_no_pass(runs, recorded, tmp_path):
    runs.beads = []
    with pytest.raises(InputError, match="no bead"):
        validate(recorded, "-o", tmp_path / "out")


def test_a_refused_scan_stops_no_other(runs, recorded, tmp_path):
    refused = shutil.copytree(recorded, tmp_path / "refused")
    with pytest.raises(InputError, match="the other way"):
        validate(refused, recorded, "-o", tmp_path / "out", "--method", "abal")
    assert len(rows(tmp_path / "out")) == 1
    assert "the other way" in (tmp_path / "out/validation.html").read_text(encoding="utf-8")


def test_a_scan_that_plain_diffusion_cannot_fit_keeps_its_row(runs, recorded, tmp_path):
    clear = shutil.copytree(recorded, tmp_path / "not-by-diffusion")
    assert validate(clear, "-o", tmp_path / "out", "--method", "abal").exit_code == 0
    (row,) = rows(tmp_path / "out")
    assert (float(row["le_mm"]), row["diffusion_le_mm"]) == (pytest.approx(0.3), "")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "either scans or --paper"),
        (["SCAN", "--method", "fsta"], "'fista'"),
        (["SCAN", "SCAN"], "2 scans are called"),
        (["SCAN", "--truth", "absent.yaml"], "no such truth file"),
        (["SCAN", "--tolerance", "nan"], "cannot be met"),
        (["SCAN", "--solution", "x.mat"], "with its export"),
        (["SCAN", "--photons", "1"], "with --paper"),
        (["--paper", "abal", "--export", "a.mat"], "--export go with scans"),
        (["--paper", "abel"], "'abal'"),
        (["--paper", "abal", "--experiment", "noise25"], "'noise-25'"),
    ],
)
def test_bad_requests_are_refused_before_any_work(runs, simulated_scan, tmp_path, arguments, words):
    arguments = [simulated_scan if word == "SCAN" else word for word in arguments]
    with pytest.raises(InputError, match=words):
        validate(*arguments, "-o", tmp_path)
    assert not runs.settings
    assert not any(tmp_path.iterdir())


def test_someone_elses_table_is_kept(runs, simulated_scan, tmp_path):
    (tmp_path / "validation.csv").write_text("mine")
    with pytest.raises(InputError, match="did not write this"):
        validate(simulated_scan, "-o", tmp_path)


@pytest.mark.parametrize("name", ["abal", "scbo"])
def test_shipped_papers_print_one_figure_for_each_source(name):
    experiments = load_paper(name).experiments
    assert [each.added_noise for each in experiments] == [0, 0, 0.05, 0.1, 0.15, 0.2, 0.25, 0]
    for experiment in experiments:
        sources = experiment.sources or load_phantom(experiment.phantom).sources
        assert set(experiment.printed) <= set(METHODS)
        assert all(len(figures) == len(sources) for figures in experiment.printed.values())


def test_paper_stands_beside_ours_and_its_scan_is_made_once(
    runs, simulated_scan, tmp_path, monkeypatch
):
    made = []
    monkeypatch.setattr(
        paper, "simulate", lambda _, out, **__: made.append(shutil.copytree(simulated_scan, out))
    )
    options = "--experiment", "one-source,noise-25", "--method", "scbo"
    done = validate("--paper", "scbo", *options, "-o", tmp_path)
    assert [row["paper_le_mm"] for row in rows(tmp_path)] == ["0.319", "0.382"]
    assert [settings.added_noise for settings in runs.settings] == [0, 0, 0.25, 0.25]
    assert "like experiments, not the same ones" in done.stdout
    assert len(made) == 1
    assert len(list(tmp_path.glob("validation-figures/noise-*.svg"))) == 2


def test_reference_truth_leaves_out_the_empty_bead(reference_data):
    assert len(read_targets(reference_data / "truth/mouse-2-tumour.yaml")) == 1


@pytest.mark.slow
@pytest.mark.parametrize(("name", "printed_mm"), [("abal", 0.258), ("scbo", 0.319)])
def test_each_method_meets_its_paper_on_a_simulated_cylinder(name, printed_mm, tmp_path):
    arguments = "--experiment", "one-source", "--method", name, "--tolerance", printed_mm
    assert validate("--paper", name, *arguments, "-o", tmp_path).exit_code == 0
