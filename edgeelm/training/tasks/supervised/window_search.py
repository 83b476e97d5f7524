"""The search for a model of windows.

Plain features go first, under a linear model. If they validate without fault, nothing else is tried. Otherwise one
pool of features is ranked by worth for cost, and the budget takes as many from the top as it holds. Fewer features,
lighter penalties and a hidden layer are then tried, unless there are too few windows to tell them apart. Of the
classifiers whose accuracy is within noise of the best, the one with the widest margin wins.
"""

from bisect import bisect_left
from dataclasses import replace

import numpy as np

from edgeelm.solvers.linear import shrinking_C
from edgeelm.training.prepare.windows import FeaturePlan
from edgeelm.training.select import Candidate, Fitter, Room, Trial, descend, leader
from edgeelm.training.service import familiar
from edgeelm.training.tasks.supervised.ladder import AUTO_ACTIVATIONS, Ladder
from edgeelm.training.tasks.supervised.pool import WindowFitter, linear_width
from edgeelm.training.tasks.supervised.trials import TableTrials

LITTLE_DATA = 64  # windows; with fewer, even a faultless validation allows 5% of mistakes
SHRINKAGES = (0.3, 0.1, 0.03, 0.01, 0.003, 0.001, 3e-4, 1e-4)  # on bearings, the first holds best at another load
LEAST_LEAD = 0.005  # of accuracy: a smaller lead says nothing of another load, however many windows show it
HIDDEN_FEATURES = 128  # the most under a hidden layer, where each costs a weight for every neuron
LEAST_NEURONS = 16  # that the features under a hidden layer must leave room for


def linear_candidate(rows: Fitter) -> Candidate:
    """Return the linear model of the problem's own features."""
    width = linear_width(rows.y.shape[1], rows.classifies)
    return Candidate(("linear",), width, links=width, linear=True)


class WindowSearch:
    """`pool` lays out the features to choose from. It is None if the problem's own are to be used whole."""

    def __init__(self, trials: TableTrials, room: Room, pool: FeaturePlan | None) -> None:
        assert isinstance(trials.whole, WindowFitter)
        self.trials, self.whole, self.room, self.plan, self.pool = trials, trials.whole, room, room.plan, pool
        self.linear = linear_candidate(self.whole)
        self.has_little_data = len(self.whole.y) < LITTLE_DATA

    def finalists(self) -> list[Trial]:
        """Return the model that wins, or nothing if none fits."""
        tried = self._linear_models()
        pool = self._pool_of(tried)
        if not (tried and self.plan.may_be_linear):
            tried = self._hidden_layers(pool, None)
        elif not (self.has_little_data or self._is_faultless(tried)):
            tried += self._hidden_layers(pool, _best_scoring(tried))
        return [self._steadiest(tried)] if tried else []

    def with_features(self, candidate: Candidate) -> Candidate:
        """Return a hidden layer whose settings are all given, with the features that the search has for it."""
        pool = self._pool_of(self._linear_models())
        if pool is None:
            return candidate
        return replace(candidate, pool=pool, n_kept=self._most_features(candidate, pool, HIDDEN_FEATURES))

    def _linear_models(self) -> list[Trial]:
        """Return the trials of linear models that fit: of plain features and, unless those suffice, of the pool."""
        self.trials.begin("Choosing features", 12)
        if self.pool and self.has_little_data:
            return self._along_path(self.pool)
        plain = []
        if self.room.fits(self.linear):
            plain = self._over_penalties(self.linear)
        elif self.pool and "bands" in self.pool.features:  # as much of the spectrum as fits, with nothing beside it
            plain = self._along_path(replace(self.pool, features="bands"))
        if self.pool is None or self._is_faultless(plain):
            return plain
        return plain + self._along_path(self.pool)

    def _along_path(self, pool: FeaturePlan) -> list[Trial]:
        """Return trials of as many features as fit, and then of half as many for as long as that does better."""
        count = self._most_features(self.linear, pool, familiar.MAX_FEATURES)  # more would lose `unknown`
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
        plan, ladder = self.plan, Ladder(self.trials, self.room, pool)
        activations, width = plan.activations or AUTO_ACTIVATIONS[:1], plan.width or min(LEAST_NEURONS, plan.max_width)
        first = Candidate(activations, width, pool=pool, selected=plan.effort != "fast")
        counts: list[int | None] = [None]
        if pool:
            most = max(1, self._most_features(first, pool, HIDDEN_FEATURES))
            counts = [most >> halvings for halvings in range(most.bit_length())]
        if not self.room.widest(replace(first, n_kept=counts[0])):
            return []
        quick = descend(counts, counts[0], lambda count: ladder.probe(replace(first, n_kept=count)))
        if rival and rival.score.behind(quick.score) <= self._noise(rival):
            return []
        ladder.finalists(quick.candidate.n_kept)
        layers = [trial for trial in self.trials.seen.values() if not trial.candidate.linear]
        return [trial for trial in layers if self.room.fits(trial.candidate)]

    def _most_features(self, network: Candidate, pool: FeaturePlan, limit: int) -> int:
        """Return how many features of the pool's path fit under this network."""
        counts = range(1, len(self.whole.path(pool)[:limit]) + 1)
        return bisect_left(counts, True, key=lambda n: not self.room.fits(replace(network, pool=pool, n_kept=n)))

    def _pool_of(self, linear: list[Trial]) -> FeaturePlan | None:
        """Return the pool that the best linear model reads, which is None if it reads the problem's own features."""
        return self._steadiest(linear).candidate.pool if linear else self.pool

    def _is_faultless(self, tried: list[Trial]) -> bool:
        return self.whole.classifies and any(trial.score.value >= 1 - LEAST_LEAD for trial in tried)

    def _noise(self, trial: Trial) -> float:
        """Return the lead in score that counts: a standard error of accuracy, or any lead for a regressor."""
        if not self.whole.classifies:
            return 0.0
        accuracy = min(trial.score.value, 1.0)
        return max(LEAST_LEAD, float(np.sqrt(accuracy * (1 - accuracy) / len(self.trials.y))))

    def _steadiest(self, tried: list[Trial]) -> Trial:
        """Return the widest margin within noise of the best score, or the regressor with the least error."""
        usable = [trial for trial in tried if trial.exportable] or tried
        best = _best_scoring(usable)
        if not self.whole.classifies:
            return best
        tied = [trial for trial in usable if trial.score.behind(best.score) <= self._noise(best)]
        return max(tied, key=self.trials.margin)


def _best_scoring(tried: list[Trial]) -> Trial:
    return min(tried, key=lambda trial: trial.score.behind(tried[0].score))
