"""The graph ELM for node classification: its features, its fit and its estimator."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from edgeelm.errors import EdgeElmError, UsageError
from edgeelm.estimators.base import in_memory, sorted_classes
from edgeelm.estimators.elm import PythonOnly, seed_of
from edgeelm.model import Floats, Ints
from edgeelm.runtime.calibration import fit_temperature, softmax
from edgeelm.solvers.layer import Layer, random_layer
from edgeelm.solvers.least_squares import condense, dual_leave_one_out, least_squares
from edgeelm.training import Settings
from edgeelm.training.options import MAX_HIDDEN, Auto, require_count
from edgeelm.training.plan import Plan, plan_of

# ---- Random features averaged over a graph: H ← ŜH, with Ŝ = D^−½ (A + I) D^−½.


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


# ---- The graph ELM: a random layer, averaged over each node's neighbourhood, and one solve on the labelled nodes.


HOPS = (0, 1, 2, 4, 8)
GRAPH_CS = (0.1, 0.3, 1.0, 3.0, 10.0, 100.0)
MAX_CHOICE_NODES = 1000


@dataclass(frozen=True)
class NodeLayer:
    """A random layer on the features of a graph's nodes.

    Mostly empty features, such as word counts, get rows of equal length. Others get unit deviation.
    """

    layer: Layer
    mean: Floats | None
    scale: Floats | None

    @classmethod
    def of(cls, x: Any, layer: Layer) -> "NodeLayer":
        if (
            2 * (x.count_nonzero() if sparse.issparse(x) else np.count_nonzero(x)) < np.prod(x.shape)
            and x.shape[1] > 32
        ):
            return cls(layer, None, None)
        x = x.toarray() if sparse.issparse(x) else x
        return cls(layer, x.mean(axis=0), np.divide(1, x.std(axis=0), out=np.zeros(x.shape[1]), where=np.ptp(x, 0) > 0))

    def __call__(self, x: Any) -> Floats:
        if self.mean is not None:
            return self.layer(((x.toarray() if sparse.issparse(x) else x) - self.mean) * self.scale)
        rows = sparse.csr_array(x)
        length = np.sqrt((rows * rows).sum(axis=1) / rows.shape[1])
        return self.layer(sparse.csr_array(rows * (1 / np.maximum(length, 1e-12))[:, None]))


@dataclass(frozen=True)
class GraphNetwork:
    nodes: NodeLayer
    mean_h: Floats
    hops: int
    C: float
    beta: Floats
    intercept: Floats
    temperature: float
    left_out_accuracy: float

    def __call__(self, x: Any, adjacency: sparse.csr_array) -> Floats:
        (h,) = averaged_over_graph(self.nodes(x) - self.mean_h, adjacency, [self.hops])
        return h @ self.beta + self.intercept


def fit_graph(
    x: Any, adjacency: sparse.csr_array, labelled: Ints, one_hot: Floats, plan: Plan, hops: int | Auto
) -> GraphNetwork:
    """Fit a network to a graph.

    The hops and C, unless given, are those with the least leave-one-out error on the labelled nodes.
    """
    layer = random_layer(x.shape[1], plan.width or 1, plan.activations or ["relu"], 1.0, plan.seed)
    nodes = NodeLayer.of(x, layer)
    h = nodes(x)
    h -= (mean_h := h.mean(axis=0))
    reaches, Cs = HOPS if hops == "auto" else [int(hops)], plan.Cs(GRAPH_CS)
    some = np.random.default_rng([plan.seed, 3]).permutation(len(labelled))[:MAX_CHOICE_NODES]
    least = np.inf
    for reach, averaged in zip(reaches, averaged_over_graph(h, adjacency, reaches), strict=True):
        known = averaged[labelled]
        for C in Cs:
            scores = dual_leave_one_out(known[some], one_hot[some], np.ones(len(some)), C)
            if (loss := float(((scores - one_hot[some]) ** 2).mean())) < least:
                least, best = loss, (reach, C, known, scores)
    reach, C, known, scores = best
    readout = least_squares(condense([(known, one_hot, None)]), C)
    temperature = fit_temperature(scores, one_hot[some], np.ones(len(some)))
    accuracy = float((scores.argmax(axis=1) == one_hot[some].argmax(axis=1)).mean())
    return GraphNetwork(nodes, mean_h, reach, C, *readout, temperature, accuracy)


# ---- The graph ELM for node classification.


UNLABELLED = -1
MAX_HOPS = 64


@dataclass(eq=False, repr=False)
class GraphELMClassifier(PythonOnly, BaseEstimator):
    """Labels the nodes of a graph from a few labelled ones. It runs in Python only.

    Parameters
    ----------
    hops : int or "auto"
        How many times each node's random features are averaged with its neighbours'. 0 ignores the graph.
    n_hidden, activation, C, random_state : as for `ELMClassifier`
        "auto" values of `hops` and `C` are chosen by leaving out each labelled node in turn.

    Attributes
    ----------
    transduction_ : ndarray
        The predicted label of every node of the training graph.
    classes_, hops_, C_, validation_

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
        """Fit the classifier.

        `X` has a row for every node, and may be sparse. `y` is −1 or None where the label is unknown.

        `edges` is [edges, 2] row numbers, or a sparse adjacency matrix with weights. Direction is ignored.
        """
        require_count("n_hidden", self.n_hidden, MAX_HIDDEN)
        if self.hops != "auto" and self.hops not in range(MAX_HOPS + 1):
            raise UsageError(f'hops must be "auto" or 0 to {MAX_HOPS}, not {self.hops!r}.')
        settings = Settings(self.n_hidden, self.activation, self.C, seed=seed_of(self.random_state))
        x, y = validate_data(self, in_memory(X), accept_sparse="csr", dtype=np.float64), column_or_1d(y)
        check_consistent_length(x, y)
        known = [label == label and label not in (UNLABELLED, str(UNLABELLED), None) for label in y.tolist()]
        labelled = np.flatnonzero(known)
        self.classes_, indices = sorted_classes(np.array(y[labelled].tolist()))
        if len(self.classes_) < 2:
            raise EdgeElmError(f"The labelled nodes hold {len(self.classes_)} class(es). Label at least two.")
        adjacency = _adjacency(edges, len(y))
        self.network_ = fit_graph(
            x, adjacency, labelled, np.eye(len(self.classes_))[indices], plan_of(settings, "classify"), self.hops
        )
        self.hops_, self.C_ = self.network_.hops, self.network_.C
        self.validation_ = {"metric": "accuracy", "score": self.network_.left_out_accuracy, "method": "leave-one-out"}
        self.transduction_ = self.classes_[self.network_(x, adjacency).argmax(axis=1)]
        return self

    def decision_function(self, X: Any, edges: Any) -> Floats:
        """Return one score a class for every node of a graph: the training graph, a grown one or another."""
        check_is_fitted(self, "network_")
        x = validate_data(self, in_memory(X), accept_sparse="csr", dtype=np.float64, reset=False)
        return self.network_(x, _adjacency(edges, x.shape[0]))

    def predict(self, X: Any, edges: Any) -> NDArray[Any]:
        winners = self.decision_function(X, edges).argmax(axis=1)
        return self.classes_[winners]

    def predict_proba(self, X: Any, edges: Any) -> Floats:
        return softmax(self.decision_function(X, edges) / self.network_.temperature)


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
