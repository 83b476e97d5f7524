"""With no flags, the validation score is one that new machines and later rows will show too."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from edgeelm import load
from edgeelm.data import DataOptions, read_training
from edgeelm.data.layout.groups import groups_in_names

QUICK = ("--effort", "fast", "--hidden", 32, "--activation", "relu", "--C", 10)


def trained(cli, *arguments):
    """Return the validation record and the accuracy on new.csv."""
    facts = json.loads(cli("train", *arguments, *QUICK, "--test", "new.csv", "--json").stdout)
    return facts["validation"], facts["test"]["accuracy"]


def inputs_of(frame, tmp_path, **options):
    frame.to_csv(tmp_path / "table.csv", index=False)
    dataset = read_training([tmp_path / "table.csv"], DataOptions(**options))
    return dataset.inputs.names(), dataset.grouped_by


def pumps(first, seed):
    """Each pump has its own readings and a state that they do not show, so only recognising the pump can score."""
    rng = np.random.default_rng(seed)
    pump = rng.permutation(np.repeat(np.arange(24), 20))
    readings = rng.normal(size=(24, 4))[pump] + 0.2 * rng.normal(size=(len(pump), 4))
    frame = pd.DataFrame(readings, columns=list("abcd"))
    return frame.assign(pump_id=first + pump, state=np.where(pump % 2, "ok", "worn"))


def test_a_shuffled_table_is_validated_on_other_pumps(cli):
    pumps(1, 0).to_csv("old.csv", index=False)
    pumps(101, 1).to_csv("new.csv", index=False)
    validation, _ = trained(cli, "old.csv")
    assert validation["score"] < 0.7 and "pump_id" in validation["method"]
    assert load("model.elm").inputs.names() == list("abcd")
    validation, _ = trained(cli, "old.csv", "--keep", "pump_id")
    assert validation["score"] > 0.85 and "pump_id" in load("model.elm").inputs.names()


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("machineID", range(1, 9)),
        ("Serial number", [f"SN{i}" for i in range(8)]),
        ("subject", ["ann", "bo"]),
        ("unit", range(1, 9)),
        ("batch_id", [4711, 4712, 4800]),
    ],
)
def test_a_column_that_names_machines_or_people_is_the_group(tmp_path, name, values):
    frame = pumps(1, 0).drop(columns="pump_id")
    frame.insert(0, name, np.resize(list(values), len(frame)))
    assert inputs_of(frame, tmp_path) == (list("abcd"), f'column "{name}"')
    assert inputs_of(frame, tmp_path, group="a") == (list("bcd"), 'column "a"')


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("pump", [0, 1]),
        ("motor", [0, 600, 900, 1200, 1500]),
        ("engine", ["petrol", "diesel"]),
        ("mode_id", [1, 2, 3, 4, 5]),
        ("fluid", [1, 2, 3, 4, 5]),
        ("dT", [0.5, 1.5, 2.0]),
    ],
)
def test_a_setting_with_a_like_name_stays_an_input(tmp_path, name, values):
    frame = pumps(1, 0).drop(columns="pump_id")
    frame.insert(0, name, np.resize(values, len(frame)))
    assert inputs_of(frame, tmp_path) == ([name, *"abcd"], None)


def test_a_class_from_one_pump_is_still_learned(cli):
    frame = pumps(1, 0)
    frame.loc[frame.pump_id == 1, ["a", "state"]] = 4.0, "broken"
    frame.to_csv("old.csv", index=False)
    frame[frame.state == "broken"].to_csv("new.csv", index=False)
    result = cli("train", "old.csv", *QUICK, "--test", "new.csv", "--json")
    assert json.loads(result.stdout)["test"]["accuracy"] > 0.9 and "one group only" in result.stderr


@pytest.mark.parametrize(
    ("pattern", "n_groups"),
    [
        ("{label}/{label}_{word}_{take}.wav", 3),
        ("{label}/{word}_{take}.wav", 3),
        ("{label}/pump{who}_day{take}.csv", 3),
        ("user7/{label}/user{who}_{take}.csv", 3),
        ("{label}/motor_{who}00rpm_{take}x.csv", 0),
        ("{label}/take_{who}{take}.wav", 0),
    ],
)
def test_file_names_give_the_group_only_if_they_name_someone(pattern, n_groups):
    labels = {
        Path(pattern.format(label=label, word=word, who=who, take=take)): label
        for label in "012"
        for who, word in enumerate(["jackson", "theo", "lucas"], start=1)
        for take in range(2)
    }
    assert len(set(groups_in_names(labels).values())) == n_groups


def test_recordings_are_validated_on_other_speakers(cli):
    rng = np.random.default_rng(0)
    for who, speaker in enumerate(["jackson", "theo", "lucas", "george"]):
        for digit in range(2):
            Path(f"takes/{digit}").mkdir(parents=True, exist_ok=True)
            pitch = 0.3 + 0.6 * who + 0.3 * ((digit + who) % 2)  # no speaker says a digit as another does
            for take in range(5):
                sound = np.sin(pitch * np.arange(256)) + 0.1 * rng.normal(size=256)
                np.save(f"takes/{digit}/{digit}_{speaker}_{take}.npy", sound)
    arguments = "train", "takes", "--window", 128, "--features", "bands", *QUICK, "--json"
    assert json.loads(cli(*arguments).stdout)["validation"]["score"] < 0.8
    assert json.loads(cli(*arguments, "--group-from", ".*").stdout)["validation"]["score"] > 0.95


def drifting_log(start, stop, rng):
    """The direction that tells the classes apart turns by a quarter of a circle every 400 rows."""
    worn, angle = rng.integers(2, size=stop - start), np.arange(start, stop) * np.pi / 800
    lift = np.column_stack([np.cos(angle), np.sin(angle)]) * (2 * worn[:, None] - 1)
    return worn, 2 * lift + rng.normal(size=lift.shape), angle


@pytest.mark.parametrize("seed", range(3))
def test_a_table_that_drifts_is_validated_on_later_rows(cli, seed):
    rng = np.random.default_rng(seed)
    for name, span in {"old.csv": (0, 800), "new.csv": (800, 960)}.items():
        worn, x, _ = drifting_log(*span, rng)
        pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "state": worn}).to_csv(name, index=False)
    validation, later = trained(cli, "old.csv")
    assert validation["forward"] and validation["score"] < validation["random_score"] - 0.1
    assert validation["score"] == pytest.approx(later, abs=0.1)


def test_a_table_that_does_not_drift_is_validated_on_all_of_its_rows(cli):
    worn, x, _ = drifting_log(0, 800, np.random.default_rng(0))
    frame = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "state": worn}).sample(frac=1, random_state=0)
    frame.to_csv("old.csv", index=False)
    assert json.loads(cli("train", "old.csv", *QUICK, "--json").stdout)["validation"]["rows"] == 800


def test_a_labelled_recording_that_drifts_is_validated_on_later_windows(cli):
    rng, n_runs, run_length = np.random.default_rng(0), 120, 256
    worn = np.arange(n_runs) % 2
    pitch = np.repeat(0.3 + 0.02 * np.arange(n_runs), run_length)
    # Which class is the louder changes as the pitch rises, so the past says little of what comes next.
    louder = np.repeat(worn ^ (np.arange(n_runs) // 24 % 2), run_length)
    x = (1 + louder) * np.sin(np.cumsum(pitch)) + 0.1 * rng.normal(size=len(pitch))
    frame = pd.DataFrame({"x": x, "label": np.repeat(np.where(worn, "worn", "ok"), run_length)})
    frame.to_csv("log.csv", index=False)
    arguments = "train", "log.csv", "--window", 128, "--hop", 64, "--features", "stats,bands", *QUICK, "--json"
    validation = json.loads(cli(*arguments).stdout)["validation"]
    assert validation["forward"] and validation["score"] < 0.7


STATE = np.repeat(["ok", "worn", "broken"], 40)
ORDER = np.random.default_rng(0).permutation(120)


@pytest.mark.parametrize(
    ("name", "values", "order"),
    [
        ("n", np.arange(120), slice(None)),
        ("n", np.arange(120), ORDER),
        ("packet", 5000 + 10 * np.arange(120), slice(None)),
        ("hours", 0.25 * np.arange(120), slice(None)),
        ("dt", np.repeat([0.010, 0.011, 0.012], 40) + ORDER * 1e-6, ORDER),
        ("code", np.repeat([7, 3, 5], 40), ORDER),
        ("is_faulty", np.repeat([0, 1, 1], 40), ORDER),
        ("fault_text", np.repeat(["", "", "pitted", "rough", "cracked", "bent"], 20), ORDER),
    ],
)
def test_a_column_that_gives_the_class_away_is_left_out_unless_it_is_kept(tmp_path, name, values, order):
    frame = pd.DataFrame({name: values, "a": np.random.default_rng(1).normal(size=120), "state": STATE}).iloc[order]
    assert inputs_of(frame, tmp_path)[0] == ["a"]
    assert inputs_of(frame, tmp_path, keep=(name,))[0] == [name, "a"]


def test_a_channel_that_gives_the_class_away_is_left_out_unless_it_is_kept(tmp_path):
    rng, worn = np.random.default_rng(0), np.repeat([0, 1, 0, 1, 0, 1], 100)
    frame = pd.DataFrame({"x": rng.normal(size=600), "dt": 0.01 + 1e-4 * (worn + rng.random(600)), "code": 2.5 * worn})
    frame.assign(label=np.where(worn, "worn", "ok")).to_csv(tmp_path / "log.csv", index=False)
    for keep in ((), ("code",)):
        dataset = read_training([tmp_path / "log.csv"], DataOptions(window=20, keep=keep))
        assert [column.name for column in dataset.inputs.columns] == ["x", *keep]


def test_a_reading_that_the_table_is_sorted_by_stays_an_input(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"wear": np.sort(rng.uniform(size=120)), "a": rng.normal(size=120), "state": STATE})
    assert inputs_of(frame, tmp_path)[0] == ["wear", "a"]


def test_spellings_of_one_label_are_one_class_and_the_label_may_come_first(cli):
    rng = np.random.default_rng(0)
    label = rng.choice(["ok", "ok", "OK", "inner race", "inner race", "Inner_Race"], size=120)
    a = np.char.startswith(np.char.lower(label), "ok") + 0.1 * rng.normal(size=120)
    pd.DataFrame({"label": label, "a": a, "b": rng.normal(size=120)}).to_csv("new.csv", index=False)
    _, accuracy = trained(cli, "new.csv")
    assert load("model.elm").head.labels == ("inner race", "ok") and accuracy > 0.95


def test_folders_that_differ_in_case_are_one_class(tmp_path):
    for seed, folder in enumerate(["monday/ok", "tuesday/OK", "monday/worn", "tuesday/worn"]):
        (tmp_path / folder).mkdir(parents=True)
        np.save(tmp_path / folder / "take.npy", np.random.default_rng(seed).normal(size=64))
    assert read_training([tmp_path / "monday", tmp_path / "tuesday"], DataOptions(window=32)).labels == ("ok", "worn")


def test_the_recall_of_a_rare_class_stands_beside_the_accuracy(cli):
    rng = np.random.default_rng(0)
    faulty = rng.permutation(2000) < 50
    frame = pd.DataFrame({"a": rng.normal(size=2000) + 2 * faulty, "b": rng.normal(size=2000)})
    frame.assign(state=np.where(faulty, "fault", "ok")).to_csv("rows.csv", index=False)
    found = {}
    for flags in ((), ("--balanced",)):
        said = " ".join(cli("train", "rows.csv", *QUICK, *flags).stdout.split())
        [rare] = load("model.elm").training["validation"]["rare_classes"]
        assert f'{rare["found"]} of 50 "fault"' in said and ("--balanced" in said) == (not flags)
        found[flags] = rare["found"]
    assert found[()] < 25 < found[("--balanced",)]
