import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

Kind = Literal["mouse", "phantom"]


def command(
    ct: Annotated[Path, typer.Argument(help="A volume file, or a folder of slices.")],
    out: Annotated[Path, typer.Option("--out", "-o", help="Folder for the labels and a picture.")],
    kind: Annotated[Kind, typer.Option(help="A phantom gets no soft organs.")] = "mouse",
    subject: Annotated[
        int | None, typer.Option(min=1, help="Which of several animals, along +x and then +y.")
    ] = None,
    atlas: Annotated[
        Path | None, typer.Option(help="A labelled mouse to use in place of the built-in prior.")
    ] = None,
    beads: Annotated[
        Path | None, typer.Option(help="Bead centres as Slicer markups or CSV, if not found.")
    ] = None,
    voxel_mm: Annotated[
        str | None, typer.Option(metavar="MM|X,Y,Z", help="For files that do not say.")
    ] = None,
    shape: Annotated[
        str | None, typer.Option(metavar="X,Y,Z", help="Of a raw file, with x the fastest.")
    ] = None,
    dtype: Annotated[
        str | None, typer.Option(help="Of a raw file: int16, float32, or >u2 for big-endian.")
    ] = None,
) -> None:
    """Find the skin, organs, markers and beads of each animal in a CT."""
    from fmtct.pipeline.segment import segment_file

    sizes, counts = _numbers(voxel_mm, float, "--voxel-mm"), _numbers(shape, int, "--shape")
    summary = segment_file(ct, out, kind, atlas, beads, sizes, counts, dtype, subject)
    for number, animal in enumerate(summary.get("subjects", [summary]), start=1):
        if "subjects" in summary:
            print("Subject {}, from {} to {} mm".format(number, *animal["bounds_mm"]))
        _print_animal(animal, kind)
    print(f"Written to {out}")


def _numbers(text: str | None, number: Callable[[str], Any], option: str) -> Any:
    """One number, or a list of those that commas, spaces or crosses part."""
    if text is None:
        return None
    try:
        numbers = [number(word) for word in re.split(r"[,x×\s]+", text.strip("[] "))]
    except ValueError:
        raise typer.BadParameter("give numbers, parted by commas", param_hint=option) from None
    return numbers[0] if len(numbers) == 1 else numbers


def _print_animal(animal: dict[str, Any], kind: Kind) -> None:
    for name, volume_mm3 in animal["volumes_mm3"].items():
        print(f"{name:8} {volume_mm3:8.0f} mm³")
    if kind == "mouse" and "liver" not in animal["volumes_mm3"]:
        print("No soft organs: the CT must show the spine, the lungs and the start of the belly.")
    print(f"{len(animal['markers_mm'])} markers")
    for bead in animal["beads"]:
        x, y, z = bead["centre_mm"]
        print(f"Bead at ({x:.2f}, {y:.2f}, {z:.2f}) mm, radius {bead['radius_mm']:.2f} mm")
