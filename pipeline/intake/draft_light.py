"""The optical parts of a draft: the scanner file, and the manifest's channels and views."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from fmtct.core.errors import InputError
from fmtct.core.loader import PLACEHOLDER, load_yaml
from fmtct.io.scan.folder import CHANNELS, Scan
from fmtct.io.scan.scanner_file import Scanner
from fmtct.pipeline.intake.answers import Answers
from fmtct.pipeline.intake.draft_file import NULL, is_unfinished, is_untouched
from fmtct.pipeline.intake.images import Image
from fmtct.pipeline.intake.views import DraftView, dark_for

SCANNER_NAME = "scanner.yaml"
SPOT_QUESTION = (
    "Without excitation frames, fill in each view's spot_mm: the lit point of the skin, as "
    "[x, y, z] in the CT (LPS). For a source that glows by itself, write `laser: null`."
)


@dataclass
class Light:
    """A value comes from the frames if they state it, else an option, else the earlier scan.

    Only for the wavelengths does an option go first. `found` is the folder's survey, and open
    questions are added to `questions`.
    """

    folder: Path
    found: dict[str, list[Path]]
    views: list[DraftView]
    darks: list[Image]
    answers: Answers
    earlier: Scan | None
    questions: list[str]

    def scanner(self) -> tuple[Path, dict[str, Any] | None]:
        """The scanner file's path, and its content if that must be written."""
        path, base = self._base_scanner
        camera = base.camera.given() if base else {}
        laser = base.laser.given() if base and base.laser else {}
        given, new_camera, new_laser = self.answers.given, dict(camera), dict(laser)
        if "matrix" not in camera:
            new_camera["pixel_mm"] = self.answers.get("pixel_mm", camera.get("pixel_mm"))
        users_own = path and path.is_relative_to(self.folder) and not is_untouched(path)
        if self.found["flat"] and not users_own:
            new_camera["flat"] = self.found["flat"][0]
        if self._has_excitation and "position_mm" not in laser:
            known_deg = laser.get("azimuth_deg")
            new_laser["azimuth_deg"] = self.answers.get("laser_azimuth_deg", known_deg)
        new_laser["wavelength_nm"] = self._laser_nm
        if "laser_diameter_mm" in given:
            new_laser["diameter_mm"] = given["laser_diameter_mm"]
        new_laser = {key: value for key, value in new_laser.items() if value is not None}

        if path and (new_camera, new_laser) == (camera, laser):
            return path, None
        target = self.folder / SCANNER_NAME
        if target.exists() and not is_untouched(target):
            wanted, has = new_camera | new_laser, camera | laser
            lacking = [f"{key}: {value}" for key, value in wanted.items() if has.get(key) != value]
            cause = f"it is your own file, and lacks {', '.join(lacking)}"
            raise InputError(cause, "Edit it, or remove it to have it drafted", target)
        return target, (base.given() if base else {}) | {"camera": new_camera, "laser": new_laser}

    def channels_and_views(self) -> tuple[dict[str, Any], list[dict[str, Any]]]:
        """A setting that all frames of a channel share stands once, with the channel."""
        entries: list[dict[str, Any]] = [
            {"angle_deg": view.angle_deg, "lift_mm": view.lift_mm}
            | {name: _frame_entry(image) for name, image in view.images.items()}
            for view in self.views
        ]
        channels = {}
        for name in CHANNELS if self._has_excitation else CHANNELS[:1]:
            images = [view.images[name] for view in self.views if name in view.images]
            frames = [entry[name] for entry in entries if name in entry]
            channels[name] = self._emission_band() if name == "fluorescence" else {}
            for key, values in self._settings(name, images).items():
                if len(set(values)) == 1 and (key, values[0]) != ("transmission", PLACEHOLDER):
                    channels[name][key] = values[0]
                else:
                    for frame, value in zip(frames, values, strict=True):
                        frame[key] = value
        for entry, laser in zip(entries, self._view_lasers(), strict=True):
            entry |= laser
        return channels, entries

    def same_bands(self) -> bool:
        """Whether the laser and the filter are those of the earlier scan."""
        if not self.earlier:
            return False
        laser, band = self.earlier.scanner.laser, self.earlier.manifest.channels.fluorescence
        before = (laser and laser.wavelength_nm, band.wavelength_nm)
        now = (self._laser_nm, self._filter_nm)
        return all(old in (new, None) for old, new in zip(before, now, strict=True))

    @cached_property
    def _base_scanner(self) -> tuple[Path | None, Scanner | None]:
        own = [p for p in self.found["scanner"] if not (is_untouched(p) and is_unfinished(p))]
        earlier = self.earlier and self.earlier.manifest.scanner
        paths = [self.answers.given.get("scanner"), *own, earlier]
        path = next((Path(path).absolute() for path in paths if path), None)
        return path, load_yaml(path, Scanner) if path else None

    @cached_property
    def _has_excitation(self) -> bool:
        return any("excitation" in view.images for view in self.views)

    @cached_property
    def _laser_nm(self) -> Any:
        base = self._base_scanner[1]
        known = base.laser.wavelength_nm if base and base.laser else None
        first = self.views[0]
        excitation = first.images.get("excitation")
        named = first.get("laser_nm") or (excitation.get("filter_nm") if excitation else None)
        return self._wavelength("excitation_nm", named or known)

    @cached_property
    def _filter_nm(self) -> Any:
        known = self._earlier_channel("fluorescence").get("wavelength_nm")
        named = self.views[0].images["fluorescence"].get("filter_nm")
        return self._wavelength("emission_nm", named or known)

    def _wavelength(self, key: str, known: float | None) -> Any:
        """With the user's own optics, it may stay unknown."""
        if self.found["optics"] or (self.earlier and self.earlier.optics):
            return self.answers.given.get(key, known)
        return self.answers.get(key, known)

    def _earlier_channel(self, name: str) -> dict[str, Any]:
        channel = self.earlier and getattr(self.earlier.manifest.channels, name)
        return channel.given() if channel else {}

    def _emission_band(self) -> dict[str, Any]:
        kept = self._earlier_channel("fluorescence") if self.same_bands() else {}
        named = self.views[0].images["fluorescence"].get("bandwidth_nm")
        bandwidth_nm = self.answers.given.get("bandwidth_nm", named or kept.get("bandwidth_nm"))
        return {"wavelength_nm": self._filter_nm, "bandwidth_nm": bandwidth_nm}

    def _settings(self, name: str, images: list[Image]) -> dict[str, list[Any]]:
        """Each setting's value for each image. None leaves it to the header, or unknown."""
        prefix = "excitation_" if name == "excitation" else ""
        given, kept = self.answers.given, self._earlier_channel(name)

        def setting(image: Image, key: str) -> Any:
            if key in image.header or key in image.name.facts:
                return None if key in image.header else image.get(key)
            if key == "em_gain":
                return given.get(prefix + key, kept.get(key))
            return self.answers.get(prefix + key, kept.get(key))

        settings = {key: [setting(i, key) for i in images] for key in ("exposure_s", "em_gain")}
        same_gain = set(settings["em_gain"]) == {kept.get("em_gain")}
        dark = kept.get("dark") if same_gain else None
        settings["dark"] = [dark_for(image, name, self.darks) or dark for image in images]
        earlier = kept.get("transmission") if self.same_bands() else None
        settings["transmission"] = [given.get(prefix + "transmission", earlier)] * len(images)
        if len({image.get("density") for image in images}) > 1:
            settings["transmission"] = [PLACEHOLDER] * len(images)
            self.questions.append(f"The {name} frames' filters differ. Fill in each transmission.")
        return settings

    def _view_lasers(self) -> list[dict[str, Any]]:
        """The `laser` key of each view that needs one."""
        base, count = self._base_scanner[1], len(self.views)
        aimed = bool(base and base.laser and base.laser.position_mm)
        entries = self.earlier.manifest.views if self.earlier else ()
        earlier = [view for view in entries if not view.skip]
        if earlier and not any(view.laser for view in earlier):
            return [{"laser": NULL}] * count
        # A point on the skin is that animal's own.
        if len(earlier) == count and all(v.laser and v.laser.position_mm for v in earlier):
            return [{"laser": view.laser} for view in earlier]
        moves = len({view.point for view in self.views}) > 1
        if not self._has_excitation and (moves or not aimed):
            self.questions.append(SPOT_QUESTION)
            return [{"laser": {"spot_mm": PLACEHOLDER}}] * count
        if moves and aimed:
            return [{"laser": {"azimuth_deg": self.answers.get("laser_azimuth_deg")}}] * count
        return [{}] * count


def _frame_entry(image: Image) -> dict[str, Any]:
    frame = image.indices[0] if len(image.indices) == 1 else list(image.indices) or None
    return {"file": image.file, "frame": frame}
