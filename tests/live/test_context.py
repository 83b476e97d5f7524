"""Slow readings beside the samples, and the cause that they let a model name."""

import json

import numpy as np
import pytest

from edgeelm import EdgeElmError, EdgeElmWarning, Stream, with_reading
from edgeelm.export import to_onnx
from tests import machines
from tests.light import light
from tests.live.support import assert_same, events, predicted, served

pytestmark = pytest.mark.filterwarnings("ignore::edgeelm.EdgeElmWarning")
FAULTS = ("", "outer", "inner")


def log(style):
    """A bearing at three speeds. Its context fills its columns, is sparse in them, or has lines of its own."""
    rng, lines = np.random.default_rng(0), ["x1,rpm,load"]
    for fault, rpm in zip(FAULTS, (1500, 1800, 2100), strict=True):
        for i, sample in enumerate(machines.vibration(fault, rpm, rng)):
            context, is_read = f"{rpm},{40 + i // 500}", i % 500 == 7
            if style == "own lines" and is_read:
                lines.append(f",{context}")
            lines.append(f"{sample:.0f}," + (context if style == "filled" or (style == "sparse" and is_read) else ","))
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize("style", ["filled", "sparse", "own lines"])
@pytest.mark.parametrize("kind", ["detector", "onnx", "blank"])
def test_context_in_the_lines_gives_the_answers_of_predict(tmp_path, kind, style):
    model, data = machines.model("blank" if kind == "blank" else "detector"), log(style).encode()
    (tmp_path / "log.csv").write_bytes(data)
    if kind == "onnx":
        to_onnx(model, path=tmp_path / "model.onnx")
    chunks = [data[start : start + 1777] for start in range(0, len(data), 1777)]
    lines = served(tmp_path / "model.onnx" if kind == "onnx" else model, chunks, learn=kind == "blank")
    assert_same(lines, predicted(model, tmp_path / "log.csv"), kind == "onnx")
    assert not events(lines)
    assert [line["cause"] for line in lines if line["start"] % machines.WINDOW == 0] == [None, "outer", "inner"]


def test_a_reading_holds_until_the_next_and_none_is_made_up(tmp_path):
    model, samples = machines.model("detector"), machines.vibration("outer", 1800, np.random.default_rng(0))
    with pytest.raises(EdgeElmError, match="rpm, load"):
        Stream(model).push(samples)
    assert Stream(model).push(samples, [1800, np.nan]) == []
    stream = Stream(with_reading(model, rpm=1800))
    stream.push(samples[:100], [np.nan, 40])
    stream.save(tmp_path / "state")
    assert Stream(model).restore(tmp_path / "state").push(samples[100:]) == Stream(model).push(samples, [1800, 40])


def test_a_blank_detector_names_causes_on_the_light_install(tmp_path):
    machines.model("blank").save(tmp_path / "blank.elm")
    text = "".join(f"a:{x:.0f} load:40\n" for x in machines.vibration("outer", 1800, np.random.default_rng(0)))
    done = light("run", tmp_path / "blank.elm", "--rpm", 1800, input=text)
    assert json.loads(done.stdout)["cause"] == "outer" and "--learn" in done.stderr


def test_the_first_windows_wait_for_a_late_reading_as_in_predict(tmp_path):
    model, n = machines.model("detector"), 6 * machines.WINDOW
    samples = machines.vibration("outer", 1800, np.random.default_rng(0), n)
    lines = ["x1,rpm,load\n", *(f"{x:.0f},1800,{'40' * (i == n - 9)}\n" for i, x in enumerate(samples))]
    (tmp_path / "log.csv").write_text("".join(lines))
    chunks = ["".join(lines[start : start + 700]).encode() for start in range(0, len(lines), 700)]
    assert_same(served(model, chunks), predicted(model, tmp_path / "log.csv"))


def test_a_reading_that_never_comes_is_a_sensor_fault():
    (line,) = served(machines.model("detector"), [b"x1,rpm,load\n" + b"1,1800,\n2,1800,\n" * 5 * machines.WINDOW])
    assert (line["event"], line["status"]) == ("no context", "sensor fault") and "load" in line["message"]


@pytest.mark.parametrize("between", [" ", "\n"])
def test_a_named_reading_may_be_in_few_lines(tmp_path, between):
    model, samples = machines.model("blank"), machines.vibration("outer", 1800, np.random.default_rng(0))
    lines = [f"a:{x:.0f} rpm:1800{f'{between}load:40' * (i % 900 == 800)}\n" for i, x in enumerate(samples)]
    (tmp_path / "log.txt").write_text("".join(lines))
    found = served(model, ["".join(lines[:300]).encode(), "".join(lines[300:]).encode()])
    assert_same(found, predicted(model, tmp_path / "log.txt"))
    assert [line["cause"] for line in found] == ["outer"]


@pytest.mark.parametrize("kind", ["detector", "blank"])
@pytest.mark.parametrize("rpm", [0, 30, 30_000])
def test_a_speed_that_cannot_be_followed_is_warned_of(kind, rpm):
    with pytest.warns(EdgeElmWarning, match="speed outside"):
        Stream(machines.model(kind)).push(machines.vibration("outer", 1800, np.random.default_rng(0)), [rpm, 40])


def test_no_speed_is_taken_from_the_name_of_a_port():
    with pytest.raises(EdgeElmError, match="--rpm N"):
        served(with_reading(machines.model("detector"), rpm_from=r"(\d+)"), [], is_port=True)


def test_learning_from_counts_warns_of_samples_in_other_units():
    stream = Stream(machines.model("blank"), learn=True)
    with pytest.warns(EdgeElmWarning, match="--counts-per-unit"):
        stream.push(machines.vibration("", 1800, np.random.default_rng(0)) / 1000, [1800, 40])
