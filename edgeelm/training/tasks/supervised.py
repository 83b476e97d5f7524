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
from edgeelm.model import Examples, Floats, Forecast, Ints, Model, Standardize
from edgeelm.model.monitor import Monitor, NoveltyModel
from edgeelm.model.record import Validation
from edgeelm.solvers.gram import Gram
from edgeelm.solvers.layer import Layer, Network
from edgeelm.solvers.ridge import ridge
from edgeelm.training import passes
from edgeelm.training.framing import FrontStages
from edgeelm.training.options import Allowance
from edgeelm.training.plan import Plan
from edgeelm.training.prepare import sampling, splits, wild_values
from edgeelm.training.prepare.recordings import FeaturePlan
from edgeelm.training.prepare.splits import Split
from edgeelm.training.prepare.survey import feature_names, standard_front, standard_targets, survey
from edgeelm.training.select import Candidate, WidthLimit
from edgeelm.training.select.task import UNVALIDATED, Task
from edgeelm.training.select.trials import RISK_ROWS, Trial
from edgeelm.training.service.novelty import familiar, switching_cost
from edgeelm.training.service.sensors import working_sensors
from edgeelm.training.tasks import window_search
from edgeelm.training.tasks.effort_search import AUTO_ACTIVATIONS, N_REPEATS, EffortSearch
from edgeelm.training.tasks.supervised_trials import TableFitter, TableTrials, export_risk, rare_classes
from edgeelm.training.tasks.window_search import Pool, WindowFitter, WindowSearch, linear_candidate

TOLERABLE_RISK = 1.2  # of rounding in the exports, as `export_risk` measures it


class Supervised(Task):
    """The task of training a classifier or a regressor.

    The sample and its folds are drawn only when they are needed, so a fixed fit stays one pass.
    """

    def __init__(self, dataset: Dataset, plan: Plan) -> None:
        self.plan = plan
        self.wrap_head: Callable[[Model], Model] = lambda model: model  # a forecast puts its own head on
        if plan.width:
            passes.room_for_grams(plan.width, dataset.n_outputs)
        self.unscreened = survey(dataset)
        dataset, self.survey = wild_values.screened(dataset, self.unscreened, input_codes=plan.is_fixed)
        self.dataset = dataset
        if dataset.labels and not self.survey.targets.varies[0]:
            only = dataset.labels[int(self.survey.targets.low[0])]
            raise EdgeElmError(f'The rows hold one class only, "{only}". To learn what is normal, use --task anomaly.')
        self.front = standard_front(dataset, self.survey)
        self.targets = standard_targets(dataset, self.survey)
        self.validates = plan.validates or plan.searches_features or not plan.is_fixed
        self.has_window_search = plan.searches_features or bool(dataset.window_stage and dataset.labels)

    @property
    def rows_have_order(self) -> bool:
        """Return whether the rows are known to follow each other in time, or validation found neighbours alike."""
        if super().rows_have_order:
            return True
        return self.validates and self.split is not None and self.split.method == splits.BY_ROWS_IN_ORDER

    @cached_property
    def sample(self) -> sampling.Sample:
        rng, most = np.random.default_rng([self.plan.seed, 6]), sampling.MAX_SEARCH_ROWS
        if self.plan.searches_features:
            most = min(window_search.MOST_WINDOWS, window_search.MOST_SAMPLES // self.dataset.inputs.size)
        return sampling.draw_sample(self.dataset, self.front, self.targets, self.survey.n_rows, rng, most)

    def _window_search(self, trials: TableTrials, width_limit: WidthLimit) -> WindowSearch:
        """Return the search for a model of windows, with a pool of features if those are to be chosen."""

        def ram_if_fits(stage: WindowFeatures) -> int | None:
            front = FrontStages(stage, Standardize(np.zeros(stage.n_out), np.ones(stage.n_out)))
            limit, linear = width_limit.of_shapes(partial(self._sketch, front)), linear_candidate(self.whole)
            if not limit.fits(linear):
                return None
            return limit.costs(linear)["ram_bytes"] if limit.plan.budget else 0

        pool = None
        if self.plan.searches_features:
            pool = window_search.pool_layout(self.dataset, len(self.sample), self._allowance.work, ram_if_fits)
        return WindowSearch(trials, width_limit, pool, self.dataset.inputs)

    @cached_property
    def _allowance(self) -> Allowance:
        """The flash and the work that window features and their weights may take."""
        if self.plan.budget is None:
            return window_search.AMPLE
        shape = replace(self.shaped(linear_candidate(self.whole)), monitored=self.monitored)
        return Allowance(*np.minimum(self.plan.budget.left_for_features(shape), window_search.AMPLE))

    def _computed_pool(self, layout: FeaturePlan) -> Pool:
        return Pool(layout, self.dataset, self.sample.position, self.plan, self._allowance)

    @cached_property
    def fronts(self) -> list[FrontStages]:
        """The input stages on offer: without and, if there are heavy tails, with compression."""
        dataset, found, sample = self.dataset, self.survey, self.sample
        if dataset.window_stage or not self.validates:  # window features are logarithms already
            return [self.front]
        sentinels = partial(wild_values.sentinel_values, sample.unscaled)
        wild_values.warn_of_sentinels("Input", feature_names(dataset, self.front.first), sentinels(found.features))
        if not dataset.labels:
            in_targets = wild_values.sentinel_values(dataset.y[sample.position], found.targets)
            wild_values.warn_of_sentinels("The target", dataset.targets, in_targets)
        wild = sentinels(self.unscreened.features)  # what was left out may come again in service
        compressing = wild_values.compressing_front(self.front, sample.unscaled, wild)
        if compressing is None:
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
        split = splits.split_rows(self.dataset, self.sample, self.whole.views[-1], rng)
        return self._tame(split) if split else None

    def _tame(self, split: Split) -> Split:
        if not self.dataset.labels and self.fronts[0].compress:
            # The squared error of one wild row would outweigh all the others, and choose the most timid model.
            return split.not_scoring(wild_values.sentinel_rows(self.sample.unscaled))
        return split

    @cached_property
    def trials(self) -> TableTrials | None:  # type: ignore[override]
        return TableTrials(self.whole, self.split) if self.validates and self.split else None

    def finalists(self, width_limit: WidthLimit) -> list[Trial]:
        assert self.trials
        return [self.tried(self.given())] if self.plan.is_fixed else self.searched(self.trials, width_limit)

    def searched(self, trials: TableTrials, width_limit: WidthLimit) -> list[Trial]:
        if self.has_window_search:
            return self._window_search(trials, width_limit).finalists()
        plan, search = width_limit.plan, trials.for_search()
        efforts = EffortSearch(search, width_limit)
        finalists = efforts.finalists(efforts.inputs_to_keep(self._cheapest(plan), self._n_droppable))
        if plan.effort == "best" and self.dataset.inputs.source == "table" and not (plan.method or plan.names_solver):
            others = (self._dealt(np.random.default_rng([plan.seed, 3, 1 + i])) for i in range(N_REPEATS))
            finalists = efforts.improved(finalists, filter(None, others))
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
            width_limit = WidthLimit(replace(plan, C=None), self.shaped)
            return self._window_search(TableTrials(self.whole, self.split), width_limit).with_features(given)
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
                return replace(network, pool=window_search.ORDERS_ALONE)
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
        example = sampling.as_examples(self.dataset.rows(self.sample.position[:1]))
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
        dataset, trials = self.dataset, self.trials
        rng = np.random.default_rng([self.plan.seed, 16])
        if later := splits.service_split(dataset, self.sample, self.split, rng):
            trials, trial, validation = self._as_in_service(trial.candidate, later, rng)
            splits.warn_of_drift(validation)
            model = replace(model, training={**model.training, "validation": validation})
        if dataset.labels:
            known = self.novelty(self._as_seen_by(model, trial.candidate), splits.classes_of(dataset, self.sample))
            switch, working = switching_cost(1 - trial.score.value), working_sensors(dataset, self.split)
            return replace(model, monitor=Monitor(switch=switch, familiar=known, working=working))
        if isinstance(model.head, Forecast) and model.head.recursive:  # it was validated one step ahead only
            return model
        scaling, horizon = (self.targets.mean, self.targets.sigma), max(1, dataset.look_ahead)
        return replace(model, intervals=trials.intervals(trial, *scaling, self.survey.targets.low, horizon))

    def novelty(self, features: Floats, classes: Ints) -> NoveltyModel | None:
        """Return where each class lies, from which the monitor tells that a row is unknown."""
        return familiar(features, classes, [str(label) for label in self.dataset.labels])

    def _as_seen_by(self, model: Model, candidate: Candidate) -> Floats:
        """Return what the candidate's finished model makes of the sample, before its hidden layer."""
        if candidate.pool:
            return self.whole.features(candidate)
        features = self.sample.unscaled[:, self.whole.kept(candidate)]
        for stage in model.front[bool(self.front_of(candidate).first) :]:
            features = stage.apply(features)
        return features

    def _as_in_service(
        self, candidate: Candidate, later: Split, rng: np.random.Generator
    ) -> tuple[TableTrials, Trial, Validation]:
        """Score the candidate on later rows or other files, where drift shows, and on random rows to compare."""
        dataset, sample = self.dataset, self.sample

        def retried(split: Split) -> tuple[TableTrials, Trial]:
            trials = TableTrials(self.whole, self._tame(split))
            trials.begin("Looking for drift", 1)
            trial = trials.run(candidate, partial(self.built, candidate))
            return trials, trials.in_integers(trial) if self.plan.has_integer_weights else trial

        trials, trial = retried(later)
        fold_ends = np.cumsum([len(held) for _, held in trials.sides])
        if farther := splits.farther_split(later, np.split(trial.losses, fold_ends[:-1])):
            trials, trial = retried(farther)
        validation = self._validation(trials, trial)
        validation["forward"] = later.forward
        if dataset.starts is None:
            validation["random_score"] = retried(splits.random_split(dataset, sample, rng))[1].score.value
            variance = splits.drift_variance(dataset, sample, self.front.scaled(sample.unscaled))
            validation["wandering"] = splits.wandering(feature_names(dataset, self.front.first), variance)
        return trials, trial, validation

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
        typical = rng.choice(n_rows, min(n_rows, sampling.example_count(self.dataset.inputs)), replace=False)
        examples = sampling.as_examples(self.dataset.rows(typical), *extremes)
        if front.compress:
            # The exports refuse a row that overflows float32 when it is scaled, so it cannot show parity.
            usable = np.abs(front.standardize.apply(front.unscaled(examples.x))).max(axis=1) < 1e30
            examples = Examples(examples.x[usable], examples.y[usable])
        if self.plan.C and self._risk(network, front(examples.x[:64])) > 4:
            warn(f"With C = {candidate.C:g} the weights cancel each other, and exports may lose precision. Lower C.")
        scale = None if candidate.selected else candidate.scale
        record = self.plan.record(self.survey.n_rows, candidate.steps, candidate.C, scale)
        if trial and self.trials:
            record["validation"] = self._validation(self.trials, trial)
        return self.wrap_head(self.targets.lower(front, network, examples, temperature, {**record, **notes}))

    def extremes(self, candidate: Candidate) -> Block:
        rows = sampling.extreme_rows(self.whole.features(candidate), sampling.example_count(self.dataset.inputs) // 8)
        return self.dataset.rows(self.sample.position[rows])

    def _validation(self, trials: TableTrials, trial: Trial) -> Validation:
        dataset, trivial = self.dataset, None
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
            rows, centre = Block(features, whole.y, whole.weight), network.beta if candidate.decay else 0.0
            network = passes.logistic_on_every_row(dataset, front, self.targets, network, rows, candidate.C, centre)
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
