import json
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx.reference import ReferenceEvaluator

from edgeelm import EdgeElmError, load
from edgeelm.export import to_onnx
from edgeelm.export.identity import model_id
from edgeelm.model import ACTIVATIONS, Dense, Examples, Stage, Standardize
from tests.export.models import HOLDING, TASKS, labelled, recursive, with_text_and_gaps
from tests.support import float32, random_model


def run(model, rows):
    session = onnxruntime.InferenceSession(to_onnx(model).SerializeToString())
    results = session.run(None, {"input": np.asarray(rows, np.float32)})
    return dict(zip([output.name for output in session.get_outputs()], results, strict=True))


def assert_agrees(model):
    x = model.examples.x
    got = run(model, x)
    if model.task == "classify":
        assert got["label"].tolist() == model.predict(x).tolist()
        np.testing.assert_allclose(got["probabilities"], model.predict_proba(x), atol=2e-5)
    elif model.task == "anomaly":
        assert got["anomaly"].tolist() == model.predict(x).tolist()
        np.testing.assert_allclose(got["score"], model.outputs(x)[:, 0], rtol=2e-5, atol=2e-5)
    else:
        np.testing.assert_allclose(got["output"], model.outputs(x), atol=2e-5)


@given(
    st.integers(1, 40),
    st.lists(st.tuples(st.sampled_from(sorted(ACTIVATIONS)), st.integers(1, 20)), min_size=1, max_size=3),
    st.integers(1, 5),
    st.sampled_from(TASKS),
)
def test_any_shape_agrees_with_numpy(n_inputs, runs, n_outputs, task):
    assert_agrees(random_model(n_inputs, runs, n_outputs, task))


def test_there_is_no_hidden_size_limit():
    assert_agrees(random_model(300, (("tanh", 500),), 2))


@pytest.mark.parametrize("kind", HOLDING)
def test_the_graph_is_standard_onnx(kind):
    model = HOLDING[kind]()
    proto = to_onnx(model)
    onnx.checker.check_model(proto, full_check=True)
    assert (proto.ir_version, [(o.domain, o.version) for o in proto.opset_import]) == (8, [("", 17)])
    x = model.examples.x[:9]
    by_specification = ReferenceEvaluator(proto).run(None, {"input": x.astype(np.float32)})[-1]
    np.testing.assert_allclose(by_specification, list(run(model, x).values())[-1], rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(("lags", "n_columns", "horizon"), [(1, 1, 1), (1, 1, 3), (5, 1, 12), (3, 2, 4), (1, 2, 2)])
def test_a_recursive_forecast_slides_over_its_own_answers(lags, n_columns, horizon):
    assert_agrees(recursive(lags, n_columns, horizon))


@pytest.mark.parametrize(
    ("labels", "expected", "refused"),
    [
        ([3, 7, 42], [3, 7, 42], -1),
        (["3", "-1", "42"], [3, -1, 42], -2),
        (["01", "2", "3"], ["01", "2", "3"], ""),
        (["-0", "1"], ["-0", "1"], ""),
        ([str(2**63), "1"], [str(2**63), "1"], ""),
        ([True, False], ["True", "False"], ""),
        ([0.5, 2.0], ["0.5", "2.0"], ""),
        (["inner race", "外圈故障", 'a"b*/'], ["inner race", "外圈故障", 'a"b*/'], ""),
        (["", "x"], ["", "x"], "?"),
    ],
)
def test_labels_come_back_as_typed_and_a_refused_row_gets_none_of_them(labels, expected, refused):
    model = labelled(labels)
    x = model.examples.x
    got = run(model, np.vstack([x, np.full(5, np.nan)]))["label"].tolist()
    assert got == [*(expected[i] for i in model.outputs(x).argmax(axis=1)), refused]


@pytest.mark.parametrize("task", ["classify", "regress", "anomaly"])
def test_exactly_the_rows_that_python_refuses_give_nan(task):
    model = with_text_and_gaps(task)
    rows = np.ones((13, 4))
    for row, (column, value) in enumerate((c, v) for c in range(4) for v in (np.nan, np.inf, -np.inf)):
        rows[row, column] = value
    refused = model.refused(rows).any(axis=1)
    assert refused.sum() == 11
    got = run(model, rows)
    values = list(got.values())[-1].reshape(13, -1)
    assert np.isnan(values[refused]).all() and np.isfinite(values[~refused]).all()
    if task == "anomaly":
        assert ((got["anomaly"] == -1) == refused).all()


def test_a_finite_row_that_overflows_gets_no_class():
    model = random_model(runs=(("linear", 4),))
    model = replace(model, stages=(Standardize(np.zeros(5), np.full(5, 10.0)), *model.stages[1:]))
    assert run(model, np.full((1, 5), 3e38))["label"].tolist() == [""]


@pytest.mark.parametrize(("offset", "spread"), [(0, 1e6), (0, 1e-6), (101325, 5)])
def test_raw_units_do_not_matter(offset, spread):
    base = random_model(task="regress")
    x = float32(offset + spread * np.random.default_rng(0).normal(size=base.examples.x.shape))
    scaler = Standardize(np.full(5, offset), float32(np.full(5, 1 / spread)))
    assert_agrees(replace(base, stages=(scaler, *base.stages[1:]), examples=Examples(x, base.examples.y)))


def test_a_large_intercept_is_added_last():
    base = random_model(runs=(("tanh", 2000),), task="regress")
    model = replace(base, stages=(*base.stages[:-1], Dense(base.readout.weights, np.full(3, 101325.0))))
    for x in (model.examples.x[:1], model.examples.x):
        assert np.abs(run(model, x)["output"] - model.outputs(x)).max() <= np.spacing(np.float32(101325)) * 0.51


def test_metadata_tells_a_caller_how_to_build_a_row():
    metadata = {entry.key: json.loads(entry.value) for entry in to_onnx(with_text_and_gaps()).metadata_props}
    assert metadata["columns"] == ["flow", "pump", "id", "temp"]
    assert metadata["categories"] == {"pump": ["a", "b", "外"]}
    assert metadata["labels"] == ["class 0", "class 1", "class 2"]


def test_the_same_model_gives_the_same_bytes_after_saving(tmp_path):
    model = with_text_and_gaps()
    model.save(tmp_path / "m.elm")
    to_onnx(load(tmp_path / "m.elm"), path=tmp_path / "m.onnx")
    assert (tmp_path / "m.onnx").read_bytes() == to_onnx(model).SerializeToString()


def test_the_model_id_follows_what_the_model_computes():
    model = random_model()
    assert model_id(replace(model, training={"note": 1})) == model_id(model) != model_id(random_model(seed=1))
    assert model_id(labelled("abc")) != model_id(labelled("abd"))


def test_an_unknown_stage_is_refused_by_name():
    class Wavelets(Stage):
        n_in = 5

    model = random_model()
    with pytest.raises(EdgeElmError, match="Wavelets stage cannot be exported to ONNX"):
        to_onnx(replace(model, stages=(Wavelets(), *model.stages)))
