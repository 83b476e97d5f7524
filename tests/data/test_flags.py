"""Flags overrule how a file is read, a model remembers them, and a later command can give others."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeelm.data import DataOptions, read_series, with_reading
from edgeelm.errors import EdgeElmError, UsageError
from tests.data.support import joined, model_for, names, read, typed_labels

X = np.random.default_rng(0).normal(size=(64, 2)).round(3)
FRAME = pd.DataFrame({"ток": X[:, 0], "шум": X[:, 1]})
TITLES = "1~2\n3~4\n"  # which nothing tells from samples
FLAGS = {"sep": "~", "decimal": ",", "skip_rows": 2, "encoding": "cp1251"}
KINDS = {"table": {"task": "anomaly"}, "recording": {"task": "anomaly", "window": 16}, "series": {"lags": 4}}


@pytest.fixture
def odd(write):
    return write(TITLES + FRAME.to_csv(sep="~", decimal=",", index=False), "odd.csv", "cp1251")


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_reads_later_files_with_its_flags_unless_it_is_given_others(write, odd, kind):
    clean = write(FRAME.to_csv(index=False))
    data, expected = read(odd, **KINDS[kind], **FLAGS), read(clean, **KINDS[kind])
    assert (names(data), data.x.tolist()) == (names(expected), expected.x.tolist())
    model, rows = model_for(data), joined(clean, model_for(expected))[0].tolist()
    assert joined(odd, model)[0].tolist() == rows
    assert joined(clean, with_reading(model, **dict.fromkeys(FLAGS, "auto")))[0].tolist() == rows
    assert joined(odd, with_reading(model_for(expected), **FLAGS))[0].tolist() == rows


@pytest.mark.parametrize("kind", KINDS)
def test_remembered_rows_to_skip_do_not_eat_the_data_of_a_clean_file(write, kind):
    model = model_for(read(write("a\nb\n" + FRAME.to_csv(index=False)), **KINDS[kind], skip_rows=2))
    with pytest.raises(EdgeElmError, match="no header below the 2 lines that --skip-rows"):
        joined(write(FRAME.to_csv(index=False)), model)


def test_the_pieces_of_a_large_table_are_read_with_its_flags(write, small_blocks):
    rows = np.tile(X, (10, 1))
    path = write(TITLES + pd.DataFrame(rows, columns=["a", "b"]).to_csv(sep="~", decimal=",", index=False))
    pieces = read(path, task="anomaly", **FLAGS).pieces
    assert np.vstack([x for piece in pieces for x, _ in piece()]).tolist() == rows.tolist()


def test_rows_are_skipped_in_a_workbook(tmp_path):
    pd.DataFrame([[1, 2], [3, 4], *X]).to_excel(tmp_path / "a.xlsx", index=False, header=False)
    assert read(tmp_path / "a.xlsx", task="anomaly", skip_rows=2).x.tolist() == X.tolist()


@given(st.sampled_from(["tab", "space", ";", ":", "~", "|"]), st.sampled_from(".,"), st.integers(0, 3))
def test_a_file_gives_the_numbers_that_its_flags_describe(write, sep, decimal, skip_rows):
    text = FRAME.to_csv(sep={"tab": "\t", "space": " "}.get(sep, sep), decimal=decimal, index=False)
    data = read(write("7 8;9\n" * skip_rows + text), task="anomaly", sep=sep, decimal=decimal, skip_rows=skip_rows)
    assert data.x.tolist() == X.tolist()


@pytest.mark.parametrize(
    "flag", [{"sep": "::"}, {"decimal": ";"}, {"skip_rows": -1}, {"encoding": "zlib"}, {"time_unit": "ticks"}]
)
def test_a_flag_with_no_meaning_is_refused(flag):
    with pytest.raises(UsageError, match=f"--{next(iter(flag)).replace('_', '-')} must be"):
        DataOptions(**flag)


@pytest.mark.parametrize(("flag", "cause"), [({"encoding": "utf-8"}, "--encoding"), ({"skip_rows": 99}, "--skip-rows")])
def test_a_flag_that_does_not_fit_the_file_is_named(odd, flag, cause):
    with pytest.raises(EdgeElmError, match=f"odd.csv.*{cause}"):
        read(odd, **FLAGS | flag)


def test_auto_is_no_unit_for_the_clock_of_a_series(write):
    path = write("time,level\n" + "".join(f"{5 * i},{level}\n" for i, level in enumerate(X[:, 0])))
    assert read(path, lags=2, time_unit="auto").inputs.file_rate == read(path, lags=2).inputs.file_rate == 0.2


@pytest.mark.parametrize("zone", ["UTC+02:00", "GMT+2", "UTC+0200", "GMT+0200 (CEST)", "+02:00"])
def test_an_offset_from_utc_is_ahead_of_it(write, zone):
    path = write("time,level\n" + "".join(f"2025-03-{day:02} 11:00 {zone},{X[day, 0]}\n" for day in range(1, 30)))
    clock = read_series(path, model_for(read(path, lags=2))).clock
    assert clock.texts(clock.times[:1]) == ["2025-03-01 09:00:00Z"]


def test_a_label_with_an_annotation_before_numbered_values(write, notes):
    data = read(write("".join(f"{i % 2 + 1};{10.5 * i} 1:{a} 2:{b} \n" for i, (a, b) in enumerate(X))))
    assert (data.x.tolist(), typed_labels(data)) == (X.tolist(), ["1", "2"] * 32)
    assert "What follows the ; is left out" in notes.text
