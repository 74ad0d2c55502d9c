"""From a scan to a result, in one call."""

from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from threadpoolctl import threadpool_limits

from fmtct.core.errors import InputError, naming
from fmtct.core.problems import suggest
from fmtct.io.scan.folder import load_scan
from fmtct.pipeline.report.write import write_report
from fmtct.pipeline.results.build import build_result, plan_measurements
from fmtct.pipeline.results.destination import claiming
from fmtct.pipeline.results.evidence import FreshResult
from fmtct.pipeline.results.folder import CACHE, publishing
from fmtct.pipeline.results.quality import check_quality
from fmtct.pipeline.results.write import file_writers, write_record
from fmtct.pipeline.stages.cache import Cache, Progress
from fmtct.pipeline.stages.prepare import prepare
from fmtct.pipeline.stages.provenance import Job, describe_job, versions
from fmtct.pipeline.stages.uptake import find_uptake
from fmtct.reconstruction.inputs import Settings
from fmtct.reconstruction.solvers import find_solver
from fmtct.reconstruction.solvers.dictionary import backend

THREADS = 4
LONGEST_EDGE_MM = 5.0  # a mouse is only four of these across
DEFAULTS = Settings()


def run(
    scan: Path | str,
    out: Path | str,
    settings: Settings = DEFAULTS,
    *,
    atlas: Path | str | None = None,
    mesh: Path | str | None = None,
    cache_from: Path | str | None = None,
    progress: Progress | None = None,
) -> FreshResult:
    """Reconstruct a scan, given by its folder or its scan.yaml, and write the result folder `out`.

    atlas       a labelled mouse, in place of the built-in prior for the organs.
    mesh        a tetrahedral mesh in the CT frame, in place of the one that is made from the CT.
    cache_from  another result folder, whose stages are used like those in `out`, where they hold.
    progress    is called with each stage's name, and whether the stage came from a cache.

    Bad input, and data that contradict their manifest, raise `InputError` and leave `out` alone.
    """
    check_settings(settings)
    job, out = describe_job(load_scan(scan), settings, atlas, mesh), Path(out)
    caches = [Path(folder) / CACHE for folder in (out, cache_from) if folder]
    cache = Cache(caches, versions(), progress)
    # BLAS's own threads would spin against ours, and let the number of cores sway the rounding.
    with (
        claiming(out, job.scan, job.hashes),
        threadpool_limits(1, "blas"),
        ThreadPoolExecutor(THREADS) as pool,
    ):
        with naming(job.scan.path):
            result = _compute(job, out, cache, pool)
        with publishing(out) as draft:
            with cache.timing("report"):
                _write(draft, result, cache, pool)
            result = replace(result, stage_seconds=cache.seconds)
            write_record(draft, result)
    return result


def check_settings(settings: Settings) -> None:
    """Refuse settings that no scan could be run with."""
    if settings.method != "auto":
        find_solver(settings.method)
    for name, choices in ("light", ("transport", "diffusion")), ("device", ("cpu", "cuda")):
        if (value := getattr(settings, name)) not in choices:
            raise InputError(f"there is no {name} {value!r:.40}", suggest(str(value), choices))
    backend(settings.device)
    if settings.edge_mm is not None and not 0 < settings.edge_mm <= LONGEST_EDGE_MM:
        cause = f"a mesh edge of {settings.edge_mm:g} mm cannot be used"
        raise InputError(cause, f"Give one above 0, and {LONGEST_EDGE_MM:g} at most")
    if settings.seed < 0 or not 0 <= settings.added_noise <= 1:
        cause = "the seed or the added noise is out of range"
        raise InputError(cause, "Give a seed from 0 up, and noise from 0 to 1")


def _compute(job: Job, out: Path, cache: Cache, pool: Executor) -> FreshResult:
    plan = plan_measurements(job.scan)
    prepared = prepare(job, cache, pool, picture=Path(f"{out.resolve()}-anatomy.png"))
    prepared, reconstruction = find_uptake(job, prepared, cache)
    checks = check_quality(job.scan, prepared, reconstruction)
    result = build_result(job, out, plan, prepared, reconstruction, checks)
    return replace(result, stage_seconds=dict(cache.seconds))


def _write(folder: Path, result: FreshResult, cache: Cache, pool: Executor) -> None:
    writes = [pool.submit(writer) for writer in file_writers(folder, result)]
    writes.append(pool.submit(cache.save, folder / CACHE))
    try:
        write_report(result, folder)
    finally:
        pool.shutdown()
    for write in writes:
        write.result()
