"""Everything around the network: the stages in front of it, the targets it is fitted to, and its head."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from edgeelm.dataset import Dataset
from edgeelm.features.base import WindowFeatures
from edgeelm.model import Classify, Compress, Encode, Examples, Floats, Head, Ints, Model, Regress, Stage, Standardize
from edgeelm.model.stages import NUMERIC, Warp
from edgeelm.solvers.layer import Network


@dataclass(frozen=True)
class FrontStages:
    """The stages that turn raw rows into the features that the hidden layer sees."""

    first: Stage | None  # Encode or window features
    standardize: Standardize
    compress: Compress | None = None
    offset: Floats | None = None  # the mean of compressed features: taken out for training, then folded into b
    warp: Warp | None = None

    @property
    def stages(self) -> tuple[Stage, ...]:
        return tuple(stage for stage in (self.first, self.standardize, self.compress, self.warp) if stage)

    def unscaled(self, x: Floats) -> Floats:
        return self.first.apply(x) if self.first else x

    def scaled(self, unscaled: Floats) -> Floats:
        features = self.standardize.apply(unscaled)
        for stage in filter(None, (self.compress, self.warp)):
            features = stage.apply(features)
        return features if self.offset is None else features - self.offset

    def __call__(self, x: Floats) -> Floats:
        return self.scaled(self.unscaled(x))

    def keeping(self, kept: Ints) -> "FrontStages":
        """Return the stages with these features only. The model still takes every input, and ignores the others."""
        count = self.standardize.n_in
        if len(kept) == count:
            return self
        standardize = Standardize(self.standardize.mean[kept], self.standardize.scale[kept])
        if isinstance(self.first, WindowFeatures):
            return FrontStages(self.first.keeping(kept), standardize)
        every = Encode(np.full(count, np.nan), np.arange(count), np.full(count, NUMERIC))
        encode = self.first if isinstance(self.first, Encode) else every
        plain = FrontStages(Encode(encode.fill, encode.source[kept], encode.category[kept]), standardize)
        if self.compress is None or self.offset is None or not self.compress.softness[kept].any():
            return plain
        return replace(plain, compress=Compress(self.compress.softness[kept]), offset=self.offset[kept])

    def followed_by(self, warp: Warp | None) -> "FrontStages":
        """Return the stages and then a warp, which was made for features that have had the offset taken out."""
        if warp is None or self.offset is None:
            return replace(self, warp=warp)
        offset = self.offset.copy()
        offset[warp.columns] = 0.0
        return replace(self, offset=offset, warp=replace(warp, knots=warp.knots + self.offset[warp.columns, None]))


@dataclass(frozen=True)
class Targets:
    """The scaling of targets. Networks are fitted to one-hot classes, or to values of zero mean and unit deviation."""

    dataset: Dataset  # without its rows, so that it can be sent to a cluster
    mean: Floats
    sigma: Floats

    def __call__(self, y: Floats) -> Floats:
        if self.dataset.labels:
            return (y == np.arange(self.dataset.n_outputs)).astype(np.float64)
        return (y - self.mean) / self.sigma

    def head(self, temperature: float = 1.0) -> Head:
        if self.dataset.labels:
            return Classify(self.dataset.labels, temperature, self.dataset.targets[0])
        return Regress(self.dataset.targets, self.sigma)

    def lower(
        self, front: FrontStages, network: Network, examples: Examples, temperature: float, training: Mapping[str, Any]
    ) -> Model:
        """Return the model that takes raw rows, and answers in the targets' own units."""
        layer = network.layer
        if front.offset is not None:
            layer = replace(layer, bias=layer.bias - front.offset @ layer.weights)
        in_units = Network(layer, network.beta * self.sigma, network.intercept * self.sigma + self.mean)
        return Model(self.dataset.inputs, front.stages + in_units.stages(), self.head(temperature), examples, training)
