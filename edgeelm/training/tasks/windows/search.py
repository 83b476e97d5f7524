"""The search for a model of windows.

The problem's own features go first, under a linear model. If they fit and validate without fault, nothing else is
tried. Otherwise one pool of features is ranked by worth for cost, and the budget takes as many from the top as it
holds. Fewer features, lighter penalties and a hidden layer are then tried, unless there are too few windows to tell
them apart. Of the classifiers whose accuracy is within noise of the best, the one with the widest margin wins.
"""

from bisect import bisect_left
from dataclasses import replace

import numpy as np

from edgeelm.solvers.linear import shrinking_C
from edgeelm.training.prepare.windows import FeaturePlan
from edgeelm.training.select import Candidate, Fitter, Room, Trial, descend, leader
from edgeelm.training.tasks.supervised.ladder import AUTO_ACTIVATIONS, Ladder
from edgeelm.training.tasks.supervised.trials import TableTrials
from edgeelm.training.tasks.windows.pool import WindowFitter, linear_width

LITTLE_DATA = 64  # windows; with fewer, even a faultless validation allows 5% of mistakes
SHRINKAGES = (0.3, 0.1, 0.03, 0.01, 0.003, 0.001, 3e-4, 1e-4)  # the first holds best at another load
LEAST_LEAD = 0.005  # of accuracy: a smaller lead says nothing of another load, however many windows show it
HIDDEN_FEATURES = 128  # the most under a hidden layer, where each costs a weight for every neuron
LEAST_NEURONS = 16  # that the features under a hidden layer must leave room for


class WindowSearch:
    """`pool` lays out the features to choose from. It is None if the problem's own are to be used whole."""

    def __init__(self, trials: TableTrials, room: Room, pool: FeaturePlan | None) -> None:
        assert isinstance(trials.whole, WindowFitter)
        self.trials, self.whole, self.room, self.plan, self.pool = trials, trials.whole, room, room.plan, pool
        self.has_little_data = len(self.whole.y) < LITTLE_DATA

    def finalists(self) -> list[Trial]:
        """Return the model that wins, or nothing if none fits."""
        self.trials.begin("Choosing features", 12)
        linear = self._linear_models()
        if not self.plan.may_be_linear:
            tried = self._hidden_layers(self._pool_of(linear), [])
        elif linear and (self.has_little_data or self._is_faultless(linear)):
            tried = linear
        else:
            tried = linear + self._hidden_layers(self._pool_of(linear), linear)
        return [self._steadiest(tried)] if tried else []

    def with_features(self, candidate: Candidate) -> Candidate:
        """Return a hidden layer whose settings are all given, with the features that the search has for it."""
        pool = self._pool_of(self._linear_models())
        return replace(candidate, pool=pool, n_kept=self._most_features(candidate, pool, HIDDEN_FEATURES))

    def _linear_models(self) -> list[Trial]:
        """Return the trials of linear models that fit: of plain features and, unless those suffice, of the pool."""
        if self.pool and self.has_little_data:
            return self._along_path(self.pool)
        own, tried = linear_candidate(self.whole, None, None), []
        if self.room.fits(own):
            tried = self._over_penalties(own)
        elif self.pool and "bands" in self.pool.features:
            tried = self._along_path(replace(self.pool, features="bands"))
        if self.pool is None or (tried and self._is_faultless(tried)):
            return tried
        return tried + self._along_path(self.pool)

    def _along_path(self, pool: FeaturePlan) -> list[Trial]:
        """Return trials of as many features as fit, and then of half as many for as long as that does better."""
        count = self._most_features(linear_candidate(self.whole, None, None), pool)
        tried: list[Trial] = []
        while count:
            tried += self._over_penalties(linear_candidate(self.whole, pool, count))
            if self.has_little_data or leader(tried).candidate.n_kept != count:
                break
            count //= 2
        return tried

    def _over_penalties(self, candidate: Candidate) -> list[Trial]:
        """Return trials from the firmest penalty on, for as long as a lighter one does better."""
        n_features = len(self.whole.kept(candidate))
        shrinkages = SHRINKAGES[:1] if self.has_little_data and self.whole.classifies else SHRINKAGES
        tried: list[Trial] = []
        for C in self.plan.Cs(shrinking_C(each, self.whole.weight, n_features) for each in shrinkages):
            tried.append(self.trials.run(replace(candidate, C=C)))
            if leader(tried) is not tried[-1]:
                break
        return tried

    def _hidden_layers(self, pool: FeaturePlan | None, linear: list[Trial]) -> list[Trial]:
        """Return the trials of hidden layers. After a quick try, they are tuned only if it beats the `linear` ones."""
        plan, ladder = self.plan, Ladder(self.trials, self.room, pool)
        activations = plan.activations or AUTO_ACTIVATIONS[:1]
        narrow = Candidate(
            activations, plan.width or min(LEAST_NEURONS, plan.max_width), selected=plan.effort != "fast"
        )
        count = self._most_features(narrow, pool, HIDDEN_FEATURES)
        if count == 0 and not linear:
            count = 1
        first = replace(narrow, pool=pool, n_kept=count)
        if count == 0 or not self.room.widest(first):
            return []
        counts = [count >> halvings for halvings in range(count.bit_length())] if count else [count]
        best = descend(counts, count, lambda n_kept: ladder.probe(replace(first, n_kept=n_kept)))
        if not all(trial.score.behind(best.score) > 0 for trial in linear) and plan.effort != "best":
            return []
        ladder.finalists(best.candidate.n_kept)
        seen = self.trials.seen.values()
        return [trial for trial in seen if not trial.candidate.linear and self.room.fits(trial.candidate)]

    def _most_features(self, network: Candidate, pool: FeaturePlan | None, limit: int | None = None) -> int | None:
        """Return how many features of the pool's path fit under this network, or None if there is no pool."""
        if pool is None:
            return None
        counts = range(1, len(self.whole.path(pool)[:limit]) + 1)
        return bisect_left(counts, True, key=lambda n: not self.room.fits(replace(network, pool=pool, n_kept=n)))

    def _pool_of(self, linear: list[Trial]) -> FeaturePlan | None:
        """Return the pool, unless a linear model does better on the problem's own features."""
        return self._steadiest(linear).candidate.pool if linear else self.pool

    def _is_faultless(self, tried: list[Trial]) -> bool:
        if not self.whole.classifies or self.has_little_data:
            return False
        return max(trial.score.value for trial in tried) >= 1 - LEAST_LEAD

    def _steadiest(self, tried: list[Trial]) -> Trial:
        """Return the widest margin among those within a standard error of the best accuracy.

        A regressor's error does not saturate as accuracy does, so the least error decides.
        """
        if not self.whole.classifies:
            return leader(tried)
        usable = [trial for trial in tried if trial.exportable] or tried
        best = max(trial.score.value for trial in usable)
        noise = max(LEAST_LEAD, np.sqrt(best * (1 - best) / len(self.trials.y)))
        return max((trial for trial in usable if trial.score.value >= best - noise), key=self.trials.margin)


def linear_candidate(whole: Fitter, pool: FeaturePlan | None, n_kept: int | None) -> Candidate:
    """Return the linear model of these features."""
    width = linear_width(whole.y.shape[1], whole.classifies)
    return Candidate(("linear",), width, n_kept=n_kept, pool=pool, links=width, linear=True)
