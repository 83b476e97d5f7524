"""The ladder of effort: each step proposes its best candidate, and must beat the plain ELM on held-out rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from edgeelm.training.prepare.windows import FeaturePlan
from edgeelm.training.select import Candidate, Room, Trial, descend
from edgeelm.training.select.fitter import WIDE
from edgeelm.training.tasks.supervised.trials import TableTrials

WIDTHS = (4, 8, 16, 32, 64, 128, 256, 512, 1024)
SCALES = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1.0, 2.0, 4.0, 8.0, 16.0)
RIDGE_CS = (1e-3, 1e-2, 1e-1, 1.0, 1e1, 1e2, 1e3, 1e4, 1e5)
LOGISTIC_CS = (0.003, 0.03, 0.3, 3.0, 30.0, 300.0)
DECAYS = (1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1)
JITTERS = (0.0, 0.05, 0.12, 0.25, 0.5)
AUTO_ACTIVATIONS = ("relu", "tanh", "sin")  # cheapest on a microcontroller first
SCAN_ROWS = 5000  # activations and scales are compared on this many rows, at this width
SCAN_WIDTH = 192
MAX_LINKS = 64
MAX_SELECTED = 256
MAX_FIXED_SELECTED = 2048  # past this width a pool costs minutes, and random neurons do nearly as well
MAX_WIDE_WEIGHTS = 1 << 19
MAX_LOGISTIC_VALUES = 1 << 25  # of H, which only this read-out holds


class Ladder:
    def __init__(self, trials: TableTrials, room: Room, pool: FeaturePlan | None = None) -> None:
        self.pool = pool
        self.trials, self.room, self.plan, self.whole = trials, room, room.plan, trials.whole
        self.n_features = self.whole.views[0].shape[1]
        self.logistic = self.whole.classifies and not self.plan.least_squares

    def finalists(self, n_kept: int | None = None) -> list[Trial]:
        """The best trial of each step, simplest step first."""
        plain = self._plain(n_kept)
        finalists = [plain] if plain else []
        if self.plan.effort == "fast" or not plain:
            return finalists
        selected = self._selected(plain)
        finalists += [selected] if selected else []
        if self.logistic:
            finalists += filter(None, [self._logistic((selected or plain).candidate)])
        if self.plan.effort == "best":
            finalists += filter(None, [self._refined(finalists[-1].candidate)])
        return finalists

    def probe(self, candidate: Candidate) -> Trial:
        """A quick idea of what this effort can make of a set of inputs, at the widest layer that fits."""
        self.trials.begin("Trading inputs for neurons", 2)
        trial = self._narrowest_good(
            self.trials.path(candidate, self._widths(candidate, MAX_SELECTED), self._Cs(RIDGE_CS))
        )
        if self.plan.effort == "best":
            return self._run_refined(trial.candidate, 1e-3, JITTERS[1])
        if self.plan.effort == "balanced" and self.logistic:
            return self.trials.run(replace(trial.candidate, logistic=True, C=self._Cs([0.3])[0]))
        return trial

    def _widths(self, candidate: Candidate, limit: int) -> list[int]:
        room = self.room.widest(candidate)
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
        return self.trials.narrowest_good(trials, self.plan.thrift)

    def _plain(self, n_kept: int | None) -> Trial | None:
        shortlist = self._scan(n_kept)
        self.trials.begin("Choosing the width and C", len(shortlist) + 1)
        best = None
        for candidate in shortlist:
            if widths := self._widths(candidate, 512):
                trial = self._narrowest_good(self.trials.path(candidate, widths, self._Cs(RIDGE_CS)))
                best = trial if best is None else self.trials.winner([best, trial], self.plan.thrift)
        if best and best.candidate.width >= 512 and (widths := self._widths(best.candidate, WIDTHS[-1]))[-1] > 512:
            nearby = self._Cs([best.candidate.C / self.whole.unit_C * factor for factor in (0.1, 1, 10)])
            best = self._narrowest_good([best, *self.trials.path(best.candidate, widths[-1:], nearby)])
        return best

    def _scan(self, n_kept: int | None) -> list[Candidate]:
        """The activations, scales and input stage that deserve a full grid."""
        fixed = self.plan.activations
        scales = self.plan.scales(SCALES)
        quick = TableTrials(self.whole, self.trials.split, SCAN_ROWS, self.trials.overlooked)
        quick.begin("Trying activations and scales", 4 if fixed else 13)

        def fitting(candidate: Candidate) -> list[int]:
            return [min(width, SCAN_WIDTH) for width in self._widths(candidate, SCAN_WIDTH)[-1:]]

        @cache
        def run(candidate: Candidate) -> Trial:
            return quick.path(candidate, fitting(candidate), self._Cs(RIDGE_CS))[0]

        def best_scale(candidate: Candidate) -> Trial:
            return descend(scales, scales[len(scales) // 2], lambda scale: run(replace(candidate, scale=scale)))

        base = Candidate(
            fixed or AUTO_ACTIVATIONS[:1], 0, scale=scales[len(scales) // 2], n_kept=n_kept, pool=self.pool
        )
        if not fitting(base):
            return []
        compressed = replace(base, compressed=True)
        # A tie goes to compression, because one wild reading can throw the other model far off.
        if len(self.whole.views) > 1 and fitting(compressed) and not quick.clearly_better(run(base), run(compressed)):
            base = compressed
        others = [] if fixed else [replace(base, activations=(name,)) for name in AUTO_ACTIVATIONS[1:]]
        first, *rest = [best_scale(candidate) for candidate in (base, *others) if fitting(candidate)]
        shortlist = [first.candidate, *(trial.candidate for trial in sorted(rest, key=lambda trial: trial.rank)[:1])]
        if not fixed and n_kept is None and self.n_features <= MAX_LINKS:
            leader = min([first, *rest], key=lambda trial: trial.rank)
            linked = replace(leader.candidate, links=self.n_features)
            if fitting(linked) and quick.clearly_better(run(linked), leader):
                shortlist.append(linked)
        return shortlist

    def _selected(self, plain: Trial) -> Trial | None:
        if plain.candidate.width > MAX_FIXED_SELECTED:
            return None
        self.trials.begin("Selecting neurons", 3)

        def run(candidate: Candidate) -> Trial | None:
            widths = self._widths(candidate, MAX_SELECTED)
            return self._narrowest_good(self.trials.path(candidate, widths, self._Cs(RIDGE_CS))) if widths else None

        cheapest = self.plan.activations or AUTO_ACTIVATIONS[:1]
        best = run(replace(plain.candidate, activations=cheapest, links=0, selected=True))
        changes: list[dict[str, Any]] = [{"activations": plain.candidate.activations}] * (
            plain.candidate.activations != cheapest
        )
        changes += [{"compressed": not plain.candidate.compressed}] * (len(self.whole.views) > 1)
        for change in changes:
            if (
                best
                and (trial := run(replace(best.candidate, **change)))
                and self.trials.clearly_better(trial, best, 2.0)
            ):
                best = trial
        return best

    def _logistic(self, start: Candidate) -> Trial | None:
        candidate = replace(start, logistic=True)
        widths = [
            width for width in self._widths(candidate, MAX_SELECTED) if width * len(self.whole.y) <= MAX_LOGISTIC_VALUES
        ]
        Cs = self._Cs(LOGISTIC_CS)
        self.trials.begin("Fitting logistic read-outs", len(widths) + 4)

        def tuned(width: int, C: float) -> Trial:
            return descend(Cs, C, lambda C: self.trials.run(replace(candidate, width=width, C=C)))

        return self._over_widths(
            widths, lambda width: tuned(width, Cs[len(Cs) // 2]), lambda best: tuned(best.width, best.C)
        )

    def _refined(self, start: Candidate) -> Trial | None:
        base = replace(start, activations=self.plan.activations or AUTO_ACTIVATIONS[:1], links=0)
        self.trials.begin("Refining W and β", 14)

        def over_decays(candidate: Candidate) -> Trial:
            return descend(
                DECAYS, candidate.decay or 1e-4, lambda decay: self._run_refined(candidate, decay, candidate.jitter)
            )

        def tuned(candidate: Candidate) -> Trial:
            # Jitter and decay stand in for each other, so the decay gets a second look.
            decay = over_decays(candidate).candidate.decay or 0.0
            return over_decays(
                descend(JITTERS, candidate.jitter, lambda j: self._run_refined(candidate, decay, j)).candidate
            )

        widths = self._widths(base, MAX_SELECTED)
        return self._over_widths(widths, lambda width: tuned(replace(base, width=width, jitter=JITTERS[1])), tuned)

    def with_decay(self, candidate: Candidate, decay: float, jitter: float) -> Candidate:
        # Least squares is solved again under the penalty that the decay stands for.
        C = self._Cs([0.01 if self.logistic else 1 / (decay * len(self.whole.y))])[0]
        return replace(candidate, logistic=self.logistic, decay=decay, jitter=jitter, C=C)

    def _run_refined(self, candidate: Candidate, decay: float, jitter: float) -> Trial:
        return self.trials.run(self.with_decay(candidate, decay, jitter))

    def _over_widths(
        self, widths: Sequence[int], tune_at: Callable[[int], Trial], retune: Callable[[Candidate], Trial]
    ) -> Trial | None:
        """Tune at a middling width, walk to wider and then narrower layers while that pays, and tune again."""
        if not widths:
            return None
        middle = min(range(len(widths)), key=lambda i: abs(widths[i] - 40))
        tried = [first := tune_at(widths[middle])]
        for width in widths[middle + 1 :]:
            tried.append(self.trials.run(replace(first.candidate, width=width)))
            if len(tried) > 2 and not self.trials.clearly_better(
                tried[-1], min(tried[:-1], key=lambda t: t.rank), self.plan.thrift
            ):
                break
        for width in widths[:middle][::-1]:
            if self._narrowest_good(tried).candidate.width > min(trial.candidate.width for trial in tried):
                break
            tried.append(self.trials.run(replace(first.candidate, width=width)))
        best = self._narrowest_good(tried)
        return best if best is first else retune(best.candidate)
