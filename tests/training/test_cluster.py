"""Dask input and `--scheduler`, on a cluster of separate processes on loopback."""

import os
import socket

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask.distributed import Client, LocalCluster
from sklearn.datasets import make_classification

from edgeelm import EdgeElmError, ELMClassifier, ELMRegressor, load
from edgeelm.data import limits
from edgeelm.estimators import partitioned
from edgeelm.training import passes
from tests.support import ROOT

X, Y = make_classification(9000, 6, n_informative=4, n_classes=3, random_state=0)
X = X.round(4)
FIXED = {"n_hidden": 40, "activation": "tanh", "C": 10.0, "effort": "fast"}


@pytest.fixture(scope="module")
def cluster():
    on_loopback = {"host": "127.0.0.1", "dashboard_address": None, "env": {"PYTHONPATH": str(ROOT)}}
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **on_loopback) as running:
        yield running


@pytest.fixture(autouse=True)
def small_samples(monkeypatch):
    monkeypatch.setattr(partitioned, "MAX_SEARCH_ROWS", 2000)


def assert_same(first, second):
    np.testing.assert_allclose(first, second, rtol=0, atol=1e-8)


def test_arrays_give_the_in_memory_model_also_when_a_worker_dies(cluster, tmp_path):
    weight = np.linspace(0, 2, len(X))

    def dies_once(block, block_id):
        """On the third reading of this block, which is in the pass that sums the Gram matrices."""
        if block_id[0] == 4:
            (tmp_path / str(readings := len(list(tmp_path.iterdir())))).touch()
            if readings == 2:
                os._exit(1)
        return block

    x = da.from_array(X, chunks=(1000, -1)).map_blocks(dies_once, meta=X[:0])
    with Client(cluster):
        spread = ELMClassifier(**FIXED, class_weight="balanced").fit(x, da.from_array(Y, chunks=700), weight)
        assert len(list(tmp_path.iterdir())) > 3
        lazy = spread.predict_proba(da.from_array(X, chunks=(2000, 2)))
        assert isinstance(lazy, da.Array)
        probabilities = lazy.compute()
    local = ELMClassifier(**FIXED, class_weight="balanced").fit(X, Y, weight)
    assert_same(spread.decision_function(X), local.decision_function(X))
    assert_same(probabilities, local.predict_proba(X))


def test_a_frame_may_bring_a_class_a_category_and_a_gap_in_its_last_row():
    frame = pd.DataFrame(X, columns=list("abcdef")).assign(site="north", state=np.array(["ok", "worn", "dry"])[Y])
    frame.loc[len(frame) - 1, ["a", "site", "state"]] = np.nan, "south", "seized"
    parts = dd.from_pandas(frame, npartitions=7)
    parts = parts[(parts.index.to_series() < 1000) | (parts.index.to_series() > 3000)]  # leaves one partition empty
    frame = parts.compute()
    spread = ELMClassifier(**FIXED).fit(parts.drop(columns="state"), parts["state"])
    local = ELMClassifier(**FIXED).fit(rows := frame.drop(columns="state"), frame["state"])
    assert list(spread.classes_) == ["dry", "ok", "seized", "worn"]
    assert_same(spread.predict_proba(rows), local.predict_proba(rows))
    assert (spread.predict(parts.drop(columns="state")).compute() == local.predict(rows)).all()


def test_several_targets_in_memory_go_with_a_dask_frame():
    frame, y = pd.DataFrame(X[:, 2:], columns=list("abcd")), X[:, :2]
    spread = ELMRegressor(**FIXED).fit(dd.from_pandas(frame, npartitions=4), y)
    assert_same(spread.predict(frame), ELMRegressor(**FIXED).fit(frame, y).predict(frame))


def test_settings_are_chosen_on_a_sample_of_sorted_partitions():
    order = Y.argsort()
    spread = ELMClassifier(16, "relu").fit(da.from_array(X[order], chunks=(1000, -1)), Y[order])
    assert spread.validation_["rows"] < 3000 and spread.model_.training["rows"] == len(X)
    assert spread.score(X, Y) > ELMClassifier(16, "relu").fit(X, Y).score(X, Y) - 0.02


def test_rows_that_do_not_match_are_refused():
    with pytest.raises(EdgeElmError, match="X has 9,000 rows, but y has 8,999"):
        ELMClassifier(**FIXED).fit(da.from_array(X, chunks=(1000, -1)), Y[1:])


def test_the_command_gives_one_model_in_memory_streamed_and_on_a_cluster(cli, cluster, monkeypatch):
    pd.DataFrame(X, columns=list("abcdef")).assign(state=Y).to_csv("log.csv", index=False)
    command = ["train", "log.csv", "--hidden", 40, "--activation", "tanh", "--C", 10, "--effort", "fast", "-o"]
    for name, value in {"SAMPLE_ROWS": 1500, "BLOCK_CHARACTERS": 20_000, "PIECE_VALUES": 10_000}.items():
        monkeypatch.setattr(limits, name, value)
    cli(*command, "streamed.elm")
    tasks_before = cluster.scheduler.n_tasks
    cli(*command, "cluster.elm", "--scheduler", cluster.scheduler_address)
    assert cluster.scheduler.n_tasks > tasks_before + 8
    expected = ELMClassifier(**FIXED).fit(X, Y).predict_proba(X)
    assert_same(load("streamed.elm").predict_proba(X), expected)
    assert_same(load("cluster.elm").predict_proba(X), expected)


def test_an_address_without_a_scheduler_gets_a_clear_error(cli, monkeypatch):
    monkeypatch.setattr(passes, "PATIENCE", 0.3)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        result = cli("train", "log.csv", "--scheduler", f"127.0.0.1:{reserved.getsockname()[1]}", status=1)
    assert "no Dask scheduler answers" in result.stderr
