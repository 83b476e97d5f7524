"""The precision that a model is exported in, and what going from float to integers costs it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from edgeelm.errors import EdgeElmError, warn
from edgeelm.harness.reference import Reference
from edgeelm.model import Model
from edgeelm.model.record import PRECISIONS, made_for, precision_named
from edgeelm.model.stages import ColumnStage
from edgeelm.progress import note
from edgeelm.quantize import quantize
from edgeelm.scoring.score import Score, score

# Smaller losses are a row or two changing sides.
NOTABLE_LOSS = {"accuracy": 0.0025, "false_alarms": 0.0025, "rmse_sigma": 0.005}
# From this loss on, the validation score that the user has seen no longer describes the export.
GRAVE_LOSS = 0.05


def budgeted(model: Model, option: str, given: Any, choices: Sequence[str], default: str | None = None) -> Any:
    """Return the option as given, or else as the model was trained for.

    The model file can only pick among `choices`: it must not name a board folder, whose commands would be run.
    """
    trained_for = made_for(model.training, option)
    if given is None and trained_for in choices and trained_for != default:
        note(f"Using --{option} {trained_for}, which the model was trained for.")
        return trained_for
    return default if given is None else given


def chosen_precision(model: Model, given: str | None) -> str:
    return precision_named(budgeted(model, "precision", given, PRECISIONS, "float32"))


@dataclass(frozen=True)
class IntegerScore:
    """A model's score in floats and in integers.

    Both scores are on a sample of the real training rows: compare them, but expect less on new data.
    """

    float32: Score
    integer: Score
    rows: int

    def describe(self) -> str:
        return f"As integers: {self.integer}, against {self.float32.figure} as floats, on {self.rows:,} training rows."


def integer_score(model: Model, reference: Reference, refuse: bool = False) -> IntegerScore | None:
    """Return what integers cost on real rows, and warn if that is much. None for floats, or if it is not known.

    With `refuse`, a grave loss is an error, unless the model was trained and validated as integers.
    """
    if reference.int_outputs is None:
        return None
    from_counts = reference.counts is not None
    if not from_counts and not all(isinstance(stage, ColumnStage) for stage in model.front):
        note("The window features stay float; the network after them is integer.")
    found = known_integer_score(model)
    if found is None:
        note("What integers cost this model is not known. To measure it, use: edgeelm evaluate --precision int")
    elif found.integer.behind(found.float32) > NOTABLE_LOSS[found.integer.metric]:
        of_counts = ", or with a larger --counts-per-unit if the sensor has them" if from_counts else ""
        message = (
            f"As integers the model is worse: {found.integer}, against {found.float32.figure}, on {found.rows:,} "
            f"training {model.inputs.noun}s. Export it as float32, or train again with a smaller --C{of_counts}."
        )
        validated_as_integers = model.training.get("budget", {}).get("precision") == "int"
        if refuse and not validated_as_integers and found.integer.behind(found.float32) > GRAVE_LOSS:
            raise EdgeElmError(f"{message} Nothing was written. To have it all the same, use --force.")
        warn(message)
    return found


def known_integer_score(model: Model) -> IntegerScore | None:
    """Return the scores that training stored, or else those on the real rows that the model keeps."""
    examples = model.examples
    as_floats = score(model.head, model.example_outputs(), examples.y)
    if examples.summary and len(examples.summary.integer_scores):
        before, after = (Score(as_floats.metric, float(value)) for value in examples.summary.integer_scores)
        return IntegerScore(before, after, examples.summary.n_rows)
    if not model.keeps_real_rows:
        return None
    as_integers = score(model.head, quantize(model.frozen()).outputs(examples.x), examples.y)
    return IntegerScore(as_floats, as_integers, len(examples.x))
