"""Recordings, detectors and forecasts, from `train` to `predict` and `evaluate`."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.metrics import roc_auc_score

from edgeelm import load
from tests.signals import hum, series_problem
from tests.support import need, shared_data


def record(folder, tones, seeds=(0, 1), gain=1.0):
    for label, frequency in tones.items():
        Path(folder, label).mkdir(parents=True)
        for seed in seeds:
            np.save(Path(folder, label, f"{seed}.npy"), 2048 + gain * 100 * hum(6400, frequency, seed))


def table(result):
    return pd.read_csv(io.StringIO(result.stdout))


def test_recordings_are_diagnosed_at_another_gain_and_exported(cli):
    need("cc")
    record("train", {"healthy": 0.05, "=worn": 0.08})
    record("test", {"healthy": 0.05, "=worn": 0.08}, [2], gain=1.3)
    assert "split by recording" in " ".join(cli("train", "train", "--window", 128).stdout.split())
    assert json.loads(cli("evaluate", "model.elm", "test", "--json").stdout)["accuracy"] == 1
    answers = table(cli("predict", "model.elm", "test/=worn/2.npy", "--hop", 3000))
    assert answers["prediction"].tolist() == ["'=worn"] * 3 and answers["start"].tolist() == [0, 3000, 6000]
    assert "predict_i16 and predict_int are bit-exact" in cli("export", "--c-header", "--precision", "int").stdout


def test_a_detector_of_recordings_is_scored_by_folder(cli):
    record("train", {"new bearing": 0.05})
    record("test", {"new bearing": 0.05, "worn": 0.08}, [2])
    cli("train", "train", "--window", 128, "--hop", 64, "--task", "anomaly", "--false-alarm-rate", 0.02)
    figures = json.loads(cli("evaluate", "model.elm", "test", "--json").stdout)
    assert (figures["normal"], figures["detection_rate"]) == (["new bearing"], 1) and figures["false_alarm_rate"] < 0.1
    assert "new bearing (healthy)" in cli("evaluate", "model.elm", "test").stdout
    answers = table(cli("predict", "model.elm", "test/worn", "--explain"))
    assert list(answers)[:6] == ["prediction", "score", "top_feature", "top_share", "file", "start"]
    np.testing.assert_allclose(answers.filter(like="score(").sum(axis=1), answers["score"])
    assert answers["prediction"].all() and answers["top_feature"].str.startswith("band").all()


def test_a_detectors_figures_are_scikit_learns(cli):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(1500, 3)), columns=["=flow", "amps", "oil"])
    frame[:900].to_csv("healthy.csv", index=False)
    faulty = np.arange(600) % 3 == 0
    later = frame[900:].assign(status=np.where(faulty, "leak", "running"))
    later["=flow"] += 3 * faulty
    later.to_csv("later.csv", index=False)
    cli("train", "healthy.csv", "--task", "anomaly")
    answers = table(cli("predict", "model.elm", "later.csv"))
    assert answers["top_feature"][faulty].mode()[0] == "'=flow"
    figures = json.loads(cli("evaluate", "model.elm", "later.csv", "--normal", "Running", "--json").stdout)
    assert (figures["labels"]["leak"]["higher_features"], figures["lower_features"]) == (["=flow"], [])
    assert figures["auc"] == pytest.approx(roc_auc_score(faulty, answers["score"]), abs=1e-3)
    assert figures["detection_rate"] == answers["prediction"][faulty].mean()
    assert "--normal" in cli("evaluate", "model.elm", "later.csv").stderr
    assert "of 900 rows" in cli("evaluate", "model.elm", "healthy.csv").stdout
    assert '"leak"' in cli("evaluate", "model.elm", "later.csv", "--normal", "fine", status=1).stderr


def test_a_forecast_is_continued_and_backtested(cli):
    level = 50 + 10 * hum(730, 1 / 7)
    frame = pd.DataFrame({"day": pd.date_range("2023-01-01", periods=730), "level": level})
    frame[:600].sample(frac=1, random_state=0).to_csv("past.csv", index=False)
    frame[600:].to_csv("later.csv", index=False)
    cli("train", "past.csv", "--task", "forecast", "--lags", 14, "--horizon", 3)
    model, answers = load("model.elm"), table(cli("predict", "model.elm", "later.csv"))
    assert answers["time"].tolist() == ["2024-12-31", "2025-01-01", "2025-01-02"]
    np.testing.assert_allclose(answers["prediction"], model.outputs(level[None, -14:])[0])
    assert table(cli("predict", "model.elm", "later.csv", "--hop", 50)).shape == (3, 4)

    past, later = series_problem(level[:600], 14, 3), series_problem(level[600:], 14, 3)
    result = cli("evaluate", "model.elm", "later.csv", "--json")
    figures = json.loads(result.stdout)

    def rmse(forecast):
        return np.sqrt(np.mean((forecast - later.y) ** 2))

    assert [figures["rmse"], figures["naive"]["rmse"]] == pytest.approx(
        [rmse(model.outputs(later.x)), rmse(later.x[:, -1:])]
    )
    assert figures["linear"]["rmse"] == pytest.approx(
        rmse(LinearRegression().fit(past.x, past.y).predict(later.x)), 0.03
    )
    assert figures["seasonal"]["period"] == 7 and figures["seasonal"]["rmse"] == pytest.approx(rmse(later.x[:, 7:10]))
    assert "trained on" not in result.stderr and "trained on" in cli("evaluate", "model.elm", "past.csv").stderr


@pytest.mark.parametrize(
    "words",
    [
        "train t.csv --features stats",
        "train t.csv --false-alarm-rate 0.1",
        "train t.csv --recursive",
        "predict model.elm t.csv --explain",
        "evaluate model.elm t.csv --normal ok",
    ],
)
def test_an_option_of_another_task_is_named(cli, words):
    pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), columns=["a", "b"]).to_csv("t.csv", index=False)
    cli("train", "t.csv", "--effort", "fast")
    assert next(word for word in words.split() if "--" in word) in cli(*words.split(), status=2).stderr


def test_public_bearings_are_diagnosed_at_a_load_that_training_never_saw(cli):
    cli("train", shared_data("bearing/train"), "--window", 1024)
    assert json.loads(cli("evaluate", "model.elm", shared_data("bearing/test"), "--json").stdout)["accuracy"] >= 0.995


@pytest.mark.parametrize(("hop", "advised"), [(32, True), (8, False)])
def test_a_regression_on_few_separate_windows_suggests_a_hop(cli, tmp_path, hop, advised):
    load = np.linspace(1, 5, 3200)
    rows = np.c_[load * np.sin(np.arange(3200)), load]
    np.savetxt(tmp_path / "log.csv", rows, delimiter=",", header="shake,load", comments="")
    options = "--target", "load", "--task", "regress", "--window", 32, "--hop", hop, "--features", "stats"
    result = cli("train", tmp_path / "log.csv", *options, "--effort", "fast")
    assert ("try --hop" in result.stderr) == advised
