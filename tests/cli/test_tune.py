import json
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.support import need

SMALL = ("--hidden", "5,30", "--C", "0.0123456789,10", "-o", "maps.svg")


def write_pumps(path):
    rng = np.random.default_rng(0)
    x = rng.lognormal(0, 1.5, size=(150, 3))
    fault = np.where(np.log(x[:, 0] * x[:, 1]) + rng.normal(size=150) > 1.5, "外圈故障", "ok")
    columns = {"it's $fault": fault, "a": x[:, 0], "b": x[:, 1], "-c; d": x[:, 2], "pump id": np.arange(150) % 15}
    pd.DataFrame(columns).to_csv(path, index=False)


def reproduced(cli, found):
    """What `train` reports, given the words that a real shell makes of the command."""
    need("sh")
    script = f"edgeelm() {{ printf '%s\\n' \"$@\"; }}; {found['command']}"
    words = subprocess.run(["sh", "-c", script], capture_output=True, encoding="utf-8", check=True).stdout.splitlines()
    return json.loads(cli(*words, "--json").stdout)


@pytest.mark.parametrize(
    "options",
    [
        ["--target", "it's $fault", "--drop", "-c; d", "--group", "pump id", "--balanced", "--activation", "tanh,sin"],
        ["--target", "a", "--target", "b", "--task", "regress", "--weight-scale", "0.5"],
    ],
)
def test_the_command_it_gives_trains_the_best_cell(cli, options):
    write_pumps(name := "-my $HOME's `pumps`.csv")
    found = json.loads(cli("tune", *options, *SMALL, "--seed", 7, "--json", "--", name).stdout)
    trained, best = reproduced(cli, found), found["best"]
    assert (trained["n_hidden"], trained["C"]) == (best["n_hidden"], best["C"])
    assert trained["validation"]["score"] == pytest.approx(best["validation_by_seed"][0], abs=1e-9)
    assert trained["validation"].items() >= found["command_validation"].items()
    assert len(set(best["validation_by_seed"])) > 1


@pytest.mark.parametrize(
    "options",
    [
        ["--target", "state", "--window", 32, "--hop", 16, "--features", "stats,conv"],
        ["--target", "level", "--drop", "state", "--lags", 6, "--horizon", 2],
    ],
)
def test_so_does_that_for_windows_and_for_a_forecast(cli, options):
    noise = np.random.default_rng(0).normal(size=1600)
    state = np.arange(1600) // 800
    level = np.sin(np.arange(1600) / (3 + state)) + noise
    pd.DataFrame({"level": level, "state": np.array(["idle", "busy"])[state]}).to_csv("log.csv", index=False)
    found = json.loads(cli("tune", "log.csv", *options, *SMALL, "--seeds", 1, "--json").stdout)
    assert "time" in found["method"]
    assert reproduced(cli, found)["validation"]["score"] == pytest.approx(found["best"]["validation"], abs=1e-9)


def test_it_prints_and_draws_both_maps(cli):
    write_pumps("pumps.csv")
    arguments = ("tune", "pumps.csv", "--target", 1, *SMALL)
    found, text = json.loads(cli(*arguments, "--json").stdout), cli(*arguments).stdout
    image = Path("maps.svg").read_text(encoding="utf-8")
    for side, table in zip(("training", "validation"), text.split("\n\n"), strict=False):
        assert all(f"{100 * score:.1f}" in table and f"{100 * score:.1f}" in image for score in np.ravel(found[side]))
    assert found["command"] in text
    assert "\x1b" not in text


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["-o", "maps.txt"], ".png"),
        (["--hidden", "10,x"], "'x'"),
        (["--activation", "auto"], "Name an activation"),
        (["--task", "anomaly"], "detector"),
        (["--seed", 2**32 - 1], "seed"),
    ],
)
def test_wrong_usage_is_refused_before_any_data_is_read(cli, options, cause):
    assert cause in cli("tune", "absent.csv", *options, status=2).stderr
