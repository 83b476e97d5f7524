"""Hidden layers for the lags of a series. A row is [lags × columns], oldest first, each column on one scale."""

from collections.abc import Sequence

import numpy as np

from edgeelm.model import Floats
from edgeelm.solvers.layer import Layer, Network, bias_spread, joined, layer_on_grid, linear_layer

ANCHOR_GAIN = 32.0  # all but frees the latest sample from the penalty
MEMORIES = {  # the share of the lags over which each neuron in turn looks back; 0 points from one row to another
    "long": (np.inf, 0.0, 0.3),
    "mixed": (0.1, np.inf, 0.3, 0.0, 0.03),
    "short": (0.03, 0.1),
}


def anchored_links(n_features: int, n_columns: int) -> Layer:
    """Return direct links to the latest sample and to the others' differences from it.

    A penalty then shrinks the forecast towards the latest value, where plain links shrink it towards the mean.
    """
    weights = np.eye(n_features)
    weights[-n_columns:] = -np.tile(np.eye(n_columns), n_features // n_columns)
    weights[-n_columns:, -n_columns:] = ANCHOR_GAIN * np.eye(n_columns)
    return linear_layer(weights)


def leading_links(z: Floats, coefficients: Floats, count: int) -> Layer:
    """Return the `count` linear neurons that carry most of the linear forecast z · coefficients."""
    fitted = (z - z.mean(axis=0)) @ coefficients
    return linear_layer(coefficients @ np.linalg.eigh(fitted.T @ fitted)[1][:, ::-1][:, :count])


def lag_neurons(
    z: Floats,
    n_columns: int,
    count: int,
    memory: str,
    level_free: bool,
    activations: Sequence[str],
    scale: float,
    seed: int,
) -> Layer:
    """Return random neurons whose inputs have deviation `scale` on the rows z. Fewer are the first of more.

    The weights of a `level_free` neuron add up to 0 for each column. It sees the shape of a window and not its height,
    so it stays right when a trend carries the series beyond anything in training.
    """
    lags = z.shape[1] // n_columns
    draws = np.random.default_rng([seed, 7]).standard_normal((count, z.shape[1] + 1))
    first, second = np.random.default_rng([seed, 8]).integers(len(z), size=(count, 2)).T
    reach = np.resize(MEMORIES[memory], count)[:, None, None]
    fading = np.exp(-np.arange(lags)[::-1, None] / np.maximum(np.where(reach > 0, reach, np.inf) * lags, 0.7))
    weights = np.where(
        reach > 0, draws[:, 1:].reshape(count, lags, -1), (z[first] - z[second]).reshape(count, lags, -1)
    )
    weights *= fading
    if level_free:
        weights -= fading * weights.sum(axis=1, keepdims=True) / fading.sum(axis=1, keepdims=True)
    weights = weights.reshape(count, -1).T
    sums = z[:: len(z) // 512 + 1] @ weights
    # A direction in which the rows hardly vary is not magnified until it is rounding that the neuron sees.
    gain = scale / np.maximum(sums.std(axis=0), 0.01 * np.linalg.norm(weights, axis=0) + 1e-9)
    bias = draws[:, 0] * bias_spread(activations, scale, count) - sums.mean(axis=0) * gain
    return layer_on_grid(weights * gain, bias, activations)


def folded(network: Network, n_links: int) -> Network:
    """Return the network with its first `n_links` neurons, all linear, folded into two for each output.

    One of the two holds the output's weights on the int8 grid, and the other what that rounding left over.
    """
    layer, n_outputs = network.layer, network.beta.shape[1]
    exact = layer.weights[:, :n_links] @ network.beta[:n_links]
    coarse = linear_layer(exact)
    links = [coarse, linear_layer(exact - coarse.weights)]
    beta = np.vstack([np.eye(n_outputs), np.eye(n_outputs), network.beta[n_links:]])
    return Network(joined([*links, layer.take(slice(n_links, None))]), beta, network.intercept)
