"""The optical half of a session: cooling, darks and views."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from fmtct.core.errors import InputError
from fmtct.devices.acquisition import motion
from fmtct.devices.acquisition.exposure import HIGHEST_LEVEL, Meter, Shot
from fmtct.devices.acquisition.plan import Plan
from fmtct.devices.acquisition.record import Record
from fmtct.devices.acquisition.safety import Guard
from fmtct.devices.acquisition.same_subject import shows_same_subject
from fmtct.devices.acquisition.shutter_check import confirm_closed
from fmtct.devices.drivers.protocols import DeviceError

COOLING_POLL_S = 2.0
TEMPERATURE_TOLERANCE_C = 2.0
Say = Callable[[str], None]


def take_optical(guard: Guard, plan: Plan, record: Record, say: Say) -> None:
    """Take the darks and frames that the record lacks, if the subject is still the same."""
    protocol, stops = plan.protocol, plan.protocol.stops
    lacking = [(index, stop) for index, stop in enumerate(stops) if record.lacking_channels(index)]
    if not lacking and (guard.devices.external_ct or not record.lacking_projections()):
        return  # the subject may have left
    _cool(guard, plan.instrument.camera_temperature_c, say)
    with guard.interlocked():
        motion.select_filter(guard, plan.instrument.opaque_filter or protocol.fluorescence.filter)
        meter = Meter(guard, plan)
        _require_same_subject(meter, record, say)
        _take_darks(meter, record, say)
        for index, stop in lacking:
            place = f"{stop.angle_deg:g} degrees, lift {stop.lift_mm:g} mm"
            say(f"View {index + 1} of {len(stops)}: {place}")
            motion.go_to(guard, stop)
            for channel in record.lacking_channels(index):
                shot = _take_frame(meter, channel, say)
                record.add_frame(index, channel, shot, guard.call(guard.devices.clock.now))
                if shot.level > HIGHEST_LEVEL:
                    say(f"  The {channel} frame is saturated. Did the laser miss the subject?")
                elif shot.em_gain < plan.em_gain(channel):
                    say(f"  Too bright for EM gain: the {channel} frame was taken without")
            record.write_manifest()


def switch_off_white_light(guard: Guard) -> None:
    lamp = guard.devices.white_light
    guard.call(lamp.switch_off)
    if guard.call(lamp.is_on):
        raise DeviceError("the white light does not go off. Check its switch")


def _cool(guard: Guard, wanted_c: float | Literal["preset"] | None, say: Say) -> None:
    if wanted_c is None:
        return
    camera, waited_s = guard.devices.camera, 0.0
    target_c = guard.call(camera.set_point_c) if wanted_c == "preset" else wanted_c
    say(f"Cooling the camera to {target_c:g} C")
    guard.call(camera.cool_to, target_c)
    while not (found_c := guard.call(camera.temperature_c)) <= target_c + TEMPERATURE_TOLERANCE_C:
        if waited_s >= guard.time_outs.cooling_s:
            raise DeviceError(
                f"the camera is at {found_c:g} C after {waited_s:g} s of cooling. "
                "Check its cooler, or give a warmer drivers.camera_temperature_c"
            )
        guard.sleep(COOLING_POLL_S)
        waited_s += COOLING_POLL_S


def _require_same_subject(meter: Meter, record: Record, say: Say) -> None:
    """Take the last white frame again, or else the last excitation frame, and compare."""
    plan = meter.plan
    if not any(map(record.finished_views, plan.protocol.channels)):
        return
    # Fluorescence will not do, as it changes by itself.
    channel = "white" if plan.protocol.white else "excitation"
    if not (finished := record.finished_views(channel)):
        say("There is no white or excitation frame to show that the subject has not moved")
        return
    say(f"Comparing the subject with view {finished[-1] + 1}")
    motion.go_to(meter.guard, plan.protocol.stops[finished[-1]])
    path, before = record.read_frame(finished[-1], channel)
    if not shows_same_subject(before, _take_frame(meter, channel, say).counts, plan.scanner.camera):
        raise InputError(
            "the camera no longer sees what this frame shows: another subject, or one that moved",
            "Begin a new scan in another folder",
            path,
        )


def _take_darks(meter: Meter, record: Record, say: Say) -> None:
    """At the longest exposure: dark current matters only in the dim frames, which have it too."""
    guard, plan = meter.guard, meter.plan
    for channel, limits in plan.protocol.channels.items():
        for em_gain in sorted({1.0, plan.em_gain(channel)}):
            if channel == "white" or record.dark_path(channel, em_gain).exists():
                continue
            say(f"Taking darks for {channel} at gain {em_gain:g}")
            motion.select_filter(guard, plan.instrument.opaque_filter or limits.filter)
            if em_gain > 1 and not meter.raise_gain(em_gain):
                raise DeviceError(
                    "the camera sees light with every source off. Find the leak, to use EM gain"
                )
            darks = [meter.shoot(limits.max_exposure_s).counts for _ in range(plan.protocol.darks)]
            guard.set_em_gain(1.0)
            record.add_darks(channel, em_gain, np.concatenate(darks))


def _take_frame(meter: Meter, channel: str, say: Say) -> Shot:
    """Every light, and the gain, is off before and after."""
    guard, protocol = meter.guard, meter.plan.protocol
    limits, em_gain = protocol.channels[channel], meter.plan.em_gain(channel)
    motion.select_filter(guard, limits.filter)
    if channel == "white":
        guard.set_em_gain(1.0)
        guard.call(guard.devices.white_light.switch_on)
        shot = meter.auto_expose(limits)
        switch_off_white_light(guard)
        return shot
    if protocol.laser:
        guard.switch_on(guard.devices.laser.open_shutter)
        _require_open_shutter(guard)
    if em_gain > 1:
        meter.raise_gain(em_gain, limits.min_exposure_s)
    shot, confirmed = meter.auto_expose(limits), True
    if protocol.laser:
        _require_open_shutter(guard)
        guard.switch_off()
        if channel == list(protocol.channels)[-1]:  # once a view
            confirmed = confirm_closed(meter, shot)
    if shot.em_gain > 1:
        guard.set_em_gain(1.0)
    if not confirmed:  # said only now, as a terminal can block
        say(f"  The {channel} frame is too dim to show that the shutter has closed")
    return shot


def _require_open_shutter(guard: Guard) -> None:
    if not guard.call(guard.devices.laser.shutter_is_open):
        raise DeviceError("the laser's shutter is closed when it should be open. Check the laser")
