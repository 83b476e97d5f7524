import numpy as np
import pytest

from edgeelm import Learnable, Settings, chip_budget
from edgeelm.dataset import Dataset
from edgeelm.errors import UsageError
from edgeelm.model import Column, Inputs
from edgeelm.training.fit import fit_model
from edgeelm.training.plan import plan_of
from edgeelm.variants import variant_of


def problem(task):
    rng = np.random.default_rng(0)
    if task == "forecast":
        rows = np.lib.stride_tricks.sliding_window_view(np.sin(np.arange(400) / 3) ** 3 + rng.normal(0, 0.05, 400), 10)
        return Dataset(Inputs((Column("y"),), "series", 8), rows[:, :8], rows[:, 8:], ("y",))
    x = rng.normal(size=(400, 6)) @ rng.normal(size=(6, 6))
    return Dataset(Inputs.numbered(6), x, np.sin(x[:, :1]), ("y",))


@pytest.mark.parametrize("precision", ["float32", "int"])
@pytest.mark.parametrize(
    ("task", "options"),
    [("anomaly", {}), ("forecast", {}), ("regress", {"method": "i-elm"}), ("regress", {"ensemble": 3})],
)
def test_every_task_fits_a_budget_and_records_a_frontier(task, options, precision):
    settings = Settings(effort="fast", budget=chip_budget(2500, precision=precision), variant=variant_of(**options))
    model = fit_model(problem(task), settings, task)
    spent, points = model.training["budget"], model.training["frontier"]
    (chosen,) = (point for point in points if point["chosen"])
    assert chosen["flash_bytes"] == spent["flash_bytes"] <= 2500 and spent["precision"] == precision
    assert chosen["n_hidden"] == model.n_hidden and len(points) > 1


@pytest.mark.parametrize(
    ("settings", "task", "learnable", "words"),
    [
        (Settings(variant=variant_of("hinge")), "forecast", None, "for classes"),
        (Settings(variant=variant_of("chaos")), "anomaly", None, "--method chaos"),
        (Settings(C=np.inf), "regress", Learnable(), "finite C"),
        (Settings(solver="svd"), "anomaly", None, "Leave out --solver"),
    ],
)
def test_the_plan_refuses_what_does_not_combine(settings, task, learnable, words):
    with pytest.raises(UsageError, match=words):
        plan_of(settings, task, None, learnable)


def test_a_detector_that_learns_fits_a_budget():
    settings = Settings(effort="fast", budget=chip_budget(12_000, 2000))
    model = fit_model(problem("anomaly"), settings, "anomaly", learnable=Learnable())
    assert model.learning and model.training["budget"]["ram_bytes"] <= 2000
