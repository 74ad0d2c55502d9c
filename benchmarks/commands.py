"""Time every command and the Python function behind it, whole and by stage, with peak memory."""

import argparse
import json
import shutil
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.measure import (
    FMTCT,
    YARDSTICK_HELP,
    measure,
    own_seconds,
    print_table,
    yardstick_seconds,
)
from benchmarks.scans import FOLDER, PHOTONS, SIMULATOR, SIZES, Size, calibration_file, scan_of

Jobs = dict[str, list[object]]
"""Each job's arguments to fmtct, in the order in which they must run."""

PYTHON_CALL = (sys.executable, "-m", "benchmarks.python_call")
NEEDS = {"replay": "run", "figure": "run", "rerun-abal": "run", "solve": "export"}
STAGED = ("run", "rerun-abal", "run-scbo")  # their last argument is a result folder
EXPORT_EDGE_MM = 2  # the dense matrix of a finer mesh takes gigabytes


def jobs_without_a_scan(folder: Path, scratch: Path) -> Jobs:
    return {
        "help": ["--help"],
        "calibrate": ["calibrate", calibration_file(folder), "-o", scratch / "scanner.yaml"],
        "acquire": ["acquire", "short", "--scanner", "simulated", "-o", scratch / "acquired"],
        "demo": ["demo", "-o", scratch / "demo"],
    }


def jobs_on(scan: Path, size: Size | None, scratch: Path) -> Jobs:
    """`size` is None for a scan that the benchmarks did not make."""
    mesh = ["--edge-mm", size.edge_mm] if size and size.edge_mm else []
    jobs: Jobs = {
        "info": ["info", scan],
        "check": ["check", scan],
        "run": ["run", scan, *mesh, "-o", scratch / "result"],
        "replay": ["replay", scratch / "result"],
        "figure": ["figure", scratch / "result", "-o", scratch / "slices.png"],
        "rerun-abal": ["run", scan, *mesh, "--method", "abal", "-o", scratch / "result"],
        "run-scbo": ["run", scan, *mesh, "--method", "scbo", "-o", scratch / "scbo"],
        "batch": ["batch", scan, *mesh, "-o", scratch / "study"],
        "validate": ["validate", scan, *mesh, "-o", scratch / "validation"],
        "export": ["export", scan, "--edge-mm", EXPORT_EDGE_MM, "-o", scratch / "problem.npz"],
        "solve": ["solve", scratch / "problem.npz", "-o", scratch / "solution"],
    }
    if not size:
        return jobs
    bare = scratch / "bare"
    shutil.copytree(scan, bare, ignore=shutil.ignore_patterns("*.yaml", "truth.*"))
    ct = next(filter(Path.is_file, scan.glob("ct/**/*")))
    setup = ["--protocol", scan / "protocol.yaml", "--scanner", scan / SIMULATOR]
    effort = ["--photons", PHOTONS, "--ct-voxel-mm", size.voxel_mm]
    return jobs | {
        "init": ["init", bare],
        "segment": ["segment", ct, "-o", scratch / "segmented"],
        "simulate": ["simulate", *setup, *effort, "-o", scratch / "simulated"],
    }


def each_job(jobs_in: Callable[[Path], Jobs], options: argparse.Namespace) -> Iterator[tuple]:
    """Each wanted job's name and arguments. A pass starts empty, so only a rerun finds a cache."""
    only = options.only.split(",") if options.only else []
    for _ in range(options.repeats):
        with TemporaryDirectory() as scratch:
            for name, arguments in jobs_in(Path(scratch)).items():
                if not only or name in (*only, *map(NEEDS.get, only)):
                    yield name, arguments


def time_jobs(title: str, jobs_in: Callable[[Path], Jobs], options: argparse.Namespace) -> None:
    """Print the medians, whole and by stage."""
    costs, stages, calls_s = defaultdict(list), defaultdict(list), defaultdict(list)
    for name, arguments in each_job(jobs_in, options):
        costs[name].append(measure(*FMTCT, *arguments))
        if name in STAGED:
            record = json.loads((arguments[-1] / "result.json").read_bytes())
            stages[name].append(record["stage_seconds"])
    if not costs:
        return
    columns = {
        "wall s": [median(cost.wall_s for cost in each) for each in costs.values()],
        "CPU s": [median(cost.cpu_s for cost in each) for each in costs.values()],
        "peak GB": [max(cost.peak_gb for cost in each) for each in costs.values()],
    }
    if options.python:
        for name, arguments in each_job(jobs_in, options):
            calls_s[name].append(own_seconds(*PYTHON_CALL, *arguments))
        columns["Python call s"] = [median(each) for each in calls_s.values()]
    if options.yardstick:
        unit_s = yardstick_seconds(options.yardstick, options.repeats)
        columns[f"× yardstick ({unit_s:.2f} s)"] = [s / unit_s for s in columns["wall s"]]
    print_table([title, *columns], zip(costs, *columns.values(), strict=True))
    if stages:
        names = list(next(iter(stages.values()))[0])
        rows = (
            [job, *(median(run.get(name, 0.0) for run in runs) for name in names)]
            for job, runs in stages.items()
        )
        print_table([f"{title}, s by stage", *names], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    scans = f"{', '.join(SIZES)}, a scan folder, or `none` for the commands that take no scan"
    parser.add_argument("scans", nargs="*", default=["none", "small", "usual"], help=scans)
    parser.add_argument("--only", help="some of the rows, as run,rerun-abal")
    parser.add_argument("--python", action="store_true", help="also time each call without imports")
    parser.add_argument("--yardstick", metavar="COMMAND", help=YARDSTICK_HELP)
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--folder", type=Path, default=FOLDER, help="keeps the simulated scans")
    options = parser.parse_args()
    for name in options.scans:
        if name == "none":
            time_jobs("no scan", partial(jobs_without_a_scan, options.folder), options)
            continue
        size = SIZES.get(name)
        scan = scan_of(size, options.folder) if size else Path(name)
        time_jobs(Path(name).name, partial(jobs_on, scan, size), options)


if __name__ == "__main__":
    main()
