import wave
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat, wavfile

from edgeelm.errors import EdgeElmError, EdgeElmWarning
from edgeelm.model import Examples
from edgeelm.runtime.loading import load
from edgeelm.runtime.windows import cut
from tests.data.support import joined, model_for, names, read, typed_labels
from tests.support import shared_data

SIGNAL = np.random.default_rng(0).integers(-100, 100, (100, 2)) / 128


def wav24(path, samples):
    with wave.open(str(path), "wb") as file:
        file.setparams((2, 3, 8000, 0, "NONE", ""))
        file.writeframes(b"".join(int(value * 2**23).to_bytes(3, "little", signed=True) for value in samples.ravel()))


def timed(samples, rate=8000):
    return pd.DataFrame({"time_s": np.arange(len(samples)) / rate, "ax": samples[:, 0], "ay": samples[:, 1]})


WRITERS = {
    "u8.wav": lambda path, x: wavfile.write(path, 8000, (x * 128 + 128).astype(np.uint8)),
    "i16.WAV": lambda path, x: wavfile.write(path, 8000, (x * 2**15).astype(np.int16)),
    "i24.wav": wav24,
    "i32.wav": lambda path, x: wavfile.write(path, 8000, (x * 2**31).astype(np.int32)),
    "f32.wav": lambda path, x: wavfile.write(path, 8000, x.astype(np.float32)),
    "tall.npy": np.save,
    "wide.npy": lambda path, x: np.save(path, x.T),
    "plain.txt": np.savetxt,
    "timed.csv": lambda path, x: timed(x).to_csv(path, index=False),
    "matrix.mat": lambda path, x: savemat(path, {"rig": {"signal": x, "Fs": 8000}}),
    "vectors.mat": lambda path, x: savemat(path, {"X097_ax": x[:, :1], "X097_ay": x[:, 1:], "X097RPM": 1797}),
}


@pytest.fixture
def record(tmp_path):
    def save(folder, name="tall.npy", samples=SIGNAL):
        (tmp_path / folder).mkdir(exist_ok=True, parents=True)
        WRITERS[name](tmp_path / folder / name, samples)
        return tmp_path / folder / name

    return save


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.filterwarnings("error")
def test_every_format_gives_the_same_windows(tmp_path, record, name):
    record("B14", name, -SIGNAL)
    record("B7")
    data = read(tmp_path, window=32, hop=30)
    expected = [sign * SIGNAL[start : start + 32].ravel() for sign in (1, -1) for start in (0, 30, 60)]
    np.testing.assert_array_equal(data.x, expected)
    assert typed_labels(data) == ["B7"] * 3 + ["B14"] * 3
    assert (data.groups.tolist(), data.starts.tolist()) == ([0, 0, 0, 1, 1, 1], [0, 30, 60] * 2)
    assert data.inputs.sample_rate == (8000 if name.lower().endswith(("wav", "csv", "matrix.mat")) else None)
    np.testing.assert_array_equal(joined(tmp_path / "B14", model_for(data))[0], expected[3:])


@pytest.mark.parametrize("header", ["", "accel\n"])
def test_one_channel_with_decimal_commas(write, header):
    path = write(header + "".join(f"{value}\n".replace(".", ",") for value in SIGNAL[:, 0]))
    assert read(path, window=100, task="anomaly").x.tolist() == [SIGNAL[:, 0].tolist()]


@given(st.lists(st.integers(1, 30), min_size=1, max_size=5), st.integers(1, 9), st.integers(1, 14), st.integers(1, 40))
def test_windows_stay_in_their_run_however_blocks_fall(lengths, window, hop, block):
    keys = np.repeat(np.arange(len(lengths)) % 2, lengths)[:, None].astype(float)
    samples = np.arange(len(keys), dtype=float)[:, None]
    pieces = [(samples[i : i + block], keys[i : i + block], samples[i : i + block]) for i in range(0, len(keys), block)]
    found = [
        (row.tolist(), extra[0], start)
        for part in cut(pieces, window, hop)
        for row, extra, start in zip(part.x, part.extra, part.starts, strict=True)
    ]
    edges = np.cumsum([0, *lengths])
    starts = [s for i in range(len(lengths)) for s in range(edges[i], edges[i + 1] - window + 1, hop)]
    assert found == [(list(range(s, s + window)), s + window - 1, s) for s in starts]


def test_a_long_table_is_cut_where_the_label_changes(write):
    frame = timed(SIGNAL).assign(site=np.repeat(["p", "q"], 50), state=np.repeat(["ok", "worn", "ok"], [45, 30, 25]))
    path = write(frame.to_csv(index=False))
    data = read(path, window=20)
    assert (names(data), typed_labels(data)) == (["ax", "ay"], ["ok", "ok", "worn", "ok"])
    assert (data.starts.tolist(), data.groups.tolist()) == ([0, 20, 45, 75], [0, 0, 1, 2])
    x, y, _, where = joined(path, model_for(data), True)
    assert (x.tolist(), y.tolist(), where["start"]) == (data.x.tolist(), data.y.tolist(), [0, 20, 45, 75])
    by_name = write(frame.rename(columns={"site": "pump"}).to_csv(index=False), "named.csv")
    for grouped in (read(path, window=20, group="site"), read(by_name, window=20)):
        assert (grouped.starts.tolist(), grouped.groups.tolist()) == ([0, 20, 50, 75], [0, 0, 1, 1])


def test_a_quantity_is_taken_at_the_end_of_its_window(write):
    data = read(write(timed(SIGNAL).assign(wear=np.arange(100) / 4).to_csv(index=False)), window=40, target=("wear",))
    assert (data.task, data.y[:, 0].tolist()) == ("regress", [39 / 4, 79 / 4])


def test_a_detector_needs_no_labels_but_is_evaluated_with_them(tmp_path, record):
    healthy, worn = record("healthy"), record("worn")
    data = read(healthy, window=50, task="anomaly")
    assert data.y.shape == (2, 0)
    _, y, labels, where = joined(tmp_path, model_for(data), True)
    assert (labels, y[:, 0].tolist()) == (("healthy", "worn"), [0, 0, 1, 1])
    assert where == {"file": [str(healthy)] * 2 + [str(worn)] * 2, "start": [0, 50, 0, 50]}
    assert joined(worn, model_for(data), hop=25)[3]["start"] == [0, 25, 50]


def test_differing_channels_and_rates_name_the_files(tmp_path, record):
    first = record("a", "f32.wav")
    model = model_for(read(first, window=32, task="anomaly"))
    mono = record("b", "f32.wav", SIGNAL[:, 0])
    with pytest.raises(EdgeElmError, match=r"2 channels \(.*a.f32.wav\), 1 channel \(.*b.f32.wav"):
        read(tmp_path, window=32)
    with pytest.raises(EdgeElmError, match=r"it has 1 channel .* takes 2"):
        joined(mono, model)
    wavfile.write(mono, 12000, SIGNAL)
    with pytest.raises(EdgeElmError, match=r"8000 Hz \(.*a.f32.wav\), 12000 Hz \(.*b.f32.wav"):
        read(tmp_path, window=32)
    with pytest.raises(EdgeElmError, match=r"12000 Hz, but the model was trained at 8000"):
        joined(mono, model)


def test_a_channel_that_only_some_files_have_can_be_dropped(tmp_path, record):
    record("a", "vectors.mat")
    savemat(record("b", "vectors.mat"), {"X105_ay": SIGNAL[:, 1]})
    assert read(tmp_path, window=100, drop=("ax",)).x.tolist() == [SIGNAL[:, 1].tolist()] * 2


def test_short_files_are_named(tmp_path, record):
    record("a"), record("b"), record("b", "plain.txt", SIGNAL[:10])
    with pytest.warns(EdgeElmWarning, match=r"plain.txt: shorter than one window"):
        assert len(read(tmp_path, window=64).x) == 2
    with pytest.raises(EdgeElmError, match=r"tall.npy.*shorter than one window of 500"):
        read(tmp_path, window=500)


def test_mistaken_folders_get_the_way_out(tmp_path, record):
    record("train/a"), record("train/b"), record("test/a")
    for folder, options, message in [
        ("train/a", {"window": 8}, "only one class.*--task anomaly"),
        (".", {"window": 8}, "test, train, are not labels"),
    ]:
        with pytest.raises(EdgeElmError, match=message):
            read(tmp_path / folder, **options)


def test_bearing_recordings():
    folder = shared_data("bearing/train")
    data = read(folder, window=1024)
    assert data.n_rows == sum(len(np.load(file)) // 1024 for file in folder.glob("*/*.npy"))
    np.testing.assert_array_equal(data.x[1], np.load(folder / "B007/load0.npy")[1024:2048])


def test_a_class_called_none_that_starts_in_a_later_block(write, small_blocks):
    path = write("ax,label\n" + "0.5,worn\n" * 600 + "0.25,None\n" * 600)
    assert typed_labels(read(path, window=600)) == ["worn", "None"]


@pytest.mark.parametrize("name", WRITERS)
def test_what_wav_counts_were_divided_by_is_remembered(tmp_path, record, name):
    record("a", name), record("b", name)
    expected = {"u8.wav": 2**7, "i16.WAV": 2**15, "i24.wav": 2**23, "i32.wav": 2**31}.get(name)
    model_for(read(tmp_path, window=32)).save(tmp_path / "m.elm")
    assert load(tmp_path / "m.elm").inputs.full_scale == expected


def test_counts_beside_wav_files_are_refused_in_training(tmp_path, record):
    record("a", "i16.WAV"), record("b", "tall.npy", SIGNAL * 2**15)
    with pytest.raises(EdgeElmError, match=r"tall.npy.*counts by 32768"):
        read(tmp_path, window=32)


@pytest.mark.parametrize(
    ("trained", "given", "advice"),
    [
        (("i16.WAV", SIGNAL), ("tall.npy", SIGNAL * 2**15), "counts by 32768"),
        (("tall.npy", SIGNAL * 2**15), ("i16.WAV", SIGNAL), "WAV samples are scaled"),
    ],
)
def test_counts_and_wav_samples_are_not_taken_for_each_other(tmp_path, record, trained, given, advice):
    record("train/a", *trained), record("train/b", *trained)
    data = read(tmp_path / "train", window=32)
    with pytest.raises(EdgeElmError, match=advice):
        joined([record("one", *given)], replace(model_for(data), examples=Examples(data.x, data.y)))


@pytest.mark.parametrize(
    ("trained", "given", "advice"),
    [
        (("tall.npy", SIGNAL * 1000), ("timed.csv", SIGNAL), "check the units"),
        (("i16.WAV", SIGNAL / 8), ("tall.npy", SIGNAL), None),
    ],
)
def test_a_far_quieter_recording_gets_one_warning(tmp_path, record, recwarn, trained, given, advice):
    record("train/a", *trained), record("train/b", *trained)
    data = read(tmp_path / "train", window=32)
    model = replace(model_for(data), examples=Examples(data.x, data.y))
    joined([record("one", *given), record("two", *given)], model)
    assert [advice in str(warning.message) for warning in recwarn] == [True] * bool(advice)
