"""One small model of each kind, trained on simulated data whose names are as awkward as names get."""

from functools import cache
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from edgeelm.data import DataOptions
from edgeelm.jobs.train import train
from edgeelm.report.page import write_report
from edgeelm.training.learnable import Learnable
from edgeelm.training.options import Settings

LABELS = ["<script>alert(1)</script>", "外圈故障", '$x$ & "y"', "worn_" * 16]
NAME = "<img src=x>振动"


def table(rng, target):
    frame = pd.DataFrame(rng.normal(size=(400, 3)), columns=["noise " * 12 + "a", NAME, "b"])
    signal = frame[NAME] + 0.2 * rng.normal(size=400)
    return frame.assign(**{target: signal if target == "wear" else np.array(LABELS)[np.digitize(signal, [-1, 0, 1])]})


def recording(rng, n_states=4):
    state = np.arange(8000) * n_states // 8000
    tone = np.sin(2 * np.pi * 0.1 * (1 + state) * np.arange(8000))
    return pd.DataFrame({NAME: tone + 0.3 * rng.normal(size=8000), "state": np.array(LABELS)[state]})


def series(rng):
    return pd.DataFrame(
        {
            "time": pd.date_range("2024", periods=400, freq="h"),
            NAME: 50 + np.sin(np.arange(400) / 3) + 0.1 * rng.normal(size=400),
        }
    )


WINDOWS = {"window": 64, "target": ("state",)}
KINDS = {
    "classifier": (lambda rng, _: table(rng, "fault"), {}),
    "regressor": (lambda rng, _: table(rng, "wear"), {}),
    "windows": (lambda rng, _: recording(rng), WINDOWS),
    "detector": (lambda rng, tests: recording(rng, 4 if tests else 1), {**WINDOWS, "task": "anomaly"}),
    "forecaster": (lambda rng, _: series(rng), {"lags": 12, "horizon": 3}),
}


@pytest.fixture(params=KINDS)
def kind(request):
    return request.param


@pytest.fixture(scope="session")
def made(tmp_path_factory):
    @cache
    def make(kind, learns=False):
        folder, (simulate, options) = tmp_path_factory.mktemp(kind), KINDS[kind]
        training, test = folder / "train.csv", folder / "test.csv"
        for seed, path in enumerate([training, test]):
            simulate(np.random.default_rng(seed), seed).to_csv(path, index=False)
        learnable = Learnable.chosen(learns, None, None)
        model = train(training, DataOptions(**options), Settings(24, "relu", effort="fast"), learnable=learnable)
        normal = LABELS[:1] if kind == "detector" else ()
        figures = write_report(model, folder / "report.html", test, name="pump", normal=normal, quick=True)
        page = (folder / "report.html").read_text(encoding="utf-8")
        return SimpleNamespace(
            model=model, training=training, test=test, figures=figures, page=page, labels=LABELS, input=NAME
        )

    return make
