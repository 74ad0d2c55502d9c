"""Whether the channels' gains are known, and agree with the noise in their frames.

The yield is the ratio of two channels, so it has a scale only if both gains are right.
"""

from dataclasses import dataclass

from fmtct.core.errors import InputError
from fmtct.devices.correction.photon_transfer import PhotonTransfer

# Factors between measured and modelled shot noise, or between that ratio in the two channels.
# Real EM gains stray from their setting by up to about 2, and the least EM gain, 2, shows as 4.
FAR_OFF = 2.5
SUSPECT = 1.5  # sound simulated scans stay within 1.3, and a gain that is 2 times off does not
NEARLY = 16.0  # a factor that is small against the square of an EM gain
MOST_ELECTRONS_PER_COUNT = 100  # of any scientific camera


@dataclass(frozen=True)
class ChannelGain:
    """What is stated and what is seen, for some frames of one channel that share a gain."""

    name: str
    em_gain: float | None
    conversion_known: bool
    modelled_variance_per_count: float
    measured: PhotonTransfer

    @property
    def measured_ratio(self) -> float:
        return self.measured.variance_per_count / self.modelled_variance_per_count

    @property
    def gain_ratio(self) -> float:
        """The true gain over the stated one. Excess grain that may be texture shows no gain."""
        return min(self.measured_ratio, 1) if self.measured.may_be_texture else self.measured_ratio

    @property
    def conclusive(self) -> bool:
        """An upper bound says something only if it is low."""
        low = FAR_OFF if self.conversion_known else 1 / MOST_ELECTRONS_PER_COUNT
        bound_is_low = self.measured_ratio < low
        return self.measured.bright_enough and (bound_is_low or not self.measured.may_be_texture)

    @property
    def noise_ratio(self) -> float:
        """The factor on the modelled shot noise: 1 unless the model is incomplete or far off."""
        fits = not self.conclusive or _within(self.measured_ratio, FAR_OFF)
        if self.em_gain and self.conversion_known and fits:
            return 1.0
        return self.measured_ratio or 1.0

    @property
    def known(self) -> bool:
        """A gain that is not stated is 1 if the noise leaves no room for more."""
        shown = self.conversion_known and self.conclusive
        return bool(self.em_gain) or (shown and self.measured_ratio < FAR_OFF)


def why_gains_give_no_scale(fluorescence: ChannelGain, excitation: ChannelGain) -> str | None:
    """A clause that names the cause, or None. Refuses frames that fit each other's channel."""
    if unknown := [channel.name for channel in (fluorescence, excitation) if not channel.known]:
        return f"em_gain is not given for {' and '.join(unknown)} (write 1 if there is none)"
    if not (fluorescence.conclusive and excitation.conclusive):
        return None
    ratio = fluorescence.gain_ratio / excitation.gain_ratio
    if _within(ratio, FAR_OFF):
        return None
    stated = fluorescence.modelled_variance_per_count / excitation.modelled_variance_per_count
    if _within(ratio * stated**2, NEARLY):  # the ratio with the two gains exchanged
        raise InputError(
            "the noise in each channel's frames is that of the other channel's em_gain",
            "The fluorescence and excitation files, or their gains, are swapped. Exchange them",
        )
    return _shown(ratio)


def gain_warnings(fluorescence: ChannelGain, excitation: ChannelGain) -> list[str]:
    """For gains that are too little off to cost the yield its scale, and still spoil it."""
    if fluorescence.measured.may_be_texture or excitation.measured.may_be_texture:
        return []
    ratio = fluorescence.gain_ratio / excitation.gain_ratio
    if _within(ratio, SUSPECT):
        return []
    return [
        f"Amounts may be {max(ratio, 1 / ratio):.2g} times too {'high' if ratio > 1 else 'low'}: "
        f"{_shown(ratio)}. Check em_gain, or measure camera.em_amplifier with fmtct calibrate."
    ]


def _shown(ratio: float) -> str:
    return (
        f"the noise in the frames shows {ratio:.2g} times the ratio of fluorescence to "
        "excitation gain that em_gain gives"
    )


def _within(ratio: float, factor: float) -> bool:
    return 1 / factor < ratio < factor
