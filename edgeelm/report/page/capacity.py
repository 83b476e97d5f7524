"""What size buys: the width × C study on the rows at hand, and score against bytes."""

import warnings
from typing import Any

import numpy as np

from edgeelm import progress
from edgeelm.dataset import Dataset
from edgeelm.errors import EdgeElmError, EdgeElmWarning
from edgeelm.features import WindowFeatures
from edgeelm.firmware.sizing import FLOAT_BYTES
from edgeelm.model import Classify, Detect, Model, Regress
from edgeelm.model.record import frontier_metric
from edgeelm.report.page.charts import Axis, Chart
from edgeelm.report.page.evidence import Evidence
from edgeelm.search.grid import Grid
from edgeelm.search.study import study

MAX_ROWS = 3000
MAX_OUTPUTS = 100


def capacity(model: Model, evidence: Evidence) -> dict[str, Any]:
    """Return the section on the model's size.

    `study` is None, and `obstacle` says why, where no honest grid can be had.
    """
    found: dict[str, Any] = {"study": None, "obstacle": "", "frontier": None}
    names = [name for name, _ in model.activation.runs if name != "linear"] or ["relu"]
    try:
        grid = Grid(activation=names, weight_scale=model.training.get("weight_scale") or 1.0, n_seeds=2)
        with progress.listening(None), warnings.catch_warnings(action="ignore", category=EdgeElmWarning):
            found["study"] = study(_dataset(model, evidence), grid)
    except EdgeElmError as error:
        found["obstacle"] = str(error)
    if model.training.get("frontier"):
        found["frontier"] = _searched_frontier(model)
    elif found["study"]:
        found["frontier"] = _plain_frontier(model, found["study"])
    return found


def _dataset(model: Model, evidence: Evidence) -> Dataset:
    head, inputs = model.head, model.inputs
    if isinstance(head, Detect):
        raise EdgeElmError("A detector has no known answers to score a width × C grid by.")
    if model.n_outputs > MAX_OUTPUTS:
        raise EdgeElmError(
            f"With over {MAX_OUTPUTS} outputs the width × C grid is slow, so it is left to edgeelm tune."
        )
    labels = tuple(head.texts) if isinstance(head, Classify) else ()
    targets = head.targets if isinstance(head, Regress) else tuple(map(str, range(1 if labels else model.n_outputs)))
    if inputs.source == "table" and model.keeps_real_rows:
        return Dataset(inputs, model.examples.x, model.examples.y, targets, labels)
    if not evidence.files:
        raise EdgeElmError("The width × C grid needs --data here. edgeelm tune draws it for the training data.")
    if np.ptp(evidence.y) == 0:
        raise EdgeElmError("The width × C grid needs data with more than one answer.")
    if inputs.source == "table":
        rows = slice(None, None, len(evidence.x) // MAX_ROWS + 1)
        return Dataset(inputs, evidence.x[rows], evidence.y[rows], targets, evidence.labels if labels else ())
    if inputs.source == "series":
        x, y = evidence.x[-MAX_ROWS:], evidence.y[-MAX_ROWS:]
        return Dataset(inputs, x, y, targets, starts=np.arange(len(x)), look_ahead=model.n_outputs)
    return Dataset(
        inputs,
        evidence.x,
        evidence.y,
        targets,
        evidence.labels if labels else (),
        window_stage=model.stages[0] if isinstance(model.stages[0], WindowFeatures) else None,
        groups=np.unique(evidence.where["file"], return_inverse=True)[1],
        starts=evidence.where["start"],
    )


def _score_axis(metric: str, scores: Any) -> tuple[Axis, Any]:
    if metric == "rmse_sigma":
        return Axis.over("RMSE in σ; lower is better", scores, margin=0.1), scores
    return Axis.over(metric.replace("_", " "), 100 * scores, margin=0.1, unit="%"), 100 * scores


def _searched_frontier(model: Model) -> Chart:
    points = sorted(model.training["frontier"], key=lambda point: point["flash_bytes"])
    size, scores, fits, chosen = (
        np.array([point[key] for point in points]) for key in ("flash_bytes", "score", "fits", "chosen")
    )
    limit = model.training.get("budget", {}).get("flash_limit", size.max())
    y, scores = _score_axis(frontier_metric(model.training), scores)
    chart = Chart("Validation score against size", Axis.log_over("estimated flash, bytes", np.maximum(size, 1)), y)
    if chart.x.low < limit < chart.x.high:
        chart.upright(limit, "guide", "the budget")
    chart.line(size, scores, "faint").dots(size[fits], scores[fits], "main large", "fits")
    return chart.dots(size[~fits], scores[~fits], "faint large", "too large").dots(
        size[chosen], scores[chosen], "second large", "this model"
    )


def _plain_frontier(model: Model, found: dict[str, Any]) -> Chart:
    n_features, n_outputs = model.hidden.n_in, model.n_outputs
    size = FLOAT_BYTES * (np.array(found["widths"]) * (n_features + 1 + n_outputs) + n_outputs)
    best = np.max if found["metric"] == "accuracy" else np.min
    y, scores = _score_axis(found["metric"], best(found["validation"], axis=1))
    own = FLOAT_BYTES * model.n_parameters
    chart = Chart("Validation score against size", Axis.log_over("float32 weights, bytes", size, own), y)
    chart.upright(own, "second dashed", "this model's size")
    return chart.line(size, scores, "main").dots(size, scores, "main large", "a plain ELM at its best C")
