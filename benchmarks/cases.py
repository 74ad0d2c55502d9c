"""Sets of simulated scans with known answers, as ROOT/scans/NAME and ROOT/truth/NAME.yaml.

    python benchmarks/cases.py tune cases/tune            136 mice to develop on
    python benchmarks/cases.py holdout cases/holdout      60 others, on which nothing is tuned
    python benchmarks/cases.py misc cases/misc 'time-*'   other kinds of scan, or some by name

Cases that are there already are kept.
"""

import argparse
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatch
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from fmtct.configs.phantoms import Phantom, load_phantom
from fmtct.devices.acquisition.protocol import ScanProtocol, load_protocol
from fmtct.devices.simulated.scanner import LAMP_MM, simulated_scanner
from fmtct.devices.simulated.simulate import simulate

DOSE = {"weight_g": 22, "dose_pmol": 2000}
# One mouse in four is bare and pale.
SURROUNDINGS: tuple[dict[str, Any], ...] = (
    {},
    {"holders": {"rods": "both"}, "pigmented_share": 0.3},
    {"holders": {"bed": "ct", "nose_cone": "both"}},
    {"holders": {"rods": "camera", "tape": "camera"}},
)
# The probe's yield in each tissue lies between these, in 1/mm, evenly in its logarithm.
UPTAKES = {
    "muscle": (3e-6, 8e-6),
    "skin": (5e-6, 2e-5),
    "gut": (4e-6, 2e-5),
    "heart": (5e-6, 2e-5),
    "lung": (5e-6, 2e-5),
    "stomach": (3e-6, 2e-5),
    "bone": (1e-6, 6e-6),
    "liver": (2e-5, 1.2e-4),
    "kidney": (3e-5, 2e-4),
    "tumour": (8e-5, 2.5e-4),
}


@dataclass(frozen=True)
class Case:
    name: str
    subject: Phantom
    seed: int
    protocol: str = "trunk"
    beam_shifts_mm: tuple[tuple[float, float], ...] = ()
    dye: str = "Cy5.5"
    scanner: dict[str, Any] = field(default_factory=dict)
    photons: float = 1.0

    def make(self, root: Path) -> None:
        keys = load_protocol(self.protocol).model_dump(exclude_unset=True) | {"dye": self.dye}
        if self.beam_shifts_mm:
            keys["views"] = [s | {"beam_shifts_mm": self.beam_shifts_mm} for s in keys["views"]]
        if self.subject.uptake_per_mm:
            keys["subject"] = DOSE
        simulate(
            self.subject,
            root / "scans" / self.name,
            protocol=ScanProtocol.model_validate(keys),
            scanner=simulated_scanner(flawed=True, **self.scanner),
            seed=self.seed,
            photons=self.photons,
            truth=root / "truth" / f"{self.name}.yaml",
        )


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(f"{np.exp(rng.uniform(np.log(low), np.log(high))):.3g}")


def bead_mouse(seed: int, sag_mm: float) -> Phantom:
    rng = np.random.default_rng([seed, 1])
    radius_mm = round(rng.uniform(0.6, 1.5), 2)
    bead = {
        "radii_mm": radius_mm,
        "depth_mm": round(rng.uniform(radius_mm + 1.5, 7.5), 1),
        "yield_mm2": log_uniform(rng, 0.002, 0.01),
    }
    surroundings = SURROUNDINGS[rng.integers(len(SURROUNDINGS))]
    return load_phantom("living-mouse").changed(sources=[bead], sag_mm=sag_mm, **surroundings)


def probe_mouse(seed: int, sag_mm: float, tumour: bool) -> Phantom:
    """Each has a lump. Without `tumour`, it holds what the muscle does."""
    rng = np.random.default_rng([seed, 2])
    uptake = {tissue: log_uniform(rng, *limits) for tissue, limits in UPTAKES.items()}
    if not tumour:
        del uptake["tumour"]
    lump = {"volume_mm3": round(rng.uniform(40, 120)), "depth_mm": round(rng.uniform(3.2, 4.5), 1)}
    surroundings = SURROUNDINGS[rng.integers(len(SURROUNDINGS))]
    return load_phantom("probe-mouse").changed(
        uptake_per_mm=uptake, tumour=lump, sag_mm=sag_mm, **surroundings
    )


def mice(first_seed: int, count: int, prefix: str = "") -> Iterator[Case]:
    """`count` with a bead and as many with a probe. Their sags are spread evenly from 0 to 2 mm."""
    sags_mm = np.random.default_rng(first_seed).permutation(np.linspace(0, 2, count)).round(2)
    for number, sag_mm in enumerate(sags_mm.tolist()):
        seed, name = first_seed + 2 * number, f"{prefix}{number:02}"
        yield Case(f"bead-{name}", bead_mouse(seed, sag_mm), seed)
        yield Case(f"probe-{name}", probe_mouse(seed + 1, sag_mm, number % 2 == 0), seed + 1)


def misc() -> Iterator[Case]:
    bead, probe = load_phantom("living-mouse"), load_phantom("probe-mouse")
    yield Case("time-0", probe.changed(uptake_per_mm={}), 200)
    for visit, (liver, tumour) in enumerate([(1, 1), (0.6, 2), (0.3, 1.4)], 1):
        uptake = dict(probe.uptake_per_mm)
        uptake["liver"] *= liver
        uptake["tumour"] *= tumour
        yield Case(f"time-{visit}", probe.changed(uptake_per_mm=uptake, visit=visit), 200)
    infrared = {"wavelengths_nm": (780, 820)}
    yield Case("icg-bead", bead, 201, dye="ICG", scanner=infrared)
    yield Case("icg-probe", probe, 202, dye="ICG", scanner=infrared)
    yield Case("blank", bead.changed(sources=[]), 203)
    yield Case("raster", bead, 204, "raster")
    shallow = bead.changed(sources=[{"depth_mm": 4, "yield_mm2": 0.006}])
    lamp = {"reflection": True, "beam_mm": LAMP_MM}
    yield Case("epi", shallow, 205, "lamp", scanner=lamp)
    for seed in range(7000, 7010):
        mouse = probe_mouse(seed, 0.5, seed % 2 == 0).changed(holders={})
        yield Case(f"epi-probe-{seed - 7000}", mouse, seed, "lamp", scanner=lamp)
    nine = tuple((across, up) for across in (-3, 0, 3) for up in (-3, 0, 3))
    yield Case("points-1", bead, 206, photons=0.15)
    yield Case("points-9", bead, 206, beam_shifts_mm=nine, photons=0.15)


def main() -> None:
    tune = chain(mice(100, 8, "a-"), mice(1000, 30, "b-"), mice(2000, 30, "c-"))
    sets = {"tune": tune, "holdout": mice(3000, 30), "misc": misc()}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("set", choices=sets)
    parser.add_argument("root", type=Path)
    parser.add_argument("patterns", nargs="*", default=["*"])
    arguments = parser.parse_args()
    for case in sets[arguments.set]:
        wanted = any(fnmatch(case.name, pattern) for pattern in arguments.patterns)
        if wanted and not (arguments.root / "scans" / case.name).exists():
            start_s = time.process_time()
            case.make(arguments.root)
            print(f"{case.name}: {time.process_time() - start_s:.0f} CPU s", flush=True)


if __name__ == "__main__":
    main()
