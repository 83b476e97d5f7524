"""Input past a limit is refused before it is loaded, and input within one takes memory and work in proportion."""

import json
import tracemalloc

import cbor2
import h5py
import nptdms
import numpy as np
import pytest
import soundfile

from edgeelm.data import limits
from edgeelm.data.layout.logs import open_recording
from edgeelm.errors import EdgeElmError
from tests.data.support import read

DUMPS = {"a.json": lambda document: json.dumps(document).encode(), "a.cbor": cbor2.dumps}


def noise(n):
    return np.random.default_rng(0).uniform(-1, 1, (n, 2)).round(3)


def document(n):
    return {"payload": {"interval_ms": 1, "sensors": [{"name": "a"}, {"name": "b"}], "values": noise(n).tolist()}}


def long_table(n, n_sensors):
    rows = (f"{i // n_sensors},sensor.room_{i % n_sensors},{x}\n" for i, x in enumerate(noise(n)[:, 0]))
    return "time,entity_id,state\n" + "".join(rows)


def hdf5(path, x, **storage):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=x, **storage)


def tdms(path, x, segment=5000):
    with nptdms.TdmsWriter(path) as writer:
        for part in np.split(x, len(x) // segment):
            writer.write_segment([nptdms.ChannelObject("g", "ab"[i], part[:, i]) for i in (0, 1)])


def peak_of(path):
    """Of the memory that Python and NumPy take to read every block."""
    tracemalloc.start()
    try:
        assert sum(map(len, open_recording(path).read(())))
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", [*DUMPS, "info.labels"])
def test_a_large_document_is_refused_unparsed(tmp_path, write, monkeypatch, name):
    write(DUMPS["a.json"](document(32)), "a.json")
    path = write(b"never parsed" * 200, name)
    monkeypatch.setattr(limits, "MAX_DOCUMENT_BYTES", 2000)
    with pytest.raises(EdgeElmError, match=f"{name}: 2,400 bytes, and the limit is 2,000"):
        read(path if name in DUMPS else tmp_path / "a.json", window=16, task="anomaly")


@pytest.mark.parametrize("name", DUMPS)
def test_a_document_takes_memory_in_proportion(write, name):
    path = write(DUMPS[name](document(50_000)), name)
    assert peak_of(path) < 15 * path.stat().st_size


@pytest.mark.parametrize("options", [{"lags": 4}, {"window": 16, "task": "anomaly"}])
@pytest.mark.parametrize(
    ("n_sensors", "message"), [(300, "sensors in a long table, and the limit is 256"), (2, "the limit is 1,000")]
)
def test_a_long_table_is_refused_before_its_end_is_read(write, monkeypatch, options, n_sensors, message):
    monkeypatch.setattr(limits, "BLOCK_CHARACTERS", 20_000)
    monkeypatch.setattr(limits, "MAX_SERIES_VALUES", 1000)
    with pytest.raises(EdgeElmError, match=message):
        read(write(long_table(9000, n_sensors) + "a row,that,is,never,reached\n" * 2000), **options)


def test_rare_sensors_count_at_the_size_of_their_columns(write, monkeypatch):
    monkeypatch.setattr(limits, "MAX_SERIES_VALUES", 1000)
    with pytest.raises(EdgeElmError, match="2,000 values by sensor"):
        read(write(long_table(500, 1) + "1,a,1.5\n2,b,2.5\n3,c,3.5\n"), lags=4)


def test_a_long_table_takes_a_few_numbers_a_row(write, monkeypatch):
    monkeypatch.setattr(limits, "BLOCK_CHARACTERS", 100_000)
    monkeypatch.setattr(limits, "ENCODING_BYTES", 50_000)
    small, large = (peak_of(write(long_table(n, 4))) for n in (50_000, 150_000))
    assert large - small < 50 * 100_000


@pytest.mark.parametrize(
    ("name", "save"), [("a.flac", lambda path, x: soundfile.write(path, x, 1000)), ("a.h5", hdf5), ("a.tdms", tdms)]
)
def test_binary_recordings_are_streamed(tmp_path, monkeypatch, name, save):
    monkeypatch.setattr(limits, "BLOCK_VALUES", 10_000)
    save(path := tmp_path / name, x := noise(500_000))
    assert peak_of(path) < x.nbytes / 4


@pytest.mark.parametrize("name", ["a.h5", "a.tdms"])
def test_a_large_chunk_is_not_unpacked_again_for_each_block(tmp_path, monkeypatch, name):
    x, path, slices = noise(4000), tmp_path / name, []
    if name == "a.h5":
        hdf5(path, x, chunks=(2000, 2), compression="gzip")
    else:
        tdms(path, x, 2000)
    kind = h5py.Dataset if name == "a.h5" else nptdms.TdmsChannel
    sliced = kind.__getitem__
    monkeypatch.setattr(kind, "__getitem__", lambda self, part: slices.append(part) or sliced(self, part))
    monkeypatch.setattr(limits, "BLOCK_VALUES", 600)
    blocks = list(open_recording(path).read(()))
    assert np.hstack([block.columns for block in blocks]).T.tolist() == x.tolist()
    assert ({part.start for part in slices}, max(map(len, blocks))) == ({0, 2000}, 300)


def test_a_chunk_past_the_limit_is_refused(tmp_path, monkeypatch):
    hdf5(path := tmp_path / "a.h5", noise(4000), chunks=(2000, 2), compression="gzip")
    monkeypatch.setattr(limits, "MAX_ARRAY_BYTES", 30_000)
    with pytest.raises(EdgeElmError, match="32,000 bytes when unpacked"):
        open_recording(path)
