"""Run the scans of ROOT/scans with defaults, and judge them against ROOT/truth/NAME.yaml.

    python benchmarks/accuracy.py cases/holdout 'bead-*'

It prints a line for each scan, then each measure's median, range and mean. A measure that is true
or false has the share that holds as its mean. benchmarks/cases.py makes the scans.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import yaml

from fmtct.core.errors import InputError
from fmtct.core.volume import Volume
from fmtct.io.volumes.files import read_volume
from fmtct.pipeline.results.amounts import CHI2_95
from fmtct.pipeline.results.evidence import FreshResult
from fmtct.pipeline.results.stored import Result
from fmtct.pipeline.run import run
from fmtct.pipeline.validate.scores import Answer
from fmtct.reconstruction.metrics import match_sources, overlap

REGION_MM = 3.5
Measures = Iterator[tuple[str, float]]


def judge(scan: Path) -> list[tuple[str, float]]:
    folder = scan.parents[1] / "truth"
    truth = yaml.safe_load((folder / f"{scan.name}.yaml").read_text())
    with TemporaryDirectory() as scratch:
        try:
            result = run(scan, Path(scratch) / "result")
        except InputError as error:
            print(error)
            return [("refused", True)]
    measures = [("refused", False), *of_sources(result, truth), *of_organs(result, truth)]
    if truth.get("map"):
        measures += of_regions(result, truth, read_volume(folder / truth["map"]))
    return measures


def of_sources(result: Result, truth: dict) -> Measures:
    true_sources = [source for source in truth["sources"] if source["yield_mm2"]]
    matches = match_sources(
        [np.array(source["centre_mm"]) for source in true_sources],
        [source.centre_mm for source in result.sources],
    )
    yield "has a false source", len(result.sources) > sum(map(bool, matches))
    for true, match in zip(true_sources, matches, strict=True):
        yield "source found", bool(match)
        if match:
            found = result.sources[match.source]
            miss_mm = found.centre_mm - true["centre_mm"]
            yield "LE, mm", match.error_mm
            yield "centre held", miss_mm @ np.linalg.solve(found.covariance_mm2, miss_mm) <= CHI2_95
            yield "longest semi-axis, mm", found.reach_mm
            others_mm = np.reshape([s["centre_mm"] for s in true_sources if s is not true], (-1, 3))
            shape = np.array(true["centre_mm"]), np.array(true["radii_mm"]), others_mm
            yield "Dice", overlap(Answer.of(result).yield_at, *shape).dice
            true_radius_mm = np.cbrt(np.prod(true["radii_mm"]))
            yield from against("radius", found.radius_mm, found.radius_interval_mm, true_radius_mm)
            yield from against(
                "source", found.yield_mm2, found.yield_interval_mm2, true["yield_mm2"]
            )


def of_organs(result: Result, truth: dict) -> Measures:
    for organ in result.organs:
        if true_mm2 := truth.get("organ_yield_mm2", {}).get(organ.name):
            yield from against(organ.name, organ.yield_mm2, organ.yield_interval_mm2, true_mm2)


def of_regions(result: FreshResult, truth: dict, true_map: Volume) -> Measures:
    """A sphere round each tumour, as a user would draw it, whether or not it was found."""
    for source in truth["sources"]:

        def sphere(points_mm, centre_mm=source["centre_mm"]):
            return np.linalg.norm(points_mm - centre_mm, axis=-1) < REGION_MM

        box, points_mm = true_map.patch(np.array(source["centre_mm"]), REGION_MM)
        true_mm2 = true_map.values[box][sphere(points_mm)].sum() * true_map.voxel_mm3
        found = result.reconstruction.measure(sphere)
        yield from against("region", found.value, found.interval, true_mm2)


def against(name: str, value: float | None, interval: tuple | None, true: float) -> Measures:
    if value and interval:
        yield f"{name} / true", value / true
        yield f"{name} held", interval[0] <= true <= interval[1]
        yield f"{name} upper bound / value", interval[1] / value


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("root", type=Path)
    parser.add_argument("pattern", nargs="?", default="*")
    parser.add_argument("--jobs", type=int, default=2)
    arguments = parser.parse_args()
    scans, table = sorted((arguments.root / "scans").glob(arguments.pattern)), defaultdict(list)
    with ProcessPoolExecutor(arguments.jobs) as pool:
        for scan, measures in zip(scans, pool.map(judge, scans), strict=True):
            print(scan.name, "; ".join(f"{key} {value:.3g}" for key, value in measures), flush=True)
            for key, value in measures:
                table[key].append(float(value))
    for key, values in table.items():
        low, middle, high = np.percentile(values, [0, 50, 100])
        spread = f"{low:.3g} to {high:.3g}, mean {np.mean(values):.3g} of {len(values)}"
        print(f"{key}: median {middle:.3g}, {spread}")


if __name__ == "__main__":
    main()
