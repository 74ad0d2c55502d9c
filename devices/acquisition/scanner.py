"""A session on the instrument that a scanner file describes."""

from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import MISSING, fields
from pathlib import Path

from fmtct.configs.shipped import config_path
from fmtct.core.errors import InputError
from fmtct.devices.acquisition.calls import Call
from fmtct.devices.acquisition.plan import Plan, make_plan
from fmtct.devices.acquisition.protocol import ScanProtocol
from fmtct.devices.acquisition.record import check_folder
from fmtct.devices.acquisition.safety import SOURCES, switch_off_sources
from fmtct.devices.acquisition.session import acquire
from fmtct.devices.acquisition.watchdog import watchdog
from fmtct.devices.drivers.protocols import PROTOCOLS, DeviceError, Devices
from fmtct.devices.drivers.registry import connect
from fmtct.devices.drivers.vendor_ct import FinishedCt

# Those that have no default.
NEEDED_ROLES = [
    field.name for field in fields(Devices) if field.default is field.default_factory is MISSING
]


def acquire_on_scanner(
    protocol: ScanProtocol,
    scanner: str | Path,
    out: Path,
    resume: bool = False,
    ct: Path | None = None,
    say: Callable[[str], None] = lambda line: None,
) -> Path:
    """Connect to a scanner, take a scan under the watchdog, and give its folder.

    protocol  from `load_protocol`.
    scanner   a scanner file, or the name of a built-in one.
    out       the scan folder: a new or empty one, or with `resume` the one to finish.
    ct        a finished volume to attach, in place of taking one.
    say       gets a line for each step.
    """
    plan = make_plan(protocol, config_path("scanners", scanner).absolute())
    instrument = plan.instrument
    check_folder(Path(out), plan, resume)
    provided = {role for connection in instrument.connections for role in connection.provides}
    if lacking := [role for role in NEEDED_ROLES if role not in provided]:
        cause = f"no connection provides {', '.join(lacking)}"
        raise InputError(cause, "Add a driver for each", plan.scanner_file)
    if ct and not ct.exists():
        raise InputError("there is no such file or folder", "Check the path", ct)
    with watchdog(instrument, plan.scanner_file, Path(out)) as arm:
        # Do now what the watchdog would do, while it is harmless to find that it cannot.
        with _opened(plan, SOURCES, say) as sources:
            switch_off_sources(sources, instrument.time_outs.switch_off_s)
        with _opened(plan, PROTOCOLS, say) as opened:
            arm()
            if ct:
                opened["external_ct"] = FinishedCt(ct)
            return acquire(protocol, plan.scanner_file, Devices(**opened), out, resume, say)


@contextmanager
def _opened(plan: Plan, roles: Collection[str], say: Callable[[str], None]) -> Iterator[dict]:
    """The devices by role. Opening and releasing them have time-outs too."""
    stack, time_outs = ExitStack(), plan.instrument.time_outs
    connection = connect(plan.instrument.connections, plan.scanner_file, roles)
    try:
        opening = Call("connecting", lambda: stack.enter_context(connection))
        yield opening.result(time_outs.connect_s)
    finally:
        try:
            Call("disconnecting", stack.close).result(time_outs.call_s)
        except DeviceError as error:
            # It must not hide why the session ended, nor fail a finished scan.
            say(f"Warning: {error}")
