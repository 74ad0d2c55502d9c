"""A paper's experiments, on the simulated scanner."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from fmtct.configs.experiments import Experiment, Paper
from fmtct.configs.phantoms import load_phantom
from fmtct.core.errors import InputError
from fmtct.core.problems import suggest
from fmtct.devices.simulated.simulate import simulate
from fmtct.pipeline.run import DEFAULTS
from fmtct.pipeline.stages.cache import digest
from fmtct.pipeline.validate.compare import Say, check_plan, compare
from fmtct.pipeline.validate.scores import Case, Trial
from fmtct.pipeline.validate.targets import read_targets
from fmtct.reconstruction.inputs import Settings
from fmtct.reconstruction.solvers import Solver


def validate_paper(
    paper: Paper,
    out: Path | str,
    methods: Sequence[str | Solver] = (),
    settings: Settings = DEFAULTS,
    *,
    experiments: Sequence[str] = (),
    photons: float = 1.0,
    beside_diffusion: bool = True,
    say: Say = lambda line: None,
) -> list[Trial]:
    """Simulate and run the paper's experiments or the named ones, by its methods or the given."""
    out, names = Path(out), [experiment.name for experiment in paper.experiments]
    for name in experiments:
        if name not in names:
            raise InputError(f"the paper has no experiment {name!r:.40}", suggest(name, names))
    chosen = [each for each in paper.experiments if each.name in (experiments or names)]
    plan = [(each, methods or each.methods or paper.methods) for each in chosen]
    named = [method for each, its_methods in plan for method in (*its_methods, *each.printed)]
    check_plan(out, names, named, settings)
    cases = []
    for each, its_methods in plan:
        scan = _simulated(each, out / "scans", settings.seed, photons, say)
        targets = read_targets(scan / "truth.yaml")
        cases.append(Case(each.name, scan, its_methods, targets, each.added_noise, each.printed))
    return compare(cases, out, settings, say, [caveat(paper)], beside_diffusion)


def caveat(paper: Paper) -> str:
    return (
        f"Paper: {paper.citation}. Its data are not public, so these are like experiments, not "
        f"the same ones: ours are simulated, with their own organs, views and camera. {paper.note}"
    ).strip()


def _simulated(experiment: Experiment, folder: Path, seed: int, photons: float, say: Say) -> Path:
    """A scan is named by what it is made from, so experiments and reruns share it."""
    phantom = load_phantom(experiment.phantom)
    if experiment.sources is not None:
        phantom = phantom.changed(sources=experiment.sources)
    made_from = digest([phantom.model_dump_json(), seed, photons])[:8]
    scan = folder / f"{Path(experiment.phantom).stem}-{made_from}"
    if not scan.exists():
        say(f"{experiment.name}: simulating")
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder) as scratch:
            simulate(phantom, Path(scratch, scan.name), seed=seed, photons=photons)
            Path(scratch, scan.name).rename(scan)
    return scan
