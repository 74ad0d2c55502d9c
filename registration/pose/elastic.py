"""The ways in which a body deforms most easily: the modes of a linear elastic solid.

The strain energy is ∫ μ ε:ε + λ/2 (tr ε)², with λ high to keep the volume and μ high in bone. Its
eigenvectors are found by Ritz's method, among sums of Gaussians. Under random smooth loads each
mode's amplitude is inversely proportional to its stiffness, and that is the prior on a posture.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.spatial.distance import cdist

from fmtct.core.volume import Volume
from fmtct.registration.anatomy.model import Anatomy

NODE_SPACING_MM = 2.0  # of the grid on which the energy is summed and a posture is kept
MOST_NODES = 12_000  # a larger body gets a wider grid
GAUSSIANS, MODES = 110, 220  # these resolve a fold of some 6 mm in a trunk
WIDTH = 2.0  # of a Gaussian, over the distance to its neighbours
BULK_STIFFNESS = 9.0  # λ/μ: Poisson's ratio is 0.45, since lungs and gut hold gas
BONE_STIFFNESS = 5.0  # over soft tissue's: that of a skeleton with its joints, not of a bone
RIDGE = 1e-10  # in mm⁻², on the Gaussians' weights
RIGID_MODES = 6
SOFT_MODES = 10  # bends and twists
DILATION = 0.2  # how likely a uniform change of volume is, against a squash
_SHEARS = np.abs(np.cross(np.eye(3)[:, None], np.eye(3)))
UNIFORM_STRAINS = np.array([np.eye(3), np.diag([1, -1, 0]), np.diag([1, 1, -2]), *_SHEARS])


@dataclass(frozen=True)
class Modes:
    """Displacement fields, each a weighted sum of basis functions.

    grid      the basis functions at each node, (i, j, k, functions).
    weights   of each function in each mode's x, y and z, (3, functions, modes).
    sizes     each mode's RMS over the body, (modes,). Their squares sum to 1 in each family.
    families  0 for a squash, 1 for a bend or twist, and 2 for the rest, (modes,). They have
              unlike causes (a bed, the pose, the gut), so each one's size is learned by itself.
    """

    centres_mm: np.ndarray
    width_mm: float
    grid: Volume
    weights: np.ndarray
    sizes: np.ndarray
    families: np.ndarray

    def __len__(self) -> int:
        return self.weights.shape[-1]

    def shifts_mm(self, amplitudes: np.ndarray) -> Volume:
        return self.grid.holding(self.grid.values @ (self.weights @ amplitudes).T)

    def detail_mm(self, amplitudes: np.ndarray) -> float:
        """The RMS of the part of a deformation that is neither squash, bend nor twist."""
        return float(np.linalg.norm((amplitudes * self.sizes)[self.families == 2]))

    def along(self, points_mm: np.ndarray, axes: np.ndarray) -> np.ndarray:
        """Each mode's shift at CT points, (n, 3), along axes, (n, k, 3). Gives (n, k, modes)."""
        basis = _basis(points_mm, self.centres_mm, self.width_mm)
        products = axes.astype(np.float32)[..., None] * basis.astype(np.float32)[:, None, None]
        weights = self.weights.reshape(-1, len(self)).astype(np.float32)
        return (products.reshape(-1, len(weights)) @ weights).reshape(*axes.shape[:2], len(self))


def elastic_modes(anatomy: Anatomy) -> Modes:
    """The uniform strains of a subject, and its softest modes other than the rigid ones."""
    skin = anatomy.skin_distance
    extent_mm = np.ptp(skin.bounds_mm, axis=0)
    spacing_mm = max(NODE_SPACING_MM, np.cbrt(extent_mm.prod() / MOST_NODES))
    shape = np.ceil(extent_mm / spacing_mm).astype(int) + 1
    grid = Volume(np.empty(shape), extent_mm / (shape - 1), skin.origin_mm)
    nodes = grid.position_mm(np.indices(shape).reshape(3, -1).T)
    inside = skin.sample(nodes) < spacing_mm / 4
    body = nodes[inside]

    centres, gap_mm = _spread_out(body, GAUSSIANS)
    width_mm = WIDTH * gap_mm
    basis = _basis(nodes, centres, width_mm)
    mass = basis[inside].T @ basis[inside] / len(body)
    # With M = Uᵀ U, the problem K w = k M w is an ordinary one in U w.
    whitening = linalg.inv(linalg.cholesky(mass + 1e-13 * np.eye(len(mass))))
    slopes = _slopes(body, centres, width_mm, basis[inside]).reshape(-1, len(mass)) @ whitening
    shear = 1 + BONE_STIFFNESS * _bone_shares(anatomy, grid).ravel()[inside]
    stiffness = _stiffness_matrix(slopes.reshape(len(body), 3, -1), shear)
    # The ridge keeps Gaussians from cancelling in the body and growing outside it.
    gaussians = whitening[: len(centres)]
    stiffness += np.kron(RIDGE * len(body) * np.eye(3), gaussians.T @ gaussians)
    softest = slice(RIGID_MODES, RIGID_MODES + MODES)
    stiffnesses, vectors = (part[..., softest] for part in np.linalg.eigh(stiffness))

    uniform = _uniform_strains(basis[inside].mean(0), mass)
    weights = np.concatenate([uniform, whitening @ vectors.reshape(3, len(mass), -1)], -1)
    count = len(UNIFORM_STRAINS)
    families = np.digitize(np.arange(weights.shape[-1]), [count, count + SOFT_MODES])
    # A holder supports the body, so that its softest modes are no softer than the others.
    sizes = np.r_[DILATION, np.ones(count - 1), 1 / (stiffnesses + stiffnesses[SOFT_MODES])]
    sizes /= np.sqrt(np.bincount(families, sizes**2))[families]
    grid = grid.holding(basis.reshape(*shape, -1))
    return Modes(centres, width_mm, grid, weights * sizes, sizes, families)


def _uniform_strains(means: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """Their weights, (3, functions, 6), for a mean shift of 0 and an RMS of 1 over the body."""
    weights = np.zeros((3, len(mass), len(UNIFORM_STRAINS)))
    weights[:, -4:-1] = UNIFORM_STRAINS.T
    weights[:, -1] = -means @ weights
    return weights / np.sqrt((weights * (mass @ weights)).sum((0, 1)))


def _stiffness_matrix(slopes: np.ndarray, shear: np.ndarray) -> np.ndarray:
    """K[a f, b g] = Σ μ (δ_ab ∇f·∇g + ∂_b f ∂_a g) + λ ∂_a f ∂_b g, from slopes (nodes, 3, f)."""
    flat = slopes.reshape(len(slopes), -1)
    weighted = flat * np.sqrt(shear)[:, None]
    products = (weighted.T @ weighted).reshape(*slopes.shape[1:], *slopes.shape[1:])
    crossed = products.transpose(2, 1, 0, 3).reshape(flat.shape[1], -1)
    gradients = np.kron(np.eye(3), np.einsum("afag->fg", products))
    return gradients + crossed + BULK_STIFFNESS * (flat.T @ flat)


def _basis(points_mm: np.ndarray, centres_mm: np.ndarray, width_mm: float) -> np.ndarray:
    """The Gaussians, then x, y, z and 1, so that every affine map is exact. (n, functions)."""
    gaussians = np.exp(cdist(points_mm, centres_mm, "sqeuclidean") / (-2 * width_mm**2))
    return np.c_[gaussians, (points_mm - centres_mm[0]) / width_mm, np.ones(len(points_mm))]


def _slopes(
    points_mm: np.ndarray, centres_mm: np.ndarray, width_mm: float, basis: np.ndarray
) -> np.ndarray:
    """The gradients of `basis`, (n, 3, functions)."""
    gaussians = basis[:, None, : len(centres_mm)] * (centres_mm.T - points_mm[..., None])
    affine = np.broadcast_to(np.eye(3, 4) / width_mm, (len(points_mm), 3, 4))
    return np.concatenate([gaussians / width_mm**2, affine], -1)


def _spread_out(points_mm: np.ndarray, count: int) -> tuple[np.ndarray, float]:
    """Points that are each the farthest from those before, and the last one's distance."""
    chosen, distances = [], np.full(len(points_mm), np.inf)
    for _ in range(min(count, max(2, len(points_mm) // 4))):
        chosen.append(points_mm[distances.argmax()])
        gap_mm = distances.max()
        distances = np.minimum(distances, cdist(chosen[-1][None], points_mm)[0])
    return np.array(chosen), float(gap_mm)


def _bone_shares(anatomy: Anatomy, grid: Volume) -> np.ndarray:
    """How much of the cell round each node is bone."""
    labels, stride = anatomy.labels, 3
    bones = [number for number, name in anatomy.tissues.items() if name == "bone"]
    is_bone = np.isin(labels.values[::stride, ::stride, ::stride], bones)
    points = labels.position_mm(np.argwhere(is_bone) * stride)
    cells = np.rint((points - grid.origin_mm) / grid.spacing_mm).astype(int)
    shares = np.zeros(grid.values.shape)
    np.add.at(shares, tuple(cells.T), stride**3 * labels.voxel_mm3 / grid.voxel_mm3)
    return shares
