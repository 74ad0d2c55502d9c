"""One answer against its targets."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from fmtct.configs.experiments import Printed
from fmtct.core.volume import Volume
from fmtct.pipeline.results.stored import Result
from fmtct.pipeline.validate.targets import Target
from fmtct.reconstruction.metrics import Overlap, match_sources, node_dice, overlap
from fmtct.reconstruction.solvers import Solver

TILE_REACH_MM, TILE_POINTS = 4.0, 81  # of the slice that is drawn round each target


@dataclass(frozen=True)
class Case:
    """A scan, and the methods to run on it."""

    name: str
    scan: Path
    methods: Sequence[str | Solver]
    targets: list[Target] | None  # None to judge against the CT's beads
    added_noise: float = 0.0
    printed: dict[str, tuple[Printed, ...]] = field(default_factory=dict)


@dataclass(frozen=True)
class Answer:
    """What is judged: the sources, and the yield both on voxels and on the nodes."""

    centres_mm: Sequence[np.ndarray]
    yields_mm2: Sequence[float | None]
    yield_map: Volume
    nodes_mm: np.ndarray
    nodal_yield: np.ndarray

    @classmethod
    def of(cls, result: Result) -> "Answer":
        centres_mm = [source.centre_mm for source in result.sources]
        amounts, mesh = [source.yield_mm2 for source in result.sources], result.mesh
        return cls(centres_mm, amounts, result.yield_map, mesh.nodes_mm, mesh.yield_per_mm)

    def yield_at(self, points_mm: np.ndarray) -> np.ndarray:
        """Unlike `Volume.sample`, zero past the edge."""
        indices = (points_mm - self.yield_map.origin_mm) / self.yield_map.spacing_mm
        return ndimage.map_coordinates(self.yield_map.values, np.moveaxis(indices, -1, 0), order=1)


@dataclass(frozen=True)
class Score:
    """How one target was found. None stands for what is not known."""

    target: Target
    tile: np.ndarray  # the yield in the axial plane through the target, (y, x)
    centre_mm: np.ndarray | None = None  # of the source that was paired with it
    error_mm: float | None = None
    yield_ratio: float | None = None  # reconstructed over true
    overlap: Overlap | None = None
    node_dice: float | None = None


@dataclass(frozen=True)
class Trial:
    """One method on one scan."""

    case: Case
    method: str
    scores: list[Score]
    sources_found: int
    seconds: float | None  # of all that depends on the method, with the light model's refinement
    light: str  # transport, diffusion, or export for a solution from outside
    diffusion: "Trial | None" = None  # the same on the papers' plain diffusion model

    def faults(self, tolerance_mm: float) -> list[str]:
        """A source with no bead is no fault: the CT does not show every body of dye."""
        faults = []
        for number, score in enumerate(self.scores, 1):
            if score.error_mm is None:
                faults.append(f"target {number} was missed")
            elif score.error_mm > tolerance_mm:
                off = f"{score.error_mm:.3f} mm off, past {tolerance_mm:g} mm"
                faults.append(f"target {number} is {off}")
        if self.case.targets is not None and self.sources_found > len(self.scores):
            faults.append(f"sources found: {self.sources_found}, present: {len(self.scores)}")
        return [f"{self.case.name}, {self.method}: {fault}" for fault in faults]


def score_targets(answer: Answer, targets: list[Target]) -> list[Score]:
    """Sources and targets are paired one to one, at any distance."""
    centres_mm, scores = np.reshape([target.centre_mm for target in targets], (-1, 3)), []
    matches = match_sources(centres_mm, answer.centres_mm, within_mm=np.inf)
    across = np.linspace(-TILE_REACH_MM, TILE_REACH_MM, TILE_POINTS)
    plane = np.stack(np.meshgrid(across, across, [0.0]), axis=-1)[:, :, 0]
    for index, (target, match) in enumerate(zip(targets, matches, strict=True)):
        score = Score(target, answer.yield_at(target.centre_mm + plane))
        if match:
            amount, centre_mm = answer.yields_mm2[match.source], answer.centres_mm[match.source]
            ratio = amount / target.yield_mm2 if amount and target.yield_mm2 else None
            score = replace(score, centre_mm=centre_mm, error_mm=match.error_mm, yield_ratio=ratio)
        if target.radii_mm is not None:
            truth = target.centre_mm, target.radii_mm, np.delete(centres_mm, index, axis=0)
            on_nodes = node_dice(answer.nodes_mm, answer.nodal_yield, *truth)
            score = replace(score, overlap=overlap(answer.yield_at, *truth), node_dice=on_nodes)
        scores.append(score)
    return scores
