"""What only a fresh run knows, and its report shows: the frames, the pose and the fits."""

from dataclasses import dataclass

import numpy as np

from fmtct.pipeline.results.stored import Result
from fmtct.reconstruction.inputs import Optics
from fmtct.reconstruction.outputs import Reconstruction
from fmtct.registration.geometry.camera import Camera
from fmtct.registration.geometry.transforms import Rigid
from fmtct.registration.pose.outputs import LandmarkResidual, Registration


@dataclass(frozen=True)
class ViewEvidence:
    """One view, to look at. Its frames and camera are binned as they were for the light model."""

    index: int  # in the manifest
    angle_deg: float
    lift_mm: float
    camera: Camera
    ct_to_scanner: Rigid
    fluorescence: np.ndarray  # corrected signal, (rows, columns), NaN where masked
    excitation: np.ndarray | None
    white: np.ndarray | None
    outline: list[np.ndarray]  # of the posed CT: closed lines of (u, v)
    landmarks: list[LandmarkResidual]


@dataclass(frozen=True)
class Evidence:
    """What the scan shows before any light is modelled."""

    labels_given: bool  # by the user; else the organs were segmented
    placed_organs: list[str]  # those that a prior or an atlas placed, as the CT hardly shows them
    registration: Registration
    views: list[ViewEvidence]  # those that were used; `ChannelFit.view` counts these
    self_luminous: bool  # no view has a laser, as in bioluminescence


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class FreshResult(Result):
    """A result with what its folder does not keep."""

    reconstruction: Reconstruction
    prior_optics: Optics  # before the fit
    evidence: Evidence
