"""What the network's outputs mean. `run` gives exactly what the C header's `predict` writes to y."""

from typing import Annotated, Any, ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray

from edgeelm.model.inputs import Inputs
from edgeelm.model.part import FLOAT32_MAX, NOT_NEGATIVE, POSITIVE, SHARE, Floats, Part, Range, Shape, empty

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
        return self.from_features(chain, chain.features(rows))

    def from_features(self, chain: Chain, features: Floats) -> Floats:
        return chain.network(features)

    def decide(self, outputs: Floats) -> NDArray[Any]:
        """Return the prediction that a user asks for."""
        return outputs


class Classify(Head, kind="classify"):
    """One score a class. The first highest wins, and softmax(scores / temperature) gives the probabilities."""

    task: ClassVar[str] = "classify"
    labels: Annotated[tuple[Label, ...], Shape("classes", nonempty=True)]
    temperature: Annotated[float, Range(1 / FLOAT32_MAX)] = 1.0
    target: str = "class"

    def check(self) -> None:
        self.require(len(set(self.texts)) == len(self.labels), "its labels must differ")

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
    targets: Annotated[tuple[str, ...], Shape("targets")]
    sigma: Annotated[Floats, Shape("targets"), POSITIVE]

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
    weight: Annotated[Floats, Shape("features"), NOT_NEGATIVE]
    threshold: Annotated[float, POSITIVE]
    false_alarm_rate: Annotated[float, SHARE]

    @property
    def n_outputs(self) -> int:
        return 1

    def network_width(self, inputs: Inputs, n_features: int) -> int:
        self.require(len(self.weight) == n_features, "one weight a feature")
        return n_features

    def contributions(self, chain: Chain, rows: Floats) -> Floats:
        return self._weighted_errors(chain, chain.features(rows))

    def from_features(self, chain: Chain, features: Floats) -> Floats:
        return self._weighted_errors(chain, features).sum(axis=1, keepdims=True)

    def _weighted_errors(self, chain: Chain, features: Floats) -> Floats:
        return self.weight * (chain.network(features) - features) ** 2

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
    horizon: Annotated[int, POSITIVE]
    sigma: Annotated[float, POSITIVE]
    recursive: bool = False
    linear: Annotated[Floats, Shape("terms", "steps")] = empty(0, 0)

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
