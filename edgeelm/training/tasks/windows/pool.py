"""The pool of window features that the search chooses from, and the path through it from few features to many."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from math import isqrt
from typing import Self

import numpy as np
from numpy.typing import NDArray

from edgeelm import progress
from edgeelm.ir import Floats, Inputs, Ints, Model, Standardize
from edgeelm.ir.counting import TAPS
from edgeelm.ir.part import float32
from edgeelm.ir.spectral_families import MAX_STRETCHES
from edgeelm.solvers.layer import Network, linear_network
from edgeelm.solvers.linear import LinearSystem, Price, ranking
from edgeelm.training.framing import Front
from edgeelm.training.plan import Plan
from edgeelm.training.prepare.windows import SPECTROGRAM_BANDS, FeaturePlan
from edgeelm.training.problem import BLOCK_VALUES, Problem, even_spans
from edgeelm.training.select import Candidate, Fitter
from edgeelm.training.settings import Allowance, Budget
from edgeelm.training.tasks.supervised.fitter import TableFitter

# What a model may take where the user sets no lower limit: bytes, and Cortex-M0 instructions for each sample.
AMPLE_FLASH, AMPLE_WORK = 32 * 1024, 20_000
MOST_KERNELS = 1200  # a pool of twice as many scores no better in 16 KB
# These bound the time and the memory of training, where there are many windows.
MOST_WINDOWS, MOST_SAMPLES = 12_000, 1 << 25
MOST_KERNEL_ROWS = 1 << 22  # kernels times windows
MOST_RESPONSES = 1 << 30  # of every kernel, at every position of every window
RANKING_ROWS = 3000
# These lay out the pool for a chip with little time, in instructions of a Cortex-M0.
FFT_WORK = 150  # for each sample that the spectrum covers; it takes about 100, which leaves a third for the rest
KERNELS_WORK = 1000  # for each position, of about 30 kernels: fewer are too few to choose among
LEAST_POSITIONS = 64  # a share of fewer responses is mostly noise
RANKING_SHRINKAGE = 0.3


def allowance(shape: Model, budget: Budget | None) -> Allowance:
    """Return the flash and the work that the features and their weights may take in a model like `shape`."""
    ample = Allowance(AMPLE_FLASH, AMPLE_WORK * shape.inputs.window)
    left = budget.left_for_features(shape) if budget else ample
    return Allowance(*np.clip(left, 1, ample))


def most_windows(problem: Problem) -> int:
    """Return the number of windows that a search for features is run on."""
    return min(MOST_WINDOWS, MOST_SAMPLES // problem.inputs.size)


def linear_width(n_outputs: int, classifies: bool) -> int:
    """Return the neurons of a linear model: one for each output, except that two classes share one."""
    return 1 if classifies and n_outputs == 2 else n_outputs


def pool_layout(inputs: Inputs, n_rows: int, work: float) -> FeaturePlan:
    """Return every family that suits the window, laid out for the `work` that the chip has time for."""
    window, n_channels = inputs.window, len(inputs.columns)
    families = ["stats", "ranges", "slices"]
    if n_channels > 1:
        families.append("correlations")
    if window < TAPS:
        return FeaturePlan(tuple(families))

    # A model holds one FFT. Its length grows with the root of the samples, which balances detail in frequency
    # against the number of segments that are averaged.
    covered = int(np.clip(work / FFT_WORK, TAPS, window))
    span = min(window, 1 << (4 * isqrt(covered)).bit_length() - 1)
    n_segments = max(1, covered // span) if covered < window else None
    families += ["bands", "envelope", "counts"]
    if (n_segments or 2 * window // span - 1) >= 2 * MAX_STRETCHES:
        families.append("spectrogram")

    n_kernels = min(MOST_KERNELS, MOST_KERNEL_ROWS // n_rows)
    positions = max(LEAST_POSITIONS, min(work / KERNELS_WORK, MOST_RESPONSES / (n_kernels * n_rows)))
    longest_step = max(0, int(window / positions) - 1) | 1  # steps are odd, and one too long would lose a third
    return FeaturePlan(
        tuple(families),
        n_bands=SPECTROGRAM_BANDS,
        n_kernels=max(1, n_kernels // n_channels),
        span=span,
        n_segments=n_segments,
        n_positions=-(-window // longest_step),
    )


class Pool:
    """The pool's features of some windows, computed once and standardised. No target has a part in that."""

    def __init__(self, layout: FeaturePlan, problem: Problem, position: Ints, plan: Plan, allowance: Allowance) -> None:
        """`position` names the problem's windows that the features are computed for."""
        stage = layout.stage(problem.inputs, problem.x, plan.seed)
        z = np.empty((len(position), stage.n_out), np.float32)
        for rows in even_spans(len(z), max(64, BLOCK_VALUES // stage.n_in)):
            progress.advance("Computing features", rows.start, len(z))
            z[rows] = stage.apply(np.asarray(problem.x[position[rows]], dtype=np.float64))
        progress.advance("Computing features", len(z), len(z))
        mean = float32(z.mean(axis=0, dtype=np.float64))
        z -= mean.astype(np.float32)
        spread = np.sqrt(np.einsum("ij,ij->j", z, z, dtype=np.float64) / len(z))
        scale = float32(np.where(np.ptp(z, axis=0) > 0, 1 / np.maximum(spread, stage.resolution), 0))
        z *= scale.astype(np.float32)
        self.z: NDArray[np.float32] = z
        self.front = Front(stage, Standardize(mean, scale))

        # Prices are shares of the allowance, so that bytes and instructions can be added.
        weight_bytes = linear_width(problem.n_outputs, bool(problem.labels)) * (1 if plan.precision == "int" else 4)
        weights = Price(np.arange(stage.n_out), np.full(stage.n_out, weight_bytes / allowance.flash))
        self._flash = [weights, *(Price(cost.group, cost.flash / allowance.flash) for cost in stage.costs)]
        self._work = [Price(cost.group, cost.work / allowance.work) for cost in stage.costs]
        self._paths: dict[bytes, Ints] = {}

    def path(self, rows: Ints, y: Floats, weight: Floats, classifies: bool) -> Ints:
        """Return the features that the allowance holds, the best for their cost first, as these rows alone tell."""
        rows, y, weight = rows[:RANKING_ROWS], y[:RANKING_ROWS], weight[:RANKING_ROWS]
        key = rows.tobytes()
        if key not in self._paths:
            system = LinearSystem(self.z[rows], y, weight, classifies)
            order = ranking(system, weight, self._flash + self._work, RANKING_SHRINKAGE)
            self._paths[key] = affordable(affordable(order, self._work), self._flash)
        return self._paths[key]


def affordable(order: Ints, prices: list[Price]) -> Ints:
    """Return the features that are bought, in order, by spending 1 on `prices`.

    A feature that costs more than is left is passed over, so one dear feature cannot shut out the cheap ones after it.
    If none can be bought, the cheapest is returned.
    """
    first_group = np.cumsum([0, *(len(price.amount) for price in prices)])
    groups = np.column_stack([first + price.group[order] for first, price in zip(first_group, prices, strict=False)])
    unpaid = np.concatenate([price.amount for price in prices])
    cheapest = order[unpaid[groups].sum(axis=1).argmin()]
    bought, left = [], 1.0
    for feature, its_groups in zip(order, groups, strict=True):
        due = unpaid[its_groups].sum()
        if due <= left:
            bought.append(feature)
            left -= due
            unpaid[its_groups] = 0
    return np.array(bought or [cheapest])


@dataclass(eq=False, kw_only=True)
class WindowFitter(TableFitter):
    """Fits networks to windows. A candidate with a `pool` reads the first `n_kept` features of its path.

    Each fold has its own path, so no score comes from the rows that chose the features.
    """

    pools: Callable[[FeaturePlan], Pool]
    rows: Ints  # of the pool
    _system: dict[Candidate, LinearSystem] = field(init=False, default_factory=dict)

    def part(self, rows: Ints | slice) -> Self:
        return replace(super().part(rows), rows=self.rows[rows])

    def path(self, pool: FeaturePlan) -> Ints:
        if isinstance(self.ranked_by, WindowFitter):
            return self.ranked_by.path(pool)
        return self.pools(pool).path(self.rows, self.y, self.weight, self.classifies)

    def kept(self, candidate: Candidate) -> Ints:
        if candidate.pool is None:
            return super().kept(candidate)
        return np.sort(self.path(candidate.pool)[: candidate.n_kept])

    def features(self, candidate: Candidate, rows_of: Fitter | None = None) -> Floats:
        if candidate.pool is None:
            return super().features(candidate, rows_of)
        source = rows_of or self
        assert isinstance(source, WindowFitter)
        return self.pools(candidate.pool).z[np.ix_(source.rows, self.kept(candidate))].astype(np.float64)

    def network(self, candidate: Candidate, thoroughly: bool = False) -> Network:
        if not candidate.linear:
            return super().network(candidate, thoroughly)
        if candidate.shape not in self._system:  # the last is remembered, for other values of C
            features = self.features(candidate).astype(np.float32)
            self._system = {candidate.shape: LinearSystem(features, self.y, self.weight, self.classifies)}
        return linear_network(*self._system[candidate.shape].solve(candidate.C))
