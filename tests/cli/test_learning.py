import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from edgeelm import load
from edgeelm.data import read_blocks
from tests.learning import Device, World, batch_outputs

QUICK = ("--hidden", 16, "--effort", "fast")


def write(name, x, y=None):
    frame = pd.DataFrame(x).add_prefix("s")
    (frame if y is None else frame.assign(state=np.ravel(y))).to_csv(name, index=False)


def states(model, shares):
    device = Device(model)
    for i, (x, y) in enumerate(shares):
        assert not device.init().learn(x, y).any()
        Path(f"{i}.state").write_bytes(device.save())
    return [f"{i}.state" for i in range(len(shares))]


def test_update_equals_training_on_both_files_and_adds_a_new_class(cli):
    world, names = World("classify"), np.array(["b", "c", "d", "a new one"])
    (x, y), novel = world.rows(600), world.rows(100, shift=3)[0]
    x, y = np.vstack([x, novel]), np.r_[y[:, 0], np.full(100, 3)].astype(int)
    write("old.csv", x[:300], names[y[:300]])
    write("new.csv", x[300:], names[y[300:]])
    cli("train", "old.csv", "--learnable", *QUICK)
    Path("old.csv").unlink()
    facts = json.loads(cli("update", "model.elm", "new.csv", "--json").stdout)
    assert facts["rows"] == 400 and facts["new_labels"] == ["a new one"]
    model = load("model.elm")
    np.testing.assert_allclose(model.outputs(x), batch_outputs(model, x, y, x), rtol=0, atol=1e-8)
    assert np.mean(model.predict(novel) == "a new one") > 0.9
    cli("export", "--c-header")


def test_an_update_with_40_000_rows_of_one_class_keeps_the_recall_of_the_others(cli):
    world = World("classify")
    x, y = world.rows(130_000)
    write("old.csv", x[:600], np.array(list("abc"))[y[:600].astype(int)])
    flood = x[y[:, 0] == 0][-40_000:]
    write("new.csv", flood, ["a"] * len(flood))
    cli("train", "old.csv", "--learnable", *QUICK)
    assert "Passed over" in cli("update", "model.elm", "new.csv", "-o", "new.elm").stderr
    for code, label in ((1, "b"), (2, "c")):
        rows = x[y[:, 0] == code][1000:3000]
        before, after = (np.mean(load(name).predict(rows) == label) for name in ("model.elm", "new.elm"))
        assert after > before - 0.15  # without the cap it falls to about 0


@pytest.mark.parametrize("forgetting", [1, 0.99])
def test_a_detector_updated_file_by_file_equals_one_updated_at_once(cli, forgetting):
    world = World("anomaly")
    moved = world.rows(3000, shift=np.arange(6) % 2 * 3)[0]
    for name, x in {"old": world.rows(400)[0], "a": moved[:777], "b": moved[777:2000], "few": moved[:50]}.items():
        write(f"{name}.csv", x)
    cli("train", "old.csv", "--task", "anomaly", "--forgetting", forgetting, *QUICK)
    assert load("model.elm").predict(moved).mean() > 0.8
    assert "stays as trained" in cli("update", "model.elm", "few.csv", "-o", "few.elm").stderr
    assert "Threshold" in cli("update", "model.elm", "a.csv", "b.csv", "-o", "once.elm").stdout
    for name in "ab":
        cli("update", "model.elm", f"{name}.csv")
    once, twice = load("once.elm"), load("model.elm")
    np.testing.assert_allclose(once.outputs(moved), twice.outputs(moved), rtol=0, atol=1e-8)
    assert once.head.threshold == pytest.approx(twice.head.threshold) and once.predict(moved[2000:]).mean() < 0.04


@pytest.mark.parametrize("options", [(), ("--recursive",)])
def test_a_forecaster_learns_a_new_rhythm(cli, options):
    t, rng = np.arange(1500), np.random.default_rng(0)
    for name, period in (("old", 20), ("new", 7)):
        waves = np.column_stack([np.sin(2 * np.pi * t / period), np.cos(2 * np.pi * t / period)])
        write(f"{name}.csv", waves + 0.05 * rng.normal(size=waves.shape))
    cli("train", "old.csv", "--target", "s0", "--lags", 6, "--horizon", 3, "--forgetting", 0.99, *options, *QUICK)
    cli("update", "model.elm", "new.csv", "-o", "new.elm")
    rows = next(read_blocks(["new.csv"], load("new.elm"), targets=True))
    before, after = (np.std(load(name).outputs(rows.x) - rows.y) for name in ("model.elm", "new.elm"))
    assert before > 0.4 and after < 0.1


def test_a_window_model_learns_a_new_recording_in_python_and_on_the_device(cli):
    t, rng = np.arange(6400), np.random.default_rng(0)
    for folder, step in {"old/hum": 0.3, "old/whine": 1.5, "new/rattle": 2.6}.items():
        Path(folder).mkdir(parents=True)
        np.save(f"{folder}/a.npy", np.sin(step * t) + 0.3 * rng.normal(size=len(t)))
    cli("train", "old", "--window", 64, "--spare-classes", 1, *QUICK)
    Path("new/hum").mkdir()
    Path("old/hum/a.npy").rename("new/hum/a.npy")
    assert "New class: rattle" in cli("update", "model.elm", "new", "-o", "new.elm").stdout
    model = load("model.elm")
    blocks = list(read_blocks(["new"], model, targets=True))
    x, y = np.vstack([rows.x for rows in blocks]), np.vstack([rows.y for rows in blocks])
    cli("merge", "model.elm", *states(model, [(x, y)]), "--label", "rattle", "-o", "device.elm")
    np.testing.assert_allclose(load("device.elm").outputs(x), load("new.elm").outputs(x), atol=1e-3)
    assert set(load("device.elm").predict(x[y[:, 0] == 2])) == {"rattle"}


def test_a_failed_update_says_why_and_keeps_the_model(cli):
    world = World("regress", n_outputs=1)
    x, y = world.rows(200)
    write("old.csv", x, y)
    y[150] = 1e20
    write("wild.csv", x, y)
    cli("train", "old.csv", "-o", "plain.elm", *QUICK)
    assert "--learnable" in cli("update", "plain.elm", "old.csv", status=1).stderr
    assert "float32" in cli("train", "old.csv", "--learnable", "--precision", "int", status=2).stderr
    cli("train", "old.csv", "--learnable", *QUICK)
    before = Path("model.elm").read_bytes()
    assert 'wild.csv, example 151: "state"' in cli("update", "model.elm", "wild.csv", status=1).stderr
    cli("update", "model.elm", "old.csv", "-o", "old.csv", status=2)
    assert Path("model.elm").read_bytes() == before


@pytest.mark.parametrize("task", ["classify", "regress"])
def test_a_merge_of_four_devices_equals_training_on_all_their_rows(cli, task):
    world = World(task)
    # A large shift would make one class so common that a device passes over some of its rows.
    shifts = (-1, 0, 0.5, 2) if task == "regress" else (-0.1, 0, 0.05, 0.1)
    model, shares = world.model(C=1e4), [world.rows(5000, shift) for shift in shifts]
    model.save("model.elm")
    facts = json.loads(cli("merge", "model.elm", *states(model, shares), "-o", "all.elm", "--json").stdout)
    assert (facts["states"], facts["rows"]) == (4, 20_000)
    x, y = map(np.vstack, zip((world.x, world.y), *shares, strict=True))
    merged, expected = load("all.elm"), batch_outputs(model, x, y, x)
    np.testing.assert_allclose(merged.outputs(x), expected, atol=1e-3)
    assert np.mean(merged.outputs(x).argmax(axis=1) == expected.argmax(axis=1)) >= 0.998
    a = np.c_[np.ones(len(x)), model.neurons(model.features(x))]
    np.testing.assert_allclose(merged.learning.root.T @ merged.learning.root, a.T @ a, rtol=1e-4, atol=0.5)


def test_a_class_that_one_device_was_taught_reaches_the_merged_model(cli):
    world = World("classify")
    model, novel = world.model(spare_classes=2), world.rows(100, shift=3)[0]
    model.save("model.elm")
    files = states(model, [world.rows(100), (novel, np.full(100, 4))])
    result = cli("merge", "model.elm", *files, "-o", "all.elm", "--label", "leak", "--label", "cavitation")
    assert "No device was taught leak" in result.stderr
    assert np.mean(load("all.elm").predict(novel) == "cavitation") > 0.9 and load("all.elm").n_outputs == 4
    assert "--label" in cli("merge", "model.elm", *files, "-o", "unnamed.elm").stderr


def test_a_merge_that_would_be_wrong_is_refused(cli):
    world = World("regress")
    for name, forgetting in (("plain.elm", 1), ("forgets.elm", 0.99)):
        world.model(forgetting=forgetting).save(name)
    shares = [world.rows(50), world.rows(50)]
    files = states(load("forgets.elm"), shares)
    assert "This model forgets" in cli("merge", "forgets.elm", *files, "-o", "out.elm", status=1).stderr
    assert "another model's" in cli("merge", "plain.elm", *files, "-o", "out.elm", status=1).stderr
    states(load("plain.elm"), shares)
    assert "count twice" in cli("merge", "plain.elm", *files, files[0], "-o", "out.elm", status=1).stderr
    assert "no.state: cannot read" in cli("merge", "plain.elm", "no.state", "-o", "out.elm", status=1).stderr
    cli("merge", "plain.elm", *files, "-o", "plain.elm", status=2)
    assert not Path("out.elm").exists()


def test_a_detector_never_learns_rows_that_are_labelled_as_faults(cli):
    rng = np.random.default_rng(0)
    healthy, later = (pd.DataFrame(rng.normal(size=(400, 3)), columns=list("abc")) for _ in range(2))
    faulty = (later + 9).assign(state="worn")
    for name, table in {"first": healthy, "later": later, "faulty": faulty}.items():
        table.to_csv(f"{name}.csv", index=False)
    healthy.assign(state="ok").to_csv("first.csv", index=False)
    pd.concat([faulty, later.assign(state="ok")]).to_csv("mixed.csv", index=False)
    cli("train", "first.csv", "--task", "anomaly", "--learnable")
    trained = Path("model.elm").read_bytes()
    assert "--normal" in cli("update", "model.elm", "faulty.csv", status=1).stderr
    assert Path("model.elm").read_bytes() == trained
    assert 'Left out 400 labelled "worn"' in cli("update", "model.elm", "mixed.csv", "-o", "mixed.elm").stderr
    cli("update", "model.elm", "later.csv", "-o", "later.elm")
    np.testing.assert_allclose(load("mixed.elm").outputs(later), load("later.elm").outputs(later))
    assert "before it learned 400 more" in " ".join(cli("info", "mixed.elm").stdout.split())
    assert "Learned from 400" in cli("update", "model.elm", "faulty.csv", "--normal", "worn").stdout


def test_a_spare_class_can_show_in_an_input_that_training_had_no_use_for(cli):
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(1500, 8))).add_prefix("v")
    table = x.assign(y=np.where(x.v0 > 0, "high", "low"))
    table[:600].to_csv("first.csv", index=False)
    table.loc[::3, ["v5", "y"]] = table.loc[::3].assign(v5=x.v5 + 6, y="new")[["v5", "y"]]
    table[600:1200].to_csv("later.csv", index=False)
    cli("train", "first.csv", "--spare-classes", 1)
    cli("update", "model.elm", "later.csv")
    assert (load("model.elm").predict(table[1200::3]) == "new").mean() > 0.95


def test_an_update_far_from_training_gets_a_warning(cli):
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)), columns=["flow", "y"])
    x.to_csv("first.csv", index=False)
    x.assign(flow=x.flow + 30).to_csv("later.csv", index=False)
    cli("train", "first.csv", "--learnable", "--hidden", 8)
    assert "Warning" not in cli("update", "model.elm", "first.csv").stderr
    assert '"flow" reaches' in cli("update", "model.elm", "later.csv").stderr
