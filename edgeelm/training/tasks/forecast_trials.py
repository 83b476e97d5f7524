"""How a forecaster's networks are fitted, and scored as they will be used: each stretch from what came before it."""

from dataclasses import dataclass, replace

import numpy as np

from edgeelm.model import Floats, Forecast, Head, Inputs, Ints
from edgeelm.scoring.score import Score
from edgeelm.solvers.gram import Centred, Gram
from edgeelm.solvers.lagged import anchored_links, lag_neurons, leading_links
from edgeelm.solvers.layer import Layer, Network, direct_links, joined
from edgeelm.solvers.ridge import cholesky, ridge, solve_upper
from edgeelm.solvers.selection import greedy_order
from edgeelm.training.select import Candidate, Fitter, Trial, Trials

POOL_SIZE = 512  # neurons to select from
N_FOLDS = 4
FIRST_ORIGIN = 0.4  # of the windows, from which forecasts are scored
HIGHEST_SHARE = 0.15  # of the windows, which stand in for a series that leaves its range
FEWEST_FITTED = 5
N_STRETCHES = 16  # errors of neighbouring windows go together, so their noise is measured between stretches
MAX_HELD_STEPS = 5000  # that a recursive candidate is run for, in each fold

Sides = list[tuple[Ints | slice, Ints]]


@dataclass(eq=False)
class LagFitter(Fitter):
    """The fitter of scaled windows of `n_columns` columns: links to the lags, and neurons for what they leave."""

    n_columns: int = 1

    def layer(self, candidate: Candidate) -> Layer:
        """Return the links, and then the neurons in an order in which any first few make a good layer."""
        links, wanted = self._links(candidate), candidate.n_neurons
        if not wanted:
            return links
        count = max(POOL_SIZE, 2 * wanted) if candidate.selected else wanted
        style = candidate.memory, candidate.level_free, candidate.activations, candidate.scale
        neurons = lag_neurons(self.views[0], self.n_columns, count, *style, self.seed)
        if candidate.selected:
            sums = _beyond_links(self._sums(joined([links, neurons])), links.width, candidate.link_C or candidate.C)
            neurons = neurons.take(greedy_order(sums, candidate.C, wanted))
        return joined([links, neurons])

    def _sums(self, layer: Layer) -> Centred:
        return Gram.of(layer, self.views[0], self.y, self.weight).centred()

    def _links(self, candidate: Candidate) -> Layer:
        count = self.views[0].shape[1]
        every = anchored_links(count, self.n_columns) if candidate.anchored else direct_links(count)
        if not (candidate.links and candidate.leading):
            return every.take(slice(None if candidate.links else 0))
        linear = every.weights @ ridge(self._sums(every), candidate.link_C or candidate.C)[0]
        return leading_links(self.views[0], linear, candidate.links)


def _beyond_links(sums: Centred, n_links: int, link_C: float) -> Centred:
    """Return the sums of the other neurons, less what the links explain."""
    if not n_links:
        return sums
    factor = cholesky(sums.hh[:n_links, :n_links], link_C)
    h, y = (solve_upper(factor, part, transposed=True) for part in (sums.hh[:n_links, n_links:], sums.hy[:n_links]))
    return Centred(
        sums.hh[n_links:, n_links:] - h.T @ h, sums.hy[n_links:] - h.T @ y, sums.mean_h[n_links:], sums.mean_y
    )


def sides_in_time(starts: Ints, horizon: int) -> Sides:
    """Return folds that each forecast later windows from earlier ones.

    No window is fitted whose horizon reaches into those that are scored. The fold with the longest past is first.
    """
    sides: Sides = []
    for held in np.array_split(np.arange(int(FIRST_ORIGIN * len(starts)), len(starts)), N_FOLDS):
        end = int(np.searchsorted(starts, starts[held[0]] - horizon, side="right")) if len(held) else 0
        if end >= FEWEST_FITTED:
            sides.append((slice(end), held))
    return sides[::-1]


class Backtest(Trials[LagFitter]):
    """The scores of forecasters on later windows. `future` holds each window's horizon."""

    doubt, least = 1.0, 1e-6

    def __init__(self, whole: LagFitter, future: Floats, sides: Sides, inputs: Inputs | None, recursive: bool) -> None:
        self.future, self.inputs, self.recursive, self.horizon = future, inputs, recursive, future.shape[1]
        scored = [self._thinned(held) for _, held in sides]
        folds = [
            (whole.part(fitted), replace(whole.part(rows), y=future[rows]))
            for (fitted, _), rows in zip(sides, scored, strict=True)
        ]
        super().__init__(whole, folds, "time, each stretch forecast from the past alone")
        rows = np.concatenate(scored)
        self.n_stretches = int(min(len(rows), np.clip((np.ptp(rows) + 1) // self.horizon, 2, N_STRETCHES)))

    def beyond_range(self) -> "Backtest":
        """Return one fold, which forecasts the windows at the highest level from all the others."""
        level = self.whole.views[0][:, :: self.whole.n_columns].mean(axis=1)
        order, count = np.argsort(level, kind="stable"), max(1, int(HIGHEST_SHARE * len(level)))
        sides: Sides = [(np.sort(order[:-count]), order[-count:])]
        return Backtest(self.whole, self.future, sides, self.inputs, self.recursive)

    def answers(self, networks: list[Network], outputs: list[Floats]) -> Floats:
        if self.recursive:
            outputs = list(map(self._fed_back, networks, outputs, (held.views[0] for _, held in self.folds)))
        return np.vstack(outputs)

    def assess(self, candidate: Candidate, networks: list[Network], answers: Floats, exportable: bool) -> Trial:
        squares = ((answers - self.y) ** 2).mean(axis=1)
        losses, loss = np.array([part.mean() for part in np.array_split(squares, self.n_stretches)]), squares.mean()
        return Trial(candidate, networks, losses, float(loss), Score("rmse_sigma", float(np.sqrt(loss))), exportable)

    def head(self, networks: list[Network]) -> Head:
        return Forecast(self.horizon, 1.0, self.recursive)

    def last_value_error(self) -> float:
        latest = np.vstack([held.views[0][:, -self.whole.n_columns, None] for _, held in self.folds])
        return float(np.sqrt(np.mean((latest - self.y) ** 2)))

    def _thinned(self, held: Ints) -> Ints:
        stride = len(held) * self.horizon // MAX_HELD_STEPS + 1 if self.recursive else 1
        # An even stride could score the same hour of every day alone.
        return np.sort(np.random.default_rng(0).permutation(held)[::stride])

    def _fed_back(self, network: Network, first: Floats, window: Floats) -> Floats:
        steps = [first]
        while len(steps) < self.horizon:
            window = np.hstack([window[:, first.shape[1] :], steps[-1]])
            steps.append(np.clip(network(window), -1e6, 1e6))  # one that runs away loses, without overflow
        return np.column_stack([step[:, 0] for step in steps])
