"""Files as people ordinarily save them. `.ci/run` runs this with the lowest version of each library too."""

import numpy as np
import pandas as pd
import pytest

from edgeelm import DataOptions, Settings, train

QUICK = Settings(n_hidden=8, activation="relu", C=1.0, effort="fast")


def table(column="temperature", fault="worn", n_rows=200):
    rng = np.random.default_rng(0)
    faulty = rng.random(n_rows) < 0.5
    readings = rng.normal(size=(n_rows, 2)).round(3) + 8 * faulty[:, None]
    return pd.DataFrame({column: readings[:, 0], "speed": readings[:, 1], "label": np.where(faulty, fault, "ok")})


def assert_learns(path, rows):
    model = train([path], settings=QUICK)
    assert model.inputs.names() == list(rows.columns[:2])
    assert model.predict(rows.iloc[:, :2].to_numpy()).tolist() == rows["label"].tolist()


@pytest.mark.parametrize(
    ("encoding", "column", "fault"),
    [("cp1252", "Temperatur °C", "Außenring"), ("gbk", "轴承温度", "内圈磨损"), ("utf-16", "温度", "磨损")],
)
def test_text_that_is_not_utf_8(tmp_path, encoding, column, fault):
    rows = table(column, fault, n_rows=2000)
    rows.to_csv(tmp_path / "log.csv", index=False, encoding=encoding)
    assert_learns(tmp_path / "log.csv", rows)


def test_a_workbook_with_an_empty_sheet_and_a_table_away_from_the_corner(tmp_path):
    with pd.ExcelWriter(tmp_path / "log.xlsx") as book:
        pd.DataFrame().to_excel(book, sheet_name="Empty")
        table().to_excel(book, sheet_name="Readings", index=False, startrow=2, startcol=1)
    assert_learns(tmp_path / "log.xlsx", table())


@pytest.mark.parametrize("is_compound", [False, True])
def test_a_compressed_hdf5_recording(tmp_path, is_compound):
    h5py = pytest.importorskip("h5py")
    samples = np.random.default_rng(0).normal(size=(6400, 2)).astype(np.float32)
    with h5py.File(tmp_path / "healthy.h5", "w") as file:
        stored = samples.view([("x", "f4"), ("y", "f4")])[:, 0] if is_compound else samples
        file.create_dataset("vibration", data=stored, compression="gzip").attrs["sample_rate"] = 1000.0
    model = train([tmp_path / "healthy.h5"], DataOptions(task="anomaly", window=32), QUICK)
    assert (len(model.inputs.columns), model.inputs.sample_rate) == (2, 1000)
