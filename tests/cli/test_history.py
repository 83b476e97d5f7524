"""A detector on a machine's history, from the command line. The data is simulated."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from edgeelm import load

WINDOW = 256
DETECTOR = f"--task anomaly --window {WINDOW} --sample-rate 1000 --features stats --hidden 8 --effort fast"


def noise(n_windows, deviation=30, seed=0):
    return np.random.default_rng(seed).normal(0, deviation, n_windows * WINDOW).round()


def save(path, samples):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    np.save(path, samples)


@pytest.fixture
def run(cli):
    return lambda line, status=0: cli(*line.split(), status=status)


@pytest.fixture
def detector(run):
    save("trained.npy", noise(200))
    run(f"train trained.npy {DETECTOR} --learnable")


def answers(run, data):
    return pd.read_csv(io.StringIO(run(f"predict model.elm {data}").stdout))


def scores(run, data):
    return json.loads(run(f"evaluate model.elm {data} --json").stdout)


def snapshots(n_healthy, n_faulty):
    """Save one window every ten minutes. The day comes first, so the order of the names is not that of time."""
    times = pd.date_range("2024-01-31 20:00", periods=n_healthy + n_faulty, freq="10min")
    for i, time in enumerate(times):
        folder, deviation = ("healthy", 30) if i < n_healthy else ("worn", 90)
        save(f"runs/{folder}/{time:%d.%m.%Y_%H-%M}.npy", noise(1, deviation, seed=i + 1))
    return times


def test_snapshots_give_one_alarm_in_calendar_time(run, detector):
    times = snapshots(36, 12)
    table, steady = answers(run, "runs"), scores(run, "runs")["steady"]
    assert pd.to_datetime(table.time).tolist() == times.tolist()
    assert not table.decision[:36].any() and table.decision[38:].all()
    assert ((table.level == "alarm") == (table.decision == 1)).all() and table.severity[47] > table.severity[:36].max()
    assert (steady["alarms"], steady["faults_caught"], steady["hours"]) == (1, 1, pytest.approx(47 / 6, rel=1e-3))
    assert steady["delay_seconds"] == 600 * steady["delay_rows"]
    run("report model.elm --data runs --quick")
    assert "Alarm since 1 February 2024, 02:" in Path("report.html").read_text("utf-8")


def test_training_on_snapshots_counts_calendar_time(run):
    snapshots(72, 0)
    assert "only 12 hours" in run(f"train runs {DETECTOR} --false-alarm-rate 1/day").stderr
    assert load("model.elm").inputs.rows_per_hour == pytest.approx(6)


def test_lost_samples_change_no_decision(run, detector):
    samples = np.r_[noise(20, seed=1), noise(40, 42, seed=2)].reshape(-1, WINDOW)
    save("whole.npy", samples.ravel())
    save("lossy.npy", np.c_[samples, np.full(len(samples), np.nan)].ravel())
    whole, lossy = answers(run, "whole.npy"), answers(run, "lossy.npy")
    assert (
        whole.decision[-20:].all() and lossy.severity.equals(whole.severity) and lossy.decision.equals(whole.decision)
    )


def test_unrelated_files_start_afresh(run, detector):
    save("a.npy", noise(10, 300, seed=1))
    save("b.npy", noise(10, seed=2))
    assert answers(run, "a.npy b.npy").decision[10:].tolist() == [0] * 10


def test_one_empty_label_costs_one_window_its_label(run, detector):
    samples = np.r_[noise(20, seed=1), noise(10, 90, seed=2)]
    labels = np.full(len(samples), "ok", dtype=object)
    labels[5 * WINDOW - 1] = ""
    pd.DataFrame({"x1": samples, "label": labels}).to_csv("log.csv", index=False)
    figures = scores(run, "log.csv")
    assert (figures["steady"]["rows"], figures["steady"]["healthy_rows"]) == (30, 29)
    assert figures["steady"]["false_alarms"] == 1 and figures["false_alarm_rate"] > 0.3


def test_a_table_row_with_no_label_still_feeds_the_monitor(run):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 3)), columns=list("abc"))
    rows[:300].to_csv("healthy.csv", index=False)
    rows[300:].assign(label=["ok", ""] * 50).to_csv("log.csv", index=False)
    run("train healthy.csv --task anomaly --hidden 4 --effort fast")
    steady = scores(run, "log.csv")["steady"]
    assert (steady["rows"], steady["healthy_rows"]) == (100, 50)


def test_machines_that_share_a_log_each_have_their_own_monitor(run):
    def log(n_rows, seed):
        rows = pd.DataFrame(np.random.default_rng(seed).normal(size=(4 * n_rows, 3)), columns=list("abc"))
        times = pd.date_range("2024-03-01", periods=n_rows, freq="min").repeat(4)
        return rows.assign(time=times, pump=["p1", "p2", "p3", "p4"] * n_rows)

    log(150, 0).to_csv("healthy.csv", index=False)
    run("train healthy.csv --task anomaly --group pump --hidden 4 --effort fast")
    shared = log(60, 1)
    shared.loc[shared.pump == "p2", "a"] += 6
    shared.to_csv("shared.csv", index=False)
    shared[shared.pump == "p2"].to_csv("alone.csv", index=False)
    together, steady = answers(run, "shared.csv"), scores(run, "shared.csv")["steady"]
    assert together.severity[shared.pump == "p2"].tolist() == answers(run, "alone.csv").severity.tolist()
    assert (steady["alarms"], steady["histories"], steady["hours"]) == (1, 4, pytest.approx(4, rel=0.02))


@pytest.mark.parametrize(
    ("healthy", "faulty", "flags"),
    [
        ("healthy/1", "faulty/1", ""),
        ("new/1", "broken_tooth/1", ""),
        ("ok_1", "leak_1", ""),
        ("before/1", "after/1", "--normal before"),
    ],
)
def test_faulty_files_are_left_out_of_training(run, healthy, faulty, flags):
    for copy in "12":
        save(f"data/{healthy}{copy}.npy", noise(30, seed=int(copy)))
        save(f"data/{faulty}{copy}.npy", noise(20, 90))
    assert "Left out the files of" in run(f"train data {DETECTOR} {flags}").stderr
    assert load("model.elm").training["rows"] == 60 and scores(run, "data")["detection_rate"] > 0.95


def test_faulty_tables_are_left_out_too(run):
    for name, shift in (("healthy", 0), ("faulty", 9)):
        Path(name).mkdir()
        rows = np.random.default_rng(0).normal(shift, size=(100, 3))
        pd.DataFrame(rows, columns=list("abc")).to_csv(f"{name}/log.csv", index=False)
    run("train healthy faulty --task anomaly --hidden 4 --effort fast")
    assert load("model.elm").training["rows"] == 100 and scores(run, "healthy faulty")["detection_rate"] == 1


@pytest.mark.parametrize("data", ["march", "march/run.npy", "both"])
def test_update_learns_what_train_would(run, detector, data):
    for path in ("march/run.npy", "both/healthy/run.npy", "both/faulty/run.npy"):
        save(path, noise(20, seed=1))
    result = run(f"update model.elm {data}")
    assert "Learned from 20 windows" in result.stdout and "Warning" not in result.stderr


def test_a_blank_detector_learns_with_no_warning(run):
    run(f"blank --channels 1 --window {WINDOW} --false-alarm-rate 0.05")
    save("site/run.npy", noise(800))
    assert "Warning" not in run("update model.elm site").stderr and load("model.elm").learning.ready


@pytest.mark.parametrize("task", ["classify", "regress", "anomaly"])
def test_an_empty_row_gets_an_empty_answer_in_its_place(run, task):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 2)), columns=["a", "b"])
    rows.assign(**({} if task == "anomaly" else {"y": 1 * (rows.a > 0)})).to_csv("rows.csv", index=False)
    run(f"train rows.csv --task {task} --hidden 4 --effort fast")
    rows.reindex([*range(40), -1, *range(40, 100)]).to_csv("holed.csv", index=False)
    whole, holed = answers(run, "rows.csv"), answers(run, "holed.csv")
    assert holed.loc[40].isna().all() and holed.prediction.drop(40).tolist() == whole.prediction.tolist()
