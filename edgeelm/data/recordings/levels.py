"""Noticing recordings that are in other units than the rest, such as ADC counts beside WAV files."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from edgeelm.data.recordings.channels import Outline
from edgeelm.data.recordings.stretches import Recording
from edgeelm.errors import EdgeElmError, warn
from edgeelm.model import Floats, Model
from edgeelm.model.ranges import training_range
from edgeelm.runtime.steady import is_monitored
from edgeelm.wording import listed, quoted

FAR = 30  # beyond any float WAV, and below the least full scale of counts, which is 128
WAV_HEADROOM = 4  # times full scale, which a float WAV or a resampled one may pass a little
FAR_QUIETER = 30  # times less than the quietest window of training, which a change of load seldom gives
BEYOND = 5  # times less than an offset ever was: 1 g is 9.8 m/s²
MEASURED_WINDOWS = 64


def common_full_scale(outlines: Sequence[Outline]) -> float | None:
    """Return the full scale of most of the integer WAV files, if there are any."""
    scales = Counter(outline.full_scale for outline in outlines if outline.full_scale)
    if not scales:
        return None
    full_scale = scales.most_common(1)[0][0]
    if in_counts := [outline.path for outline in outlines if outline.peak > FAR]:
        raise EdgeElmError(
            f"{listed(in_counts)}: far beyond ±1, to which the integer WAV files beside them are scaled. "
            f"A model would learn the file format. Divide their counts by {full_scale:.0f}, or save them as WAV."
        )
    return full_scale


class LevelWatch:
    """A check that compares the level of each recording with the range that the model was trained on.

    Counts in place of WAV samples, and the reverse, are refused. A signal that is only far quieter may be a machine
    at rest, so it gets a warning. One that is far louder is left to `scoring.running`, as a table's rows are.
    """

    def __init__(self, model: Model) -> None:
        self._inputs = model.inputs
        self._warned = model.task == "anomaly" and is_monitored(model)  # whose `status` tells of a quiet machine
        # A blank detector has no level to compare with, and to the orders alone the level does not matter.
        highest = model.stages[0].trusted(*training_range(model))[1]
        self._takes_any_level = model.is_blank or np.isinf(highest[0])
        low, high = (ends[: len(model.inputs.columns)] for ends in training_range(model))
        self._peak = np.maximum(-low, high)
        counts = model.inputs.counts
        is_whole = counts is not None and not counts.guessed and bool(np.all(counts.per_unit == 1))
        self._takes_counts = is_whole and self._peak.min() > FAR
        examples = model.inputs.samples_of(model.examples.x)
        self._quietest = np.abs(examples).max(axis=1).min(axis=0)
        self._least = np.maximum(np.maximum(low, -high), 0)  # above 0 for a channel with an offset, such as gravity

    def look(self, recording: Recording, windows: Floats) -> None:
        if self._takes_any_level:
            return
        samples = self._inputs.samples_of(windows[:MEASURED_WINDOWS]).reshape(-1, len(self._peak))
        path, peak = recording.outline.path, np.abs(samples).max(axis=0)
        full_scale, is_wav = self._inputs.full_scale, recording.outline.full_scale is not None
        # A fault cannot take a WAV sample past full scale, so this holds for a detector too.
        if full_scale and not is_wav and peak.max() > WAV_HEADROOM * max(1, self._peak.max()):
            raise EdgeElmError(
                f"{path}: its samples reach {peak.max():.6g}, but the model was trained on WAV samples scaled to ±1. "
                f"Divide the counts by {full_scale:.0f}, or save them as WAV."
            )
        if is_wav and not full_scale and self._peak.min() > FAR:
            raise EdgeElmError(
                f"{path}: integer WAV samples are scaled to ±1, but the training data reached {self._peak.max():.6g}. "
                "Save it as the training data was saved."
            )
        if self._takes_counts and peak.max() <= 1 and np.any(samples % 1 > 0):
            raise EdgeElmError(
                f"{path}: its samples are fractions within ±1, but the model was trained on whole counts that reached "
                f"{self._peak.max():.6g}. Multiply them by the full scale, or by the sensor's counts for one unit."
            )
        too_quiet = (peak < self._quietest / FAR_QUIETER) | (peak < self._least / BEYOND)
        if too_quiet.any() and not self._warned:
            self._warned, i = True, int(too_quiet.argmax())
            warn(
                f"{path}: {quoted(self._inputs.columns[i].name)} reaches only {peak[i]:.4g}, far less than "
                "in training. Unless the machine stood, check the units, the gain and the sensor."
            )
