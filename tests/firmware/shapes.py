"""Untrained models of random shapes, with every kind of front stage and head."""

from dataclasses import replace

import numpy as np

from edgeelm.model import ACTIVATIONS, Column, Compress, Encode, Examples, Forecast, Inputs, Model, Standardize
from edgeelm.model.stages import Warp
from edgeelm.training.learnable import Learnable
from edgeelm.training.prepare.recordings import FeaturePlan
from tests.signals import families_for
from tests.support import float32, random_model

KINDS = ("plain", "table", "window", "detector", "recursive", "learner")


def random_shape(kind, seed, largest=200):
    rng = np.random.default_rng([KINDS.index(kind), seed])

    def up_to(most):
        return int(np.exp(rng.uniform(0, np.log(most + 1))))

    if kind == "learner":
        model = random_shape(KINDS[seed % (len(KINDS) - 1)], seed, largest // 2)
        spare = int(rng.integers(3)) if model.task == "classify" else 0
        return Learnable(rng.choice([1.0, 0.99]), spare).sketched(model)
    names = rng.choice(list(ACTIVATIONS), up_to(4)) if rng.random() < 0.6 else ["relu"]
    runs = [(str(name), up_to(largest // len(names))) for name in dict.fromkeys(names)]
    task = "anomaly" if kind == "detector" else rng.choice(["classify", "regress"])
    n_features, n_outputs = up_to(largest // 2), up_to(30) + (task == "classify")
    if kind == "recursive":
        return _recursive(runs, n_columns=up_to(4), lags=1 + up_to(largest // 8), horizon=up_to(5))
    if kind == "window":
        return _window(rng, runs, n_outputs, task, n_channels=up_to(3), window=16 * up_to(largest // 3))
    model = random_model(n_features, runs, n_outputs, task, seed)
    return model if kind == "plain" else _table(rng, model)


def _table(rng, model):
    """Some of: dropped inputs, gaps, categories, heavy tails and a warp."""
    count, (dropped, gaps, text, tails, warps) = model.n_inputs, rng.random(5) < 0.6
    x = np.hstack([model.examples.x[:, :1]] * int(dropped) + [model.examples.x])
    fill = np.where(gaps & (np.arange(x.shape[1]) % 2 == 0), 0.5, np.nan)
    encode = Encode(fill, np.arange(count) + dropped, np.where(text & (np.arange(count) % 3 == 1), 2, -1))
    warp = Warp(count, np.arange(0, count, 2), np.sort(rng.normal(size=((count + 1) // 2, 9))), 0.6)
    bends = [Compress(rng.uniform(0, 0.5, count))] * int(tails) + [warp] * int(warps)
    stages = (encode, *model.front, *bends, *model.stages[-3:])
    return Model(Inputs.numbered(x.shape[1]), stages, model.head, replace(model.examples, x=x))


def _recursive(runs, n_columns, lags, horizon):
    model = random_model(lags * n_columns, runs, n_columns, "regress")
    inputs = Inputs(tuple(Column(f"c{i}") for i in range(n_columns)), "series", lags)
    examples = Examples(model.examples.x, np.zeros((len(model.examples.x), horizon)))
    return Model(inputs, model.stages, Forecast(horizon, 1.0, recursive=True), examples)


def _window(rng, runs, n_outputs, task, n_channels, window):
    inputs = Inputs(tuple(Column(f"c{i}") for i in range(n_channels)), "recording", window)
    x = float32(rng.normal(size=(8, window * n_channels)))
    families = rng.permutation(families_for(window, n_channels).split(","))[: rng.integers(1, 4)].tolist()
    stage = FeaturePlan(families, int(rng.integers(2, 33)), int(rng.integers(1, 33))).stage(inputs, x)
    features = stage.apply(x)
    scaler = Standardize(float32(features.mean(axis=0)), float32(1 / (features.std(axis=0) + stage.resolution)))
    model = random_model(stage.n_out, runs, n_outputs, task)
    return Model(inputs, (stage, scaler, *model.stages[-3:]), model.head, Examples(x, model.examples.y[: len(x)]))
