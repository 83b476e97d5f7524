"""A classifier or a regressor: its rows and folds, its finalists, and the fit of the winner to every row."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from edgeelm import progress
from edgeelm.dataset import Block, Dataset
from edgeelm.errors import EdgeElmError, warn
from edgeelm.features import WindowFeatures
from edgeelm.model import Examples, Floats, Forecast, Model, Standardize
from edgeelm.model.monitor import Monitor
from edgeelm.model.record import Validation
from edgeelm.solvers.gram import Gram
from edgeelm.solvers.layer import Layer, Network
from edgeelm.solvers.ridge import ridge
from edgeelm.training import passes
from edgeelm.training.framing import FrontStages
from edgeelm.training.options import Allowance
from edgeelm.training.passes import room_for_grams
from edgeelm.training.plan import Plan
from edgeelm.training.prepare.recordings import FeaturePlan
from edgeelm.training.prepare.sampling import (
    MAX_SEARCH_ROWS,
    Sample,
    as_examples,
    draw_sample,
    example_count,
    extreme_rows,
)
from edgeelm.training.prepare.splits import (
    BY_ROWS_IN_ORDER,
    Split,
    classes_of,
    drift_variance,
    farther_split,
    random_split,
    service_split,
    split_rows,
    wandering,
    warn_of_drift,
)
from edgeelm.training.prepare.survey import feature_names, standard_front, standard_targets, survey
from edgeelm.training.prepare.wild_values import (
    compressing_front,
    screened,
    sentinel_rows,
    sentinel_values,
    warn_of_sentinels,
)
from edgeelm.training.select import Candidate, WidthLimit
from edgeelm.training.select.task import UNVALIDATED, Task
from edgeelm.training.select.trials import RISK_ROWS, Trial
from edgeelm.training.service.intervals import held_out_intervals
from edgeelm.training.service.novelty import familiar, switching_cost
from edgeelm.training.service.sensors import working_sensors
from edgeelm.training.tasks.effort_search import (
    AUTO_ACTIVATIONS,
    N_REPEATS,
    BestEffortSearch,
    EffortSearch,
    feasible_inputs,
    worth_keeping,
)
from edgeelm.training.tasks.supervised_networks import TableFitter
from edgeelm.training.tasks.supervised_scores import TableTrials, export_risk, rare_classes
from edgeelm.training.tasks.window_search import (
    ORDERS_ALONE,
    Pool,
    WindowFitter,
    WindowSearch,
    allowance,
    linear_candidate,
    most_windows,
    pool_layout,
)

TOLERABLE_RISK = 1.2


class Supervised(Task):
    """The task of training a classifier or a regressor.

    The sample and its folds are drawn only when they are needed, so a fixed fit stays one pass.
    """

    def __init__(self, dataset: Dataset, plan: Plan) -> None:
        self.plan = plan
        self.wrap_head: Callable[[Model], Model] = lambda model: model  # a forecast puts its own head on
        if plan.width:
            room_for_grams(plan.width, dataset.n_outputs)
        self.unscreened = survey(dataset)
        dataset, self.survey = screened(dataset, self.unscreened, input_codes=plan.is_fixed)
        self.dataset = dataset
        if dataset.labels and not self.survey.targets.varies[0]:
            only = dataset.labels[int(self.survey.targets.low[0])]
            raise EdgeElmError(f'The rows hold one class only, "{only}". To learn what is normal, use --task anomaly.')
        self.front = standard_front(dataset, self.survey)
        self.targets = standard_targets(dataset, self.survey)

    @property
    def validates(self) -> bool:
        return self.plan.validates or self.plan.searches_features or not self.plan.is_fixed

    @property
    def rows_have_order(self) -> bool:
        """Return whether the rows are known to follow each other in time, or validation found neighbours alike."""
        if super().rows_have_order:
            return True
        return self.validates and self.split is not None and self.split.method == BY_ROWS_IN_ORDER

    @property
    def has_window_search(self) -> bool:
        return self.plan.searches_features or bool(self.dataset.window_stage and self.dataset.labels)

    @cached_property
    def sample(self) -> Sample:
        rng = np.random.default_rng([self.plan.seed, 6])
        most = most_windows(self.dataset) if self.plan.searches_features else MAX_SEARCH_ROWS
        return draw_sample(self.dataset, self.front, self.targets, self.survey.n_rows, rng, most)

    def pool(self, width_limit: WidthLimit) -> FeaturePlan | None:
        """Return the window features to choose from, or None if they are not to be chosen."""
        if not self.plan.searches_features:
            return None

        def ram_if_fits(stage: WindowFeatures) -> int | None:
            front = FrontStages(stage, Standardize(np.zeros(stage.n_out), np.ones(stage.n_out)))
            limit, linear = width_limit.of_shapes(partial(self._sketch, front)), linear_candidate(self.whole)
            if not limit.fits(linear):
                return None
            return limit.costs(linear)["ram_bytes"] if limit.plan.budget else 0

        return pool_layout(self.dataset, len(self.sample), self._allowance.work, ram_if_fits)

    @cached_property
    def _allowance(self) -> Allowance:
        shape = self.shaped(linear_candidate(self.whole))
        return allowance(replace(shape, monitored=self.monitored), self.plan.budget)

    def _computed_pool(self, layout: FeaturePlan) -> Pool:
        return Pool(layout, self.dataset, self.sample.position, self.plan, self._allowance)

    @cached_property
    def fronts(self) -> list[FrontStages]:
        """The input stages on offer: without and, if there are heavy tails, with compression."""
        dataset, found, sample = self.dataset, self.survey, self.sample
        if dataset.window_stage or not self.validates:  # window features are logarithms already
            return [self.front]
        names = feature_names(dataset, self.front.first)
        warn_of_sentinels("Input", names, sentinel_values(sample.unscaled, found.features))
        wild = sentinel_values(sample.unscaled, self.unscreened.features)  # what was left out may come again in service
        if not dataset.labels:
            warn_of_sentinels("The target", dataset.targets, sentinel_values(dataset.y[sample.position], found.targets))
        if (compressing := compressing_front(self.front, sample.unscaled, wild)) is None:
            return [self.front]
        # Validation cannot weigh a wild row that its folds lack, so the search is given no way around compression.
        return [self.front if self.plan.is_fixed or np.isnan(wild).all() else compressing, compressing]

    @cached_property
    def whole(self) -> TableFitter:
        views = [front.scaled(self.sample.unscaled) for front in self.fronts]
        rows = views, self.sample.y, self.sample.weight, self.plan.seed, bool(self.dataset.labels)
        if not self.dataset.window_stage:
            return TableFitter(*rows)
        return WindowFitter(*rows, pools=cache(self._computed_pool), rows=np.arange(len(self.sample)))

    @cached_property
    def split(self) -> Split | None:
        return self._dealt(np.random.default_rng([self.plan.seed, 3]))

    def _dealt(self, rng: np.random.Generator) -> Split | None:
        split = split_rows(self.dataset, self.sample, self.whole.views[-1], rng)
        return self._tame(split) if split else None

    def _tame(self, split: Split) -> Split:
        if not self.dataset.labels and self.fronts[0].compress:
            # The squared error of one wild row would outweigh all the others, and choose the most timid model.
            return split.not_scoring(sentinel_rows(self.sample.unscaled))
        return split

    @cached_property
    def trials(self) -> TableTrials | None:  # type: ignore[override]
        return TableTrials(self.whole, self.split) if self.validates and self.split else None

    def finalists(self, width_limit: WidthLimit) -> list[Trial]:
        assert self.trials
        return [self.tried(self.given())] if self.plan.is_fixed else self.searched(self.trials, width_limit)

    def searched(self, trials: TableTrials, width_limit: WidthLimit) -> list[Trial]:
        if self.has_window_search:
            return WindowSearch(trials, width_limit, self.pool(width_limit), self.dataset.inputs).finalists()
        plan, search = width_limit.plan, trials.for_search()
        efforts = EffortSearch(search, width_limit)
        feasible = feasible_inputs(width_limit, self._cheapest(plan), self._n_droppable)
        finalists = efforts.finalists(worth_keeping(efforts, feasible))
        if plan.effort == "best" and self.dataset.inputs.source == "table" and not (plan.method or plan.names_solver):
            others = (self._dealt(np.random.default_rng([plan.seed, 3, 1 + i])) for i in range(N_REPEATS))
            finalists = BestEffortSearch(efforts).finalists(finalists, filter(None, others))
        if search is trials or not finalists:
            return finalists
        trials.begin("Validating on the rare classes", 1)
        return [trials.run(trial.candidate) for trial in search.good(finalists, plan.size_tolerance)]

    def margin(self, trial: Trial) -> float | None:
        if self.trials and self.has_window_search and self.dataset.labels:
            return self.trials.margin(trial)
        return None

    def given(self) -> Candidate:
        """Return the user's settings, and middling values for the rest."""
        plan = self.plan
        given = Candidate(plan.activations or AUTO_ACTIVATIONS[:1], plan.width or 16, plan.C or 1.0, plan.scale or 1.0)
        if plan.searches_features and self.split:
            own_trials = TableTrials(self.whole, self.split)
            width_limit = WidthLimit(replace(plan, C=None), self.shaped)
            search = WindowSearch(own_trials, width_limit, self.pool(width_limit), self.dataset.inputs)
            return search.with_features(given)
        return given

    def default(self, width_limit: WidthLimit) -> Candidate:
        if self.plan.budget:
            raise EdgeElmError("There is too little data to hold any out, so no size can be chosen. Add more.")
        if self.validates:
            progress.note(UNVALIDATED)
        return self.given()

    def smallest(self, width_limit: WidthLimit) -> Candidate:
        plain = self._cheapest(self.plan)
        if self.plan.searches_features:
            network = linear_candidate(self.whole) if self.plan.may_be_linear else plain
            if self.dataset.inputs.orders:
                return replace(network, pool=ORDERS_ALONE)
            return replace(network, pool=FeaturePlan("ranges"), n_kept=1)
        options = [plain, replace(plain, n_kept=1)] if self._n_droppable > 1 else [plain]
        return min(options, key=lambda candidate: width_limit.costs(candidate)["flash_bytes"])

    def narrowed(self, candidate: Candidate, steps: int) -> Candidate | None:
        if candidate.pool and candidate.n_kept:
            count = candidate.n_kept - steps * (1 + candidate.n_kept // 50)
            return replace(candidate, n_kept=count) if count > 0 else None
        return None if candidate.linear else super().narrowed(candidate, steps)

    def shaped(self, candidate: Candidate) -> Model:
        return self._sketch(self.front_of(candidate), candidate)

    def _sketch(self, front: FrontStages, candidate: Candidate) -> Model:
        network = candidate.sketch(front.standardize.n_in, self.dataset.n_outputs)
        example = as_examples(self.dataset.rows(self.sample.position[:1]))
        return self.wrap_head(self.targets.lower(front, network, example, 1.0, {}))

    def front_of(self, candidate: Candidate) -> FrontStages:
        if candidate.pool and isinstance(self.whole, WindowFitter):
            return self.whole.front(candidate)
        front = self.fronts[candidate.compressed].keeping(self.whole.kept(candidate))
        return front.followed_by(self.whole.warp(candidate))

    def finish(self, candidate: Candidate, trial: Trial | None) -> Model:
        if trial and (candidate.pool or not self.plan.is_fixed):
            return self._on_every_row(trial)
        layer = candidate.plain_layer(self.front.standardize.n_in, self.plan.seed)
        sums = passes.accumulate(self.dataset, self.front, self.targets, layer)
        network, temperature = passes.solve(sums, self.front, self.targets, layer, candidate.C)
        if trial and self.split and not self.split.by_rows:
            temperature = trial.temperature  # leaving one row out flatters the model unless the rows are independent
        return self.lower(candidate, self.front, network, [sums.farthest], trial, temperature)

    def built(self, candidate: Candidate, rows: TableFitter) -> Network:
        """Return the network of a fold's rows."""
        return rows.network(candidate)

    def for_service(self, model: Model, trial: Trial) -> Model:
        assert self.trials and self.split
        dataset, sample, trials, candidate = self.dataset, self.sample, self.trials, trial.candidate
        rng = np.random.default_rng([self.plan.seed, 16])
        if later := service_split(dataset, sample, self.split, rng):
            trials, trial = self._retried(candidate, later)
            fold_ends = np.cumsum([len(held) for _, held in trials.sides])
            if farther := farther_split(later, np.split(trial.losses, fold_ends[:-1])):
                trials, trial = self._retried(candidate, farther)
            validation = self.validation(trial, trials)
            validation["forward"] = later.forward
            if dataset.starts is None:
                validation["random_score"] = self._retried(candidate, random_split(dataset, sample, rng))[1].score.value
                names = feature_names(dataset, self.front.first)
                validation["wandering"] = wandering(
                    names, drift_variance(dataset, sample, self.front.scaled(sample.unscaled))
                )
            warn_of_drift(validation)
            model = replace(model, training={**model.training, "validation": validation})
        if dataset.labels:
            features, classes = self.as_seen_by(model, candidate), classes_of(dataset, sample)
            known = familiar(features, classes, [str(label) for label in dataset.labels])
            switch, working = switching_cost(1 - trial.score.value), working_sensors(dataset, self.split)
            return replace(model, monitor=Monitor(switch=switch, familiar=known, working=working))
        if isinstance(model.head, Forecast) and model.head.recursive:  # it was validated one step ahead only
            return model
        scaling, horizon = (self.targets.mean, self.targets.sigma), max(1, dataset.look_ahead)
        return replace(model, intervals=held_out_intervals(trials, trial, *scaling, self.survey.targets.low, horizon))

    def as_seen_by(self, model: Model, candidate: Candidate) -> Floats:
        """Return what the candidate's finished model makes of the sample, before its hidden layer."""
        if candidate.pool:
            return self.whole.features(candidate)
        features = self.sample.unscaled[:, self.whole.kept(candidate)]
        for stage in model.front[bool(self.front_of(candidate).first) :]:
            features = stage.apply(features)
        return features

    def _retried(self, candidate: Candidate, split: Split) -> tuple[TableTrials, Trial]:
        trials = TableTrials(self.whole, self._tame(split))
        trials.begin("Looking for drift", 1)
        trial = trials.run(candidate, lambda rows: self.built(candidate, rows))
        return trials, trials.in_integers(trial) if self.plan.has_integer_weights else trial

    def lower(
        self,
        candidate: Candidate,
        front: FrontStages,
        network: Network,
        extremes: list[Block],
        trial: Trial | None,
        temperature: float,
        **notes: Any,
    ) -> Model:
        n_rows, rng = len(self.dataset.x), np.random.default_rng([self.plan.seed, 4])
        typical = self.dataset.rows(rng.choice(n_rows, min(n_rows, example_count(self.dataset)), replace=False))
        examples = as_examples(typical, *extremes)
        if front.compress:
            # The exports refuse a row that overflows float32 when it is scaled, so it cannot show parity.
            usable = np.abs(front.standardize.apply(front.unscaled(examples.x))).max(axis=1) < 1e30
            examples = Examples(examples.x[usable], examples.y[usable])
        if self.plan.C and self._risk(network, front(examples.x[:64])) > 4:
            warn(f"With C = {candidate.C:g} the weights cancel each other, and exports may lose precision. Lower C.")
        scale = None if candidate.selected else candidate.scale
        record = self.plan.record(self.survey.n_rows, candidate.steps, candidate.C, scale)
        if trial:
            record["validation"] = self.validation(trial)
        return self.wrap_head(self.targets.lower(front, network, examples, temperature, {**record, **notes}))

    def extremes(self, candidate: Candidate) -> Block:
        rows = extreme_rows(self.whole.features(candidate), example_count(self.dataset) // 8)
        return self.dataset.rows(self.sample.position[rows])

    def validation(self, trial: Trial, trials: TableTrials | None = None) -> Validation:
        dataset, trials, trivial = self.dataset, trials or self.trials, None
        assert trials
        if dataset.look_ahead:  # a forecast's trivial rival is not the mean but the latest sample
            held = self.sample.position[np.concatenate([held for _, held in trials.sides])]
            n_forecast = dataset.n_outputs // dataset.look_ahead  # the first column, or every one if it is recursive
            trivial = self.targets(dataset.x[held, -len(dataset.inputs.columns) :][:, :n_forecast])
        summary = trials.summary(trial, baseline=trials.baseline(trivial), weighted=dataset.class_weight is not None)
        if dataset.labels and (rare := rare_classes(dataset.labels, trials.y, trial)):
            summary["rare_classes"] = rare
        return summary

    @property
    def _n_droppable(self) -> int:
        drops = self.plan.budget and self.dataset.inputs.source == "table" and not self.plan.keeps_all
        return self.front.standardize.n_in if drops else 0

    def _cheapest(self, plan: Plan) -> Candidate:
        activations = plan.activations or AUTO_ACTIVATIONS[:1]
        return Candidate(activations, plan.width or 1, plan.C or 1.0, selected=plan.effort != "fast")

    def _on_every_row(self, winner: Trial) -> Model:
        dataset, candidate, whole = self.dataset, winner.candidate, self.whole
        progress.advance("Fitting the chosen model", 0, 1)
        front, features = self.front_of(candidate), whole.features(candidate)
        network, extremes = whole.network(candidate, thoroughly=True), [self.extremes(candidate)]
        if candidate.linear:
            pass  # it has few enough weights to be settled by the sample
        elif candidate.logistic and not self.sample.complete:
            from edgeelm.training.passes import logistic_on_every_row

            rows, centre = Block(features, whole.y, whole.weight), network.beta if candidate.decay else 0.0
            network = logistic_on_every_row(dataset, front, self.targets, network, rows, candidate.C, centre)
        elif not self.sample.complete:
            sums = passes.accumulate(dataset, front, self.targets, network.layer)
            candidate, network = self._carried(candidate, network.layer, sums.gram, features)
            extremes.append(sums.farthest)
        elif not candidate.logistic and self._risk(network, features) > TOLERABLE_RISK:
            gram = Gram.of(network.layer, features, whole.y, whole.weight)
            candidate, network = self._carried(candidate, network.layer, gram, features)
        progress.advance("Fitting the chosen model", 1, 1)
        return self.lower(candidate, front, network, extremes, winner, winner.temperature)

    def _carried(self, candidate: Candidate, layer: Layer, gram: Gram, features: Floats) -> tuple[Candidate, Network]:
        """Return the candidate and its network of every row.

        More rows give a larger β than the folds did, so a chosen C may have to come down for the exports' sake.
        """
        sums = gram.centred()
        for C in candidate.C / 3.0 ** np.arange(1 if self.plan.C else 8):
            if self._risk(network := Network(layer, *ridge(sums, C)), features) <= TOLERABLE_RISK:
                break
        return replace(candidate, C=float(C)), network

    def _risk(self, network: Network, features: Floats) -> float:
        return export_risk(network, network.layer(features[:RISK_ROWS]), bool(self.dataset.labels))
