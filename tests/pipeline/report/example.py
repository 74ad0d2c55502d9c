"""A made-up result: a cylinder with a bone and a liver, and a known ball of dye."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from fmtct.core.volume import Volume
from fmtct.pipeline.results.amounts import QUANTITIES, FoundSource, JudgedBead, Region
from fmtct.pipeline.results.arrays import Arrays, YieldMesh
from fmtct.pipeline.results.evidence import Evidence, FreshResult, ViewEvidence
from fmtct.pipeline.results.folder import FORMAT
from fmtct.pipeline.results.stored import SubjectRecord, Wavelengths
from fmtct.pipeline.results.write import file_writers, write_record
from fmtct.reconstruction.inputs import Optics
from fmtct.reconstruction.mesh.tetrahedra import Mesh
from fmtct.reconstruction.outputs import ChannelFit
from fmtct.registration.geometry.camera import Camera
from fmtct.registration.geometry.transforms import Rigid, StagePosition
from fmtct.registration.pose.outputs import Check, LandmarkResidual, Registration

CENTRE_MM = np.array([4.0, -3.0, 5.0])  # to the left, anterior and superior
YIELD_MM2, PICOMOLES_PER_MM2 = 0.02, 500.0
RADIUS_MM = 9.0
CAMERA = Camera.looking_at(
    [[300, 0, 48], [0, 300, 48], [0, 0, 1]], [0] * 5, (100, 0, 0), (0, 0, 0), (0, 0, 1), (96, 96)
)
CT_TO_STAGE = Rigid.from_matrix("ct", "stage", np.eye(3, 4))


def example_result(views=4, text=None):
    """`text` stands wherever a user's own words can."""
    grid = Volume(np.zeros((44, 44, 50)), np.full(3, 0.5), np.array([-10.75, -10.75, -12.25]))
    x, y, z = np.moveaxis(
        grid.position_mm(np.moveaxis(np.indices(grid.values.shape), 0, -1)), -1, 0
    )
    skin_mm = np.hypot(x, y) - RADIUS_MM
    labels = np.select(
        [skin_mm > 0, np.hypot(x, y - 6) < 1.5, (x > 4) & (z > 0)], [0, 2, 40], 1
    ).astype(np.uint8)
    tissues = {1: "muscle", 2: "bone", 40: text or "liver"}
    ct = grid.holding(np.select([labels == 0, labels == 2], [-1000, 1200], 0).astype(np.int16))

    ball = (np.linalg.norm(np.indices((14, 14, 14)) - 6.5, axis=0) < 5).astype(np.float32)
    yield_map = Volume(ball * YIELD_MM2 / ball.sum() / 0.2**3, np.full(3, 0.2), CENTRE_MM - 1.3)
    source = FoundSource(
        centre_mm=CENTRE_MM,
        covariance_mm2=np.diag([0.01, 0.04, 0.0025]),
        organ=tissues[40],
        depth_mm=4.0,
        radius_mm=1.0,
        radius_interval_mm=(0.8, 1.25),
        size_resolved=True,
        shape_mm2=np.eye(3),
        **dye(YIELD_MM2, 4.19),
    )
    organs = [
        Region(name="muscle", measured=True, **dye(0.015, 5300)),
        Region(name=tissues[40], measured=True, **dye(0.011, 630)),
        Region(name="bone", measured=False, **dye(1e-4, 170)),
    ]
    optics = Optics(tuple(tissues.values()), *np.outer([0.02, 1.0, 0.015, 0.9, 1.37], np.ones(3)))
    shown = [_view(index, 360 * index / views) for index in range(views)]
    fit, mesh = _fit(shown), Mesh(np.eye(4, 3), np.array([[0, 1, 2, 3]]), np.ones((1, 1)))
    steps = {"optics misfit": [0.4, 0.1, 0.05]}
    landmarks = tuple(mark for view in shown for mark in view.landmarks)
    registration = Registration(
        CT_TO_STAGE, CAMERA, True, ("clicks",), np.zeros(3), np.zeros((6, 6)), 0, landmarks, ()
    )
    angle = {"unit": "°", "standard_error": 1}
    # Only what a report reads of a reconstruction.
    reconstruction = SimpleNamespace(
        mesh=mesh,
        optics=optics,
        fluorescence=fit,
        excitation=fit,
        view_gains=np.ones(views),
        filter_leak=1e-5,
        convergence=steps,
    )
    return FreshResult(
        folder=Path("example"),
        format=FORMAT,
        method="abal",
        subject=SubjectRecord(text or "example", "phantom", text, None, None, text, simulated=True),
        sources=[source],
        organs=organs,
        regions=[],
        beads=[JudgedBead(CENTRE_MM + np.array([0.13, 0, 0]), 1.0, 0, 0.13)],
        checks=[
            Check("saturation", "ok", "No pixel is saturated."),
            Check("bleaching", "not checked", "Too few views show dye."),
            Check("pose", "warn", text or "It fits poorly."),
        ],
        absolute=True,
        picomoles_per_mm2=PICOMOLES_PER_MM2,
        picomoles_basis=text or "Picomoles come from the dye's spectrum.",
        baseline=None,
        wavelengths=Wavelengths(680, 715, None),
        tissues=tissues,
        ct_to_stage=CT_TO_STAGE.matrix,
        bounds_mm=np.array([[-10, -10, -12.0], [10, 10, 12.0]]),
        settings={"method": "abal", "light": "diffusion", "added_noise": 0.0, "mesh": text},
        versions={"fmtct": "0.1.0"},
        stage_seconds={},
        details={
            "corrections": [
                {"name": "laser offset", "value": 0.61, "unit": "mm", "standard_error": 0.04},
                *(angle | {"name": f"angle of view {i}", "value": i / 10} for i in range(views)),
            ],
            "markers_mm": [[9.5, 0, 5]],
            "scan": "scan.yaml",
            "scan_from_here": "scan.yaml",
            "inputs": {},
        },
        arrays=Arrays(
            yield_map,
            grid.holding(labels),
            ct,
            YieldMesh(mesh.nodes_mm, mesh.tetrahedra, np.zeros(4), np.ones(1, int)),
        ),
        reconstruction=reconstruction,
        prior_optics=optics,
        evidence=Evidence(True, [], registration, shown, self_luminous=False),
    )


def dye(yield_mm2, volume_mm3, dose_pmol=None, weight_g=25.0):
    """The amounts of a source, organ or region, each known to within 25% below and 35% above."""
    picomoles = yield_mm2 * PICOMOLES_PER_MM2
    values = {
        "relative_amount": yield_mm2,
        "yield_mm2": yield_mm2,
        "mean_yield_per_mm": yield_mm2 / volume_mm3,
        "picomoles": picomoles,
        "nanomolar": 1000 * picomoles / volume_mm3,
    }
    if dose_pmol:
        per_gram = values["nanomolar"] / dose_pmol
        values |= {"percent_id_per_g": 100 * per_gram, "suv": weight_g * per_gram}
    intervals = {QUANTITIES[name].interval: (0.75 * v, 1.35 * v) for name, v in values.items()}
    return {"volume_mm3": volume_mm3, **values, **intervals}


def changed(result, part, **values):
    """The result with other values in its `reconstruction`, `evidence`, `arrays` or `subject`."""
    old = getattr(result, part)
    simple = isinstance(old, SimpleNamespace)
    new = SimpleNamespace(**vars(old) | values) if simple else replace(old, **values)
    return replace(result, **{part: new})


def probe(result, tumour_mm2=0.05):
    """An injection of 1,000 pmol, of which the liver holds a tenth."""
    labels, liver = result.labels, result.tissues[40]
    values = np.select([labels.values == 40, labels.values > 0], [0.2 / 630, 0.1 / 5300])
    organs = [
        Region(name="muscle", measured=True, **dye(0.1, 5300, 1000)),
        Region(name=liver, measured=True, **dye(0.2, 630, 1000)),
        Region(name="bone", measured=False, **dye(1e-4, 170, 1000)),
    ]
    ratio = {"ratio_to_surroundings": 1.2e-4, "ratio_interval": (1.1e-4, 1.3e-4)}  # wide in print
    tumour = Region(name="tumour", measured=True, **dye(tumour_mm2, 70, 1000), **ratio)
    sources = [replace(one, **dye(YIELD_MM2, 4.19, 1000), **ratio) for one in result.sources]
    result = changed(result, "arrays", yield_map=labels.holding(values.astype(np.float32)))
    result = changed(result, "subject", dose_pmol=1000.0, weight_g=25.0)
    return replace(result, organs=organs, regions=[tumour], sources=sources)


def blank(result):
    """Nothing but the tissue's own glow."""
    glow = result.labels.holding((result.labels.values > 0) * np.float32(1e-6))
    organs = [replace(one, **dye(1e-6 * one.volume_mm3, one.volume_mm3)) for one in result.organs]
    return replace(changed(result, "arrays", yield_map=glow), sources=[], beads=[], organs=organs)


def fluorescence_only(result):
    """The least that a lab may bring: no excitation frames and no white-light frames."""
    unknown = {
        key: None
        for name, quantity in QUANTITIES.items()
        for key in (name, quantity.interval)
        if name != "relative_amount"
    }
    views = [replace(view, excitation=None, white=None) for view in result.evidence.views]
    result = changed(result, "reconstruction", excitation=None, convergence={})
    return replace(
        changed(result, "evidence", views=views),
        absolute=False,
        picomoles_per_mm2=None,
        organs=[replace(organ, **unknown) for organ in result.organs],
        sources=[
            replace(source, size_resolved=False, shape_mm2=None, **unknown)
            for source in result.sources
        ],
    )


def stored(result, folder):
    """Write all of a result but its report."""
    folder.mkdir(parents=True, exist_ok=True)
    for write in file_writers(folder, result):
        write()
    write_record(folder, result)
    return folder


def _view(index, angle_deg):
    frame = np.exp(-np.linalg.norm(np.indices((96, 96)) - 48, axis=0) / 8).astype(np.float32)
    frame[:4] = np.nan
    outline = [np.array([(21.0, 12.0), (75, 12), (75, 84), (21, 84)])]
    marks = [
        LandmarkResidual(
            "a", index, np.array([30.0, 30]), np.array([30.3, 30]), 0.3, True, index == 1
        )
    ]
    pose = StagePosition(angle_deg, 0).stage_to_scanner @ CT_TO_STAGE
    return ViewEvidence(index, angle_deg, 0, CAMERA, pose, frame, frame, frame, outline, marks)


def _fit(views):
    """Readings on the skin that faces the camera, 10% above their prediction."""
    angles, heights_mm = (
        part.ravel() for part in np.meshgrid(np.linspace(-1, 1, 9), np.linspace(-10, 10, 11))
    )
    facing_mm = np.column_stack(
        [RADIUS_MM * np.cos(angles), RADIUS_MM * np.sin(angles), heights_mm]
    )
    points_mm = np.vstack([view.ct_to_scanner.inverse().apply(facing_mm) for view in views])
    light = np.exp(-0.3 * np.linalg.norm(points_mm - CENTRE_MM, axis=1))
    return ChannelFit(
        np.repeat(np.arange(len(views)), len(angles)), points_mm, 1.1 * light, light, light / 100
    )
