"""However the rows arrive and whoever sums them, the same settings give the same model."""

import tracemalloc
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

from edgeelm import EdgeElmError, ELMClassifier, ELMRegressor
from edgeelm.dataset import Dataset
from edgeelm.model import Inputs
from edgeelm.training import passes
from edgeelm.training.fit import fit_model
from edgeelm.training.options import Settings
from edgeelm.training.prepare import sampling

X, Y = make_classification(6000, 8, n_informative=5, n_classes=3, random_state=0)
X[-1, 2] = np.nan
WHOLE = Dataset(Inputs.numbered(8), X, Y[:, None].astype(float), ("class",), ("a", "b", "c"))
FIXED = Settings(60, "tanh", 10.0, effort="fast")


@given(st.lists(st.integers(0, len(X)), max_size=6))
def test_a_stream_cut_anywhere_gives_the_in_memory_model(cuts):
    def stream():
        return zip(np.split(X, sorted(cuts)), np.split(WHOLE.y, sorted(cuts)), strict=True)

    streamed = fit_model(replace(WHOLE, x=X[::9], y=WHOLE.y[::9], blocks=stream), FIXED)
    expected = fit_model(WHOLE, FIXED)
    np.testing.assert_allclose(streamed.outputs(X), expected.outputs(X), rtol=0, atol=1e-8)
    np.testing.assert_allclose(streamed.predict_proba(X), expected.predict_proba(X), rtol=0, atol=1e-8)


def test_threads_change_the_result_only_by_rounding(monkeypatch):
    monkeypatch.setattr(passes, "WORTH_A_THREAD", 1)
    spans, on_threads = [], passes._on_threads
    monkeypatch.setattr(passes, "_on_threads", lambda *args: spans.append(len(args[0])) or on_threads(*args))
    with threadpool_limits(1):
        alone = fit_model(WHOLE, FIXED)
    with threadpool_limits(3):
        together, again = fit_model(WHOLE, FIXED), fit_model(WHOLE, FIXED)
    assert spans == [1, 1, 3, 3, 3, 3]
    np.testing.assert_allclose(together.predict_proba(X), alone.predict_proba(X), rtol=0, atol=1e-9)
    assert (together.outputs(X) == again.outputs(X)).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_memory_map_is_never_copied(tmp_path, dtype):
    mapped = np.lib.format.open_memmap(tmp_path / "x.npy", "w+", dtype, (200_000, 80))
    mapped[:] = np.random.default_rng(0).random(mapped.shape, dtype)
    mapped, y = np.load(tmp_path / "x.npy", mmap_mode="r"), mapped[:, 0] * 2.0
    tracemalloc.start()
    fit = ELMRegressor(100, "linear", 1e3, effort="fast").fit(mapped, y)
    predicted, peak = fit.predict(mapped), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < mapped.nbytes / 3 and np.abs(predicted - y).max() < 1e-3


def test_a_logistic_read_out_chosen_on_a_sample_is_fitted_to_every_row(monkeypatch):
    monkeypatch.setattr(sampling, "MAX_SEARCH_VALUES", 2000 * 10)
    x, y = make_classification(30_000, 10, n_informative=8, n_classes=5, n_clusters_per_class=1, random_state=1)
    model = ELMClassifier(12, "relu", 1.0).fit(x, y).to_model()
    assert "logistic read-out" in model.training["steps"] and model.training["validation"]["rows"] < 2500
    h = model.neurons(model.features(x))
    on_all, on_sample = (LogisticRegression(max_iter=2000, tol=1e-6).fit(h[:n], y[:n]) for n in (len(y), 2000))
    best, sampled = log_loss(y, on_all.predict_proba(h)), log_loss(y, on_sample.predict_proba(h))
    assert log_loss(y, replace(model.head, temperature=1.0).probabilities(model.outputs(x))) < best + 0.2 * (
        sampled - best
    )


def test_a_gram_matrix_that_cannot_fit_is_refused_before_a_row_is_read(monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=1 << 30))
    unreadable = replace(WHOLE, blocks=lambda: pytest.fail("a row was read"))
    with pytest.raises(EdgeElmError, match=r"8\.9 GB for the Gram matrix, but 1\.0 GB .* --hidden 60\d\d or less"):
        fit_model(unreadable, replace(FIXED, n_hidden=20_000))
