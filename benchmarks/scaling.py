"""Fail if ten times the views, pixels or voxels costs a run over ten times the time or memory."""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import FMTCT, measure, print_table
from benchmarks.scans import BASE, FOLDER, TENFOLD, scan_of

MAX_RATIO = 10


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=FOLDER, help="keeps the simulated scans")
    folder = parser.parse_args().folder
    costs = {}
    for name, size in ({"nothing": BASE} | TENFOLD).items():
        with TemporaryDirectory() as out:
            costs[name] = measure(*FMTCT, "run", scan_of(size, folder), "-o", out)
    base = costs["nothing"]
    rows = [
        [name, cost.wall_s, cost.peak_gb, cost.wall_s / base.wall_s, cost.peak_gb / base.peak_gb]
        for name, cost in costs.items()
    ]
    print_table(["ten times", "wall s", "peak GB", "× wall", "× memory"], rows)
    return int(any(ratio > MAX_RATIO for row in rows for ratio in row[-2:]))


if __name__ == "__main__":
    sys.exit(main())
