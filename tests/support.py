"""Helpers for every test folder."""

import os
import re
import shutil
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from edgeelm.model import Activation, Classify, Dense, Detect, Examples, Forecast, Inputs, Model, Regress, Standardize
from edgeelm.model.inputs import Column

ROOT = Path(__file__).parent.parent


def shared_data(relative):
    path = ROOT.parent / "shared" / "data" / relative
    if not path.exists():
        pytest.skip(f"the public data is not beside the checkout: ../shared/data/{relative}")
    return path


def need(*programs):
    """Skip without a compiler or emulator, except in CI, which must have them all."""
    for program in programs:
        if not shutil.which(program):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")


def need_packages(*modules):
    for module in modules:
        if not find_spec(module):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{module} is not installed")


def float32(values):
    return np.asarray(values, dtype=np.float32).astype(np.float64)


def random_model(n_inputs=5, runs=(("relu", 12),), n_outputs=3, task="classify", seed=0):
    """An untrained model of any shape, with W on the int8 grid as trainers leave it."""
    rng = np.random.default_rng(seed)
    mean, spread = float32(rng.normal(0, 10, n_inputs)), rng.uniform(0.1, 5, n_inputs)
    x = float32(mean + spread * rng.normal(size=(200, n_inputs)))
    width = sum(count for _, count in runs)
    weights = rng.normal(size=(n_inputs, width)) / np.sqrt(n_inputs)
    step = np.abs(weights).max(axis=0) / 127
    inputs = Inputs((Column("level"),), "series", n_inputs) if task == "forecast" else Inputs.numbered(n_inputs)
    head = {
        "classify": Classify(tuple(f"class {i}" for i in range(n_outputs)), 0.5),
        "regress": Regress(tuple(f"y{i}" for i in range(n_outputs)), np.ones(n_outputs)),
        "anomaly": Detect(np.full(n_inputs, 1 / n_inputs), 1.5, 0.01),
        "forecast": Forecast(n_outputs, 1.0),
    }[task]
    n_out = head.network_width(inputs, n_inputs)
    stages = (
        Standardize(mean, float32(1 / spread)),
        Dense(np.round(weights / step) * step, rng.normal(size=width)),
        Activation(tuple(runs)),
        Dense(rng.normal(size=(width, n_out)) / np.sqrt(width), rng.normal(size=n_out) / 10),
    )
    outputs = Model(inputs, stages, head, Examples(x, x[:, :0])).outputs(x)
    y = {"classify": outputs.argmax(axis=1)[:, None], "anomaly": x[:, :0]}.get(task, outputs)
    return Model(inputs, stages, head, Examples(x, y))


def blocks(page, language):
    """The fenced code of one language in a page of the manual."""
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text("utf-8"), re.M | re.S)
