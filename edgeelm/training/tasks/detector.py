"""Training an anomaly detector: an ELM that rebuilds healthy features, and a threshold on how badly it does so."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from edgeelm import progress
from edgeelm.dataset import Block, Dataset
from edgeelm.errors import EdgeElmError, warn
from edgeelm.features import Bands, WindowFeatures
from edgeelm.features.spectra import usual_span
from edgeelm.model import Detect, Examples, Floats, Inputs, Ints, Model, Standardize
from edgeelm.model.learning import STEADY
from edgeelm.model.monitor import Monitor
from edgeelm.model.part import float32
from edgeelm.model.record import Validation
from edgeelm.model.sensors import measure
from edgeelm.runtime.calibration import alarm_threshold
from edgeelm.runtime.learning_start import DETECTOR_GAIN
from edgeelm.runtime.monitor_learning import SITE_SCORE_LEVEL
from edgeelm.solvers.layer import Network
from edgeelm.training.framing import FrontStages
from edgeelm.training.passes import gram_of_every_row, room_for_grams
from edgeelm.training.plan import Plan
from edgeelm.training.prepare.recordings import FeaturePlan
from edgeelm.training.prepare.sampling import as_examples, draw_sample, example_count, extreme_rows
from edgeelm.training.prepare.splits import EVERY_FOLD, Split, service_split, split_rows, wandering
from edgeelm.training.prepare.survey import feature_names, standard_front, standard_targets, survey
from edgeelm.training.prepare.trend import with_trend
from edgeelm.training.prepare.wild_values import screened, sentinel_values, warn_of_sentinels
from edgeelm.training.select import Candidate, Task, Trial, WidthLimit, leader
from edgeelm.training.service import alarm
from edgeelm.training.service.sensors import without_stops, working_sensors
from edgeelm.training.tasks.detector_trials import (
    MAX_LINKED_FEATURES,
    DetectorFitter,
    SimulatedFaultTrials,
    feature_weights,
)

USUAL_ACTIVATION = "sin"  # bounded, so that a row far from the healthy ones cannot be rebuilt
PENALTIES = (0.02, 0.3, 5.0, 80.0, 1e-3)  # 1/C for each unit of the rows' weight
LINKED_PENALTIES = (80.0, 5.0, 0.3)  # under less, the random neurons take the links' work over
SCALES = {"fast": (1.0, 2.0), "balanced": (1.0, 0.5, 2.0, 4.0), "best": (1.0, 0.25, 0.5, 2.0, 4.0, 8.0)}
FINEST = (0.01, 0.1, 0.3)  # deviations to which links resolve a relation; the integer model cannot go below the first
ROWS_TO_WHITEN = 10  # for each feature

CLEARANCE = 1.01  # lifts the threshold off the scores of rows that recur, which rounding would put on either side
LEAST_THRESHOLD = 1e-3
MAX_ORDERED_VALUES = 1 << 21  # features that are held to fit the monitor
NEW_STATE = 4.0  # thresholds; a stretch that mostly scores higher is another state of the machine, and no drift

COARSER = ((2, 24), (4, 16), (8, 12), (16, 8))  # how many times shorter a budget makes the FFT, and its bands
SHORTEST_SPAN = 16


class Detection(Task):
    """The task of training a detector. Every row of the dataset is taken as healthy. Its targets are ignored."""

    trials: SimulatedFaultTrials
    fitter = DetectorFitter
    keeps_shape = False  # whether the features must stay those of firmware that exists

    def __init__(self, dataset: Dataset, plan: Plan) -> None:
        if plan.width:
            room_for_grams(plan.width, 1)
        dataset = replace(dataset, y=dataset.y[:, :0], labels=(), class_weight=None)
        dataset, self.stops = without_stops(dataset)
        dataset = with_trend(dataset, self.keeps_shape)
        dataset, self.survey = screened(dataset, survey(dataset))
        self.dataset, self.plan, self.rate = dataset, plan, plan.false_alarm_rate
        self.scales = plan.scales(SCALES[plan.effort])
        self.front = _detector_scaling(standard_front(dataset, self.survey), self.survey.features.deviation)
        targets, rng = standard_targets(dataset, self.survey), np.random.default_rng([plan.seed, 3])
        self.sample = sample = draw_sample(dataset, self.front, targets, self.survey.n_rows, rng)
        if not isinstance(self.front.first, WindowFeatures):
            wild = sentinel_values(sample.unscaled, self.survey.features)
            warn_of_sentinels("Input", feature_names(dataset, self.front.first), wild)
        self.z = self.front.scaled(sample.unscaled)
        split = split_rows(dataset, sample, self.z, rng)
        sides = [split.sides(fold) for fold in range(split.n_folds)] if split else []
        self.sides = [(fitted, held) for fitted, held in sides if len(fitted) and len(held)]
        if split is None or len(self.sides) < 2:
            raise EdgeElmError(
                f"A detector sets its threshold on healthy data that it holds out, and these rows (n_samples = "
                f"{self.survey.n_rows}) are too few or too alike for that. Give it more healthy data."
            )
        self.split: Split = split
        self.later = service_split(dataset, sample, split, np.random.default_rng([plan.seed, 16]))
        self.wander = alarm.wander(self.z[sample.position.argsort()]) * (not split.by_rows)
        self.alarm_share = alarm.alarm_share(plan, dataset.inputs)
        count = example_count(dataset.inputs)
        rows = np.r_[np.arange(min(count, len(sample))), extreme_rows(self.z, count // 8)]
        self.examples = as_examples(dataset.rows(sample.position[rows]))
        self.whole = self.fitter([self.z], self.z, sample.weight, plan.seed, total=float(sample.weight.sum()))
        self.Cs = plan.Cs(1 / (penalty * self.whole.total) for penalty in PENALTIES)
        self.linked_Cs = plan.Cs(1 / (penalty * self.whole.total) for penalty in LINKED_PENALTIES)
        # A window's features have a resolution, below which a change means nothing.
        self.finest = FINEST[-1 if isinstance(self.front.first, WindowFeatures) else 0]
        self.trials = SimulatedFaultTrials(self.whole, self.sides, self.split.method, self.finest)
        if dataset.inputs.window > 1:
            self.trials.allow_for_few(dataset.inputs.window / dataset.inputs.hop)

    def finalists(self, width_limit: WidthLimit) -> list[Trial]:
        """Return of each kind the first that is as good as the best, and no wider than that takes."""
        offered = list(self.kinds(width_limit))
        self.trials.begin("Choosing the detector", sum(map(len, offered)))
        tried = [self.tried(candidate) for kind in offered for candidate in kind]
        good = self.trials.good(tried, 1.0) if tried else []
        firsts = [first for kind in offered for first in [trial for trial in good if trial.candidate in kind][:1]]
        # One that goes on learning needs room for another normal, and a table's is small already.
        if self.plan.width or self.plan.least_squares or self.dataset.inputs.window == 1:
            return firsts
        return [self._narrowed(first, leader(tried)) for first in firsts]

    def kinds(self, width_limit: WidthLimit) -> Iterator[list[Candidate]]:
        """Yield the candidates of each kind that is worth trying, by preference."""
        plan, axes, size = self.plan, self.whole.axes, self.z.shape[1]
        usual = int(np.clip(4 * size, 64, 256)) * (2 if plan.effort == "best" else 1)
        if size <= MAX_LINKED_FEATURES:
            usual = max(usual, size)

        def widest(activations: tuple[str, ...]) -> Candidate:
            return Candidate(activations, width_limit.widest(Candidate(activations, 0), usual), self.Cs[0])

        def linked(candidate: Candidate) -> list[Candidate]:
            """Return a candidate for each floor that makes a difference."""
            floors = {axes.error(floor, candidate.width): floor for floor in FINEST[::-1] if floor >= self.finest}
            return [
                replace(candidate, links=int((axes.deviations > error).sum()), finest=floor)
                for error, floor in reversed(floors.items())
            ]

        plain = widest(plan.activations or (USUAL_ACTIVATION,))
        links_help = axes.deviations.any() and np.isfinite(self.Cs[0])
        if links_help and plan.activations is plan.width is plan.scale is None:
            yield [replace(each, width=each.links) for each in linked(widest(("linear",))) if each.links]
        if not plain.width:
            return
        # Links take neurons' places, and must leave most of them to an activation that the user named.
        most_links = plain.width // 2 if plan.activations else plain.width
        if links_help and 0 < (both := linked(plain)[0]).links <= most_links:
            yield [replace(both, C=C, scale=scale) for C in self.linked_Cs for scale in self.scales]
        yield [replace(plain, C=C, scale=scale) for scale in self.scales for C in self.Cs]
        # Learning would undo the whitening, which is no part of the ridge solve.
        n_fitted = len(self.trials.folds[0][0].y)
        if not plan.least_squares and 1 < size <= min(plain.width // 3, n_fitted // ROWS_TO_WHITEN):
            white = replace(plain, links=size, whitens=True, finest=self.finest)
            yield [replace(white, C=C, scale=scale) for scale in self.scales for C in self.Cs]

    def _narrowed(self, trial: Trial, best: Trial) -> Trial:
        """Return the trial with its width halved for as long as the best does not clearly beat it."""
        while trial.candidate.width > 1:
            half = self.tried(trial.candidate.at_width(trial.candidate.width // 2))
            if self.trials.clearly_better(best, half, self.plan.size_tolerance):
                break
            trial = half
        return trial

    def smallest(self, width_limit: WidthLimit) -> Candidate:
        plan = self.plan
        activations = plan.activations or (USUAL_ACTIVATION if plan.width else "linear",)
        return Candidate(activations, plan.width or 1, plan.Cs([1 / self.whole.total])[0], plan.scale or 1.0)

    def shaped(self, candidate: Candidate) -> Model:
        return self._sketch(self.front, self.examples.x[:1], candidate)

    def _sketch(self, front: FrontStages, x: Floats, candidate: Candidate) -> Model:
        count = front.standardize.n_in
        stages, head = candidate.sketch(count, count).stages(), Detect(np.linspace(1, 2, count), 1.0, self.rate)
        return Model(self.dataset.inputs, front.stages + stages, head, Examples(x, x[:, :0]))

    def finish(self, candidate: Candidate, trial: Trial | None) -> Model:
        held_out = self._squared_errors(candidate, self.sides)
        if self.sample.complete:
            network = self.whole.network(candidate)
        else:
            layer = self.whole.layer(candidate)
            gram = gram_of_every_row(self.dataset, partial(_features_twice, self.front), layer, self.z.shape[1])
            network = self.whole.solved(candidate, layer, gram.centred())
        record = self.plan.record(self.survey.n_rows, candidate.steps, candidate.C, candidate.scale)
        head, record["validation"] = self._calibrated(network, held_out)
        # The threshold stays that of the whole score, so the rate of false alarms can only fall.
        head = replace(head, weight=float32(head.weight * alarm.share_of_score(self.wander)))
        if self.later:
            head, record["validation"] = self._allowing_for_drift(candidate, head, self.later)
        if names := wandering(feature_names(self.dataset, self.front.first), self.wander):
            record["validation"]["wandering"] = names
        if self.stops and self.stops.n_windows:
            record["stopped_rows"] = self.stops.n_windows
        return Model(self.dataset.inputs, self.front.stages + network.stages(), head, self.examples, record)

    def _squared_errors(self, candidate: Candidate, sides: list[tuple[Ints, Ints]]) -> list[Floats]:
        """Return the squared errors of the rows that each fold holds out."""
        squares = []
        for fitted, held in sides:
            squares.append((self.whole.part(fitted).network(candidate)(self.z[held]) - self.z[held]) ** 2)
            progress.advance("Scoring held-out rows", len(squares), len(sides))
        return squares

    def _calibrated(self, network: Network, held_out: list[Floats]) -> tuple[Detect, Validation]:
        """Return the head with its threshold, and its validation, from each fold's `_squared_errors`."""
        rows, squares = np.concatenate([held for _, held in self.sides]), np.vstack(held_out)
        fold = np.repeat(np.arange(len(held_out)), [len(part) for part in held_out])
        copies = np.where(self.split.fold[rows] == EVERY_FOLD, len(held_out), 1)
        weight, count = self.sample.weight[rows] / copies, float((self.sample.repeats[rows] / copies).sum())
        inputs = self.dataset.inputs
        self.independent = max(1.0, count * min(1.0, inputs.hop / inputs.window))
        # A fold's own errors set neither the weights of its scores nor the threshold that judges them.
        others = [fold != i for i in range(len(held_out))]
        scores = np.concatenate(
            [part @ feature_weights(squares[rest], weight[rest]) for part, rest in zip(held_out, others, strict=True)]
        )

        def threshold(scores: Floats, weight: Floats) -> float:
            return max(LEAST_THRESHOLD, CLEARANCE * alarm_threshold(scores, weight, self.rate, self.independent))

        alarms = np.concatenate([scores[~rest] > threshold(scores[rest], weight[rest]) for rest in others])
        weights = float32(feature_weights(squares, weight))
        own_scores = (network(self.z) - self.z) ** 2 @ weights
        level = max(threshold(scores, weight), threshold(own_scores, self.sample.weight))
        validation = _validation(np.average(alarms, weights=weight), len(np.unique(rows)), len(held_out), self.split)
        self.held_out = self.sample.position[rows], scores
        return Detect(weights, float(np.float32(level)), self.rate), validation

    def for_service(self, model: Model, trial: Trial) -> Model:
        """Return the model with its monitor, and a record of how such a monitor does on rows that it has not seen."""
        dataset, plan, inputs = self.dataset, self.plan, self.dataset.inputs
        alarm.warn_if_too_little(plan, inputs, self.survey.n_rows, self.independent)
        working = working_sensors(dataset, self.split, self.stops)
        monitor = Monitor(working=working, alarms_per_hour=plan.alarms_per_hour)
        if inputs.clips:  # each is an event of its own
            monitor = replace(monitor, memory=1)
        overrides: dict[str, Any] = dict(plan.monitor)
        monitor = replace(monitor, **overrides)
        rule = self._healthy_running(model), self.alarm_share, inputs.overlap
        validation = model.training["validation"].copy()
        if inputs.clips:
            # No later step can confirm a slight fault in a clip, and a cracked part need not be louder. So a clip over
            # the threshold raises the alarm, and the monitor's false alarms are those that were validated.
            monitor = replace(alarm.fitted(monitor, *rule), score_level=1.0, quiet_weight=1.0)
        else:
            validation["monitor"] = alarm.trial(monitor, *rule)
            monitor = alarm.fitted(monitor, *rule)
        stage = model.stages[0]
        if isinstance(stage, WindowFeatures) and stage.trend and stage.trend.slopes[stage.is_loudness].any():
            monitor = replace(monitor, quiet_weight=1.0)  # it can be far too loud for its load, and no louder than ever
        if model.learning:  # its threshold will follow the scores, so the level cannot rest on the trained one
            monitor = replace(monitor, score_level=max(monitor.score_level, SITE_SCORE_LEVEL))
        return replace(model, monitor=monitor, training={**model.training, "validation": validation})

    def _healthy_running(self, model: Model) -> alarm.HealthyRunning:
        """Return the rows in order of time. Of too many, evenly spaced blocks are kept: averaging needs neighbours."""
        head, inputs = model.head, model.inputs
        assert isinstance(head, Detect)
        whole_weight = head.weight / alarm.share_of_score(self.wander)
        kept: list[alarm.HealthyRunning] = []
        stride = 1
        for number, block in enumerate(self.dataset.batches()):
            if number % stride:
                continue
            z = model.features(block.x)
            rms = measure(inputs.samples_of(block.x), len(inputs.columns)).rms if inputs.window > 1 else z[:, :0]
            kept.append(alarm.HealthyRunning(z, (model.network(z) - z) ** 2 @ whole_weight / head.threshold, rms))
            if len(kept) % 2 == 0 and sum(part.features.size for part in kept) > MAX_ORDERED_VALUES:
                kept, stride = kept[::2], 2 * stride
        healthy = alarm.HealthyRunning(*map(np.concatenate, zip(*kept, strict=True)))
        if stride == 1 and not self.dataset.blocks:
            # A network rebuilds the rows that it was fitted to better than new ones. With more rows it hardly does.
            positions, scores = self.held_out
            healthy.scores[np.searchsorted(self.dataset.counting, positions)] = scores / head.threshold
        return healthy

    def _allowing_for_drift(self, candidate: Candidate, head: Detect, split: Split) -> tuple[Detect, Validation]:
        """Return the head and its validation from later stretches or other files, where drift shows."""
        earliest_first = map(split.sides, reversed(range(split.n_folds)))
        sides = [(fitted, held[self.sample.position[held].argsort()]) for fitted, held in earliest_first if len(held)]
        folds = [squares @ head.weight for squares in self._squared_errors(candidate, sides)]
        alarms: list[bool] = []
        for i, scores in enumerate(folds):  # each is judged by the threshold that would have been set without it
            others = folds[:i] if split.forward else folds[:i] + folds[i + 1 :]
            alarms.extend(scores > self._raised_threshold(head, others))
        validation = _validation(np.mean(alarms), len(alarms), len(folds), split)
        validation["forward"] = split.forward
        return replace(head, threshold=float(np.float32(self._raised_threshold(head, folds)))), validation

    def _raised_threshold(self, head: Detect, folds: list[Floats]) -> float:
        """Return the threshold, raised if more scores exceed it than luck, or a fold's having fewer rows, explains.

        A fold in a new state does not count, since the finished detector has learned that state.
        """
        usual = (fold for fold in folds if np.median(fold) <= NEW_STATE * head.threshold)
        scores, overlap = np.concatenate([np.zeros(0), *usual]), self.dataset.inputs.overlap
        independent = len(scores) / overlap
        expected = self.rate * independent
        if np.sum(scores > head.threshold) / overlap <= 1.5 * expected + 3 * np.sqrt(expected) + 1:
            return head.threshold
        return max(head.threshold, alarm_threshold(scores, np.ones(len(scores)), self.rate, independent))


def _validation(false_alarms: np.floating, n_rows: int, n_folds: int, split: Split) -> Validation:
    return Validation(
        metric="false_alarms", score=float(false_alarms), baseline=None, rows=n_rows, folds=n_folds, method=split.method
    )


def _features_twice(front: FrontStages, block: Block) -> tuple[Floats, Floats]:
    features = front(block.x)
    return features, features


def _detector_scaling(front: FrontStages, spread: Floats) -> FrontStages:
    """Return a scaling that keeps the features which hardly changed.

    Other models ignore a feature that hardly changed. For a detector, its changing is the news.
    """
    mean, scale = front.standardize.mean, front.standardize.scale
    if isinstance(front.first, WindowFeatures):
        scale = 1 / np.maximum(spread, front.first.resolution / np.where(front.first.is_loudness, DETECTOR_GAIN, 1))
    else:
        scale = np.where(scale > 0, scale, 1 / (STEADY * np.where(np.abs(mean) > 1e-30, np.abs(mean), 1)))
    return replace(front, standardize=Standardize(mean, float32(scale)))


class BudgetedDetection(Detection):
    """The task of training a detector of windows under a budget. The dataset's own stage is `stats,bands`.

    It cannot know which faults will come, so no feature is chosen by score. It keeps every channel and the broadest
    features that fit, and says what it has given up.
    """

    def __init__(self, dataset: Dataset, plan: Plan, cheaper: Sequence[FeaturePlan] | None = None) -> None:
        """`cheaper` holds the features that are left to fall back on, the broadest first."""
        super().__init__(dataset, plan)
        self.cheaper = list(_ever_cheaper(dataset.inputs)) if cheaper is None else cheaper
        self.broadest = self.dataset.window_stage

    def with_cheaper_inputs(self, width_limit: WidthLimit) -> "BudgetedDetection | None":
        dataset, plan = self.dataset, self.plan
        if not self.cheaper or width_limit.fits(self.smallest(width_limit)):
            return None
        left, x = list(self.cheaper), float32(dataset.x[dataset.counting[:1]])
        while left:
            stage = left.pop(0).stage(dataset.inputs, dataset.x, plan.seed)
            front = FrontStages(stage, Standardize(float32(stage.apply(x)[0]), float32(1 / stage.resolution)))
            if width_limit.of_shapes(partial(self._sketch, front, x)).fits(self.smallest(width_limit)):
                break
        task = BudgetedDetection(replace(dataset, window_stage=stage), plan, left)
        task.broadest, task.stops = self.broadest, self.stops
        return task

    def for_service(self, model: Model, trial: Trial) -> Model:
        model = super().for_service(model, trial)
        assert isinstance(self.broadest, WindowFeatures) and isinstance(self.dataset.window_stage, WindowFeatures)
        unwatched = _given_up(self.broadest, self.dataset.window_stage)
        if not unwatched:
            return model
        warn(f"To fit the budget, the detector no longer watches {unwatched}. For that, allow a larger budget.")
        return replace(model, training={**model.training, "unwatched": unwatched})


def _ever_cheaper(inputs: Inputs) -> Iterator[FeaturePlan]:
    """Yield coarser spectra of the whole window, then spectra of parts of it, then none.

    Last come the orders with each channel's level, for which the window need not be held.
    """
    plan, window = FeaturePlan(), inputs.window
    for shorter, n_bands in COARSER:
        if (span := 1 << (usual_span(window) // shorter).bit_length() >> 1) >= SHORTEST_SPAN:
            yield (plan := FeaturePlan(n_bands=n_bands, span=span, n_segments=-(-window // span)))
    while plan.n_segments and plan.n_segments > 2:
        yield (plan := replace(plan, n_segments=max(2, plan.n_segments // 2)))
    yield FeaturePlan("stats")
    if inputs.orders:
        yield FeaturePlan("orders").for_detector()


def _given_up(broad: WindowFeatures, stage: WindowFeatures) -> str:
    if stage is broad:
        return ""
    full, kept = (next((f for f in each.families if isinstance(f, Bands)), None) for each in (broad, stage))
    if stage.has_only_given:
        return "the spectrum apart from the orders: a new tone or resonance shows only if it changes the level"
    if not (full and kept):
        return "the spectrum: a new tone or resonance shows only if it changes the level or the peaks"
    detail = f"{kept.n_bands} bands of a {kept.n_fft}-point FFT, not {full.n_bands} of {full.n_fft}"
    covered = kept.span * len(kept.starts) / stage.window
    if covered < 1:
        detail += f", and those of only {covered:.0%} of each window"
    return f"the spectrum in detail: {detail}"
