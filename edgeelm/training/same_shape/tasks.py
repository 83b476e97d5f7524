"""The tasks of training, each held to the front stages and the neurons of an old model."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from edgeelm.arrays import Moments
from edgeelm.dataset import Dataset
from edgeelm.features import WindowFeatures
from edgeelm.model import Compress, Encode, Floats, Ints, Model, Standardize
from edgeelm.model.monitor import NoveltyModel
from edgeelm.model.sensors import WindowSensors
from edgeelm.model.stages import Warp
from edgeelm.runtime.steady import has_monitor, monitor_of
from edgeelm.solvers.gram import Gram
from edgeelm.solvers.layer import Layer, joined, linear_layer
from edgeelm.training.framing import FrontStages
from edgeelm.training.plan import Plan
from edgeelm.training.prepare.survey import bell_warp, plain_encoding
from edgeelm.training.prepare.wild_values import compressing_front, sentinel_values
from edgeelm.training.select import Candidate, Task, Trial, WidthLimit
from edgeelm.training.select.candidate import Hidden
from edgeelm.training.service.novelty import familiar
from edgeelm.training.tasks.detector import FINEST, Detection
from edgeelm.training.tasks.detector_trials import DetectorFitter
from edgeelm.training.tasks.forecast import Forecasting
from edgeelm.training.tasks.supervised import Supervised
from edgeelm.training.tasks.supervised_trials import TableTrials
from edgeelm.training.tasks.window_search import MIDDLE_SHARE, Folding, WindowFitter, WindowSearch, linear_width


def task_in_shape(dataset: Dataset, plan: Plan, old: Model) -> Task:
    """Return the task that trains a model like `old`. The dataset has that model's inputs and window features."""
    task = {"anomaly": ShapedDetection, "forecast": ShapedForecasting}.get(old.task, ShapedSupervised)
    return task(dataset, replace(plan, width=old.n_hidden), old)


def _activations(model: Model, with_linear: bool = True) -> tuple[str, ...]:
    """Return a candidate's activations. Those repeat in turn, so a mixture names every neuron's."""
    runs = [(name, count) for name, count in model.activation.runs if with_linear or name != "linear"]
    return (runs[0][0],) if len(runs) == 1 else tuple(name for name, count in runs for _ in range(count))


def _n_linear(model: Model) -> int:
    return sum(count for name, count in model.activation.runs if name == "linear")


class ShapedFitter(WindowFitter):
    """A fitter whose one view has been through all the front stages. It keeps the count of each activation."""

    def warp(self, candidate: Candidate) -> None:
        return None

    def _select(self, candidate: Candidate) -> Hidden:
        if len(candidate.activations) == 1:
            return super()._select(candidate)
        # The best of each activation are taken, and random neurons make up for one that selection passed over.
        ranked = joined([super()._select(replace(candidate, width=2 * candidate.width)).layer, self.layer(candidate)])
        wanted = Counter(np.resize(candidate.activations, candidate.width).tolist())
        layer = ranked.take(np.concatenate([np.flatnonzero(ranked.activations == k)[:n] for k, n in wanted.items()]))
        return Hidden(layer, Gram.of(layer, self.features(candidate), self.y, self.weight))


class ShapedSupervised(Supervised):
    def __init__(self, dataset: Dataset, plan: Plan, old: Model) -> None:
        has_linear_width = old.n_hidden == linear_width(dataset.n_outputs, bool(dataset.labels))
        self.old, self.is_linear = old, bool(dataset.window_stage) and old.is_one_matrix and has_linear_width
        width = None if self.is_linear else plan.width
        super().__init__(dataset, replace(plan, width=width, activations=_activations(old)))
        if isinstance(encode := old.stages[0], Encode):
            every = plain_encoding(dataset.inputs)
            pairs = list(zip(every.source, every.category, strict=True))
            kept = [pairs.index(pair) for pair in zip(encode.source, encode.category, strict=True)]
            self.front = self.front.keeping(np.array(kept))
        for stage in old.front:
            if isinstance(stage, Compress):
                self.front = _compressed(self.front, self.sample.unscaled)
            elif isinstance(stage, Warp):
                self.front = self.front.followed_by(_warp_like(stage, self.front.scaled(self.sample.unscaled)))

    @cached_property
    def fronts(self) -> list[FrontStages]:
        return [self.front]

    @cached_property
    def whole(self) -> ShapedFitter:
        sample = self.sample
        rows = [self.front.scaled(sample.unscaled)], sample.y, sample.weight, self.plan.seed, bool(self.dataset.labels)
        return ShapedFitter(*rows, pools=self._computed_pool, rows=np.arange(len(sample)), folding=self._folding())

    def _folding(self) -> Folding | None:
        """Return the folding of the shares' scaling, if the old firmware has no room for one of each share's own."""
        stage, scaling = self.front.first, self.old.front[-1]
        if not (self.is_linear and isinstance(stage, WindowFeatures) and isinstance(scaling, Standardize)):
            return None
        is_folded = stage.is_share.any() and np.all(scaling.mean[stage.is_share] == MIDDLE_SHARE)
        return Folding.of(stage, self.front.standardize) if is_folded else None

    def front_of(self, candidate: Candidate) -> FrontStages:
        return replace(self.front, standardize=self.whole.folding.standardize) if self.whole.folding else self.front

    def searched(self, trials: TableTrials, width_limit: WidthLimit) -> list[Trial]:
        if self.is_linear:  # it has to stay one matrix
            search = WindowSearch(trials, width_limit, None, self.dataset.inputs)
            return [search.steadiest(search.linear_models())]
        return super().searched(trials, width_limit)

    def novelty(self, features: Floats, classes: Ints) -> NoveltyModel | None:
        room = monitor_of(self.old).familiar if has_monitor(self.old) else None
        if room is None:
            return super().novelty(features, classes)
        return familiar(features, classes, list(room.labels), len(room.directions))


def _compressed(front: FrontStages, unscaled: Floats) -> FrontStages:
    """Return the front with a Compress stage, which changes nothing if no tail is heavy any more."""
    wild, none = sentinel_values(unscaled, Moments.of(unscaled, None)), np.zeros(unscaled.shape[1])
    return compressing_front(front, unscaled, wild) or replace(front, compress=Compress(none), offset=none)


def _warp_like(old: Warp, features: Floats) -> Warp:
    """Return a warp of the old one's columns. One that now has too few values to bend keeps its old knots."""
    fitted = bell_warp(features)
    knots = dict(zip(fitted.columns, fitted.knots, strict=True)) if fitted else {}
    return replace(old, knots=np.array([knots.get(*pair) for pair in zip(old.columns, old.knots, strict=True)]))


class ShapedDetectorFitter(DetectorFitter):
    """A fitter that gives a candidate all of its links. Those that the rows have no use for are zeros."""

    def layer(self, candidate: Candidate) -> Layer:
        if candidate.whitens or not candidate.links:
            return super().layer(candidate)
        links = self.axes.links(1 / (candidate.C * self.total), candidate.finest, candidate.links)
        n_idle = candidate.links - links.width
        parts = [links, linear_layer(np.zeros((self.y.shape[1], n_idle)))]
        if candidate.n_neurons:
            parts.append(super().layer(replace(candidate, width=candidate.n_neurons, links=0)))
        return joined(parts)


class ShapedDetection(Detection):
    fitter = ShapedDetectorFitter
    keeps_shape = True

    def __init__(self, dataset: Dataset, plan: Plan, old: Model) -> None:
        super().__init__(dataset, plan)
        self.old = old
        if self.stops and has_monitor(old) and isinstance(working := monitor_of(old).working, WindowSensors):
            self.stops = replace(self.stops, end=working.end)

    def kinds(self, width_limit: WidthLimit) -> Iterator[list[Candidate]]:
        """Yield one kind, which is every candidate that has the old model's neurons."""
        links, activations = _n_linear(self.old), _activations(self.old, with_linear=False) or ("linear",)
        first = Candidate(activations, self.old.n_hidden, links=links, finest=self.finest)
        if not first.n_neurons:
            yield [replace(first, C=self.Cs[0], finest=floor) for floor in FINEST if floor >= self.finest]
            return
        Cs = self.linked_Cs if links else self.Cs
        offered = [replace(first, C=C, scale=scale) for C in Cs for scale in self.scales]
        if links == self.z.shape[1] and not self.plan.least_squares:
            offered += [replace(first, whitens=True, C=C, scale=scale) for scale in self.scales for C in self.Cs]
        yield offered


class ShapedForecasting(Forecasting):
    def __init__(self, dataset: Dataset, plan: Plan, old: Model) -> None:
        super().__init__(dataset, plan)
        # The old linear neurons hold the whole linear model, or its leading directions, or else are random ones.
        self.links = _n_linear(old)
        if self.links != self.links_alone.links and self.links > min(len(self.fitted), self.n_features):
            self.links = 0
        activations = _activations(old, with_linear=not self.links) or None
        # Only the fast effort selects no neurons, which would change how many have each activation.
        effort = "fast" if activations and len(activations) > 1 else plan.effort
        self.plan = replace(plan, activations=activations, effort=effort)

    def _starts(self, width_limit: WidthLimit, linear: Candidate) -> list[Candidate]:
        start = replace(linear, link_C=linear.C, links=self.links, leading=self.links != linear.links)
        return [replace(start, activations=self.plan.activations or start.activations)]
