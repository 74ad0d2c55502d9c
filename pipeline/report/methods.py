"""The paragraph of methods. Each sentence is made from what this run really did."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from fmtct.pipeline.report.numerals import significant
from fmtct.pipeline.report.pages import listed
from fmtct.pipeline.results.evidence import FreshResult

_PAPERS = {
    "abal": "ABAL (Yang et al., J. Opt. Soc. Am. A 43, 204, doi:10.1364/JOSAA.579369)",
    "scbo": "SCBO (Cao et al., doi:10.1016/j.bspc.2026.110940)",
}
_POSE_EVIDENCE = {
    "ct_to_stage": "a calibrated pose",
    "clicks": "clicked landmarks",
    "markers": "skin markers found in the frames",
    "silhouettes": "the subject's outline",
}


def describe_methods(result: FreshResult) -> str:
    parts = _imaging, _anatomy, _registration, _light, _reconstruction, _amounts
    return " ".join(sentence for part in parts for sentence in part(result))


def corrections_by_kind(result: FreshResult) -> dict[str, list[dict[str, Any]]]:
    """By their kind, as a scan has some kinds for each of its views or lasers."""
    kinds = defaultdict(list)
    for correction in result.details["corrections"]:
        name = correction["name"].replace("angle of view", "stage angle")
        kinds[re.sub(r"(, view)? \d+", "", name)].append(correction)
    return kinds


def _imaging(result: FreshResult) -> Iterator[str]:
    views, light, dye = result.evidence.views, result.wavelengths, result.subject.dye
    positions = len({(view.angle_deg, view.lift_mm) for view in views})
    what = "Luminescence" if result.evidence.self_luminous else "Fluorescence"
    seen_in = "one view" if positions == 1 else f"{positions} views"
    clauses = [f"{what}{f' of {dye}' if dye else ''} was imaged in {seen_in}"]
    if result.evidence.self_luminous:
        clauses.append("with no excitation")
    else:
        clauses += [f"under {len(views)} illuminations"] if len(views) > positions else []
        clauses += [f"excited at {light.laser_nm:g} nm"] if light.laser_nm else []
    clauses += [f"through a filter centred on {light.filter_nm:g} nm"] if light.filter_nm else []
    if result.subject.simulated:
        yield "The scan was simulated."
    yield f"{', '.join(clauses)}, and reconstructed with fmtct {result.versions['fmtct']}."


def _anatomy(result: FreshResult) -> Iterator[str]:
    if result.evidence.labels_given:
        yield "Tissues were taken from a supplied label volume."
        return
    placed = result.evidence.placed_organs
    seen = ["The skin", *(one for one in result.tissues.values() if one not in ("muscle", *placed))]
    yield f"{listed(seen)} {_were(seen)} segmented from the CT."
    if placed:
        by = "a supplied atlas" if result.settings.get("atlas") else "an anatomical prior"
        yield (
            f"The {listed(placed)} {_were(placed)} placed by {by} that was fitted to the CT, "
            "and then allowed to shift to fit the light."
        )


def _registration(result: FreshResult) -> Iterator[str]:
    registration = result.evidence.registration
    camera = "camera" if registration.calibrated else "uncalibrated camera"
    by = listed([_POSE_EVIDENCE.get(name, name) for name in registration.evidence])
    yield f"The CT was registered to the {camera} by {by}."
    if not registration.posture.is_rigid:
        yield (
            "An elastic model carried the body into the posture that the camera saw "
            f"({registration.posture.rms_mm:.1f} mm RMS), and results were carried back to the CT."
        )
    if names := list(dict.fromkeys(kind.split(",")[0] for kind in corrections_by_kind(result))):
        yield f"The scan's own frames corrected the {listed(names)}."


def _light(result: FreshResult) -> Iterator[str]:
    mesh = result.reconstruction.mesh
    size = f"{len(mesh.tetrahedra):,} tetrahedra with {len(mesh.nodes_mm):,} nodes"
    yield f"Light was modelled by finite-element diffusion on {size}."
    if result.settings["light"] == "transport" and result.sources:
        yield "The light of compact sources was corrected by Monte Carlo photon transport."
    prior = "supplied values" if result.prior_optics.measured else "tabulated values"
    if result.reconstruction.excitation:
        yield f"Optical properties were fitted to the excitation frames, with {prior} as a prior."
    else:
        yield f"Optical properties were {prior}."


def _reconstruction(result: FreshResult) -> Iterator[str]:
    if noise := result.settings["added_noise"]:
        yield f"Gaussian noise of {100 * noise:g}% was added to each reading."
    what = "emission" if result.evidence.self_luminous else "fluorescence yield"
    yield (
        f"The {what} was fitted as one map: a level for each tissue and for the skin, smooth "
        "variation about those levels, and any compact sources."
    )
    if result.method == "auto":
        yield "Those were uniform spheres or ellipsoids, and the data chose their number."
    elif paper := _PAPERS.get(result.method):
        yield f"Those were sought by {paper}, with the departures that fmtct documents."
    else:
        yield f"Those were sought by the solver {result.method}."
    if result.sources:
        yield "The uncertainty of a position combines those of the fit and the registration."
    if result.beads:
        yield "Beads were located in the CT alone, and served only to measure the error."


def _amounts(result: FreshResult) -> Iterator[str]:
    subject, parts = result.subject, [*result.organs, *result.regions, *result.sources]
    if not (result.absolute or result.picomoles_per_mm2):
        yield "Amounts are relative."
        return
    if result.absolute:
        yield "The ratio of fluorescence to excitation light set the absolute scale."
    if result.picomoles_per_mm2:
        yield result.picomoles_basis
    if any(part.percent_id_per_g is not None for part in parts):
        weight = f", and SUV to a weight of {subject.weight_g:g} g" if subject.weight_g else ""
        dose = significant(subject.dose_pmol)
        yield f"%ID/g refers to a dose of {dose} pmol{weight}, with tissue at 1 g/mL."
    if result.baseline:
        yield "Organ levels from a baseline scan were subtracted."
    else:
        yield "Autofluorescence was not subtracted from the organs' amounts."


def _were(things: list[str]) -> str:
    return "was" if len(things) == 1 else "were"
