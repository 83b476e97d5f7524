from pathlib import Path

import numpy as np
import pandas as pd

from edgeelm import load

FLAGS = ("--sep", "~", "--decimal", ",", "--skip-rows", 1, "--encoding", "cp1251")
WITHOUT = ("--sep", "auto", "--decimal", "auto", "--skip-rows", 0, "--encoding", "auto")


def test_a_model_remembers_its_reading_flags_and_a_command_overrides_them_once(cli):
    x = np.random.default_rng(0).normal(size=(120, 2)).round(3)
    frame = pd.DataFrame({"ток": x[:, 0], "шум": x[:, 1], "state": np.where(x[:, 0] > 0, "worn", "ok")})
    Path("odd.csv").write_text("1~2~ok\n" + frame.to_csv(sep="~", decimal=",", index=False), "cp1251")
    frame.to_csv("clean.csv", index=False)
    cli("train", "odd.csv", *FLAGS, "--hidden", 8, "--effort", "fast", "--learnable")
    assert load("model.elm").inputs.names() == ["ток", "шум"]

    cli("evaluate", "model.elm", "clean.csv", *WITHOUT)
    cli("update", "model.elm", "clean.csv", *WITHOUT)
    cli("predict", "model.elm", "odd.csv", "-o", "remembered.csv")
    cli("predict", "model.elm", "clean.csv", *WITHOUT, "-o", "overridden.csv")
    answers = pd.read_csv("remembered.csv")
    assert answers.equals(pd.read_csv("overridden.csv"))
    assert (answers["prediction"] == frame["state"]).mean() > 0.9
