"""The system matrix with unit columns. Products with all of them run here, on the CPU or GPU."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from fmtct.core.errors import InputError
from fmtct.reconstruction.solvers.system import System

# A node is left out if its dye gives less than this share of the median node's signal.
FAINTEST = 1e-4


def backend(device: str) -> tuple[ModuleType, Callable[[Any], np.ndarray]]:
    """A device's array API namespace, and the function that brings its arrays back to NumPy."""
    if device == "cpu":
        return np, np.asarray
    try:
        xp = import_module("array_api_compat.cupy")
        xp.zeros(1)
    except (ImportError, RuntimeError) as error:
        remedy = "Install fmtct[gpu], or use --device cpu"
        raise InputError(f"no GPU can be used ({error})", remedy) from error
    return xp, xp.asnumpy


@dataclass(frozen=True)
class Dictionary:
    """Atoms are the columns at unit length, so a coefficient is a signal in units of the noise."""

    atoms: np.ndarray  # (nodes, rows), zero for a node that is left out
    norms: np.ndarray  # (nodes,), the columns' lengths; zero for a node that is left out
    yield_per_coefficient: np.ndarray  # (nodes,)
    xp: ModuleType
    to_host: Callable[[Any], np.ndarray]
    device_atoms: Any

    @classmethod
    def of(cls, system: System, device: str) -> "Dictionary":
        norms = system.column_norms
        sensitivity = norms if system.volumes_mm3 is None else norms / system.volumes_mm3
        scale = 1 / np.where(sensitivity > FAINTEST * np.median(sensitivity), norms, np.inf)
        atoms = np.multiply(
            system.matrix.T, scale[:, None], out=np.empty(system.matrix.shape[::-1], np.float32)
        )
        xp, to_host = backend(device)
        return cls(atoms, norms * (scale > 0), scale, xp, to_host, xp.asarray(atoms))

    def correlate(self, signal: np.ndarray) -> np.ndarray:
        """Each atom's product with a signal, (rows,) to (nodes,)."""
        return self.to_host(self.device_atoms @ self._sent(signal)).astype(float)

    def combine(self, coefficients: np.ndarray) -> np.ndarray:
        """The signal of all atoms together, (nodes,) to (rows,)."""
        return self.to_host(self._sent(coefficients) @ self.device_atoms).astype(float)

    def energy_along(self, directions: np.ndarray) -> np.ndarray:
        """Each atom's summed squared products with the directions, (rows, k) to (nodes,)."""
        products = self.device_atoms @ self._sent(directions)
        return self.to_host(self.xp.vecdot(products, products)).astype(float)

    def correlate_beyond(self, signal: np.ndarray, known: np.ndarray) -> np.ndarray:
        """`correlate`, for atoms freed of the orthonormal directions `known`, at unit length."""
        left = np.maximum(1 - self.energy_along(known), 1e-4)  # less would magnify rounding
        return self.correlate(signal - known @ (known.T @ signal)) / np.sqrt(left)

    def outer_sum(self, weights: np.ndarray) -> np.ndarray:
        """Σ weight · atom · atomᵀ, from (nodes,) weights ≥ 0 to (rows, rows)."""
        xp, used = self.xp, np.flatnonzero(weights)
        scaled = xp.astype(xp.take(self.device_atoms, xp.asarray(used), axis=0), xp.float64)
        scaled *= xp.asarray(np.sqrt(weights[used])[:, None])
        return self.to_host(scaled.T @ scaled)

    def columns(self, nodes: np.ndarray) -> np.ndarray:
        """A few atoms, (rows, len(nodes)), in double precision."""
        return self.atoms[nodes].T.astype(float)

    def _sent(self, values: np.ndarray) -> Any:
        return self.xp.asarray(values.astype(np.float32))
