"""Scoring candidates on rows that no step of theirs has seen. A task supplies the folds, the loss and the head."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from edgeelm import progress
from edgeelm.errors import EdgeElmError
from edgeelm.model import Examples, Floats, Head, Inputs, Model, Standardize
from edgeelm.model.intervals import Intervals
from edgeelm.model.record import Validation
from edgeelm.scoring.score import Score
from edgeelm.solvers.cores import map_on_cores
from edgeelm.solvers.layer import Layer, Network
from edgeelm.solvers.ridge import rounding_risk
from edgeelm.training.prepare.sampling import extreme_rows
from edgeelm.training.select.candidate import Candidate, Fitter, readouts

NEGLIGIBLE_SHARE = 0.01  # of the leader's loss
RISK_ROWS = 128  # on which the risk of rounding is measured
VALUES_A_THREAD = 1 << 18  # of the held-out rows' H
BULKY = 400  # features and outputs
RANGE_ROWS = 256  # typical rows that set the integer ranges of a trial

T = TypeVar("T")
F = TypeVar("F", bound=Fitter)


def standard_error(values: Floats, weight: Floats | None = None) -> Floats:
    """Return the standard error of the mean over the last axis, whose entries are independent. `weight` sums to 1."""
    count = values.shape[-1]
    weight = np.full(count, 1 / count) if weight is None else weight
    spread = np.linalg.norm(weight * (values - (values @ weight)[..., None]), axis=-1)
    return spread * np.sqrt(count / max(1, count - 1))


def margin(noise: Floats, loss: float, least: float) -> Floats:
    """Return what a lead must exceed: the noise of its measurement, and what is too little to matter."""
    return np.maximum(noise, NEGLIGIBLE_SHARE * loss + least)


@dataclass(frozen=True)
class Trial:
    candidate: Candidate
    networks: list[Network]  # one a fold, unless the task would rather fit them again than hold them
    losses: Floats  # one for each held-out thing that is independent of the others: a row, a stretch or a decoy
    loss: float
    score: Score
    exportable: bool
    temperature: float = 1.0

    @property
    def rank(self) -> tuple[bool, float]:
        return not self.exportable, self.loss


class _Point(NamedTuple):
    """One width at one C, before it is worth a trial."""

    rank: tuple[bool, float]
    candidate: Candidate
    networks: list[Network]
    answers: Floats


def _values_of(layer: Layer, features: Floats) -> Floats:
    """Return H in Fortran order, so that the first neurons' part of it is contiguous."""
    h, step = np.empty((len(features), layer.width), order="F"), max(64, VALUES_A_THREAD // len(features))
    parts = [slice(at, at + step) for at in range(0, layer.width, step)]
    with map_on_cores(len(parts)) as mapped:
        list(mapped(lambda neurons: layer.take(neurons).into(h[:, neurons], features), parts))
    return h


def leader(trials: Sequence[Trial]) -> Trial:
    return min(trials, key=lambda trial: trial.rank)


def descend(options: Sequence[T], start: T, run: Callable[[T], Trial]) -> Trial:
    """Walk along ordered options from `start` for as long as the trials improve."""
    origin = options.index(start)
    best = first = run(start)
    for path in (options[origin + 1 :], options[:origin][::-1]):
        for option in path:
            if (trial := run(option)).rank >= best.rank:
                break
            best = trial
        if best is not first:
            break
    return best


class Trials(ABC, Generic[F]):
    """The scores of candidates on held-out rows. A fold is the rows to fit and the rows to score."""

    doubt = 0.5  # the standard errors by which a trial must lead
    least = 1e-5  # a lead that never matters
    ample = False  # whether there are so many rows that no step is likely to overfit them
    loss_weight: Floats | None = None
    inputs: Inputs | None = None  # if the head needs to know more of them than their number

    def __init__(self, whole: F, folds: list[tuple[F, F]], method: str) -> None:
        self.whole, self.folds, self.method = whole, folds, method
        self.y = np.vstack([held.y for _, held in folds])
        self.weight = np.concatenate([held.weight for _, held in folds])
        self.weight /= self.weight.sum()
        self.seen: dict[Candidate, Trial] = {}
        self.begin("Validating", 1)

    @abstractmethod
    def assess(self, candidate: Candidate, networks: list[Network], answers: Floats, exportable: bool) -> Trial:
        """Return the trial of these answers for the held-out rows."""

    @abstractmethod
    def head(self, networks: list[Network]) -> Head:
        """Return a head whose outputs are the `answers`."""

    def answers(self, networks: list[Network], outputs: list[Floats]) -> Floats:
        """Return what the head makes of each fold's network outputs."""
        return np.vstack(outputs)

    def quick_loss(self, answers: Floats) -> float:
        """Return a loss that is quick, and good enough to rank values of C."""
        return float(self.weight @ ((answers - self.y) ** 2).mean(axis=1))

    def risk(self, network: Network, h: Floats, answers: Floats) -> float:
        return rounding_risk(h, network.beta, network.intercept, 1.0)

    def begin(self, activity: str, expected_fits: int) -> None:
        """Name the work that follows in reports of progress. It will try about so many candidates."""
        self._activity, self._done, self._expected = activity, 0, expected_fits * len(self.folds)

    def run(self, candidate: Candidate, build: Callable[[F], Network] | None = None) -> Trial:
        """Return the candidate's trial. `build` makes the network of a fold's fitting rows, if the fitter is not to."""
        if candidate not in self.seen:
            trial = self.judged(candidate, self.networks(candidate, build))
            self.seen[candidate] = trial if build else self._light(trial)
        return self.seen[candidate]

    def networks(self, candidate: Candidate, build: Callable[[F], Network] | None = None) -> list[Network]:
        networks = []
        for fitted, _ in self.folds:
            networks.append(build(fitted) if build else fitted.network(candidate))
            self._tick()
        return networks

    def networks_of(self, trial: Trial) -> list[Network]:
        return trial.networks or self.networks(trial.candidate)

    def held_features(self, candidate: Candidate) -> list[Floats]:
        return [fitted.features(candidate, held) for fitted, held in self.folds]

    def judged(self, candidate: Candidate, networks: list[Network]) -> Trial:
        features = self.held_features(candidate)
        answers = self.answers(networks, [network(z) for network, z in zip(networks, features, strict=True)])
        risk = self.risk(networks[0], networks[0].layer(features[0][:RISK_ROWS]), answers)
        return self.assess(candidate, networks, answers, risk < 1)

    def path(self, candidate: Candidate, widths: Sequence[int], Cs: Sequence[float]) -> list[Trial]:
        """Return the best C at each width, from one accumulator a fold and one factorisation a C."""
        solvable, hs = [], []
        for (fitted, _), features in zip(self.folds, self.held_features(candidate), strict=True):
            layer, gram = fitted.hidden(replace(candidate, width=max(widths)))
            solvable.append((layer, gram.centred()))
            hs.append(_values_of(layer, features))
            self._tick()

        def at(C: float) -> list[_Point]:
            points, paths = [], [readouts(layer, sums, replace(candidate, C=C), widths) for layer, sums in solvable]
            for width, *networks in zip(widths, *paths, strict=True):
                pairs = zip(networks, hs, strict=True)
                answers = self.answers(networks, [(n.beta.T @ h[:, : len(n.beta)].T).T + n.intercept for n, h in pairs])
                risk = self.risk(networks[0], hs[0][:RISK_ROWS, : len(networks[0].beta)], answers)
                rank = (not risk < 1, self.quick_loss(answers))
                points.append(_Point(rank, replace(candidate, width=width, C=C), networks, answers))
            return points

        def better(these: list[_Point], those: list[_Point]) -> list[_Point]:
            return [min(pair, key=lambda point: point.rank) for pair in zip(these, those, strict=True)]

        def assessed(point: _Point) -> Trial:
            return self._light(self.assess(point.candidate, point.networks, point.answers, not point.rank[0]))

        with map_on_cores(sum(h.size for h in hs) // VALUES_A_THREAD) as mapped:
            trials = list(mapped(assessed, reduce(better, mapped(at, sorted(Cs)))))
        self.seen.update({trial.candidate: trial for trial in trials})
        return trials

    def in_integers(self, trial: Trial) -> Trial:
        """Return the trial of the same networks, scored by the integer reference."""
        from edgeelm.quantize import quantize

        candidate, answers = trial.candidate, []
        networks = self.networks_of(trial)
        head = self.head(networks)
        for (fitted, held), network in zip(self.folds, networks, strict=True):
            z = fitted.features(candidate)
            x = z[np.union1d(np.arange(len(z))[:: len(z) // RANGE_ROWS + 1], extreme_rows(z, RANGE_ROWS // 8))]
            stages = Standardize(np.zeros(z.shape[1]), np.ones(z.shape[1])), *network.stages()
            model = Model(self.inputs or Inputs.numbered(z.shape[1]), stages, head, Examples(x, x[:, :0]))
            try:
                answers.append(quantize(model).outputs(fitted.features(candidate, held)))
            except EdgeElmError:
                return replace(trial, exportable=False)
        self.seen[candidate] = self.assess(candidate, trial.networks, np.vstack(answers), trial.exportable)
        return self.seen[candidate]

    def clearly_better(self, trial: Trial, other: Trial, strictness: float = 1.0) -> bool:
        if trial.exportable != other.exportable:
            return trial.exportable
        noise = self.doubt * standard_error(other.losses - trial.losses, self.loss_weight)
        return bool(other.loss - trial.loss > strictness * margin(noise, trial.loss, self.least))

    def good(self, trials: Sequence[Trial], size_tolerance: float) -> list[Trial]:
        """Return the trials that the best does not clearly beat."""
        best = leader(trials)
        return [trial for trial in trials if not self.clearly_better(best, trial, size_tolerance)]

    def narrowest_good(self, trials: Sequence[Trial], size_tolerance: float) -> Trial:
        return min(self.good(trials, size_tolerance), key=lambda trial: (trial.candidate.width, trial.rank))

    def winner(self, finalists: Sequence[Trial], size_tolerance: float) -> Trial:
        """Return the best finalist.

        A later finalist wins by being clearly better, no worse with fewer neurons, or level with far fewer.

        With ample rows it also wins by being no worse at the same width. An average of seeds or of teachers wins by
        being no worse at any width, since it has no setting to be lucky with.
        """
        champion = finalists[0]
        for trial in finalists[1:]:
            width, held = trial.candidate.width, champion.candidate.width
            smaller = trial.rank <= champion.rank and (width < held + self.ample or trial.candidate.averages)
            far_smaller = 3 * width <= held and not self.clearly_better(champion, trial, size_tolerance)
            if smaller or far_smaller or self.clearly_better(trial, champion):
                champion = trial
        return champion

    def summary(self, trial: Trial, **facts: Any) -> Validation:
        figures = {"metric": trial.score.metric, "score": trial.score.value, **facts}
        return {**figures, "rows": len(self.y), "folds": len(self.folds), "method": self.method}  # type: ignore[typeddict-item]

    def intervals(
        self, trial: Trial, mean: Floats | float, sigma: Floats | float, lowest: Floats, horizon: int
    ) -> Intervals:
        """Return the intervals that the trial's errors call for.

        `mean` and `sigma` turn its answers into the targets' units, in which `lowest` is each one's least true value.
        """
        networks, features = self.networks_of(trial), self.held_features(trial.candidate)
        answers = self.answers(networks, [network(z) for network, z in zip(networks, features, strict=True)])
        intervals = Intervals.of((answers - self.y) * sigma, self.weight, answers * sigma + mean, horizon)
        never_negative = np.flatnonzero(np.broadcast_to(lowest, answers.shape[1]) >= 0)
        return replace(intervals, never_negative=tuple(never_negative.tolist()))

    def _light(self, trial: Trial) -> Trial:
        """Return the trial without its networks, if they are large.

        Every trial is remembered, so with many features or outputs their networks would fill the memory.
        """
        first = trial.networks[0] if trial.networks else None
        return replace(trial, networks=[]) if first and len(first.layer.weights) + self.y.shape[1] > BULKY else trial

    def _tick(self) -> None:
        self._done += 1
        progress.advance(self._activity, self._done, max(self._expected, self._done + 1))
