"""A model is never given counts at another gain, or values in another unit, without the user's say."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeelm import load
from edgeelm.export import to_c_header
from edgeelm.export.examples import example_for
from edgeelm.training.prepare.recordings import gain_of_steps

QUICK = ("--effort", "fast", "--hidden", 16, "--activation", "relu", "--C", 10)
WINDOWS = ("--window", 64, "--features", "stats", *QUICK)


def record(folder, levels, saved=lambda x: x, seed=0):
    """Write noise at each level as a class of its own."""
    rng = np.random.default_rng(seed)
    for number, level in enumerate(levels):
        Path(f"{folder}/c{number}").mkdir(parents=True)
        for take in range(3):
            np.save(f"{folder}/c{number}/{take}.npy", saved(level * rng.normal(size=1280)))


@given(st.floats(3, 20_000), st.integers(10, 3000), st.integers(-8000, 8000), st.sampled_from([np.float32, float]))
def test_the_step_between_values_gives_the_counts_back(gain, spread, offset, saved_as):
    counts = np.rint(np.random.default_rng(0).normal(offset, spread, 20_000))
    values = (counts / gain).astype(saved_as).astype(float)
    np.testing.assert_array_equal(np.rint(values * gain_of_steps(values)), counts)


@pytest.mark.parametrize(("gain", "decimals"), [(256, 3), (4096, 4), (16384, 6), (938.7, 5)])
def test_the_gain_is_found_in_values_that_were_saved_with_few_digits(gain, decimals):
    counts = np.rint(np.random.default_rng(0).normal(gain, 200, 20_000))
    assert gain_of_steps(np.round(counts / gain, decimals)) == pytest.approx(gain, rel=1e-5)


@pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
@pytest.mark.parametrize(
    ("saved", "flags", "gain"),
    [
        (lambda x: np.rint(x * 4096) / 4096, (), 4096),
        (lambda x: x, ("--counts-per-unit", 2000), 2000),
        (lambda x: x, (), None),
        (lambda x: np.round(x, 3), (), None),
    ],
    ids=["steps", "stated", "no steps", "three decimals"],
)
def test_the_application_builds_only_if_the_gain_is_known(cli, saved, flags, gain):
    record("takes", [0.1, 1], saved)
    cli("train", "takes", *WINDOWS, *flags)
    model = load("model.elm")
    Path("m.h").write_text(to_c_header(model, "m", "int"))
    Path("application.c").write_text(example_for(model, "application.c", "m", in_counts=True))
    command = ["cc", "-fsyntax-only", "application.c"]
    built = subprocess.run(command, capture_output=True, text=True, check=False)
    if gain:
        assert built.returncode == 0 and model.inputs.counts.per_unit.tolist() == [gain]
    else:
        assert built.returncode != 0 and "--counts-per-unit" in built.stderr
        subprocess.run([*command, "-DM_COUNTS_CONVERTED"], check=True)


def test_classes_too_faint_for_the_counts_are_lost_in_validation_too(cli):
    record("old", [1, 1e-5, 3e-5])
    record("new", [1, 1e-5, 3e-5], seed=1)
    result = cli("train", "old", *WINDOWS, "--precision", "int", "--test", "new", "--json")
    facts = json.loads(result.stdout)
    assert facts["validation"]["score"] == pytest.approx(facts["test"]["accuracy"], abs=0.1)
    assert facts["validation"]["score"] < 0.8 and "less than one count" in result.stderr


def write_temperatures(path, fahrenheit=False, unit=None, cell="{:.2f}"):
    rng = np.random.default_rng(0)
    celsius = rng.uniform(20, 60, 200)
    values = [cell.format(value) for value in (1.8 * celsius + 32 if fahrenheit else celsius)]
    frame = pd.DataFrame({"temp": values, "load": rng.normal(size=200), "state": np.where(celsius > 45, "hot", "ok")})
    header, *rows = frame.to_csv(index=False).splitlines()
    Path(path).write_text("\n".join([header, *([f"{unit},[kW],[-]"] if unit else []), *rows]), encoding="utf-8")


@pytest.mark.parametrize("command", ["predict", "evaluate"])
def test_fahrenheit_for_celsius_is_refused_unless_the_user_insists(cli, command):
    write_temperatures("c.csv")
    write_temperatures("f.csv", fahrenheit=True)
    cli("train", "c.csv", *QUICK)
    refusal = cli(command, "model.elm", "f.csv", status=1).stderr
    assert '"temp"' in refusal and "--extrapolate" in refusal
    assert "Far outside" in cli(command, "model.elm", "f.csv", "--extrapolate").stderr


def write_oil(path, seed, n_rows=150, gain=1.0, offset=0.0):
    rng = np.random.default_rng(seed)
    celsius = rng.uniform(20, 90, n_rows)
    columns = {"oil": gain * celsius + offset, "flow": rng.normal(size=n_rows)}
    pd.DataFrame({**columns, "state": np.where(celsius > 60, "hot", "ok")}).to_csv(path, index=False)


def test_two_scales_of_temperature_are_refused_though_no_file_states_them(cli):
    write_oil("monday.csv", 0)
    write_oil("tuesday.csv", 1)
    write_oil("other.csv", 2, 80, 1.8, 32)
    files = "monday.csv", "other.csv", "tuesday.csv"
    assert "--keep oil" in cli("train", *files, *QUICK, status=1).stderr
    cli("train", *files, *QUICK, "--keep", "oil")
    cli("train", "monday.csv", *QUICK, "--learnable")
    assert "--force" in cli("update", "model.elm", "other.csv", "-o", "newer.elm", status=1).stderr
    assert not Path("newer.elm").exists()
    cli("update", "model.elm", "other.csv", "-o", "newer.elm", "--force")


@pytest.mark.parametrize(("gain", "offset"), [(1, 0), (1, 76), (1, 273), (1.8, 0), (10, 0)])
def test_another_load_is_not_taken_for_another_unit(cli, gain, offset):
    write_oil("light.csv", 0)
    write_oil("heavy.csv", 1, 150, gain, offset)
    cli("train", "light.csv", "heavy.csv", *QUICK)
    cli("train", "light.csv", *QUICK, "--learnable")
    cli("update", "model.elm", "heavy.csv", "-o", "newer.elm")


def test_vibration_is_not_taken_for_a_temperature(cli):
    rng = np.random.default_rng(0)
    np.save("soft.npy", rng.normal(50, 10, 6400))
    np.save("loud.npy", rng.normal(122, 18, 6400))
    cli("train", "soft.npy", "loud.npy", "--window", 64, *QUICK)


def test_fractions_of_full_scale_are_refused_by_a_model_of_counts(cli):
    rng = np.random.default_rng(0)
    for label, size in {"soft": 300, "loud": 900}.items():
        np.save(f"{label}.npy", rng.normal(0, size, 3000).astype(np.int16))
    cli("train", "soft.npy", "loud.npy", "--window", 64, *QUICK)
    np.save("scaled.npy", np.load("loud.npy") / 32768)
    assert "whole counts" in cli("predict", "model.elm", "scaled.npy", status=1).stderr
    np.save("at_rest.npy", rng.integers(-1, 2, 640))
    cli("predict", "model.elm", "at_rest.npy")


def test_a_detector_is_given_data_far_outside_its_training(cli):
    write_temperatures("c.csv")
    write_temperatures("f.csv", fahrenheit=True)
    cli("train", "c.csv", "--task", "anomaly", "--drop", "state", "--effort", "fast")
    cli("predict", "model.elm", "f.csv", "-o", "answers.csv")
    assert pd.read_csv("answers.csv").prediction.mean() > 0.9


@pytest.mark.parametrize(
    ("celsius", "fahrenheit"), [({"unit": "[°C]"}, {"unit": "[°F]"}), ({"cell": "{:.1f} °C"}, {"cell": "{:.1f} °F"})]
)
def test_files_that_state_different_units_are_refused(cli, celsius, fahrenheit):
    write_temperatures("c.csv", **celsius)
    write_temperatures("f.csv", fahrenheit=True, **fahrenheit)
    assert "Convert" in cli("train", "c.csv", "f.csv", *QUICK, status=1).stderr
    cli("train", "c.csv", *QUICK)
    assert "Convert" in cli("predict", "model.elm", "f.csv", "--extrapolate", status=1).stderr
