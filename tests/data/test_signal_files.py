"""Recordings in binary formats, and the labels that folders, names and tracks give them."""

import json
import sys
import tracemalloc

import cbor2
import h5py
import nptdms
import numpy as np
import pytest
import soundfile
from scipy.io import savemat

from edgeelm.data import limits
from edgeelm.errors import EdgeElmError, EdgeElmWarning
from tests.data.support import joined, model_for, names, read, typed_labels

X = np.random.default_rng(0).integers(-100, 100, (64, 2)) / 128
CSV = "t (s),x,y\n" + "".join(f"{i / 1000},{a},{b}\n" for i, (a, b) in enumerate(np.tile(X, (4, 1))))
DOCUMENT = {"payload": {"interval_ms": 1, "sensors": [{"name": "a"}, {"name": "b"}], "values": X.tolist()}}


def hdf5(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("rig/accel", data=X, compression="gzip").attrs["sampleRate"] = 1000


def matlab_73(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        file["accel"], file["Fs"], file["note"] = X.T, [[1000.0]], np.zeros((200, 1), np.uint16)
        file["note"].attrs["MATLAB_class"] = np.bytes_("char")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def tdms(path):
    with nptdms.TdmsWriter(path) as writer:
        for half in np.split(X, 2):
            writer.write_segment(
                [nptdms.ChannelObject("g", "ab"[i], half[:, i], {"wf_increment": 1e-3}) for i in (0, 1)]
            )


WRITERS = {
    "a.flac": lambda path: soundfile.write(path, X, 1000),
    "a.h5": hdf5,
    "a.mat": matlab_73,
    "a.tdms": tdms,
    "a.json": lambda path: path.write_text(json.dumps(DOCUMENT)),
    "a.cbor": lambda path: path.write_bytes(cbor2.dumps(DOCUMENT)),
    "shaft.mat": lambda path: savemat(path, {"bearing": {"rate": 25, "gs": X, "sr": 1000}}),
    "structs.mat": lambda path: savemat(path, {"a": {"values": X[:, 0]}, "b": {"values": X[:, 1]}, "dt": 1e-3}),
    "numbered.mat": lambda path: savemat(path, {"X097_DE": X[:, 0], "X098_DE": X[:, 1], "fs": 1000}),
}


def watched(path):
    return read(path, window=16, task="anomaly")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_its_samples_and_rate_or_a_message(tmp_path, monkeypatch, name):
    monkeypatch.setattr(limits, "BLOCK_VALUES", 50)
    WRITERS[name](path := tmp_path / name)
    data = watched(tmp_path)
    assert (data.x.reshape(-1, 2).tolist(), data.inputs.sample_rate) == (X.tolist(), 1000)
    monkeypatch.setattr(limits, "MAX_CHANNELS", 1)
    with pytest.raises(EdgeElmError, match="2 channels, and the limit is 1"):
        watched(path)
    (damaged := path.with_stem("damaged")).write_bytes(b"\xa1" * 300)
    with pytest.raises(EdgeElmError, match=damaged.name):
        watched(damaged)


def test_a_missing_library_is_named(tmp_path, monkeypatch):
    tdms(tmp_path / "a.tdms")
    monkeypatch.setitem(sys.modules, "nptdms", None)
    with pytest.raises(EdgeElmError, match="pip install npTDMS"):
        watched(tmp_path)


def test_a_small_file_cannot_declare_endless_data(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", (10**12,), "f4", chunks=(1024,))
    with pytest.raises(EdgeElmError, match="bytes when unpacked, and the limit"):
        watched(tmp_path)


def test_a_shorter_variable_is_not_lost_without_a_word(tmp_path):
    savemat(tmp_path / "a.mat", {"X097_DE": X[:, 0], "X098_DE": X[:50, 1]})
    with pytest.warns(EdgeElmWarning, match='left out "X098_DE"'):
        watched(tmp_path)


@pytest.mark.parametrize(
    ("damage", "n_samples", "warning"),
    [
        (lambda wav: wav[:-5], 48, "ends before"),
        (lambda wav: wav[:40] + bytes(4) + wav[44:], 64, "power loss"),
        (lambda wav: wav[:40] + (100).to_bytes(4, "little") + wav[44:], 64, "power loss"),
        (lambda wav: b"RIFF\x88\0\0\0" + wav[8:40] + (100).to_bytes(4, "little") + wav[44:], 64, "power loss"),
    ],
)
def test_a_wav_file_that_was_not_closed(tmp_path, damage, n_samples, warning):
    soundfile.write(path := tmp_path / "a.wav", X, 1000, "PCM_16")
    path.write_bytes(damage(path.read_bytes()))
    with pytest.warns(EdgeElmWarning, match=warning):
        assert watched(path).x.reshape(-1, 2).tolist() == X[:n_samples].tolist()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("tail", [b"LIST\x64\0\0\0INFO" + bytes(96), b"TAG" + b"x" * 125, bytes(212)])
def test_what_follows_the_samples_of_a_wav_file_is_not_read_as_samples(tmp_path, tail):
    soundfile.write(path := tmp_path / "a.wav", X, 1000, "PCM_16")
    path.write_bytes(path.read_bytes() + tail)
    assert watched(path).x.reshape(-1, 2).tolist() == X.tolist()


def test_mu_law(tmp_path):
    soundfile.write(tmp_path / "a.wav", X, 1000, "ULAW")
    np.testing.assert_allclose(watched(tmp_path).x.reshape(-1, 2), X, atol=0.02)


@pytest.mark.parametrize(
    "layout",
    [
        "{}/run{}/Raw Data.csv",
        "raw/{}/{}.csv",
        "user{1}/{0}/a.csv",
        "training/{}.run{}.csv",
        "{}_{}.csv",
        "subject{1}_{0}.csv",
        "{}/2020.01.0{}",
    ],
)
def test_labels_come_from_folders_at_any_depth_or_from_names(tmp_path, write, layout):
    files = [write(CSV, layout.format(label, run)) for label in ("fast", "slow") for run in (1, 2)]
    if "Raw" in layout:
        write('"property","value"\n"version","1.1"\n', "fast/run1/meta/device.csv")
    for given in (tmp_path, files):
        data = read(given, window=256)
        assert sorted(typed_labels(data)) == ["fast", "fast", "slow", "slow"]
    assert joined(files[3], model_for(data), True)[1].tolist() == [[1]]


def test_doubtful_folders_are_pointed_out(tmp_path, write, notes):
    for label in ("sit", "walk"):
        write(CSV, f"app/{label}/run1/Accel.csv"), write(CSV, f"app/{label}/run1/Gyro.csv")
        write(CSV, f"who/ann/{label}/1.csv"), write(CSV, f"who/bob/{label}/1.csv")
    with pytest.raises(EdgeElmError, match="different sensors"):
        read(tmp_path / "app", window=64)
    assert len(read(tmp_path / "app/**/Accel.*", window=256).x) == 2
    assert read(tmp_path / "who", window=64).labels == ("ann", "bob") and "upper folders" in notes.text
    assert read(tmp_path / "who/*/*/*", window=64).labels == ("sit", "walk")


def test_a_detector_is_judged_by_the_names_of_files(tmp_path, write):
    model = model_for(watched(write(CSV, "normal_1.csv")))
    write(CSV, "worn_1.csv")
    assert joined(tmp_path, model, True)[2] == ("normal", "worn")


def test_people_are_labels_only_if_their_files_are_named(tmp_path, write):
    write(CSV, "user1/a.csv"), write(CSV, "user2/a.csv")
    with pytest.raises(EdgeElmError, match="runs or people"):
        read(tmp_path, window=256)
    assert read(tmp_path / "*/*", window=256).labels == ("user1", "user2")


def test_numbered_exports_that_each_become_a_class_are_refused(tmp_path, write):
    for folder in ("sit_1", "sit_2", "walk_1", "walk_2"):
        write(CSV, f"{folder}/Raw Data.csv")
    with pytest.raises(EdgeElmError, match="LABEL/RUN/FILE"):
        read(tmp_path, window=256)


@pytest.mark.parametrize(("start", "gap"), [("", "\t"), ("", " "), ("0.020000\t0.025000\t\n", "\t")])
def test_a_label_track_labels_its_sound(tmp_path, write, start, gap):
    soundfile.write(tmp_path / "take.wav", X, 1000)
    track = "0.000000\t0.016000\tslow\n\\\t10\t90\n0.030000\t0.064000\tvery fast\n"
    write(start + track.replace("\t", gap), "take.txt")
    data = read(tmp_path, window=16)
    assert (typed_labels(data), data.starts.tolist()) == (["slow", "very fast", "very fast"], [0, 30, 46])
    assert joined(tmp_path, model_for(data), True)[1].tolist() == data.y.tolist()


@pytest.mark.parametrize("regions", [False, True])
def test_edge_impulse_lists_its_labels(tmp_path, write, regions):
    def label(name):
        return {"labels": [{"startIndex": 0, "endIndex": 63, "label": name}]} if regions else {"label": name}

    write(json.dumps(DOCUMENT), "training/1.json"), write(json.dumps(DOCUMENT), "training/2.json")
    files = [{"path": "1.json", "label": label("wave")}, {"path": "2.json", "label": label("idle")}]
    write(json.dumps({"files": files}), "training/info.labels")
    data = read(tmp_path, window=64)
    assert (typed_labels(data), names(data)) == (["wave", "idle"], ["a", "b"])


def test_labels_listed_as_json_lines(tmp_path, write):
    write(json.dumps(DOCUMENT), "1.json"), write(json.dumps(DOCUMENT), "2.json")
    entries = [{"path": f"{i}.json", "label": {"type": "label", "label": name}} for i, name in ((1, "up"), (2, "idle"))]
    write("\n".join(map(json.dumps, [{"version": 1}, *entries])), "info.labels")
    assert typed_labels(read(tmp_path, window=64)) == ["up", "idle"]


def test_forms_of_edge_impulse_that_are_not_supported_are_named(tmp_path, write):
    appended = cbor2.dumps({"payload": {**DOCUMENT["payload"], "values": ["Ref-BINARY-i16"]}}) + bytes(256)
    with pytest.raises(EdgeElmError, match=r"Ref-BINARY. are not supported"):
        watched(write(appended, "a.cbor"))
    label = {"type": "keyvalue-labels", "labels": {"speed": "low"}}
    write(json.dumps({"files": [{"path": "1.json", "label": label}]}), "info.labels")
    with pytest.raises(EdgeElmError, match="key-value labels, which are not supported"):
        watched(write(json.dumps(DOCUMENT), "1.json"))


@pytest.mark.parametrize(
    ("name", "start", "item"), [("a.cbor", b"\x9f", b"\x80"), ("a.cbor", b"\x9f", b"\xa0"), ("a.json", b"[", b"[],")]
)
def test_a_document_of_empty_lists_is_refused_before_it_is_loaded(write, name, start, item):
    path = write(start + item * (12_000_000 // len(item)), name)
    tracemalloc.start()
    with pytest.raises(EdgeElmError, match="without numbers than the limit"):
        watched(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * path.stat().st_size


def test_a_long_cbor_recording_is_within_the_limit(write):
    values = np.random.default_rng(0).integers(-300, 300, (32_000, 2)).tolist()
    path = write(cbor2.dumps({"payload": {**DOCUMENT["payload"], "values": values}}), "a.cbor")
    assert watched(path).x.reshape(-1, 2).tolist() == values


def test_a_ts_file_has_a_clip_a_line(write):
    path = write("# toy\n@classLabel true a b\n@data\n1,2,3:4,5,6:a\n7,8:9,10:b\n", "toy.ts")
    data = read(path, clips=True)
    assert (data.x.tolist(), typed_labels(data)) == ([[1, 4, 2, 5, 3, 6], [7, 9, 8, 10, 7, 9]], ["a", "b"])
