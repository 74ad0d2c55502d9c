"""A result in three dimensions, as pyvista's objects."""

import numpy as np
import pyvista

from fmtct.core.volume import Volume
from fmtct.pipeline.results.stored import Result

# Taubin's smoothing takes the voxels' steps off a surface, and does not shrink it.
SMOOTHING_PASS_BAND = 0.05


def to_pyvista(result: Result) -> pyvista.MultiBlock:
    """The blocks `mesh`, `map`, `ct` (not in format 1), `skin`, `organs` and `sources`."""
    mesh, labels = result.mesh, result.labels
    tetrahedra = pyvista.UnstructuredGrid({pyvista.CellType.TETRA: mesh.tetrahedra}, mesh.nodes_mm)
    tetrahedra.point_data["yield"], tetrahedra.cell_data["tissue"] = mesh.yield_per_mm, mesh.tissue
    masks = {
        name: np.isin(labels.values, [key for key, its in result.tissues.items() if its == name])
        for name in dict.fromkeys(result.tissues.values())
    }
    organs = {name: _surface(labels.holding(mask)) for name, mask in masks.items() if mask.any()}
    sources = {}
    for number, source in enumerate(result.sources, 1):
        # The unit sphere, through L with L Lᵀ = S, becomes the ellipsoid xᵀS⁻¹x = 1.
        sphere = pyvista.Sphere(radius=1.0)
        points_mm = sphere.points @ source.half_axes_mm.T + source.centre_mm
        sources[f"source {number}"] = pyvista.PolyData(points_mm, sphere.faces)
    return pyvista.MultiBlock(
        {
            "mesh": tetrahedra,
            "map": _image(result.yield_map, "yield"),
            **({"ct": _image(result.ct, "ct")} if result.ct else {}),
            "skin": _surface(labels.holding(labels.values > 0)),
            "organs": pyvista.MultiBlock(organs),
            "sources": pyvista.MultiBlock(sources),
        }
    )


def _image(volume: Volume, name: str) -> pyvista.ImageData:
    image = pyvista.ImageData(
        dimensions=volume.values.shape, spacing=volume.spacing_mm, origin=volume.origin_mm
    )
    image.point_data[name] = volume.values.ravel(order="F")
    return image


def _surface(mask: Volume) -> pyvista.PolyData:
    """It is closed, also where the CT cuts the subject.

    pyvista's `contour_labels` would do it in one call, but takes a fifth off a mouse's bones.
    """
    padded = np.pad(mask.values, 1).astype(np.float32)
    image = _image(Volume(padded, mask.spacing_mm, mask.origin_mm - mask.spacing_mm), "inside")
    surface = image.contour([0.5], method="flying_edges", compute_scalars=False)
    return surface.smooth_taubin(pass_band=SMOOTHING_PASS_BAND, normalize_coordinates=True)
