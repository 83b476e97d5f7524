"""Whether an exported file's answers are the model's, and why they are not. Every back end is held to this."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeelm.export.cancellation import TOLERANCE, float32_error
from edgeelm.harness.reference import Reference
from edgeelm.model import Classify, Detect, Floats, Forecast, Model, Regress
from edgeelm.runtime.learning_start import NEVER, NOT_READY
from edgeelm.wording import quoted

FLOAT32_STEP = 2.0**-23
MAX_OUTPUT_STEP = 0.02  # in σ: the coarsest spacing of float32 that a target may have
EXTREME = 30  # times the distance from the median that nine rows in ten keep within


@dataclass(frozen=True)
class Answers:
    """What a back end made of the reference's rows. It leaves out what it does not offer."""

    decisions: NDArray[Any] | None  # the class index, 1 for an anomaly, else 0; negative for a refused row
    refuses_bad_row: bool | None
    outputs: NDArray[Any] | None = None
    probabilities: NDArray[Any] | None = None
    labels: list[str] | None = None
    passes_selftest: bool = True
    q: NDArray[Any] | None = None
    int_y: NDArray[Any] | None = None  # from the reference's q
    i16_answers: NDArray[Any] | None = None
    learns_from_counts: bool = False  # whether the outputs are those of a float network on integer features


@dataclass(frozen=True)
class Parity:
    """How closely an export agrees with its model.

    `max_error` is in σ, against the float64 model or, for an integer header, against the integer reference.

    No float32 can be nearer to 101325.003 than its last digit allows, so an error may exceed `tolerance` by that digit.
    `output_step` is its size in σ, for the output with the largest error.
    """

    rows: int
    precision: str
    max_error: float
    tolerance: float
    label_agreement: float | None  # None where there are no labels
    bit_exact: bool | None  # of predict_int
    problems: list[str]
    output_step: float = 0.0
    worst_row: int | None = None  # the one that is farthest over its limit, if any is
    i16_bit_exact: bool | None = None  # of predict_i16
    passed: bool = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "passed", not self.problems)

    def describe(self) -> str:
        parts = []  # an error within its limit is no news
        if not self.passed:
            parts = [f"largest error {self.max_error:.1e} σ (limit {self.tolerance:.1e})"]
        elif self.max_error > self.tolerance:
            parts = [
                f"largest error {self.max_error:.1e} σ, over the usual {self.tolerance:.1e} only because float32 "
                f"holds an output of this size in steps of {self.output_step:.1e} σ"
            ]
        if self.label_agreement is not None:
            parts.append(f"{round(self.label_agreement * self.rows):,} of {self.rows:,} labels agree")
        exact = ["predict_i16"] * bool(self.i16_bit_exact) + ["predict_int"] * bool(self.bit_exact)
        if exact:
            parts.insert(0, f"{' and '.join(exact)} {'are' if exact[1:] else 'is'} bit-exact")
        verdict = f"{'agrees with the model' if self.passed else 'MISMATCH'} on {self.rows:,} rows"
        return f"{verdict}: {', '.join(parts)}" if parts else verdict


def compare(reference: Reference, answers: Answers) -> Parity:
    if reference.i16_answers is None or answers.i16_answers is None:
        return _from_floats(reference, answers)
    if answers.decisions is None:  # the board had room for the int16 path alone
        agree = np.mean(answers.i16_answers[:, 0] == reference.i16_answers[:, 0]) if reference.labels else None
        problems = ["its self-test fails"] * (not answers.passes_selftest)
        parity = Parity(len(reference.x), "int", 0.0, TOLERANCE, agree and float(agree), None, problems)
    else:
        parity = _from_floats(reference, answers)
    exact = np.array_equal(answers.i16_answers, reference.i16_answers)
    problems = parity.problems + ["predict_i16 differs from the integer reference"] * (not exact)
    return replace(parity, i16_bit_exact=exact, problems=problems)


def _from_floats(reference: Reference, answers: Answers) -> Parity:
    expected = reference.outputs if answers.int_y is None else reference.int_outputs
    expected = reference.learner_outputs if answers.learns_from_counts else expected
    assert expected is not None and answers.decisions is not None
    # A detector's score has no upper end, so above the threshold its error is relative.
    sigma = np.maximum(reference.sigma, expected) if reference.task == Detect.task else reference.sigma
    tolerance = _tolerances(reference, answers, sigma)
    each, allowed, steps = _errors(reference, answers, expected, sigma)
    errors, beyond = each.max(axis=1), (each - allowed).max(axis=1)
    coarsest = usual_steps(reference).max()
    agree, tie = _decisions(reference, answers.decisions, expected, tolerance[:, None] * sigma)
    bit_exact = (
        None if reference.int_y is None or answers.int_y is None else np.array_equal(answers.int_y, reference.int_y)
    )
    worst = int(np.argmax(beyond / tolerance))
    failures = {
        f"row {worst} is off by {errors[worst]:.1e} σ": beyond[worst] > tolerance[worst],
        f"float32 holds its outputs only in steps of {coarsest:.2g} σ": coarsest > MAX_OUTPUT_STEP,
        f"{np.sum(~agree & ~tie)} rows get a different decision that is no tie": np.any(~agree & ~tie),
        "predict_int differs from the integer reference": bit_exact is False,
        "quantize is more than one step from the integer reference": _steps_apart(reference, answers).max() > 1,
        "its labels are not the model's": answers.labels not in (None, reference.labels),
        "it accepts a row of infinities": answers.refuses_bad_row is False,
        "its self-test fails": not answers.passes_selftest,
    }
    return Parity(
        len(expected),
        "float32" if bit_exact is None and not answers.learns_from_counts else "int",
        float(errors.max()),
        float(tolerance[np.argmax(errors)]),
        float(agree.mean()) if reference.task in (Classify.task, Detect.task) else None,
        bit_exact,
        [problem for problem, found in failures.items() if found],
        float(steps.flat[each.argmax()]),
        worst if beyond[worst] > tolerance[worst] else None,
    )


def usual_steps(reference: Reference) -> Floats:
    """Return the spacing of float32 at each target's median size, in σ."""
    if reference.task not in (Regress.task, Forecast.task):
        return np.zeros(1)
    return _spacing(np.median(np.abs(reference.outputs), axis=0)) / reference.sigma


def _spacing(values: Floats) -> Floats:
    return np.ldexp(FLOAT32_STEP, np.frexp(values)[1] - 1) * (values != 0)


def _steps_apart(reference: Reference, answers: Answers) -> NDArray[Any]:
    if answers.q is None or reference.q is None:
        return np.zeros(len(reference.x))
    return np.abs(answers.q.astype(int) - reference.q).max(axis=1)


def _tolerances(reference: Reference, answers: Answers, sigma: Floats) -> Floats:
    """Return each row's tolerance.

    Where float32 rounds an input to the neighbouring integer, the row's answer is another draw of the integer model's
    rounding noise, and may be as far from the reference as two such draws are from each other.
    """
    if answers.int_y is None or reference.int_outputs is None:
        return np.full(len(reference.x), TOLERANCE)
    # A recursive forecast also rounds its own answers, out of our sight.
    redrawn = (_steps_apart(reference, answers) > 0) | (reference.task == Forecast.task)
    noise = float(np.max(np.abs(reference.int_outputs - reference.outputs) / sigma))
    return np.where(redrawn, TOLERANCE + 2 * noise, TOLERANCE)


def _errors(reference: Reference, answers: Answers, expected: Floats, sigma: Floats) -> Floats:
    """Return [3, rows, answers] in σ: the error (infinite for NaN), what rounding excuses, and float32's spacing."""
    errors = []
    if answers.outputs is not None:
        sizes = [np.abs(answers.outputs - expected), FLOAT32_STEP * np.abs(expected), _spacing(expected)]
        errors.append(np.array(sizes) / sigma)
    if answers.probabilities is not None:
        head = Classify(tuple(range(expected.shape[1])), reference.temperature)
        # Moving the scores by σ moves a probability by at most σ / 2T.
        reach = np.maximum(sigma / (2 * reference.temperature), 1)
        error = np.abs(answers.probabilities - head.probabilities(expected)) / reach
        errors.append(np.array([error, np.zeros_like(error), np.zeros_like(error)]))
    return np.nan_to_num(np.concatenate(errors, axis=2), nan=np.inf, posinf=np.inf)


def _decisions(
    reference: Reference, decisions: NDArray[Any], expected: Floats, margin: Floats
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Return whether each row's decision is the model's, and whether it is within `margin` of being so."""
    if reference.task == Classify.task:
        chosen = np.arange(expected.shape[1]) == decisions[:, None]
        near_best = expected >= expected.max(axis=1, keepdims=True) - margin
        return decisions == expected.argmax(axis=1), (chosen & near_best).any(axis=1)
    if reference.task == Detect.task and reference.threshold == NEVER:
        # The header of a blank detector gives no verdict. That of an earlier release said 0.
        return np.isin(decisions, (NOT_READY, 0)), np.zeros(len(decisions), dtype=bool)
    if reference.task == Detect.task:
        above = expected[:, 0] - reference.threshold
        return decisions == (above > 0), np.isin(decisions, (0, 1)) & (np.abs(above) <= margin[:, 0])
    return decisions == 0, np.zeros(len(decisions), dtype=bool)


def likely_cause(model: Model, reference: Reference, parity: Parity) -> str:
    """Return why an export disagrees with its model, and the way out."""
    if (steps := usual_steps(reference)).max() > MAX_OUTPUT_STEP:
        k = int(steps.argmax())
        name = model.head.targets[k] if hasattr(model.head, "targets") else model.inputs.columns[0].name
        return (
            f"{quoted(name)} lies around {np.median(reference.outputs[:, k]):.7g} and varies by only "
            f"{reference.sigma[k]:.3g}. Subtract that offset in the data, train again, and allow for it on the device."
        )
    causes = [_extreme_input(model, reference, parity.worst_row)] if parity.worst_row is not None else []
    if not float32_error(model) <= TOLERANCE / 4:  # another order of sums can make it several times more
        causes.append("The read-out has large weights that cancel in float32: train again with a smaller --C.")
    return " ".join(filter(None, causes)) or (
        "Neither the weights nor that row's inputs explain it. Check $CC and $CFLAGS, or train with another --seed."
    )


def _extreme_input(model: Model, reference: Reference, row: int) -> str:
    x = np.ma.masked_invalid(reference.x.astype(np.float64))
    middle = np.ma.median(x, axis=0)
    distance = np.abs(x - middle).filled(0)
    usual = np.quantile(distance, 0.9, axis=0)
    far = np.divide(distance[row], usual, out=np.zeros_like(usual), where=usual > 0)
    if far[i := int(far.argmax())] < EXTREME:
        return ""
    return (
        f"That example has {quoted(model.inputs.names()[i])} = {x[row, i]:.7g}, where {middle[i]:.4g} is usual. "
        "If the training data marks a missing or bad reading by such a value, empty the cell or drop the row,"
        " and train again."
    )
