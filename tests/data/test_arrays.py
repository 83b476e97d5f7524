"""In TDMS, HDF5 and MATLAB files, each channel has its own rate, and nothing is left out without a word."""

import h5py
import nptdms
import numpy as np
import pytest
from scipy.io import savemat

from edgeelm.errors import EdgeElmError, EdgeElmWarning
from tests.data.support import names, read, typed_labels

X = np.random.default_rng(0).normal(size=(96, 3))
TIMES = np.arange(96) / 4000
LABELS = np.repeat(["ok", "worn"], 48)
RECORDS = np.array(list(zip(TIMES, X, strict=True)), dtype=[("t", float), ("acc", float, 3)])


def hdf5(path, **datasets):
    with h5py.File(path, "w") as file:
        for name, (values, attributes) in datasets.items():
            file.create_dataset(name, data=values).attrs.update(attributes)


def tdms(path, **channels):
    with nptdms.TdmsWriter(path) as writer:
        writer.write_segment([nptdms.ChannelObject("g", name, *each) for name, each in channels.items()])


def structs(*records):
    return np.array([tuple(each.values()) for each in records], dtype=[(name, object) for name in records[0]])


TWO_RATES = {
    "a.tdms": lambda path, slow: tdms(
        path, temp=(slow, {"wf_increment": 0.1}), vib=(X[:, 0].copy(), {"wf_increment": 1 / 4000})
    ),
    "a.h5": lambda path, slow: hdf5(path, temp=(slow, {"fs": 10}), vib=(X[:, 0], {"fs": 4000})),
    "structs.mat": lambda path, slow: savemat(
        path, {"temp": {"data": slow, "fs": 10}, "vib": {"data": X[:, 0], "fs": 4000}}
    ),
    "flat.mat": lambda path, slow: savemat(path, {"temp": slow, "fs_temp": 10, "vib": X[:, 0], "fs_vib": 4000}),
    "named.mat": lambda path, slow: savemat(
        path, {"Y": structs({"Name": "temp", "Data": slow, "fs": 10}, {"Name": "vib", "Data": X[:, 0], "fs": 4000})}
    ),
}


@pytest.mark.parametrize("n_slow", [10, 40, 96])
@pytest.mark.parametrize("name", TWO_RATES)
def test_a_slow_channel_does_not_give_its_rate_to_a_fast_one(tmp_path, name, n_slow):
    TWO_RATES[name](tmp_path / name, X[:n_slow, 1].copy())
    with pytest.warns(EdgeElmWarning, match="left out .*temp"):
        data = read(tmp_path, window=16, task="anomaly")
    assert (data.x.ravel().tolist(), data.inputs.sample_rate) == (X[:, 0].tolist(), 4000)


LABELLED = {
    "a.tdms": lambda path: tdms(
        path,
        time=(np.datetime64("2025-01-01", "us") + 250 * np.arange(96),),
        vib=(X[:, 0].copy(),),
        label=(LABELS.tolist(),),
    ),
    "fixed.h5": lambda path: hdf5(path, t=(TIMES, {"units": "s"}), vib=(X[:, 0], {}), label=(LABELS.astype("S"), {})),
    "any.h5": lambda path: hdf5(path, vib=(X[:, 0], {"fs": 4000}), label=(LABELS.astype(object), {})),
    "cells.mat": lambda path: savemat(path, {"time_s": TIMES, "vib": X[:, 0], "label": LABELS.astype(object)}),
    "structs.mat": lambda path: savemat(
        path, {"log": structs(*({"t_s": TIMES[i], "vib": X[i, 0], "label": LABELS[i]} for i in range(96)))}
    ),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", LABELLED)
def test_text_labels_and_a_time_channel_are_read(tmp_path, name):
    LABELLED[name](tmp_path / name)
    data = read(tmp_path, window=48)
    assert (names(data), data.x.ravel().tolist(), typed_labels(data)) == (["vib"], X[:, 0].tolist(), ["ok", "worn"])
    assert data.inputs.sample_rate == pytest.approx(4000, rel=0.01)


@pytest.mark.parametrize("name", ["a.h5", "a.npy"])
def test_records_with_several_axes_in_a_field(tmp_path, name):
    hdf5(tmp_path / name, log=(RECORDS, {})) if name == "a.h5" else np.save(tmp_path / name, RECORDS)
    data = read(tmp_path, window=16, task="anomaly", time_unit="s")
    assert (names(data), data.inputs.sample_rate) == (["acc1", "acc2", "acc3"], 4000)
    assert data.x.reshape(-1, 3).tolist() == X.tolist()


@pytest.mark.parametrize("runs", [np.array([X[:, 0], X[:50, 1]], dtype=object), structs({"x": X}, {"x": X}), X + 1j])
def test_what_cannot_be_read_is_named_and_a_clock_alone_is_no_signal(tmp_path, runs):
    savemat(tmp_path / "a.mat", {"t": TIMES, "runs": runs})
    with pytest.raises(EdgeElmError, match=r'no signal. "runs" cannot be read'):
        read(tmp_path, window=16, task="anomaly")
    savemat(tmp_path / "a.mat", {"vib": X[:, 0], "runs": runs})
    with pytest.warns(EdgeElmWarning, match='left out "runs"'):
        read(tmp_path, window=16, task="anomaly")
