"""Opening a model file, and bringing what an earlier release stored in it up to date."""

from dataclasses import replace
from pathlib import Path

import numpy as np

import edgeelm.features  # noqa: F401  (a file can only hold the kinds of part that have been imported)
from edgeelm.files import PathLike
from edgeelm.model import file
from edgeelm.model.heads import Detect
from edgeelm.model.model import Model
from edgeelm.model.monitor import Monitor
from edgeelm.model.part import FLOAT32_MAX, float32
from edgeelm.model.sensors import WindowSensors, measure
from edgeelm.runtime.monitor_learning import gross_gains, opened, site_monitor, unlearned
from edgeelm.wording import listed


def load(path: PathLike) -> Model:
    """Read a model file of this or any earlier release. Nothing in it is ever executed.

    Parameters
    ----------
    path : path
        A file that `train` or `Model.save` wrote.

    Examples
    --------
    >>> load("pump.elm").task
    'classify'
    """
    with file.opened(path, "model file", _way_out(Path(path))) as archive:
        model = file.unpacked(archive, file.MODEL_MEMBER, Model)
    return migrated(model)


def _way_out(path: Path) -> str:
    if not path.exists() and (others := sorted(each.name for each in path.parent.glob("*.elm"))):
        return f"Name one that is there: {listed(others)}."
    if path.is_file() and path.suffix != ".elm":
        return "Give the .elm file that edgeelm train wrote."
    return f"{'Copy it again, or make' if path.exists() else 'Make'} one with: edgeelm train DATA"


def migrated(model: Model) -> Model:
    """Return a model as it was stored by any release, with all that this one expects of it."""
    if "targets" in model.training and "reader" not in model.training:
        # The first release took every file as plain rows and columns, so only that layout gives the model its inputs.
        model = replace(model, training={**model.training, "reader": 1, "reading": {"layout": "bare"}})
    is_older_detector = isinstance(model.head, Detect) and not (model.monitor and model.monitor.gross_gain.size)
    if is_older_detector and model.monitored:
        return replace(model, monitor=_migrated_monitor(model))
    return model


def _migrated_monitor(model: Model) -> Monitor:
    """Return a stored detector's monitor with the limits of a gross fault, which come from the rows that it holds.

    Its settings, its levels and its sensors' limits stay. The rows of a detector that has learned since training do
    not show all that is healthy now, so it judges by its score alone, as it did.
    """
    stored, site = model.monitor or Monitor(), site_monitor(model.inputs, model.hidden.n_in)
    level_gain = stored.level_gain if stored.level_gain.size else site.level_gain
    monitor = replace(stored, level_gain=level_gain, gross_gain=site.gross_gain)
    if not _is_as_trained(model):
        monitor = replace(monitor, score_level=Monitor.score_level)
    elif model.learning:  # its threshold will follow the scores, and then the trained level may be too low
        monitor = replace(monitor, score_level=max(stored.score_level, Monitor.score_level))
    if "validation" not in model.training:  # it is blank, or has learned everything on site
        return unlearned(replace(monitor, working=stored.working or site.working))
    # The stored rows are in no order, so they do not show how long a column of a table stands still.
    working = stored.working or (site.working if model.inputs.window > 1 else None)
    if not _is_as_trained(model):
        return opened(replace(monitor, working=working))
    rows = model.examples.x
    if isinstance(working, WindowSensors):
        loudest = np.minimum(measure(rows, len(working)).rms.max(axis=0), FLOAT32_MAX)
        working = replace(working, loudest=float32(loudest))
    return replace(
        monitor,
        level_gain=level_gain if stored.level_gain.size else 0 * level_gain,
        gross_gain=gross_gains(np.abs(model.features(rows)).max(axis=0)),
        working=working,
    )


def _is_as_trained(model: Model) -> bool:
    """Return whether a stored detector has learned nothing since training. Freezing one that had dropped its gains."""
    if model.learning:
        return not model.learning.rows
    was_dropped_to_fit = "monitor_left_out" in model.training.get("budget", {})
    return model.monitor is None or bool(model.monitor.level_gain.size) or was_dropped_to_fit
