"""What a result was made from, and by what."""

import hashlib
import os
import platform
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from importlib.metadata import distributions
from importlib.resources import files as package_files
from itertools import chain, islice
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from fmtct import __version__
from fmtct.core.errors import InputError
from fmtct.core.problems import raise_all
from fmtct.io.scan.folder import Scan, View, missing_file
from fmtct.io.volumes.atlas import atlas_files
from fmtct.io.volumes.files import volume_files
from fmtct.pipeline.results.folder import result_file
from fmtct.pipeline.stages.cache import file_digest
from fmtct.reconstruction.inputs import Settings
from fmtct.reconstruction.solvers import method_name

HASHING_THREADS = 4
PARTS = ("pipeline", "devices", "io", "registration", "reconstruction", "configs", "core")
LIBRARIES = (
    "numpy",
    "scipy",
    "numba",
    "scikit-fem",
    "scikit-image",
    "opencv-python-headless",
    "SimpleITK",
)


@dataclass(frozen=True)
class Job:
    """All that a run is given. `hashes` holds the SHA-256 of each file behind each named path."""

    scan: Scan
    settings: Settings
    atlas: Path | None
    mesh: Path | None
    hashes: dict[Path, dict[Path, str]]

    @property
    def options(self) -> dict[str, Any]:
        """The `settings` of result.json."""
        return vars(self.settings) | {
            "method": method_name(self.settings.method),
            "atlas": self.atlas and str(self.atlas),
            "mesh": self.mesh and str(self.mesh),
        }

    @property
    def inputs(self) -> dict[str, str]:
        """The `inputs` of result.json. A scan may move, so its files are named from its folder."""
        return {
            str(file)
            if path in (self.atlas, self.mesh)
            else relative_path(file, self.scan.path.parent): content
            for path, files in self.hashes.items()
            for file, content in files.items()
        }

    def content(self, *parts: Any) -> list[Any]:
        """Parts of the scan as plain data, with the content of each file in place of its path."""

        def plain(part: Any) -> Any:
            match part:
                case Path():
                    return list(self.hashes[part].values())
                case BaseModel() | View():
                    return {key: plain(value) for key, value in vars(part).items()}
                case tuple():
                    return list(map(plain, part))
            return repr(part)

        return plain(parts)


def describe_job(
    scan: Scan, settings: Settings, atlas: Path | str | None, mesh: Path | str | None
) -> Job:
    """Hash every file that the run will read."""
    if mesh and settings.edge_mm:
        cause = "a mesh of your own has its own edges"
        raise InputError(cause, "Give the mesh or the edge, not both")
    atlas, mesh = (Path(path).resolve() if path else None for path in (atlas, mesh))
    raise_all(missing_file(path) for path in (atlas, mesh) if path and not path.exists())
    files = {path: [path] for path in scan.named_paths()}
    volumes = (scan.ct.volume, scan.ct.labels, *scan.regions.values())
    files |= {path: volume_files(path) for path in volumes if isinstance(path, Path)}
    if atlas:
        files[atlas] = atlas_files(atlas)
    results = (scan.calibration.result if scan.calibration else None, scan.baseline)
    files |= {path: [result_file(path)] for path in results if path}
    if mesh:
        companions = map(mesh.with_suffix, (".node", ".elem", ".ele"))
        files[mesh] = [mesh, *filter(Path.exists, companions)]
    distinct = list(dict.fromkeys(chain(*files.values())))
    with ThreadPoolExecutor(HASHING_THREADS) as pool:
        digests = dict(zip(distinct, pool.map(file_digest, distinct), strict=True))
    hashes = {path: {file: digests[file] for file in files[path]} for path in files}
    return Job(scan, settings, atlas, mesh, hashes)


@cache
def versions() -> dict[str, str]:
    """Of fmtct, Python and the libraries that shape the numbers, and a hash of fmtct's files."""
    code = hashlib.sha256()
    for part in PARTS:
        for file in sorted(Path(str(package_files(f"fmtct.{part}"))).rglob("*.*")):
            if "__pycache__" not in file.parts and file.is_file():
                code.update(file.read_bytes())
    installed = {
        name: found.version for name in LIBRARIES for found in islice(distributions(name=name), 1)
    }
    python = platform.python_version()
    return {"fmtct": __version__, **installed, "python": python, "code": code.hexdigest()}


def relative_path(file: Path, folder: Path) -> str:
    return Path(os.path.relpath(file, folder)).as_posix()
