"""A short name for what a model computes, which ties exported files to their check file."""

import hashlib
from dataclasses import MISSING
from typing import Any

import numpy as np

from edgeelm.ir import Model, Part


def model_id(model: Model) -> str:
    """16 hexadecimal digits. Saving, loading and the notes on training leave them unchanged."""
    return hashlib.sha256(repr(_canonical((model.inputs, model.stages, model.head))).encode()).hexdigest()[:16]


def _canonical(value: Any) -> Any:
    if isinstance(value, Part):
        # Fields at their default are left out, so that a release that adds one keeps the ids of older models.
        fields = {name: _canonical(getattr(value, name)) for name in value.field_types()}
        defaults = {name: _canonical(getattr(type(value), name, MISSING)) for name in fields}
        return value.kind, {name: field for name, field in fields.items() if field != defaults[name]}
    if isinstance(value, np.ndarray):
        return value.shape, hashlib.sha256(value.astype("<f8").tobytes()).hexdigest()
    if isinstance(value, tuple | list):
        return [_canonical(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value
