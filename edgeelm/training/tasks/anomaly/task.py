"""The anomaly detector: an ELM that rebuilds healthy features, and a threshold on how badly it does so."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from edgeelm import progress
from edgeelm.errors import EdgeElmError
from edgeelm.ir import Detect, Examples, Floats, Model, Standardize, WindowFeatures
from edgeelm.ir.learning_site import STEADY
from edgeelm.ir.learning_start import KEENNESS
from edgeelm.ir.monitor import Monitor
from edgeelm.ir.monitor_learning import SITE_SCORE_LEVEL
from edgeelm.ir.part import float32
from edgeelm.ir.record import Validation
from edgeelm.ir.sensors import measure
from edgeelm.solvers.layer import Network
from edgeelm.solvers.threshold import alarm_threshold
from edgeelm.training.framing import Front
from edgeelm.training.passes.gram import gram_of_every_row
from edgeelm.training.passes.memory import room_for_grams
from edgeelm.training.plan import Plan
from edgeelm.training.prepare.drift import service_split, wandering
from edgeelm.training.prepare.glitches import screened
from edgeelm.training.prepare.sampling import as_examples, draw_sample, example_count, extreme_rows
from edgeelm.training.prepare.scaling import feature_names, standard_front, standard_targets
from edgeelm.training.prepare.splits import EVERY_FOLD, Split, split_rows
from edgeelm.training.prepare.stops import without_stops
from edgeelm.training.prepare.survey import survey
from edgeelm.training.prepare.tails import warn_of_wild_values, wild_values
from edgeelm.training.problem import Block, Problem
from edgeelm.training.select import Candidate, Room, Task, Trial, leader
from edgeelm.training.service import evidence
from edgeelm.training.service.rates import alarm_share, warn_if_too_little
from edgeelm.training.service.sensors import working_sensors
from edgeelm.training.tasks.anomaly.candidates import FINEST, USUAL_ACTIVATION, kinds
from edgeelm.training.tasks.anomaly.decoys import DecoyTrials
from edgeelm.training.tasks.anomaly.errors import feature_weights
from edgeelm.training.tasks.anomaly.fitter import DetectorFitter
from edgeelm.training.tasks.anomaly.later import Later

CLEARANCE = 1.01  # lifts the threshold off the scores of rows that recur, which rounding would put on either side
LEAST_THRESHOLD = 1e-3
MAX_ORDERED_VALUES = 1 << 21  # features that are held to fit the monitor


class Detection(Task):
    """Every row of the problem is taken as healthy. Its targets are ignored."""

    trials: DecoyTrials

    def __init__(self, problem: Problem, plan: Plan) -> None:
        if plan.width:
            room_for_grams(plan.width, 1)
        problem = replace(problem, y=problem.y[:, :0], labels=(), class_weight=None)
        problem, self.stops = without_stops(problem)
        problem, self.survey = screened(problem, survey(problem))
        self.problem, self.plan, self.rate = problem, plan, plan.false_alarm_rate
        self.front = _watchful(standard_front(problem, self.survey), self.survey.features.deviation)
        rng = np.random.default_rng([plan.seed, 3])
        self.sample = sample = draw_sample(
            problem, self.front, standard_targets(problem, self.survey), self.survey.n_rows, rng
        )
        if not isinstance(self.front.first, WindowFeatures):
            wild = wild_values(sample.unscaled, self.survey.features)
            warn_of_wild_values("Input", feature_names(problem, self.front.first), wild)
        self.z = self.front.scaled(sample.unscaled)
        self.split = split_rows(problem, sample, self.z, rng)
        sides = [self.split.sides(fold) for fold in range(self.split.n_folds)] if self.split else []
        self.sides = [(fitted, held) for fitted, held in sides if len(fitted) and len(held)]
        if self.split is None or len(self.sides) < 2:
            raise EdgeElmError(
                f"A detector sets its threshold on healthy data that it holds out, and these rows (n_samples = "
                f"{self.survey.n_rows}) are too few or too alike for that. Give it more healthy data."
            )
        self.later = service_split(problem, sample, self.split, np.random.default_rng([plan.seed, 16]))
        self.wander = evidence.wander(self.z[sample.position.argsort()]) * (not self.split.by_rows)
        self.alarm_share = alarm_share(plan, problem.inputs)
        count = example_count(problem)
        rows = np.r_[np.arange(min(count, len(sample))), extreme_rows(self.z, count // 8)]
        self.examples = as_examples(problem.rows(sample.position[rows]))
        self.whole = DetectorFitter([self.z], self.z, sample.weight, plan.seed, total=float(sample.weight.sum()))
        # A window's features have a resolution, below which a change means nothing.
        self.finest = FINEST[-1 if isinstance(self.front.first, WindowFeatures) else 0]
        self.trials = DecoyTrials(self.whole, self.sides, self.split.method, self.finest)
        if problem.inputs.window > 1:
            self.trials.allow_for_few(problem.inputs.window / problem.inputs.hop)

    def finalists(self, room: Room) -> list[Trial]:
        """Of each kind, the first that is as good as the best, and no wider than that takes."""
        offered = list(kinds(room, self.whole, len(self.trials.folds[0][0].y), self.finest))
        self.trials.begin("Choosing the detector", sum(map(len, offered)))
        tried = [self.tried(candidate) for kind in offered for candidate in kind]
        good = self.trials.good(tried, 1.0) if tried else []
        firsts = [first for kind in offered for first in [trial for trial in good if trial.candidate in kind][:1]]
        # One that goes on learning needs room for another normal, and a table's is small already.
        if self.plan.width or self.plan.least_squares or self.problem.inputs.window == 1:
            return firsts
        return [self._narrowed(first, leader(tried)) for first in firsts]

    def _narrowed(self, trial: Trial, best: Trial) -> Trial:
        """Halved for as long as the best does not clearly beat it."""
        while trial.candidate.width > 1:
            half = self.tried(trial.candidate.at_width(trial.candidate.width // 2))
            if self.trials.clearly_better(best, half, self.plan.thrift):
                break
            trial = half
        return trial

    def default(self, room: Room) -> Candidate:
        plan = self.plan
        C = plan.Cs([1 / self.whole.total])[0]
        return Candidate(plan.activations or (USUAL_ACTIVATION,), plan.width or 1, C, plan.scale or 1.0)

    def smallest(self, room: Room) -> Candidate:
        plain = self.default(room)
        return plain if self.plan.activations or self.plan.width else replace(plain, activations=("linear",))

    def shaped(self, candidate: Candidate) -> Model:
        count = self.z.shape[1]
        head = Detect(np.linspace(1, 2, count), 1.0, self.rate)
        example = Examples(self.examples.x[:1], self.examples.y[:1])
        return Model(self.problem.inputs, self.front.stages + candidate.sketch(count, count).stages(), head, example)

    def finish(self, candidate: Candidate, trial: Trial | None) -> Model:
        held_out = []
        for fitted, held in self.sides:
            held_out.append((self.whole.part(fitted).network(candidate)(self.z[held]) - self.z[held]) ** 2)
            progress.advance("Scoring held-out rows", len(held_out), len(self.sides))
        if self.sample.complete:
            network = self.whole.network(candidate)
        else:
            layer = self.whole.layer(candidate)
            gram = gram_of_every_row(self.problem, partial(_features_twice, self.front), layer, self.z.shape[1])
            network = self.whole.solved(candidate, layer, gram.centred())
        record = self.plan.record(self.survey.n_rows, candidate.steps, candidate.C, candidate.scale)
        head, record["validation"] = self._calibrated(network, held_out)
        # The threshold stays that of the whole score, so the rate of false alarms can only fall.
        head = replace(head, weight=float32(head.weight * evidence.share_of_score(self.wander)))
        if self.later:
            head, record["validation"] = self._allowing_for_drift(candidate, head, self.later)
        if names := wandering(feature_names(self.problem, self.front.first), self.wander):
            record["validation"]["wandering"] = names
        if self.stops and self.stops.n_windows:
            record["stopped_rows"] = self.stops.n_windows
        return Model(self.problem.inputs, self.front.stages + network.stages(), head, self.examples, record)

    def _calibrated(self, network: Network, held_out: list[Floats]) -> tuple[Detect, Validation]:
        """`held_out` has the squared errors of the rows that each fold holds out."""
        assert self.split
        rows, squares = np.concatenate([held for _, held in self.sides]), np.vstack(held_out)
        fold = np.repeat(np.arange(len(held_out)), [len(part) for part in held_out])
        copies = np.where(self.split.fold[rows] == EVERY_FOLD, len(held_out), 1)
        weight, count = self.sample.weight[rows] / copies, float((self.sample.repeats[rows] / copies).sum())
        inputs = self.problem.inputs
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
        problem, plan, inputs = self.problem, self.plan, self.problem.inputs
        warn_if_too_little(plan, inputs, self.survey.n_rows, self.independent)
        working = working_sensors(problem, self.split, self.stops)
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
            monitor = replace(evidence.fitted(monitor, *rule), score_level=1.0, quiet_weight=1.0)
        else:
            validation["monitor"] = evidence.trial(monitor, *rule)
            monitor = evidence.fitted(monitor, *rule)
        if model.learning:  # its threshold will follow the scores, so the level cannot rest on the trained one
            monitor = replace(monitor, score_level=max(monitor.score_level, SITE_SCORE_LEVEL))
        return replace(model, monitor=monitor, training={**model.training, "validation": validation})

    def _healthy_running(self, model: Model) -> evidence.Healthy:
        """Return the rows in order of time. Of too many, evenly spaced blocks are kept: averaging needs neighbours."""
        head, inputs = model.head, model.inputs
        assert isinstance(head, Detect)
        whole_weight = head.weight / evidence.share_of_score(self.wander)
        kept: list[evidence.Healthy] = []
        stride = 1
        for number, block in enumerate(self.problem.blocks()):
            if number % stride:
                continue
            z = model.features(block.x)
            rms = measure(block.x, len(inputs.columns)).rms if inputs.window > 1 else z[:, :0]
            kept.append(evidence.Healthy(z, (model.network(z) - z) ** 2 @ whole_weight / head.threshold, rms))
            if len(kept) % 2 == 0 and sum(part.features.size for part in kept) > MAX_ORDERED_VALUES:
                kept, stride = kept[::2], 2 * stride
        healthy = evidence.Healthy(*map(np.concatenate, zip(*kept, strict=True)))
        if stride == 1 and not self.problem.stream:
            # A network rebuilds the rows that it was fitted to better than new ones. With more rows it hardly does.
            positions, scores = self.held_out
            healthy.scores[np.searchsorted(self.problem.counting, positions)] = scores / head.threshold
        return healthy

    def _allowing_for_drift(self, candidate: Candidate, head: Detect, split: Split) -> tuple[Detect, Validation]:
        later = Later(self._scores(candidate, head, split)[::-1], split.forward, head, self.problem.inputs.overlap)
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
        """Of each fold's held-out rows, in order of time."""
        scores = []
        for fitted, held in map(split.sides, range(split.n_folds)):
            z = self.z[held[self.sample.position[held].argsort()]]
            scores.append((self.whole.part(fitted).network(candidate)(z) - z) ** 2 @ head.weight)
        return [fold for fold in scores if len(fold)]


def _features_twice(front: Front, block: Block) -> tuple[Floats, Floats]:
    features = front(block.x)
    return features, features


def _watchful(front: Front, spread: Floats) -> Front:
    """Other models ignore a feature that hardly changed. For a detector, its changing is the news."""
    mean, scale = front.standardize.mean, front.standardize.scale
    if isinstance(front.first, WindowFeatures):
        scale = 1 / np.maximum(spread, front.first.resolution / np.where(front.first.is_loudness, KEENNESS, 1))
    else:
        scale = np.where(scale > 0, scale, 1 / (STEADY * np.where(np.abs(mean) > 1e-30, np.abs(mean), 1)))
    return replace(front, standardize=Standardize(mean, float32(scale)))
