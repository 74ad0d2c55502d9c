"""A lab's own driver, as a package would bring it. Its sources are files that outlive it."""

import threading
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.devices.acquisition.bench import Bench


@dataclass
class Source:
    flag: Path

    def switch_on(self, *settings):
        self.flag.touch()

    def switch_off(self):
        self.flag.unlink(missing_ok=True)

    def is_on(self):
        return self.flag.exists()

    open_shutter, close_shutter, shutter_is_open = switch_on, switch_off, is_on


@contextmanager
def connect(request):
    """If the file `stall` names a source, the second view hangs while that source is on."""
    folder, bench = request.scanner_file.parent, Bench()
    sources = {role: Source(folder / role) for role in ("laser", "xray_tube")}
    stall = folder / "stall"

    def before(_, name):
        bench.shutter, bench.tube = sources["laser"].is_on(), sources["xray_tube"].is_on() or None
        exposing = name.endswith("expose") and bench.angle == 90
        if exposing and stall.exists() and sources[stall.read_text()].is_on():
            (folder / "stalled").touch()
            threading.Event().wait()

    if (folder / "stalled").exists() and (folder / "port-is-dead").exists():
        raise OSError("the port is dead")
    bench.before = before
    yield vars(bench.devices()) | sources
