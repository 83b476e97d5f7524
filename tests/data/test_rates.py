"""A rate is stated or measured in a known unit, and a column is the label only if every file shows it to be one."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from edgeelm.errors import EdgeElmError
from tests.data.support import joined, model_for, names, read, typed_labels
from tests.data.test_logs import N, X, log, watched

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("titles", "rate"),
    [
        ("// Update Rate: 100.0Hz", 100),
        ("---- Exported by Wristlogger v1.0 date format M/d/yyyy at 90 Hz  Filter Normal ----,,", 90),
        ('# {"a": {"remark": "' + "long " * 99 + '", "sampling rate": 1000, "label": ["x"]}}', 1000),
        ("Measurement Frequency,85.7 Hz", 85.7),
        ("Samples per second: 512", 512),
        ("Sample Rate: 1,000 Hz", 1000),
        ("Sampled @ 2 kHz", 2000),
        ("Recorded with a low-pass filter at 40 Hz", None),
        ("Pump at 50 Hz", None),
        ("Rate: 25", None),
        ("Interval: 10", None),
        ("Accel sample rate: 100 Hz\nGyro sample rate: 200 Hz", None),
    ],
)
def test_a_rate_is_read_from_titles_only_where_they_state_it(write, notes, titles, rate):
    data = watched(write(log("{a},{b},{c}", head=f"{titles}\nx,y,z\n")))
    assert (data.inputs.sample_rate, data.x.reshape(-1, 3).tolist()) == (rate, X.tolist())
    assert ("No sample rate" in notes.text) == (rate is None)


@pytest.mark.parametrize(
    ("name", "times", "unit", "rate"),
    [
        ("timestamp", 16 * np.arange(N), "ms", 62.5),
        ("time", np.arange(N) / 4, "ms", 4000),
        ("tick", 60_000 + 39 * np.arange(N), "us", 25_641),
        ("Packet number", 2 * np.arange(N), "ms", 500),
        ("timestamp", 1_500_000_000_000 + 2_000_000 * np.arange(N), "ns", 500),
        ("t", 1_500_000_000 + 10 * np.arange(N), "ms", 100),
    ],
)
def test_no_rate_comes_from_a_clock_of_unknown_unit(write, notes, name, times, unit, rate):
    path = write(pd.DataFrame({name: times, "x": X[:, 0]}).to_csv(index=False))
    data = watched(path)
    assert (names(data), data.inputs.sample_rate, "No sample rate" in notes.text) == (["x"], None, True)
    for options in ({"time_unit": unit}, {"sample_rate": rate}):
        model = model_for(watched(path, **options))
        assert (model.inputs.sample_rate, len(joined(path, model)[0])) == (rate, 6)


@pytest.mark.parametrize("options", [{}, {"sample_rate": 2048}])
def test_a_clock_of_unknown_unit_still_shows_another_rate(write, options):
    fast, slow = (write(log("{ms},{a}", rate, "timestamp,x\n"), f"{rate}.csv") for rate in (250, 50))
    with pytest.raises(EdgeElmError, match="a step of 20 on its clock"):
        joined(slow, model_for(watched(fast, **options)))
    with pytest.raises(EdgeElmError, match="differ in sample rate"):
        watched([fast, slow], **options)


def test_a_unit_in_the_header_goes_before_the_flag(write):
    assert watched(write(log("{ms},{a}", head="time_ms,x\n")), time_unit="us").inputs.sample_rate == 100


@pytest.mark.parametrize("start", [1_700_000_000_000, 52_000])
def test_an_unnamed_clock_with_repeated_stamps_is_no_channel(write, start):
    stamps = start + 8 * (np.arange(N) // 2) + np.arange(N) % 2 * RNG.integers(0, 2, N)
    rows = "".join(f"{i}, {a}, {b}, {stamps[i]}\n" for i, (a, b, _) in enumerate(X))
    data = watched(path := write("%Sample Rate = 250.0 Hz\n" + rows))
    assert (names(data), data.inputs.sample_rate) == (["x2", "x3"], 250)
    stored = model_for(watched(path, keep=("4",)))  # the second reader took it for a channel, and guessed rates
    stored = replace(stored, training={**stored.training, "reader": 2})
    assert joined(path, stored)[0].reshape(-1, 3)[:, 2].tolist() == stamps.tolist()


LAST_COLUMNS = {  # in the files calm.csv and shaking.csv
    "a status that flickers": [RNG.choice(["0x048", "0x028"], N) for _ in "ab"],
    "a constant": ["0x03", "0x03"],
    "an axis that is still in one file": [np.repeat([1002, 1003], N // 2), RNG.integers(900, 1100, N)],
    "an axis that is still in the other": [RNG.integers(900, 1100, N), np.repeat([1002, 1003], N // 2)],
}


@pytest.mark.parametrize("case", LAST_COLUMNS)
def test_the_names_of_files_win_over_a_column_that_is_no_label(tmp_path, write, case):
    for name, last in zip(["calm", "shaking"], LAST_COLUMNS[case], strict=True):
        write(pd.DataFrame({"x": X[:, 0], "y": X[:, 1], "z": last}).to_csv(index=False), f"{name}.csv")
    assert typed_labels(read(tmp_path, window=N)) == ["calm", "shaking"]


@pytest.mark.parametrize("doing", [["sit", "walk"], [1, 2]])
def test_a_column_that_holds_labels_in_every_file_wins_over_their_names(tmp_path, write, doing):
    for name in ("ann", "bob"):
        write(pd.DataFrame({"x": X[:, 0], "doing": np.repeat(doing, N // 2)}).to_csv(index=False), f"{name}.csv")
    assert read(tmp_path, window=16).labels == tuple(map(str, doing))
    with pytest.raises(EdgeElmError, match='column "doing"'):
        read(tmp_path, window=N)


@pytest.mark.parametrize("titles", ["    -1\n    58\nDemo\nNONE\n", "Channel 1\n"])
def test_one_signal_in_rows_of_six_is_not_six_channels(write, titles):
    wave = np.sin(np.arange(6 * N) / 3) + RNG.normal(0, 0.1, 6 * N)
    rows = "".join("".join(f"{value:13.5E}" for value in row) + "\n" for row in wave.reshape(N, 6))
    with pytest.raises(EdgeElmError, match=r"Universal File Format|samples in a row"):
        watched(write(titles + rows))
