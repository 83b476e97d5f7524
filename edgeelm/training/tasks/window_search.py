"""The search for a model of windows.

Plain features go first, under a linear model. If they validate without fault, nothing else is tried. Otherwise one
pool of features is ranked by worth for cost, and the budget takes as many from the top as it holds. Fewer features,
lighter penalties and a hidden layer are then tried, unless there are too few windows to tell them apart. Of the
classifiers whose accuracy is within noise of the best, the one with the widest margin wins.

RAM has no price, because the families use the same stack in turn, and only the largest need counts. Where RAM cuts the
features short, the pool is tried again without the family that needs most.

Orders, where the user gives them, are tried alone before all else. They carry over to other machines, as levels and
spectra do not, so they win unless other features are clearly better.
"""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from edgeelm import progress
from edgeelm.arrays import BLOCK_VALUES, even_spans
from edgeelm.dataset import Dataset
from edgeelm.features import Counts, WindowFeatures
from edgeelm.features.counts import TAPS
from edgeelm.features.spectra import MAX_STRETCHES
from edgeelm.model import Floats, Inputs, Ints, Standardize
from edgeelm.model.part import float32
from edgeelm.scoring.score import Score
from edgeelm.solvers.layer import Network, linear_network
from edgeelm.solvers.linear import LinearSystem, Price, ranking, shrinking_C
from edgeelm.training.framing import FrontStages
from edgeelm.training.options import Allowance
from edgeelm.training.plan import Plan
from edgeelm.training.prepare.recordings import SPECTROGRAM_BANDS, FeaturePlan
from edgeelm.training.select import Candidate, Fitter, Trial, WidthLimit, descend, leader
from edgeelm.training.service import novelty
from edgeelm.training.tasks.effort_search import EffortSearch
from edgeelm.training.tasks.supervised_trials import TableFitter, TableTrials

MIDDLE_SHARE = 0.5  # a share runs from 0 to 1, so all of them can be centred alike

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

LITTLE_DATA = 64  # windows; with fewer, even a faultless validation allows 5% of mistakes
SHRINKAGES = (0.3, 0.1, 0.03, 0.01, 0.003, 0.001, 3e-4, 1e-4)  # on bearings, the first holds best at another load
LEAST_LEAD = 0.005  # of accuracy: a smaller lead says nothing of another load, however many windows show it
HIDDEN_FEATURES = 128  # the most under a hidden layer, where each costs a weight for every neuron
FEW_FEATURES = 128  # with more, their RAM is above a usual family's stack, so dropping a family frees little
ORDERS_ALONE = FeaturePlan("orders")
ORDERS_ALLOWANCE = 2  # standard errors of their score by which the orders alone may trail other features
LEAST_NEURONS = 16  # that the features under a hidden layer must leave room for


@dataclass(frozen=True)
class Folding:
    """The scaling of shares, folded into a linear model's weights, which saves a device four bytes a share.

    A share lies between 0 and 1, and its deviation is never taken to be under 0.02. So one scaling keeps every share
    well inside int16, and widens the range of the int8 weights only a few times. Other features can have any offset
    and size, so they keep their own.

    The features as `standardize` scales them are the fully standardised ones times `gain`, plus `shift`.
    """

    standardize: Standardize
    gain: Floats
    shift: Floats

    @classmethod
    def of(cls, stage: WindowFeatures, own: Standardize) -> "Folding":
        """Return the folding that gives every share the median of the scales that they have in `own`."""
        is_share, varies = stage.is_share, own.scale > 0
        scales = own.scale[is_share & varies]
        scale = float32(np.where(is_share, np.median(scales) if scales.size else 1.0, own.scale))
        mean = np.where(is_share, MIDDLE_SHARE, own.mean)
        gain = np.divide(scale, own.scale, out=np.ones_like(scale), where=varies)
        return cls(Standardize(mean, scale), gain, (own.mean - mean) * scale)

    def keeping(self, kept: Ints) -> "Folding":
        standardize = Standardize(self.standardize.mean[kept], self.standardize.scale[kept])
        return Folding(standardize, self.gain[kept], self.shift[kept])

    def features(self, standardised: Floats) -> Floats:
        return standardised * self.gain + self.shift

    def network(self, weights: Floats, intercept: Floats) -> Network:
        """Return the linear model that was fitted to the standardised features, for the folded ones."""
        rounded = linear_network(weights / self.gain[:, None], np.zeros_like(intercept))
        # The shifts are taken out with the rounded weights, so that rounding adds no offset to any output.
        return Network(rounded.layer, rounded.beta, intercept - rounded(self.shift[None])[0])


def linear_width(n_outputs: int, classifies: bool) -> int:
    """Return the neurons of a linear model: one for each output, except that two classes share one."""
    return 1 if classifies and n_outputs == 2 else n_outputs


def pool_layout(
    dataset: Dataset, n_rows: int, work: float, ram_if_fits: Callable[[WindowFeatures], int | None]
) -> FeaturePlan:
    """Return every family that suits the window and the chip, laid out for the `work` that the chip has time for.

    `ram_if_fits` gives the RAM of a linear model of some features, or None if that is over the budget. The families
    come in the order of the RAM that they need.
    """
    inputs, window = dataset.inputs, dataset.inputs.window
    n_kernels = int(np.clip(min(MOST_KERNEL_ROWS / n_rows, work / WORK_A_KERNEL), LEAST_KERNELS, MOST_KERNELS))
    positions = max(LEAST_POSITIONS, min(work / KERNELS_WORK, MOST_RESPONSES / (n_kernels * n_rows)))
    longest_step = max(0, int(window / positions) - 1) | 1  # steps are odd, and one too long would lose a third
    # A model holds one FFT. Its length grows with the root of the samples that there is time for, which balances
    # detail in frequency against the number of segments that are averaged.
    samples = int(np.clip(work / FFT_WORK, 1, window))
    span = min(window, 2 ** int(np.log2(4 * np.sqrt(samples))))
    layout = FeaturePlan(n_bands=SPECTROGRAM_BANDS, n_kernels=1, span=span, n_positions=-(-window // longest_step))

    def ram_alone(family: str, n_segments: int) -> int | None:
        """Return `ram_if_fits` of all the bands of one channel, or of one feature of another family."""
        stage = replace(layout, features=family, n_segments=n_segments).stage(inputs, dataset.x[:1])
        count = len(stage.picks) // stage.n_channels if family == "bands" else 1
        return ram_if_fits(stage.keeping(np.union1d(np.arange(count), stage.given)))

    half_overlapping = range(1, -(-2 * window // span))
    n_segments = bisect_left(half_overlapping, True, key=lambda count: ram_alone("bands", count) is None)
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
    tried = {family: ram_alone(family, n_segments) for family in suits if suits[family]}
    needs = {family: ram for family, ram in tried.items() if ram is not None}
    families = tuple(sorted(needs, key=needs.__getitem__))
    n_kernels = max(1, n_kernels // len(inputs.columns))
    return replace(layout, features=families or ("ranges",), n_segments=n_segments, n_kernels=n_kernels)


class Pool:
    """The pool's features of some windows, computed once and standardised. No target has a part in that."""

    def __init__(self, layout: FeaturePlan, dataset: Dataset, position: Ints, plan: Plan, allowance: Allowance) -> None:
        """`position` names the dataset's windows that the features are computed for."""
        stage = layout.stage(dataset.inputs, dataset.x, plan.seed)
        z = np.empty((len(position), stage.n_out), np.float32)
        for rows in even_spans(len(z), max(64, BLOCK_VALUES // stage.n_in)):
            progress.advance("Computing features", rows.start, len(z))
            z[rows] = stage.apply(np.asarray(dataset.x[position[rows]], dtype=np.float64))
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
        weight_bytes = linear_width(dataset.n_outputs, bool(dataset.labels)) * (1 if plan.has_integer_weights else 4)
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
    """The fitter of networks of windows. A candidate with a `pool` reads the first `n_kept` features of its path.

    The orders and the context come on top of those. Each fold has its own path, so no score comes from the rows that
    chose the features.
    """

    pools: Callable[[FeaturePlan], Pool]
    rows: Ints  # of the pool
    folding: Folding | None = None  # of the dataset's own features, if firmware that exists needs them folded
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
        return np.union1d(self.path(candidate.pool)[: candidate.n_kept], self.pools(candidate.pool).stage.given)

    def front(self, candidate: Candidate) -> FrontStages:
        """Return the stages that compute and scale the features of a candidate that has a pool."""
        assert candidate.pool
        pool, folding = self.pools(candidate.pool), self._folding(candidate)
        front = FrontStages(pool.stage, pool.standardize).keeping(self.kept(candidate))
        return replace(front, standardize=folding.standardize) if folding else front

    def features(self, candidate: Candidate, rows_of: Fitter | None = None) -> Floats:
        features = self._standardised(candidate, rows_of).astype(np.float64, copy=False)
        folding = self._folding(candidate)
        return folding.features(features) if folding else features

    def network(self, candidate: Candidate, thoroughly: bool = False) -> Network:
        if not candidate.linear:
            return super().network(candidate, thoroughly)
        if candidate.shape not in self._system:  # the last is remembered, for other values of C
            system = LinearSystem(self._standardised(candidate), self.y, self.weight, self.classifies)
            self._system = {candidate.shape: system}
        solution, folding = self._system[candidate.shape].solve(candidate.C), self._folding(candidate)
        return folding.network(*solution) if folding else linear_network(*solution)

    def _standardised(self, candidate: Candidate, rows_of: Fitter | None = None) -> NDArray[np.floating]:
        if candidate.pool is None:
            return super().features(candidate, rows_of)
        source = rows_of or self
        assert isinstance(source, WindowFitter)
        return self.pools(candidate.pool).z[np.ix_(source.rows, self.kept(candidate))]

    def _folding(self, candidate: Candidate) -> Folding | None:
        """Return the scaling that is folded into the weights, if any is. A regressor could not spare the precision."""
        if candidate.pool and candidate.linear and self.classifies:
            return self.pools(candidate.pool).folding.keeping(self.kept(candidate))
        return self.folding


def linear_candidate(rows: Fitter) -> Candidate:
    """Return the linear model of the dataset's own features."""
    width = linear_width(rows.y.shape[1], rows.classifies)
    return Candidate(("linear",), width, links=width, linear=True)


class WindowSearch:
    """The search for the features and the network of a model of windows.

    `pool` lays out the features to choose from. It is None if the dataset's own are to be used whole.
    """

    def __init__(self, trials: TableTrials, width_limit: WidthLimit, pool: FeaturePlan | None, inputs: Inputs) -> None:
        assert isinstance(trials.whole, WindowFitter)
        self.trials, self.width_limit, self.pool, self.inputs = trials, width_limit, pool, inputs
        self.plan, self.whole = width_limit.plan, trials.whole
        self.linear = linear_candidate(self.whole)
        self.has_little_data = len(self.whole.y) < LITTLE_DATA

    def finalists(self) -> list[Trial]:
        """Return the model that wins, or nothing if none fits."""
        tried = self.linear_models()
        pool = self._pool_of(tried)
        if not (tried and self.plan.may_be_linear):
            tried = self._hidden_layers(pool, None)
        elif not (self.has_little_data or self._is_faultless(tried)):
            tried += self._hidden_layers(pool, _best_scoring(tried))
        return [self.steadiest(tried)] if tried else []

    def with_features(self, candidate: Candidate) -> Candidate:
        """Return a hidden layer whose settings are all given, with the features that the search has for it."""
        pool = self._pool_of(self.linear_models())
        if pool is None:
            return candidate
        return replace(candidate, pool=pool, n_kept=self._most_features(candidate, pool, HIDDEN_FEATURES))

    def linear_models(self) -> list[Trial]:
        """Return the trials of linear models that fit: of plain features and, unless those suffice, of the pool."""
        self.trials.begin("Choosing features", 12)
        by_orders = replace(self.linear, pool=ORDERS_ALONE)
        if not (self.pool and self.inputs.orders and self.width_limit.fits(by_orders)):
            return self._of_other_features()
        tried = self._over_penalties(by_orders)
        if self.whole.classifies and self._keeps_up(_best_scoring(tried), Score("accuracy", 1.0)):
            return tried  # no other features could be clearly better
        return tried + self._of_other_features()

    def _of_other_features(self) -> list[Trial]:
        if self.pool and self.has_little_data:
            return self._within_ram(self.pool)
        plain = []
        if self.width_limit.fits(self.linear):
            plain = self._over_penalties(self.linear)
        elif self.pool and "bands" in self.pool.features:  # as much of the spectrum as fits, with nothing beside it
            plain = self._along_path(replace(self.pool, features="bands"))
        if self.pool is None or self._is_faultless(plain):
            return plain
        return plain + self._within_ram(self.pool)

    def _within_ram(self, pool: FeaturePlan) -> list[Trial]:
        """Return the trials of the pool, and of ever fewer of its families while RAM leaves it few features."""
        tried, count = self._along_path(pool), self._most_features(self.linear, pool, FEW_FEATURES)
        one_more = replace(self.linear, pool=pool, n_kept=count + 1)
        if len(pool.features) > 1 and count < FEW_FEATURES and "ram_bytes" in self.width_limit.exceeded(one_more):
            tried += self._within_ram(replace(pool, features=pool.features[:-1]))
        return tried

    def _along_path(self, pool: FeaturePlan) -> list[Trial]:
        """Return trials of as many features as fit, and then of half as many for as long as that does better."""
        count = self._most_features(self.linear, pool, novelty.MAX_FEATURES)  # more would lose `unknown`
        tried: list[Trial] = []
        while count:
            tried += self._over_penalties(replace(self.linear, pool=pool, n_kept=count))
            if self.has_little_data or leader(tried).candidate.n_kept != count:
                break
            count //= 2
        return tried

    def _over_penalties(self, candidate: Candidate) -> list[Trial]:
        """Return trials from the firmest penalty on, for as long as a lighter one does better."""
        n_features = len(self.whole.kept(candidate))
        # Shrinking a regressor biases its answers, so its penalty is chosen however few the windows are.
        shrinkages = SHRINKAGES[:1] if self.has_little_data and self.whole.classifies else SHRINKAGES
        tried: list[Trial] = []
        for C in self.plan.Cs(shrinking_C(each, self.whole.weight, n_features) for each in shrinkages):
            tried.append(self.trials.run(replace(candidate, C=C)))
            if leader(tried) is not tried[-1]:
                break
        return tried

    def _hidden_layers(self, pool: FeaturePlan | None, rival: Trial | None) -> list[Trial]:
        """Return the trials of hidden layers, or none if a quick try leads the linear `rival` by no more than noise."""
        plan, efforts = self.plan, EffortSearch(self.trials, self.width_limit, pool)
        width = plan.width or min(LEAST_NEURONS, plan.max_width)
        first = Candidate(efforts.cheapest, width, pool=pool, selected=plan.effort != "fast")
        counts: list[int | None] = [None]
        if pool:
            most = max(1, self._most_features(first, pool, HIDDEN_FEATURES))
            counts = [most >> halvings for halvings in range(most.bit_length())]
        if not self.width_limit.widest(replace(first, n_kept=counts[0])):
            return []
        quick = descend(counts, counts[0], lambda count: efforts.probe(replace(first, n_kept=count)))
        if rival and rival.score.behind(quick.score) <= self._noise(rival):
            return []
        efforts.finalists(quick.candidate.n_kept)
        layers = [trial for trial in self.trials.seen.values() if not trial.candidate.linear]
        return [trial for trial in layers if self.width_limit.fits(trial.candidate)]

    def _most_features(self, network: Candidate, pool: FeaturePlan, limit: int) -> int:
        """Return how many features of the pool's path fit under this network."""
        counts = range(1, len(self.whole.path(pool)[:limit]) + 1)
        return bisect_left(counts, True, key=lambda n: not self.width_limit.fits(replace(network, pool=pool, n_kept=n)))

    def _pool_of(self, linear: list[Trial]) -> FeaturePlan | None:
        """Return the pool that the best linear model reads, which is None if it reads the dataset's own features."""
        return self.steadiest(linear).candidate.pool if linear else self.pool

    def _is_faultless(self, tried: list[Trial]) -> bool:
        return self.whole.classifies and any(trial.score.value >= 1 - LEAST_LEAD for trial in tried)

    def _noise(self, trial: Trial) -> float:
        """Return the lead in score that counts, which is a standard error of the accuracy or of the RMSE."""
        if not self.whole.classifies:
            return trial.score.value / float(np.sqrt(2 * len(self.trials.y)))
        accuracy = min(trial.score.value, 1.0)
        return max(LEAST_LEAD, float(np.sqrt(accuracy * (1 - accuracy) / len(self.trials.y))))

    def _keeps_up(self, by_orders: Trial, best: Score) -> bool:
        """Return whether the orders alone trail by no more than chance, in windows that do not overlap."""
        n_independent, value = len(self.trials.y) / self.inputs.overlap, by_orders.score.value
        variance = value * max(1 - value, 0) if self.whole.classifies else value**2 / 2  # of an accuracy, or an RMSE
        return by_orders.score.behind(best) <= max(LEAST_LEAD, ORDERS_ALLOWANCE * np.sqrt(variance / n_independent))

    def steadiest(self, tried: list[Trial]) -> Trial:
        """Return the widest margin within noise of the best score, or the regressor with the least error."""
        usable = [trial for trial in tried if trial.exportable] or tried
        best = _best_scoring(usable)
        by_orders = [trial for trial in usable if trial.candidate.pool == ORDERS_ALONE]
        if by_orders and self._keeps_up(_best_scoring(by_orders), best.score):
            usable, best = by_orders, _best_scoring(by_orders)
        if not self.whole.classifies:
            return best
        tied = [trial for trial in usable if trial.score.behind(best.score) <= self._noise(best)]
        return max(tied, key=self.trials.margin)


def _best_scoring(tried: list[Trial]) -> Trial:
    return min(tried, key=lambda trial: trial.score.behind(tried[0].score))
