"""A study in which the reconstruction is replaced by a made-up result."""

import csv
import shutil
from dataclasses import replace
from unittest.mock import patch

import yaml

from fmtct.io.scan.folder import load_scan
from fmtct.pipeline.batch import task
from fmtct.pipeline.batch.run import Batch
from fmtct.pipeline.results.folder import CONTENTS, FIGURES, REPORT
from fmtct.pipeline.stages.provenance import describe_job, versions
from tests.devices.drivers.rigs import record_a_scan
from tests.pipeline.report.example import changed, example_result, probe, stored

PAGE = "<title>A scan</title><main><h1>The old answer</h1></main>"


class Lab:
    """The file `made` in a scan says how many sources its result has, and what its tumour holds."""

    def __init__(self, root):
        self.study, self.out, self.ran = root / "study", root / "out", []
        self.template, self.result = record_a_scan(root), example_result(views=1)
        self.study.mkdir()

    def add(self, name, sources=1, tumour_mm2=None, **keys):
        shutil.copytree(self.template, self.study / name)
        (self.study / name / "made").write_text(yaml.safe_dump([sources, tumour_mm2]))
        self.edit(name, **keys)

    def edit(self, name, **keys):
        manifest = self.study / name / "scan.yaml"
        manifest.write_text(yaml.safe_dump(yaml.safe_load(manifest.read_text()) | keys))

    def batch(self, *settings, out=None):
        self.ran.clear()
        return Batch(self.study, out or self.out, *settings, runner=self._run)

    def rows(self, **where):
        with (self.out / "study.csv").open(newline="", encoding="utf-8") as file:
            return [row for row in csv.DictReader(file) if where.items() <= row.items()]

    def statuses(self):
        return {row["scan"]: "result" if row["kind"] else row["status"] for row in self.rows()}

    def page(self, name="index.html"):
        return (self.out / name).read_text(encoding="utf-8")

    def _run(self, tasks):
        with patch.object(task, "run", self._reconstruct):
            yield from ((one, task.work(one)) for one in tasks)

    def _reconstruct(self, folder, out, settings, atlas):
        self.ran.append(folder.relative_to(self.study).as_posix())
        job = describe_job(load_scan(folder), settings, atlas, None)
        sources, tumour_mm2 = yaml.safe_load((folder / "made").read_text())
        result = probe(self.result, tumour_mm2) if tumour_mm2 else self.result
        result = replace(
            changed(result, "subject", acquired_at=job.scan.acquired_at, dye=job.scan.dye),
            sources=result.sources * sources,
            baseline=job.scan.baseline and str(job.scan.baseline),
            settings=job.options,
            versions=versions(),
            details=result.details | {"inputs": job.inputs},
        )
        (stored(result, out) / FIGURES).mkdir(exist_ok=True)
        (out / REPORT).write_text(PAGE)
        for name in CONTENTS:
            (out / name).touch()
        return result
