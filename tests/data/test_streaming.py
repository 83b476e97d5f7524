"""Large input is sampled and streamed; input past a limit is refused."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

from edgeelm.data import limits
from edgeelm.errors import EdgeElmError
from tests.data.support import joined, model_for, read

N = 4000


@pytest.fixture
def log():
    """Sorted by time and class, with a new class, category, gap and extreme in the last rows."""
    frame = pd.DataFrame({"a": np.arange(N) * 2.0, "site": "01", "fault": np.repeat(["ok", "worn"], N // 2)})
    frame.loc[N - 500 :, "site"] = "spare"
    frame.loc[N - 3 :, "fault"] = "broken"
    frame.loc[N - 2, "a"] = np.nan
    return frame


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_sample_stands_for_the_whole_input(tmp_path, log, suffix, request, notes):
    path = tmp_path / f"log.{suffix}"
    getattr(log, f"to_{suffix}")(path, index=False)
    whole = read(path)
    assert whole.blocks is None and whole.weight is None
    request.getfixturevalue("small_blocks")
    data = read(path)
    assert (data.inputs.columns[1].categories, data.labels) == (("01", "spare"), ("broken", "ok", "worn"))
    assert (data.n_rows, data.has_gaps.tolist(), data.high[0]) == (N, [True, False], 2 * N - 2)
    assert len(data.x) <= 400 and (data.y == 0).sum() == 3
    np.testing.assert_allclose(np.bincount(data.y[:, 0].astype(int), data.weight), [3, N / 2, N / 2 - 3])
    assert np.nansum(data.x[:, 0] * data.weight) == pytest.approx(log["a"].sum(), rel=0.005)
    np.testing.assert_array_equal(data.x, read(path).x)
    for part, expected in zip(zip(*data.blocks(), strict=True), (whole.x, whole.y), strict=True):
        assert len(part) > 5
        np.testing.assert_array_equal(np.concatenate(part), expected)
    assert any(0 < done < total for _, done, total in notes.steps) and notes.steps[-1][1] == notes.steps[-1][2]


def test_a_late_fraction_makes_it_regression(write, small_blocks):
    data = read(write("a,y\n" + "5,1\n7,2\n" * 2000 + "6,1.5\n"))
    assert data.task == "regress" and list(data.blocks())[-1][1][-1] == 1.5


def test_rows_keep_their_numbers_across_blocks(write, small_blocks):
    with pytest.raises(EdgeElmError, match='row 4502, column "a": "oops"'):
        read(write("a,b,y\n" + '5,"two\nlines",1\n7,x,2\n' * 1500 + "oops,x,1\n"))


def test_overlapping_windows_stream(tmp_path, small_blocks):
    signal = np.random.default_rng(0).normal(size=3000)
    np.save(tmp_path / "a.npy", signal)
    data = read(tmp_path, window=16, hop=2, task="anomaly")
    expected = np.lib.stride_tricks.sliding_window_view(signal, 16)[::2]
    assert len(data.x) == 400
    np.testing.assert_array_equal(data.x, expected[data.starts // 2])
    np.testing.assert_array_equal(np.concatenate([x for x, _ in data.blocks()]), expected)
    np.testing.assert_array_equal(joined(tmp_path, model_for(data))[0], expected)


def test_memory_does_not_grow_with_the_rows(write, small_blocks, monkeypatch):
    monkeypatch.setattr(limits, "BLOCK_CHARACTERS", 50_000)
    monkeypatch.setattr(limits, "ENCODING_BYTES", 50_000)
    monkeypatch.setattr(limits, "CACHE_MEMORY_BYTES", 50_000)
    peaks = []
    for n_rows in (20_000, 20_000, 200_000):
        path = write("a,b,y\n" + "".join(f"{i}.5,{i % 7},{i % 3}\n" for i in range(n_rows)))
        tracemalloc.start()
        assert read(path).n_rows == n_rows
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]


@pytest.mark.parametrize(
    ("limit", "value", "suffix", "message"),
    [
        ("MAX_COLUMNS", 2, "csv", "3 columns, and the limit is 2"),
        ("MAX_CATEGORIES", 1, "csv", "more than 1 categories"),
        ("MAX_CLASSES", 1, "csv", "more than 1 classes"),
        ("MAX_WORKBOOK_BYTES", 1000, "xlsx", "bytes when unpacked, and the limit is 1,000"),
        ("MAX_WORKBOOK_CELLS", 1000, "xlsx", "cells in a sheet, and the limit is 1,000"),
        ("MAX_ARRAY_BYTES", 1000, "npz", "bytes when unpacked"),
    ],
)
def test_limits(tmp_path, log, monkeypatch, limit, value, suffix, message):
    path, log = tmp_path / f"log.{suffix}", log[-600:]
    if suffix == "npz":
        np.savez_compressed(path, X=np.zeros((600, 2)))
    else:
        (log.to_csv if suffix == "csv" else log.to_excel)(path, index=False)
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(EdgeElmError, match=message):
        read(path)


def test_an_endless_line_is_refused(write):
    with pytest.raises(EdgeElmError, match="longer than the limit of 2,000,000"):
        read(write("1," * 1_100_000))


@pytest.mark.parametrize(
    ("row", "what"), [("{i}.5,c{kind},{odd}\n", "categories"), ("{i}.5,{odd},c{kind}\n", "classes")]
)
def test_too_many_texts_are_refused_before_the_end_is_read(write, small_blocks, row, what):
    rows = "".join(row.format(i=i, kind=i // 3, odd=i % 2) for i in range(6000))
    with pytest.raises(EdgeElmError, match=f"more than 1,000 {what}"):
        read(write("a,b,y\n" + rows + "a row,that,is,never,reached\n"))


def test_a_word_late_in_a_measured_target_is_named(write, small_blocks):
    with pytest.raises(EdgeElmError, match='row 2002, column "y": "oops"'):
        read(write("a,y\n" + "".join(f"{i % 7},{i}.5\n" for i in range(2000)) + "1,oops\n"))
