"""The second pass over the rows: the least-squares read-out of a given layer, in bounded memory."""

from dataclasses import dataclass

import numpy as np

from edgeelm import progress
from edgeelm.ir import Floats
from edgeelm.solvers.calibration import fit_temperature
from edgeelm.solvers.gram import Gram
from edgeelm.solvers.layer import Layer, Network
from edgeelm.solvers.ridge import cholesky, leave_one_out, ridge_path
from edgeelm.training.problem import Block, Problem
from edgeelm.training.sampling import row_hashes
from edgeelm.training.scaling import Front, Targets

N_FARTHEST = 32
CALIBRATION_ROWS = 400


@dataclass(frozen=True)
class Sums:
    """What a set of rows contributes. Those of separate rows add."""

    gram: Gram
    farthest: Block  # the most extreme rows, which the integer model must have room for
    distance: Floats

    def __add__(self, other: "Sums") -> "Sums":
        return _with_farthest(self.gram + other.gram, [self, other])


def _with_farthest(gram: Gram, parts: list[Sums]) -> Sums:
    distance = np.concatenate([part.distance for part in parts])
    rows = np.argsort(-distance, kind="stable")[:N_FARTHEST]
    x, y = np.vstack([part.farthest.x for part in parts]), np.vstack([part.farthest.y for part in parts])
    return Sums(gram, Block(x[rows], y[rows], None), distance[rows])


def accumulate(problem: Problem, front: Front, targets: Targets, layer: Layer, n_rows: int) -> Sums:
    gram, done = Gram.empty(layer.width, problem.n_outputs), 0
    parts: list[Sums] = []
    for block in problem.blocks():
        if not len(block.x):
            continue
        features = front(block.x)
        gram.add(layer, features, targets(block.y), block.weight)
        distance = np.einsum("ij,ij->i", features, features)
        rows = np.argpartition(-distance, min(N_FARTHEST, len(distance)) - 1)[:N_FARTHEST]
        parts = [_with_farthest(gram, [*parts, Sums(gram, Block(block.x[rows], block.y[rows], None), distance[rows])])]
        progress.advance("Fitting every row", done := done + len(block.x), n_rows)
    return parts[0]


def solve(gram: Gram, layer: Layer, C: float, features: Floats, y: Floats, weight: Floats) -> tuple[Network, float]:
    """The network, and a temperature from the leave-one-out scores of the given rows if there are any."""
    sums = gram.centred()
    factor = cholesky(sums.hh, C)
    network = Network(layer, *ridge_path(sums, factor, [layer.width])[0])
    if not len(y):
        return network, 1.0
    # Exact repeats leave together, or each would vouch for the other.
    _, first, copy_of = np.unique(row_hashes(np.hstack([features, y])), return_index=True, return_inverse=True)
    first, weight = first[:CALIBRATION_ROWS], np.bincount(copy_of, weight).astype(np.float64)[:CALIBRATION_ROWS]
    h, y = layer(features[first]), y[first]
    left_out = leave_one_out(sums, factor, gram.total_weight, h, y, h @ network.beta + network.intercept, weight)
    return network, fit_temperature(left_out, y, weight)
