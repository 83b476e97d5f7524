from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeelm import EdgeElmError
from edgeelm.export.c import constant_bytes
from edgeelm.model import ACTIVATIONS, Dense, Examples
from edgeelm.quantize import quantize
from tests.support import float32, random_model


def with_layers(model, hidden=None, readout=None):
    return replace(model, stages=(*model.front, hidden or model.hidden, model.activation, readout or model.readout))


def error_in_sigma(model, rows):
    expected = model.outputs(rows)
    return np.sqrt(np.mean(((quantize(model).outputs(rows) - expected) / expected.std(axis=0)) ** 2))


@given(st.sampled_from(sorted(ACTIVATIONS)), st.integers(1, 30), st.integers(4, 60), st.integers(0, 99))
def test_every_activation_stays_close_to_float(name, n_inputs, n_hidden, seed):
    model = random_model(n_inputs, ((name, n_hidden),), 2, "regress", seed)
    assert np.abs(quantize(model).outputs(model.examples.x) - model.outputs(model.examples.x)).max() < 0.01


def test_features_between_0_and_1_keep_their_accuracy():
    rows = float32(np.random.default_rng(0).uniform(size=(500, 5)))
    model = random_model()
    model = replace(model, stages=model.stages[1:], examples=Examples(rows[:100], np.zeros((100, 1))))
    assert error_in_sigma(model, rows) < 1e-3


def test_a_nearly_linear_layer_with_large_cancelling_weights():
    model = random_model(3, (("tanh", 120),), 1, "regress")
    model = with_layers(model, Dense(model.hidden.weights / 8, model.hidden.bias / 8))
    scaler = model.front[0]
    features = np.random.default_rng(1).uniform(-2, 2, size=(2000, 3))
    h = model.neurons(features)
    target = features[:, :1] * features[:, 1:2] + features[:, 2:] ** 3 / 4
    beta = np.linalg.solve(h.T @ h + 1e-5 * np.eye(120), h.T @ target)
    assert np.abs(beta).sum() > 1000
    model = with_layers(model, readout=Dense(beta, [0.0]))
    assert error_in_sigma(model, features / scaler.scale + scaler.mean) < 0.02


def test_an_outlier_among_the_examples_costs_typical_rows_little():
    model = random_model(6, (("relu", 60),), 2, "regress")
    rows = model.examples.x.copy()
    rows[0, 0] += 200 / model.front[0].scale[0]
    model = replace(model, examples=replace(model.examples, x=float32(rows)))
    assert error_in_sigma(model, rows[1:]) < 0.005
    np.testing.assert_allclose(quantize(model).outputs(rows[:1]), model.outputs(rows[:1]), atol=0.02)


def test_each_target_keeps_its_own_precision():
    model = random_model(task="regress")
    readout = Dense(model.readout.weights * [1e-6, 1e6, 1], [0, 0, 1e6])
    assert error_in_sigma(with_layers(model, readout=readout), model.examples.x) < 1e-3


def test_weights_off_the_grid_are_rounded_onto_it():
    model = random_model(20, (("relu", 30),), task="regress")
    hidden = Dense(np.random.default_rng(0).normal(size=(20, 30)) / 4, model.hidden.bias)
    assert error_in_sigma(with_layers(model, hidden), model.examples.x) < 0.02


@pytest.mark.parametrize("name", ["relu", "tanh", "cos"])
def test_dead_neurons_and_a_constant_output_are_harmless(name):
    model = random_model(4, ((name, 8),), 2, "regress")
    hidden = Dense(model.hidden.weights * [0, 0, 1e-12, 1e-4, 1, 1, 1, 1], [0, 2, 1, 1, 0, 0, 0, 0])
    model = with_layers(model, hidden, Dense(model.readout.weights * [1, 0], [0, 7.1]))
    np.testing.assert_allclose(quantize(model).outputs(model.examples.x), model.outputs(model.examples.x), atol=5e-3)


def test_a_detector_flags_the_same_rows_and_its_score_saturates():
    model = random_model(12, (("tanh", 6),), task="anomaly")
    integer, rows = quantize(model), model.examples.x
    np.testing.assert_allclose(integer.outputs(rows), model.outputs(rows), rtol=0.01)
    clear = np.abs(model.outputs(rows)[:, 0] / model.head.threshold - 1) > 0.01
    np.testing.assert_array_equal(integer.predict(rows)[clear], model.predict(rows)[clear])
    assert integer.predict_int(np.full((1, 12), 32767)).item() > 500 * integer.score.threshold
    assert integer.predict(rows * 1e20).all()


def test_what_integers_cannot_resolve_is_refused():
    detector = random_model(task="anomaly")
    with pytest.raises(EdgeElmError, match="threshold is too small"):
        quantize(replace(detector, head=replace(detector.head, threshold=1e-12)))
    model = random_model(runs=(("tanh", 4),))
    with pytest.raises(EdgeElmError, match="too wide a range"):
        quantize(replace(model, examples=replace(model.examples, x=model.examples.x * 1e9)))


def test_a_model_that_could_overflow_cannot_be_built():
    integer = quantize(random_model())
    with pytest.raises(EdgeElmError, match="outputs must fit int32"):
        replace(integer, intercept=np.full(3, 2**31 - 9))
    with pytest.raises(EdgeElmError, match="sums must fit int32"):
        replace(integer.hidden, bias=np.full(12, 2**31 - 9))


def test_biases_take_16_bits_unless_that_would_cost_accuracy():
    model = random_model(4, (("relu", 40),), 1, "regress")
    far = model.hidden.weights * np.where(np.arange(40), 1, 1e-5)  # beside so small a W, neuron 0's bias is huge
    uneven = with_layers(model, Dense(far, model.hidden.bias))
    assert constant_bytes(uneven, "int") - constant_bytes(model, "int") == 2 * 40
    assert max(error_in_sigma(either, model.examples.x) for either in (model, uneven)) < 1e-3
