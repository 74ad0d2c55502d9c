"""Where each scan of a study stands."""

from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

import numpy as np

from fmtct.pipeline.batch.projections import Projection, projection_in
from fmtct.pipeline.batch.study import Member
from fmtct.pipeline.results.amounts import QUANTITIES, Dye, FoundSource
from fmtct.pipeline.results.estimates import Estimate
from fmtct.pipeline.results.stored import Result, load

Status = Literal["ok", "warning", "failed", "incomplete", "pending"]
SUMMED = ("picomoles", "yield_mm2")


@dataclass(frozen=True)
class Outcome:
    """`result` is None unless one came from the scan as it is now."""

    member: Member
    status: Status
    message: str = ""
    result: Result | None = None
    projection: Projection | None = field(default=None, repr=False, compare=False)

    @property
    def sources(self) -> list[FoundSource]:
        return self.result.sources if self.result else []

    @property
    def acquired_at(self) -> datetime | None:
        return self.result.subject.acquired_at if self.result else self.member.acquired_at

    @property
    def all_sources(self) -> Dye | None:
        """The sources as one. Their intervals' ends are summed, as their errors go together."""
        if not self.result:
            return None
        sums: dict[str, Any] = {}
        known = {"picomoles": self.result.picomoles_per_mm2, "yield_mm2": self.result.absolute}
        for name in filter(known.get, SUMMED):
            estimates = [one for source in self.sources if (one := source.estimate(name))]
            value, low, high = np.reshape(estimates, (-1, 3)).sum(axis=0).tolist()
            sums |= {name: value, QUANTITIES[name].interval: (low, high)}
        return Dye(
            volume_mm3=sum(source.volume_mm3 for source in self.sources),
            relative_amount=sum(source.relative_amount for source in self.sources),
            **sums,
        )

    @property
    def yield_mm2(self) -> Estimate | None:
        """Of all the sources."""
        return self.all_sources.estimate("yield_mm2") if self.all_sources else None

    def hours_since(self, start: datetime | None) -> float | None:
        """A time without a zone is taken as local."""
        if not (self.acquired_at and start):
            return None
        return (self.acquired_at.timestamp() - start.timestamp()) / 3600


def finished(member: Member, folder: Path) -> Outcome:
    """The outcome of a scan whose result is in `folder`."""
    result = load(folder)
    warned = any(check.status == "warn" for check in result.checks)
    status: Status = "warning" if warned else "ok"
    return Outcome(member, status, result.verdict, result, projection_in(folder))
