"""Reading slow readings beside a recording, one value a window."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeelm.data import DataOptions, read_training
from edgeelm.data.recordings.context import held_readings
from edgeelm.errors import EdgeElmError

LENGTH, WINDOW, EVERY = 1280, 64, 20
SHAKING = np.rint(100 * np.random.default_rng(0).normal(size=LENGTH))
WARMING = 20.0 + np.arange(LENGTH // EVERY)
LATEST = WARMING[(np.arange(WINDOW, LENGTH + 1, WINDOW) - 1) // EVERY]


def read(path, **flags):
    return read_training(path, DataOptions(task="anomaly", window=WINDOW, hop=WINDOW, sample_rate=1000, **flags))


def write_log(path, form):
    lines = []
    for n, sample in enumerate(SHAKING):
        reading, is_new = WARMING[n // EVERY], n % EVERY == 0
        lines += [f",{reading}"] * (form == "rows of their own" and is_new)
        lines.append(f"{sample},{reading if form == 'filled' or (form == 'sparse' and is_new) else ''}")
    path.write_text("shaking,heat\n" + "\n".join(lines) + "\n")
    return path


@pytest.mark.parametrize("form", ["filled", "sparse", "rows of their own"])
def test_a_window_gets_the_latest_reading_of_a_column(form, tmp_path):
    dataset = read(write_log(tmp_path / "log.csv", form), context=["heat"])
    assert [column.name for column in dataset.inputs.all_columns] == ["shaking", "heat"]
    assert np.array_equal(dataset.x, np.c_[SHAKING.reshape(-1, WINDOW), LATEST])


@pytest.mark.parametrize("suffix", ["npz", "mat", "h5"])
def test_a_channel_at_another_rate_is_context(suffix, tmp_path):
    path, channels = tmp_path / f"log.{suffix}", {"shaking": SHAKING, "heat": WARMING}
    if suffix == "npz":
        np.savez(path, **channels)
    elif suffix == "mat":
        pytest.importorskip("scipy.io").savemat(path, channels)
    else:
        with pytest.importorskip("h5py").File(path, "w") as file:
            file.update(channels)
    assert np.array_equal(read(path, context=["heat"]).x, np.c_[SHAKING.reshape(-1, WINDOW), LATEST])


def test_the_speed_comes_from_a_constant_a_column_or_the_path(tmp_path):
    path = write_log(tmp_path / "run3_1450rpm.csv", "filled")
    assert set(read(path, rpm=900, drop=["heat"]).x[:, -1]) == {900}
    assert set(read(path, rpm_from=r"(\d+)rpm", drop=["heat"]).x[:, -1]) == {1450}
    assert np.array_equal(read(path, rpm="heat").x[:, -1], LATEST)
    assert read(path, rpm=900, context=["heat"]).x[0, -2:].tolist() == [900, LATEST[0]]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({"context": ["het"]}, "heat"),
        ({"rpm_from": r"(\d+)hertz"}, "finds no speed"),
        ({"rpm_from": "("}, "--rpm-from"),
        ({"rpm": 900, "rpm_from": r"(\d+)"}, "--rpm"),
        ({"rpm": -5}, "positive"),
        ({"orders": "outer=3.5"}, "--rpm"),
        ({"context": ["heat", "shaking"]}, "channel"),
    ],
)
def test_a_mistake_is_named(flags, words, tmp_path):
    with pytest.raises(EdgeElmError, match=words):
        read(write_log(tmp_path / "log.csv", "filled"), **flags)


def test_a_column_with_no_reading_is_refused(tmp_path):
    with pytest.raises(EdgeElmError, match="no reading"):
        read(write_log(tmp_path / "log.csv", "empty"), context=["heat"])


@given(st.lists(st.none() | st.integers(-9, 9), max_size=30))
def test_a_reading_holds_until_the_next(readings):
    wanted = [99]
    for reading in readings:
        wanted.append(wanted[-1] if reading is None else reading)
    assert held_readings(np.array([99.0]), np.array([readings], dtype=float))[0].tolist() == wanted


def test_the_nearest_folder_gives_the_speed(tmp_path):
    (folder := tmp_path / "up_to_3000rpm" / "1450rpm").mkdir(parents=True)
    path = write_log(folder / "log.csv", "filled")
    assert set(read(path, rpm_from=r"(\d+)rpm", drop=["heat"]).x[:, -1]) == {1450}


@pytest.mark.parametrize("form", ['{{"shaking": {}}}|, "Heat": {}}}', "shaking:{}| Heat:{}"])
def test_a_reading_may_be_named_in_few_lines(form, tmp_path):
    sample, reading = form.split("|")
    lines = [sample.format(x) for x in SHAKING]
    lines[::EVERY] = [line.rstrip("}") + reading.format(x) for line, x in zip(lines[::EVERY], WARMING, strict=True)]
    (tmp_path / "log.txt").write_text("\n".join(lines))
    assert np.array_equal(read(tmp_path / "log.txt", context=["heat"]).x, np.c_[SHAKING.reshape(-1, WINDOW), LATEST])
