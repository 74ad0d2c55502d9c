from pathlib import Path
from typing import Annotated

import typer


def command(
    protocol: Annotated[
        str,
        typer.Argument(
            help="A protocol file, or default, trunk, raster, lamp, bioluminescence, short."
        ),
    ],
    scanner: Annotated[
        str, typer.Option(help="A scanner file with a drivers section, or: simulated.")
    ],
    out: Annotated[Path, typer.Option("--out", "-o", help="The scan folder to write.")],
    resume: Annotated[bool, typer.Option("--resume", help="Finish an interrupted scan.")] = False,
    ct: Annotated[
        Path | None, typer.Option(help="Attach this finished CT volume, and take none.")
    ] = None,
    subject: Annotated[
        str | None, typer.Option(help="The subject's name, if not the folder's.")
    ] = None,
    group: Annotated[str | None, typer.Option(help="The subject's group in the study.")] = None,
    injected_at: Annotated[
        str | None, typer.Option(help="When the dye was given, as 2025-03-14T09:30 in local time.")
    ] = None,
) -> None:
    """Run an imaging session: darks, views and CT."""
    from fmtct.devices.acquisition.protocol import load_protocol
    from fmtct.devices.acquisition.scanner import acquire_on_scanner
    from fmtct.devices.drivers.protocols import DeviceError

    to_take = load_protocol(protocol, id=subject, group=group, injected_at=injected_at)
    how_to_go_on = "Finished frames are kept: run the same command with --resume."
    try:
        acquire_on_scanner(to_take, scanner, out, resume, ct, say=typer.echo)
    except KeyboardInterrupt:
        typer.echo(f"fmtct: stopped. The sources were told to go off. {how_to_go_on}", err=True)
        raise typer.Exit(130) from None
    except DeviceError as error:
        typer.echo(f"fmtct: {str(error).rstrip('.')}. {how_to_go_on}", err=True)
        raise typer.Exit(1) from None
    typer.echo(f"The scan is complete: {out}")
