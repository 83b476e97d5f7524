"""A model's shape: all that firmware holds of it when the weights are in a file of their own.

It is told in the model's terms and not by the generated code, so that firmware from one release can open the weights
of the next.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from edgeelm.export.identity import canonical
from edgeelm.features import WindowFeatures
from edgeelm.model import Classify, Compress, Detect, Encode, Forecast, Model, Regress, Stage, Standardize
from edgeelm.model.inputs import Inputs
from edgeelm.model.sensors import RowSensors, WindowSensors
from edgeelm.model.stages import Warp
from edgeelm.quantize import count_scale_of
from edgeelm.runtime.learning_start import gate_of
from edgeelm.runtime.steady import has_monitor, monitor_of

# These fields of `Inputs` tell how the training files were read, and mean nothing to a device.
OF_THE_FILES = ("time_column", "group_column", "file_rate", "row_seconds")


def shape_of(model: Model) -> dict[str, Any]:
    """Return each part of the shape, under the words that name it in a message."""
    return {
        "inputs": _of_inputs(model),
        "features": [_of_stage(stage) for stage in model.front],
        "neurons": [canonical(model.activation), model.is_one_matrix],
        "outputs": _of_head(model),
        "monitor": _of_monitor(model) if has_monitor(model) else None,
        "learning": _of_learning(model) if model.learning else None,
    }


def inputs_with_counts(model: Model) -> Inputs:
    """Return the model's inputs with the gain of its counts, which the files of older releases do not store."""
    return replace(model.inputs, counts=count_scale_of(model)) if model.inputs.source == "recording" else model.inputs


def _of_inputs(model: Model) -> Any:
    """Return what the numbers that firmware passes mean. The hop is left out, as firmware may set its own."""
    inputs = inputs_with_counts(model)
    columns = tuple(replace(column, unit="") for column in inputs.columns)
    unset: dict[str, Any] = dict.fromkeys(OF_THE_FILES)
    return canonical(replace(inputs, columns=columns, hop=1, **unset))


def _of_stage(stage: Stage) -> Any:
    match stage:
        case Encode():
            return canonical(replace(stage, fill=np.isnan(stage.fill)))
        case Standardize() | Compress():
            return stage.kind, stage.n_in
        case Warp():
            return stage.kind, stage.columns.tolist(), stage.n_segments
        case WindowFeatures():
            if trend := stage.trend:
                trend = replace(trend, knots=np.zeros(trend.knots.shape), slopes=np.zeros(trend.slopes.shape))
            return canonical(
                replace(stage, level=np.zeros(stage.n_channels), unit=np.ones(stage.n_channels), trend=trend)
            )
    return canonical(stage)  # of any other stage, everything counts


def _of_head(model: Model) -> Any:
    match head := model.head:
        case Classify():
            return head.kind, head.texts
        case Regress():
            return head.kind, list(head.targets)
        case Forecast():
            return head.kind, head.horizon, head.recursive
    return head.kind


def _of_monitor(model: Model) -> Any:
    match working := monitor_of(model).working:
        case WindowSensors():
            return working.kind, working.end
        case RowSensors():
            return working.kind, np.flatnonzero(working.stuck).tolist()
    return "no sensors"


def _of_learning(model: Model) -> Any:
    assert model.learning
    rate = model.head.false_alarm_rate if isinstance(model.head, Detect) else None
    watched = gate_of(model).watched.tolist()
    return canonical([model.learning.forgetting, model.learning.spare_classes, model.is_blank, watched, rate])
