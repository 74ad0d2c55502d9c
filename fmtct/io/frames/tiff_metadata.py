"""What OME's XML, Micro-Manager's JSON and ImageJ's description say about a TIFF's pages."""

import math
import re
from dataclasses import replace
from typing import Any
from xml.etree.ElementTree import Element, fromstring

from fmtct.io.contents import MM_PER_UNIT, Frames

SECONDS_PER_UNIT = {"min": 60.0, "s": 1.0, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9}
EM_GAIN_PROPERTY = re.compile(r"(multiplier|em(ccd)?)[ _]?gain", re.IGNORECASE)
PLAIN_PORTS = re.compile(r"conventional|normal|low ?noise|high ?capacity", re.IGNORECASE)


def with_layout(frames: Frames, sizes: list[int]) -> Frames:
    """Note the axes that the pages run along, slowest first, if there are several."""
    sizes = [size for size in sizes if size > 1]
    if len(sizes) < 2 or math.prod(sizes) != len(frames.counts):
        return frames
    return replace(frames, layout=(*sizes, *frames.counts.shape[1:]))


def with_imagej(frames: Frames, fields: dict[str, Any], resolution: tuple[float, ...]) -> Frames:
    """`resolution` is in pixels per unit. y and z have the unit of x unless they name their own."""
    frames = with_layout(frames, [fields.get(axis, 1) for axis in ("frames", "slices", "channels")])
    labels = fields.get("Labels", ())
    if isinstance(labels, list) and len(labels) == len(frames.counts):
        frames = replace(frames, captions=tuple(label.partition("\n")[0] for label in labels))
    units = [fields.get(key, fields.get("unit")) for key in ("unit", "yunit", "zunit")]
    if "spacing" not in fields or not all(resolution):
        return frames
    return _with_voxel(frames, [1 / resolution[0], 1 / resolution[1], fields["spacing"]], units)


def with_ome(frames: Frames, xml: str) -> Frames:
    """The XML may describe the other files of a set too. Then only what all share is taken."""
    root = fromstring(xml)
    images = root.findall("{*}Image/{*}Pixels")
    if not images:
        return frames
    types = {item.get("ID"): item.get("Type") for item in root.iterfind(".//{*}Detector")}
    planes = [plane for image in images for plane in _planes(image, len(frames.counts))]
    frames = _with_settings(
        frames,
        [_exposure_s(plane) for plane, _ in planes],
        [_detector_gain(channel, types) for _, channel in planes],
        # The pages of several images may be interleaved.
        [_channel_caption(channel) for _, channel in planes] if len(images) == 1 else [],
    )
    first = images[0]
    slowest, *others = (int(first.get(f"Size{axis}", 1)) for axis in _slowest_first(first))
    return _with_voxel(
        with_layout(frames, [slowest, len(images), *others]),
        [float(first.get(f"PhysicalSize{axis}", 0)) for axis in "XYZ"],
        [first.get(f"PhysicalSize{axis}Unit", "µm") for axis in "XYZ"],
    )


def with_micro_manager(frames: Frames, page_tags: list[Any]) -> Frames:
    """Add what Micro-Manager noted on each page, in its image stacks and in NDTiff."""
    if not all(isinstance(tags, dict) for tags in page_tags):
        return frames
    pages = [{key: _property(value) for key, value in tags.items()} for tags in page_tags]
    return _with_settings(
        frames,
        [_number(page.get("Exposure-ms") or page.get("Exposure")) / 1e3 for page in pages],
        [_camera_gain(page) for page in pages],
        [f"{page.get('Channel', '')} {page.get('PositionName', '')}".strip() for page in pages],
    )


def _property(value: Any) -> str:
    return str(value.get("PropVal", "") if isinstance(value, dict) else value)


def _slowest_first(image: Element) -> str:
    return image.get("DimensionOrder", "XYCZT")[:1:-1]


def _planes(image: Element, pages: int) -> list[tuple[Element, Element]]:
    """Each page's Plane and Channel, in order. Those that the XML leaves out are empty."""
    axes, blank = _slowest_first(image), Element("")
    sizes = [int(image.get(f"Size{axis}", 1)) for axis in axes]
    channels = dict(enumerate(image.iterfind("{*}Channel")))
    if planes := image.findall("{*}Plane"):
        planes.sort(key=lambda plane: [int(plane.get(f"The{axis}", 0)) for axis in axes])
        return [(plane, channels.get(int(plane.get("TheC", 0)), blank)) for plane in planes]
    if math.prod(sizes) != pages:
        return [(blank, channel) for channel in channels.values()]
    run, count = math.prod(sizes[axes.index("C") + 1 :]), sizes[axes.index("C")]
    return [(blank, channels.get(page // run % count, blank)) for page in range(pages)]


def _exposure_s(plane: Element) -> float:
    unit_s = SECONDS_PER_UNIT.get(plane.get("ExposureTimeUnit", "s"), math.nan)
    return _number(plane.get("ExposureTime")) * unit_s


def _detector_gain(channel: Element, types: dict[str | None, str | None]) -> float:
    settings = channel.find("{*}DetectorSettings")
    if settings is None:
        return math.nan
    kind = types.get(settings.get("ID"))
    if kind in ("CCD", "CMOS"):
        return 1.0
    return _number(settings.get("Gain")) if kind in ("EMCCD", None) else math.nan


def _channel_caption(channel: Element) -> str:
    words = [channel.get("Name", "")]
    for word, key in (("ex", "ExcitationWavelength"), ("em", "EmissionWavelength")):
        if key in channel.attrib and channel.get(f"{key}Unit", "nm") == "nm":
            words.append(f"{word}{_number(channel.get(key)):.0f}")
    return " ".join(words).strip()


def _camera_gain(page: dict[str, str]) -> float:
    """The EM gain of the camera that took the frame: a rig may have several.

    Only Andor's adapter calls it `Gain`. For PVCAM, PICAM and CMOS cameras that is analogue.
    """
    prefix = (page.get("Camera") or page.get("Core-Camera") or "Camera") + "-"
    camera = {key.removeprefix(prefix): page[key] for key in page if key.startswith(prefix)}
    amplifier = camera.get("Output_Amplifier") or camera.get("Port", "")
    if PLAIN_PORTS.search(amplifier) or camera.get("EMSwitch") == "Off":
        return 1.0
    if camera.keys() & {"Output_Amplifier", "EMSwitch"}:
        return _number(camera.get("Gain"))
    return _number(next((camera[key] for key in camera if EM_GAIN_PROPERTY.fullmatch(key)), None))


def _number(text: str | None) -> float:
    try:
        return float(text or "nan")
    except ValueError:
        return math.nan


def _with_voxel(frames: Frames, steps: list[float], units: list[Any]) -> Frames:
    voxel_mm = tuple(
        abs(step) * MM_PER_UNIT.get(str(unit).lower(), 0)
        for step, unit in zip(steps, units, strict=True)
    )
    return replace(frames, voxel_mm=voxel_mm) if all(voxel_mm) else frames


def _with_settings(
    frames: Frames, exposures_s: list[float], em_gains: list[float], captions: list[str]
) -> Frames:
    """Each list is taken if it is whole."""
    count = len(frames.counts)

    def for_each_frame(values: list[float]) -> tuple[float, ...]:
        if any(map(math.isnan, values)):
            return ()
        if len(set(values)) == 1:
            return (values[0],)
        return tuple(values) if len(values) == count else ()

    earlier = frames.captions or ("",) * count
    if len(captions) == count and any(captions):
        captions = [f"{old} {new}".strip() for old, new in zip(earlier, captions, strict=True)]
        frames = replace(frames, captions=tuple(captions))
    return replace(
        frames,
        exposures_s=for_each_frame(exposures_s) or frames.exposures_s,
        em_gains=for_each_frame(em_gains) or frames.em_gains,
    )
