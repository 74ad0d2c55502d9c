"""From a reconstruction to the result that the user gets."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fmtct.core.volume import Volume
from fmtct.devices.correction.frames import NO_TRANSMISSION
from fmtct.io.scan.folder import Scan
from fmtct.pipeline.results.amounts import FoundSource, JudgedBead
from fmtct.pipeline.results.arrays import Arrays, YieldMesh
from fmtct.pipeline.results.baseline import baseline_check, glow_of, load_baseline
from fmtct.pipeline.results.comparing import transmission_ratio
from fmtct.pipeline.results.evidence import Evidence, FreshResult
from fmtct.pipeline.results.folder import FORMAT
from fmtct.pipeline.results.picomoles import PicomoleScale, picomole_scale
from fmtct.pipeline.results.quantify import Quantifier
from fmtct.pipeline.results.regions import Shape, check_regions, read_regions
from fmtct.pipeline.results.stored import Result, SubjectRecord
from fmtct.pipeline.results.write import plain
from fmtct.pipeline.stages.optics import scan_wavelengths
from fmtct.pipeline.stages.prepare import Prepared
from fmtct.pipeline.stages.provenance import Job, relative_path, versions
from fmtct.reconstruction.metrics import match_sources
from fmtct.reconstruction.outputs import Reconstruction
from fmtct.registration.anatomy.model import Anatomy, Bead
from fmtct.registration.pose.outputs import Check

CT_MARGIN_MM = 1.5  # round the modelled part
# Noise is slow to pack, so all that is darker than lung is stored as air, and the greys in steps.
AIR_HU, DARKEST_LUNG_HU, DENSEST_BONE_HU, STEP_HU = -1000, -750, 3000, 20


@dataclass(frozen=True)
class Measurements:
    """What a scan asks to have measured, and against what."""

    scale: PicomoleScale
    baseline: Result | None
    regions: dict[str, Shape]


def plan_measurements(scan: Scan) -> Measurements:
    """Read the dye, calibration, baseline and masks, so that a bad one is refused before a run."""
    return Measurements(picomole_scale(scan), load_baseline(scan), read_regions(scan))


def build_result(
    job: Job,
    out: Path,
    plan: Measurements,
    prepared: Prepared,
    reconstruction: Reconstruction,
    checks: list[Check],
) -> FreshResult:
    """The result that is to go into the folder `out`. Its `stage_seconds` are still empty."""
    scan, segmented, registration = job.scan, prepared.segmented, prepared.registration
    anatomy, bounds_mm = segmented.anatomy, prepared.selection.bounds_mm
    check_regions(plan.regions, anatomy)
    absolute = reconstruction.absolute
    normalised = reconstruction.excitation and prepared.why_relative in (None, NO_TRANSMISSION)
    ratio = transmission_ratio(scan) if normalised else None
    scale = plan.scale.in_unit(absolute, ratio)
    glow = glow_of(plan.baseline, absolute, ratio) if plan.baseline else None
    quantify = Quantifier(anatomy, scan.subject, absolute, scale.factor, glow)
    sources = [quantify.source(source, registration) for source in reconstruction.sources]
    organs = quantify.organs(reconstruction.organs)
    if plan.baseline:
        checks = [*checks, baseline_check(scan, plan.baseline, organs)]
    return FreshResult(
        folder=out.absolute(),
        format=FORMAT,
        method=job.options["method"],
        subject=_subject(scan),
        sources=sources,
        organs=organs,
        regions=[
            quantify.region(name, shape, reconstruction.measure)
            for name, shape in plan.regions.items()
        ],
        beads=_judged(segmented.beads, sources),
        checks=checks,
        absolute=absolute,
        picomoles_per_mm2=scale.factor and scale.factor.value,
        picomoles_basis=scale.basis,
        baseline=str(scan.baseline) if scan.baseline else None,
        wavelengths=scan_wavelengths(scan),
        tissues=anatomy.tissues,
        ct_to_stage=registration.ct_to_stage.matrix,
        bounds_mm=bounds_mm,
        settings=job.options,
        versions=versions(),
        stage_seconds={},
        details=plain(_details(job, out, prepared, reconstruction, ratio)),
        arrays=Arrays(
            reconstruction.yield_map,
            anatomy.labels,
            _ct_preview(segmented.ct, bounds_mm),
            _yield_mesh(reconstruction, anatomy),
        ),
        reconstruction=reconstruction,
        prior_optics=prepared.optics,
        evidence=Evidence(
            labels_given=scan.ct.labels is not None,
            placed_organs=list(anatomy.spreads_mm),
            registration=registration,
            views=[view.evidence for view in prepared.selection.used],
            self_luminous=not any(view.laser for view in scan.views),
        ),
    )


def _details(
    job: Job, out: Path, prepared: Prepared, reconstruction: Reconstruction, ratio: float | None
) -> dict[str, Any]:
    """The keys of result.json that are no fields of `Result`."""
    registration = prepared.registration
    return {
        "why_relative": prepared.why_relative,
        "transmission_ratio": ratio,
        "optics": reconstruction.optics,
        "corrections": [*registration.corrections, *prepared.corrections],
        "filter_leak": reconstruction.filter_leak,
        "registration": {
            "evidence": registration.evidence,
            "motion_mm": registration.motion_mm,
            "posture_mm": registration.posture.rms_mm,
            "landmarks": registration.landmarks,
        },
        "markers_mm": prepared.segmented.anatomy.markers_mm,
        "views": [view.evidence.index for view in prepared.selection.used],
        "scan": str(job.scan.path),
        "scan_from_here": relative_path(job.scan.path, out.resolve()),
        "inputs": job.inputs,
    }


def _judged(beads: list[Bead], sources: list[FoundSource]) -> list[JudgedBead]:
    matches = match_sources([one.centre_mm for one in beads], [one.centre_mm for one in sources])
    found = [(match.source, match.error_mm) if match else (None, None) for match in matches]
    return [
        JudgedBead(bead.centre_mm, bead.radius_mm, source, error_mm)
        for bead, (source, error_mm) in zip(beads, found, strict=True)
    ]


def _subject(scan: Scan) -> SubjectRecord:
    connections = scan.scanner.drivers.connections if scan.scanner.drivers else ()
    return SubjectRecord(
        **dict(scan.subject),
        acquired_at=scan.acquired_at,
        dye=scan.dye,
        simulated=any(connection.driver == "simulated" for connection in connections),
    )


def _ct_preview(ct: Volume, bounds_mm: np.ndarray) -> Volume:
    part = ct.part(ct.box(bounds_mm[0] - CT_MARGIN_MM, bounds_mm[1] + CT_MARGIN_MM))
    greys = (np.minimum(part.values, DENSEST_BONE_HU) + STEP_HU // 2) // STEP_HU * STEP_HU
    return part.holding(np.where(greys < DARKEST_LUNG_HU, AIR_HU, greys))


def _yield_mesh(reconstruction: Reconstruction, anatomy: Anatomy) -> YieldMesh:
    mesh, numbers = reconstruction.mesh, {name: label for label, name in anatomy.tissues.items()}
    labels = np.array([numbers[name] for name in reconstruction.optics.tissues], np.int32)
    return YieldMesh(
        mesh.nodes_mm,
        mesh.tetrahedra.astype(np.int32),
        reconstruction.nodal_yield.astype(np.float32),
        labels[mesh.tissue_fractions.argmax(axis=1)],
    )
