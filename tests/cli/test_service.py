"""--steady, --interval and --require, on simulated logs."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.harm.support import said
from tests.service import readings, warming
from tests.signals import hum


def write_log(name, rows, **columns):
    times = pd.date_range("2026-01-01", periods=len(rows), freq="2s")
    pd.DataFrame(rows, columns=list("abcd")).assign(time=times, **columns).to_csv(name, index=False)


@pytest.fixture
def run(cli):
    return lambda line, status=0: cli(*line.split(), status=status)


@pytest.fixture
def detector(run):
    write_log("healthy.csv", readings(2000, 0))
    run("train healthy.csv --task anomaly --hidden 8 --effort fast --false-alarm-rate 4/hour --monitor memory=6")
    rows = np.vstack([readings(900, 1), readings(50, 2, 1), readings(850, 3)])
    rows[1500:1560, 1] = 500
    write_log("run.csv", rows, state=["ok"] * 900 + ["leak"] * 50 + ["ok"] * 850)


def test_predict_adds_a_decision_and_a_status_and_starts_afresh_with_each_file(run, detector):
    write_log("ends_badly.csv", readings(20, 2, 2))
    table = pd.read_csv(io.StringIO(run("predict model.elm ends_badly.csv run.csv --steady").stdout))
    assert table.decision[:20].all() and not table.decision[20:920].any() and table.decision[925:970].all()
    assert set(table.status) == {"ok", "sensor fault"}
    assert (table.decision.isna() == ((table.status != "ok") & (table.level != "alarm"))).all()


def test_evaluate_scores_events_in_time_and_can_be_a_gate(run, detector):
    steady = json.loads(run("evaluate model.elm run.csv --steady --json").stdout)["steady"]
    assert (steady["faults"], steady["faults_caught"], steady["hours"]) == (1, 1, pytest.approx(1))
    assert steady["delay_seconds"] == pytest.approx(2 * steady["delay_rows"]) and steady["sensor_fault_rate"] > 0.02
    passed = run("evaluate model.elm run.csv --steady --require faults_caught==1 --require steady.delay_seconds<10")
    assert "1 of 1 caught" in passed.stdout and "minutes of healthy running" in said(passed)
    failed = run("evaluate model.elm run.csv --require auc>0.5 --require false_alarm_rate<0.001%", status=1)
    assert "Flagged" in failed.stdout and "false_alarm_rate is" in failed.stderr and "auc" not in failed.stderr
    write_log("unlabelled.csv", readings(50, 5))
    assert "cannot be measured" in run("evaluate model.elm unlabelled.csv --require auc>0.5", status=1).stderr
    assert "There are: rows" in run("evaluate model.elm run.csv --require accuracy>0.5", status=2).stderr
    assert "in quotes" in run("evaluate model.elm run.csv --require auc", status=2).stderr


def test_an_alarm_that_never_clears_passes_no_gate_and_is_in_the_headline(run, detector):
    write_log("later.csv", readings(3600, 4, 2), state="ok")  # two hours
    failed = run("evaluate model.elm later.csv --steady --require false_alarms_per_hour<1", status=1)
    assert "of healthy running, 100.0% of it in alarm" in in_one_line(failed)
    verdict = json.loads(run("report model.elm --data later.csv --quick --json").stdout)["verdict"]
    assert "1 false alarm in 2 hours of healthy running, 100.0% of it in alarm" in verdict
    write_log("bare.csv", readings(3600, 4, 2))
    failed = run("evaluate model.elm bare.csv --steady --require alarms_per_hour<1", status=1)
    assert "on for 100.0% of the time" in failed.stdout


def test_a_true_alarm_that_outlasts_its_fault_shows_no_rate_of_false_ones(run, detector):
    write_log("later.csv", readings(600, 4, 2), state=["leak"] * 100 + ["ok"] * 500)
    failed = run("evaluate model.elm later.csv --steady --require false_alarms_per_hour<1", status=1)
    assert "cannot be measured" in failed.stderr and "100.0% of it in alarm" in failed.stdout
    assert "cannot be measured" in json.loads(run("report --data later.csv --quick --json").stdout)["false_alarms"]


@pytest.fixture
def activities(run):
    """A classifier of windows, and a log whose label changes inside every third window."""

    def write(name, length, seed):
        states = np.repeat(np.arange(20) % 2, length)
        signal = np.where(states, hum(len(states), 0.2, seed), hum(len(states), 0.05, seed))
        pd.DataFrame({"x": signal, "label": np.where(states, "run", "walk")}).to_csv(name, index=False)

    write("taught.csv", 640, 0)
    write("log.csv", 200, 1)
    run("train taught.csv --window 64 --hop 64 --features stats,bands --hidden 8 --effort fast")


def test_steady_decisions_do_not_depend_on_the_labels_in_a_log(run, activities):
    pd.read_csv("log.csv")[["x"]].to_csv("bare.csv", index=False)
    labelled, bare = (run(f"predict model.elm {name} --steady").stdout for name in ("log.csv", "bare.csv"))
    assert labelled.replace("log.csv", "bare.csv") == bare


def test_steady_adds_its_figures_and_changes_no_other(run, activities):
    plain, both = (json.loads(run(f"evaluate model.elm log.csv --json {flag}").stdout) for flag in ("", "--steady"))
    steady = both.pop("steady")
    assert both == plain and (plain["rows"], steady["rows"]) == (20 * (200 // 64), 4000 // 64)


def test_clips_are_still_told_apart_by_their_labels(run):
    states = np.repeat(np.arange(40) % 2, 64)
    signal = np.where(states, 3, 1) * hum(len(states))
    pd.DataFrame({"x": signal, "label": np.where(states, "knock", "tap")}).to_csv("log.csv", index=False)
    run("train log.csv --clips --features stats --hidden 8 --effort fast")
    assert len(run("predict model.elm log.csv --steady").stdout.splitlines()) == 41
    assert json.loads(run("evaluate model.elm log.csv --steady --json").stdout)["steady"]["rows"] == 40


def test_intervals_are_written_and_scored(run):
    for name, seed in (("old.csv", 0), ("new.csv", 1)):
        pd.DataFrame(readings(800, seed), columns=list("abcd")).to_csv(name, index=False)
    run("train old.csv --target b --effort fast")
    table = pd.read_csv(io.StringIO(run("predict model.elm new.csv --interval 0.8").stdout))
    inside = pd.read_csv("new.csv").b.between(table.low, table.high).mean()
    figures = json.loads(run("evaluate model.elm new.csv --interval 0.8 --json").stdout)
    assert figures["interval"]["coverage"] == pytest.approx(inside) and abs(inside - 0.8) < 0.05
    assert "For 90%, give 0.9" in run("predict model.elm new.csv --interval 90", status=2).stderr
    assert "classifiers and detectors" in run("predict model.elm new.csv --steady", status=2).stderr


def in_one_line(done):
    return " ".join(done.stdout.split())


def test_info_shows_the_monitor_and_its_settings(run, detector):
    facts, text = json.loads(run("info model.elm --json").stdout), in_one_line(run("info model.elm"))
    assert facts["intervals"] is None and facts["monitor"] == {
        "settings": {"memory": 6, "alarm": 1, "clear": 0.8, "sensors": 1},
        "looks_for": ["lasting shifts", "gross faults", "sensor faults"],
        "alarms_per_hour": 4,
        "rows_per_hour": 1800,
    }
    assert "Monitor memory = 6, alarm = 1, clear = 0.8, sensors = 1; looks for lasting shifts, gross faults" in text
    assert "at most 4 an hour" in text and "Intervals" not in text and "no promise" not in text


def test_info_shows_the_intervals_that_predict_gives(run):
    pd.DataFrame(readings(800, 0), columns=list("abcd")).to_csv("rows.csv", index=False)
    run("train rows.csv --target b --effort fast")
    table = pd.read_csv(io.StringIO(run("predict model.elm rows.csv --interval 0.9").stdout))
    facts, text = json.loads(run("info model.elm --json").stdout), in_one_line(run("info model.elm"))
    [half] = facts["intervals"]["half_width"][facts["intervals"]["coverage"].index(0.9)]
    np.testing.assert_allclose((table.high - table.low).mean(), 2 * half, rtol=0.02)
    assert "on average" in text
    assert f"90%: ±{half:.4g};" in text and facts["monitor"] is None and "Monitor" not in text


def test_what_wanders_in_a_log_is_named_wherever_the_model_is_described(run):
    write_log("warming.csv", warming(400, 0))
    for command in ("train warming.csv --task anomaly --effort fast", "info model.elm"):
        text = in_one_line(run(command))
        assert '"d" drifted with time, so it sees only large changes there' in text
    run("report model.elm --quick")
    assert "so it sees only large changes there" in Path("report.html").read_text("utf-8")
