"""Scoring a detector from healthy rows alone: on simulated faults, and on later stretches."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from edgeelm.model import Detect, Floats, Head, Ints
from edgeelm.runtime.calibration import alarm_threshold
from edgeelm.scoring.score import Score
from edgeelm.solvers.layer import Network
from edgeelm.solvers.ridge import rounding_risk
from edgeelm.training.select import Candidate, Trial, Trials
from edgeelm.training.tasks.detector_networks import MAX_FIT_ROWS, DetectorFitter, PrincipalAxes, feature_weights

# ---- Scoring a detector from healthy rows alone.
#
# The error of rebuilding cannot choose: the network that rebuilds best rebuilds anomalies too. So held-out rows are
# spoiled into decoys, and a candidate is judged by how many of them it misses while it raises few false alarms.


MAX_HELD_ROWS = 2000
LUCK = 0.75  # of the decoys, over the root of the count of independent windows
JUDGED_ALARMS = 0.05  # misses are averaged over false-alarm rates up to this


class SimulatedFaultTrials(Trials[DetectorFitter]):
    """The scores of detectors against simulated faults.

    Each fold holds out healthy rows, and then a decoy of each. No decoy is finer than `finest`.
    """

    least = 0.006  # of the decoys, which are only a guess at real faults

    def __init__(self, whole: DetectorFitter, sides: Sequence[tuple[Ints, Ints]], method: str, finest: float) -> None:
        rng, folds, healthy = np.random.default_rng([whole.seed, 6]), [], np.zeros(0, bool)
        for fitted_rows, held_rows in sides:
            if healthy.sum() < MAX_HELD_ROWS:
                fitted, held = whole.part(fitted_rows[:MAX_FIT_ROWS]), whole.part(held_rows[:MAX_HELD_ROWS])
                z = np.vstack([held.y, _decoys(held.y, fitted.y, fitted.axes, finest, rng)])
                folds.append((fitted, replace(held, views=[z], y=z, weight=np.tile(held.weight, 2))))
                healthy = np.r_[healthy, np.arange(len(z)) < len(held.y)]
        super().__init__(whole, folds, method)
        self.healthy = healthy

    def allow_for_few(self, overlap: float) -> None:
        """Widen the noise of scores where there are few windows.

        Which decoys are missed hangs on the worst healthy windows, so with few windows a lead is mostly luck.
        """
        self.least = max(self.least, LUCK / np.sqrt(max(1.0, self.healthy.sum() / max(1.0, overlap))))

    def answers(self, networks: list[Network], outputs: list[Floats]) -> Floats:
        squares = (np.vstack(outputs) - self.y) ** 2
        return squares @ self._weights(squares)[:, None]

    def assess(self, candidate: Candidate, networks: list[Network], answers: Floats, exportable: bool) -> Trial:
        healthy, decoys = np.sort(answers[self.healthy, 0]), answers[~self.healthy, 0]
        thresholds = healthy[-max(10, int(JUDGED_ALARMS * len(healthy))) :]
        missed = 1 - np.searchsorted(thresholds, decoys) / len(thresholds)
        # The networks are left out: with an output for each feature, those of every trial would fill the memory.
        loss = float(missed.mean())
        return Trial(candidate, [], missed, loss, Score("decoys_caught", 1 - loss), exportable)

    def head(self, networks: list[Network]) -> Head:
        outputs = np.vstack([network(held.y) for network, (_, held) in zip(networks, self.folds, strict=True)])
        weights = self._weights(squares := (outputs - self.y) ** 2)
        return Detect(weights, self._usual_score(squares @ weights), JUDGED_ALARMS)

    def risk(self, network: Network, h: Floats, answers: Floats) -> float:
        """Return the risk that rounding spoils the scores.

        Exports are held to a share of the threshold, so rounding counts beside the errors, not the features.
        """
        return rounding_risk(h, network.beta, network.intercept, np.sqrt(self._usual_score(answers)))

    def _weights(self, squares: Floats) -> Floats:
        """Return the weight of each feature's error. They sum to 1, so that a score is a squared error."""
        weights = feature_weights(squares[self.healthy], self.weight[self.healthy])
        return weights / weights.sum()

    def _usual_score(self, scores: Floats) -> float:
        return float(np.quantile(scores[self.healthy], 1 - JUDGED_ALARMS)) + 1e-24


def _decoys(rows: Floats, others: Floats, axes: PrincipalAxes, finest: float, rng: np.random.Generator) -> Floats:
    """Return each row with one of five kinds of fault."""
    count, size = rows.shape
    spoiled = rng.random(rows.shape) < rng.uniform(0, 0.6, (count, 1))
    spoiled[np.arange(count), rng.integers(size, size=count)] = True
    other = others[rng.integers(len(others), size=count)]
    kinds = [
        np.where(spoiled, other, rows),
        rows + spoiled * rng.standard_normal(rows.shape) * rng.uniform(0.5, 3, (count, 1)),
        (rows + other) / 2,  # strange only if the healthy rows lie on a curve or in clusters
    ]
    sigma = np.maximum(axes.deviations, finest)
    # A step along a narrow direction breaks a relation, and one along a wide direction changes the whole state.
    for odds, sizes in ((sigma**-2, (5, 10)), (sigma**2, (2, 6))) if len(sigma) else ():
        axis = rng.choice(len(sigma), count, p=odds / odds.sum())
        steps = sigma[axis] * rng.uniform(*sizes, count) * rng.choice([-1, 1], count)
        kinds.append(rows + (axes.directions[:, axis] * steps).T)
    return np.stack(kinds)[np.arange(count) % len(kinds), np.arange(count)]


# ---- A detector on later stretches or other files, where drift shows.


NEW_STATE = 4.0  # thresholds; a stretch that mostly scores higher is another state of the machine, and no drift


class LaterScores(NamedTuple):
    """Each fold's scores in order of time, from a network that was fitted without it. The earliest fold is first.

    `head` has the threshold of folds that mix the whole log. `overlap` is how many windows share a sample.
    """

    folds: list[Floats]
    forward: bool
    head: Detect
    overlap: float

    @property
    def drifted(self) -> Floats:
        """The scores that service should be expected to repeat. The finished detector has learned every new state."""
        return self._without_new_states(self.folds)

    @property
    def threshold(self) -> float:
        return self._raised(self.drifted)

    @property
    def alarms(self) -> Floats:
        """For each row, 1 if it lies above the threshold that would have been set without its fold."""
        others = [self.folds[:i] + ([] if self.forward else self.folds[i + 1 :]) for i in range(len(self.folds))]
        levels = [self._raised(self._without_new_states(each)) for each in others]
        return np.concatenate([fold > level for fold, level in zip(self.folds, levels, strict=True)]) * 1.0

    def _raised(self, scores: Floats) -> float:
        """Return the threshold, raised only where more exceed the threshold than luck, or a fold's having fewer rows to
        fit, explains.
        """
        level, rate, independent = self.head.threshold, self.head.false_alarm_rate, len(scores) / self.overlap
        expected = rate * independent
        if np.sum(scores > level) / self.overlap <= 1.5 * expected + 3 * np.sqrt(expected) + 1:
            return level
        return max(level, alarm_threshold(scores, np.ones(len(scores)), rate, independent))

    def _without_new_states(self, folds: list[Floats]) -> Floats:
        usual = (fold for fold in folds if np.median(fold) <= NEW_STATE * self.head.threshold)
        return np.concatenate([np.zeros(0), *usual])
