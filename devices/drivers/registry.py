"""Finds drivers by name, and opens the devices that they provide."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from fmtct.core.errors import InputError, naming
from fmtct.devices.drivers.protocols import PROTOCOLS
from fmtct.io.scan.instrument import Connection, Role

ENTRY_POINT_GROUP = "fmtct.drivers"
BUILT_IN = {
    "simulated": "fmtct.devices.simulated.driver:connect",
    "replay": "fmtct.devices.drivers.replay:connect",
    "micro-manager": "fmtct.devices.drivers.micro_manager.driver:connect",
    "serial-stage": "fmtct.devices.drivers.serial_stage:connect",
    "vendor-ct": "fmtct.devices.drivers.vendor_ct:connect",
}


@dataclass(frozen=True)
class Request:
    """What a driver is asked to open. Paths in `settings` are relative to `scanner_file`."""

    roles: tuple[Role, ...]
    settings: Mapping[str, Any]
    scanner_file: Path


Driver = Callable[[Request], AbstractContextManager[Mapping[str, Any]]]
"""Opens only the roles asked for, switching no source on, and releases its ports on leaving."""


def find_driver(name: str) -> Driver:
    """A built-in driver, or one that an installed package lists as an entry point."""
    if name in BUILT_IN:
        try:
            return resolve_name(BUILT_IN[name])
        except ModuleNotFoundError as error:
            raise InputError(
                f"the driver {name} needs {error.name}", "Install fmtct[hardware]"
            ) from error
    installed = entry_points(group=ENTRY_POINT_GROUP)
    if name not in installed.names:
        raise InputError(
            f"there is no driver {name!r}", f"Use one of {', '.join([*BUILT_IN, *installed.names])}"
        )
    return installed[name].load()


@contextmanager
def connect(
    connections: Iterable[Connection], scanner_file: Path, roles: Collection[str]
) -> Iterator[dict[str, Any]]:
    """Open those of `roles` that the connections provide, and no other device."""
    with ExitStack() as stack:
        devices: dict[str, Any] = {}
        for connection in connections:
            wanted = tuple(role for role in connection.provides if role in roles)
            if not wanted:
                continue
            with naming(scanner_file):
                driver = find_driver(connection.driver)
                request = Request(wanted, connection.settings, scanner_file)
                opened = stack.enter_context(driver(request))
                missing = [r for r in wanted if not isinstance(opened.get(r), PROTOCOLS[r])]
                if missing:
                    raise InputError(
                        f"the driver {connection.driver} gave no {', '.join(missing)}",
                        "Add it to its `settings`, or take it out of `provides`",
                    )
            devices |= {role: opened[role] for role in wanted}
        yield devices
