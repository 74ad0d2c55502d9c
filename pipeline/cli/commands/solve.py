from pathlib import Path
from typing import Annotated, Literal

import typer

from fmtct.reconstruction.solvers import SOLVERS


def command(
    files: Annotated[
        list[Path],
        typer.Argument(help=".mat or .npz files, or a NIRFAST folder or mesh and .paa file."),
    ],
    out: Annotated[Path, typer.Option("--out", "-o", help="Folder for the solution.")],
    method: Annotated[
        str, typer.Option(help=f"{', '.join(SOLVERS)}, or an installed solver.")
    ] = "abal",
    matrix: Annotated[
        str | None, typer.Option(help="The matrix's name in the file, if not A.")
    ] = None,
    data: Annotated[
        str | None, typer.Option(help="The data's name in the file, if not Phi.")
    ] = None,
    mesh: Annotated[
        Path | None, typer.Option(help="The mesh whose nodes are the matrix's columns.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")] = 0,
    device: Annotated[
        Literal["cpu", "cuda"], typer.Option(help="Where the solver's dense maths runs.")
    ] = "cpu",
) -> None:
    """Run one solver on a matrix and its data, or on a NIRFAST mesh and its measurements."""
    from fmtct.pipeline.exchange.solve import solve_files
    from fmtct.reconstruction.inputs import Settings

    name = method.lower() if method.lower() in SOLVERS else method
    result = solve_files(files, out, Settings(name, seed=seed, device=device), mesh, matrix, data)
    line = "{method}: {readings} readings, {nodes} nodes, residual {relative_residual:.1%}"
    typer.echo(line.format(**result))
    if result["sources"] is None:
        typer.echo("Without nodes and elements, x has no positions.")
    elif not result["sources"]:
        typer.echo("No source found.")
    for number, source in enumerate(result["sources"] or [], 1):
        centre = ", ".join(f"{x:.2f}" for x in source["centre_mm"])
        size = f"{source['volume_mm3']:.3g} mm³, amount {source['amount']:.3g}"
        typer.echo(f"Source {number} at ({centre}) mm, {size}")
    typer.echo(f"Written to {out}")
