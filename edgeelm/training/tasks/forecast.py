"""Training a forecaster: direct links that hold the linear model, and neurons where they clearly help."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product

import numpy as np

from edgeelm import progress
from edgeelm.dataset import Block, Dataset
from edgeelm.errors import EdgeElmError
from edgeelm.model import Examples, Floats, Forecast, Model, Regress, Standardize
from edgeelm.model.record import Record
from edgeelm.solvers.lagged import MEMORIES, folded
from edgeelm.solvers.layer import Network, joined, linear_layer
from edgeelm.solvers.ridge import ridge
from edgeelm.training.passes import gram_of_every_row, room_for_grams
from edgeelm.training.plan import Plan
from edgeelm.training.prepare.sampling import as_examples, example_count
from edgeelm.training.prepare.survey import Survey, standard_front, survey
from edgeelm.training.prepare.wild_values import screened, sentinel_values, warn_of_sentinels
from edgeelm.training.select import Candidate, Trial, WidthLimit, leader
from edgeelm.training.select.task import UNVALIDATED, Task
from edgeelm.training.tasks.forecast_trials import Backtest, LagFitter, sides_in_time

MAX_INPUTS = 2048  # the linear model inside takes their cube to solve
MAX_SEARCH_ROWS, MAX_SEARCH_VALUES = 12_000, 1 << 22

CS = (1e-4, 1e-3, 1e-2, 1e-1, 1.0, 1e1, 1e2, 1e3)
COUNTS = (4, 8, 16, 32, 64, 128, 256, 512)
MOST_NEURONS = {"fast": 128, "balanced": 256, "best": 512}
SCAN_NEURONS = 96
CURVES = {  # the activations and scales to try, cheapest on a microcontroller first
    "fast": [("relu", 1.0)],
    "balanced": [("relu", 1.0), ("tanh", 1.0)],
    "best": [("relu", 1.0), ("tanh", 1.0), ("tanh", 0.5), ("tanh", 2.0), ("sin", 1.0)],
}
PROOF = 2.0  # times the noise: the best of many layers is ahead by some luck
THRIFT = 0.5  # of the noise: what a narrower layer may lose


def regression_dataset(dataset: Dataset, recursive: bool = False) -> Dataset:
    """Return what the read-out is fitted to: the whole horizon, or if `recursive` the next sample of every column."""
    names, horizon = [column.name for column in dataset.inputs.columns], dataset.y.shape[1]
    if not recursive:
        return replace(dataset, targets=tuple(f"{names[0]} +{k + 1}" for k in range(horizon)), look_ahead=horizon)
    paired, kept = with_next_extras(dataset), next_sample_columns(horizon, len(names))
    stream = paired.blocks
    return replace(
        paired,
        y=paired.y[:, kept],
        targets=tuple(f"{name} +1" for name in names),
        look_ahead=1,
        blocks=(lambda: ((x, y[:, kept]) for x, y in stream())) if stream else None,
        pieces=(),
    )


def example_windows(dataset: Dataset) -> Examples:
    """Return windows from evenly through the series, and those that hold each column's extremes."""
    count, width = example_count(dataset.inputs), len(dataset.inputs.columns)
    rows = dataset.counting
    evenly = np.linspace(0, len(rows) - 1, min(count, len(rows))).round().astype(int)
    latest = dataset.x[rows, -width:]
    return as_examples(dataset.rows(rows[np.concatenate([evenly, latest.argmin(axis=0), latest.argmax(axis=0)])]))


def next_sample_columns(horizon: int, n_columns: int) -> list[int]:
    """Return where the y of `with_next_extras` holds the next sample of each column."""
    return [0, *range(horizon, horizon + n_columns - 1)]


def with_next_extras(dataset: Dataset) -> Dataset:
    """Return the dataset with the extra columns' next values after the horizon in y.

    They are read off the window that follows.
    """
    width, stream = len(dataset.inputs.columns), dataset.blocks
    if width == 1:
        return dataset

    def paired(x: Floats, y: Floats) -> tuple[np.ndarray, Floats]:
        rows = np.flatnonzero((x[1:, :-width] == x[:-1, width:]).all(axis=1) & (x[1:, -width] == y[:-1, 0]))
        return rows, np.hstack([y[rows], x[rows + 1, 1 - width :]])

    if stream is None:
        rows, y = paired(dataset.x, dataset.y)
        if not len(rows):
            raise EdgeElmError("A recursive forecast of several columns needs at least two windows in a row.")
        weight, starts = (None if each is None else each[rows] for each in (dataset.weight, dataset.starts))
        return replace(dataset, x=dataset.x[rows], y=y, weight=weight, starts=starts)

    def blocks() -> Iterator[tuple[Floats, Floats]]:
        for x, future in stream():
            rows, y = paired(x, future)
            yield x[rows], y

    # The windows of a sample do not follow each other, so the sample is drawn again.
    stride = 1 if dataset.weight is None else int(np.ceil(dataset.weight.mean()))
    x, y = map(np.vstack, zip(*((x[::stride].copy(), y[::stride].copy()) for x, y in blocks()), strict=True))
    weight = np.full(len(x), float(stride))
    return replace(dataset, x=x, y=y, weight=weight, starts=stride * np.arange(len(x)), blocks=blocks, pieces=())


@dataclass(frozen=True)
class Scaling:
    """All lags of a column share one scaling, which its targets share too, so a forecast can be fed back as it is."""

    standardize: Standardize
    mean: Floats  # of each column of y
    sigma: Floats

    @classmethod
    def of(cls, dataset: Dataset, found: Survey, horizon: int) -> "Scaling":
        width, lags = len(dataset.inputs.columns), dataset.inputs.window
        each = standard_front(dataset, found).standardize
        mean, scale = each.mean[-width:], each.scale[-width:]
        sigma = 1 / np.where(scale > 0, scale, 1 / np.maximum(np.abs(mean), 1))
        column = np.r_[np.zeros(horizon, dtype=int), np.arange(1, width)][: dataset.y.shape[1]]
        return cls(Standardize(np.tile(mean, lags), np.tile(scale, lags)), mean[column], sigma[column])

    def __call__(self, columns: list[int] | slice, block: Block) -> tuple[Floats, Floats]:
        return self.standardize.apply(block.x), ((block.y - self.mean) / self.sigma)[:, columns]


class Forecasting(Task):
    """The task of training a forecaster. It takes the linear model, and then only what clearly beats it in a backtest.

    The dataset holds windows in order of time, each with the values of the first column that followed it.
    """

    trials: Backtest | None

    def __init__(self, dataset: Dataset, plan: Plan) -> None:
        if dataset.inputs.size > MAX_INPUTS:
            raise EdgeElmError(
                f"{dataset.inputs.window:,} lags of {len(dataset.inputs.columns)} column(s) are "
                f"{dataset.inputs.size:,} inputs, and a forecast takes up to {MAX_INPUTS:,}. Use fewer --lags, --drop "
                "columns, or resample."
            )
        if plan.width:
            room_for_grams(plan.width, dataset.n_outputs)
        self.plan, recursive, seed = plan, plan.recursive, plan.seed
        self.horizon, width = dataset.y.shape[1], len(dataset.inputs.columns)
        dataset = with_next_extras(dataset) if recursive else dataset
        dataset, found = self.dataset, self.survey = screened(dataset, survey(dataset))
        self.examples = example_windows(replace(dataset, y=dataset.y[:, : self.horizon]))
        if found.features.gaps.any():
            raise EdgeElmError("A window holds NaN. Fill the gaps in, or leave their windows out.")
        wild = np.fmax.reduce(sentinel_values(dataset.x, found.features).reshape(-1, width))
        warn_of_sentinels("Column", [column.name for column in dataset.inputs.columns], wild)
        self.scaling = Scaling.of(dataset, found, self.horizon)
        self.n_rows, self.n_features = found.n_rows, dataset.inputs.size
        self.fitted = next_sample_columns(self.horizon, width) if recursive else list(range(self.horizon))

        room = min(MAX_SEARCH_ROWS, MAX_SEARCH_VALUES // (dataset.inputs.size + self.horizon) + 100)
        rows = np.sort(np.random.default_rng([seed, 3]).permutation(dataset.counting)[:room])
        z, y = self.scaling(slice(None), dataset.rows(rows))
        starts, future = rows if dataset.starts is None else dataset.starts[rows], y[:, : self.horizon]
        self.whole = LagFitter([z], y[:, self.fitted], np.full(len(z), self.n_rows / len(z)), seed, n_columns=width)
        self.direct = replace(self.whole, y=future)
        # A model that goes on learning keeps a link to each input, so that each weight can move.
        links = self.n_features if plan.least_squares else min(self.n_features, 2 * len(self.fitted))
        activations, scale = self._curves[0]
        self.links_alone = Candidate(activations, links, scale=scale, links=links)
        self.trials, self.linear = None, None
        if sides := sides_in_time(starts, self.horizon):
            self.trials = Backtest(self.whole, future, sides, dataset.inputs, recursive)
            self.linear = self._best_linear(Backtest(self.direct, future, sides, dataset.inputs, False), CS)

    def finalists(self, width_limit: WidthLimit) -> list[Trial]:
        assert self.trials
        linear = self._best_linear(self.trials, self.plan.Cs(CS)).candidate
        tried = [self._best_from(start, self.trials, width_limit) for start in self._starts(width_limit, linear)]
        best = [trial for trial in tried if trial]
        return [leader(best)] if best else []

    def default(self, width_limit: WidthLimit) -> Candidate:
        progress.note(UNVALIDATED)
        starts = self._starts(width_limit, replace(self.links_alone, C=self.plan.Cs([1.0])[0], level_free=True))
        if not starts:
            return self.smallest(width_limit)
        return replace(starts[0], width=self.plan.width or starts[0].links or self._widest(width_limit, starts[0]))

    def smallest(self, width_limit: WidthLimit) -> Candidate:
        return replace(self.links_alone, width=self.plan.width or 1, links=0, C=self.plan.Cs([1.0])[0], level_free=True)

    def shaped(self, candidate: Candidate) -> Model:
        network = candidate.sketch(self.n_features, len(self.fitted))
        return self._lower(network, Examples(self.examples.x[:1], self.examples.y[:1]), {})

    def finish(self, candidate: Candidate, trial: Trial | None) -> Model:
        scale = candidate.scale if candidate.n_neurons else None
        record = self.plan.record(self.n_rows, candidate.steps, candidate.C, scale)
        if trial and self.trials and self.linear:
            rivals = {"baseline": self.trials.last_value_error(), "linear": self.linear.score.value}
            record["validation"] = self.trials.summary(trial, **rivals)
        network = self._on_every_row(candidate, self.whole, self.fitted)
        if not candidate.leading and 0 < candidate.links < self.n_features:
            network = folded(network, self.n_features)
        return self._lower(network, self.examples, record)

    def for_service(self, model: Model, trial: Trial) -> Model:
        assert self.trials
        mean, sigma, lowest = self.scaling.mean[0], self.scaling.sigma[0], self.survey.targets.low[:1]
        return replace(model, intervals=self.trials.intervals(trial, mean, sigma, lowest, self.horizon))

    def adopted(self, model: Model) -> Model:
        """Return a regressor of `regression_dataset`, as a forecaster."""
        assert isinstance(model.head, Regress)
        model = replace(model, head=self._head(float(model.head.sigma[0])), examples=self.examples)
        if self.plan.recursive and (validation := model.training.get("validation")):
            validation = {**validation, "method": validation["method"] + ", one step ahead"}
            return replace(model, training={**model.training, "validation": validation})
        return model

    @property
    def _curves(self) -> list[tuple[tuple[str, ...], float]]:
        plan = self.plan
        pairs = ((plan.activations or (name,), plan.scale or scale) for name, scale in CURVES[plan.effort])
        return list(dict.fromkeys(pairs))

    def _widest(self, width_limit: WidthLimit, candidate: Candidate) -> int:
        most_neurons = min(MOST_NEURONS[self.plan.effort], max(16, self.n_rows))
        return width_limit.widest(candidate, candidate.links + most_neurons)

    def _best_linear(self, backtest: Backtest, Cs: Sequence[float]) -> Trial:
        backtest.begin("Backtesting the linear model", 2)
        (plain,) = backtest.path(self.links_alone, [self.links_alone.width], Cs)
        (anchored,) = backtest.path(replace(self.links_alone, anchored=True), [self.links_alone.width], Cs)
        return anchored if backtest.clearly_better(anchored, plain, THRIFT) else plain

    def _starts(self, width_limit: WidthLimit, linear: Candidate) -> list[Candidate]:
        """Return the candidates that a search starts from.

        Where links to every input would crowd out the neurons, a few leading links or none may do better.
        """
        starts, links = [replace(linear, link_C=linear.C)], linear.links
        if self._widest(width_limit, linear) - links < max(links, MOST_NEURONS["fast"] // 2):
            most = min(len(self.fitted), self.n_features)
            counts = sorted({most, (most + 1) // 2, min(most, 2), 1, 0}, reverse=True)
            starts += [replace(starts[0], links=count, leading=True) for count in counts]
        return [start for start in starts if self._widest(width_limit, start)]

    def _best_from(self, start: Candidate, backtest: Backtest, width_limit: WidthLimit) -> Trial | None:
        """Return the links of `start` alone, or with neurons beside them."""
        champion = None
        if start.links and self.plan.width in (None, start.links):
            (champion,) = backtest.path(replace(start, link_C=None), [start.links], self.plan.Cs(CS))
        free = self._best_neurons(replace(start, level_free=True), backtest, width_limit)
        aware = self._best_neurons(replace(start, level_free=False), backtest, width_limit)
        if free and (champion is None or backtest.clearly_better(free, champion, PROOF)):
            champion = free
        if aware and champion and backtest.clearly_better(aware, champion, PROOF):
            # Neurons that see the level can go wrong once the series leaves its old range, so that is tried too.
            beyond = backtest.beyond_range()
            if beyond.run(aware.candidate).rank <= beyond.run(champion.candidate).rank:
                return aware
        return champion

    def _best_neurons(self, start: Candidate, backtest: Backtest, width_limit: WidthLimit) -> Trial | None:
        """Choose the style of the neurons on a few of them, and then their number. Return None if none fit."""
        plan, links, Cs = self.plan, start.links, self.plan.Cs(CS)
        styles = list(product(self._curves, ["mixed"] if plan.effort == "fast" else MEMORIES))
        backtest.begin(f"Backtesting {'level-free' if start.level_free else 'plain'} neurons", len(styles) + 2)
        best = None
        for (activations, scale), memory in styles:
            style = replace(start, activations=activations, scale=scale, memory=memory)
            if (top := self._widest(width_limit, style)) > links:
                (trial,) = backtest.path(style, [min(top, links + SCAN_NEURONS)], Cs)
                gains_for_free = best and activations == best.candidate.activations and trial.rank < best.rank
                if best is None or gains_for_free or backtest.clearly_better(trial, best, THRIFT):
                    best = trial
        if best is None:
            return None
        style, top = best.candidate, self._widest(width_limit, best.candidate)
        widths = [*(links + n for n in COUNTS if n < 0.85 * (top - links) and not plan.width), top]
        trials = backtest.path(style, widths, Cs)
        few = [width for width in widths if width - links <= MOST_NEURONS["fast"]]
        if plan.effort != "fast" and few:
            trials += backtest.path(replace(style, selected=True), few, [style.C])
        return backtest.narrowest_good(trials, THRIFT)

    @cached_property
    def _linear_forecast(self) -> Floats:
        """The best direct linear forecast in raw units, as `Forecast.linear` holds it."""
        candidate = self.linear.candidate if self.linear else self.links_alone
        network = self._on_every_row(candidate, self.direct, list(range(self.horizon)))
        standardize, mean, sigma = self.scaling.standardize, self.scaling.mean[0], self.scaling.sigma[0]
        weights = standardize.scale[:, None] * (network.layer.weights @ network.beta) * sigma
        return np.vstack([network.intercept * sigma + mean - standardize.mean @ weights, weights])

    def _on_every_row(self, candidate: Candidate, past: LagFitter, fitted: list[int]) -> Network:
        """Fit the candidate to every row by one plain ridge solve. The links get their own penalty by being scaled."""
        layer = past.layer(candidate)
        n_links = layer.width - candidate.n_neurons
        if n_links and candidate.link_C not in (None, candidate.C):
            links = linear_layer(layer.weights[:, :n_links] * np.sqrt((candidate.link_C or 1) / candidate.C))
            layer = joined([links, layer.take(slice(n_links, None))])
        gram = gram_of_every_row(self.dataset, partial(self.scaling, fitted), layer, len(fitted))
        return Network(layer, *ridge(gram.centred(), candidate.C))

    def _head(self, sigma: float) -> Forecast:
        return Forecast(self.horizon, sigma, self.plan.recursive, self._linear_forecast)

    def _lower(self, network: Network, examples: Examples, record: Record) -> Model:
        mean, sigma = self.scaling.mean[self.fitted], self.scaling.sigma[self.fitted]
        in_units = Network(network.layer, network.beta * sigma, network.intercept * sigma + mean)
        stages = self.scaling.standardize, *in_units.stages()
        return Model(self.dataset.inputs, stages, self._head(float(sigma[0])), examples, record)
