"""The pool of window features that the search chooses from, and the path through it from few features to many."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from edgeelm import progress
from edgeelm.ir import Counts, Floats, Ints, Model, Standardize, WindowFeatures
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
from edgeelm.training.tasks.supervised.folding import Folding

AMPLE = Allowance(flash=32 * 1024, work=np.inf)  # what features may take where the user sets no lower limit
LEAST_KERNELS, MOST_KERNELS = 100, 1200  # the most give about 7,000 features, several times as many as 16 KB holds
# These bound the time and the memory of training, where there are many windows.
MOST_WINDOWS, MOST_SAMPLES = 12_000, 1 << 25
MOST_KERNEL_ROWS = 1 << 22  # kernels times windows
MOST_RESPONSES = 1 << 30  # of every kernel, at every position of every window
RANKING_ROWS = 2000
# These lay out the pool for a chip with little time, in instructions of a Cortex-M0.
FFT_WORK = 80  # for each sample that the spectrum covers
KERNELS_WORK = 1000  # for each position, of about 30 kernels: fewer are too few to choose among
WORK_A_KERNEL = 100  # for each kernel of the pool, which then holds about 20 times as many as there is time for
LEAST_POSITIONS = 64  # a share of fewer responses is mostly noise


def allowance(shape: Model, budget: Budget | None) -> Allowance:
    """Return the flash and the work that the features and their weights may take in a model like `shape`."""
    return Allowance(*np.minimum(budget.left_for_features(shape), AMPLE)) if budget else AMPLE


def most_windows(problem: Problem) -> int:
    """Return the number of windows that a search for features is run on."""
    return min(MOST_WINDOWS, MOST_SAMPLES // problem.inputs.size)


def linear_width(n_outputs: int, classifies: bool) -> int:
    """Return the neurons of a linear model: one for each output, except that two classes share one."""
    return 1 if classifies and n_outputs == 2 else n_outputs


def pool_layout(problem: Problem, n_rows: int, work: float, fits: Callable[[WindowFeatures], bool]) -> FeaturePlan:
    """Return every family that suits the window and the chip, laid out for the `work` that the chip has time for.

    `fits` tells whether a linear model of some features is within the budget.
    """
    inputs, window = problem.inputs, problem.inputs.window
    n_kernels = int(np.clip(min(MOST_KERNEL_ROWS / n_rows, work / WORK_A_KERNEL), LEAST_KERNELS, MOST_KERNELS))
    positions = max(LEAST_POSITIONS, min(work / KERNELS_WORK, MOST_RESPONSES / (n_kernels * n_rows)))
    longest_step = max(0, int(window / positions) - 1) | 1  # steps are odd, and one too long would lose a third
    # A model holds one FFT. Its length grows with the root of the samples that there is time for, which balances
    # detail in frequency against the number of segments that are averaged.
    samples = int(np.clip(work / FFT_WORK, 1, window))
    span = min(window, 2 ** int(np.log2(4 * np.sqrt(samples))))
    layout = FeaturePlan(n_bands=SPECTROGRAM_BANDS, n_kernels=1, span=span, n_positions=-(-window // longest_step))

    def fits_alone(family: str, n_segments: int) -> bool:
        """Return whether some features fit: all the bands of one channel, or one feature of another family."""
        stage = replace(layout, features=family, n_segments=n_segments).stage(inputs, problem.x[:1])
        count = stage.n_out // stage.n_channels if family == "bands" else 1
        return fits(stage.keeping(np.arange(count)))

    half_overlapping = range(1, -(-2 * window // span))
    n_segments = bisect_left(half_overlapping, True, key=lambda count: not fits_alone("bands", count))
    suits = {
        "stats": True,
        "ranges": True,
        "slices": True,
        "correlations": len(inputs.columns) > 1,
        "counts": window >= TAPS,
        "bands": n_segments > 0,
        "envelope": n_segments > 0,
        "spectrogram": n_segments >= 2 * MAX_STRETCHES,
    }
    families = tuple(family for family in suits if suits[family] and fits_alone(family, n_segments))
    n_kernels = max(1, n_kernels // len(inputs.columns))
    return replace(layout, features=families or ("ranges",), n_segments=n_segments, n_kernels=n_kernels)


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
        self.stage, self.standardize = stage, Standardize(mean, scale)
        self.folding = Folding.of(stage, self.standardize)

        # Prices are shares of the allowance, so that bytes and instructions can be added.
        weight_bytes = linear_width(problem.n_outputs, bool(problem.labels)) * (1 if plan.precision == "int" else 4)
        weights = Price(np.arange(stage.n_out), np.full(stage.n_out, weight_bytes / allowance.flash))
        self._flash = [weights, *(Price(cost.group, cost.flash / allowance.flash) for cost in stage.costs)]
        self._work = [Price(cost.group, cost.work / allowance.work) for cost in stage.costs]
        self._is_kernel = np.array([isinstance(family, Counts) for family in stage.families])[stage.family_of]
        self._paths: dict[bytes, Ints] = {}

    def path(self, rows: Ints, y: Floats, weight: Floats) -> Ints:
        """Return the features that the allowance holds, the best for their cost first, as these rows alone tell."""
        rows, y, weight = rows[:RANKING_ROWS], y[:RANKING_ROWS], weight[:RANKING_ROWS]
        key = rows.tobytes()
        if key not in self._paths:
            prices = [price for price in self._flash + self._work if price.amount.any()]
            order = ranking(self.z[rows], y, weight, prices, self._is_kernel)
            self._paths[key] = affordable(affordable(order, self._work), self._flash)
        return self._paths[key]


def affordable(order: Ints, prices: list[Price]) -> Ints:
    """Return the features that are bought, in order, by spending 1 on `prices`.

    A feature that costs more than is left is passed over, so one dear feature cannot shut out the cheap ones after it.
    The first is always bought, since every family in a pool is known to fit alone.
    """
    if sum(price.of(order) for price in prices) <= 1:
        return order
    first_group = np.cumsum([0, *(len(price.amount) for price in prices)])
    groups = np.column_stack([first + price.group[order] for first, price in zip(first_group, prices, strict=False)])
    unpaid = np.concatenate([price.amount for price in prices])
    bought: list[int] = []
    left = 1.0
    for feature, its_groups in zip(order, groups, strict=True):
        due = unpaid[its_groups].sum()
        if due <= left or not bought:
            bought.append(feature)
            left = max(0.0, left - due)
            unpaid[its_groups] = 0
    return np.array(bought)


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
        return self.pools(pool).path(self.rows, self.y, self.weight)

    def kept(self, candidate: Candidate) -> Ints:
        if candidate.pool is None:
            return super().kept(candidate)
        return np.sort(self.path(candidate.pool)[: candidate.n_kept])

    def front(self, candidate: Candidate) -> Front:
        """Return the stages that compute and scale the features of a candidate that has a pool."""
        assert candidate.pool
        pool = self.pools(candidate.pool)
        standardize = pool.folding.standardize if self._is_folded(candidate) else pool.standardize
        return Front(pool.stage, standardize).keeping(self.kept(candidate))

    def features(self, candidate: Candidate, rows_of: Fitter | None = None) -> Floats:
        features = self._standardised(candidate, rows_of).astype(np.float64, copy=False)
        return self._folding(candidate).features(features) if self._is_folded(candidate) else features

    def network(self, candidate: Candidate, thoroughly: bool = False) -> Network:
        if not candidate.linear:
            return super().network(candidate, thoroughly)
        if candidate.shape not in self._system:  # the last is remembered, for other values of C
            system = LinearSystem(self._standardised(candidate), self.y, self.weight, self.classifies)
            self._system = {candidate.shape: system}
        solution = self._system[candidate.shape].solve(candidate.C)
        return self._folding(candidate).network(*solution) if self._is_folded(candidate) else linear_network(*solution)

    def _standardised(self, candidate: Candidate, rows_of: Fitter | None = None) -> NDArray[np.floating]:
        if candidate.pool is None:
            return super().features(candidate, rows_of)
        source = rows_of or self
        assert isinstance(source, WindowFitter)
        return self.pools(candidate.pool).z[np.ix_(source.rows, self.kept(candidate))]

    def _is_folded(self, candidate: Candidate) -> bool:
        """Return whether scaling is folded into the weights. A regressor could not spare the precision."""
        return candidate.pool is not None and candidate.linear and self.classifies

    def _folding(self, candidate: Candidate) -> Folding:
        assert candidate.pool
        return self.pools(candidate.pool).folding.keeping(self.kept(candidate))
