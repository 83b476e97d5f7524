"""The hidden layer h = f(zW + b), and the network that a read-out makes of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeelm.model import ACTIVATIONS, Activation, Dense, Floats


@dataclass(frozen=True)
class Layer:
    weights: Floats  # W, [features, neurons]
    bias: Floats
    activations: NDArray[np.str_]  # one name a neuron

    @property
    def width(self) -> int:
        return len(self.bias)

    def take(self, neurons: Any) -> "Layer":
        return Layer(self.weights[:, neurons], self.bias[neurons], self.activations[neurons])

    @cached_property
    def kinds(self) -> dict[str, Any]:
        """For each activation, the index of its neurons."""
        names = dict.fromkeys(self.activations.tolist())
        return {name: self.activations == name if len(names) > 1 else slice(None) for name in names}

    def activate(self, z: Floats) -> Floats:
        """Overwrite z, [rows, neurons], with f(z)."""
        for name, neurons in self.kinds.items():
            part = z[:, neurons]
            ACTIVATIONS[name].in_place(part)
            if len(self.kinds) > 1:
                z[:, neurons] = part
        return z

    def __call__(self, features: Floats) -> Floats:
        z = features @ self.weights
        z += self.bias
        return self.activate(z)

    def into(self, h: Floats, features: Floats) -> None:
        """Write the neurons' values to h, which is in Fortran order and sets the precision."""
        if len(self.weights) < self.width // 4:
            # Copying a few features to put ones beside them costs less than adding b to many neurons.
            padded = np.empty((len(self.weights) + 1, len(features)))
            padded[:-1], padded[-1] = features.T, 1.0
            np.matmul(self._with_bias.T, padded, out=h.T, dtype=h.dtype)
        else:
            np.matmul(self._by_neuron.T, features.T, out=h.T, dtype=h.dtype)
            h += self.bias
        self.activate(h)

    @cached_property
    def _by_neuron(self) -> Floats:
        """The weights in Fortran order. BLAS has its fastest small kernels for this layout."""
        return np.asfortranarray(self.weights, np.float64)

    @cached_property
    def _with_bias(self) -> Floats:
        return np.asfortranarray(np.vstack([self.weights, self.bias]), np.float64)


@dataclass(frozen=True)
class Network:
    layer: Layer
    beta: Floats  # [neurons, outputs]
    intercept: Floats

    def __call__(self, features: Floats) -> Floats:
        return self.layer(features) @ self.beta + self.intercept

    def stages(self) -> tuple[Dense, Activation, Dense]:
        """Return the same function as model stages, with the neurons of each activation side by side."""
        order = np.argsort(self.layer.activations, kind="stable")
        layer = self.layer.take(order)
        runs = tuple((name, len(list(run))) for name, run in groupby(layer.activations.tolist()))
        return Dense(layer.weights, layer.bias), Activation(runs), Dense(self.beta[order], self.intercept)


def joined(layers: Sequence[Layer]) -> Layer:
    return Layer(
        np.hstack([layer.weights for layer in layers]),
        np.concatenate([layer.bias for layer in layers]),
        np.concatenate([layer.activations for layer in layers]),
    )


def averaged(networks: Sequence[Network]) -> Network:
    beta = np.vstack([network.beta for network in networks]) / len(networks)
    intercept = np.mean([network.intercept for network in networks], axis=0)
    return Network(joined([network.layer for network in networks]), beta, intercept)


def layer_on_grid(weights: Floats, bias: Floats, activations: Sequence[str] | NDArray[np.str_]) -> Layer:
    """Round each neuron's weights to whole multiples, up to ±127, of one step. Activations repeat in turn.

    β is solved afterwards, so the integer model stores W exactly. So does float32: the step has 16 bits.
    """
    mantissa, exponent = np.frexp(np.maximum(np.abs(weights).max(axis=0), 1e-20) / 127)
    step = np.ldexp(np.round(mantissa * 2**16), exponent - 16)
    names = np.resize(np.array(activations), len(bias))
    return Layer(np.round(weights / step) * step, bias.astype(np.float32).astype(np.float64), names)


def linear_layer(weights: Floats) -> Layer:
    """Return linear neurons with no bias, whose weights are rounded to the grid."""
    return layer_on_grid(weights, np.zeros(weights.shape[1]), ["linear"])


def linear_network(weights: Floats, intercept: Floats) -> Network:
    """Return the linear model features · weights + intercept, as a network that stores little but that matrix.

    Each output has one linear neuron, whose weights are rounded to the int8 grid, and the read-out is the identity. Two
    outputs whose weights are opposite, as those of two classes are, share one neuron.
    """
    mixing = np.eye(weights.shape[1])
    if weights.shape[1] == 2 and np.abs(weights.sum(axis=1)).max() <= 1e-4 * np.abs(weights).max():
        weights, mixing = weights[:, :1], np.array([[1.0, -1.0]])
    return Network(linear_layer(weights), mixing, intercept)


def random_layer(n_features: int, width: int, activations: Sequence[str], scale: float, seed: int) -> Layer:
    """Draw a layer with W ~ N(0, scale²/features).

    A narrower layer with the same seed is the first neurons of a wider one.
    """
    draws = np.random.default_rng(seed).standard_normal((width, n_features + 1)).T
    bias = draws[0] * bias_spread(activations, scale, width)
    return layer_on_grid(draws[1:] * (scale / np.sqrt(n_features)), bias, activations)


def bias_spread(activations: Sequence[str], scale: float, width: int) -> Floats:
    """Return the deviation of each bias. Steep saturating neurons need more, or all their edges cross at the mean."""
    return np.resize([1.0 if ACTIVATIONS[name].homogeneous else max(1.0, scale) for name in activations], width)


def direct_links(n_features: int) -> Layer:
    """Return linear neurons that pass each feature through, so that the network contains the linear model."""
    return linear_layer(np.eye(n_features))
