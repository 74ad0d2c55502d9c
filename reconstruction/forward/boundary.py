"""What the step in refractive index at the skin does to light."""

import numpy as np


def refracted_cosine(cosine_in_air: np.ndarray, index: float) -> np.ndarray:
    return np.sqrt(1 - (1 - cosine_in_air**2) / index**2)


def sideways_in_tissue(directions: np.ndarray, normals: np.ndarray, index: float) -> np.ndarray:
    """Snell's law: the part along the skin, in tissue, of directions (..., 3) in the air."""
    return (directions - np.vecdot(directions, normals)[..., None] * normals) / index


def refract(directions: np.ndarray, normals: np.ndarray, index: float) -> np.ndarray:
    """The directions (..., 3) in tissue of rays that arrive from the air. Normals point out."""
    inward = refracted_cosine(np.vecdot(directions, normals), index)
    return sideways_in_tissue(directions, normals, index) - inward[..., None] * normals


def transmittance(cosine_in_air: np.ndarray, index: float) -> np.ndarray:
    """Fresnel's, for unpolarised light going either way."""
    air, tissue = cosine_in_air, refracted_cosine(cosine_in_air, index)
    across = (air - index * tissue) / (air + index * tissue)
    along = (tissue - index * air) / (tissue + index * air)
    return 1 - (across**2 + along**2) / 2


def robin_factor(index: float) -> float:
    """A in fluence = 2·A·(outward flux) at the skin: 1 where the indices match."""
    roots, weights = np.polynomial.legendre.leggauss(32)
    cosine = (roots + 1) / 2
    passed = weights / 2 * transmittance(cosine, index) * cosine / index**2
    fluence_reflected = 1 - 2 * passed.sum()
    flux_reflected = 1 - 3 * passed @ refracted_cosine(cosine, index)
    return float((1 + flux_reflected) / (1 - fluence_reflected))


def radiance_per_flux(cosine_in_air: np.ndarray, index: float) -> np.ndarray:
    """Radiance in the air for unit flux out of the skin, in 1/sr. Lambert's would be 1/π."""
    # Under the skin, diffusion gives (fluence + 3·flux·cosine) / 4π.
    inside = (2 * robin_factor(index) + 3 * refracted_cosine(cosine_in_air, index)) / (4 * np.pi)
    return inside * transmittance(cosine_in_air, index) / index**2
