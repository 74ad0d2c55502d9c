"""A reconstruction's sources, organs and regions, in the units that a lab reports."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fmtct.io.scan.manifest import Subject
from fmtct.pipeline.results.amounts import QUANTITIES, FoundSource, Region
from fmtct.pipeline.results.baseline import Glow
from fmtct.pipeline.results.estimates import Estimate, estimate_of
from fmtct.pipeline.results.regions import SURROUNDINGS_MM, Shape, tissue_shares
from fmtct.pipeline.results.stored import NANOMOLAR_PER_PMOL_MM3
from fmtct.reconstruction.outputs import Amount, Measure, Source
from fmtct.registration.anatomy.model import Anatomy
from fmtct.registration.pose.outputs import Registration


@dataclass(frozen=True)
class Quantifier:
    """What turns one reconstruction's amounts into reported ones."""

    anatomy: Anatomy
    subject: Subject
    absolute: bool
    picomoles_per_unit: Estimate | None
    glow: Glow | None  # the baseline

    def organs(self, amounts: dict[str, Amount]) -> list[Region]:
        """Those that reach into the modelled part, largest first."""
        organs = [
            self._region(name, amount, {name: 1.0}, surroundings=None)
            for name, amount in amounts.items()
            if amount.volume_mm3 > 0
        ]
        return sorted(organs, key=lambda organ: -organ.volume_mm3)

    def region(self, name: str, shape: Shape, measure: Measure) -> Region:
        bounds_mm = shape.bounds_mm + np.array([[-1], [1]]) * SURROUNDINGS_MM[1]
        shell, level = measure(shape.surroundings, own_level=False), None
        if shell.volume_mm3 > 0:
            mean = estimate_of(shell.value, shell.interval).scaled(1 / shell.volume_mm3)
            tissues = tissue_shares(shape.surroundings, bounds_mm, self.anatomy)
            level, _ = self._net(mean, 1.0, tissues)
        tissues = tissue_shares(shape.inside, shape.bounds_mm, self.anatomy)
        return self._region(name, measure(shape.inside), tissues, level)

    def source(self, source: Source, registration: Registration) -> FoundSource:
        assert source.covariance_mm2 is not None
        anatomy, centre_mm = self.anatomy, source.centre_mm
        organ = anatomy.tissues[anatomy.tissue_labels.sample(centre_mm[None], order=0)[0]]
        covariance_mm2 = source.covariance_mm2 + registration.covariance_at(centre_mm)
        volume_mm3 = None  # a size that is neither resolved nor bounded gives no concentration
        if source.size_resolved or source.radius_interval_mm:
            radius_mm = estimate_of(source.radius_mm, source.radius_interval_mm)
            volume_mm3 = Estimate(*(4 / 3 * np.pi * end**3 for end in radius_mm))
        amount, taken_off = self._net(
            estimate_of(source.amount, source.amount_interval), source.volume_mm3, {organ: 1.0}
        )
        level, _ = self._net(estimate_of(source.surrounding_per_mm), 1.0, {organ: 1.0})
        return FoundSource(
            centre_mm=centre_mm,
            covariance_mm2=(covariance_mm2 + covariance_mm2.T) / 2,
            organ=organ,
            depth_mm=max(0.0, -float(anatomy.skin_distance.sample(centre_mm[None])[0])),
            volume_mm3=source.volume_mm3,
            radius_mm=source.radius_mm,
            radius_interval_mm=source.radius_interval_mm,
            size_resolved=source.size_resolved,
            shape_mm2=source.shape_mm2,
            baseline_amount=taken_off,
            **self._quantities(amount, volume_mm3, level),
        )

    def _region(
        self, name: str, whole: Amount, tissues: dict[str, float], surroundings: Estimate | None
    ) -> Region:
        amount, taken_off = self._net(
            estimate_of(whole.value, whole.interval), whole.volume_mm3, tissues
        )
        return Region(
            name=name,
            measured=bool(whole.measured),
            volume_mm3=float(whole.volume_mm3),
            baseline_amount=taken_off,
            **self._quantities(amount, estimate_of(whole.volume_mm3), surroundings),
        )

    def _net(
        self, amount: Estimate, volume_mm3: float, tissues: dict[str, float]
    ) -> tuple[Estimate, float | None]:
        """An amount less its baseline, and that baseline.

        `tissues` holds shares of the volume. A mean yield is the amount in a volume of 1.
        """
        if self.glow is None:
            return amount, None
        glow = self.glow.mean(tissues).scaled(volume_mm3)
        return amount.minus(glow), glow.value

    def _quantities(
        self, amount: Estimate, volume_mm3: Estimate | None, surroundings: Estimate | None
    ) -> dict[str, Any]:
        """The fields of `Dye` that `QUANTITIES` names. `surroundings` is a mean yield."""
        level = volume_mm3 and amount.over(volume_mm3)
        factor, dose_pmol = self.picomoles_per_unit, self.subject.dose_pmol
        nanomolar = level and factor and level.times(factor).scaled(NANOMOLAR_PER_PMOL_MM3)
        # 1 nM is 1 pmol/mL, and a mL of tissue is taken to weigh 1 g.
        dose_per_g = nanomolar.scaled(1 / dose_pmol) if nanomolar and dose_pmol else None
        weight_g = self.subject.weight_g
        estimates = {
            "relative_amount": amount,
            "yield_mm2": amount if self.absolute else None,
            "mean_yield_per_mm": level if self.absolute else None,
            "picomoles": factor and amount.times(factor),
            "nanomolar": nanomolar,
            "percent_id_per_g": dose_per_g and dose_per_g.scaled(100),
            "suv": dose_per_g.scaled(weight_g) if dose_per_g and weight_g else None,
            "ratio_to_surroundings": level and surroundings and level.over(surroundings),
        }
        fields: dict[str, Any] = {}
        for name, estimate in estimates.items():
            if estimate:
                fields[name], fields[QUANTITIES[name].interval] = estimate.value, estimate[1:]
        return fields
