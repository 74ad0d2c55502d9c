"""A scan's CT, whether it is stored as a volume or as projections."""

from fmtct.core.errors import InputError
from fmtct.core.volume import Volume
from fmtct.io.scan.manifest import Ct
from fmtct.io.volumes.files import read_volume


def read_ct(ct: Ct) -> Volume:
    """The CT that a manifest names, reconstructed from its projections if it names no volume."""
    if ct.volume is None:
        from fmtct.devices.correction.cone_beam import reconstruct_projections

        assert ct.projections
        return reconstruct_projections(ct.projections)
    volume = read_volume(ct.volume, ct.voxel_mm, ct.shape, ct.dtype)
    if volume.values.min() == volume.values.max():
        cause = f"the CT is empty: every voxel is {volume.values.min():g}"
        raise InputError(cause, "Export it again", ct.volume)
    return volume
