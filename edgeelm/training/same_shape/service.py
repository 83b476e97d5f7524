"""A new model's monitor and learning, with just the parts that an old model's firmware has."""

from dataclasses import replace

import numpy as np

from edgeelm.errors import warn
from edgeelm.model import Model
from edgeelm.model.monitor import NoveltyModel
from edgeelm.model.sensors import LONGEST_RUN, RowSensors, WindowSensors
from edgeelm.runtime.learning_start import gate_of
from edgeelm.runtime.steady import has_monitor, monitor_of
from edgeelm.wording import names_of


def with_old_monitor(model: Model, old: Model) -> Model:
    if not (has_monitor(old) and model.monitor):
        return model
    monitor, room = model.monitor, monitor_of(old)
    working = monitor.working if room.working else None
    if isinstance(room.working, RowSensors):
        working = _watching(room.working, working if isinstance(working, RowSensors) else None, old.inputs.names())
    elif isinstance(room.working, WindowSensors) and isinstance(working, WindowSensors):
        working = working if room.working.loudest.any() else replace(working, loudest=0 * room.working.loudest)
    monitor = replace(
        monitor,
        familiar=room.familiar and _filling(room.familiar, monitor.familiar),
        working=working,
        healthy=room.healthy and monitor.known_range,
    )
    return replace(model, monitor=monitor, monitored=old.monitored)


def with_old_gate(model: Model, old: Model) -> Model:
    """Return the model, whose learning looks for stuck values in the same features as the old one's does."""
    if model.learning is None:
        return model
    return replace(model, learning=replace(model.learning, gate=replace(gate_of(model), watched=gate_of(old).watched)))


def _watching(old: RowSensors, new: RowSensors | None, names: list[str]) -> RowSensors:
    """Return limits for the columns that the old firmware watches, and for no others."""
    stuck = np.zeros(len(old), dtype=np.int64) if new is None else new.stuck
    if unsteady := np.flatnonzero((old.stuck > 0) & (stuck == 0)).tolist():
        warn(
            f"The old firmware watches {names_of([names[i] for i in unsteady])} for a stuck sensor, and this data "
            f"cannot show when that is stuck. It now takes {LONGEST_RUN:,} equal readings."
        )
    return RowSensors(np.where(stuck > 0, stuck, LONGEST_RUN) * (old.stuck > 0))


def _filling(old: NoveltyModel, new: NoveltyModel | None) -> NoveltyModel:
    """Return the new novelty model in the sizes of the old. A direction or a limit of zero does nothing."""
    if new is None:
        warn("There are too few examples to tell where each class lies, so the monitor will call nothing unknown.")
        return replace(old, limits=0 * old.limits)
    return replace(new, directions=np.pad(new.directions, ((0, len(old.directions) - len(new.directions)), (0, 0))))
