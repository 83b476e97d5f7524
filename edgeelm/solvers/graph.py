"""Random features averaged over a graph: H ← ŜH, with Ŝ = D^−½ (A + I) D^−½."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

from edgeelm.ir import Floats


def normalised_adjacency(links: sparse.sparray) -> sparse.csr_array:
    """Ŝ of an undirected graph. A link counts once, whether it is given one way or both."""
    links = sparse.csr_array(links, dtype=np.float64)
    links = links.maximum(links.T)
    identity = sparse.csr_array(sparse.identity(links.shape[0]))
    looped = links - identity * links.diagonal() + identity
    root = looped.sum(axis=1) ** -0.5
    return sparse.csr_array(looped * root * root[:, None])


def averaged_over_graph(h: Floats, adjacency: sparse.csr_array, hops: Sequence[int]) -> Iterator[Floats]:
    """ŜᵏH for each k of the ascending `hops`, with rows of unit length: averaging shrinks them unevenly."""
    done = 0
    for reach in hops:
        for _ in range(reach - done):
            h = adjacency @ h
        done = reach
        yield h / np.maximum(np.linalg.norm(h, axis=1, keepdims=True), 1e-12)
