from pathlib import Path
from typing import Annotated, Any, Literal

import typer


def _cluster(text: str, **limits: Any) -> Any:
    return typer.Option(help=text, rich_help_panel="With --slurm", **limits)


def command(
    study: Annotated[Path, typer.Argument(help="A folder with scans in it, at any depth.")],
    out: Annotated[
        Path,
        typer.Option("--out", "-o", help="Gets a result for each scan, study.csv and index.html."),
    ],
    method: Annotated[str, typer.Option(help="As for `fmtct run`.")] = "auto",
    light: Annotated[
        Literal["transport", "diffusion"], typer.Option(help="As for `fmtct run`.")
    ] = "transport",
    atlas: Annotated[Path | None, typer.Option(help="As for `fmtct run`.")] = None,
    edge_mm: Annotated[float | None, typer.Option(help="As for `fmtct run`.")] = None,
    seed: Annotated[int, typer.Option(help="As for `fmtct run`.")] = 0,
    jobs: Annotated[
        int | None,
        typer.Option(min=1, help="Scans at a time: one a core and 4 at most, or 256 on SLURM."),
    ] = None,
    minutes: Annotated[int, typer.Option(min=1, help="How long one scan may take.")] = 60,
    watch: Annotated[
        bool, typer.Option("--watch", help="Take up each scan once it is complete.")
    ] = False,
    slurm: Annotated[
        bool, typer.Option("--slurm", help="Run the scans as a SLURM job array.")
    ] = False,
    partition: Annotated[str | None, _cluster("SLURM's; by default the cluster's own.")] = None,
    account: Annotated[str | None, _cluster("SLURM's; by default your own.")] = None,
    memory_gb: Annotated[int | None, _cluster("For each scan; by default 8.", min=1)] = None,
    executor: Annotated[
        Literal["slurm", "local"] | None, _cluster("`local` tries this path without SLURM.")
    ] = None,
) -> None:
    """Reconstruct a whole study, and only what is missing or changed."""
    from fmtct.pipeline.batch.local import Local
    from fmtct.pipeline.batch.page import INDEX, OWN_FOLDER
    from fmtct.pipeline.batch.run import Batch
    from fmtct.pipeline.batch.slurm import Slurm
    from fmtct.reconstruction.inputs import Settings

    options = {
        "partition": partition,
        "account": account,
        "memory_gb": memory_gb,
        "executor": executor,
    }
    given: dict = {name: value for name, value in options.items() if value is not None}
    if given and not slurm:
        raise typer.BadParameter(f"--{next(iter(given)).replace('_', '-')} needs --slurm")
    runner = (
        Slurm(out / OWN_FOLDER / "jobs", jobs, minutes, **given) if slurm else Local(jobs, minutes)
    )
    settings = Settings(method=method, light=light, edge_mm=edge_mm, seed=seed)
    batch = Batch(study, out, settings, atlas=atlas, runner=runner, say=typer.echo)
    if watch:
        typer.echo(f"Watching {study} until Ctrl-C. Index: {out / INDEX}")
        batch.watch()
    outcomes = batch.run()
    lacking = [outcome.member.name for outcome in outcomes if not outcome.result]
    done = len(outcomes) - len(lacking)
    typer.echo(f"{done} of {len(outcomes)} scans have a result. Index: {out / INDEX}")
    if lacking:
        typer.echo(f"No result for: {', '.join(lacking)}", err=True)
        raise typer.Exit(1)
