"""Short names for what a model does, which also tie exported files to their check file."""

import hashlib
from typing import Any

import numpy as np

from edgeelm.model import Model, Part
from edgeelm.quantize import learns_from_counts
from edgeelm.runtime.steady import has_monitor, monitor_of


def network_id(model: Model) -> str:
    """Return 16 hexadecimal digits that change with the model's answers for single rows, and with nothing else."""
    return digest(canonical((model.inputs, model.stages, model.head)))


def model_id(model: Model, precision: str = "float32") -> str:
    """Return the id of one behaviour: this network, with this monitor, in this arithmetic.

    Saving, loading and the notes on training leave it unchanged.
    """
    float_id = network_id(model)
    if has_monitor(model):
        float_id = digest((float_id, canonical(monitor_of(model))))
    if learns_from_counts(model, precision):
        return counts_id(float_id)
    return integer_id(float_id) if precision == "int" else float_id


def integer_id(float_id: str) -> str:
    """Return the id of a model's integer form. It follows from the other, so that one check file serves both."""
    return digest((float_id, "int"))


def counts_id(float_id: str) -> str:
    """Return the id of the form that learns from counts, in which only the features are integer."""
    return digest((float_id, "counts"))


def digest(value: object) -> str:
    """Return 16 hexadecimal digits that stand for a value of plain types."""
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def canonical(value: Any) -> Any:
    """Return parts and arrays in plain types, whose text is the same in every release."""
    if isinstance(value, Part):
        # Fields at their default are left out, so that a release that adds one keeps the ids of older models.
        fields = {name: canonical(getattr(value, name)) for name in value.field_types()}
        defaults = {name: canonical(default) for name, default in value.defaults().items()}
        return value.kind, {name: field for name, field in fields.items() if field != defaults[name]}
    if isinstance(value, np.ndarray):
        return value.shape, hashlib.sha256(value.astype("<f8").tobytes()).hexdigest()
    if isinstance(value, tuple | list):
        return [canonical(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value
