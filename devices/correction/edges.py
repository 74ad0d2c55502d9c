"""How two series of frames lie against each other, from the edges that they share.

The outline, the markers' shadows and pigment show in every channel, whatever lights the skin. Each
frame is reduced to its local contrast, which fades where noise would outweigh it,

    contrast = (frame − mean) · mean / (mean² + variance),

and the two series are cross-correlated through a band-pass filter, all views together.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy import fft

from fmtct.devices.correction.noise import SIGMAS_PER_MAD

MEAN_PIXELS = 11  # the side of the box over which the mean is taken
BAND = 0.3  # cycles per pixel: the filter, k·exp(−k²/2), passes little above this
NEAR_PIXELS = 32  # round a peak, where the correlation's own scatter is measured
CLEAR_SIGMAS = 7.0  # of a peak's curvature; the highest peak of noise alone has about 5


@dataclass(frozen=True)
class Peak:
    """No shift shows along a straight edge, so a peak may be sharp one way only."""

    height: float
    shift_px: np.ndarray  # (down, right), of the frames against the reference; 0 where not sharp
    errors_px: np.ndarray
    sharp_ways: int  # 0, 1 or 2


@dataclass(frozen=True)
class Edges:
    """The filtered spectra of a series of frames, (frames, rows, columns), up to `BAND`."""

    spectra: np.ndarray
    shape: tuple[int, int]  # of a frame

    @classmethod
    def of(cls, frames: Iterable[tuple[np.ndarray, np.ndarray]], shape: tuple[int, int]) -> "Edges":
        """`frames` are pairs of an image and its variance, NaN where masked."""
        band = np.ix_(*_band(shape))
        number = np.hypot(*_wavenumbers(shape))
        passed = (number * np.exp(-(number**2) / 2)).astype(np.float32)
        spectra = [fft.rfft2(_local_contrast(*frame))[band] * passed for frame in frames]
        return cls(np.array(spectra), shape)

    def picked(self, frames: list[int]) -> "Edges":
        return replace(self, spectra=self.spectra[frames])

    def mirrored(self, rows: bool, columns: bool) -> "Edges":
        """With the order of the rows, the columns or both reversed, to within one pixel."""
        spectra = self.spectra[:, ::-1] if rows != columns else self.spectra
        return replace(self, spectra=spectra.conj() if columns else spectra)

    def likeness(self, reference: "Edges", shift_px: np.ndarray) -> np.ndarray:
        """Unsigned correlation coefficients, (frames, reference's), with `shift_px` undone."""
        down, right = _wavenumbers(self.shape)
        undo = np.exp(1j * (down * shift_px[0] + right * shift_px[1])).astype(np.complex64)
        own, other = (
            np.ascontiguousarray(each).reshape(len(each), -1).view(np.float32)
            for each in (self.spectra * undo, reference.spectra)
        )
        norms = np.sqrt(np.outer(np.vecdot(own, own), np.vecdot(other, other)))
        return abs(own @ other.T) / (norms + 1e-30)

    def peak(self, reference: "Edges") -> Peak:
        """The highest of the correlation with a series of as many frames."""
        spectrum = np.zeros((self.shape[0], self.shape[1] // 2 + 1), np.complex64)
        spectrum[np.ix_(*_band(self.shape))] = np.sum(self.spectra * reference.spectra.conj(), 0)
        surface, sides = fft.irfft2(spectrum, self.shape), np.array(self.shape)
        surface *= 1 if surface.max() > -surface.min() else -1  # a subject against a bright wall
        top = np.array(np.unravel_index(surface.argmax(), self.shape))
        rows, columns = (top[:, None] + np.arange(-NEAR_PIXELS, NEAR_PIXELS + 1)) % sides[:, None]
        near = surface[np.ix_(rows, columns)]
        slopes = np.array(np.gradient(near))
        curvatures = -np.array([np.gradient(slope) for slope in slopes])
        middle = (..., NEAR_PIXELS, NEAR_PIXELS)
        sharpness, ways = np.linalg.eigh(curvatures[middle])
        # The curvature along each of the peak's two principal ways, at every pixel near it.
        along = np.einsum("aw,abij,bw->wij", ways, curvatures, ways)
        scatter = SIGMAS_PER_MAD * np.median(abs(along), axis=(1, 2))
        # Beside a trough, as of markers that are bright in one channel only, lie lesser peaks.
        sharp = sharpness > np.maximum(CLEAR_SIGMAS * scatter, -along.min(axis=(1, 2)))
        ways, shift_px = ways[:, sharp], (top + sides // 2) % sides - sides // 2
        # Newton's step, with the curvature of neighbouring pixels.
        step = np.linalg.lstsq(_second_differences(near), slopes[middle])[0]
        errors_px = np.sqrt(ways**2 @ (scatter[sharp] / sharpness[sharp]) ** 2)
        shift_px = ways @ ways.T @ (shift_px + step.clip(-1, 1))
        return Peak(float(surface.max()), shift_px, errors_px, int(sharp.sum()))


def _second_differences(surface: np.ndarray) -> np.ndarray:
    """Minus the Hessian at the middle of a square."""
    block = surface[NEAR_PIXELS - 1 : NEAR_PIXELS + 2, NEAR_PIXELS - 1 : NEAR_PIXELS + 2]
    first, second = np.array([-0.5, 0, 0.5]), np.array([1, -2, 1])
    mixed = first @ block @ first
    return -np.array([[second @ block[:, 1], mixed], [mixed, second @ block[1]]])


def _local_contrast(image: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """It is 0 in pixels that are NaN, so that a mask's own edge does not show."""
    box, known = (MEAN_PIXELS, MEAN_PIXELS), np.isfinite(image + variance)
    image, variance = (np.where(known, each, np.float32(0)) for each in (image, variance))
    share = cv2.blur(known.astype(np.float32), box) + 1e-6
    mean, variance = (np.maximum(cv2.blur(each, box), 0) / share for each in (image, variance))
    return (known * (image - mean) * mean / (mean**2 + variance + 1e-30)).astype(np.float32)


def _band(shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """The rows and the columns of a real image's spectrum that are kept."""
    rows, columns = (int(BAND * side) for side in shape)
    return np.arange(-rows, rows + 1), np.arange(columns + 1)


def _wavenumbers(shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """In radians per pixel."""
    rows, columns = _band(shape)
    return 2 * np.pi * rows[:, None] / shape[0], 2 * np.pi * columns / shape[1]
