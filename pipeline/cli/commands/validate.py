from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from fmtct.core.errors import InputError
from fmtct.reconstruction.solvers import METHODS, installed_solvers

Scans = Annotated[list[Path] | None, typer.Argument(help="Scan folders.", show_default=False)]
Out = Annotated[Path, typer.Option("--out", "-o", help="Folder for the comparison.")]
Methods = Annotated[
    list[str] | None,
    typer.Option(
        "--method",
        "--methods",
        help=f"{', '.join(METHODS)}, an installed solver, or all. Repeat it, or use commas.",
        show_default="auto,abal,scbo, or the paper's",
    ),
]
Tolerance = Annotated[
    float | None,
    typer.Option(
        "--tolerance-mm",
        "--tolerance",
        help="Exit with 1 if a source is farther off, missed or false.",
    ),
]


def command(
    scans: Scans = None,
    out: Out = Path("validation"),
    method: Methods = None,
    truth: Annotated[
        Path | None, typer.Option(help="A truth file, or a folder with NAME.yaml for each scan.")
    ] = None,
    tolerance_mm: Tolerance = None,
    paper: Annotated[
        str | None, typer.Option(help="Simulate the experiments of abal, scbo, or your own file.")
    ] = None,
    experiment: Annotated[
        list[str] | None, typer.Option(help="With --paper: run only these.")
    ] = None,
    photons: Annotated[
        float | None, typer.Option(help="With --paper: the Monte Carlo effort; 1 by default.")
    ] = None,
    added_noise: Annotated[
        float, typer.Option(help="Gaussian noise, as a share of each skin reading.")
    ] = 0.0,
    light: Annotated[
        Literal["both", "transport", "diffusion"],
        typer.Option(help="The light model: ours, the papers' diffusion, or both side by side."),
    ] = "both",
    solution: Annotated[
        list[Path] | None, typer.Option(help="A .mat or .npz file with x, solved elsewhere.")
    ] = None,
    export: Annotated[Path | None, typer.Option(help="The export that --solution solves.")] = None,
    edge_mm: Annotated[
        float | None, typer.Option(help="The mesh's edge. By default it follows the body.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Of the simulation and of the methods.")] = 0,
) -> None:
    """Compare methods against the CT's beads or a truth file, or repeat a paper's experiments."""
    if bool(scans) == bool(paper):
        remedy = "For example: fmtct validate SCAN, or --paper abal"
        raise InputError("give either scans or --paper", remedy)
    if paper and (truth or added_noise or solution or export):
        cause = "--truth, --added-noise, --solution and --export go with scans"
        raise InputError(cause, "Leave them out with --paper")
    if scans and (experiment or photons is not None):
        raise InputError("--experiment and --photons go with --paper", "Leave them out with scans")
    if tolerance_mm is not None and not tolerance_mm >= 0:
        raise InputError(f"a tolerance of {tolerance_mm:g} mm cannot be met", "Give one from 0 up")
    from fmtct.pipeline.validate.compare import DEFAULT_METHODS, validate_scans
    from fmtct.pipeline.validate.outside import CAVEAT
    from fmtct.pipeline.validate.table import as_text
    from fmtct.pipeline.validate.write import PAGE
    from fmtct.reconstruction.inputs import Settings

    model = "transport" if light == "both" else light
    settings = Settings(light=model, edge_mm=edge_mm, seed=seed, added_noise=added_noise)
    methods = _methods(method)
    shared: dict = {"beside_diffusion": light == "both", "say": partial(typer.echo, err=True)}
    if paper:
        from fmtct.configs.experiments import load_paper
        from fmtct.pipeline.validate.paper import caveat, validate_paper

        chosen, names = load_paper(paper), _listed(experiment)
        effort = 1.0 if photons is None else photons
        trials = validate_paper(
            chosen, out, methods, settings, experiments=names, photons=effort, **shared
        )
        typer.echo(f"{caveat(chosen)}\n")
    else:
        shared |= {"truth": truth, "solutions": solution or (), "export": export}
        trials = validate_scans(scans or [], out, methods or DEFAULT_METHODS, settings, **shared)
        if solution:
            typer.echo(f"{CAVEAT}\n")
    typer.echo(f"{as_text(trials)}\n\nPage, CSV and figures: {out / PAGE}")
    if tolerance_mm is not None:
        faults = [f"Failed: {fault}" for trial in trials for fault in trial.faults(tolerance_mm)]
        typer.echo("\n".join(faults) or f"All within {tolerance_mm:g} mm.")
        raise typer.Exit(1 if faults else 0)


def _methods(options: list[str] | None) -> list[str]:
    """Ours may be written in capitals, as in their papers."""
    installed = installed_solvers()
    names = [name if name in installed else name.lower() for name in _listed(options)]
    return [*METHODS, *installed] if names == ["all"] else list(dict.fromkeys(names))


def _listed(options: list[str] | None) -> list[str]:
    return [name.strip() for option in options or () for name in option.split(",")]
