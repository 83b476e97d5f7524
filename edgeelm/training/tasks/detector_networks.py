"""The networks that a detector chooses from, and how each is fitted to rebuild healthy features."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from edgeelm.model import Floats
from edgeelm.solvers.gram import Centred, Gram
from edgeelm.solvers.layer import Layer, Network, direct_links, joined, layer_on_grid, random_layer
from edgeelm.solvers.ridge import cholesky, leave_one_out
from edgeelm.training.select import Candidate, WidthLimit
from edgeelm.training.select.candidate import Fitter, Hidden, readouts

# ---- Linear neurons that make a ridge read-out's error of rebuilding the Mahalanobis distance.
#
# Along a principal direction of deviation σ, a linear neuron of gain g leaves the share 1 / (1 + g²σ²/penalty) of a row
# unbuilt. With g² = penalty · (σ/c − 1) / σ² that share is c/σ, so the error is c times the row's distance in
# deviations, in every direction up to WIDEST. Random neurons instead leave their largest errors where healthy rows vary
# most, which drowns a broken relation between sensors. Since this is still a plain ridge solve, such a detector can go
# on learning.


MAX_LINKED_FEATURES = 1024  # the work grows with the cube
# A direction that many features share counts as only this wide. Otherwise a change in the machine's whole state would
# be one term of the score among as many as there are features, and be lost in their noise.
WIDEST = 2**0.5


class PrincipalAxes(NamedTuple):
    """The principal directions of the features that vary, widest first."""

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
        return layer_on_grid(self.directions[:, : len(sigma)] * gains, np.zeros(len(sigma)), ["linear"])


# ---- Putting a detector's errors of rebuilding on one scale, so that no feature or direction drowns the others.


LEAST_VARIANCE = 1e-6  # keeps the weight of a feature that is rebuilt exactly finite
TAIL, NORMAL_TAIL = 0.99, 6.63  # a quantile, and its value for the square of a standard normal


def feature_weights(squares: Floats, weight: Floats) -> Floats:
    """One over each feature's squared error, with a floor so that no feature decides alone."""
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


# ---- The networks of a detector, whose targets are its own features.


MAX_FIT_ROWS = 5000


@dataclass(eq=False)
class DetectorFitter(Fitter):
    """The fitter of a detector's networks.

    Any part of the rows is fitted at the `total` weight of all, so that a penalty shrinks it just as much.
    """

    total: float = 1.0

    def __post_init__(self) -> None:
        self._latest: tuple[Candidate, Hidden] | None = None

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


# ---- The detectors worth trying, in kinds, by preference.


USUAL_ACTIVATION = "sin"  # bounded, so that a row far from the healthy ones cannot be rebuilt
PENALTIES = (0.02, 0.3, 5.0, 80.0, 1e-3)  # 1/C for each unit of the rows' weight
LINKED_PENALTIES = (80.0, 5.0, 0.3)  # under less, the random neurons take the links' work over
SCALES = {"fast": (1.0, 2.0), "balanced": (1.0, 0.5, 2.0, 4.0), "best": (1.0, 0.25, 0.5, 2.0, 4.0, 8.0)}
FINEST = (0.01, 0.1, 0.3)  # deviations to which links resolve a relation; the integer model cannot go below the first
ROWS_TO_WHITEN = 10  # for each feature


def kinds(width_limit: WidthLimit, whole: DetectorFitter, n_fitted: int, finest: float) -> Iterator[list[Candidate]]:
    """Yield the candidates of each kind. No link resolves less than `finest`. A fold fits `n_fitted` rows."""
    plan, axes, size = width_limit.plan, whole.axes, whole.y.shape[1]
    usual, scales = _usual_width(size, plan.effort), plan.scales(SCALES[plan.effort])
    Cs, linked_Cs = (plan.Cs(1 / (each * whole.total) for each in tried) for tried in (PENALTIES, LINKED_PENALTIES))

    def widest(activations: tuple[str, ...]) -> Candidate:
        return Candidate(activations, width_limit.widest(Candidate(activations, 0), usual), Cs[0])

    def linked(candidate: Candidate) -> list[Candidate]:
        """Return a candidate for each floor that makes a difference."""
        floors = {axes.error(floor, candidate.width): floor for floor in FINEST[::-1] if floor >= finest}
        return [
            replace(candidate, links=int((axes.deviations > error).sum()), finest=floor)
            for error, floor in reversed(floors.items())
        ]

    plain = widest(plan.activations or (USUAL_ACTIVATION,))
    links_help = axes.deviations.any() and np.isfinite(Cs[0])
    if links_help and plan.activations is plan.width is plan.scale is None:
        yield [replace(each, width=each.links) for each in linked(widest(("linear",))) if each.links]
    if not plain.width:
        return
    # Links take neurons' places, and must leave most of them to an activation that the user named.
    most_links = plain.width // 2 if plan.activations else plain.width
    if links_help and 0 < (both := linked(plain)[0]).links <= most_links:
        yield [replace(both, C=C, scale=scale) for C in linked_Cs for scale in scales]
    yield [replace(plain, C=C, scale=scale) for scale in scales for C in Cs]
    # Learning would undo the whitening, which is no part of the ridge solve.
    if not plan.least_squares and 1 < size <= min(plain.width // 3, n_fitted // ROWS_TO_WHITEN):
        white = replace(plain, links=size, whitens=True, finest=finest)
        yield [replace(white, C=C, scale=scale) for scale in scales for C in Cs]


def _usual_width(n_features: int, effort: str) -> int:
    width = int(np.clip(4 * n_features, 64, 256)) * (2 if effort == "best" else 1)
    return max(width, n_features) if n_features <= MAX_LINKED_FEATURES else width
