"""The CT half of a session."""

from collections.abc import Callable

import numpy as np

from fmtct.devices.acquisition import motion
from fmtct.devices.acquisition.exposure import checked_frame
from fmtct.devices.acquisition.plan import Plan
from fmtct.devices.acquisition.record import Record, write_counts
from fmtct.devices.acquisition.safety import Guard
from fmtct.devices.drivers.protocols import Counts, DeviceError


def take_ct(guard: Guard, plan: Plan, record: Record, say: Callable[[str], None]) -> None:
    """Take or attach the CT, unless the record has it."""
    if record.ct() is not None:
        return
    if guard.devices.external_ct:
        motion.rotate(guard, 0.0)
        motion.lift(guard, 0.0)
        # This waits for a person, so it has no time-out.
        record.attach_volume(guard.devices.external_ct.wait_for_volume())
        return
    if record.lacking_projections():
        # Nothing is said with the tube on, as a terminal can block.
        say("Warming up the tube, then taking the CT")
        with guard.interlocked():
            _take_projections(guard, plan, record)
    record.join_projections()


def _take_projections(guard: Guard, plan: Plan, record: Record) -> None:
    tube, panel = guard.devices.xray_tube, guard.devices.flat_panel
    geometry = plan.instrument.cone_beam
    assert tube and panel and geometry, "the plan was checked"
    settings = plan.protocol.ct

    def expose(lit: bool = True) -> Counts:
        counts = guard.call(panel.expose, settings.exposure_s, extra_s=settings.exposure_s)
        guard.check_interlock()
        if guard.call(tube.is_on) != lit:
            raise DeviceError(
                f"the X-ray tube is {'off' if lit else 'on'} when it should not be. Check the tube"
            )
        return checked_frame(counts, "flat panel")

    motion.lift(guard, geometry.clear_lift_mm)
    if not record.ct_dark.exists():
        darks = [expose(lit=False) for _ in range(plan.protocol.darks)]
        write_counts(record.ct_dark, np.stack(darks))
    for step in geometry.warm_up:
        guard.switch_on(tube.switch_on, step.voltage_kv, step.current_ma)
        guard.sleep(step.duration_s)
    guard.switch_on(tube.switch_on, settings.voltage_kv, settings.current_ma)
    # From here files are written through the guard: a disk that hangs must not leave the tube on.
    if not record.ct_flat.exists():
        flats = [expose() for _ in range(settings.flats)]
        guard.call(write_counts, record.ct_flat, np.stack(flats))
    motion.lift(guard, 0.0)
    for angle_deg, path in record.lacking_projections():
        motion.rotate(guard, angle_deg)
        guard.call(write_counts, path, expose())
    guard.switch_off()
