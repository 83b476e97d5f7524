"""The features of a detector under a budget.

It cannot know which faults will come, so nothing is chosen by score. It keeps every channel and the broadest features
that fit, and says what it has given up.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from edgeelm.errors import warn
from edgeelm.ir import Bands, Detect, Examples, Model, Standardize, WindowFeatures
from edgeelm.ir.part import float32
from edgeelm.ir.spectral_families import usual_span
from edgeelm.training.plan import Plan
from edgeelm.training.prepare.windows import FeaturePlan
from edgeelm.training.problem import Problem
from edgeelm.training.select import Candidate, Room, Trial
from edgeelm.training.tasks.anomaly.task import Detection

COARSER = ((2, 24), (4, 16), (8, 12), (16, 8))  # how many times shorter the FFT is, and its bands
SHORTEST_SPAN = 16


class BudgetedDetection(Detection):
    """The problem's own stage is `stats,bands`."""

    def __init__(self, problem: Problem, plan: Plan, cheaper: Sequence[FeaturePlan] | None = None) -> None:
        """`cheaper` holds the features that are left to fall back on, the broadest first."""
        super().__init__(problem, plan)
        self.cheaper = list(_ever_cheaper(problem.inputs.window)) if cheaper is None else cheaper
        self.broadest = problem.window_stage

    def with_cheaper_inputs(self, room: Room) -> "BudgetedDetection | None":
        problem, plan = self.problem, self.plan
        if not self.cheaper or room.fits(self.smallest(room)):
            return None
        left = list(self.cheaper)
        while left:
            stage = left.pop(0).stage(problem.inputs, problem.x, plan.seed)
            if room.of_shapes(partial(_sketch, problem, stage)).fits(self.smallest(room)):
                break
        task = BudgetedDetection(replace(problem, window_stage=stage), plan, left)
        task.broadest, task.stops = self.broadest, self.stops
        return task

    def for_service(self, model: Model, trial: Trial) -> Model:
        model = super().for_service(model, trial)
        assert isinstance(self.broadest, WindowFeatures) and isinstance(self.problem.window_stage, WindowFeatures)
        unwatched = _given_up(self.broadest, self.problem.window_stage)
        if not unwatched:
            return model
        warn(f"To fit the budget, the detector no longer watches {unwatched}.")
        return replace(model, training={**model.training, "unwatched": unwatched})


def _ever_cheaper(window: int) -> Iterator[FeaturePlan]:
    """Coarser spectra of the whole window, then spectra of parts of it, then none."""
    plan = FeaturePlan()
    for shorter, n_bands in COARSER:
        if (span := 1 << (usual_span(window) // shorter).bit_length() >> 1) >= SHORTEST_SPAN:
            yield (plan := FeaturePlan(n_bands=n_bands, span=span, n_segments=-(-window // span)))
    while plan.n_segments and plan.n_segments > 2:
        yield (plan := replace(plan, n_segments=max(2, plan.n_segments // 2)))
    yield FeaturePlan("stats")


def _sketch(problem: Problem, stage: WindowFeatures, candidate: Candidate) -> Model:
    x, count = float32(problem.x[problem.counting[:1]]), stage.n_out
    scaling = Standardize(float32(stage.apply(x)[0]), float32(1 / stage.resolution))
    head, example = Detect(np.linspace(1, 2, count), 1.0, 0.01), Examples(x, x[:, :0])
    return Model(problem.inputs, (stage, scaling, *candidate.sketch(count, count).stages()), head, example)


def _given_up(broad: WindowFeatures, stage: WindowFeatures) -> str:
    if stage is broad:
        return ""
    full, kept = (next((f for f in each.families if isinstance(f, Bands)), None) for each in (broad, stage))
    if not (full and kept):
        return "the spectrum: a new tone or resonance shows only if it changes the level or the peaks"
    detail = (
        f"the spectrum in detail: {kept.n_bands} bands of a {kept.n_fft}-point FFT, not {full.n_bands} of {full.n_fft}"
    )
    covered = kept.span * len(kept.starts) / stage.window
    return detail + f", and those of only {covered:.0%} of each window" * (covered < 1)
