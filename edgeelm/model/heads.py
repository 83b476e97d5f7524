"""What the network's outputs mean. `run` gives exactly what the C header's `predict` writes to y."""

from dataclasses import field
from typing import Any, ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray

from edgeelm.model.inputs import Inputs
from edgeelm.model.part import Floats, Part

Label = str | bool | int | float


class Chain(Protocol):
    """A model's stages, cut in front of the hidden layer."""

    def features(self, rows: Floats) -> Floats: ...

    def network(self, features: Floats) -> Floats: ...


class Head(Part):
    task: ClassVar[str]

    @property
    def n_outputs(self) -> int:
        raise NotImplementedError

    def network_width(self, inputs: Inputs, n_features: int) -> int:
        """Return how many outputs the read-out must have."""
        return self.n_outputs

    def run(self, chain: Chain, rows: Floats) -> Floats:
        return chain.network(chain.features(rows))

    def decide(self, outputs: Floats) -> NDArray[Any]:
        """Return the prediction that a user asks for."""
        return outputs


class Classify(Head, kind="classify"):
    """One score a class. The first highest wins, and softmax(scores / temperature) gives the probabilities."""

    task: ClassVar[str] = "classify"
    labels: tuple[Label, ...]
    temperature: float = 1.0
    target: str = "class"

    def check(self) -> None:
        self.require(len(set(self.texts)) == len(self.labels) > 0, "its labels must differ")
        self.require(self.temperature > 0, "the temperature must be positive")
        self.require_finite(self.temperature, 1 / self.temperature)

    @property
    def n_outputs(self) -> int:
        return len(self.labels)

    @property
    def texts(self) -> list[str]:
        return [str(label) for label in self.labels]

    def decide(self, outputs: Floats) -> NDArray[Any]:
        return np.array(self.labels)[outputs.argmax(axis=1)]

    def probabilities(self, outputs: Floats) -> Floats:
        odds = np.exp((outputs - outputs.max(axis=1, keepdims=True)) / self.temperature)
        return odds / odds.sum(axis=1, keepdims=True)


class Regress(Head, kind="regress"):
    """One value a target, in its own units. `sigma` is each target's deviation in training: the unit of errors."""

    task: ClassVar[str] = "regress"
    targets: tuple[str, ...]
    sigma: Floats

    def check(self) -> None:
        self.require(self.sigma.shape == (len(self.targets),) and np.all(self.sigma > 0), "one positive σ a target")
        self.require_finite(self.sigma)

    @property
    def n_outputs(self) -> int:
        return len(self.targets)

    def decide(self, outputs: Floats) -> NDArray[Any]:
        return outputs[:, 0] if self.n_outputs == 1 else outputs


class Detect(Head, kind="detect"):
    """The network rebuilds its own features. The one output is the score Σ weight · (rebuilt − feature)².

    A score above `threshold` is an anomaly; on healthy rows that happens at about `false_alarm_rate`.
    """

    task: ClassVar[str] = "anomaly"
    weight: Floats
    threshold: float
    false_alarm_rate: float

    def check(self) -> None:
        self.require(self.weight.ndim == 1 and np.all(self.weight >= 0), "one weight of 0 or more a feature")
        self.require(self.threshold > 0 and 0 < self.false_alarm_rate < 1, "the threshold or its rate is out of range")
        self.require_finite(self.weight, self.threshold)

    @property
    def n_outputs(self) -> int:
        return 1

    def network_width(self, inputs: Inputs, n_features: int) -> int:
        self.require(len(self.weight) == n_features, "one weight a feature")
        return n_features

    def contributions(self, chain: Chain, rows: Floats) -> Floats:
        features = chain.features(rows)
        return self.weight * (chain.network(features) - features) ** 2

    def run(self, chain: Chain, rows: Floats) -> Floats:
        return self.contributions(chain, rows).sum(axis=1, keepdims=True)

    def decide(self, outputs: Floats) -> NDArray[Any]:
        return (outputs[:, 0] > self.threshold).astype(np.int64)


class Forecast(Head, kind="forecast"):
    """The next `horizon` values of the first input column, whose deviation in training is `sigma`.

    A direct network gives them all at once. A recursive one gives the next sample of every column, and is run
    `horizon` times on a window that slides over its own answers.

    `linear`, [1 + inputs, horizon], is the intercept and weights of the linear forecast that `evaluate` compares with.
    No prediction depends on it.
    """

    task: ClassVar[str] = "forecast"
    horizon: int
    sigma: float
    recursive: bool = False
    linear: Floats = field(default_factory=lambda: np.zeros((0, 0)))

    def check(self) -> None:
        self.require(self.horizon > 0 and self.sigma > 0, "the horizon and σ must be positive")
        self.require(self.linear.ndim == 2, "the linear forecast must be a matrix")
        self.require_finite(self.sigma, self.linear)

    @property
    def n_outputs(self) -> int:
        return self.horizon

    def network_width(self, inputs: Inputs, n_features: int) -> int:
        return len(inputs.columns) if self.recursive else self.horizon

    def run(self, chain: Chain, rows: Floats) -> Floats:
        if not self.recursive:
            return super().run(chain, rows)
        steps = []
        for _ in range(self.horizon):
            sample = super().run(chain, rows)
            rows = np.hstack([rows[:, sample.shape[1] :], sample])
            steps.append(sample[:, 0])
        return np.column_stack(steps)
