"""A scan's manifest and scanner file, drafted from the files in its folder."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from fmtct.core.atomic import write_text
from fmtct.core.errors import InputError, naming
from fmtct.core.problems import raise_all
from fmtct.io.scan.folder import MANIFEST_NAME, Scan, load_scan
from fmtct.io.scan.manifest import Manifest
from fmtct.io.scan.scanner_file import Scanner
from fmtct.io.tables.files import TABLE_SUFFIXES
from fmtct.pipeline.intake.answers import Answers, option
from fmtct.pipeline.intake.channels import sort_channels
from fmtct.pipeline.intake.draft_ct import ct_section
from fmtct.pipeline.intake.draft_file import drafted_text, is_unfinished, is_untouched
from fmtct.pipeline.intake.draft_light import SCANNER_NAME, Light
from fmtct.pipeline.intake.images import Image, read_images
from fmtct.pipeline.intake.logbook import log_images, log_views, read_logbook
from fmtct.pipeline.intake.survey import survey
from fmtct.pipeline.intake.views import DraftView, pair, place_stage

DARK_WITHIN_SIGMAS = 6
MOST_LISTED = 5


@dataclass
class Draft:
    """What `draft_scan` did.

    Attributes:
        views: With the images that were paired.
        written: The new files.
        notes: What was judged from content, left out, or could not be read.
        questions: What only the user can settle. Each stands for a TODO in the files.
    """

    views: list[DraftView] = field(default_factory=list)
    written: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    questions: list[str] = field(default_factory=list)


def needs_draft(folder: Path) -> bool:
    """Whether it has no manifest, or only a draft with open questions that nobody has edited."""
    manifest = folder / MANIFEST_NAME
    unfinished = is_unfinished(manifest) or is_unfinished(folder / SCANNER_NAME)
    return not manifest.exists() or (is_untouched(manifest) and unfinished)


def draft_scan(
    folder: Path | str, answers: Answers | None = None, like: Path | None = None
) -> Draft:
    """Write scan.yaml, and scanner.yaml unless one that exists serves as it is.

    Args:
        folder: Holds the frames and the CT of one scan.
        answers: For what no file says.
        like: An earlier scan on the same instrument, for what they leave open.
    """
    folder, answers = Path(folder).resolve(), replace(answers or Answers(), unanswered={})
    if not folder.is_dir():
        raise InputError("it is not a folder", "Name the folder with the frames and the CT", folder)
    if not needs_draft(folder):
        remedy = "Run `fmtct check` on it, or remove it to start again"
        raise InputError("it is already there", remedy, folder / MANIFEST_NAME)
    earlier, draft = load_scan(like) if like else None, Draft()
    with naming(folder):
        manifest, scanner = _contents(folder, answers, earlier, draft)
    draft.questions[:0] = [f"{text} ({option(key)})" for key, text in answers.unanswered.items()]

    # Both are checked before either is written.
    texts, scanner_path, manifest_path = {}, folder / SCANNER_NAME, folder / MANIFEST_NAME
    if scanner:
        texts[scanner_path] = drafted_text(scanner_path, scanner, Scanner, [])
    comments = draft.questions + draft.notes
    texts[manifest_path] = drafted_text(manifest_path, manifest, Manifest, comments)
    for path, text in texts.items():
        write_text(path, text)
        draft.written.append(path)
    return draft


def _contents(
    folder: Path, answers: Answers, earlier: Scan | None, draft: Draft
) -> tuple[dict[str, Any], dict[str, Any] | None]:
    """The manifest, and the scanner file if a new one is needed."""
    found = survey(folder)
    draft.views, darks = _views(folder, found, answers, earlier, draft.notes)
    light = Light(folder, found, draft.views, darks, answers, earlier, draft.questions)
    scanner_path, scanner = light.scanner()
    channels, views = light.channels_and_views()
    # What was measured at other wavelengths does not carry over.
    kept = earlier.manifest.given() if earlier and light.same_bands() else {}
    phantom = answers.given.get("phantom") or (earlier and earlier.subject.kind == "phantom")

    def only(role: str) -> Path | None:
        if others := found[role][1:]:
            draft.notes.append(f"{found[role][0].name} is used, and not {_listed(others)}.")
        return next(iter(found[role]), None)

    ct = ct_section(found, answers, earlier, draft.notes, draft.questions)
    landmarks = {"ct": only("ct_points"), "frames": only("clicks")}
    manifest = {
        "format": 1,
        "subject": {"id": folder.name, "kind": "phantom" if phantom else "mouse"},
        "dye": answers.given.get("dye", kept.get("dye")),
        "calibration": None if "dye" in answers.given else kept.get("calibration"),
        "scanner": scanner_path,
        "ct": ct | {"beads": only("beads")},
        "optics": only("optics") or kept.get("optics"),
        "landmarks": landmarks if any(landmarks.values()) else None,
        "channels": channels,
        "views": views,
    }
    return manifest, scanner


def _views(
    folder: Path,
    found: dict[str, list[Path]],
    answers: Answers,
    earlier: Scan | None,
    notes: list[str],
) -> tuple[list[DraftView], list[Image]]:
    """The views, and the darks."""
    unreadable: list[InputError] = []
    darks = found["dark"] + found["background"]
    images = read_images(found["frames"] + darks, folder, unreadable)
    logbook = read_logbook(found["logbook"][0]) if found["logbook"] else None
    if logbook:
        notes.append(f"{logbook.path.name} is read as the log of the frames.")
        log_images(logbook, images)
    channels = sort_channels([i for i in images if i.file not in darks], answers, notes)
    if not channels["fluorescence"]:
        raise_all(unreadable)
        remedy = "Name the scan's folder, or pick them out, as in --fluorescence '*_b.tif'"
        raise InputError("it holds no fluorescence frames that fmtct can tell", remedy)
    views = pair(channels)
    if logbook:
        log_views(logbook, views)
    place_stage(views, answers, earlier)
    stated = "lifts_mm" in answers.given or views[0].get("lift_mm") is not None
    if len(views) > 1 and not (stated or any(view.lift_mm for view in views)):
        notes.append("No name gives a height. If the stage was raised, give --lifts-mm.")

    dark_images = [image for image in images if _is_dark(image, found)]
    used = {image.file for view in views for image in view.images.values()}
    used |= {image.file for image in dark_images}
    tables = [path for path in found["other"] if path.suffix.lower() in (*TABLE_SUFFIXES, ".fcsv")]
    if left_out := tables + sorted({image.file for image in images} - used) + found["mask"]:
        notes.append(f"Not placed: {_listed(left_out)}.")
    notes += map(str, unreadable)
    return views, dark_images


def _is_dark(image: Image, found: dict[str, list[Path]]) -> bool:
    """A "background" may just as well be the animal before its injection."""
    unlit = image.look.peak_counts < DARK_WITHIN_SIGMAS * image.look.noise_counts
    return image.file in found["dark"] or (unlit and image.file in found["background"])


def _listed(paths: list[Path]) -> str:
    more = f" and {len(paths) - MOST_LISTED} more" if len(paths) > MOST_LISTED else ""
    return ", ".join(path.name for path in paths[:MOST_LISTED]) + more
