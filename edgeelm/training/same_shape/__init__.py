"""`train --fits`: new weights in the shape of an old model, so that the firmware built from that one can load them.

The usual tasks do the work. They are given the old model's inputs, features and neurons, and choose only what a
weights file holds.
"""

from dataclasses import replace
from math import inf

import numpy as np

from edgeelm.dataset import Dataset
from edgeelm.errors import EdgeElmError, UsageError, warn
from edgeelm.export.c import shape_id
from edgeelm.export.shape import shape_of
from edgeelm.model import Detect, Forecast, Model
from edgeelm.model.monitor import NoveltyModel, settings_of
from edgeelm.model.record import Precision, made_for
from edgeelm.model.sensors import LONGEST_RUN, RowSensors, WindowSensors
from edgeelm.runtime.learning_start import gate_of
from edgeelm.runtime.steady import has_monitor, monitor_of
from edgeelm.solvers.cores import one_blas_thread
from edgeelm.training.learnable import Learnable
from edgeelm.training.options import Settings, SignalOptions
from edgeelm.training.plan import Plan, plan_of
from edgeelm.training.same_shape.inputs import read_like, with_old_encoding, with_old_inputs
from edgeelm.training.same_shape.tasks import task_in_shape
from edgeelm.training.select import chosen_model
from edgeelm.wording import listed, names_of

__all__ = ["fit_in_shape", "read_like", "refuse_other_shapes", "require_same_shape"]


def refuse_other_shapes(old: Model, settings: Settings, signals: SignalOptions, learnable: Learnable | None) -> None:
    """Raise, before any work, if these options would give the model a shape of their own."""
    if old.is_blank:
        raise UsageError("A blank detector learns on the device, so --fits has nothing to train for its firmware.")
    given = {
        "--hidden": settings.n_hidden != "auto",
        "--activation": settings.activation != "auto",
        "a budget, --board or --precision": settings.budget is not None,
        "--method or --ensemble": settings.variant is not None,
        "--solver": settings.solver != "auto",
        "--C inf, with --C auto": inf == settings.C,
        "--features": signals.features is not None,
        "--counts-per-unit": signals.counts_per_unit is not None,
        "--recursive": signals.recursive,
        "--learnable": learnable is not None,
    }
    if options := [option for option, is_given in given.items() if is_given]:
        raise UsageError(f"--fits takes the features and the network from the old model. Leave out {options[0]}.")


@one_blas_thread()
def fit_in_shape(dataset: Dataset, settings: Settings, signals: SignalOptions, old: Model) -> Model:
    """Train a model that has the shape of `old`."""
    plan = _plan(settings, signals, old)
    dataset = with_old_inputs(dataset, old, plan.precision)
    model = chosen_model(task_in_shape(dataset, plan, old))
    model = _with_old_monitor(with_old_encoding(model, old, dataset), old)
    if model.learning:  # it looks for stuck values in the same features as the old one's does
        gate = replace(gate_of(model), watched=gate_of(old).watched)
        model = replace(model, learning=replace(model.learning, gate=gate))
    if "budget" in old.training:  # it is the same firmware, for the same board and in the same precision
        model = replace(model, training={**model.training, "budget": old.training["budget"]})
    return model


def require_same_shape(model: Model, old: Model) -> None:
    """Raise unless firmware that was built from `old` with --loadable can open the finished model's weights."""
    precision = _precision_of(old)
    new_shape = shape_of(model)
    parts = [part for part, value in shape_of(old).items() if value != new_shape[part]]
    if parts or shape_id(model, precision) != shape_id(old, precision):
        raise EdgeElmError(
            f"The new model would differ from the old one in its {listed(parts or ['tables'])}, so the old firmware "
            "could not load it. Give it as much data as the old one had, and the same options. Or train with --like "
            "instead of --fits, and build new firmware."
        )


def _precision_of(old: Model) -> Precision:
    return "int" if made_for(old.training, "precision") == "int" else "float32"


def _plan(settings: Settings, signals: SignalOptions, old: Model) -> Plan:
    """Return the plan, with the old model's choices for whatever the options leave open."""
    head, learning = old.head, old.learning
    if isinstance(head, Detect) and signals.false_alarm_rate is None:
        per_hour = monitor_of(old).alarms_per_hour if has_monitor(old) else None
        signals = replace(signals, false_alarm_rate=f"{per_hour:.12f}/hour" if per_hour else head.false_alarm_rate)
    signals = replace(signals, recursive=isinstance(head, Forecast) and head.recursive)
    learnable = Learnable(learning.forgetting, learning.spare_classes) if learning else None
    plan = plan_of(settings, old.task, signals, learnable)
    plan = replace(plan, precision=_precision_of(old))
    if not has_monitor(old):
        return replace(plan, monitored=False)
    # Training finds the cost of a switch from the data. Every other setting was the user's choice.
    chosen = {name: getattr(monitor_of(old), name) for name in settings_of(old.task) if name != "switch"}
    if plan.monitor.get("memory", chosen.get("memory")) != chosen.get("memory"):
        raise UsageError(f"The old firmware's monitor has memory={chosen['memory']}, which no weights file can change.")
    return replace(plan, monitor=chosen | dict(plan.monitor))


def _with_old_monitor(model: Model, old: Model) -> Model:
    """Return the model with just those parts of its monitor that the old firmware has."""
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
