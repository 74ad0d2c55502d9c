"""A scan's linear problem, for solvers in other programs."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from fmtct.core.errors import InputError, naming
from fmtct.io.matrices.arrays import ARRAY_SUFFIXES, MAX_VALUES, list_arrays
from fmtct.io.matrices.problem import Problem, write_problem
from fmtct.io.meshes.mesh_file import MeshFile
from fmtct.io.scan.folder import Scan, load_scan
from fmtct.pipeline.run import DEFAULTS, THREADS, check_settings
from fmtct.pipeline.stages.cache import Cache, Progress, digest
from fmtct.pipeline.stages.prepare import FittedLight, fit_light, prepare
from fmtct.pipeline.stages.provenance import describe_job, versions
from fmtct.reconstruction.inputs import Settings
from fmtct.reconstruction.uptake.blob_search import BlobSearch
from fmtct.reconstruction.uptake.emission_fit import EmissionFit
from fmtct.registration.pose.posture import Posture

FORMAT_NAME = "fmtct_format"  # an array whose presence marks a file as an export
SCAN_NAME = "scan_sha256"


def export(
    scan: Path | str,
    out: Path | str,
    settings: Settings = DEFAULTS,
    *,
    atlas: Path | str | None = None,
    mesh: Path | str | None = None,
    progress: Progress | None = None,
) -> Problem:
    """Model a scan's light as `run` does, and write A, Φ and the mesh to `out`, .mat or .npz."""
    check_settings(settings)
    job, out = describe_job(load_scan(scan), settings, atlas, mesh), Path(out)
    _check_destination(out, job.scan.path.parent)
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(THREADS) as pool, naming(job.scan.path):
        cache = Cache([], versions(), progress)
        prepared = prepare(job, cache, pool)
        light = fit_light(job, prepared, cache)
        problem, sources_mm = _problem(light, prepared.registration.posture, settings)
    model, experiment = light.model.fine.shifted(light.optics.shift), light.model.fine.experiment
    readings, to_ct = light.model.fluorescence, prepared.registration.posture.to_ct
    extras = {
        "points": to_ct(experiment.patches.centres_mm)[readings.patch],
        "view": np.array([view.evidence.index for view in prepared.selection.used])[readings.view],
        "node_volumes": model.mesh.node_volumes_mm3,
        "tissue_names": np.array(prepared.optics.tissues),
        "tissue_fractions": model.mesh.tissue_fractions,
        "refined_round": sources_mm,
        SCAN_NAME: scan_digest(job.scan),
        FORMAT_NAME: np.array(1),
    }
    write_problem(out, problem, **extras)
    return problem


def scan_digest(scan: Scan) -> np.ndarray:
    """The 32 bytes by which an export knows its scan, wherever that has moved."""
    contents = sorted(describe_job(scan, DEFAULTS, None, None).inputs.values())
    return np.frombuffer(bytes.fromhex(digest(contents)), np.uint8)


def _problem(
    light: FittedLight, posture: Posture, settings: Settings
) -> tuple[Problem, np.ndarray]:
    """The model as `auto` leaves it, and the sources (k, 3) round which it was refined."""
    readings, mesh = light.model.fluorescence, light.model.fine.mesh
    if len(readings.values) * len(mesh.nodes_mm) > MAX_VALUES:
        cause = f"the matrix would have over {MAX_VALUES:,} values"
        raise InputError(cause, "Use a longer --edge-mm")
    emission = EmissionFit(light.model, light.optics, settings.seed)
    problem = emission.run(BlobSearch(light.model)).problem
    matrix = problem.light.matrix.dense()
    matrix *= mesh.node_volumes_mm3.astype(np.float32)
    noise = 1 / problem.whitening.weights  # the camera's and the model's, with no correlations
    background = np.column_stack([matrix.sum(axis=1), problem.levels.light[:, -1]])
    shape = MeshFile(posture.to_ct(mesh.nodes_mm), mesh.tetrahedra)
    sources_mm = np.reshape([blob.centre_mm for blob in emission.fit.blobs], (-1, 3))
    return Problem(matrix, readings.values, noise, background, shape), posture.to_ct(sources_mm)


def _check_destination(out: Path, scan_folder: Path) -> None:
    if out.suffix.lower() not in ARRAY_SUFFIXES or out.is_dir():
        cause = "the export is one .mat or .npz file"
        raise InputError(cause, "Name one, such as problem.mat", out)
    if out.resolve().is_relative_to(scan_folder.resolve()):
        cause = "the export would go inside the scan, which is never changed"
        raise InputError(cause, "Choose another place", out)
    if out.exists() and FORMAT_NAME not in [array.name for array in list_arrays(out)]:
        cause = "fmtct did not write this, and would overwrite it"
        raise InputError(cause, "Choose another name", out)
