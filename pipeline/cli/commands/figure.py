from pathlib import Path
from typing import Annotated, Literal

import typer

FORMATS = (".png", ".svg", ".pdf")


def command(
    result: Annotated[Path, typer.Argument(help="A result's folder, or its result.json.")],
    out: Annotated[
        Path, typer.Option("--out", "-o", help="The file to write: .png (300 dpi), .svg or .pdf.")
    ] = Path("slices.png"),
    plane: Annotated[
        list[str] | None,
        typer.Option(help="axial, coronal or sagittal. Repeat it for several; by default, all."),
    ] = None,
    source: Annotated[
        int | None, typer.Option(help="The source to cut through. By default 1, the brightest.")
    ] = None,
    at_mm: Annotated[
        tuple[float, float, float] | None,
        typer.Option(metavar="X Y Z", help="Or the point to cut through, in the CT frame."),
    ] = None,
    limits: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="LOW HIGH", help="The ends of the colour scale, in its units."),
    ] = None,
    log: Annotated[bool, typer.Option("--log", help="A logarithmic colour scale.")] = False,
    colour_map: Annotated[str, typer.Option(help="Any of matplotlib's.")] = "inferno",
    units: Annotated[
        Literal["yield", "nM"] | None, typer.Option(help="By default nM, where that is known.")
    ] = None,
    width_mm: Annotated[float, typer.Option(help="As it will be printed.")] = 180,
    height_mm: Annotated[float | None, typer.Option(help="By default, what fits.")] = None,
) -> None:
    """Draw a result's slices for a paper."""
    from fmtct.core.atomic import replacing
    from fmtct.core.errors import InputError
    from fmtct.pipeline.report.sections import PLANES
    from fmtct.pipeline.results.stored import load

    if out.suffix.lower() not in FORMATS:
        raise InputError("this is no kind of figure", "End its name in .png, .svg or .pdf", out)
    figure = load(result).plot(
        planes=plane or tuple(PLANES),
        source=source,
        at_mm=at_mm,
        limits=limits,
        log=log,
        colour_map=colour_map,
        units=units,
        size_mm=width_mm if height_mm is None else (width_mm, height_mm),
    )
    with replacing(out) as partial:
        figure.savefig(partial)
    typer.echo(f"Figure: {out}")
