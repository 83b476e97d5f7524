"""The service on lines in any form and in any chunks, and what it says when they go wrong."""

import json
import re
import time
import zipfile
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import edgeelm
from edgeelm import EdgeElmError, Stream
from edgeelm.data.formats.lines import LineForm
from edgeelm.live.service import Service
from edgeelm.live.sources import Arrival
from tests.light import light
from tests.live.support import (
    HOP,
    RATE,
    TASKS,
    WINDOW,
    assert_same,
    bare,
    events,
    in_service,
    predicted,
    printed,
    served,
    shaking,
    trained,
)

pytestmark = pytest.mark.filterwarnings("ignore::edgeelm.EdgeElmWarning")  # the machine leaves its usual range


def chunks(data, sizes):
    ends = np.cumsum(np.resize(sizes, len(data)))
    return [data[start:stop] for start, stop in pairwise([0, *ends[ends < len(data)], len(data)])]


def paced(text, rate, lines_at_once=20):
    """Arrivals whose times show this rate."""
    lines, start = text.encode().splitlines(keepends=True), time.monotonic()
    firsts = range(0, len(lines), lines_at_once)
    return [Arrival("bytes", b"".join(lines[i : i + lines_at_once]), start + i / rate) for i in firsts]


@pytest.mark.parametrize("form", ["elm", "onnx"])
@pytest.mark.parametrize("task", TASKS)
@settings(max_examples=3)
@given(sizes=st.lists(st.integers(1, 3000), min_size=1, max_size=5))
def test_it_gives_the_answers_of_predict_in_any_chunks(task, form, sizes):
    case = trained(task)
    wanted = {"classifier": {"proba": True}, "detector": {"explain": True}}.get(task, {"interval": 0.9})
    lines = served(getattr(case, form), chunks(case.later.read_bytes(), [*sizes, 211]), **wanted)
    assert_same(lines, predicted(case.model, case.later, **wanted), form == "onnx")
    assert events(lines) == []


BANNER = "ets Jul 29 2019 12:21:46\nrst:0x1 (POWERON_RESET),boot:0x13\nRange: 4 g\n"
FORMS = {
    "bare": ("", "{x:.0f},{y:.0f}\n"),
    "a header in another order": (BANNER + "y\tx\n", "{y:.0f}\t{x:.0f}\r\n"),
    "a clock and no header": ("", "{t} {x:.0f} {y:.0f}\n"),
    "decimal commas": ("x;y\n", "{x:.0f},0;{y:.0f},0\n"),
    "pairs": (BANNER, "x:{x:.0f} y:{y:.0f}\n"),
    "JSON": ("", '{{"x": {x:.0f}, "y": {y:.0f}}}\n'),
    "brackets": ("", "({x:.1f}, {y:.1f})\n"),
    "colours": ("", "\x1b[32mx={x:.0f}, y={y:.0f}\x1b[0m\n"),
    "double spacing": ("", "{x:.0f},{y:.0f}\n\r"),
    "a line for each sensor": ("", "x: {x:.0f} mg\ny: {y:.0f} mg\n"),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_of_line_gives_the_same_decisions(name):
    model, samples, (top, form) = trained("detector").model, shaking(120), FORMS[name]
    lines = served(model, chunks((top + printed(samples, form)).encode(), [1, 13]))
    assert [line.get("score") for line in lines] == pytest.approx([d["score"] for d in Stream(model).push(samples)])


@pytest.mark.parametrize(
    "junk",
    [
        b"\xf0\x01,3\r\n",
        b"micros:500000 x:nan y:3\r\n",
        b"micros:500000 x:ovf y:ovf\r\n",
        b"rebooting\r\n",
        b"\r\n",
        b"",
    ],
)
def test_a_garbled_line_or_a_lost_sample_is_a_gap_as_in_predict(tmp_path, junk):
    model, lines = trained("detector").model, printed(shaking(300)).encode().splitlines(keepends=True)
    data = b"".join([*lines[:100], junk, *lines[101:]])
    (tmp_path / "log.txt").write_bytes(data.replace(b"\xf0\x01", b"# garbled"))
    whole = served(model, [data])
    assert_same(whole, predicted(model, tmp_path / "log.txt"))
    assert events(whole) == ["gap"]
    assert [line.get("start") for line in served(model, chunks(data, [17]))] == [line.get("start") for line in whole]


@given(st.lists(st.tuples(st.integers(0, 3000), st.binary(min_size=1, max_size=6)), max_size=6))
def test_noise_on_the_wire_never_stops_it(noise):
    data = printed(shaking(200)).encode()
    for at, junk in noise:
        data = data[: 1000 + at] + junk + data[1000 + at :]
    assert served(trained("detector").model, chunks(data, [400]))


def test_a_table_is_answered_from_its_first_row_and_a_bad_row_is_passed_over():
    model = trained("regressor").model
    service = Service(Stream(model))
    lines = served(model, [b"50,auto,2\n", b"5o,auto,2\n", b"51,hand\n", b"50, AUTO, 2"], service=service)
    assert events(lines) == ["gap"]
    assert [line["prediction"] for line in lines[::2]] == pytest.approx([model.predict([[50, "auto", 2]])[0]] * 2)


@pytest.mark.parametrize("task", ["regressor", "detector"])
def test_a_long_banner_and_a_repeated_message_are_no_samples(task):
    case = trained(task)
    banner = "".join(f"I ({i}) {'boot'[: 1 + i % 4]}{'s' * (i // 4)}: step {i}\n" for i in range(40))
    header, *rows = case.later.read_text().splitlines(keepends=True)[:41]
    lines = served(case.model, [line.encode() for line in [banner, header, *rows, *["waiting 5\n"] * 300]])
    expected = served(case.model, ["".join([header, *rows]).encode()])
    assert [line["prediction"] for line in lines] == pytest.approx([line["prediction"] for line in expected])


PIECES = [
    ("", "#"),
    ("x", "acc y"),
    (":", "= "),
    ("1", "-1.", "+1", "1,1"),
    (",", " "),
    ("y:",),
    ("-1.1", "nan", "1 g"),
]


@given(st.lists(st.tuples(*map(st.sampled_from, PIECES)).map("".join), max_size=4))
def test_named_values_are_read_alike_whatever_lines_come_with_them(lines):
    form = LineForm(names=("x", "y"))
    lines = [re.sub(r"\d", digit, line) for line in lines or [""] for digit in ("7", "30")]
    assert form.plain("\n".join(lines)).split("\n") == list(map(form._named, lines))


def test_wrong_channels_and_rates_are_refused():
    model, samples = trained("detector").model, shaking(3000)
    for text in (printed(samples, "{x:.0f},{y:.0f},{y:.1f},{x:.0f}\n"), bare(samples) + printed(samples, "{x:.0f}\n")):
        with pytest.raises(EdgeElmError, match="but the model takes 2"):
            served(model, chunks(text.encode(), [500]))
    with pytest.raises(EdgeElmError, match="sampled at 100 Hz"):
        served(model, [printed(samples, rate=100).encode()])
    with pytest.raises(EdgeElmError, match="times as far apart"):
        served(model, [printed(samples[:100]).encode(), printed(samples, rate=400).encode()])
    for is_port, rate in [(True, 150), (False, 400), (True, 2 * RATE)]:
        with pytest.raises(EdgeElmError, match=f"come at {rate} Hz"):
            served(model, paced(bare(samples), rate), is_port)
    hourly = trained("forecaster")
    with pytest.raises(EdgeElmError, match="7200 apart"):
        served(hourly.model, hourly.later.read_bytes().splitlines(keepends=True)[::2])


def test_the_right_rate_and_a_replay_are_taken():
    model, text = trained("detector").model, bare(shaking(3000))
    assert not events(served(model, paced(text, RATE * 1.03), is_port=True))
    assert not events(served(model, paced(text, 90), service=Service(Stream(model), any_rate=True)))


def test_silence_is_a_sensor_fault_that_keeps_the_alarm():
    model, loud, now = trained("detector").model, bare(shaking(60, size=2000)).encode(), time.monotonic()
    arrivals = [Arrival("bytes", loud, now - 9), Arrival("bytes", b"\xff\n", now), Arrival("bytes", loud, now)]
    lines = served(model, arrivals)
    assert events(lines)[:2] == ["silence", "samples back"]
    silence = next(line for line in lines if "event" in line)
    assert (silence["status"], silence["decision"], silence["level"]) == ("sensor fault", 1, "alarm")


def test_gaps_that_leave_no_window_are_a_sensor_fault():
    samples = shaking(600)
    samples[50::10] = np.nan
    lines = served(trained("detector").model, chunks(bare(samples).encode(), [300]))
    assert events(lines) == ["gap", "too many gaps"] and lines[-1]["status"] == "sensor fault"


def test_a_port_that_comes_back_keeps_its_header_and_drops_a_cut_line():
    model, samples, now = trained("detector").model, shaking(WINDOW), time.monotonic()
    text = printed(samples, "{y:.0f},{x:.0f}\n").encode()
    arrivals = [Arrival("opened", b"y,x\n", now), text + b"51", Arrival("lost"), Arrival("opened", b"2,7\n", now), text]
    lines = served(model, arrivals, is_port=True)
    assert events(lines) == ["port lost", "port back"]
    assert [line["score"] for line in lines[::3]] == pytest.approx([Stream(model).push(samples)[0]["score"]] * 2)


def test_blank_lines_end_clips(tmp_path):
    model = trained("classifier").model
    model = replace(model, inputs=replace(model.inputs, clips=True))
    (tmp_path / "clips.txt").write_text("\n".join(bare(shaking(n, hz)) for n, hz in [(40, 10), (20, 45), (90, 10)]))
    lines = served(model, chunks((tmp_path / "clips.txt").read_bytes(), [9]))
    assert_same(lines, predicted(model, tmp_path / "clips.txt"))


def test_the_state_keeps_an_alarm_and_holds_no_reading(cli):
    case = trained("detector")
    Path("loud.txt").write_text(bare(shaking(10 * HOP, size=2000)))
    cli("run", case.elm, "loud.txt", "--state", "pump.state")
    first = json.loads(cli("run", case.onnx, case.later, "--state", "pump.state").stdout.splitlines()[0])
    assert first["level"] == "alarm" != predicted(case.model, case.later)[0]["level"]
    with zipfile.ZipFile("pump.state") as archive:
        assert not np.load(archive.open("model.held.npy")).size
        assert not np.load(archive.open("model.evidence.0.1.last_row.npy")).any()


def test_a_state_that_cannot_be_saved_does_not_stop_the_watch(tmp_path, monkeypatch):
    model, saves = trained("detector").model, []

    def full_at_second(*_, **__):
        saves.append(None)
        if len(saves) == 2:
            raise EdgeElmError("No space left on device")

    monkeypatch.setattr(Stream, "save", full_at_second)
    service = Service(Stream(model), tmp_path / "state")
    lines = served(model, chunks(bare(in_service()).encode(), [500]), service=service)
    assert events(lines) == ["state not saved"] and lines[-1]["level"] == "alarm"


def test_mistakes_are_named_and_lose_nothing(cli):
    case = trained("detector")
    Path("notes.txt").write_text("my notes")
    Path("sound.wav").write_bytes(b"RIFF")
    edgeelm.blank(2).save("blank.elm")
    assert "not a state file" in cli("run", case.elm, case.later, "--state", "notes.txt", status=1).stderr
    assert Path("notes.txt").read_text() == "my notes"
    assert "no such port or file" in cli("run", case.elm, "missing.txt", status=1).stderr
    assert "predict" in cli("run", case.elm, "sound.wav", status=1).stderr
    assert "no rows" in cli("run", case.elm, status=1).stderr
    assert "--learn" in cli("run", "blank.elm", case.later, status=1).stderr
    assert "edgeelm blank" in cli("run", case.elm, case.later, "--learn", status=2).stderr
    assert ".elm file" in cli("run", case.onnx, case.later, "--precision", "int", status=2).stderr


def fleet(path, order, shift=0):
    """A log of three pumps, of which B runs hotter by `shift`."""
    noise = np.random.default_rng(shift).normal(size=(len(order), 2))
    rows = [f"{pump},{50 + a + shift * (pump == 'B'):.2f},{b:.3f}\n" for pump, (a, b) in zip(order, noise, strict=True)]
    path.write_text("pump,temp,flow\n" + "".join(rows))
    return path


@pytest.mark.parametrize(("window", "in_turns"), [(None, True), (None, False), (16, False)])
def test_each_machine_of_a_log_has_its_own_monitor_and_state(tmp_path, window, in_turns):
    healthy = fleet(tmp_path / "healthy.csv", sorted("ABC" * 500))
    options = edgeelm.DataOptions(task="anomaly", group="pump", window=window)
    model = edgeelm.train(healthy, options, edgeelm.Settings(effort="fast"))
    later = fleet(tmp_path / "later.csv", "ABC" * 100 if in_turns else sorted("ABC" * 100), shift=6)
    data, state = later.read_bytes(), tmp_path / "state"
    lines = served(model, [data[:2000], data[2000:]], service=Service(Stream(model), state))
    assert_same(lines, predicted(model, later))
    assert not events(lines) and {line["pump"] for line in lines if line["decision"]} == {"B"}
    levels = Stream(model).restore(state).levels
    assert (levels["B"], levels["C"]) == ("alarm", "normal")


def test_the_rows_of_a_series_with_no_clock_are_counted(tmp_path):
    (tmp_path / "level.csv").write_text("level\n" + "".join(f"{np.sin(i / 3):.4f}\n" for i in range(120)))
    model = edgeelm.train(tmp_path / "level.csv", edgeelm.DataOptions(lags=4), edgeelm.Settings(effort="fast"))
    data = (tmp_path / "level.csv").read_bytes()
    assert_same(served(model, [data[:300], data[300:]]), predicted(model, tmp_path / "level.csv"))


def test_an_early_line_without_its_time_is_a_gap_as_in_predict(tmp_path):
    case, text = trained("detector"), "time_s,x,y\n" + printed(shaking(150), "{t}e-6,{x:.0f},{y:.0f}\n")
    (tmp_path / "log.csv").write_text(text.replace("\n5000e-6,", "\n,"))
    lines = [json.loads(line) for line in light("run", case.elm, tmp_path / "log.csv").stdout.splitlines()]
    assert_same(lines, predicted(case.model, tmp_path / "log.csv"))


def test_input_that_is_too_short_for_a_decision_is_warned_of():
    with pytest.warns(edgeelm.EdgeElmWarning, match="no decision"):
        assert not served(trained("detector").model, [bare(shaking(WINDOW - 1)).encode()])


@pytest.mark.parametrize("clock", ["{:d}", "2025-03-01 10:{0:02d}:00"])
def test_every_command_passes_over_the_clock_of_a_blank_detectors_rows(tmp_path, clock):
    rows = np.random.default_rng(0).normal([50, 20, 7], 1, (700, 3)).round(3)
    lines = [f"{clock.format(i % 60)},{flow},{head},{amps}\n" for i, (flow, head, amps) in enumerate(rows)]
    timed, later, plain = (tmp_path / name for name in ("timed.csv", "later.csv", "plain.csv"))
    timed.write_text("time,flow,head,amps\n" + "".join(lines))
    later.write_text("time,flow,head,amps\n" + "".join(lines[:50]))
    np.savetxt(plain, rows, "%.3f", ",")
    model = edgeelm.update(edgeelm.blank(3), timed)
    assert np.array_equal(model.outputs(rows), edgeelm.update(edgeelm.blank(3), plain).outputs(rows))
    answers = predicted(model, later)
    assert [float(row["score"]) for row in answers] == pytest.approx(model.outputs(rows[:50])[:, 0])
    assert_same(served(model, [later.read_bytes()]), answers)
    assert edgeelm.evaluate(model, later)["rows"] == 50
