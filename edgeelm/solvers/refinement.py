"""Moving W, b and β together by gradient descent, from the network that the closed-form steps built.

Inputs are correlated and so are neurons. Adam scales each weight alone, so it crawls along such valleys. Here it
therefore works along the principal axes of a matrix's gradients, in float32. The method is known as SOAP.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from edgeelm.model import ACTIVATIONS, Floats
from edgeelm.solvers.layer import Layer, Network

Singles = NDArray[np.float32]

BATCH_ROWS = 128
RATE, CLOSE_RATE = 0.02, 0.007
SILENT = 1e-4  # the steepest that a silenced neuron can make the outputs
MAX_TURNED_INPUTS, MAX_TURNED_NEURONS = 64, 256  # past these, turning costs more than the gradient
TINY = 1e-10  # decay drives unused weights towards subnormal numbers, on which processors crawl


class GradientAxes:
    """The eigenvectors of a running mean of A·Aᵀ. Unless they `turn`, they stay the coordinate axes."""

    def __init__(self, size: int, turn: bool = False) -> None:
        self._spread = np.zeros((size, size)) if turn else None
        self._basis: Singles | None = None

    def observe(self, a: Singles) -> None:
        if self._spread is not None:
            self._spread += 0.05 * (a @ a.T - self._spread)

    def realign(self) -> None:
        if self._spread is not None:
            self._basis = np.linalg.eigh(self._spread)[1].astype(np.float32)
            self._basis[np.abs(self._basis) < TINY] = 0.0

    def into(self, a: Singles) -> Singles:
        return a if self._basis is None else self._basis.T @ a

    def out_of(self, a: Singles) -> Singles:
        return a if self._basis is None else self._basis @ a


class Adam:
    """An optimiser that moves `theta`, whose last column is a bias and so has no decay."""

    def __init__(self, theta: NDArray[np.floating], decay: float, rows: GradientAxes, columns: GradientAxes) -> None:
        self.theta: Singles = np.ascontiguousarray(theta, np.float32)
        self.rows, self.columns = rows, columns
        self._decay, self._momentum, self._power = np.zeros((3, *theta.shape), np.float32)
        self._decay[:, :-1] = decay

    def step(self, gradient: Singles, rate: float) -> None:
        """Take one step. `gradient` gains the decay's share."""
        gradient += self._decay * self.theta
        self._momentum += 0.1 * (gradient - self._momentum)
        self._power += 0.01 * (np.square(self._turned(gradient)) - self._power)
        # Just after the axes have moved, the power along one of them may be far too small.
        move = self._turned(self._momentum) / (np.sqrt(self._power) + 1e-8)
        move.clip(-3.0, 3.0, out=move)
        self.theta -= rate * self.rows.out_of(self.columns.out_of(move.T).T)

    def flush(self) -> None:
        for state in (self.theta, self._momentum):
            state[np.abs(state) < TINY] = 0.0
        np.maximum(self._power, TINY**2, out=self._power)

    def _turned(self, a: Singles) -> Singles:
        return self.rows.into(self.columns.into(a.T).T)


def refine(
    start: Network,
    features: Floats,
    y: Floats,
    weight: Floats,
    *,
    logistic: bool,
    decay: float,
    jitter: float,
    steps: int,
    rng: np.random.Generator,
    closely: bool = False,
    batch_rows: int = BATCH_ROWS,
) -> Network:
    """Minimise mean loss + decay · (|W|² + |β|²) / 2 in float32, at a rate that falls to zero along a cosine.

    The loss is the log loss of softmax outputs or half the squared error. Rows are drawn in proportion to their
    weight, with Gaussian noise of deviation `jitter` on the features. The result's W is off the int8 grid.
    `closely` also follows the correlations between neurons. That suits smooth targets, and overfits labels of 0 or 1.
    """
    start = _balanced(start)
    layer, (n_features, width) = start.layer, start.layer.weights.shape
    closely = closely and width <= MAX_TURNED_NEURONS
    inputs = GradientAxes(n_features + 1, n_features <= MAX_TURNED_INPUTS)
    outputs, neurons = GradientAxes(len(start.intercept)), GradientAxes(width + 1, closely)
    w = Adam(np.column_stack([layer.weights.T, layer.bias]), decay, GradientAxes(width, closely), inputs)
    beta = Adam(np.column_stack([start.beta.T, start.intercept]), decay, outputs, neurons)
    rates = np.minimum(1.0, np.arange(1, steps + 1) / 100) * (1 + np.cos(np.pi * np.arange(steps) / steps)) / 2
    rates *= CLOSE_RATE if closely else RATE

    # Rows lie along the second axis: NumPy reduces over a few long rows much faster than over many short ones.
    with_ones = np.ones((width + 1, batch_rows), np.float32)
    h = with_ones[:-1]
    batches = _batches(features, y, weight, jitter, batch_rows, rng)
    for step, (rate, (x, wanted)) in enumerate(zip(rates.tolist(), batches, strict=False)):
        h[:] = z = w.theta @ x.T
        layer.activate(h.T)
        error = beta.theta @ with_ones
        if logistic:
            error = np.exp(np.maximum(error - error.max(axis=0), -20.0))
            error /= error.sum(axis=0)
        error -= wanted.T
        error /= batch_rows
        back = np.dot(beta.theta[:, :-1].T, error)
        for name, its in layer.kinds.items():
            back[its] *= ACTIVATIONS[name].slope(z[its], h[its])
        w.step(gradient := back @ x, rate)
        beta.step(error @ with_ones.T, rate)

        if step % 8 == 0:
            for axes, sample in ((w.rows, gradient), (w.columns, gradient.T), (beta.columns, with_ones)):
                axes.observe(sample)
                if step % 200 == 0 or step == 40:
                    axes.realign()
        if step % 32 == 0:
            w.flush()
            beta.flush()
    hidden, readout = w.theta.T.astype(np.float64), beta.theta.T.astype(np.float64)
    return _cleared(Network(Layer(hidden[:-1], hidden[-1], layer.activations), readout[:-1], readout[-1]))


def _batches(
    features: Floats, y: Floats, weight: Floats, jitter: float, size: int, rng: np.random.Generator
) -> Iterator[tuple[Singles, Singles]]:
    """Yield without end noisy features with a last column of ones, and their targets."""
    x = np.ones((len(y), features.shape[1] + 1), np.float32)
    noise = np.zeros((32 * size, x.shape[1]), np.float32)
    x[:, :-1], noise[:, :-1] = features, jitter * rng.standard_normal((len(noise), features.shape[1]))
    targets = y.astype(np.float32)
    while True:
        # Every row comes up as often as its weight says, to within one, in each round of at least one pass.
        count = size * max(64, -(-len(y) // size))
        marks = (np.arange(count) + rng.random()) * (weight.sum() / count)
        drawn = rng.permutation(np.searchsorted(np.cumsum(weight)[:-1], marks, side="right")).reshape(-1, size)
        for rows, offset in zip(drawn, rng.integers(31 * size, size=len(drawn)), strict=True):
            yield x.take(rows, axis=0) + noise[offset : offset + size], targets.take(rows, axis=0)


def _cleared(network: Network) -> Network:
    """Return the network with zeros for the neurons that decay has silenced.

    Such a neuron's bias is huge beside its weights, so the integer model would need 32 bits for every bias.
    """
    layer = network.layer
    alive = np.linalg.norm(layer.weights, axis=0) * np.linalg.norm(network.beta, axis=1) > SILENT
    constant = layer(np.zeros((1, len(layer.weights))))[0] * ~alive
    cleared = Layer(layer.weights * alive, layer.bias * alive, layer.activations)
    return Network(cleared, network.beta * alive[:, None], network.intercept + constant @ network.beta)


def _balanced(network: Network) -> Network:
    """Return the same function with equal norms into and out of each scale-free neuron, where decay is least."""
    layer = network.layer
    ratio = (np.linalg.norm(network.beta, axis=1) + 1e-3) / (np.linalg.norm(layer.weights, axis=0) + 1e-3)
    gain = np.where([ACTIVATIONS[name].homogeneous for name in layer.activations], np.sqrt(ratio), 1.0)
    scaled = Layer(layer.weights * gain, layer.bias * gain, layer.activations)
    return Network(scaled, network.beta / gain[:, None], network.intercept)
