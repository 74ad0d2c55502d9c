"""A result in a window: three slices and an isosurface of the map, each with a slider."""

import os
import sys
from functools import partial
from typing import Any

import numpy as np
import pyvista

from fmtct.core.errors import InputError
from fmtct.pipeline.report.uptake import focus_mm
from fmtct.pipeline.results.scene import to_pyvista
from fmtct.pipeline.results.stored import Result


def open_window(result: Result) -> None:
    """Show the result until the window is closed."""
    # VTK draws through X11 on Linux, and crashes the process if there is none.
    if sys.platform == "linux" and not os.environ.get("DISPLAY"):
        raise InputError(
            "there is no display to open a window on",
            "Open report.html in a browser, or connect with ssh -X",
            result.folder,
        )
    plotter = pyvista.Plotter(title=f"fmtct: {result.subject.id}")
    draw(plotter, result)
    plotter.show()


def draw(plotter: pyvista.Plotter, result: Result) -> None:
    """Add the skin, the sources, the isosurface, and slices that cross as the report's do."""
    blocks, yield_map = to_pyvista(result), result.yield_map
    image, peak = blocks["map"], float(yield_map.values.max()) or 1.0
    inside = result.labels.on_grid_of(yield_map) > 0
    shown = image.copy()  # NaN is drawn clear, so that slices end at the skin
    shown["yield"] = np.where(inside, yield_map.values, np.nan).ravel(order="F")
    title = f"Yield ({'1/mm' if result.absolute else 'relative'})"
    colours: dict[str, Any] = {
        "cmap": "inferno",
        "clim": (0, peak),
        "nan_opacity": 0,
        "lighting": False,
        "scalar_bar_args": {"title": title, "n_labels": 2, "position_x": 0.3, "fmt": "%.2g"},
    }

    def cut(axis: int, position_mm: float) -> None:
        extent = list(shown.extent)
        index = round((position_mm - yield_map.origin_mm[axis]) / yield_map.spacing_mm[axis])
        extent[2 * axis : 2 * axis + 2] = index, index
        plotter.add_mesh(shown.extract_subset(extent), name=f"slice {axis}", opacity=0.7, **colours)

    def wrap(percent: float) -> None:
        surface = image.contour([percent / 100 * peak], method="flying_edges")
        if surface.n_points:
            plotter.add_mesh(surface, name="isosurface", color="orange", smooth_shading=True)
        else:
            plotter.remove_actor("isosurface")

    plotter.add_mesh(blocks["skin"], color="tan", opacity=0.15, smooth_shading=True)
    for ellipsoid in blocks["sources"]:
        plotter.add_mesh(ellipsoid, color="cyan", style="wireframe", opacity=0.3)
    start_mm = focus_mm(result).clip(*yield_map.bounds_mm)
    sliders: list[tuple[str, Any, Any, float]] = [
        (f"{name} (mm)", partial(cut, axis), yield_map.bounds_mm[:, axis], start_mm[axis])
        for axis, name in enumerate("xyz")
    ]
    sliders.append(("isosurface (% of peak)", wrap, (1, 99), 50))
    for row, (label, moved, ends, start) in enumerate(sliders):
        height = 0.92 - 0.15 * row
        plotter.add_slider_widget(
            moved,
            ends,
            value=start,
            title=label,
            pointa=(0.04, height),
            pointb=(0.26, height),
            style="modern",
            fmt="%.1f",
        )
    plotter.add_axes()
