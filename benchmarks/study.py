"""A simulated study with a known answer: two groups of three mice, each scanned three times.

    python benchmarks/study.py FOLDER

The targeted group's tumours are given twice the controls' uptake. Each animal has its own anatomy,
strays from its group, and is mounted anew for each scan, so the true ratio for these six is read
from their true maps. Scans that are there already are kept. The index is FOLDER/results/index.html.
"""

import sys
import time
from datetime import UTC, datetime, timedelta
from itertools import product
from pathlib import Path

import numpy as np
import yaml

from fmtct.configs.phantoms import load_phantom
from fmtct.devices.acquisition.protocol import load_protocol
from fmtct.devices.simulated.scanner import simulated_scanner
from fmtct.devices.simulated.simulate import simulate
from fmtct.io.volumes.files import read_volume
from fmtct.pipeline.batch.courses import courses_of
from fmtct.pipeline.batch.run import Batch
from fmtct.pipeline.batch.timeline import timeline_of

GROUPS = {"control": 0.7, "targeted": 1.4}  # the tumour's uptake, over that of `probe-mouse`
# For each hour after the injection: the same for the tumour, and for all other tissue.
KINETICS = {1: (0.7, 1.0), 6: (1.2, 0.7), 24: (0.9, 0.4)}
ANIMALS, FIRST_SEED, ANIMAL_SPREAD = 3, 300, 0.1
INJECTED = datetime(2026, 3, 2, 9, tzinfo=UTC)
REGION_RADIUS_MM = 3.0  # about the lump, as a user would place it on the CT


def make_scan(folder: Path, group: str, number: int, hours: int) -> None:
    probe, seed = load_phantom("probe-mouse"), FIRST_SEED + number
    tumour, rest = KINETICS[hours] * np.random.default_rng(seed).lognormal(0, ANIMAL_SPREAD, 2)
    uptake = {tissue: float(rest * level) for tissue, level in probe.uptake_per_mm.items()}
    uptake["tumour"] = float(GROUPS[group] * tumour * probe.uptake_per_mm["tumour"])
    truth = simulate(
        probe.changed(uptake_per_mm=uptake, visit=hours),
        folder,
        protocol=load_protocol("default").model_copy(update={"dye": "Cy5.5"}),
        scanner=simulated_scanner(flawed=True, pixels=128),
        seed=seed,
        photons=0.4,
    )
    centre_mm = yaml.safe_load(truth.read_text())["sources"][0]["centre_mm"]
    subject = {"id": f"m{number}", "group": group, "weight_g": 22, "dose_pmol": 2000}
    manifest = yaml.safe_load((folder / "scan.yaml").read_text()) | {
        "subject": subject | {"injected_at": INJECTED.isoformat()},
        "acquired_at": (INJECTED + timedelta(hours=hours)).isoformat(),
        "regions": {"tumour": {"centre_mm": centre_mm, "radius_mm": REGION_RADIUS_MM}},
    }
    (folder / "scan.yaml").write_text(yaml.safe_dump(manifest, sort_keys=False))


def true_yield_per_mm(scan: Path) -> float:
    """The true map's mean over the region's part of the body."""
    truth = yaml.safe_load((scan / "truth.yaml").read_text())
    yields, centre_mm = read_volume(scan / truth["map"]), np.array(truth["sources"][0]["centre_mm"])
    box, points_mm = yields.patch(centre_mm, REGION_RADIUS_MM)
    within = yields.values[box][np.linalg.norm(points_mm - centre_mm, axis=-1) < REGION_RADIUS_MM]
    return float(within[within > 0].mean())


def main(root: Path) -> None:
    scans = root / "simulated-study"
    animals = enumerate((group for group in GROUPS for _ in range(ANIMALS)), 1)
    for (number, group), hours in product(animals, KINETICS):
        if not (folder := scans / f"m{number}" / f"{hours:02}h").exists():
            make_scan(folder, group, number, hours)
    start_s = time.perf_counter()
    outcomes = Batch(scans, root / "results", say=print).run()
    print(f"{(time.perf_counter() - start_s) / len(outcomes):.1f} s for each scan")
    for hours in KINETICS:
        truths = [true_yield_per_mm(scan) for scan in sorted(scans.glob(f"m*/{hours:02}h"))]
        control, targeted = np.log(truths).reshape(len(GROUPS), ANIMALS).mean(axis=1)
        ratio = np.exp(targeted - control)
        print(f"{hours} h: in the tumour's region, the true ratio is {ratio:.2f}")
    for course in courses_of(timeline_of(outcomes)):
        ratios = [
            "{:g} h: {:.2f} ({:.2f} to {:.2f})".format(mean.time_point, *mean.ratio)
            for mean in course.means
            if mean.ratio
        ]
        print(f"{course.name:12}", *ratios, sep="  ")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
