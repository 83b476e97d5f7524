"""One figure for how well a model's outputs match known targets."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from edgeelm.model.heads import Classify, Forecast, Head, Regress
from edgeelm.model.part import Floats
from edgeelm.wording import percent

CONFIDENCE = 0.95  # of every bound that is stated


@dataclass(frozen=True)
class Score:
    """A model's score by one metric.

    `value` is a fraction of rows, or for "rmse_sigma" the RMSE in deviations of the training targets.
    """

    metric: Literal["accuracy", "rmse_sigma", "false_alarms", "decoys_caught"]
    value: float

    def behind(self, other: "Score") -> float:
        """Return how much worse this score is than `other`; negative if it is better."""
        return other.value - self.value if self.metric in ("accuracy", "decoys_caught") else self.value - other.value

    @property
    def error(self) -> float:
        """How far the score is from a perfect one."""
        return 1 - self.value if self.metric in ("accuracy", "decoys_caught") else self.value

    @property
    def figure(self) -> str:
        return f"{self.value:.3f} σ" if self.metric == "rmse_sigma" else percent(self.value)

    def __str__(self) -> str:
        return f"{'RMSE' if self.metric == 'rmse_sigma' else self.metric.replace('_', ' ')} {self.figure}"


def score(head: Head, outputs: Floats, y: Floats, weight: Floats | None = None) -> Score:
    """Return the score of some outputs. `y` is laid out as in `Examples`. A detector's rows are taken to be healthy."""
    if isinstance(head, Classify):
        return Score("accuracy", float(np.average(outputs.argmax(axis=1) == y[:, 0], weights=weight)))
    if isinstance(head, Regress | Forecast):
        squares = (((outputs - y) / head.sigma) ** 2).mean(axis=1)
        return Score("rmse_sigma", float(np.sqrt(np.average(squares, weights=weight))))
    return Score("false_alarms", float(np.average(head.decide(outputs), weights=weight)))


def upper_bound(count: int) -> float:
    """Return the mean of a Poisson count that would show this few only one time in twenty."""
    from scipy.special import gammaincinv

    return float(gammaincinv(count + 1, CONFIDENCE))
