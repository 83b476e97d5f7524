"""The graph ELM and the convolution features."""

import numpy as np
import pytest
from scipy import sparse
from skl2onnx import to_onnx as pipeline_to_onnx
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import check_estimator

from edgeelm import ConvELMClassifier, EdgeElmError, ELMClassifier, GraphELMClassifier, RandomConvFeatures
from edgeelm.export import to_c_header, to_onnx
from tests.support import shared_data

DIGITS, NUMBERS = (part[:400] for part in load_digits(return_X_y=True))


def communities(seed=0):
    """Simulated: three groups of nodes with noisy features, linked mostly among themselves. One in ten is labelled."""
    rng = np.random.default_rng(seed)
    truth = np.arange(300) % 3
    edges = np.argwhere(rng.random((300, 300)) < np.where(truth == truth[:, None], 0.03, 0.001))
    return np.eye(3)[truth] + rng.normal(size=(300, 3)), np.where(np.arange(300) < 30, truth, -1), edges, truth


def test_neighbours_help_on_the_training_graph_and_on_a_new_one():
    x, y, edges, truth = communities()
    fit, blind = (GraphELMClassifier(100, hops=hops).fit(x, y, edges) for hops in ("auto", 0))
    assert np.mean(fit.transduction_ == truth) > 0.9 > 0.7 > np.mean(blind.transduction_ == truth)
    x, _, edges, truth = communities(1)
    assert np.mean(fit.predict(x, edges) == truth) > 0.9
    assert np.mean(fit.predict_proba(x, edges).argmax(axis=1) == truth) > 0.9


def test_the_form_of_the_graph_the_features_and_the_labels_changes_nothing():
    x, y, edges, _ = communities()
    names = np.array(["a", "b", "c", None])
    matrix = sparse.coo_matrix((np.ones(len(edges)), edges.T[::-1]), (300, 300))
    expected = names[GraphELMClassifier(50).fit(x, y, edges).transduction_].tolist()
    assert GraphELMClassifier(50).fit(sparse.csr_matrix(x), names[y], matrix).transduction_.tolist() == expected
    assert GraphELMClassifier(50).fit(x * 1e6, names[y], np.vstack([edges, edges])).transduction_.tolist() == expected


def test_cora_reaches_81_percent():
    cora = dict(np.load(shared_data("cora.npz")))
    known = np.where(np.isin(np.arange(len(cora["labels"])), cora["train"]), cora["labels"], -1)
    fit = GraphELMClassifier().fit(cora["features"], known, cora["edges"])
    assert np.mean((fit.transduction_ == cora["labels"])[cora["test"]]) >= 0.81


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"edges": [[0, 300]]}, r"Edge 0 is \[0, 300\]"),
        ({"edges": np.zeros((2, 7), dtype=int)}, "Transpose"),
        ({"edges": sparse.identity(5)}, "300 × 300"),
        ({"y": np.full(300, -1)}, "at least two"),
    ],
)
def test_a_bad_graph_gets_a_clear_error(change, message):
    x, y, edges, _ = communities()
    with pytest.raises(EdgeElmError, match=message):
        GraphELMClassifier(10).fit(x, **{"y": y, "edges": edges, **change})


@pytest.mark.parametrize("estimator", [RandomConvFeatures(), ConvELMClassifier(8)], ids=repr)
def test_scikit_learns_checks_pass(estimator):
    assert sum(result["status"] == "passed" for result in check_estimator(estimator, on_skip=None)) > 40


def test_convolution_beats_a_plain_layer_of_equal_width_on_digits_that_move_about():
    images = np.zeros((400, 14, 14))
    for image, digit, (top, left) in zip(
        images, DIGITS, np.random.default_rng(0).integers(7, size=(400, 2)), strict=True
    ):
        image[top : top + 8, left : left + 8] = digit.reshape(8, 8)
    rows = images.reshape(400, -1)
    convolved = ConvELMClassifier(128, grid=1).fit(images[:300], NUMBERS[:300])
    plain = ELMClassifier(convolved.n_hidden_, effort="fast").fit(rows[:300], NUMBERS[:300])
    assert convolved.score(rows[300:], NUMBERS[300:]) > plain.score(rows[300:], NUMBERS[300:]) + 0.2


def test_both_searches_tune_the_filters_inside_a_pipeline():
    features = make_pipeline(RandomConvFeatures(kernel_size=3), ELMClassifier(64, "relu", 1.0, effort="fast"))
    whole = make_pipeline(MinMaxScaler(), ConvELMClassifier(kernel_size=3, grid=2))
    for search in (
        GridSearchCV(features, {"randomconvfeatures__n_filters": [1, 8]}, cv=2),
        RandomizedSearchCV(whole, {"convelmclassifier__n_filters": [1, 8]}, n_iter=2, cv=2),
    ):
        assert list(search.fit(DIGITS, NUMBERS).best_params_.values()) == [8]


def test_images_of_the_wrong_shape_get_a_clear_error():
    with pytest.raises(EdgeElmError, match=r"64 values cannot have the shape \(7, 9\)"):
        RandomConvFeatures(image_shape=(7, 9)).fit(DIGITS)
    with pytest.raises(EdgeElmError, match=r"\(4, 16\)"):
        RandomConvFeatures().fit(DIGITS).transform(DIGITS.reshape(-1, 4, 16))


@pytest.mark.parametrize("export", [to_onnx, to_c_header, lambda fit: fit.to_model()])
def test_export_is_refused(export):
    for fit in (GraphELMClassifier(10).fit(*communities()[:3]), ConvELMClassifier(2).fit(DIGITS, NUMBERS)):
        with pytest.raises(EdgeElmError, match="runs in Python only"):
            export(fit)


@pytest.mark.parametrize(
    "steps",
    [(RandomConvFeatures(2), ELMClassifier(8, "relu", 1.0, effort="fast")), (MinMaxScaler(), ConvELMClassifier(2))],
)
def test_export_is_refused_inside_a_pipeline(steps):
    with pytest.raises(EdgeElmError, match="runs in Python only"):
        pipeline_to_onnx(make_pipeline(*steps).fit(DIGITS, NUMBERS), DIGITS[:1].astype(np.float32))
