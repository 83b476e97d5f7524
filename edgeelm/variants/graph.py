"""The graph ELM: a random layer, averaged over each node's neighbourhood, and one solve on the labelled nodes.

One hop of averaging is H ← ŜH, with Ŝ = D^−½ (A + I) D^−½ for the graph's adjacency matrix A.
"""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from edgeelm.errors import EdgeElmError, UsageError
from edgeelm.estimators.base import PythonOnly, in_memory, seed_of, sorted_classes
from edgeelm.model import Floats, Ints
from edgeelm.runtime.calibration import fit_temperature, softmax
from edgeelm.solvers.layer import random_layer
from edgeelm.solvers.least_squares import condense, dual_leave_one_out, least_squares
from edgeelm.training.options import MAX_HIDDEN, Auto, Settings, require_count
from edgeelm.training.plan import Plan, plan_of

HOPS, MAX_HOPS = (0, 1, 2, 4, 8), 64
GRAPH_CS = (0.1, 0.3, 1.0, 3.0, 10.0, 100.0)
MAX_CHOICE_NODES = 1000
UNLABELLED = -1


def normalised_adjacency(links: sparse.sparray) -> sparse.csr_array:
    """Return Ŝ of an undirected graph. A link counts once, whether it is given one way or both."""
    links = sparse.csr_array(links, dtype=np.float64)
    links = links.maximum(links.T)
    identity = sparse.csr_array(sparse.identity(links.shape[0]))
    looped = links - identity * links.diagonal() + identity
    root = looped.sum(axis=1) ** -0.5
    return sparse.csr_array(looped * root * root[:, None])


def averaged_over_graph(h: Floats, adjacency: sparse.csr_array, hops: Sequence[int]) -> Iterator[Floats]:
    """Yield ŜᵏH for each k of the ascending `hops`, with rows of unit length: averaging shrinks them unevenly."""
    done = 0
    for reach in hops:
        for _ in range(reach - done):
            h = adjacency @ h
        done = reach
        yield h / np.maximum(np.linalg.norm(h, axis=1, keepdims=True), 1e-12)


@dataclass(eq=False, repr=False)
class GraphELMClassifier(PythonOnly, BaseEstimator):
    """An ELM that labels all the nodes of a graph, given the labels of a few. It runs in Python only.

    Call `fit(X, y, edges)` and `predict(X, edges)`. `X` has a row of features for every node, and may be sparse. `y`
    is −1 or None where the label is unknown. `edges` holds pairs of row numbers, or is a sparse adjacency matrix with
    weights. The direction of an edge is ignored.

    Parameters
    ----------
    hops : int or "auto"
        How many times each node's random features are averaged with its neighbours'. 0 ignores the graph.
    n_hidden, activation, C, random_state
        As in `ELMClassifier`. "auto" values of `hops` and `C` are chosen by leaving out each labelled node in turn.

    Attributes
    ----------
    transduction_ : ndarray
        The predicted label of every node of the training graph.
    classes_, hops_, C_, validation_
        The labels, the settings that were used, and the accuracy on labelled nodes that were left out.

    Examples
    --------
    >>> nodes, labels = [[1.0, 0.0], [0.9, 0.1], [0.0, 1.0], [0.1, 0.9]], [0, -1, 1, -1]
    >>> GraphELMClassifier(16, C=1.0, hops=1).fit(nodes, labels, [[0, 1], [2, 3]]).transduction_.tolist()
    [0, 0, 1, 1]
    """

    _why_not = "a node's answer depends on its neighbours, and an exported model sees one row at a time"

    n_hidden: int = 2000
    activation: str | Sequence[str] = "relu"
    C: float | Auto = "auto"
    _: KW_ONLY
    hops: int | Auto = "auto"
    random_state: Any = 0

    def fit(self, X: Any, y: Any, edges: Any) -> Self:
        """Fit the classifier to the labelled nodes of a graph."""
        require_count("n_hidden", self.n_hidden, MAX_HIDDEN)
        if self.hops != "auto" and self.hops not in range(MAX_HOPS + 1):
            raise UsageError(f'hops must be "auto" or 0 to {MAX_HOPS}, not {self.hops!r}.')
        seed = seed_of(check_random_state(self.random_state))
        plan = plan_of(Settings(self.n_hidden, self.activation, self.C, seed=seed), "classify")
        x, y = validate_data(self, in_memory(X), accept_sparse="csr", dtype=np.float64), column_or_1d(y)
        check_consistent_length(x, y)
        known = [label == label and label not in (UNLABELLED, str(UNLABELLED), None) for label in y.tolist()]
        labelled = np.flatnonzero(known)
        self.classes_, indices = sorted_classes(np.array(y[labelled].tolist()))
        if len(self.classes_) < 2:
            raise EdgeElmError(f"The labelled nodes hold {len(self.classes_)} class(es). Label at least two.")
        adjacency = _adjacency(edges, len(y))
        self._layer = random_layer(x.shape[1], int(self.n_hidden), plan.activations or ["relu"], 1.0, seed)
        self._scaling = _scaling(x)
        self._fit_readout(self._neurons(x), adjacency, labelled, np.eye(len(self.classes_))[indices], plan)
        self.transduction_ = self.classes_[self._scores(x, adjacency).argmax(axis=1)]
        return self

    def decision_function(self, X: Any, edges: Any) -> Floats:
        """Return one score a class for every node of a graph: the training graph, a grown one or another."""
        check_is_fitted(self, "transduction_")
        x = validate_data(self, in_memory(X), accept_sparse="csr", dtype=np.float64, reset=False)
        return self._scores(x, _adjacency(edges, x.shape[0]))

    def predict(self, X: Any, edges: Any) -> NDArray[Any]:
        winners = self.decision_function(X, edges).argmax(axis=1)
        return self.classes_[winners]

    def predict_proba(self, X: Any, edges: Any) -> Floats:
        return softmax(self.decision_function(X, edges) / self._temperature)

    def _fit_readout(self, h: Floats, adjacency: sparse.csr_array, labelled: Ints, one_hot: Floats, plan: Plan) -> None:
        """Solve with the hops and the C that have the least leave-one-out error on the labelled nodes."""
        self._mean_h = h.mean(axis=0)
        h -= self._mean_h
        reaches = HOPS if self.hops == "auto" else [int(self.hops)]
        some = np.random.default_rng([plan.seed, 3]).permutation(len(labelled))[:MAX_CHOICE_NODES]
        truth, weight, least = one_hot[some], np.ones(len(some)), np.inf
        for reach, averaged in zip(reaches, averaged_over_graph(h, adjacency, reaches), strict=True):
            known = averaged[labelled]
            for C in plan.Cs(GRAPH_CS):
                scores = dual_leave_one_out(known[some], truth, weight, C)
                if (loss := float(((scores - truth) ** 2).mean())) < least:
                    least, best = loss, (reach, C, known, scores)
        self.hops_, self.C_, known, scores = best
        self._beta, self._intercept = least_squares(condense([(known, one_hot, None)]), self.C_)
        self._temperature = fit_temperature(scores, truth, weight)
        accuracy = float((scores.argmax(axis=1) == truth.argmax(axis=1)).mean())
        self.validation_ = {"metric": "accuracy", "score": accuracy, "method": "leave-one-out"}

    def _neurons(self, x: Any) -> Floats:
        if self._scaling:
            mean, scale = self._scaling
            return self._layer(((x.toarray() if sparse.issparse(x) else x) - mean) * scale)
        rows = sparse.csr_array(x)
        length = np.sqrt((rows * rows).sum(axis=1) / rows.shape[1])
        return self._layer(sparse.csr_array(rows * (1 / np.maximum(length, 1e-12))[:, None]))

    def _scores(self, x: Any, adjacency: sparse.csr_array) -> Floats:
        (h,) = averaged_over_graph(self._neurons(x) - self._mean_h, adjacency, [self.hops_])
        return h @ self._beta + self._intercept


def _scaling(x: Any) -> tuple[Floats, Floats] | None:
    """Return each feature's mean and scale. Mostly empty ones, such as word counts, get rows of one length instead."""
    n_filled = x.count_nonzero() if sparse.issparse(x) else np.count_nonzero(x)
    if 2 * n_filled < np.prod(x.shape) and x.shape[1] > 32:
        return None
    x = x.toarray() if sparse.issparse(x) else x
    return x.mean(axis=0), np.divide(1, x.std(axis=0), out=np.zeros(x.shape[1]), where=np.ptp(x, 0) > 0)


def _adjacency(edges: Any, n_nodes: int) -> sparse.csr_array:
    if sparse.issparse(edges):
        links = sparse.csr_array(edges)
        if links.shape != (n_nodes, n_nodes) or not (np.isfinite(links.data) & (links.data >= 0)).all():
            raise EdgeElmError(f"The adjacency matrix must be {n_nodes} × {n_nodes}, with finite weights of 0 or more.")
        return normalised_adjacency(links)
    pairs = np.asarray(edges) if len(edges) else np.zeros((0, 2), dtype=int)
    if pairs.ndim != 2 or pairs.shape[1] != 2 or pairs.dtype.kind not in "iu":
        raise EdgeElmError(
            f"edges must be whole numbers of shape [edges, 2], not {pairs.dtype} of shape {list(pairs.shape)}. "
            "Transpose a [2, edges] index, and pass an adjacency matrix as a SciPy sparse array."
        )
    if (outside := (pairs < 0) | (pairs >= n_nodes)).any():
        row = outside.any(axis=1).argmax()
        raise EdgeElmError(f"Edge {row} is {pairs[row].tolist()}, but the nodes are 0 to {n_nodes - 1}.")
    links = sparse.csr_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(n_nodes, n_nodes))
    return normalised_adjacency(links > 0)
