"""A detector of clips acts on what it sees, and faulty files that training left out can test a detector."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.harm.support import normal_rows, write


def write_knocks(folder, count, pitch, seed):
    rng, time = np.random.default_rng(seed), np.arange(200)
    Path(folder).mkdir(parents=True)
    for i in range(count):
        ringing = np.sin(pitch * time + rng.uniform(0, 6)) + rng.normal(size=200)
        np.save(f"{folder}/{i}.npy", 40 * ringing * np.exp(-time / 70))


@pytest.mark.parametrize("precision", ["float32", "int"])
def test_a_clip_that_rings_wrongly_raises_the_alarm_though_it_is_no_louder(cli, precision):
    write_knocks("sound", 80, 0.45, seed=0)
    write_knocks("later/sound", 20, 0.45, seed=1)
    write_knocks("later/cracked", 20, 1.9, seed=2)
    cli("train", "sound", "--task", "anomaly", "--clips", "--precision", precision)
    cli("predict", "model.elm", "later", "-o", "answers.csv")
    answers = pd.read_csv("answers.csv")
    is_cracked = answers.file.str.contains("cracked")
    assert answers.decision[is_cracked].mean() >= 0.9 and answers.decision[~is_cracked].mean() <= 0.1


@pytest.mark.parametrize("window", [(), ("--window", 8, "--features", "stats")])
def test_files_that_were_left_out_as_faulty_may_pass_a_gate(cli, window):
    for seed, (folder, size) in enumerate({"healthy": 1, "broken": 9}.items()):
        Path("runs", folder).mkdir(parents=True)
        write(f"runs/{folder}/log.csv", size * normal_rows(600, seed=seed))
    cli("train", "runs", "--task", "anomaly", "--effort", "fast", *window)
    gate = "--require", "steady.alarms>0"
    cli("evaluate", "model.elm", "runs/broken", *gate)
    assert "trained on" in cli("evaluate", "model.elm", "runs/healthy", *gate, status=2).stderr
