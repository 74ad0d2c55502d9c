"""Simulated white-light scans, with all the arguments of `register` and the true pose."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from fmtct.configs.phantoms import load_phantom
from fmtct.devices.simulated.scanner import simulated_scanner
from fmtct.devices.simulated.settings import SimulatorSettings
from fmtct.devices.simulated.world import World
from fmtct.devices.simulated.xray import ct_volume
from fmtct.registration.anatomy.model import Anatomy
from fmtct.registration.anatomy.segment import segment
from fmtct.registration.geometry.camera import Camera
from fmtct.registration.geometry.transforms import Rigid, StagePosition
from fmtct.registration.pose.inputs import Click, StageView
from fmtct.registration.pose.register import register

CLICK_NOISE_PX = 0.5


@dataclass(frozen=True)
class Scene:
    anatomy: Anatomy
    camera: Camera
    views: list
    ct_points: dict
    clicks: list
    truth: Rigid
    seen_at: Callable  # from points of the CT to where the camera saw them
    straight_sided: bool

    def register(self, given_pose=None):
        evidence = self.views, self.ct_points, self.clicks
        return register(self.anatomy, self.camera, *evidence, given_pose, self.straight_sided)

    def error_mm(self, registration):
        return error_mm(self.anatomy, registration.ct_to_stage, self.truth)

    def with_whites(self, change):
        return replace(self, views=[replace(view, white=change(view.white)) for view in self.views])

    @property
    def unclicked(self):
        return replace(self, ct_points={}, clicks=[])

    @property
    def unlit(self):
        return self.with_whites(lambda white: None)

    @property
    def glowing(self):
        """With no white frames, but light that leaves the skin and fades along the body."""
        fading = np.exp(-np.abs(np.arange(256) - 128) / 30)[:, None]
        skins = (np.maximum(view.white - np.median(view.white[:, 0]), 0) for view in self.views)
        views = [
            replace(view, white=None, glow=np.random.default_rng(0).normal(skin * fading, 10))
            for view, skin in zip(self.views, skins, strict=True)
        ]
        return replace(self, views=views)


def error_mm(anatomy, pose, truth):
    """RMS over the body."""
    body = anatomy.inside_points_mm(stride=8)
    return np.sqrt(((pose.apply(body) - truth.apply(body)) ** 2).sum(1).mean())


@cache
def anatomy_of(subject, seed, markers, holders=()):
    specimen = _world(subject, seed, markers=markers, holders=dict(holders)).specimen
    # As a phantom, which spares the search for organs.
    return segment(ct_volume(specimen, 0.25), "phantom")[0]


@cache
def scene_of(subject="mouse", seed=0, markers=12, views=6, holders=(), flaws=False, **changes):
    """`holders` are pairs, such as ("rods", "camera"). With `flaws` the scanner is a little off."""
    world = _world(subject, seed, flaws, markers=markers, holders=dict(holders), **changes)
    rng, seen, clicks = np.random.default_rng(seed), [], []
    for index in range(views):
        position = StagePosition(index * 360 / views, (6, 0, -6)[index % 3])
        true = world.position(position.angle_deg, position.lift_mm, index)
        white = world.scene.white(true)
        counts = rng.poisson(5000 * white / white.max()).astype(np.float32)
        seen.append(StageView(index, position, counts))
        for number, pixel in world.scene.marker_pixels(true).items():
            clicks.append(Click(f"F{number}", index, *rng.normal(pixel, CLICK_NOISE_PX)))
    specimen = world.specimen
    points = {f"F{n}": rng.normal(point, 0.05) for n, point in enumerate(specimen.markers_mm)}
    in_ct = tuple(pair for pair in holders if pair[1] != "camera")
    anatomy, camera = anatomy_of(subject, seed, markers, in_ct), _world(subject, seed).camera
    truth = specimen.to_stage, specimen.seen_at
    return Scene(anatomy, camera, seen, points, clicks, *truth, subject != "mouse")


def _world(subject, seed, flaws=False, **changes):
    phantom = load_phantom(subject).changed(**changes)
    settings = SimulatorSettings(subject=phantom, seed=seed, **{"flaws": {}} if flaws else {})
    return World(simulated_scanner(), settings)
