"""Exact fits of a few columns, (rows, k), to the data, (rows,), with coefficients t ≥ 0."""

import numpy as np
from scipy.optimize import nnls

STEPS_PER_COLUMN = 30  # SciPy's 3 are too few for columns as alike as those of neighbours


def nonnegative_fit(columns: np.ndarray, data: np.ndarray) -> tuple[np.ndarray, float]:
    """The t that minimises ‖columns t - data‖, and that length."""
    return nnls(columns, data, maxiter=STEPS_PER_COLUMN * columns.shape[1])


def weighted_lasso(columns: np.ndarray, data: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """The t that minimises ½‖columns t - data‖² + penaltiesᵀt.

    Its dual is a least-distance problem, which is one non-negative least-squares fit.
    """
    length = np.linalg.norm(data) or 1.0
    gains = (columns.T @ data - penalties) / length
    u = nonnegative_fit(np.vstack([columns, gains]), np.append(np.zeros(len(data)), 1))[0]
    return length * u / (1 - gains @ u)
