"""How a detector's networks are fitted to rebuild healthy features, and scored from healthy rows alone."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from edgeelm.model import Detect, Floats, Head, Ints
from edgeelm.scoring.score import Score
from edgeelm.solvers.gram import Centred, Gram
from edgeelm.solvers.layer import Layer, Network, direct_links, joined, linear_layer, random_layer
from edgeelm.solvers.ridge import cholesky, leave_one_out, rounding_risk
from edgeelm.training.select import Candidate, Fitter, Trial, Trials
from edgeelm.training.select.candidate import Hidden, readouts

MAX_FIT_ROWS, MAX_HELD_ROWS = 5000, 2000
MAX_LINKED_FEATURES = 1024  # the work grows with the cube
# A direction that many features share counts as only this wide. Otherwise a change in the machine's whole state would
# be one term of the score among as many as there are features, and be lost in their noise.
WIDEST = 2**0.5
LEAST_VARIANCE = 1e-6  # keeps the weight of a feature that is rebuilt exactly finite
TAIL, NORMAL_TAIL = 0.99, 6.63  # a quantile, and its value for the square of a standard normal
LUCK = 0.75  # of the decoys, over the root of the count of independent windows
JUDGED_ALARMS = 0.05  # misses are averaged over false-alarm rates up to this


class PrincipalAxes(NamedTuple):
    """The principal directions of the features that vary, widest first, and linear neurons along them.

    Those make a ridge read-out's error of rebuilding the Mahalanobis distance. Along a direction of deviation σ, a
    linear neuron of gain g leaves the share 1 / (1 + g²σ²/penalty) of a row unbuilt. With g² = penalty · (σ/c − 1) / σ²
    that share is c/σ, so the error is c times the row's distance in deviations, in every direction up to WIDEST. Random
    neurons instead leave their largest errors where healthy rows vary most, which drowns a broken relation between
    sensors. Since this is still a plain ridge solve, such a detector can go on learning.
    """

    deviations: Floats
    directions: Floats  # [features, directions]

    @classmethod
    def of(cls, z: Floats, weight: Floats) -> "PrincipalAxes":
        varies = (np.ptp(z, axis=0) > 1e-6) & (z.shape[1] <= MAX_LINKED_FEATURES)
        centred = (z - np.average(z, axis=0, weights=weight))[:, varies]
        variances, vectors = np.linalg.eigh(centred.T * (weight / weight.sum()) @ centred)
        directions = np.zeros((z.shape[1], len(variances)))
        directions[varies] = vectors[:, ::-1]
        return cls(np.sqrt(np.maximum(variances[::-1], 0)), directions)

    def error(self, finest: float, most: int) -> float:
        """Return c for at most `most` neurons. Directions that are narrower than c get none, and count as that wide."""
        return float(max(finest, 0.9 * self.deviations.min(initial=1.0), *self.deviations[most : most + 1]))

    def links(self, penalty: float, finest: float, most: int) -> Layer:
        """Return the linear neurons along the widest directions. `penalty` is 1/C for each unit of the rows' weight."""
        error = self.error(finest, most)
        sigma, widest = self.deviations[self.deviations > error], max(WIDEST, 1.1 * error)
        gains = np.sqrt(penalty * (np.minimum(sigma, widest) / error - 1)) / sigma
        return linear_layer(self.directions[:, : len(sigma)] * gains)


def feature_weights(squares: Floats, weight: Floats) -> Floats:
    """Return one over each feature's squared error, with a floor so that no feature decides alone."""
    variance = _variances(squares, weight)
    return 1 / (variance + variance.mean() / 4 + LEAST_VARIANCE) / len(variance)


def whitened(network: Network, z: Floats, errors: Floats, weight: Floats, finest: float) -> Network:
    """Return `network` with direct links, and errors that are about as large in every direction, down to `finest`.

    Two sensors that agree are rebuilt wrongly together, and a weight for each cannot tell that from their parting.
    The new errors are the old ones times M, so the new network is z + (network(z) − z)·M.
    """
    _, directions = np.linalg.eigh(errors.T * weight @ errors)
    sizes = np.maximum(np.sqrt(_variances((errors @ directions) ** 2, weight)), finest)
    sizes /= np.maximum(1, (z @ directions).std(axis=0) / WIDEST)
    mix = directions * (sizes.min() / sizes) @ directions.T
    links = direct_links(len(mix))
    passed = (np.eye(len(mix)) - mix) / links.weights.diagonal()[:, None]
    return Network(joined([links, network.layer]), np.vstack([passed, network.beta @ mix]), network.intercept @ mix)


def _variances(squares: Floats, weight: Floats) -> Floats:
    """Return the variance of each feature's error.

    Errors with a heavy tail count by that tail, or they alone would set the threshold.
    """
    return np.maximum(np.average(squares, axis=0, weights=weight), np.quantile(squares, TAIL, axis=0) / NORMAL_TAIL)


@dataclass(eq=False)
class DetectorFitter(Fitter):
    """The fitter of a detector's networks.

    Any part of the rows is fitted at the `total` weight of all, so that a penalty shrinks it just as much.
    """

    total: float = 1.0
    _latest: tuple[Candidate, Hidden] | None = field(init=False, default=None)

    @cached_property
    def axes(self) -> PrincipalAxes:
        return PrincipalAxes.of(self.y, self.weight)

    def layer(self, candidate: Candidate) -> Layer:
        """Return the candidate's hidden layer.

        Links that whiten are added after the solve. Other links are as many as these rows call for.
        """
        parts, room = [], candidate.n_neurons
        if candidate.links and not candidate.whitens:
            parts.append(self.axes.links(1 / (candidate.C * self.total), candidate.finest, candidate.width))
            room = candidate.width - parts[0].width if room or not parts[0].width else 0
        if room:
            parts.append(random_layer(self.y.shape[1], room, candidate.activations, candidate.scale, self.seed))
        return joined(parts)

    def hidden(self, candidate: Candidate) -> Hidden:
        key = candidate if candidate.links and not candidate.whitens else replace(candidate, C=1.0)
        if self._latest is None or self._latest[0] != key:
            layer, weight = self.layer(candidate), self.weight * self.total / self.weight.sum()
            self._latest = key, Hidden(layer, Gram.of(layer, self.y, self.y, weight))
        return self._latest[1]

    def network(self, candidate: Candidate) -> Network:
        layer, gram = self.hidden(candidate)
        return self.solved(candidate, layer, gram.centred())

    def solved(self, candidate: Candidate, layer: Layer, sums: Centred) -> Network:
        """Return the network of this layer. `sums` are of these rows, or of all that they are a sample of."""
        (network,) = readouts(layer, sums, candidate, [layer.width])
        if not candidate.whitens:
            return network
        rows, h = self.y[:MAX_FIT_ROWS], layer(self.y[:MAX_FIT_ROWS])
        fitted, each = h @ network.beta + network.intercept, np.full(len(rows), self.total / len(self.y))
        errors = leave_one_out(sums, cholesky(sums.hh, candidate.C), self.total, h, rows, fitted, each) - rows
        return whitened(network, rows, errors, self.weight[:MAX_FIT_ROWS], candidate.finest)


class SimulatedFaultTrials(Trials[DetectorFitter]):
    """The scores of detectors against simulated faults.

    The error of rebuilding cannot choose: the network that rebuilds best rebuilds anomalies too. So each fold holds out
    healthy rows and a spoiled copy of each, its decoy. A candidate is judged by how many decoys it misses while it
    raises few false alarms. No decoy is finer than `finest`.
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
