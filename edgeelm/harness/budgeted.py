"""A model that was trained to fit a chip is exported for that chip, unless the caller says otherwise."""

from typing import Any

from edgeelm.errors import UsageError
from edgeelm.ir import Model
from edgeelm.progress import note

PRECISIONS = ("float32", "int")


def budgeted(model: Model, option: str, given: Any, default: str | None = None) -> Any:
    budget = model.training.get("budget")
    trained_for = budget.get(option) if isinstance(budget, dict) else None
    if given is None and isinstance(trained_for, str) and trained_for != default:
        note(f"Using --{option} {trained_for}, which the model was trained for.")
        return trained_for
    return default if given is None else given


def chosen_precision(model: Model, given: str | None) -> str:
    if (precision := budgeted(model, "precision", given, "float32")) not in PRECISIONS:
        raise UsageError(f'The precision must be {" or ".join(PRECISIONS)}, not "{precision}".')
    return precision
