"""The rule itself, on answers with known faults."""

from dataclasses import replace

import numpy as np
import pytest

from edgeelm.errors import EdgeElmError, EdgeElmWarning
from edgeelm.harness import export_model
from edgeelm.harness.parity import Answers, compare, likely_cause
from edgeelm.harness.precision import integer_score
from edgeelm.harness.reference import Reference
from edgeelm.training.summary import without_rows
from tests.export.models import ill_conditioned
from tests.support import random_model


def reference(task, outputs, sigma=1.0, threshold=0.0):
    outputs = np.array(outputs, dtype=float)
    x = np.zeros((len(outputs), 1), np.float32)
    return Reference("id", task, [], 1.0, threshold, x, outputs, np.full(outputs.shape[1], sigma))


def passes(expected, decisions, outputs=None, **more):
    outputs = expected.outputs if outputs is None else np.array(outputs)
    return compare(expected, Answers(np.array(decisions), True, outputs, **more)).passed


@pytest.mark.parametrize(("error", "passed"), [(0.9e-3, True), (-1.1e-3, False), (np.nan, False), (np.inf, False)])
def test_the_limit_is_a_ten_thousandth_of_sigma(error, passed):
    assert passes(reference("regress", [[0.0], [1.0]], sigma=10), [0, 0], [[0.0], [1 + error]]) is passed


def test_an_output_may_be_rounded_to_float32_but_no_more():
    expected = reference("regress", [[101325.003]], sigma=5)
    assert passes(expected, [0], np.float32([[101325.003]])) and not passes(expected, [0], [[101325.02]])


@pytest.mark.parametrize(
    ("gap", "decision", "passed"), [(5e-5, 1, True), (2e-4, 1, False), (0, -1, False), (0, 2, False)]
)
def test_a_label_may_differ_only_at_a_tie(gap, decision, passed):
    assert passes(reference("classify", [[1.0, 1.0 - gap]]), [decision]) is passed


@pytest.mark.parametrize(("score", "passed"), [(2.0001, True), (2.001, False)])
def test_an_alarm_may_differ_only_at_the_threshold(score, passed):
    assert passes(reference("anomaly", [[score]], sigma=2, threshold=2), [0]) is passed


def test_probabilities_count_even_when_scores_agree():
    expected = reference("classify", [[0.0, 0.0]])
    assert passes(expected, [0], probabilities=np.array([[0.5, 0.5]]))
    assert not passes(expected, [0], probabilities=np.array([[0.5002, 0.4998]]))


def test_integers_are_bit_exact_and_only_a_requantised_row_gets_more_room():
    q, int_y = np.int16([[100]]), np.int32([[7]])
    expected = replace(reference("regress", [[0.0]]), q=q, int_y=int_y, int_outputs=np.array([[0.001]]))
    assert passes(expected, [0], [[0.001]], q=q, int_y=int_y)
    assert not passes(expected, [0], [[0.001]], q=q, int_y=int_y + 1)
    assert not passes(expected, [0], [[0.002]], q=q, int_y=int_y)
    assert passes(expected, [0], [[0.002]], q=q + 1, int_y=int_y)
    assert not passes(expected, [0], [[0.004]], q=q + 1, int_y=int_y)
    assert not passes(expected, [0], [[0.001]], q=q + 2, int_y=int_y)


def test_an_integer_model_that_scores_worse_gets_a_warning():
    model = without_rows(random_model(task="regress"))
    summary = replace(model.examples.summary, integer_scores=np.array([0, 0.01]))
    model = replace(model, examples=replace(model.examples, summary=summary))
    with pytest.warns(EdgeElmWarning, match="worse: RMSE 0.010 σ, against 0.000 σ"):
        integer_score(model, Reference.of(model, "int"))


def test_an_export_that_integers_would_spoil_needs_force(tmp_path):
    model = without_rows(random_model())
    summary = replace(model.examples.summary, integer_scores=np.array([0.99, 0.67]))
    model = replace(model, examples=replace(model.examples, summary=summary))
    with pytest.raises(EdgeElmError, match=r"67.*--force"):
        export_model(model, tmp_path, c_header=True, precision="int")
    assert not list(tmp_path.iterdir())
    with pytest.warns(EdgeElmWarning, match="worse"):
        export_model(model, tmp_path, c_header=True, precision="int", force=True)


def test_the_error_that_is_reported_is_the_true_one():
    parity = compare(reference("regress", [[101325.003]], sigma=5), Answers(np.zeros(1), True, np.float32([[101325]])))
    assert parity.max_error == pytest.approx(0.003 / 5) and parity.output_step == 2**-7 / 5
    assert "6.0e-04 σ, over the usual 1.0e-04 only because float32" in parity.describe()


def test_a_target_that_float32_cannot_resolve_is_refused_by_name(tmp_path):
    model = random_model(task="regress")
    model = replace(model, stages=(*model.stages[:-1], replace(model.readout, bias=[0, 1e7, 0])))
    with pytest.raises(EdgeElmError, match=r'steps of 1 σ.*"y1" lies around (1e\+07|99999).*Subtract'):
        export_model(model, tmp_path, onnx=True)


@pytest.mark.parametrize(("value", "named"), [(-9999, True), (10, False)])
def test_a_mismatch_names_an_extreme_input_and_blames_c_only_if_weights_cancel(value, named):
    def cause(model):
        expected = Reference.of(model)
        expected.x[7, 2] = value
        wrong = expected.outputs + (np.arange(len(expected.x)) == 7)[:, None]
        return likely_cause(model, expected, compare(expected, Answers(np.zeros(len(wrong)), True, wrong)))

    sound = cause(random_model(task="regress"))
    assert ('"x3" = -9999' in sound) == named and "--C" not in sound and "--C" in cause(ill_conditioned())
