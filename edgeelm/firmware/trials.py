"""Learning and the monitor on an emulated board, each against its reference in Python."""

from dataclasses import dataclass

import numpy as np

from edgeelm.export.state import saved_bytes
from edgeelm.firmware.project import Run
from edgeelm.harness.reference import Reference
from edgeelm.model import Classify, Detect, Floats, Ints, Model
from edgeelm.model.model import learning_of
from edgeelm.model.monitor import ONE
from edgeelm.quantize import count_scale_of, in_precision, on_counts
from edgeelm.runtime.commissioning import afresh
from edgeelm.runtime.learning_start import NOT_READY
from edgeelm.runtime.steady import Steady
from edgeelm.training.warm_up import resume

TOLERANCE = 2e-3  # of the outputs' deviation
ROUNDED_APART = 1 / 16  # of the decisions: rounding features in float32 can move a change by a row


@dataclass(frozen=True)
class LearningTrial:
    """The result of learning on a board.

    The counts are of one update, in the board's `unit`, and `max_judging` is of one decision with the state. `error` is
    the largest, in deviations of the outputs. `refuses_bad_row` is None for counts, of which none is bad.
    """

    state_bytes: int
    saved_bytes: int
    unit: str | None
    mean_count: int | None
    max_count: int | None
    max_judging: int | None
    updates: int
    error: float
    refuses_bad_row: bool | None
    passed: bool

    def describe(self) -> list[str]:
        costs = []
        if self.unit:
            costs = [f"At most, an update takes {self.max_count:,} {self.unit}, and judging {self.max_judging:,}."]
        verdict = f"(limit {TOLERANCE:.1e})" if self.error <= TOLERANCE else f"and the limit is {TOLERANCE:.1e}"
        return [
            f"Learning: the state is {self.state_bytes:,} bytes, and {self.saved_bytes:,} when saved.",
            *costs,
            f"After {self.updates} updates the outputs are {self.error:.1e} σ from Python's {verdict}.",
            *(["An infinite row was NOT refused."] if self.refuses_bad_row is False else []),
        ]


def learning_trial(model: Model, reference: Reference, run: Run) -> LearningTrial:
    """Compare learning on a board with learning in Python. `run` is that of firmware_stubs/calls/learn.c."""
    x, cost = reference.x.astype(np.float64), run.cost("learn")
    taught = run.array("learned", np.int32)[:, 0] >= 0
    steps = np.arange(len(taught))
    turns, is_sample = steps % len(x), np.arange(x.shape[1]) < model.inputs.window_size
    loudness = 1 - np.outer((steps >= len(x)) * (steps % 17), is_sample) / 64
    if reference.counts is None:
        shown = x[turns] * loudness
        refuses = bool(run.array("bad_lesson", np.int32)[0, 0] < 0)
    else:
        shown = count_scale_of(model).values(np.trunc(reference.counts[turns] * loudness))
        model, refuses = on_counts(model), None
    lessons = _lesson(model, x)[turns]
    learner = resume(model if learning_of(model).ready else afresh(model))
    model = learner.learn(shown[taught].astype(np.float64), lessons[taught]).model()
    expected = model.outputs(x) * learning_of(model).ready
    error = float((np.abs(run.array("learned_y", np.float32) - expected) / _deviation(model, expected)).max())
    return LearningTrial(
        state_bytes=int(run.array("state_bytes", np.int32)[0, 0]),
        saved_bytes=saved_bytes(model),
        unit=run.board.unit,
        mean_count=cost.mean_count,
        max_count=max(cost.counts, default=None),
        max_judging=max(run.cost("judge").counts, default=None),
        updates=int(taught.sum()),
        error=error,
        refuses_bad_row=refuses,
        passed=bool(taught.any()) and refuses is not False and error <= TOLERANCE,
    )


def _lesson(model: Model, x: Floats) -> Floats:
    """Return answers that differ from the model's own, so that there is something to learn."""
    if isinstance(model.head, Classify):
        return (np.arange(len(x)) % model.n_outputs).astype(np.float64)[:, None]
    if isinstance(model.head, Detect):
        return x[:, :0]
    return model.network(model.features(np.vstack([x[:1], x[:-1]])))


def _deviation(model: Model, expected: Floats) -> Floats:
    """Return the unit of each output's error. It allows for the last digits of a float32 that has a large offset."""
    head = model.head
    if isinstance(head, Detect):
        return np.maximum(expected, head.threshold)
    return getattr(head, "sigma", 0.5) + 2.0**-22 / TOLERANCE * np.abs(expected)


def monitor_problem(
    model: Model, precision: str, reference: Reference, decisions: Ints, severities: Ints | None = None
) -> str:
    """Return how a board's monitor differs from Python's on the reference's rows, or nothing if it does not.

    In integers alone it must agree on every row, and so must its `severities`, which are in 256ths.
    """
    exact = reference.i16_answers is not None
    if model.is_blank:
        apart = decisions != NOT_READY
    else:
        wanted = Steady(in_precision(model, precision)).assess(reference.x)
        apart = decisions != wanted.result
        if exact and severities is not None:
            apart |= severities != np.rint(ONE * wanted.severity)
    if apart.sum() > (0 if exact else ROUNDED_APART * len(apart)):
        return f"decides otherwise than Python on {apart.sum()} of {len(apart)} rows"
    return ""
