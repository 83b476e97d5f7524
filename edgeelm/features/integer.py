"""From a window of int16 counts to the integer network's features, and the base of each family's integer form.

A family's integer form is the reference that its template in export/templates/i16 matches bit for bit, and
`IntegerFront` is that for `NAME_quantize_i16`.
"""

from collections.abc import Sequence
from dataclasses import field
from functools import cached_property
from typing import Annotated, Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np

from edgeelm.features.base import BLOCK_VALUES, SILENCE, Family, WindowFeatures
from edgeelm.features.fixed_point import OCTAVE, ONE, ONE_BITS, exp2, log2, log_of, log_sum, multiply
from edgeelm.model.inputs import LEAST_COUNT, MOST_COUNT, CountScale
from edgeelm.model.part import Floats, Ints, Part, Range
from edgeelm.model.stages import Stage

MAX_WINDOW = 1 << 16  # so that a sum of int16 samples fits int32
COUNT_BITS = 12  # after the point, in a feature that is in counts

F = TypeVar("F", bound=Family)


class FeatureUnit(NamedTuple):
    """What one step of an integer feature stands for: a pure number, or counts, perhaps from the channel's level."""

    step: float
    offset: float = 0.0
    in_counts: bool = False
    from_level: bool = False


LOG = FeatureUnit(np.log(2) / OCTAVE)
HALF_LOG = FeatureUnit(LOG.step / 2)
RATIO = FeatureUnit(1 / ONE)
RISE = FeatureUnit(2.0**-COUNT_BITS, in_counts=True)
LEVEL = RISE._replace(from_level=True)


class IntegerSignal(NamedTuple):
    """The counterpart of `Signal` in integers, with one row for each window of one channel."""

    counts: Ints
    level: int  # in counts
    mean: Ints  # as a LEVEL
    shape: Ints  # within ±ONE, but for rounding
    log_counts: Ints  # of the size, in counts
    log_size: Ints  # of the size, in units
    log_floor: Ints  # of `Signal.silence_floor`: 0 for a constant window, and otherwise far below

    @classmethod
    def of(cls, counts: Ints, level: int, log_silence: int) -> "IntegerSignal":
        """Return the signal of some windows of counts. `log_silence` is that of SILENCE, in counts."""
        low, high = counts.min(axis=1, keepdims=True), counts.max(axis=1, keepdims=True)
        mean = (row_sums(counts) << ONE_BITS) // counts.shape[1]
        peak = np.maximum((high << ONE_BITS) - mean, mean - (low << ONE_BITS))
        size = log_sum(log2(peak) - ONE_BITS * OCTAVE, log_silence)
        gain = exp2((16 + ONE_BITS) * OCTAVE - size)
        shape = counts * gain - (mean * gain >> ONE_BITS) + 2**15 >> 16
        from_level = (mean >> ONE_BITS - COUNT_BITS) - (level << COUNT_BITS)
        in_units = size - log_silence + log_of(SILENCE)
        return cls(counts, level, from_level, shape, size, in_units, 2 * (log_silence - size))

    def as_level(self, counts: Ints) -> Ints:
        return counts - self.level << COUNT_BITS


class IntegerFamily(Generic[F]):
    """The integer form of a family. Every feature is within ±2²⁹."""

    forms: ClassVar[dict[type[Family], type["IntegerFamily"]]] = {}

    def __init_subclass__(cls, of: type[Family] | None = None) -> None:
        if of:
            IntegerFamily.forms[of] = cls

    def __init__(self, family: F, window: int, context_scale: CountScale | None = None) -> None:
        self.family, self.window, self.context_scale = family, window, context_scale

    @property
    def is_possible(self) -> bool:
        """Whether the C allows for this layout. Training never makes one that it does not."""
        return True

    @property
    def units(self) -> Sequence[FeatureUnit]:
        """What one step of each feature stands for."""
        raise NotImplementedError

    def apply(self, signal: IntegerSignal) -> Ints:
        """Return the features of one channel, for a family that reads one."""
        raise NotImplementedError

    def apply_jointly(self, windows: Ints, log_silence: Ints, context: Ints) -> Ints:
        """Return the features of a family whose features name their channels.

        `windows` is [windows, samples, channels], and `context` is [windows, readings], in counts too.
        """
        raise NotImplementedError


def row_sums(values: Ints) -> Ints:
    return values.sum(axis=1, keepdims=True)


MOST_UP, MOST_DOWN = 10, 21  # the shifts that a factor can stand for
KNEE_BITS = 10  # after the point, in the logarithm of a knee


class CountFeatures(WindowFeatures):
    """The stage as a device computes it: from whole counts, in integers. No file holds it.

    Integer feature i stands for its value times `meaning[0, i]`, plus `meaning[1, i]`. `IntegerFront` scales the
    features to int16 for an integer network. In a model that learns, `quantize.on_counts` puts this stage before the
    float network. There they keep their full 30 bits, so that none saturates or loses resolution wherever learning
    takes the model.
    """

    scale: CountScale = field(kw_only=True)

    @classmethod
    def of(cls, stage: WindowFeatures, scale: CountScale) -> Self:
        fields = {name: getattr(stage, name) for name in WindowFeatures.field_types()}
        return cls(**fields, scale=scale)

    @cached_property
    def forms(self) -> dict[Family, IntegerFamily[Any]]:
        context = self.scale.context
        return {family: IntegerFamily.forms[type(family)](family, self.window, context) for family in self.families}

    @property
    def _unit_in_counts(self) -> Floats:
        return self.unit * self.scale.per_unit

    @property
    def _exact_level(self) -> Floats:
        return (self.level - self.scale.zero) * self.scale.per_unit

    @property
    def level_in_counts(self) -> Ints:
        return np.rint(np.clip(self._exact_level, LEAST_COUNT, MOST_COUNT)).astype(np.int64)

    @property
    def log_silence(self) -> Ints:
        return log_of(np.clip(SILENCE * self._unit_in_counts, 2.0**-60, 2.0**15))

    @cached_property
    def meaning(self) -> Floats:
        units = {family: np.array(form.units, dtype=np.float64) for family, form in self.forms.items()}
        rest, parts = (self.level_in_counts - self._exact_level) / self._unit_in_counts, []
        for channel, family, features in self.uses:
            step, offset, in_counts, from_level = units[family][features].T
            parts.append([step / self._unit_in_counts[channel] ** in_counts, offset + from_level * rest[channel]])
        return np.hstack([*parts, *(units[family][:, :2].T for family in self.joint_families)])

    def apply(self, x: Floats) -> Floats:
        step, offset = self.meaning
        return self.apply_to_counts(self.scale.apply(x)) * step + offset if len(x) else np.zeros((0, self.n_out))

    def apply_to_counts(self, counts: Ints) -> Ints:
        """Return the integer features of some rows of counts."""
        blocks = np.array_split(counts, min(len(counts), counts.size // BLOCK_VALUES + 1))
        return np.concatenate([self._of_counts(block.astype(np.int64)) for block in blocks])

    def _of_counts(self, counts: Ints) -> Ints:
        samples, context = np.hsplit(counts, [self.window * self.n_channels])
        windows, level, silence = samples.reshape(len(counts), self.window, -1), self.level_in_counts, self.log_silence
        channels = {use.channel for use in self.uses}
        signals = {i: IntegerSignal.of(windows[:, :, i].copy(), level[i], silence[i]) for i in channels}
        own = [self.forms[family].apply(signals[channel])[:, kept] for channel, family, kept in self.uses]
        joint = [self.forms[family].apply_jointly(windows, silence, context) for family in self.joint_families]
        features = np.hstack([*own, *joint])
        if self.trend and self.scale.context:
            return self.trend.apply_to_counts(features, context, self.scale.context, self.meaning[0])
        return features


def as_sensed(first_stage: Stage, rows: Floats) -> Floats:
    """Return the rows as a model with this first stage sees them: in whole counts, if it computes from those."""
    if not isinstance(first_stage, CountFeatures):
        return rows
    return first_stage.scale.values(first_stage.scale.apply(rows))


class IntegerFront(Part):
    """The way from a window of counts to the network's inputs: q = feature · factor − centre, drawn in towards its knee
    if it has one, and saturated at ±32767.

    A factor's low five bits are MOST_DOWN plus a shift, and its upper eleven a multiplier in 4096ths.
    """

    stage: CountFeatures
    factors: Ints
    centres: Annotated[Ints, Range(-(2**28), 2**28)]
    log_knees: Ints  # 0 for none

    @property
    def scale(self) -> CountScale:
        return self.stage.scale

    def apply(self, counts: Ints) -> Ints:
        features = self.stage.apply_to_counts(counts)
        shift, multiplier = (self.factors & 31) - MOST_DOWN, (self.factors >> 1) & 0x7FF0
        up, down = np.maximum(shift, 0), np.maximum(-shift, 0)
        scaled = (multiply(np.clip(features, -(2**30 >> up), 2**30 >> up) << up, multiplier) >> down) - self.centres
        if self.log_knees.any():
            size, knee = log2(np.abs(scaled)), self.log_knees << 16 - KNEE_BITS
            scaled = np.where(knee, np.sign(scaled) * exp2(size + knee - log_sum(size, knee)), scaled)
        return np.clip(scaled, -MOST_COUNT, MOST_COUNT)
