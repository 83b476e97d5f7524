"""The shape of the entries in `Model.training` that edgeelm reads back. Any other entry is free."""

from collections.abc import Mapping
from typing import Any

NUMBER = (int, float)
NOTHING = type(None)

# A list holds items of its one shape, a dictionary has at least its keys, and a tuple offers alternatives.
SHAPES: dict[str, Any] = {
    "rows": int,
    "seed": int,
    "effort": str,
    "steps": [str],
    "C": (NUMBER, NOTHING),
    "weight_scale": (NUMBER, NOTHING),
    "targets": [str],
    "columns": [str],
    "validation": {
        "metric": ("accuracy", "rmse_sigma", "false_alarms"),
        "score": NUMBER,
        "baseline": (NUMBER, NOTHING),
        "linear": (NUMBER, NOTHING),
        "rows": int,
        "method": str,
    },
    "budget": {
        "board": str,
        "precision": ("float32", "int"),
        "compiled": bool,
        **dict.fromkeys(("flash_bytes", "flash_limit", "ram_bytes", "ram_limit"), int),
    },
    "solver": str,
    "growth": {"stop": ("target", "width", "plateau"), "training_error": [NUMBER]},
    "ensemble": {"combine": str, "scores": [NUMBER], "output_deviation": (NUMBER, NOTHING)},
    "search": {"trials": int, "start_score": (NUMBER, NOTHING)},
    "frontier": [
        {"flash_bytes": int, "n_hidden": int, "n_features": int, "score": NUMBER, "fits": bool, "chosen": bool}
    ],
}


def misshapen(training: Mapping[str, Any]) -> list[str]:
    """The keys whose values cannot be read."""
    wrong = [key for key, shape in SHAPES.items() if key in training and not _conforms(training[key], shape)]
    return wrong + ["frontier"] * ("frontier" in training and "validation" not in training)


def _conforms(value: Any, shape: Any) -> bool:
    if isinstance(shape, dict):
        return isinstance(value, Mapping) and all(_conforms(value.get(key), part) for key, part in shape.items())
    if isinstance(shape, list):
        return isinstance(value, list | tuple) and all(_conforms(item, shape[0]) for item in value)
    if isinstance(shape, tuple):
        return any(_conforms(value, option) for option in shape)
    return value == shape if isinstance(shape, str) else isinstance(value, shape)
