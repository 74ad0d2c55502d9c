import sys
from pathlib import Path
from typing import Annotated, Any

import typer


def _option(panel: str, text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=panel, show_default=False)


SCANNER, STAGE, LIGHT, FILES = "The scanner", "The stage", "The channels", "Where files are unclear"


def command(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(help="One scan's frames and CT, or a study of such.")],
    like: Annotated[
        Path | None, typer.Option(help="An earlier scan, for whatever these files do not say.")
    ] = None,
    dye: Annotated[str | None, typer.Option(help="A built-in dye, for picomoles.")] = None,
    phantom: Annotated[bool, typer.Option("--phantom", help="The subject is no mouse.")] = False,
    pixel_mm: Annotated[float | None, _option(SCANNER, "A pixel's size at the axis.")] = None,
    laser_azimuth_deg: Annotated[
        float | None, _option(SCANNER, "From the camera to the laser: 180 if they face.")
    ] = None,
    laser_diameter_mm: Annotated[float | None, _option(SCANNER, "The beam's, or else 1.")] = None,
    scanner: Annotated[Path | None, _option(SCANNER, "A scanner file, in place of these.")] = None,
    angle_step_deg: Annotated[float | None, _option(STAGE, "From each view to the next.")] = None,
    lifts_mm: Annotated[str | None, _option(STAGE, "Its heights in turn, as in 0,5,10.")] = None,
    clockwise: Annotated[
        bool, _option(STAGE, "Angles count so, seen from above.", "--clockwise")
    ] = False,
    downwards: Annotated[bool, _option(STAGE, "Heights count so.", "--downwards")] = False,
    excitation_nm: Annotated[float | None, _option(LIGHT, "The laser's wavelength.")] = None,
    emission_nm: Annotated[float | None, _option(LIGHT, "The emission filter's centre.")] = None,
    bandwidth_nm: Annotated[float | None, _option(LIGHT, "Its width, for picomoles.")] = None,
    exposure_s: Annotated[float | None, _option(LIGHT, "Of fluorescence frames.")] = None,
    em_gain: Annotated[float | None, _option(LIGHT, "Of those: 1 if there is none.")] = None,
    transmission: Annotated[float | None, _option(LIGHT, "Of those, for absolute yields.")] = None,
    excitation_exposure_s: Annotated[float | None, _option(LIGHT, "Of excitation frames.")] = None,
    excitation_em_gain: Annotated[float | None, _option(LIGHT, "Of those.")] = None,
    excitation_transmission: Annotated[float | None, _option(LIGHT, "Of those.")] = None,
    fluorescence: Annotated[str | None, _option(FILES, "Its files, as in '*_b.tif'.")] = None,
    excitation: Annotated[str | None, _option(FILES, "Its files.")] = None,
    white: Annotated[str | None, _option(FILES, "Its files.")] = None,
    ct: Annotated[str | None, _option(FILES, "The CT, or a pattern that picks it.")] = None,
    voxel_mm: Annotated[float | None, _option(FILES, "For a CT that does not say.")] = None,
) -> None:
    """Draft scan.yaml from the files in a folder, or for each scan of a study."""
    from fmtct.core.errors import InputError
    from fmtct.core.problems import noting, raise_all
    from fmtct.pipeline.intake.answers import Answers, parsed
    from fmtct.pipeline.intake.draft import draft_scan, needs_draft
    from fmtct.pipeline.intake.paired import paired_table
    from fmtct.pipeline.intake.survey import scans_in

    given = {
        key: parsed(key, str(value)) if key == "lifts_mm" or isinstance(value, float) else value
        for key, value in context.params.items()
        if value not in (None, "")
    }
    answers = Answers(given, _ask if sys.stdin.isatty() else None)
    scans = (scans_in(folder) if folder.is_dir() else []) or [folder]
    errors, unfinished = list[InputError](), False
    for scan in scans:
        if scan != folder and not needs_draft(scan):
            print(f"Kept {scan}, which has its manifest.")
            continue
        with noting(errors):
            draft = draft_scan(scan, answers, like)
            print(paired_table(draft.views, scan.resolve()), *draft.notes, sep="\n")
            print("Wrote", " and ".join(str(scan / path.name) for path in draft.written))
            print("".join(f"TODO: {question}\n" for question in draft.questions))
            unfinished |= bool(draft.questions)
    raise_all(errors)
    if unfinished:
        print("Run this again with those options too, or fill in the values marked TODO.")
    else:
        print(f"Next: fmtct {'run' if scans == [folder] else 'batch'} {folder} -o RESULT")


def _ask(question: str) -> str:
    return typer.prompt(question, default="", show_default=False, prompt_suffix=" ")
