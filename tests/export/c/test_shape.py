"""The code of a header depends on the model's shape alone, and all that training set stands in one block."""

import re

import numpy as np
import pytest

from edgeelm import Learnable, Settings, SignalOptions
from edgeelm.dataset import Dataset
from edgeelm.export.c import to_c_header
from edgeelm.model import Inputs
from edgeelm.quantize import quantize
from edgeelm.training.fit import fit_model
from edgeelm.training.summary import for_saving
from tests.export.c.compiled import run
from tests.signals import recording_inputs

pytestmark = pytest.mark.filterwarnings("ignore::edgeelm.EdgeElmWarning")

FEATURES = "stats,bands,conv,ranges,slices,correlations"


def trained(task, windows, seed, learns=False):
    """Each seed has data of its own, at another scale, so that no weight, scaling or limit is the same."""
    rng = np.random.default_rng(seed)
    inputs = recording_inputs(64, 2) if windows else Inputs.numbered(4)
    kind = np.arange(300) % 2
    x = 6.0**seed * (rng.normal(size=(300, inputs.size)) * (1 + kind[:, None]) + seed)
    y = {"classify": kind[:, None] * 1.0, "regress": x.std(axis=1, keepdims=True), "anomaly": x[:, :0]}[task]
    dataset = Dataset(inputs, x, y, ("y",) * y.shape[1], ("a", "b") if task == "classify" else ())
    settings = Settings(12, "relu,tanh", 10.0, effort="fast", seed=seed, always_validate=True)
    signals = SignalOptions(FEATURES if windows else None)
    return for_saving(fit_model(dataset, settings, task, signals, Learnable(0.999) if learns else None), False)


def outside_the_block(model, precision):
    code = to_c_header(model, "m", precision).partition("*/")[2]  # the opening comment describes the training data
    outside, n_blocks = re.subn(r"(?s)/\* ---- The parameters:.*?/\* ---- The end of the parameters", "", code)
    assert n_blocks == 1
    return outside.splitlines()


@pytest.mark.parametrize("way", ["float32", "int", "learning"])
@pytest.mark.parametrize("windows", [False, True])
@pytest.mark.parametrize("task", ["classify", "regress", "anomaly"])
def test_two_models_of_one_shape_differ_only_in_the_block_of_parameters(task, windows, way):
    first, second = (trained(task, windows, seed, way == "learning") for seed in (0, 3))
    precision = "int" if way == "int" else "float32"
    assert first.activation.runs == second.activation.runs
    assert not np.array_equal(first.readout.weights, second.readout.weights)
    assert outside_the_block(first, precision) == outside_the_block(second, precision)


def test_an_integer_header_gives_floats_the_very_features_of_their_counts(tmp_path):
    model = trained("classify", True, 0)
    integer, rows = quantize(model), np.vstack([model.examples.x[:20], 1e4 * model.examples.x[:5]])
    _, q = run(tmp_path, model, rows, "int", "quantize", model.hidden.n_in)
    np.testing.assert_array_equal(q, integer.quantize_i16(integer.front.scale.apply(rows)))
    assert "m_stats(" not in (tmp_path / "m.h").read_text()
