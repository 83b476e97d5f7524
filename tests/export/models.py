"""Models that between them hold every stage and head."""

from dataclasses import replace

import numpy as np

from edgeelm.model import ACTIVATIONS, Classify, Column, Compress, Dense, Encode, Examples, Forecast, Inputs, Model
from edgeelm.model.stages import NUMERIC, Standardize, Warp
from edgeelm.solvers.layer import linear_network
from tests.signals import window_model
from tests.support import float32, random_model

TASKS = ("classify", "regress", "anomaly", "forecast")


def labelled(labels):
    return replace(random_model(n_outputs=len(labels), seed=3), head=Classify(tuple(labels), 0.5))


def with_text_and_gaps(task="classify"):
    """Inputs: a number with gaps, a text of three categories, a dropped number, and a number without gaps."""
    base, rng = random_model(5, task=task), np.random.default_rng(1)
    x = float32(rng.normal(size=(len(base.examples.x), 4)))
    x[:, 1] = rng.integers(-1, 3, len(x))
    x[::7, 0] = np.nan
    inputs = Inputs((Column("flow"), Column("pump", ("a", "b", "外")), Column("id"), Column("temp")))
    encode = Encode([0.25, np.nan, np.nan, np.nan], [0, 1, 1, 1, 3], [NUMERIC, 0, 1, 2, NUMERIC])
    stages = (encode, Standardize(np.full(5, 0.5), np.full(5, 2.0)), *base.stages[-3:])
    return Model(inputs, stages, base.head, Examples(x, base.examples.y))


def compressed():
    base = random_model(task="regress")
    return replace(base, stages=(*base.front, Compress([0, 0.1, 0.5, 1, 0.25]), *base.stages[-3:]))


def warped():
    """Rows fall before, between and beyond the knots, and two inputs pass."""
    base, knots = random_model(), [[-1, -0.5, 0, 0.01, 1.5], [-9, -1, 0, 1, 9], [0.2, 0.3, 0.4, 0.8, 0.9]]
    return replace(base, stages=(*base.front, Warp(5, [0, 2, 3], knots, 0.6), *base.stages[-3:]))


def recursive(lags=3, n_columns=2, horizon=4):
    base = random_model(lags * n_columns, (("tanh", 12),), n_columns, "regress")
    inputs = Inputs(tuple(Column(f"c{i}") for i in range(n_columns)), "series", lags)
    examples = Examples(base.examples.x, np.zeros((len(base.examples.x), horizon)))
    return Model(inputs, base.stages, Forecast(horizon, 1.0, recursive=True), examples)


def linear_model(n_features, n_outputs, task="classify"):
    """A model that is one matrix. Two classes have opposite weights."""
    base = random_model(n_features, (("linear", n_outputs),), n_outputs, task)
    weights = base.hidden.weights
    if n_outputs == 2 and task == "classify":
        weights = weights - weights.mean(axis=1, keepdims=True)
    return replace(base, stages=(*base.front, *linear_network(weights, base.readout.bias).stages()))


def ill_conditioned():
    """Two nearly equal neurons with huge opposite read-outs: fine in float64, noise in float32."""
    base = random_model(runs=(("linear", 2),), n_outputs=1, task="regress")
    hidden = Dense(base.hidden.weights[:, [0, 0]], [0.1, 0.1 + 1e-7])
    return replace(base, stages=(*base.front, hidden, base.activation, Dense([[1e7], [-1e7]], [0.0])))


# For each kind of part, a model that holds it. A new stage or head needs a row here.
HOLDING = {
    "encode": with_text_and_gaps,
    "standardize": lambda: random_model(1),
    "compress": compressed,
    "warp": warped,
    "window_features": window_model,
    "dense": lambda: random_model(37, (("relu", 21),), 2),
    "activation": lambda: random_model(runs=tuple((name, 3) for name in ACTIVATIONS)),
    "classify": lambda: labelled(["inner race", "外圈故障", 'a"b*/', "01"]),
    "regress": lambda: random_model(task="regress"),
    "detect": lambda: random_model(task="anomaly"),
    "forecast": recursive,
}
