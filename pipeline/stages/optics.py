"""The wavelengths of a scan, and its tissues' optics before they are fitted."""

from collections.abc import Iterable, Sequence

import numpy as np

from fmtct.configs.tissues import tissue_optics
from fmtct.core.errors import InputError, naming
from fmtct.io.scan.folder import Scan
from fmtct.io.tables.optics import read_optics
from fmtct.pipeline.results.stored import Wavelengths
from fmtct.reconstruction.inputs import Optics

# Skin scatters twice as much as what lies under it, and all light crosses it twice. The mesh has no
# layer for it, so "muscle" scatters more by this factor, as if it held twice its share of skin.
SKIN_SCATTERING = 1.18
_COLUMNS = (
    "mua_excitation",
    "musp_excitation",
    "mua_emission",
    "musp_emission",
    "refractive_index",
)


def scan_wavelengths(scan: Scan) -> Wavelengths:
    def shared(key: str, values: Iterable[float | None]) -> float | None:
        stated = set(values) - {None}
        if len(stated) > 1:
            remedy = "Make one scan for each laser and filter"
            raise InputError(f"the views differ in {key}", remedy, scan.path)
        return stated.pop() if stated else None

    lasers = [view.laser for view in scan.views if view.laser]
    frames = [view.fluorescence for view in scan.views]
    return Wavelengths(
        shared("laser.wavelength_nm", (laser.wavelength_nm for laser in lasers)),
        shared("fluorescence.wavelength_nm", (frame.wavelength_nm for frame in frames)),
        shared("fluorescence.bandwidth_nm", (frame.bandwidth_nm for frame in frames)),
    )


def prior_optics(scan: Scan, tissues: Sequence[str]) -> Optics:
    """A row for each of `tissues`, in order: from the scan's own table, or the built-in one."""
    if scan.optics is None:
        return _literature_optics(scan, tissues)
    table = read_optics(scan.optics, living=scan.subject.kind == "mouse")
    # In a table with no row for fat, "muscle" stands for all soft tissue that has none.
    names = ["muscle" if name == "fat" and name not in table.tissues else name for name in tissues]
    if missing := [name for name in dict.fromkeys(names) if name not in table.tissues]:
        remedy = f"Add it, or correct the name. The table has {', '.join(table.tissues)}"
        cause = f"there is no row for the subject's tissue {', '.join(missing)}"
        raise InputError(cause, remedy, scan.optics)
    rows = [table.tissues.index(name) for name in names]
    columns = {name: getattr(table, name)[rows] for name in _COLUMNS}
    return Optics(tuple(tissues), **columns, measured=scan.subject.kind == "phantom")


def _literature_optics(scan: Scan, tissues: Sequence[str]) -> Optics:
    wavelengths = scan_wavelengths(scan)
    emission_nm = wavelengths.filter_nm
    excitation_nm = wavelengths.laser_nm if any(view.laser for view in scan.views) else emission_nm
    if emission_nm is None or excitation_nm is None:
        key = "laser.wavelength_nm" if emission_nm else "channels.fluorescence.wavelength_nm"
        remedy = "Give it, or your own table under `optics`"
        raise InputError(f"the built-in optics need {key}", remedy, scan.path)
    with naming(scan.path):
        pairs = [
            (tissue_optics(tissue, excitation_nm), tissue_optics(tissue, emission_nm))
            for tissue in tissues
        ]
    rows = [
        (lit.mua, lit.musp, emitted.mua, emitted.musp, emitted.refractive_index)
        for lit, emitted in pairs
    ]
    columns = dict(zip(_COLUMNS, np.transpose(rows), strict=True))
    if scan.subject.kind == "mouse" and "skin" not in tissues:
        for name in ("musp_excitation", "musp_emission"):
            columns[name] *= np.where(np.equal(tissues, "muscle"), SKIN_SCATTERING, 1)
    return Optics(tuple(tissues), **columns, measured=False)
