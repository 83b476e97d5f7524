"""The state, the date and the cause with which a detector's report opens, on simulated machines."""

import io
import json
import re
import shlex
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeelm.report.page import write_report
from edgeelm.report.page.charts import Axis, Chart
from tests.report.page.support import write_log
from tests.service import fitted, noise, noise_detector, readings


@cache
def detector():
    return fitted(readings(600, 0))


def shifted(count, seed, by):
    return readings(count, seed) + np.array([0, 0, 0, by])


def report_on(folder, *paths, model=None):
    figures = write_report(model or detector(), folder / "r.html", paths, quick=True)
    return figures["machines"], (folder / "r.html").read_text("utf-8").partition("</section>")[0]


@pytest.mark.parametrize(("by", "direction"), [(12, "higher"), (-12, "lower")])
def test_the_page_opens_with_the_alarm_that_predict_gives_and_its_cause(cli, tmp_path, by, direction):
    write_log(tmp_path / "log.csv", np.vstack([readings(400, 1), shifted(300, 2, by)]))
    detector().save("model.elm")
    answers = pd.read_csv(io.StringIO(cli("predict", "model.elm", "log.csv").stdout))
    first = pd.Timestamp(answers.time[answers.level == "alarm"].iloc[0])
    [machine], opening = report_on(tmp_path, tmp_path / "log.csv")
    assert (machine["state"], pd.Timestamp(machine["since"])) == ("alarm", first)
    assert "x4" in machine["cause"] and direction in machine["cause"]
    assert f"Alarm since {first.day} March 2026, {first:%H:%M}" in opening
    assert all(f">{text}<" in opening for text in ("alarm level", "warning level", "3 Mar"))
    assert "Alarm since" in cli("report", "--data", "log.csv", "--quick", "-o", "r.html").stdout  # over the last one


def test_the_cause_is_of_the_whole_alarm_and_the_page_says_how_top_feature_differs(cli, tmp_path):
    last = readings(3, 3) + np.array([40, 0, 0, 0])
    write_log(tmp_path / "log.csv", np.vstack([readings(100, 1), shifted(100, 2, 12), last]))
    detector().save("model.elm")
    answers = pd.read_csv(io.StringIO(cli("predict", "model.elm", "log.csv").stdout))
    [machine], opening = report_on(tmp_path, tmp_path / "log.csv")
    assert "x4" in machine["cause"] and answers.top_feature.iloc[-1] != "x4"
    assert "top_feature" not in opening  # which is for a plant manager
    assert re.search("top_feature.*one row alone", (tmp_path / "r.html").read_text("utf-8"))


def test_a_blank_detector_is_told_how_to_get_a_report_and_then_gets_one(cli):
    write_log(Path("healthy.csv"), readings(600, 0))
    write_log(Path("log.csv"), np.vstack([readings(100, 1), shifted(100, 2, 12)]))
    cli("blank", "--channels", 4, "-o", "my pump.elm")
    report = ["report", "my pump.elm", "--data", "log.csv", "--quick"]
    refusal = cli(*report, status=1).stderr
    assert "edgeelm merge" in refusal and not Path("report.html").exists()
    cli(*shlex.split(re.search("edgeelm (update .*) HEALTHY_DATA", refusal)[1]), "healthy.csv")
    assert "Alarm since" in cli(*report).stdout
    cli("report", "my pump.elm", "--quick")


def test_an_alarm_that_has_cleared_is_history(tmp_path):
    write_log(tmp_path / "log.csv", np.vstack([readings(100, 1), shifted(50, 2, 12), readings(200, 3)]))
    [machine], opening = report_on(tmp_path, tmp_path / "log.csv")
    assert (machine["state"], machine["cause"]) == ("normal", "") and machine["since"] > "2026-03-02 01:00"
    assert "1 alarm. It ended on 2 March" in opening


def test_a_stuck_sensor_is_not_called_normal(tmp_path):
    rows = readings(300, 1)
    rows[200:, 2] = 0
    write_log(tmp_path / "log.csv", rows)
    [machine], _ = report_on(tmp_path, tmp_path / "log.csv")
    assert machine["state"] == "sensor fault" and "x3" in machine["cause"]


def test_an_alarm_outlasts_the_stop_that_ends_a_run_to_failure(tmp_path):
    levels = [1.0] * 20 + [5.0] * 10 + [0.02] * 2
    for hour, (time, level) in enumerate(zip(pd.date_range("2026-03-01", periods=32, freq="h"), levels, strict=True)):
        np.save(tmp_path / f"{time:%Y.%m.%d.%H.%M.%S}.npy", noise(1, level, hour + 1)[0])
    [machine], opening = report_on(tmp_path, *tmp_path.glob("*.npy"), model=noise_detector(noise(300, 1.0, 0)))
    assert (machine["state"], machine["since"]) == ("alarm", "2026-03-01 20:00:00")
    assert "higher" in machine["cause"] and "log " not in machine["cause"]
    assert "stood still since 2 March 2026, 06:00" in opening


@pytest.mark.parametrize(("order", "named"), [(3.6, "outer race"), (5.4, "“pump side”"), (None, "None of the stated")])
def test_a_model_with_orders_names_the_fault_whose_frequency_stands_out(cli, order, named):
    rate, rpm, samples = 8000, 1800, np.arange(4096)
    phase = samples / rate * rpm / 60 * (order or 0) % 1
    impacts = 8 * np.exp(-20 * phase) * np.sin(2 * np.pi * 3000 * samples / rate) if order else 0
    for hour, time in enumerate(pd.date_range("2026-03-01", periods=50, freq="h")):
        signal = np.random.default_rng(hour).normal(size=len(samples))
        folder = Path("healthy" if hour < 40 else "later")
        folder.mkdir(exist_ok=True)
        np.save(folder / f"{time:%Y.%m.%d.%H.%M.%S}.npy", signal if hour < 44 else 2.5 * (signal + impacts))
    options = f"--task anomaly --window 4096 --sample-rate {rate} --rpm {rpm} --effort fast".split()
    trained = cli("train", "healthy", *options, "--orders", "outer=3.6,pump side=5.4").stdout
    assert "108 Hz at 1,800 rpm" in " ".join(trained.split())
    [machine] = json.loads(cli("report", "--data", "later", "--quick", "--json").stdout)["machines"]
    assert machine["state"] == "alarm" and named in machine["cause"]


def test_machines_that_ran_side_by_side_each_have_a_state_and_the_worst_comes_first(tmp_path):
    write_log(tmp_path / "north" / "log.csv", readings(200, 1))
    write_log(tmp_path / "r&d" / "log.csv", shifted(200, 2, 12))
    machines, opening = report_on(tmp_path, *tmp_path.glob("*/log.csv"))
    assert [(each["machine"], each["state"]) for each in machines] == [("r&d", "alarm"), ("north", "normal")]
    assert "r&d" not in opening and "from the first reading" in opening


def test_each_group_of_a_table_is_a_machine(cli):
    for name, seed, by in (("healthy.csv", 0, 0), ("log.csv", 2, 12)):
        write_log(Path("a.csv"), readings(300, seed), pump="P1")
        write_log(Path("b.csv"), shifted(300, seed + 1, by), pump="P2")
        pd.concat(map(pd.read_csv, ["a.csv", "b.csv"])).sort_values("time", kind="stable").to_csv(name, index=False)
    cli("train", "healthy.csv", "--task", "anomaly", "--group", "pump", "--hidden", 8, "--effort", "fast")
    machines = json.loads(cli("report", "--data", "log.csv", "--quick", "--json").stdout)["machines"]
    assert [(each["machine"], each["state"]) for each in machines] == [("P2", "alarm"), ("P1", "normal")]


def test_the_latest_file_gives_the_state_in_whatever_order_the_files_are_named(tmp_path):
    write_log(tmp_path / "a.csv", readings(200, 1), start="2026-06-01")
    write_log(tmp_path / "b.csv", shifted(200, 2, 12), start="2026-03-01")
    [machine], _ = report_on(tmp_path, tmp_path / "a.csv", tmp_path / "b.csv")
    assert (machine["state"], machine["since"]) == ("normal", "2026-06-01 00:00:00")


def test_a_log_that_runs_backwards_is_not_called_normal(tmp_path):
    write_log(tmp_path / "log.csv", np.vstack([readings(200, 1), shifted(50, 2, 5)]))
    pd.read_csv(tmp_path / "log.csv")[::-1].to_csv(tmp_path / "log.csv", index=False)
    with pytest.warns(UserWarning, match="oldest first"):
        assert report_on(tmp_path, tmp_path / "log.csv")[0] == []


def test_data_without_dates_has_no_state(made):
    assert made("detector").figures["machines"] == []


@given(st.floats(1e8, 4e9), st.floats(0, 9.3))
def test_an_axis_of_dates_has_ticks_that_fit_a_phone(first, digits):
    places = [at for at, _ in Axis.of_dates(first, first + 10**digits).labels]
    assert len(places) > 1 and min(np.diff(places)) > 16 and 0 <= places[0] < places[-1] <= 100


def test_a_trend_of_a_million_rows_is_small_and_keeps_its_one_peak():
    y = np.zeros(1_000_000)
    y[250_000] = 1
    chart = Chart("", Axis("", 0, 1e6, ()), Axis("", 0, 1, ())).trend(np.arange(1e6), y, np.zeros(len(y), bool), "ink")
    [peak] = re.findall(r"(\d+),0L", chart.marks[0].path)
    assert len(chart.marks[0].path) < 20_000 and int(peak) == pytest.approx(250, abs=1)
