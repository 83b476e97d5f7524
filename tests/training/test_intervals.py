"""Intervals hold at every level of the prediction, and stop at zero for a target that is never negative."""

import json
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd

from edgeelm import load
from edgeelm.export import to_c_header
from edgeelm.model.intervals import Intervals
from tests.export.c.compiled import compile_c
from tests.support import random_model, shared_data


def coverage_by_tenth(answers, truth):
    inside = ((answers.low <= truth) & (truth <= answers.high)).to_numpy()
    return [inside[rows].mean() for rows in np.array_split(answers.prediction.to_numpy().argsort(), 10)]


def answers_for(cli, path):
    cli("predict", "model.elm", path, "--interval", 0.9, "-o", "answers.csv")
    return pd.read_csv("answers.csv")


def test_the_width_follows_errors_that_grow_with_the_prediction(cli):
    rng = np.random.default_rng(0)
    for name in ("old.csv", "new.csv"):
        a = rng.uniform(size=3000)
        life = np.abs(a * (100 + 30 * rng.normal(size=3000)))
        pd.DataFrame({"a": a, "life": life}).to_csv(name, index=False)
    cli("train", "old.csv", "--effort", "fast", "--hidden", 16)
    answers = answers_for(cli, "new.csv")
    assert min(coverage_by_tenth(answers, life)) >= 0.8 and answers.low.min() == 0
    width = answers.high - answers.low
    assert width[a > 0.8].mean() > 4 * width[a < 0.2].mean()
    low, high = load("model.elm").predict_interval(a[:, None])
    np.testing.assert_allclose(np.column_stack([low, high]), answers[["low", "high"]], atol=1e-3)
    counted = json.loads(cli("evaluate", "model.elm", "new.csv", "--interval", 0.9, "--json").stdout)["interval"]
    assert counted["coverage"] == np.mean((low <= life) & (life <= high))


def test_every_tenth_of_the_turbofan_predictions_is_covered(cli):
    folder = shared_data("signals/turbofan")
    cli("train", folder / "train.csv", "--effort", "fast", "--hidden", 64, "--activation", "tanh")
    answers = answers_for(cli, folder / "test.csv")
    assert min(coverage_by_tenth(answers, pd.read_csv(folder / "test.csv").rul)) >= 0.8 and answers.low.min() >= 0


def test_c_widens_and_stops_at_zero_as_python_does(tmp_path):
    rng = np.random.default_rng(0)
    outputs = rng.uniform(0, 10, size=(1000, 3)) * [1, -1, 0]  # the last never varies, so its levels coincide
    intervals = Intervals.of(rng.normal(size=(1000, 3)) * (0.5 + outputs), np.ones(1000), outputs)
    intervals = replace(intervals, never_negative=(0,))
    model = replace(random_model(4, (("relu", 5),), 3, "regress"), intervals=intervals)
    main = """
    #include <stdio.h>
    #include "m.h"
    int main(void)
    {
        for (int i = -24; i <= 24; i++) {
            const float y[3] = {0.5f * (float)i, 0.5f * (float)i, 0.5f * (float)i};
            float low[3], high[3];
            if (m_interval(y, 0.83f, low, high) != 0) return 1;
            for (int k = 0; k < 3; k++) printf("%f %f\\n", (double)low[k], (double)high[k]);
        }
        return 0;
    }
    """
    program = compile_c(tmp_path, {"m.h": to_c_header(model, "m"), "main.c": main})
    found = np.array(subprocess.check_output([program]).split(), dtype=float).reshape(-1, 3, 2)
    wanted = intervals.around(np.tile(np.arange(-24, 25)[:, None] / 2, 3), 0.83)
    np.testing.assert_allclose(found, np.stack(wanted, axis=-1), atol=1e-3)
