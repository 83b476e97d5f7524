"""One answer for each row of a table, and a word wherever a row has none."""

import numpy as np
import pandas as pd
import pytest

from edgeelm import ELMRegressor
from edgeelm.data import read_blocks
from tests.data.support import joined

GAP = np.nan


def trained(names, gaps=True):
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(40, len(names))), columns=list(names))
    y = x.sum(axis=1)
    return ELMRegressor(4, "relu", 1.0, effort="fast").fit(x.mask(np.eye(*x.shape) * gaps > 0), y).to_model()


@pytest.mark.parametrize(
    ("names", "text", "rows"),
    [
        ("ab", "a,b\n1,2\n,\n3,4\n", [[1, 2], [GAP, GAP], [3, 4]]),
        ("ab", "a;b\n;\n1;2\n\n3;4\n;\n;\n\n", [[GAP, GAP], [1, 2], [3, 4]]),
        ("ab", ",\n1.5,2\n3.5,4\n", [[GAP, GAP], [1.5, 2], [3.5, 4]]),
        ("a", 'a\n1.5\n""\n2.5\n', [[1.5], [GAP], [2.5]]),
        ("a", "a\n1.5\n\n\n2.5\n\n", [[1.5], [GAP], [GAP], [2.5]]),
    ],
)
def test_an_empty_row_among_the_data_is_answered(write, notes, names, text, rows):
    np.testing.assert_array_equal(joined(write(text), trained(names))[0], rows)
    assert "answered with every input filled in" in notes.text


@pytest.mark.parametrize("names", ["a", "ab"])
@pytest.mark.parametrize("suffix", [".csv", ".txt", ".xlsx", ".parquet"])
def test_rows_keep_their_places_across_blocks(tmp_path, small_blocks, names, suffix):
    x = np.tile(np.arange(4000)[:, None] + 0.5, len(names))
    x[np.random.default_rng(0).random(4000) < np.linspace(-0.01, 0.02, 4000)] = GAP
    x[1200:3600], x[-1] = GAP, 7
    frame, path = pd.DataFrame(x, columns=list(names)), tmp_path / f"new{suffix}"
    if suffix == ".txt":
        path.write_text(frame.to_csv(index=False).replace('""', ""))
    else:
        getattr(frame, {".csv": "to_csv", ".xlsx": "to_excel", ".parquet": "to_parquet"}[suffix])(path, index=False)
    np.testing.assert_array_equal(joined(path, trained(names))[0], x)


def test_an_empty_row_that_cannot_be_answered_keeps_its_place(write):
    [rows] = read_blocks(write("a,b\n1,2\n,\n,\n3,4\n,\n"), trained("ab", gaps=False), targets=False)
    assert (rows.x.tolist(), rows.empty_rows) == ([[1, 2], [3, 4]], [1, 1])


@pytest.mark.parametrize("line", ["", "# restarted", "a,b"])
def test_a_line_that_is_no_row_is_named(write, notes, line):
    assert joined(write(f"a,b\n1,2\n{line}\n" + "3,4\n" * 5), trained("ab"))[0].tolist() == [[1, 2]] + [[3, 4]] * 5
    assert "1 line (row 3) skipped" in notes.text


@pytest.mark.parametrize("gaps", [False, True])
def test_empty_rows_at_the_end_are_stray(write, notes, gaps):
    assert joined(write("a,b\n1,2\n3,4\n,\n,\n\n"), trained("ab", gaps))[0].tolist() == [[1, 2], [3, 4]]
    assert ("2 empty rows (from row 4) skipped at the end" in notes.text) == gaps
