"""The paragraph of methods. Each sentence is made from what this run really did."""

import re
from collections import defaultdict
from typing import Any

from fmtct.pipeline.report.numerals import fixed, significant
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
    return " ".join(sentence for part in parts for sentence in part(result) if sentence)


def corrections_by_kind(result: FreshResult) -> dict[str, list[dict[str, Any]]]:
    """By their kind, as a scan has some kinds for each of its views or lasers."""
    kinds = defaultdict(list)
    for correction in result.details["corrections"]:
        name = correction["name"].replace("angle of view", "stage angle")
        kinds[re.sub(r"(, view)? \d+", "", name)].append(correction)
    return kinds


def _imaging(result: FreshResult) -> list[str]:
    views, light, dye = result.evidence.views, result.wavelengths, result.subject.dye
    positions = len({(view.angle_deg, view.lift_mm) for view in views})
    what = "Luminescence" if result.evidence.self_luminous else "Fluorescence"
    clauses = [f"{what}{f' of {dye}' if dye else ''} was imaged in {_counted(positions, 'view')}"]
    if result.evidence.self_luminous:
        clauses.append("with no excitation")
    else:
        clauses += [f"under {len(views)} illuminations"] * (len(views) > positions)
        clauses += [f"excited at {light.laser_nm:g} nm"] if light.laser_nm else []
    clauses += [f"through a filter centred on {light.filter_nm:g} nm"] if light.filter_nm else []
    return [
        "The scan was simulated." * result.subject.simulated,
        f"{', '.join(clauses)}, and reconstructed with fmtct {result.versions['fmtct']}.",
    ]


def _anatomy(result: FreshResult) -> list[str]:
    if result.evidence.labels_given:
        return ["Tissues were taken from a supplied label volume."]
    placed = list(result.evidence.anatomy.spreads_mm)
    seen = [
        "The skin",
        *(name for name in result.tissues.values() if name not in ("muscle", *placed)),
    ]
    sentences = [f"{listed(seen)} {_were(seen)} segmented from the CT."]
    if placed:
        by = "a supplied atlas" if result.settings.get("atlas") else "an anatomical prior"
        sentences.append(
            f"The {listed(placed)} {_were(placed)} placed by {by} that was fitted to the CT, "
            "and then allowed to shift to fit the light."
        )
    return sentences


def _registration(result: FreshResult) -> list[str]:
    registration = result.evidence.registration
    camera = "camera" if registration.calibrated else "uncalibrated camera"
    by = listed([_POSE_EVIDENCE.get(name, name) for name in registration.evidence])
    sentences = [f"The CT was registered to the {camera} by {by}."]
    if not registration.posture.is_rigid:
        moved = fixed(registration.posture.rms_mm, 1)
        sentences.append(
            f"An elastic model carried the body into the posture that the camera saw ({moved} mm "
            "RMS), and results were carried back to the CT."
        )
    if kinds := list(corrections_by_kind(result)):
        names = list(dict.fromkeys(kind.split(",")[0] for kind in kinds))
        sentences.append(f"The scan's own frames corrected the {listed(names)}.")
    return sentences


def _light(result: FreshResult) -> list[str]:
    reconstruction, mesh = result.reconstruction, result.reconstruction.mesh
    traced = result.settings["light"] == "transport" and bool(result.sources)
    start = "supplied" if result.prior_optics.measured else "tabulated"
    return [
        f"Light was modelled by finite-element diffusion on {len(mesh.tetrahedra):,} tetrahedra "
        f"with {len(mesh.nodes_mm):,} nodes.",
        "The light of compact sources was corrected by Monte Carlo photon transport." * traced,
        f"Optical properties were fitted to the excitation frames, with {start} values as a prior."
        if reconstruction.excitation
        else f"Optical properties were {start} values.",
    ]


def _reconstruction(result: FreshResult) -> list[str]:
    method, noise = result.method, result.settings["added_noise"]
    if method == "auto":
        how = "modelled as uniform spheres or ellipsoids, and the data chose their number"
    elif method in _PAPERS:
        how = f"sought by {_PAPERS[method]}, with the departures that fmtct documents"
    else:
        how = f"sought by the solver {method}"
    what = "emission" if result.evidence.self_luminous else "fluorescence yield"
    return [
        f"Gaussian noise of {100 * noise:g}% was added to each reading." * bool(noise),
        f"The {what} was fitted as one map: a level for each tissue and for the skin, smooth "
        "variation about those levels, and any compact sources.",
        f"Those were {how}.",
        "The uncertainty of a position combines those of the fit and the registration."
        * bool(result.sources),
        "Beads were located in the CT alone, and served only to measure the error."
        * bool(result.beads),
    ]


def _amounts(result: FreshResult) -> list[str]:
    subject, parts = result.subject, [*result.organs, *result.regions, *result.sources]
    if not (result.absolute or result.picomoles_per_mm2):
        return ["Amounts are relative."]
    sentences = [
        "The ratio of fluorescence to excitation light set the absolute scale."
    ] * result.absolute
    if result.picomoles_per_mm2:
        sentences.append(result.picomoles_basis)
    if any(part.percent_id_per_g is not None for part in parts):
        weight = f", and SUV to a weight of {subject.weight_g:g} g" if subject.weight_g else ""
        dose = significant(subject.dose_pmol)
        sentences.append(f"%ID/g refers to a dose of {dose} pmol{weight}, with tissue at 1 g/mL.")
    sentences.append(
        "Organ levels from a baseline scan were subtracted."
        if result.baseline
        else "Autofluorescence was not subtracted from the organs' amounts."
    )
    return sentences


def _counted(count: int, noun: str) -> str:
    return f"one {noun}" if count == 1 else f"{count} {noun}s"


def _were(things: list[str]) -> str:
    return "was" if len(things) == 1 else "were"
