"""Slow readings beside the samples, and the cause that they let a model name."""

import json

import numpy as np
import pytest

from edgeelm import EdgeElmError, Stream, with_reading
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
