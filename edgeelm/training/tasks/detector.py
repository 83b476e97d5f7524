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
from edgeelm.model import Detect, Examples, Floats, Inputs, Model, Standardize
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
from edgeelm.training.prepare.recordings import FeaturePlan, without_stops
from edgeelm.training.prepare.sampling import as_examples, draw_sample, example_count, extreme_rows
from edgeelm.training.prepare.splits import EVERY_FOLD, Split, service_split, split_rows, wandering
from edgeelm.training.prepare.survey import feature_names, standard_front, standard_targets, survey
from edgeelm.training.prepare.trend import with_trend
from edgeelm.training.prepare.wild_values import screened, sentinel_values, warn_of_sentinels
from edgeelm.training.select import Candidate, Task, Trial, WidthLimit, leader
from edgeelm.training.service import alarm
from edgeelm.training.service.alarm import alarm_share, warn_if_too_little
from edgeelm.training.service.sensors import working_sensors
from edgeelm.training.tasks.detector_networks import FINEST, USUAL_ACTIVATION, DetectorFitter, feature_weights, kinds
from edgeelm.training.tasks.detector_scores import LaterScores, SimulatedFaultTrials

CLEARANCE = 1.01  # lifts the threshold off the scores of rows that recur, which rounding would put on either side
LEAST_THRESHOLD = 1e-3
MAX_ORDERED_VALUES = 1 << 21  # features that are held to fit the monitor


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
        self.front = _detector_scaling(standard_front(dataset, self.survey), self.survey.features.deviation)
        rng = np.random.default_rng([plan.seed, 3])
        self.sample = sample = draw_sample(
            dataset, self.front, standard_targets(dataset, self.survey), self.survey.n_rows, rng
        )
        if not isinstance(self.front.first, WindowFeatures):
            wild = sentinel_values(sample.unscaled, self.survey.features)
            warn_of_sentinels("Input", feature_names(dataset, self.front.first), wild)
        self.z = self.front.scaled(sample.unscaled)
        self.split = split_rows(dataset, sample, self.z, rng)
        sides = [self.split.sides(fold) for fold in range(self.split.n_folds)] if self.split else []
        self.sides = [(fitted, held) for fitted, held in sides if len(fitted) and len(held)]
        if self.split is None or len(self.sides) < 2:
            raise EdgeElmError(
                f"A detector sets its threshold on healthy data that it holds out, and these rows (n_samples = "
                f"{self.survey.n_rows}) are too few or too alike for that. Give it more healthy data."
            )
        self.later = service_split(dataset, sample, self.split, np.random.default_rng([plan.seed, 16]))
        self.wander = alarm.wander(self.z[sample.position.argsort()]) * (not self.split.by_rows)
        self.alarm_share = alarm_share(plan, dataset.inputs)
        count = example_count(dataset)
        rows = np.r_[np.arange(min(count, len(sample))), extreme_rows(self.z, count // 8)]
        self.examples = as_examples(dataset.rows(sample.position[rows]))
        self.whole = self.fitter([self.z], self.z, sample.weight, plan.seed, total=float(sample.weight.sum()))
        # A window's features have a resolution, below which a change means nothing.
        self.finest = FINEST[-1 if isinstance(self.front.first, WindowFeatures) else 0]
        self.trials = SimulatedFaultTrials(self.whole, self.sides, self.split.method, self.finest)
        if dataset.inputs.window > 1:
            self.trials.allow_for_few(dataset.inputs.window / dataset.inputs.hop)

    def finalists(self, width_limit: WidthLimit) -> list[Trial]:
        """Return of each kind the first that is as good as the best, and no wider than that takes."""
        offered = list(kinds(width_limit, self.whole, len(self.trials.folds[0][0].y), self.finest))
        self.trials.begin("Choosing the detector", sum(map(len, offered)))
        tried = [self.tried(candidate) for kind in offered for candidate in kind]
        good = self.trials.good(tried, 1.0) if tried else []
        firsts = [first for kind in offered for first in [trial for trial in good if trial.candidate in kind][:1]]
        # One that goes on learning needs room for another normal, and a table's is small already.
        if self.plan.width or self.plan.least_squares or self.dataset.inputs.window == 1:
            return firsts
        return [self._narrowed(first, leader(tried)) for first in firsts]

    def _narrowed(self, trial: Trial, best: Trial) -> Trial:
        """Return the trial with its width halved for as long as the best does not clearly beat it."""
        while trial.candidate.width > 1:
            half = self.tried(trial.candidate.at_width(trial.candidate.width // 2))
            if self.trials.clearly_better(best, half, self.plan.size_tolerance):
                break
            trial = half
        return trial

    def default(self, width_limit: WidthLimit) -> Candidate:
        plan = self.plan
        C = plan.Cs([1 / self.whole.total])[0]
        return Candidate(plan.activations or (USUAL_ACTIVATION,), plan.width or 1, C, plan.scale or 1.0)

    def smallest(self, width_limit: WidthLimit) -> Candidate:
        plain = self.default(width_limit)
        return plain if self.plan.activations or self.plan.width else replace(plain, activations=("linear",))

    def shaped(self, candidate: Candidate) -> Model:
        count = self.z.shape[1]
        head = Detect(np.linspace(1, 2, count), 1.0, self.rate)
        example = Examples(self.examples.x[:1], self.examples.y[:1])
        return Model(self.dataset.inputs, self.front.stages + candidate.sketch(count, count).stages(), head, example)

    def finish(self, candidate: Candidate, trial: Trial | None) -> Model:
        held_out = []
        for fitted, held in self.sides:
            held_out.append((self.whole.part(fitted).network(candidate)(self.z[held]) - self.z[held]) ** 2)
            progress.advance("Scoring held-out rows", len(held_out), len(self.sides))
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

    def _calibrated(self, network: Network, held_out: list[Floats]) -> tuple[Detect, Validation]:
        """Return the head with its threshold, and its validation.

        `held_out` has the squared errors of the rows that each fold holds out.
        """
        assert self.split
        rows, squares = np.concatenate([held for _, held in self.sides]), np.vstack(held_out)
        fold = np.repeat(np.arange(len(held_out)), [len(part) for part in held_out])
        copies = np.where(self.split.fold[rows] == EVERY_FOLD, len(held_out), 1)
        weight, count = self.sample.weight[rows] / copies, float((self.sample.repeats[rows] / copies).sum())
        inputs = self.dataset.inputs
        independent = max(1.0, count * min(1.0, inputs.hop / inputs.window))
        self.independent = independent
        # A fold's own errors set neither the weights of its scores nor the threshold that judges them.
        others = [fold != i for i in range(len(held_out))]
        scores = np.concatenate(
            [part @ feature_weights(squares[rest], weight[rest]) for part, rest in zip(held_out, others, strict=True)]
        )

        def threshold(scores: Floats, weight: Floats) -> float:
            return max(LEAST_THRESHOLD, CLEARANCE * alarm_threshold(scores, weight, self.rate, independent))

        alarms = np.concatenate([scores[~rest] > threshold(scores[rest], weight[rest]) for rest in others])
        weights = float32(feature_weights(squares, weight))
        own_scores = (network(self.z) - self.z) ** 2 @ weights
        level = max(threshold(scores, weight), threshold(own_scores, self.sample.weight))
        validation: Validation = {
            "metric": "false_alarms",
            "score": float(np.average(alarms, weights=weight)),
            "baseline": None,
            "rows": len(np.unique(rows)),
            "folds": len(held_out),
            "method": self.split.method,
        }
        self.held_out = self.sample.position[rows], scores
        return Detect(weights, float(np.float32(level)), self.rate), validation

    def for_service(self, model: Model, trial: Trial) -> Model:
        """Return the model with its monitor, and a record of how such a monitor does on rows that it has not seen."""
        assert self.split
        dataset, plan, inputs = self.dataset, self.plan, self.dataset.inputs
        warn_if_too_little(plan, inputs, self.survey.n_rows, self.independent)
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
        later = LaterScores(
            self._scores(candidate, head, split)[::-1], split.forward, head, self.dataset.inputs.overlap
        )
        validation: Validation = {
            "metric": "false_alarms",
            "score": float(later.alarms.mean()),
            "baseline": None,
            "rows": len(later.alarms),
            "folds": len(later.folds),
            "forward": split.forward,
            "method": split.method,
        }
        return replace(head, threshold=float(np.float32(later.threshold))), validation

    def _scores(self, candidate: Candidate, head: Detect, split: Split) -> list[Floats]:
        """Return the scores of each fold's held-out rows, in order of time."""
        scores = []
        for fitted, held in map(split.sides, range(split.n_folds)):
            z = self.z[held[self.sample.position[held].argsort()]]
            scores.append((self.whole.part(fitted).network(candidate)(z) - z) ** 2 @ head.weight)
        return [fold for fold in scores if len(fold)]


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


# ---- The features of a detector under a budget.
#
# It cannot know which faults will come, so nothing is chosen by score. It keeps every channel and the broadest features
# that fit, and says what it has given up.


COARSER = ((2, 24), (4, 16), (8, 12), (16, 8))  # how many times shorter the FFT is, and its bands
SHORTEST_SPAN = 16


class BudgetedDetection(Detection):
    """The task of training a detector of windows under a budget. The dataset's own stage is `stats,bands`."""

    def __init__(self, dataset: Dataset, plan: Plan, cheaper: Sequence[FeaturePlan] | None = None) -> None:
        """`cheaper` holds the features that are left to fall back on, the broadest first."""
        super().__init__(dataset, plan)
        self.cheaper = list(_ever_cheaper(dataset.inputs)) if cheaper is None else cheaper
        self.broadest = self.dataset.window_stage

    def with_cheaper_inputs(self, width_limit: WidthLimit) -> "BudgetedDetection | None":
        dataset, plan = self.dataset, self.plan
        if not self.cheaper or width_limit.fits(self.smallest(width_limit)):
            return None
        left = list(self.cheaper)
        while left:
            stage = left.pop(0).stage(dataset.inputs, dataset.x, plan.seed)
            if width_limit.of_shapes(partial(_sketch, dataset, stage)).fits(self.smallest(width_limit)):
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


def _sketch(dataset: Dataset, stage: WindowFeatures, candidate: Candidate) -> Model:
    x, count = float32(dataset.x[dataset.counting[:1]]), stage.n_out
    scaling = Standardize(float32(stage.apply(x)[0]), float32(1 / stage.resolution))
    head, example = Detect(np.linspace(1, 2, count), 1.0, 0.01), Examples(x, x[:, :0])
    return Model(dataset.inputs, (stage, scaling, *candidate.sketch(count, count).stages()), head, example)


def _given_up(broad: WindowFeatures, stage: WindowFeatures) -> str:
    if stage is broad:
        return ""
    full, kept = (next((f for f in each.families if isinstance(f, Bands)), None) for each in (broad, stage))
    if stage.has_only_given:
        return "the spectrum apart from the orders: a new tone or resonance shows only if it changes the level"
    if not (full and kept):
        return "the spectrum: a new tone or resonance shows only if it changes the level or the peaks"
    detail = (
        f"the spectrum in detail: {kept.n_bands} bands of a {kept.n_fft}-point FFT, not {full.n_bands} of {full.n_fft}"
    )
    covered = kept.span * len(kept.starts) / stage.window
    return detail + f", and those of only {covered:.0%} of each window" * (covered < 1)
