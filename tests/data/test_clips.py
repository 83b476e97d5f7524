import numpy as np
import pytest

from edgeelm.errors import EdgeElmError, UsageError
from tests.data.support import joined, model_for, names, read, typed_labels

RNG = np.random.default_rng(0)


def lines(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in np.asarray(rows).tolist())


def save(folder, name, samples):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    np.save(folder / name, samples)


def test_a_file_is_one_clip_padded_with_its_level_or_cut(tmp_path):
    save(tmp_path, "tap/a.npy", [7.0, 9.5, 7.0]), save(tmp_path, "wave/b.npy", [1.5, 0, 3, 2, 5, 4])
    data = read(tmp_path, clips=True, window=5)
    assert data.x.tolist() == [[7, 9.5, 7, 7, 7], [1.5, 0, 3, 2, 5]]
    assert joined(tmp_path, model_for(data))[0].tolist() == data.x.tolist()
    assert data.inputs.rows_per_second is None
    with pytest.raises(UsageError, match="whole clips"):
        joined(tmp_path, model_for(data), hop=1)


def test_one_very_long_clip_does_not_set_the_length(tmp_path, notes):
    for i in range(80):
        save(tmp_path, f"{'ab'[i % 2]}/{i}.npy", RNG.normal(size=5000 if i == 3 else 50 + i % 10))
    assert read(tmp_path, clips=True).inputs.window == 64
    assert "79 are padded at the end, and 1 cut" in notes.text


def test_blocks_between_blank_lines_are_clips_however_they_are_read(write, small_blocks):
    clips = RNG.normal(size=(12, 25, 2)).round(3)
    path = write("ax,ay\n" + "\n".join(map(lines, clips)))
    np.testing.assert_array_equal(read(path, clips=True, task="anomaly").x, clips.reshape(12, -1))


@pytest.mark.parametrize("label_at", [0, 48])
def test_each_line_of_a_wide_table_is_a_clip(write, label_at):
    x, labels = RNG.normal(size=(10, 48)).round(3), ["1", "2"] * 5
    path = write(lines(np.insert(x.astype(str), label_at, labels, axis=1), "\t"))
    data = read(path, clips=True, channels=3)
    assert (data.x.tolist(), typed_labels(data), len(names(data))) == (x.tolist(), labels, 3)
    assert joined(path, model_for(data), True)[1].tolist() == data.y.tolist()
    assert joined(write(lines(x), "new.csv"), model_for(data))[0].tolist() == x.tolist()
    with pytest.raises(EdgeElmError, match="48 values, which is not a whole number of samples of 5"):
        read(path, clips=True, channels=5)


def test_interleaved_lines_are_refused_until_their_channels_are_given(write):
    wave = np.sin(np.arange(16)[:, None] / 4 + RNG.uniform(0, 6, (40, 1, 3))) + np.array([0, 3, -2])
    path = write(lines(wave.reshape(40, -1), " "))
    with pytest.raises(EdgeElmError, match=r"--clips --channels 3.*--channels 48"):
        read(path, window=8, task="anomaly")
    with pytest.raises(EdgeElmError, match="--channels 3 or --channels 1"):
        read(path, clips=True, task="anomaly")
    assert len(names(read(path, window=8, channels=48, task="anomaly"))) == 48


@pytest.mark.parametrize(("suffix", "n_files"), [("npy", 4), ("npy", 24), ("csv", 4), ("csv", 24)])
def test_a_file_of_many_channels_is_one_clip(tmp_path, write, suffix, n_files):
    clips = RNG.normal(size=(n_files, 51, 24)).cumsum(axis=1).round(3)
    for i, samples in enumerate(clips):
        name = f"{'ab'[2 * i // n_files]}/{i}.{suffix}"
        save(tmp_path, name, samples) if suffix == "npy" else write(lines(samples), name)
    data = read(tmp_path, clips=True)
    assert data.x.tolist() == clips.reshape(n_files, -1).tolist()
    assert joined(tmp_path, model_for(data))[0].tolist() == data.x.tolist()


def test_short_files_suggest_clips(tmp_path):
    save(tmp_path, "a/1.npy", RNG.normal(size=30)), save(tmp_path, "b/1.npy", RNG.normal(size=40))
    with pytest.raises(EdgeElmError, match="use --clips"):
        read(tmp_path, window=64)


@pytest.mark.parametrize(
    ("n_files", "length", "rate", "window"),
    [(2, 9000, None, 1024), (2, 9000, 50, 128), (2, 300, None, 64), (20, 96, 1, 96)],
)
def test_a_window_is_picked_for_what_can_only_be_recordings(tmp_path, notes, n_files, length, rate, window):
    for i in range(n_files):
        save(tmp_path, f"{'ab'[i % 2]}/{i}.npy", RNG.normal(size=length))
    data = read(tmp_path, sample_rate=rate)
    assert (data.inputs.window, data.inputs.sample_rate) == (window, rate)
    assert f"--window {window}" in notes.text


def test_groups_come_from_paths(tmp_path, notes):
    for label in ("sit", "walk"):
        for user in (1, 2, 3):
            save(tmp_path, f"{label}/user{user}_a.npy", RNG.normal(size=16))
    assert read(tmp_path, window=16).groups.tolist() == [0, 1, 2, 0, 1, 2]
    assert "--group-from '.*'" in notes.text
    assert read(tmp_path, window=16, group_from=".*").groups.tolist() == [0, 1, 2, 3, 4, 5]
    assert read(tmp_path, window=16, group_from=r"user\d+").groups.tolist() == [0, 1, 2, 0, 1, 2]
    with pytest.raises(EdgeElmError, match=r"user1_a.npy: --group-from .* matches nothing"):
        read(tmp_path, window=16, group_from="nobody")


def test_a_model_remembers_the_group_and_no_window_spans_two(write):
    rows = [(unit, RNG.normal(), 30 - cycle) for unit in (4, 9) for cycle in range(25)]
    path = write("unit,heat,life\n" + "".join(f"{u},{h},{life}\n" for u, h, life in rows))
    data = read(path, window=20, hop=5, group="unit", target=("life",))
    x, y, _, where = joined(path, model_for(data), True)
    assert (data.task, where["start"], where["unit"]) == ("regress", [0, 5, 25, 30], ["4", "4", "9", "9"])
    assert (x.tolist(), y.ravel().tolist()) == (data.x.tolist(), [11, 6, 11, 6])


def test_the_channels_of_another_sensor_are_not_read_as_tiny_clips(cli, tmp_path):
    for i in range(8):
        save(tmp_path, f"knocks/{'ab'[i % 2]}/{i}.npy", RNG.normal(size=96))
    cli("train", tmp_path / "knocks", "--clips", "--features", "stats", "--hidden", 4, "--effort", "fast")
    save(tmp_path, "four.npy", RNG.normal(size=(300, 4)))
    assert "four.npy" in cli("predict", "model.elm", tmp_path / "four.npy", status=1).stderr
