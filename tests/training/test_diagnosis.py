import numpy as np

from edgeelm.dataset import Dataset
from edgeelm.training.fit import fit_model
from edgeelm.training.options import Settings
from edgeelm.training.prepare.recordings import FeaturePlan
from tests.signals import hum, recording_inputs


def recordings(*signals):
    x = np.concatenate(signals).reshape(-1, 128)
    count = len(x) // len(signals)
    y, starts = np.repeat(np.arange(len(signals)), count), np.tile(128 * np.arange(count), len(signals))
    labels = tuple(map(str, range(len(signals))))
    problem = Dataset(recording_inputs(128), x, y[:, None] * 1.0, ("class",), labels, groups=y, starts=starts)
    return FeaturePlan().applied_to(problem)


def test_perfect_validation_keeps_a_linear_model():
    model = fit_model(recordings(hum(6400, 0.05), hum(6400, 0.1, 1)), Settings())
    assert model.training["steps"] == ["linear model"]
    assert model.training["validation"]["method"] == "stretches of time"


def test_classes_that_differ_by_a_tenth_in_loudness_alone_are_told_apart():
    def problem(seed):
        return recordings(*(1.1**k * hum(25_600, 1 / 16, seed + k, noise=0.05) for k in range(3)))

    model, new = fit_model(problem(0), Settings()), problem(10)
    assert np.mean(model.outputs(new.x).argmax(axis=1) == new.y[:, 0]) > 0.99
