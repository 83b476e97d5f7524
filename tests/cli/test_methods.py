"""`edgeelm train` with --method, --ensemble and --solver, on simulated data."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris

from edgeelm import load
from edgeelm.harness import export_model
from tests.support import need

SMALL = ("--hidden", 12, "--activation", "tanh", "--weight-scale", 1, "--effort", "fast")
OPTIONS = {
    "--method ei-elm --target-error 0.5": "reached the target error",
    "--method chaos": "200 trials took the score",
    "--ensemble 3": "one seed alone scores",
    "--ensemble 3 --combine best": "best of 3 seeds",
    "--C inf": "minimum-norm",
    "--solver qr": "solver qr",
}
FOR_CLASSES = {**OPTIONS, "--method hinge": "one against all", "--method hinge-ovo": "one against one"}


@pytest.fixture
def iris(cli):
    x, y = load_iris(return_X_y=True)
    pd.DataFrame(x, columns=list("abcd")).assign(kind=np.array(list("xyz"))[y]).to_csv("iris.csv", index=False)
    return "iris.csv"


@pytest.mark.parametrize("options", FOR_CLASSES)
def test_each_method_is_validated_and_described(cli, iris, options):
    cli("train", iris, *SMALL, *options.split())
    assert FOR_CLASSES[options] in " ".join(cli("info").stdout.split())
    assert json.loads(cli("info", "--json").stdout)["validation"]["score"] > 0.6


@pytest.mark.parametrize(("options", "horizon"), [("--method chaos", 1), *((options, 4) for options in OPTIONS)])
def test_forecasts_beat_the_last_value_and_export(cli, tmp_path, options, horizon):
    need("cc")
    level = np.sin(np.arange(400) / 2) + np.random.default_rng(0).normal(0, 0.05, 400)
    pd.DataFrame({"level": level}).to_csv("series.csv", index=False)
    cli("train", "series.csv", "--lags", 6, "--horizon", horizon, *SMALL, *options.split())
    assert OPTIONS[options] in " ".join(cli("info").stdout.split())
    model = load("model.elm")
    validation = model.training["validation"]
    naive = np.sqrt(np.mean([np.mean((level[k:] - level[:-k]) ** 2) for k in range(1, horizon + 1)])) / level.std()
    assert validation["score"] < validation["baseline"] / 2 and validation["baseline"] == pytest.approx(naive, rel=0.1)
    assert model.outputs(level[None, -6:]).shape == (1, horizon)
    assert "linear" in cli("evaluate", "model.elm", "series.csv").stdout
    if options == "--method chaos":
        assert all(file.parity.passed for file in export_model(model, tmp_path).files)


def test_a_searched_forecast_can_feed_itself(cli):
    phase = np.arange(400) / 2
    pd.DataFrame({"lead": np.cos(phase), "level": np.sin(phase)}).to_csv("series.csv", index=False)
    cli("train", "series.csv", "--lags", 3, "--horizon", 5, "--recursive", "--method", "chaos", *SMALL)
    window = np.column_stack([np.sin(phase[:3]), np.cos(phase[:3])]).reshape(1, -1)
    np.testing.assert_allclose(load("model.elm").outputs(window)[0], np.sin(phase[3:8]), atol=0.05)


@pytest.mark.parametrize("options", ["--method ei-elm", "--method hinge", "--method chaos", "--ensemble 2"])
def test_windows_are_validated_by_recording(cli, tmp_path, options):
    rng = np.random.default_rng(0)
    for label, pitch in [("low", 0.3), ("high", 1.2)]:
        (tmp_path / "runs" / label).mkdir(parents=True)
        for run in range(2):
            np.save(f"runs/{label}/{run}.npy", np.sin(pitch * np.arange(1500)) + rng.normal(0, 0.3, 1500))
    facts = json.loads(cli("train", "runs", "--window", 64, *SMALL, *options.split(), "--json").stdout)
    assert facts["validation"]["score"] > 0.95 and "recording" in facts["validation"]["method"]


def test_a_budget_is_honoured_where_the_shape_is_a_plain_models(cli, iris):
    facts = json.loads(cli("train", iris, "--method", "hinge", *SMALL[2:], "--flash", 1500, "--json").stdout)
    assert facts["budget"]["flash_bytes"] <= 1500 and "hinge" in facts["steps"][-1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--ensemble 3 --learnable", "--learnable"),
        ("--method chaos --learnable", "--learnable"),
        ("--method i-elm --C 10", "no penalty"),
        ("--method hinge --solver qr", "Leave out --solver"),
        ("--method hinge --target a", "for classes"),
        ("--method hinge-ovo --target a", "--method hinge-ovo is for classes"),
        ("--method chaos --ensemble 3", "Leave out one"),
        ("--target-error 0.1", "needs --method"),
        ("--combine best", "needs --ensemble"),
        ("--ensemble 3 --task anomaly --drop kind", "--ensemble"),
    ],
)
def test_what_cannot_be_honoured_is_refused(cli, iris, tmp_path, options, message):
    assert message in " ".join(cli("train", iris, *options.split(), status=2).stderr.split())
    assert not (tmp_path / "model.elm").exists()
