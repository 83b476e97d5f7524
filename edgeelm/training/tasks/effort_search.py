"""The search for a table's model. Each level of effort adds steps, and a step is kept only if it clearly helps."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from edgeelm.training.prepare.recordings import FeaturePlan
from edgeelm.training.prepare.splits import Split
from edgeelm.training.select import Candidate, Trial, WidthLimit, descend, leader
from edgeelm.training.select.candidate import WIDE
from edgeelm.training.tasks.supervised_trials import TableTrials

# The values that are tried. Each range is even in its logarithm, and validation chooses within it.
WIDTHS = (4, 8, 16, 32, 64, 128, 256, 512, 1024)
SCALES = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1.0, 2.0, 4.0, 8.0, 16.0)
RIDGE_CS = (1e-3, 1e-2, 1e-1, 1.0, 1e1, 1e2, 1e3, 1e4, 1e5)
LOGISTIC_CS = (0.003, 0.03, 0.3, 3.0, 30.0, 300.0)
DECAYS = (1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1)
JITTERS = (0.0, 0.05, 0.12, 0.25, 0.5)
AUTO_ACTIVATIONS = ("relu", "tanh", "sin")  # cheapest on a microcontroller first
SCAN_ROWS = 5000  # activations and scales are compared on this many rows, at this width
SCAN_WIDTH = 192
MAX_LINKS = 64  # inputs, up to which each may also get a linear neuron
MAX_SELECTED = 256
MAX_FIXED_SELECTED = 2048  # past this width a pool costs minutes, and random neurons do nearly as well
MAX_WIDE_WEIGHTS = 1 << 19  # in W, which bounds the time of a search over many inputs
MAX_LOGISTIC_VALUES = 1 << 25  # of H, which only this read-out holds

KEPT_RATIO = 0.6  # of the features that survive each round of dropping
WORTHWHILE_GAIN = 1.15  # the growth in width below which dropping inputs is not tried
AMPLE_WIDTH = 128  # neurons, from which dropping inputs to afford more is not tried

STUDENT_DECAY = 1e-5  # a teacher's answers have no noise to guard against
MIN_TAUGHT_ROWS, MAX_TAUGHT_VALUES, MAX_TAUGHT_OUTPUTS = 200, 1 << 21, 12  # boosting grows trees for every output
MAX_REPEATED_ROWS, N_REPEATS = 1000, 2
MAX_AVERAGED_ROWS, MAX_MEMBERS = 5000, 5


class EffortSearch:
    """The steps of the search. Each proposes its best candidate, which must beat the plain ELM on held-out rows."""

    def __init__(self, trials: TableTrials, width_limit: WidthLimit, pool: FeaturePlan | None = None) -> None:
        self.trials, self.width_limit, self.pool = trials, width_limit, pool
        self.plan, self.whole = width_limit.plan, trials.whole
        self.cheapest = self.plan.activations or AUTO_ACTIVATIONS[:1]
        self.n_features = self.whole.views[0].shape[1]
        self.logistic = self.whole.classifies and not self.plan.least_squares

    def finalists(self, n_kept: int | None = None) -> list[Trial]:
        """Return the best trial of each step, simplest step first."""
        plain = self._plain(n_kept)
        if plain is None:
            return []
        finalists = [plain]
        if self.plan.effort != "fast":
            finalists += self._selected(plain.candidate)
            if self.logistic:
                finalists += self._logistic(finalists[-1].candidate)
        if self.plan.effort == "best":
            finalists += self._refined(finalists[-1].candidate)
        return finalists

    def inputs_to_keep(self, base: Candidate, count: int) -> int | None:
        """Trade some of the `count` inputs for neurons while validation improves. Return how many stay, if not all."""
        widest, options = self.width_limit.widest, [base]
        while count > 1 and widest(base) < AMPLE_WIDTH:
            count = max(1, int(count * KEPT_RATIO))
            fewer = replace(base, n_kept=count)
            if widest(fewer) > WORTHWHILE_GAIN * widest(options[-1]):
                options.append(fewer)
        options = [candidate for candidate in options if widest(candidate)]
        if len(options) < 2:
            return options[0].n_kept if options else None
        best = self.probe(options[0])
        for trial in map(self.probe, options[1:]):
            if self.trials.clearly_better(trial, best):
                best = trial
            elif self.trials.clearly_better(best, trial, 3.0):
                break
        return best.candidate.n_kept

    def probe(self, candidate: Candidate) -> Trial:
        """Return a quick idea of what this effort can make of a set of inputs, at the widest layer that fits."""
        self.trials.begin("Trading inputs for neurons", 2)
        trial = self._best_ridge(candidate, self._widths(candidate))
        if self.plan.effort == "best":
            return self.trials.run(self._with_decay(replace(trial.candidate, jitter=JITTERS[1]), 1e-3))
        if self.plan.effort == "balanced" and self.logistic:
            return self.trials.run(replace(trial.candidate, logistic=True, C=self._Cs([0.3])[0]))
        return trial

    def _widths(self, candidate: Candidate, limit: int = MAX_SELECTED) -> list[int]:
        """Return the widths to try, in rising order. There are none if the candidate does not fit."""
        room = self.width_limit.widest(candidate)
        if self.n_features > max(WIDE, len(self.whole.y)):  # each fold holds a layer, and has too few rows to fill it
            limit = min(limit, max(WIDTHS[3], MAX_WIDE_WEIGHTS // self.n_features))
        if self.plan.width:
            return [room] if room else []
        top, links = min(room, limit, max(16, 2 * len(self.whole.y))), candidate.links
        widths = [links + width for width in (0, *WIDTHS) if 0 < links + width < 0.85 * top]
        return [*widths * (not self.plan.keeps_all), top] if top > links else []

    def _Cs(self, options: Sequence[float]) -> list[float]:
        return self.plan.Cs(C * self.whole.unit_C for C in options)

    def _narrowest_good(self, trials: Sequence[Trial]) -> Trial:
        return self.trials.narrowest_good(trials, self.plan.size_tolerance)

    def _best_ridge(self, candidate: Candidate, widths: Sequence[int]) -> Trial:
        return self._narrowest_good(self.trials.path(candidate, widths, self._Cs(RIDGE_CS)))

    def _plain(self, n_kept: int | None) -> Trial | None:
        shortlist = self._scan(n_kept)
        self.trials.begin("Choosing the width and C", len(shortlist) + 1)
        best = None
        for candidate in shortlist:
            if widths := self._widths(candidate, 512):
                trial = self._best_ridge(candidate, widths)
                best = trial if best is None else self.trials.winner([best, trial], self.plan.size_tolerance)
        if best and best.candidate.width >= 512 and (widths := self._widths(best.candidate, WIDTHS[-1]))[-1] > 512:
            nearby = self._Cs([best.candidate.C / self.whole.unit_C * factor for factor in (0.1, 1, 10)])
            best = self._narrowest_good([best, *self.trials.path(best.candidate, widths[-1:], nearby)])
        return best

    def _scan(self, n_kept: int | None) -> list[Candidate]:
        """Return the activations, scales and input stage that deserve a full grid."""
        fixed, scales = self.plan.activations, self.plan.scales(SCALES)
        quick = TableTrials(self.whole, self.trials.split, SCAN_ROWS, self.trials.overlooked)
        quick.begin("Trying activations and scales", 4 if fixed else 13)

        def width_of(candidate: Candidate) -> int:
            return min(SCAN_WIDTH, max(self._widths(candidate, SCAN_WIDTH), default=0))

        @cache
        def run(candidate: Candidate) -> Trial:
            return quick.path(candidate, [width_of(candidate)], self._Cs(RIDGE_CS))[0]

        def best_scale(candidate: Candidate) -> Trial:
            return descend(scales, candidate.scale, lambda scale: run(replace(candidate, scale=scale)))

        base = Candidate(self.cheapest, 0, scale=scales[len(scales) // 2], n_kept=n_kept, pool=self.pool)
        if not width_of(base):
            return []
        compressed = replace(base, compressed=True)
        # A tie goes to compression, because one wild reading can throw the other model far off.
        if len(self.whole.views) > 1 and width_of(compressed) and not quick.clearly_better(run(base), run(compressed)):
            base = compressed
        others = [] if fixed else [replace(base, activations=(name,)) for name in AUTO_ACTIVATIONS[1:]]
        first, *rest = [best_scale(candidate) for candidate in (base, *others) if width_of(candidate)]
        shortlist = [first.candidate, leader(rest).candidate] if rest else [first.candidate]
        if not fixed and n_kept is None and self.n_features <= MAX_LINKS:
            best = leader([first, *rest])
            linked = replace(best.candidate, links=self.n_features)
            if width_of(linked) and quick.clearly_better(run(linked), best):
                shortlist.append(linked)
        return shortlist

    def _selected(self, plain: Candidate) -> list[Trial]:
        """Return the best layer of selected neurons, if one fits."""
        start = replace(plain, activations=self.cheapest, links=0, selected=True)
        if plain.width > MAX_FIXED_SELECTED or not self._widths(start):
            return []
        self.trials.begin("Selecting neurons", 3)

        def unless_beaten(best: Trial, rival: Candidate) -> Trial:
            widths = self._widths(rival)
            trial = self._best_ridge(rival, widths) if widths else best
            return trial if self.trials.clearly_better(trial, best, 2.0) else best

        best = self._best_ridge(start, self._widths(start))
        if plain.activations != self.cheapest:
            best = unless_beaten(best, replace(best.candidate, activations=plain.activations))
        if len(self.whole.views) > 1:
            best = unless_beaten(best, replace(best.candidate, compressed=not plain.compressed))
        return [best]

    def _logistic(self, start: Candidate) -> list[Trial]:
        Cs = self._Cs(LOGISTIC_CS)
        start = replace(start, logistic=True, C=Cs[len(Cs) // 2])
        widths = [width for width in self._widths(start) if width * len(self.whole.y) <= MAX_LOGISTIC_VALUES]
        self.trials.begin("Fitting logistic read-outs", len(widths) + 4)

        def tuned(candidate: Candidate) -> Trial:
            return descend(Cs, candidate.C, lambda C: self.trials.run(replace(candidate, C=C)))

        return self._over_widths(start, widths, tuned)

    def _refined(self, start: Candidate) -> list[Trial]:
        start = replace(start, activations=self.cheapest, links=0, jitter=JITTERS[1])
        run = self.trials.run
        self.trials.begin("Refining W and β", 14)

        def over_decays(candidate: Candidate) -> Trial:
            return descend(DECAYS, candidate.decay or 1e-4, lambda decay: run(self._with_decay(candidate, decay)))

        def over_jitters(candidate: Candidate) -> Trial:
            return descend(JITTERS, candidate.jitter, lambda jitter: run(replace(candidate, jitter=jitter)))

        def tuned(candidate: Candidate) -> Trial:
            # Jitter and decay stand in for each other, so the decay gets a second look.
            return over_decays(over_jitters(over_decays(candidate).candidate).candidate)

        return self._over_widths(start, self._widths(start), tuned)

    def _with_decay(self, candidate: Candidate, decay: float) -> Candidate:
        # Least squares is solved again under the penalty that the decay stands for.
        C = self._Cs([0.01 if self.logistic else 1 / (decay * len(self.whole.y))])[0]
        return replace(candidate, logistic=self.logistic, decay=decay, C=C)

    def _over_widths(self, start: Candidate, widths: list[int], tuned: Callable[[Candidate], Trial]) -> list[Trial]:
        """Return the best trial, if there is a width to try.

        It is tuned at a middling width, taken to wider and then narrower layers while that pays, and tuned again.
        """
        if not widths:
            return []
        middle = min(range(len(widths)), key=lambda i: abs(widths[i] - 40))
        first = tuned(replace(start, width=widths[middle]))
        tried = [first]
        for width in widths[middle + 1 :]:
            so_far = leader(tried)
            tried.append(self.trials.run(replace(first.candidate, width=width)))
            if len(tried) > 2 and not self.trials.clearly_better(tried[-1], so_far, self.plan.size_tolerance):
                break
        for width in widths[:middle][::-1]:
            if self._narrowest_good(tried).candidate.width > min(trial.candidate.width for trial in tried):
                break
            tried.append(self.trials.run(replace(first.candidate, width=width)))
        best = self._narrowest_good(tried)
        return [best if best is first else tuned(best.candidate)]

    def improved(self, finalists: list[Trial], other_splits: Iterable[Split]) -> list[Trial]:
        """Return the finalists after the best effort's steps for a table: a warp, a teacher, new folds, an average."""
        finalists = list(finalists)
        # A model that goes on learning must be the ridge solution of real rows, which no student or average is.
        free = not self.plan.least_squares
        if finalists and finalists[-1].candidate.decay is not None:
            self.trials.begin("Warping the inputs", 1)
            finalists[-1] = refined = self._warped_if_better(finalists[-1])
            if free and (student := self._distilled(refined)):
                # The refined trial is the luckiest of many, and a student gains more from the long final run.
                finalists[-1] = refined if self.trials.clearly_better(refined, student) else student
        if len(self.whole.y) <= MAX_REPEATED_ROWS:
            for split in other_splits:
                finalists = self._confirmed(finalists, split)
        if free and finalists and (average := self._averaged(self.trials.winner(finalists, self.plan.size_tolerance))):
            finalists.append(average)
        return finalists

    def _warped_if_better(self, trial: Trial) -> Trial:
        other = self._other_warping(trial.candidate, trial.candidate.width)
        rival = self.trials.run(other) if other else trial
        return rival if self.trials.clearly_better(rival, trial) else trial

    def _other_warping(self, candidate: Candidate, limit: int) -> Candidate | None:
        """Return the candidate with a warp if it has none, or else without.

        Return None if that changes nothing or does not fit.
        """
        plain, compressed = self.whole.views[0], self.whole.views[-1]
        # A warp draws tails in too, so it replaces compression unless wild values leave no way around that.
        compresses = len(self.whole.views) > 1 and (candidate.warped or np.array_equal(plain, compressed))
        other = replace(candidate, warped=not candidate.warped, compressed=compresses)
        if other.warped and self.whole.warp(other) is None:
            return None
        return other.at_width(width) if (width := self.width_limit.widest(other, limit)) else None

    def _distilled(self, refined: Trial) -> Trial | None:
        n_rows, n_outputs = self.whole.y.shape
        if n_rows < MIN_TAUGHT_ROWS or self.whole.views[0].size > MAX_TAUGHT_VALUES or n_outputs > MAX_TAUGHT_OUTPUTS:
            return None
        self.trials.begin("Learning from a teacher", 3)
        teacher = replace(refined.candidate, width=min(MAX_SELECTED, 2 * n_rows))
        if not self.trials.clearly_better(self.trials.of_teacher(teacher), refined, 0.0):
            return None
        limit = teacher.width if self.plan.budget else max(refined.candidate.width, teacher.width // 2)
        student = self._with_decay(replace(refined.candidate, teacher=teacher, jitter=0.0), STUDENT_DECAY)
        students = [student.at_width(self.width_limit.widest(student, limit)), self._other_warping(student, limit)]
        return leader([self.trials.run(candidate) for candidate in students if candidate])

    def _confirmed(self, finalists: list[Trial], split: Split) -> list[Trial]:
        """Return the plain ELM, and those that also beat it on folds that had no say in their settings.

        A student is spared, as its settings are not tuned and each fold would need another teacher.
        """
        if len(finalists) < 2:
            return finalists
        trials = TableTrials(self.whole, split)
        trials.begin("Repeating the folds", len(finalists))
        plain = trials.run(finalists[0].candidate)

        def holds(candidate: Candidate) -> bool:
            return candidate.averages or trials.clearly_better(trials.run(candidate), plain)

        return [finalists[0], *(trial for trial in finalists[1:] if holds(trial.candidate))]

    def _averaged(self, trial: Trial) -> Trial | None:
        """Spend spare bytes on more seeds of a narrow network, and return that trial."""
        candidate = trial.candidate
        if self.plan.width or candidate.links or candidate.teacher or len(self.whole.y) > MAX_AVERAGED_ROWS:
            return None
        members = min(MAX_MEMBERS, self.width_limit.widest(candidate, MAX_SELECTED) // candidate.width)
        if members < 2:
            return None
        self.trials.begin("Averaging seeds", 1)
        return self.trials.run(replace(candidate, width=members * candidate.width, members=members))
