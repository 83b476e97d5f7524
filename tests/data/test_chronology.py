"""Which files form one history, and when their rows were taken."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeelm.data import read_blocks
from edgeelm.data.chronology import Chronology, times_in_names
from edgeelm.errors import EdgeElmWarning
from tests.data.support import model_for, read

START = datetime(2024, 1, 30, 21, 50, 7, tzinfo=UTC)
SPELLINGS = [
    "%Y.%m.%d.%H.%M.%S",
    "%Y.%m.%d.%H.%M.%S.npy",
    "pump_%Y-%m-%dT%H-%M-%SZ.wav",
    "%Y-%m-%d %H:%M:%S.csv",
    "%Y%m%d_%H%M%S_ch1.wav",
    "%Y%m%d%H%M%S.csv",
    "vibration-%Y%m%dT%H%M%SZ.mat",
    "%Y_%m_%d_%Hh%Mm%Ss.csv",
    "%d.%m.%Y %H.%M.%S.csv",
    "log %m-%d-%Y %I-%M-%S %p.txt",
    "%d%m%Y_%H%M%S.csv",
    "%d%b%Y_%H%M%S.csv",
    "%b %d %Y %H%M%S.csv",
    "REC%y%m%d-%H%M%S.WAV",
    "%Y/%m/%d/%H-%M-%S.csv",
    "%Y-%m-%d_%H-%M-%S/Accelerometer.csv",
    "{unix}.bin",
    "node7_{unix}000.csv",
    "{number:04}_%Y%m%d-%H%M%S.csv",
]


@pytest.mark.parametrize("spelling", SPELLINGS)
@given(order=st.permutations(range(12)))
def test_files_named_by_their_time_are_one_history_in_order(spelling, order):
    times = [START + timedelta(hours=7 * i) for i in range(12)]
    files = [Path("x", t.strftime(spelling.format(unix=int(t.timestamp()), number=i))) for i, t in enumerate(times)]
    chronology = Chronology([files[i] for i in order])
    assert chronology.histories == [files]
    assert [chronology.named[file].seconds for file in files] == [time.timestamp() for time in times]


def test_numbers_that_are_no_times_are_not_taken_for_them():
    names = ["load50.npy", "3_jackson_12.wav", "00000017.wav", "1797rpm_007_12.mat", "acc_00123.csv"]
    assert not times_in_names([Path("2024-03-01", name) for name in names])


def hourly(pattern, hours, minute=0):
    return [Path(pattern.format(f"2024-03-01_{hour:02}-{minute:02}")) for hour in hours]


@pytest.mark.parametrize("pattern", ["{name}/{{}}.wav", "{name}_{{}}.wav"])
@pytest.mark.parametrize("minute", [0, 5])
def test_machines_that_were_recorded_side_by_side_stay_apart(pattern, minute):
    first, second = (
        hourly(pattern.format(name="pump1"), range(6)),
        hourly(pattern.format(name="pump2"), range(6), minute),
    )
    assert Chronology(first + second).histories == [first, second]


def test_folders_that_follow_each_other_are_one_history():
    before, worn, after = hourly("ok/{}.wav", range(6)), hourly("worn/{}.wav", range(6, 12)), hourly("ok/{}.wav", [12])
    assert Chronology(worn + before + after).histories == [before + worn + after]


@pytest.fixture
def log(write):
    def save(name, start, seconds=None):
        times = pd.Timestamp(start) + pd.to_timedelta(np.arange(40) if seconds is None else seconds, "s")
        values = np.random.default_rng(0).normal(size=(len(times), 2))
        return write(pd.DataFrame({"time": times, "a": values[:, 0], "b": values[:, 1]}).to_csv(index=False), name)

    return save


def test_machines_that_take_turns_in_one_log_each_have_their_own_rate(write):
    minutes, pumps = np.divmod(np.arange(160), 4)
    times = pd.Timestamp("2024-03-01") + pd.to_timedelta(60 * minutes + 7 * pumps, "s")
    values = np.random.default_rng(0).normal(size=(160, 2))
    frame = pd.DataFrame({"time": times, "pump_id": pumps, "a": values[:, 0], "b": values[:, 1]})
    file = write(frame.to_csv(index=False), "fleet.csv")
    data = read(file, task="anomaly")
    assert data.inputs.rows_per_hour == pytest.approx(60, rel=0.01)
    begins, seconds, _ = in_service([file], data)
    assert begins == [0, 1, 2, 3] and seconds.sum() == pytest.approx(160 * 60)


def in_service(files, data):
    blocks = list(read_blocks(files, model_for(data), targets=False, across_labels=True))
    begins, seconds = (np.concatenate([getattr(rows, name) for rows in blocks]) for name in ("begins", "seconds"))
    return np.flatnonzero(begins).tolist(), seconds, [time for rows in blocks for time in rows.where["time"]]


@pytest.mark.parametrize("window", [None, 8])
def test_files_whose_clocks_follow_on_are_joined_and_others_are_not(log, window):
    files = [log("b.csv", "2024-03-01 10:00:40"), log("a.csv", "2024-03-01 10:00"), log("c.csv", "2024-03-01 10:30")]
    data, per_file = read(files, task="anomaly", window=window), 40 // (window or 1)
    begins, seconds, times = in_service(files, data)
    assert begins == [0, 2 * per_file]
    assert times[::per_file] == ["2024-03-01 10:00:00", "2024-03-01 10:00:40", "2024-03-01 10:30:00"]
    assert seconds.sum() == pytest.approx(120)


def test_snapshots_on_a_schedule_are_one_history_in_calendar_time(log):
    files = [log(f"snapshot{i}.csv", f"2024-03-01 {6 * i:02}:00") for i in range(4)]
    data = read(files, task="anomaly", window=8)
    begins, seconds, _ = in_service(files, data)
    assert begins == [0] and seconds.sum() == pytest.approx(18 * 3600 + 40)
    assert data.inputs.rows_per_hour == pytest.approx(5 / 6)


def test_a_long_outage_starts_afresh_and_is_no_running_time(log):
    file = log("log.csv", "2024-03-01", np.r_[0:100, 300:400, 90_000:90_100])
    begins, seconds, _ = in_service([file], read(file, task="anomaly"))
    assert begins == [0, 200] and seconds.sum() == pytest.approx(500)


def test_bursts_on_a_schedule_in_one_file_keep_their_evidence(log):
    file = log("log.csv", "2024-03-01", (6 * 3600 * np.arange(6)[:, None] + np.arange(80)).ravel())
    begins, seconds, _ = in_service([file], read(file, task="anomaly", window=8))
    assert begins == [0, 10] and seconds[10:].sum() == pytest.approx(24 * 3600 + 80)  # one wait shows no schedule


def test_rows_that_go_back_in_time_are_judged_alone(log):
    data = read(log("log.csv", "2024-03-01"), task="anomaly")
    with pytest.warns(EdgeElmWarning, match="not in order of time"):
        assert in_service([log("newest_first.csv", "2024-03-01", np.arange(40)[::-1])], data)[0] == list(range(40))


def test_a_column_named_by_punctuation_does_not_split_the_rows_into_machines(write):
    values = np.random.default_rng(0).normal(size=(40, 2))
    file = write(pd.DataFrame(values, columns=["a", "_"]).to_csv(index=False))
    (rows,) = read_blocks(file, model_for(read(file, task="anomaly")), targets=False, across_labels=True)
    assert np.flatnonzero(rows.begins).tolist() == [0] and not rows.machines.any()


def test_rows_with_no_clock_count_on_from_the_time_in_each_name(write, small_blocks):
    text = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["a", "b"]).to_csv(index=False)
    files = [write(text, f"pump_2024-03-01_{hour}-00.csv") for hour in (10, 11)]
    begins, _, times = in_service(files, read(files, task="anomaly", sample_rate=1))
    starts = pd.to_datetime(["2024-03-01 10:00", "2024-03-01 11:00"])
    assert begins == [0] and times == [str(start + timedelta(seconds=i)) for start in starts for i in range(200)]
