"""From a folder of scans to their results, one table and one page."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import NoReturn

from fmtct.core.errors import InputError
from fmtct.pipeline.batch.local import Local
from fmtct.pipeline.batch.outcome import Outcome, finished
from fmtct.pipeline.batch.page import FIGURES, INDEX, OWN_FOLDER, TABLE, tie_report, write_index
from fmtct.pipeline.batch.study import Member, find_study, printable, stamp
from fmtct.pipeline.batch.table import write_table
from fmtct.pipeline.batch.task import Runner, Task, is_done
from fmtct.pipeline.run import DEFAULTS, check_settings
from fmtct.reconstruction.inputs import Settings

REWRITE_S = 5.0  # the least time between two writings of the table and the page, while scans run
WRITING_SHARE = 0.03  # of a batch's time, at most, goes into those writings
WATCH_S = 3.0  # the least pause between two looks at a study
LOOKING_SHARE = 0.1  # of that pause, at most, a look takes: it spares a large study's file server
LOCAL = Local()


class Batch:
    """A study and its output folder. A result has the path in `out` that its scan has in `study`.

    runner  `Local(...)` or `Slurm(...)`.
    say     gets a line for each scan as it ends.
    """

    def __init__(
        self,
        study: Path | str,
        out: Path | str,
        settings: Settings = DEFAULTS,
        *,
        atlas: Path | str | None = None,
        runner: Runner = LOCAL,
        say: Callable[[str], None] = lambda line: None,
    ) -> None:
        check_settings(settings)
        if atlas and not Path(atlas).exists():
            raise InputError("there is no such atlas", "Check the path", atlas)
        self._folder, self._out = Path(study).resolve(), Path(out).resolve()
        self._settings, self._atlas = settings, Path(atlas).resolve() if atlas else None
        self._runner, self._say = runner, say
        self._outcomes: dict[Member, Outcome] = {}
        self._passed_over: list[str] = []
        self._title = printable(self._folder.name)
        self._next_writing_s = 0.0

    def run(self) -> list[Outcome]:
        """Reconstruct each scan whose result is missing or out of date. None stops the rest."""
        members = self._look()
        if not members:
            cause = "there is no scan.yaml in or below this folder"
            raise InputError(cause, "Name the study's folder", self._folder)
        self._bring_up_to_date(members)
        return list(self._outcomes.values())

    def watch(self) -> NoReturn:
        """Take up each scan that is complete and stands still, and again whenever it changes."""
        earlier: dict[Member, int] = {}
        taken: dict[Member, int] = {}
        shown = None
        while True:
            started_s, members = time.monotonic(), self._look()
            stamps = {member: stamp(member) for member in members if member.complete}
            pause_s = max(WATCH_S, (time.monotonic() - started_s) / LOOKING_SHARE)
            still = {member: now for member, now in stamps.items() if now == earlier.get(member)}
            ready = [member for member, now in still.items() if now != taken.get(member)]
            if ready or shown != (members, self._passed_over):
                self._bring_up_to_date(ready)
            earlier, taken, shown = stamps, still, (members, self._passed_over)
            time.sleep(pause_s)

    def _look(self) -> list[Member]:
        study = find_study(self._folder, self._out)
        self._check_out(study.members)
        for name in sorted({*study.passed_over} - {*self._passed_over}):
            self._say(f"{name}: passed over, as it holds no scan.yaml")
        self._passed_over = study.passed_over
        self._outcomes = {
            member: self._outcomes.get(member) or _without_result(member)
            for member in study.members
        }
        return study.members

    def _check_out(self, members: Sequence[Member]) -> None:
        scans = {member.folder.resolve() for member in members}
        targets = [self._out, *((self._out / member.place).resolve() for member in members)]
        if self._out == self._folder or any(
            scans.intersection((target, *target.parents)) for target in targets
        ):
            cause = "results would go inside the scans, which are never changed"
            raise InputError(cause, "Choose another folder for them", self._out)
        for name in (TABLE, INDEX, FIGURES):
            if (self._out / name).exists() and not (self._out / OWN_FOLDER).exists():
                cause = "fmtct did not write this, and would overwrite it"
                raise InputError(cause, "Move it", self._out / name)

    def _bring_up_to_date(self, members: Sequence[Member]) -> None:
        (self._out / OWN_FOLDER).mkdir(parents=True, exist_ok=True)
        self._outcomes |= {member: _without_result(member) for member in members}
        for member in members:
            if not member.complete:
                self._settle(_without_result(member))
        try:
            for wave in _waves([member for member in members if member.complete], self._out):
                self._run_wave(wave)
        finally:
            self._write()

    def _run_wave(self, members: Sequence[Member]) -> None:
        tasks = {
            Task(member.folder, self._out / member.place, self._settings, self._atlas): member
            for member in members
        }
        with ThreadPoolExecutor() as pool:
            done = dict(zip(tasks, pool.map(is_done, tasks), strict=True))
        for task in filter(done.get, tasks):
            self._settle(_ended(tasks[task], task, None), " (up to date)")
        if to_do := [task for task in tasks if not done[task]]:
            self._write()
            with closing(self._runner(to_do)) as endings:
                for task, failure in endings:
                    self._settle(_ended(tasks[task], task, failure))
                    if time.monotonic() > self._next_writing_s:
                        self._write()

    def _settle(self, outcome: Outcome, note: str = "") -> None:
        self._outcomes[outcome.member] = outcome
        with suppress(OSError):  # a folder that cannot be written to is why its scan failed
            tie_report(self._out, self._title, outcome)
        self._say(f"{outcome.member.name}: {outcome.status}{note}. {outcome.message}")

    def _write(self) -> None:
        started_s, outcomes = time.monotonic(), list(self._outcomes.values())
        write_table(self._out / TABLE, outcomes)
        write_index(self._out, self._title, outcomes, self._passed_over)
        took_s = time.monotonic() - started_s
        self._next_writing_s = time.monotonic() + max(REWRITE_S, took_s / WRITING_SHARE)


def _waves(members: Sequence[Member], out: Path) -> Iterator[list[Member]]:
    """Each scan after those whose results are its calibration or its baseline."""
    waiting = {(out / member.place).resolve(): member for member in members}
    while waiting:
        # Scans that wait for each other go last, and each run says what it lacks.
        ready = [key for key, one in waiting.items() if waiting.keys().isdisjoint(one.needs)]
        yield [waiting.pop(key) for key in ready or list(waiting)]


def _without_result(member: Member) -> Outcome:
    if member.complete:
        return Outcome(member, "pending")
    message = "It is still being acquired, or needs `fmtct acquire --resume`."
    return Outcome(member, "incomplete", message)


def _ended(member: Member, task: Task, failure: str | None) -> Outcome:
    if failure:
        return Outcome(member, "failed", printable(failure))
    try:
        return finished(member, task.out)
    except (InputError, OSError) as error:
        return Outcome(member, "failed", printable(error))
