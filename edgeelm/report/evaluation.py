"""`edgeelm evaluate` as a function."""

from collections.abc import Iterable, Sequence
from typing import Any

from edgeelm import progress
from edgeelm.data import Rows, read_blocks
from edgeelm.data.names import Paths
from edgeelm.errors import UsageError
from edgeelm.harness.precision import chosen_precision
from edgeelm.model import Detect, Model
from edgeelm.runtime.steady import is_monitored, require_monitored
from edgeelm.scoring.device import DeviceModel
from edgeelm.scoring.events import Timeline, event_figures, timeline_of
from edgeelm.scoring.figures import EVALUATORS, Coverage, detection, healthy_test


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
    """The object that `edgeelm evaluate --json` prints. For a detector, `normal` names the labels of healthy rows.

    `precision` is by default the one that the model was sized for. `steady` adds the monitor's figures, which a
    detector gets in any case. They alone include the windows that span a change of label. `interval` adds how many
    true values lie inside an interval of that share. Data that lies mostly outside that of training is refused,
    unless `extrapolate` or `steady` is set.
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


def plain_figures(
    running: DeviceModel, blocks: Iterable[Rows], normal: Sequence[str], interval: float | None
) -> dict[str, Any]:
    """Of each row or window by itself."""
    task, coverage = running.model.task, None if interval is None else Coverage(running, interval)
    blocks = (rows for rows in blocks if len(rows.x))
    blocks = coverage.passing(blocks) if coverage else blocks
    figures = detection(running, blocks, normal) if task == "anomaly" else EVALUATORS[task](running, blocks)
    if coverage:
        figures["interval"] = coverage.figures()
    doubtful = {"saturated_rows": running.n_saturated, "out_of_range_rows": running.n_outside}
    return {"task": task, **figures, "precision": running.precision, **doubtful}


def steady_figures(
    running: DeviceModel, paths: Paths, hop: int | None, normal: Sequence[str]
) -> tuple[dict[str, Any], Timeline]:
    """Of the monitor. The files are read again, since the windows of the plain figures start anew with each label."""
    model = running.model
    with progress.without_notes():  # the first reading has said it all
        timeline = timeline_of(running, read_blocks(paths, model, targets=True, hop=hop, across_labels=True))
    return event_figures(model, timeline, healthy_test(model, normal)), timeline
