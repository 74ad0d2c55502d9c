from pathlib import Path
from typing import Annotated, Literal

import typer


def command(
    scan: Annotated[Path, typer.Argument(help="The scan's folder, or its scan.yaml.")],
    out: Annotated[
        Path, typer.Option("--out", "-o", help="The file to write: .mat for MATLAB, or .npz.")
    ],
    light: Annotated[
        Literal["transport", "diffusion"], typer.Option(help="As for `fmtct run`.")
    ] = "transport",
    atlas: Annotated[Path | None, typer.Option(help="As for `fmtct run`.")] = None,
    mesh: Annotated[Path | None, typer.Option(help="As for `fmtct run`.")] = None,
    edge_mm: Annotated[
        float | None, typer.Option(help="The mesh's edge. A longer one makes A smaller.")
    ] = None,
    seed: Annotated[int, typer.Option(help="As for `fmtct run`.")] = 0,
) -> None:
    """Write a scan's system matrix A, its data Φ and the mesh, for MATLAB or NumPy."""
    from fmtct.pipeline.exchange.export import export
    from fmtct.pipeline.results.summary import announce
    from fmtct.reconstruction.inputs import Settings

    settings = Settings(light=light, edge_mm=edge_mm, seed=seed)
    problem = export(scan, out, settings, atlas=atlas, mesh=mesh, progress=announce)
    readings, nodes = problem.matrix.shape
    typer.echo(f"{readings} readings × {nodes} nodes, written to {out}")
