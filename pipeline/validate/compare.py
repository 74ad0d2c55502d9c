"""Run several methods on each scan, and judge them."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from fmtct.core.errors import InputError
from fmtct.core.problems import noting, raise_all
from fmtct.io.scan.folder import load_scan
from fmtct.pipeline.run import DEFAULTS, check_settings, run
from fmtct.pipeline.validate.outside import CAVEAT, OutsideSolution, read_solutions
from fmtct.pipeline.validate.scores import Answer, Case, Trial, score_targets
from fmtct.pipeline.validate.targets import bead_targets, read_targets, truth_file
from fmtct.pipeline.validate.write import check_folder, write_validation
from fmtct.reconstruction.inputs import Settings
from fmtct.reconstruction.solvers import Solver, method_name

DEFAULT_METHODS = ("auto", "abal", "scbo")
Say = Callable[[str], None]


def validate_scans(
    scans: Sequence[Path | str],
    out: Path | str,
    methods: Sequence[str | Solver] = DEFAULT_METHODS,
    settings: Settings = DEFAULTS,
    *,
    truth: Path | None = None,
    beside_diffusion: bool = True,
    solutions: Sequence[Path] = (),
    export: Path | None = None,
    say: Say = lambda line: None,
) -> list[Trial]:
    """Compare the methods on the scans, and write the comparison and every result into `out`.

    `beside_diffusion` runs each method on the papers' plain diffusion model too, and `say` hears
    each run's name. The other parameters are those of `fmtct.validate`.
    """
    if truth and truth.is_file() and len(scans) > 1:
        cause = "one truth file cannot hold for several scans"
        raise InputError(cause, "Give a folder with NAME.yaml for each", truth)
    if (solutions or export) and not (solutions and export and len(scans) == 1):
        raise InputError("a solution goes with its export, and its one scan", "Give all three")
    if solutions and settings.added_noise:
        raise InputError("the solutions were computed without the added noise", "Drop one")
    loaded = [load_scan(scan) for scan in scans]
    cases = []
    for path in (scan.path.resolve() for scan in loaded):
        targets = read_targets(file) if (file := truth_file(path.parent, truth)) else None
        cases.append(Case(path.parent.name, path, methods, targets, settings.added_noise))
    check_plan(Path(out), [case.name for case in cases], methods, settings)
    _check_distinct("methods", [*map(method_name, methods), *(file.stem for file in solutions)])
    outside = read_solutions(solutions, export, loaded[0]) if export else []
    remarks = [CAVEAT] if outside else []
    return compare(cases, Path(out), settings, say, remarks, beside_diffusion, outside)


def check_plan(
    out: Path, names: Sequence[str], methods: Sequence[str | Solver], settings: Settings
) -> None:
    """Refuse, before any work, what would fail or overwrite later."""
    check_folder(out)
    if not methods:
        raise InputError("there is no method to run", "Give one at least")
    for method in methods:
        check_settings(replace(settings, method=method))
    _check_distinct("scans", names)


def _check_distinct(kind: str, names: Sequence[str]) -> None:
    for name, count in Counter(name.lower() for name in names).items():
        if count > 1:
            remedy = "Rename one, or validate them into separate folders"
            raise InputError(f"{count} {kind} are called '{name}'", remedy)


def compare(
    cases: Sequence[Case],
    out: Path,
    settings: Settings,
    say: Say,
    remarks: Sequence[str],
    beside_diffusion: bool,
    outside: Sequence[OutsideSolution] = (),
) -> list[Trial]:
    """A scan that is refused stops no other: its error is raised once the rest are written."""
    trials: list[Trial] = []
    errors: list[InputError] = []
    for case in cases:
        chosen = replace(settings, added_noise=case.added_noise)
        with noting(errors):
            # Those that came before an error are kept.
            trials += _trials(case, out / "results" / case.name, chosen, say, beside_diffusion)
            targets = [score.target for score in trials[-1].scores]
            for each in outside:
                scores, found = score_targets(each.answer, targets), len(each.answer.centres_mm)
                trials.append(Trial(case, each.name, scores, found, each.seconds, "export"))
    if trials:
        write_validation(out, trials, [*remarks, *(f"Left out: {error}" for error in errors)])
    raise_all(errors)
    return trials


def _trials(
    case: Case, folder: Path, settings: Settings, say: Say, beside_diffusion: bool
) -> Iterator[Trial]:
    first = folder / method_name(case.methods[0])  # whose cached stages the other runs use

    def tried(chosen: Settings, suffix: str = "") -> Trial:
        name = method_name(chosen.method)
        say(f"{case.name}: {name}{suffix}")
        result = run(case.scan, folder / f"{name}{suffix}", chosen, cache_from=first)
        targets = bead_targets(result.beads, case.scan) if case.targets is None else case.targets
        scores, seconds = score_targets(Answer.of(result), targets), result.stage_seconds["solver"]
        return Trial(case, name, scores, len(result.sources), seconds, chosen.light)

    for method in case.methods:
        trial = tried(replace(settings, method=method))
        if beside_diffusion and settings.light != "diffusion":
            try:
                plain = tried(replace(settings, method=method, light="diffusion"), ".diffusion")
                trial = replace(trial, diffusion=plain)
            except InputError as error:  # the scan is sound, so it is diffusion that fails
                say(f"{case.name}: plain diffusion gives no result: {error}")
        yield trial
