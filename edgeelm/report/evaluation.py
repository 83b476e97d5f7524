"""`edgeelm evaluate` as a function."""

from collections.abc import Sequence
from typing import Any

from edgeelm import progress
from edgeelm.data import read_blocks
from edgeelm.data.names import Paths
from edgeelm.errors import UsageError
from edgeelm.harness.precision import chosen_precision
from edgeelm.model import Detect, Model
from edgeelm.runtime.steady import is_monitored, require_monitored
from edgeelm.scoring.device import DeviceModel
from edgeelm.scoring.events import Timeline, event_figures, timeline_of
from edgeelm.scoring.figures import healthy_test, plain_figures


def evaluate(
    model: Model,
    paths: Paths,
    *,
    hop: int | None = None,
    normal: Sequence[str] = (),
    precision: str | None = None,
    steady: bool = False,
    interval: float | None = None,
    extrapolate: bool = False,
) -> dict[str, Any]:
    """Score a model on data with known answers, in the arithmetic that the device will use.

    Parameters
    ----------
    model : Model
        A model from `train`, `load` or an estimator's `to_model`.
    paths : path or list of paths
        Files, folders or patterns.
    hop : int, optional
        The samples from one window's start to the next one's. By default it is that of training.
    normal : list of str
        For a detector, the labels that mean healthy. By default they are those of training, and any that read like
        "normal" or "ok".
    precision : "float32" or "int", optional
        By default it is the one that the model was sized for.
    steady : bool
        Adds the figures of a classifier's monitor. A detector gets those in any case. They alone include the
        windows that span a change of label.
    interval : float, optional
        Adds how many true values lie inside the prediction interval of this share.
    extrapolate : bool
        Scores data that lies mostly outside that of training. Without this or `steady`, such data is refused.

    Returns
    -------
    dict
        The object that `edgeelm evaluate --json` prints.

    Examples
    --------
    >>> evaluate(load("pump.elm"), "later.csv")["accuracy"] > 0.9
    True
    """
    if normal and not isinstance(model.head, Detect):
        raise UsageError(f"--normal is for detectors, and this model's task is {model.task}.")
    if steady:
        require_monitored(model)  # before the data is read
    normal = [normal] if isinstance(normal, str) else normal
    running = DeviceModel(model, chosen_precision(model, precision))
    figures = plain_figures(running, read_blocks(paths, model, targets=True, hop=hop), normal, interval)
    running.warn_of_doubtful_rows(extrapolate or steady)
    if steady or (model.task == "anomaly" and is_monitored(model)):
        figures["steady"], _ = steady_figures(running, paths, hop, normal)
    return figures


def steady_figures(
    running: DeviceModel, paths: Paths, hop: int | None, normal: Sequence[str]
) -> tuple[dict[str, Any], Timeline]:
    """Return the figures of the monitor.

    The files are read again, since the windows of the plain figures start anew with each label.
    """
    model = running.model
    with progress.without_notes():  # the first reading has said it all
        timeline = timeline_of(running, read_blocks(paths, model, targets=True, hop=hop, across_labels=True))
    return event_figures(model, timeline, healthy_test(model, normal)), timeline
