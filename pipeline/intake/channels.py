"""Which images are fluorescence, excitation and white light: by wavelength, word, then content."""

import re
from collections import defaultdict
from collections.abc import Callable
from itertools import permutations
from statistics import mean, median

from fmtct.core.errors import InputError
from fmtct.io.scan.folder import CHANNELS
from fmtct.pipeline.intake.answers import Answers, fitting
from fmtct.pipeline.intake.images import Image
from fmtct.pipeline.intake.names import CHANNEL_WORDS, named_role

ALL_CHANNELS = (*CHANNELS, "white")
SAME_BAND_NM = 10  # a filter this near the laser passes it
WHITE_LIT_SHARE = 0.18  # a lamp lights the whole animal, a laser a part of it
MORE_GAIN = 5  # in variance per count, beyond what an analogue gain would give
MORE_LIGHT = 10  # in counts per second, beyond what a neutral filter is likely to undo
MOST_VIEWS = 0.75  # sharp edges pass for gain in a few


def sort_channels(
    images: list[Image], answers: Answers, notes: list[str]
) -> dict[str, list[Image]]:
    """The images of each of `ALL_CHANNELS`. `notes` gets a line for each placed by content."""
    _drop_shared_words(images)
    _place_bands(images, answers)
    images = _of_one_band(_of_one_band(images, "laser_nm", answers), "filter_nm", answers)
    channels: dict[str, list[Image]] = {name: [] for name in ALL_CHANNELS}
    patterns = {name: answers.given[name] for name in ALL_CHANNELS if name in answers.given}
    unnamed: list[Image] = []
    for image in images:
        chosen = (name for name, pattern in patterns.items() if image.file.match(pattern))
        channel = next(chosen, named_channel(image))
        (channels[channel] if channel else unnamed).append(image)
    if not (channels["fluorescence"] or unnamed):
        # "ex680" alone may just name the laser.
        unnamed = [image for image in channels["excitation"] if not _word(image)]
        channels["excitation"] = [image for image in channels["excitation"] if _word(image)]

    for name, series in _by_content(_series(unnamed), channels, answers).items():
        channels[name] = series
        notes.append(f"No name tells the {name} frames. They are those like {series[0].file.name}.")
    return channels


def named_channel(image: Image) -> str | None:
    word = _word(image)
    laser_nm, filter_nm = image.get("laser_nm"), image.get("filter_nm")
    if laser_nm and filter_nm and word != "white":
        return "excitation" if abs(filter_nm - laser_nm) <= SAME_BAND_NM else "fluorescence"
    return word or ("fluorescence" if filter_nm else "excitation" if laser_nm else None)


def _word(image: Image) -> str | None:
    return named_role(image.name.rest, CHANNEL_WORDS)


def _drop_shared_words(images: list[Image]) -> None:
    """A channel's word in every name is the study's, as in fluo_white_1 and fluo_trans_1."""
    shared = set.intersection(*(set(image.name.words) for image in images)) if images else set()
    for image in images:
        parts = re.split(r"([^\W\d_]+)", image.name.rest)
        own = "".join(part for part in parts if part not in shared)
        if named_role(own, CHANNEL_WORDS):
            image.name.rest = own


def _place_bands(images: list[Image], answers: Answers) -> None:
    """An unmarked wavelength that differs between images is their filter's.

    Of several filters, the shortest passes the laser, unless its images are named fluorescence.
    """
    if len({image.get("band_nm") for image in images} - {None}) > 1:
        for image in images:
            if band_nm := image.get("band_nm"):
                image.name.facts.setdefault("filter_nm", band_nm)
    filters_nm = {nm for image in images if (nm := image.get("filter_nm"))}
    if len(filters_nm) > 1 and not any(image.get("laser_nm") for image in images):
        shortest = [image for image in images if image.get("filter_nm") == min(filters_nm)]
        if _word(shortest[0]) != "fluorescence":
            for image in images:
                image.name.facts["laser_nm"] = answers.given.get("excitation_nm", min(filters_nm))


def _of_one_band(images: list[Image], key: str, answers: Answers) -> list[Image]:
    """A scan has one laser and one emission filter, though a folder may hold several."""
    glowing = [image for image in images if named_channel(image) == "fluorescence"]
    bands_nm = sorted({nm for image in glowing if (nm := image.get(key))})
    if len(bands_nm) < 2:
        return images
    option = "excitation_nm" if key == "laser_nm" else "emission_nm"
    listed = ", ".join(f"{nm:g}" for nm in bands_nm)
    chosen_nm = answers.choose(option, f"the frames are at {listed} nm", "Which is to be used?")
    if chosen_nm not in bands_nm:
        raise InputError(f"no frame is at {chosen_nm:g} nm", f"Choose one of {listed}")
    return [image for image in images if image.get(key) not in set(bands_nm) - {chosen_nm}]


def _series(images: list[Image]) -> list[list[Image]]:
    """Images with like names. Where they differ only by a counter, channels may take turns."""
    groups: dict[tuple, list[Image]] = defaultdict(list)
    for image in images:
        kind = image.name.words, image.get("channel_index"), image.file.suffix, image.look.picture
        groups[kind].append(image)
    return [part for group in groups.values() for part in _in_turns(group)]


def _in_turns(images: list[Image]) -> list[list[Image]]:
    """Every third or second image is a series, if one of them stands out from view to view."""

    def stands_out(one: Image, other: Image) -> bool:
        white = _lit_share(one) > max(WHITE_LIT_SHARE, 2 * _lit_share(other))
        return white or _gain(one) > MORE_GAIN * _gain(other)

    for period in (3, 2):
        parts = [images[start::period] for start in range(period)]
        if len(images) % period == 0 and len(images) > period:
            votes = [mean(map(stands_out, *pair)) for pair in permutations(parts, 2)]
            if max(votes) >= MOST_VIEWS:
                return parts
    return [images]


def _by_content(
    series: list[list[Image]], channels: dict[str, list[Image]], answers: Answers
) -> dict[str, list[Image]]:
    """The series for the channels that are still empty."""
    # A stray picture is no channel.
    views = len(channels["fluorescence"]) or max(map(len, series), default=0)
    series = [images for images in series if 2 * len(images) > views]
    series.sort(key=lambda images: (images[0].look.picture, _typical(images, _lit_share)))
    wanted = [name for name in CHANNELS if not channels[name]]
    found: dict[str, list[Image]] = {}
    if not channels["white"] and len(series) > ("fluorescence" in wanted):
        broad = series[-1][0].look.picture or _typical(series[-1], _lit_share) > WHITE_LIT_SHARE
        if broad or len(series) > len(wanted):
            found["white"] = series.pop()
    if len(series) > 1 or "fluorescence" not in wanted:
        series = [images for images in series if not images[0].look.picture]
    if len(series) == len(wanted) == 2 and (dimmer := _dimmer(*series)) is not None:
        return found | {"fluorescence": series[dimmer], "excitation": series[1 - dimmer]}
    for channel in wanted:
        if series:
            found[channel] = series.pop(_asked(channel, series, answers) if len(series) > 1 else 0)
    return found


def _dimmer(*pair: list[Image]) -> int | None:
    """Which of two series is fluorescence: it needs far more gain, or gives far less light."""
    for measure, factor in ((_gain, MORE_GAIN), (_slowness, MORE_LIGHT)):
        first, second = (_typical(images, measure) for images in pair)
        if max(first, second) > factor * min(first, second):
            return int(second > first)
    return None


def _asked(channel: str, series: list[list[Image]], answers: Answers) -> int:
    listed = ", ".join(images[0].file.name for images in series)
    question = f"Which is {channel}, by a pattern such as '*_b*'?"
    pattern = answers.choose(channel, f"the series start with {listed}", question)
    return fitting(pattern, [images[0].file for images in series])


def _gain(image: Image) -> float:
    return image.look.variance_per_count


def _lit_share(image: Image) -> float:
    return image.look.lit_share


def _slowness(image: Image) -> float:
    """Seconds per count, without EM gain."""
    return (image.get("exposure_s") or 1) * (image.get("em_gain") or 1) / image.look.peak_counts


def _typical(images: list[Image], measure: Callable[[Image], float]) -> float:
    return median(map(measure, images))
