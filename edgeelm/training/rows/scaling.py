"""Everything around the network: the stages in front of it, the targets it is fitted to, and its head."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from edgeelm.errors import warn
from edgeelm.ir import Classify, Compress, Encode, Examples, Floats, Head, Ints, Model, Regress, Stage, Standardize
from edgeelm.ir.features import WindowFeatures
from edgeelm.ir.stages import NO_CATEGORY, NUMERIC
from edgeelm.solvers.layer import Network
from edgeelm.training.problem import Problem
from edgeelm.training.rows.survey import Moments, Survey, has_text, plain_encoding

COSTLY_OFFSET = 1e5  # mean/σ at which float32 rounds an input by about 0.5% of σ


def float32(values: Any) -> Floats:
    return np.asarray(values, dtype=np.float32).astype(np.float64)


@dataclass(frozen=True)
class Front:
    first: Stage | None  # Encode or window features
    standardize: Standardize
    compress: Compress | None = None
    offset: Floats | None = None  # the mean of compressed features: taken out for training, then folded into b

    @property
    def stages(self) -> tuple[Stage, ...]:
        return tuple(stage for stage in (self.first, self.standardize, self.compress) if stage)

    def unscaled(self, x: Floats) -> Floats:
        return self.first.apply(x) if self.first else x

    def scaled(self, unscaled: Floats) -> Floats:
        features = self.standardize.apply(unscaled)
        return features if self.compress is None or self.offset is None else self.compress.apply(features) - self.offset

    def __call__(self, x: Floats) -> Floats:
        return self.scaled(self.unscaled(x))

    def keeping(self, kept: Ints) -> "Front":
        """With these features only. The model still takes every input, so its callers need not change."""
        count = self.standardize.n_in
        if len(kept) == count:
            return self
        every = Encode(np.full(count, np.nan), np.arange(count), np.full(count, NUMERIC))
        encode = self.first if isinstance(self.first, Encode) else every
        plain = Front(
            Encode(encode.fill, encode.source[kept], encode.category[kept]),
            Standardize(self.standardize.mean[kept], self.standardize.scale[kept]),
        )
        if self.compress is None or self.offset is None or not self.compress.softness[kept].any():
            return plain
        return replace(plain, compress=Compress(self.compress.softness[kept]), offset=self.offset[kept])


def feature_names(problem: Problem, first: Stage | None) -> list[str]:
    return first.names(problem.inputs.names()) if first else problem.inputs.names()


def standard_front(problem: Problem, survey: Survey) -> Front:
    """Fill gaps with the mean, and scale to unit deviation. A constant feature gets scale 0, so it can do no harm."""
    moments, first = survey.features, problem.window_stage
    mean, spread = float32(moments.mean), moments.deviation
    if first is None and (has_text(problem.inputs) or moments.gaps.any()):
        encode = plain_encoding(problem.inputs)
        numeric = encode.category == NUMERIC
        fill = np.where(survey.input_gaps, NO_CATEGORY, np.nan)
        fill[encode.source[numeric]] = np.where(moments.gaps > 0, mean, np.nan)[numeric]
        first = replace(encode, fill=fill)
        # At unit deviation a rare category would be a huge value.
        spread = np.where(numeric, spread, 0.5)
    if isinstance(first, WindowFeatures):
        spread = np.maximum(spread, first.resolution)  # rounding and sensor drift must not pass for information
    scale = float32(np.divide(1, spread, out=np.zeros_like(spread), where=moments.varies))
    if problem.window_stage is None:
        _warn_if_blurred("Input", feature_names(problem, first), moments, spread)
    return Front(first, Standardize(mean, scale))


def _warn_if_blurred(kind: str, names: Sequence[str], moments: Moments, spread: Floats) -> None:
    blurred = (np.abs(moments.mean) > COSTLY_OFFSET * spread) & _moves(moments)
    for i in np.flatnonzero(blurred)[:3]:
        warn(
            f'{kind} "{names[i]}" is {moments.mean[i]:.9g} ± {spread[i]:.2g}: float32 blurs its variation. '
            "Subtract the offset, in the data and on the device."
        )


def _moves(moments: Moments) -> np.ndarray:
    """Whether a column varies in float64."""
    return (moments.high - moments.low > 1e-12 * np.abs(moments.mean)) & (moments.deviation > 1e-35)


@dataclass(frozen=True)
class Targets:
    """Networks are fitted to one-hot classes, or to targets of zero mean and unit deviation."""

    problem: Problem
    mean: Floats
    sigma: Floats

    @classmethod
    def of(cls, problem: Problem, survey: Survey) -> "Targets":
        if problem.labels:
            return cls(problem, np.zeros(problem.n_outputs), np.ones(problem.n_outputs))
        moments = survey.targets
        _warn_if_blurred("The target", problem.targets, moments, moments.deviation)
        sigma = np.where(_moves(moments), moments.deviation, np.maximum(np.abs(moments.mean), 1))
        return cls(problem, moments.mean, sigma)

    def __call__(self, y: Floats) -> Floats:
        if self.problem.labels:
            return (y == np.arange(self.problem.n_outputs)).astype(np.float64)
        return (y - self.mean) / self.sigma

    def head(self, temperature: float = 1.0) -> Head:
        if self.problem.labels:
            return Classify(self.problem.labels, temperature, self.problem.targets[0])
        return Regress(self.problem.targets, self.sigma)

    def lower(
        self, front: Front, network: Network, examples: Examples, temperature: float, training: Mapping[str, Any]
    ) -> Model:
        layer = network.layer
        if front.offset is not None:
            layer = replace(layer, bias=layer.bias - front.offset @ layer.weights)
        in_units = Network(layer, network.beta * self.sigma, network.intercept * self.sigma + self.mean)
        return Model(self.problem.inputs, front.stages + in_units.stages(), self.head(temperature), examples, training)
