import json
import re
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeelm import Steady, load, with_monitor
from edgeelm.model import Dense
from edgeelm.report.evaluation import evaluate
from edgeelm.report.page import evidence, write_report
from edgeelm.report.page.answers import class_answers, forecast_answers
from edgeelm.report.page.charts import Axis, Chart
from edgeelm.report.page.deployment import input_ranges
from edgeelm.report.page.inputs import contrast, influence, spectra
from edgeelm.report.page.monitoring import alarm_rule
from edgeelm.wording import how_often, percent
from tests.report.page.support import sized_for_a_chip
from tests.service import noise, noise_detector
from tests.signals import from_wav
from tests.support import need, random_model

SECTIONS = {
    "classifier": "confusion calibration contrast influence",
    "regressor": "residuals influence",
    "windows": "timeline confusion calibration contrast spectra features influence",
    "detector": "timeline scores contrast spectra features influence",
    "forecaster": "backtest influence",
}


def sections(page):
    return " ".join(re.findall(r'<section id="(\w+)"', page))


def test_each_kind_gets_its_sections_and_a_score_on_the_test_data(made, kind):
    case = made(kind)
    size = "" if kind == "detector" else "capacity "
    assert sections(case.page) == f"verdict {SECTIONS[kind]} calling integer parity {size}origin"
    assert ('class="heat"' in case.page) == (kind != "detector")
    assert "not a test" not in case.page
    assert sum(case.model.training.get("class_rows", {}).values()) == case.model.training["rows"] * (
        case.model.task == "classify"
    )
    figures = evaluate(case.model, [case.test], normal=case.labels[:1] * (kind == "detector"))
    figures.pop("steady", None)  # the report gives the monitor's figures a section of their own
    assert case.figures["test"] == figures
    expected = f"{figures['rmse']:.3g}" if "rmse" in figures else f"{figures.get('accuracy', 1):.1%}"
    assert ("catches 3 of 3 faults" if kind == "detector" else expected) in case.figures["verdict"]


@pytest.mark.filterwarnings("ignore:The model was trained on")
@pytest.mark.parametrize("given_again", [False, True])
def test_training_rows_never_pass_for_held_out_ones(made, kind, given_again, tmp_path):
    case = made(kind)
    figures = write_report(case.model, tmp_path / "r.html", [case.training] * given_again, quick=True)
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert figures["test"] is None
    if kind == "detector":
        assert "the training data, set aside" in figures["false_alarms"]
    else:
        assert f"{case.model.training['validation']['rows']} held-out" in figures["verdict"]
    assert page.count('class="tag') == page.count("not a test") > 0
    assert any("trained on" in caution for caution in figures["cautions"]) == given_again
    # The model file has only generated rows, on which no study is made.
    assert ('class="heat"' in page) == (given_again and kind != "detector")


def test_nor_does_a_training_recording_that_is_cut_at_other_places(made):
    case = made("windows")
    assert [evidence.Evidence(case.model, [path], hop=61).held_out for path in (case.training, case.test)] == [
        False,
        True,
    ]


def test_it_warns_of_a_model_that_fails_on_new_data(made, tmp_path):
    case = made("classifier")
    frame = pd.read_csv(case.test)
    frame.assign(fault=np.roll(frame["fault"], 1)).to_csv(tmp_path / "moved.csv", index=False)
    cautions = " ".join(write_report(case.model, tmp_path / "r.html", tmp_path / "moved.csv", quick=True)["cautions"])
    signs = ("no better than", "clearly worse", "probabilities are off")
    assert all(sign in cautions for sign in signs)
    assert not any(sign in " ".join(case.figures["cautions"]) for sign in signs)


@pytest.mark.parametrize("name", ["classifier", "regressor"])
def test_the_input_that_decides_the_target_comes_first(made, name):
    case = made(name)
    (first, effect), (_, next_effect), _ = influence(case.model, evidence.Evidence(case.model, [case.test]))[
        "strongest"
    ]
    assert first == case.input
    assert effect.size == pytest.approx(1, abs=0.15)
    assert effect.loss > 0.4 > next_effect.size


def test_each_spectrum_peaks_at_its_own_tone(made):
    case = made("windows")
    for chart in spectra(case.model, evidence.Evidence(case.model, [case.test]))["charts"]:
        across, down = np.array([point.split(",") for point in chart.marks[-1].path[1:].split()], dtype=float).T
        assert across[down.argmin()] / 2000 == pytest.approx(0.1 * (1 + case.labels.index(chart.title)), abs=1 / 64)


def test_an_overconfident_model_shows_its_calibration_error(made):
    case = made("classifier")
    model = replace(case.model, head=replace(case.model.head, temperature=1e-9))
    found = class_answers(model, evidence.Evidence(model, [case.test]))
    assert found["calibration_error"] == pytest.approx(1 - case.figures["test"]["accuracy"])


def test_long_data_is_scored_whole_and_kept_in_part(made, monkeypatch):
    monkeypatch.setattr(evidence, "MAX_ROWS", 200)
    case = made("regressor")
    found = evidence.Evidence(case.model, [case.test, case.training])
    assert (found.figures["rows"], len(found.x)) == (800, 200)
    assert not found.held_out
    assert np.sqrt(np.mean((found.outputs - found.y) ** 2)) == pytest.approx(found.figures["rmse"], rel=0.25)


def test_an_integer_window_model_is_compared_with_its_floats(made, tmp_path):
    case = made("windows")
    figures = write_report(sized_for_a_chip(case.model), tmp_path / "r.html", case.test, name="pump", quick=True)
    assert figures["integer"] == case.figures["integer"]


@pytest.mark.parametrize("task", ["classify", "regress", "anomaly", "forecast"])
@pytest.mark.parametrize(("n_inputs", "n_outputs", "n_rows"), [(1, 1, 1), (4, 120, 30)])
def test_a_model_of_any_shape_with_no_history_gets_a_report(task, n_inputs, n_outputs, n_rows, tmp_path):
    model = random_model(n_inputs, n_outputs=n_outputs, task=task)
    model = replace(model, examples=replace(model.examples, x=model.examples.x[:n_rows], y=model.examples.y[:n_rows]))
    assert "cannot be said" in write_report(model, tmp_path / "r.html", quick=True)["verdict"]
    assert not re.search(r"\b(nan|inf|None)\b", (tmp_path / "r.html").read_text(encoding="utf-8"))


def test_the_boards_are_those_of_the_firmware_command(made, cli):
    need("gcc", "arm-none-eabi-gcc", "qemu-system-arm")
    made("classifier").model.save("pump.elm")
    figures = json.loads(cli("report", "pump.elm", "--board", "cortex-m0", "--json").stdout)
    assert all(each["parity"]["passed"] and each["latency"]["calls"] > 0 for each in figures["exports"])
    assert [(each["precision"], each["status"]) for each in figures["boards"]] == [("float32", "fits"), ("int", "fits")]
    call = json.loads(cli("firmware", "pump.elm", "--board", "cortex-m0", "--json").stdout)["calls"]["predict"]
    page = Path("report.html").read_text(encoding="utf-8")
    assert f"<td>{call['flash']:,}<" in page and f"<td>{call['ram'] + 4 * (3 + 4):,}<" in page


def test_the_whole_cost_of_a_detector_that_learns_holds_its_monitor_too(made, cli):
    need("gcc", "arm-none-eabi-gcc", "qemu-system-arm")
    made("detector", True).model.save("pump.elm")
    board = json.loads(cli("report", "pump.elm", "--board", "cortex-m4f", "--json").stdout)["boards"][0]
    learning, monitor = (board["calls"][call]["flash"] for call in ("learn", "monitor_step"))
    assert max(learning, monitor) < board["whole"]["flash"] < learning + monitor


def test_missing_compilers_are_lines_in_the_report(cli, monkeypatch):
    random_model().save("model.elm")
    monkeypatch.setenv("PATH", "")
    monkeypatch.setitem(sys.modules, "ziglang", None)
    figures = json.loads(cli("report", "--json").stdout)
    assert {each["status"] for each in figures["boards"]} == {"not measured"}
    assert [bool(each["parity"]) for each in figures["exports"]] == [True, False, False]
    page = Path("report.html").read_text(encoding="utf-8")
    assert "no C compiler" in page
    assert page.count("is not installed here") == 1 and "gcc-avr" not in page


def test_a_board_that_is_too_small_and_an_export_that_disagrees_are_said_plainly(cli, monkeypatch):
    need("avr-gcc")
    monkeypatch.setenv("CC", "no-such-compiler")
    model = random_model(300, (("relu", 128),), task="regress")
    hidden, twice = model.hidden, np.arange(128) // 2
    cancelling = Dense(model.readout.weights + 1e6 * (-1.0) ** np.arange(128)[:, None], model.readout.bias)
    stages = (model.stages[0], Dense(hidden.weights[:, twice], hidden.bias[twice]), model.activation, cancelling)
    replace(model, stages=stages).save("model.elm")
    figures = json.loads(cli("report", "--board", "atmega328p", "--json").stdout)
    assert {each["status"] for each in figures["boards"]} == {"too large"}
    assert "Do not deploy" in figures["cautions"][0]
    verdict, _, rest = Path("report.html").read_text(encoding="utf-8").partition("</section>")
    assert "too large for atmega328p" in verdict and "the board has 32,768" in rest


def test_bad_input_leaves_the_files_as_they_were(made, cli):
    made("classifier").model.save("model.elm")
    Path("report.html").write_text("earlier")
    Path("other.csv").write_text("u,v\n1,2\n")
    assert "other.csv" in cli("report", "--force", "--data", "other.csv", status=1).stderr
    assert "no board" in cli("report", "--force", "--board", "z80", status=2).stderr
    cli("report", "-o", "model.elm", status=2)
    assert (Path("report.html").read_text(), load("model.elm").task) == ("earlier", "classify")


@given(st.floats(-1e30, 1e30), st.floats(0, 1e30))
def test_an_axis_holds_its_values_and_labels_them_distinctly(low, span):
    axis = Axis.over("", low, low + span)
    assert np.all(np.abs(axis.share([low, low + span]) - 0.5) <= 0.5)
    assert len({text for _, text in axis.labels}) == len(axis.labels) > 1


def test_nearly_all_is_not_rounded_to_all():
    shown = [percent(share, 1) for share in (1, 0.9996, 0.5, 0.0002, 1e-17, 0)]
    assert shown == ["100.0%", "99.96%", "50.0%", "0.020%", "0.0%", "0.0%"]


@pytest.mark.parametrize("values", [[100.0], [99.0, 100.0], [0.0], [0.0, 100.0]])
def test_no_share_is_labelled_beyond_all_or_none(values):
    axis = Axis.over("accuracy", np.array(values), margin=0.1, unit="%")
    assert len(axis.ticks) > 1 and all(0 <= at <= 100 for at, _ in axis.ticks)


def test_each_fault_is_drawn_over_the_healthy_class_with_its_own_tone_marked(made):
    case = made("windows")
    found = evidence.Evidence(case.model, [case.test], normal=case.labels[:1])
    charts = spectra(case.model, found)["charts"]
    assert {chart.title for chart in charts} == set(case.labels[1:])
    for chart in charts:
        way, low, high = re.search(r"dB (\w+), from (\S+) to (\S+)", chart.remark).groups()
        assert float(low) < (0.1 * (1 + case.labels.index(chart.title)) if way == "higher" else 0.1) < float(high)
    assert len({chart.marks[-2].path for chart in charts}) == 1


def test_the_decibels_beside_a_spectrum_are_those_of_its_narrow_peak(made):
    model = made("detector").model
    x = np.random.default_rng(0).normal(size=(800, 512))
    x[400:] += 2 * np.sin(2 * np.pi * np.arange(512) / 4)
    wide = SimpleNamespace(inputs=replace(model.inputs, window=512), head=model.head, keeps_real_rows=False)
    found = SimpleNamespace(x=x, y=np.repeat([[0.0], [1.0]], 400, axis=0), labels=("ok", "worn"), healthy=("ok",))
    [chart] = spectra(wide, found)["charts"]
    # A Hann window gathers a tone of amplitude A to A² N / 6 times the density of unit noise.
    assert f"up to {10 * np.log10(1 + 4 * 512 / 6):.0f} dB higher" in chart.remark


def test_a_logarithmic_axis_says_so_and_has_ticks_on_both_sides_of_the_alarm_level():
    axis = Axis.log_over("severity", 0.4, 3.9)
    assert "logarithmic" in axis.title and [text for _, text in axis.ticks] == ["0.5", "1", "2", "5"]


def test_a_class_is_said_to_be_higher_or_lower_than_the_healthy_one(made):
    case = made("classifier")
    signs = contrast(case.model, evidence.Evidence(case.model, [case.test], normal=case.labels[1:2]))["signs"]
    ways = {0: "lower", 2: "higher", 3: "higher"}
    assert signs == {case.labels[i]: [(case.input, way)] for i, way in ways.items()}


@pytest.mark.parametrize("name", ["detector", "windows"])
def test_false_alarms_have_a_rate_only_after_enough_healthy_running(made, name, tmp_path):
    case = made(name)
    assert "which is unknown" in case.page and "--sample-rate" in case.page

    def report_at(sample_rate):
        model = replace(case.model, inputs=replace(case.model.inputs, sample_rate=sample_rate))
        return write_report(model, tmp_path / "r.html", case.test, hop=16, normal=case.labels[:1], quick=True)

    short = report_at(100.0)
    assert short["false_alarms"].startswith("Not known: only 19.5 seconds of healthy running were tested")
    assert "an hour" not in (tmp_path / "r.html").read_text("utf-8")
    long = report_at(0.1)
    assert f"at most {how_often(long['steady']['false_alarms_per_hour_bound'])}" in long["false_alarms"]


def test_a_detector_shows_the_level_that_the_device_alarms_at(made):
    case = made("detector")
    threshold, monitor = case.model.head.threshold, case.model.monitor
    assert f"<b>{threshold * monitor.score_level:.3g}</b>" in case.page and f"{threshold:.4g}</b>" not in case.page
    assert case.page.count(">alarm level<") == 2  # on the trend, and on the spread


def test_the_loudness_in_the_rule_is_the_one_at_which_the_monitor_alarms():
    model = with_monitor(noise_detector(noise(300, 1.0, 0)), alarm=1.5)
    [(_, limit)] = alarm_rule(model)["rms"]
    window = noise(1, 1.0, 1)
    assert [Steady(model).step(gain * limit * window / window.std())[0] for gain in (0.97, 1.03)] == [0, 1]


def test_the_sensor_must_cover_the_faults_too(made, tmp_path):
    case = made("detector")
    frame = pd.read_csv(case.test)
    frame.loc[4000:, case.input] *= 20
    frame.to_csv(tmp_path / "loud.csv", index=False)
    found = evidence.Evidence(case.model, [tmp_path / "loud.csv"])
    [text] = input_ranges(case.model, found, in_counts=False)
    low, high = map(float, re.match(r"(\S+) to ([\d.]+)", text.replace("−", "-")).groups())
    assert [low, high] == pytest.approx([frame[case.input].min(), frame[case.input].max()], rel=0.03)
    assert "healthy running used" in text


def test_the_board_that_it_was_trained_for_is_in_the_verdict_with_one_figure_for_ram(made, tmp_path):
    write_report(sized_for_a_chip(made("windows").model), tmp_path / "r.html", quick=True)
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "It fits cortex-m0" in page.partition("</section>")[0]
    assert re.findall(r"([\d,]+) bytes of RAM", page) == ["1,128"]


def test_errors_have_the_unit_of_their_target(cli):
    x = np.random.default_rng(0).normal(size=(300, 2))
    rows = [f"{a:.4f},{b:.4f},{a + b / 2:.4f}" for a, b in x]
    Path("rows.csv").write_text("\n".join(["flow,head,wear", "(l/s),(m),(mm)", *rows[:200]]))
    Path("new.csv").write_text("\n".join(["flow,head,wear", *rows[200:]]))
    assert re.search(r'"wear" is \S+ mm', cli("train", "rows.csv", "--effort", "fast", "--hidden", 8).stdout)
    assert re.search(r'"wear" is \S+ mm', cli("report", "--data", "new.csv", "--quick").stdout)
    assert "actual wear (mm)" in Path("report.html").read_text("utf-8")


def test_each_chart_of_a_forecast_has_its_own_title_dates_and_quantity(made):
    case = made("forecaster")
    found = forecast_answers(case.model, evidence.Evidence(case.model, [case.test]))
    charts = [*found["backtests"], *found["examples"]]
    assert len({chart.title for chart in charts}) == len(charts) == 6
    times = pd.read_csv(case.test)["time"]
    for chart in charts:
        assert chart.y.title == case.input
        assert len(chart.x.ticks) > 1 and all(text == times[row] for row, text in chart.x.ticks)


def test_the_contents_lead_to_every_later_section(made, kind):
    page = made(kind).page
    assert re.findall(r'href="#(\w+)"', page) == sections(page).split()[1:]


@given(st.floats(1, 1e7), st.floats(1, 100))
def test_a_logarithmic_axis_has_more_than_one_tick(low, ratio):
    assert len(Axis.log_over("", low, low * ratio).ticks) > 1


def test_without_test_data_a_forecast_meets_its_rivals_on_held_out_windows(made):
    model = made("forecaster").model
    errors = forecast_answers(model, evidence.Evidence(model, []))["errors"]
    validation = model.training["validation"]
    assert [each["rmse_sigma"] for each in errors.values()] == [validation[k] for k in ("score", "linear", "baseline")]
    assert "3 hours ahead" in made("forecaster").page


def test_one_row_in_a_million_shows_on_a_timeline():
    heights = np.full(1_000_000, np.nan)
    heights[[250_000, *range(500_000, 1_000_000)]] = 0
    chart = Chart("", Axis("", 0, 1e6, ()), Axis("", -1, 1, ())).spans(np.arange(len(heights) + 1.0), heights, "main")
    assert chart.marks[0].path == "M250,500H251M500,500H1001"


def test_the_c_of_a_wav_model_divides_its_counts(made, tmp_path):
    write_report(from_wav(made("windows").model), tmp_path / "r.html", name="pump", quick=True)
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "counts by 32768" in page and "/ PUMP_FULL_SCALE" in page and "in raw units" not in page
