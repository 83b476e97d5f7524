"""The charts of a model's answers, for each task, and of its monitor's decisions over time."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from edgeelm.data.chronology import FIRST_DATE, time_texts
from edgeelm.model import Classify, Floats, Forecast, Model
from edgeelm.model.model import intervals_of
from edgeelm.report.description import false_alarm_rate
from edgeelm.report.page.charts import Axis, Chart
from edgeelm.report.page.evidence import Evidence
from edgeelm.runtime.steady import SENSOR_FAULT, STATUS, STOPPED, UNKNOWN
from edgeelm.scoring.events import UNLABELLED, Timeline
from edgeelm.wording import TIME_UNITS

# ---- The monitor's decisions in the order of the data, beside the truth.


MAX_LANES = 12
LANE_LETTERS = 12
MAX_BREAKS = 40
FLOOR = 1e-4  # of the threshold: a logarithmic axis has to end somewhere


def timeline(model: Model, evidence: Evidence) -> dict[str, Any] | None:
    if (line := evidence.timeline) is None:
        return None
    axis, edges = _time_axis(line, evidence.unit)
    rate = ""
    if model.task == "anomaly":
        scores, lanes = _scores(line, evidence, axis, edges), _alarm_lanes(line, evidence, axis, edges)
        rate = false_alarm_rate(evidence.steady) if evidence.steady else ""
    else:
        scores, lanes = None, _class_lanes(line, axis, edges)
    breaks = np.flatnonzero(line.begins)[1:]
    for chart in filter(None, (scores, lanes)):
        for i, row in enumerate(breaks if len(breaks) <= MAX_BREAKS else ()):
            chart.upright(edges[row], "faint thin", "the monitor starts afresh" * (i == 0 and chart is lanes))
    return {"scores": scores, "lanes": lanes, "false_alarm_rate": rate}


def _time_axis(line: Timeline, noun: str) -> tuple[Axis, Floats]:
    """Return the axis, and the places on it at which each row starts and the last one ends."""
    if not line.hours():
        return Axis.over(noun, 0, len(line.decision), margin=0), np.arange(len(line.decision) + 1.0)
    is_dated = line.times[0] >= FIRST_DATE and bool((np.diff(line.times) >= 0).all()) and not line.begins[1:].any()
    starts = line.times - line.times[0] if is_dated else np.cumsum(line.seconds) - line.seconds[0]
    edges = np.r_[starts, starts[-1] + line.seconds[-1]]
    unit = next((unit for unit in ("day", "hour", "minute") if edges[-1] >= 3 * TIME_UNITS[unit]), "second")
    title = f"{unit}s since {time_texts(np.floor(line.times[:1]))[0]}" if is_dated else f"{unit}s of data"
    return Axis.over(title, 0, edges[-1] / TIME_UNITS[unit], margin=0), edges / TIME_UNITS[unit]


def _scores(line: Timeline, evidence: Evidence, axis: Axis, edges: Floats) -> Chart:
    threshold = evidence.figures["threshold"]
    scores = np.maximum(line.scores, FLOOR * threshold)
    chart = Chart("The score of each by itself", axis, Axis.log_over("score", scores, threshold))
    return chart.dots((edges[:-1] + edges[1:]) / 2, scores, "main").level(threshold, "guide", "threshold")


def _alarm_lanes(line: Timeline, evidence: Evidence, axis: Axis, edges: Floats) -> Chart:
    healthy = [i for i, label in enumerate(line.labels) if label in evidence.healthy]
    faulty = ~np.isin(line.truth, [*healthy, UNLABELLED]) & bool(healthy)
    lanes = {
        "true fault": (faulty, "ink"),
        "flagged": (line.alone == 1, "faint"),
        "alarm": (line.decision == 1, "second"),
        "sensor fault": (line.status == SENSOR_FAULT, "third"),
        "stopped": (line.status == STOPPED, "faint"),
    }
    lanes = {name: lane for name, lane in lanes.items() if lane[0].any() or name in ("flagged", "alarm")}
    chart = Chart("What the monitor decides", axis, _lane_axis(dict(enumerate(lanes))))
    for place, (rows, style) in enumerate(lanes.values()):
        chart.spans(edges, np.where(rows, -place, np.nan), style)
    return chart


def _class_lanes(line: Timeline, axis: Axis, edges: Floats) -> Chart:
    """Return the chart of classes over time. The decision is a thin line on the broad one of the truth."""
    names, truth, decision = dict(enumerate(line.labels)), line.truth, line.decision
    if len(names) > MAX_LANES:
        names, truth = {0: "right", 1: "wrong"}, np.zeros_like(truth)
        decision = np.where(decision < 0, decision, decision != line.truth)
    elif max(map(len, names.values())) > LANE_LETTERS:
        names = {i: _shortened(f"{i} {name}") for i, name in names.items()}
    for code, name in STATUS.items():
        if code == UNKNOWN or code in decision:
            decision, names = np.where(decision == code, len(names), decision), names | {len(names): name}
    chart = Chart("The monitor's class against the true one", axis, _lane_axis(names))
    chart.spans(edges, np.where(line.truth == UNLABELLED, np.nan, -truth), "faint", "true")
    chart.spans(edges, np.where(decision == truth, -decision, np.nan), "main slim", "decided, rightly")
    return chart.spans(edges, np.where(decision != truth, -decision, np.nan), "second slim", "decided otherwise")


def _shortened(name: str) -> str:
    return name if len(name) <= LANE_LETTERS else name[: LANE_LETTERS - 1] + "…"


def _lane_axis(names: Mapping[int, str]) -> Axis:
    return Axis("", 0.4 - len(names), 0.6, [(-place, name) for place, name in names.items()])


# ---- A detector's scores against its threshold.


N_BINS = 48


def alarm_answers(model: Model, evidence: Evidence) -> dict[str, Any]:
    figures, threshold = evidence.figures, evidence.figures["threshold"]
    scores = np.maximum(evidence.outputs[:, 0], FLOOR * threshold)
    healthy = np.isin(evidence.y[:, 0], [i for i, label in enumerate(evidence.labels) if label in figures["normal"]])
    faulty = ~healthy & ~np.isnan(evidence.y[:, 0]) & bool(figures["normal"])
    kinds = {
        ("healthy", "main"): healthy,
        ("faulty", "second"): faulty,
        ("not known" if figures["normal"] else "", "faint" if figures["normal"] else "main"): ~healthy & ~faulty,
    }
    kinds = {kind: rows for kind, rows in kinds.items() if rows.any()}
    axis = Axis.log_over("score", scores, threshold)
    edges = np.geomspace(axis.low, axis.high, N_BINS + 1)
    shares = {kind: 100 * np.histogram(scores[rows], edges)[0] / rows.sum() for kind, rows in kinds.items()}
    spread = Chart("How the scores are spread", axis, Axis.over("share", 0, *shares.values(), margin=0, unit="%"))
    for label, style in kinds:
        spread.steps(edges, shares[label, style], style, label)
    return {"spread": spread.upright(threshold, "guide", "threshold")}


# ---- A classifier's answers: what it confuses, and whether its probabilities can be believed.


MAX_MATRIX = 30  # classes; a wider matrix does not fit a sheet of paper
MAX_LISTED = 100
PHONE_LETTERS = 42  # digits and gaps of a matrix that fit across a phone
N_MISTAKES = 5
BIN_EDGES = (0.0125, 0.025, 0.05, 0.1, 0.2, 0.3, 0.4, 0.6, 0.8)  # quantiles; the doubtful rows are the news
MIN_BIN_ROWS = 20
SURE = (0.5, 0.7, 0.9, 0.99)


def class_answers(model: Model, evidence: Evidence) -> dict[str, Any]:
    labels, confusion = evidence.figures["labels"], np.array(evidence.figures["confusion"])
    actual, predicted, right = confusion.sum(axis=1), confusion.sum(axis=0), confusion.diagonal()
    classes = [
        {
            "index": i,
            "label": label,
            "rows": int(actual[i]),
            "recall": right[i] / actual[i] if actual[i] else None,
            "precision": right[i] / predicted[i] if predicted[i] else None,
            "counts": confusion[i].tolist() if len(labels) <= MAX_MATRIX else [],
        }
        for i, label in enumerate(labels)
    ]
    weakest = sorted((found for found in classes if found["rows"]), key=lambda found: found["recall"])
    wrong = confusion - np.diag(right)
    commonest = zip(
        *np.unravel_index(np.argsort(-wrong, axis=None, kind="stable")[:N_MISTAKES], wrong.shape), strict=True
    )
    return {
        "classes": classes if len(classes) <= MAX_LISTED else weakest[:MAX_LISTED],
        "has_matrix": len(labels) <= MAX_MATRIX,
        "numbered": max(len(label.encode()) for label in labels) * len(labels) > 64,
        "fits_phone": sum(len(str(most)) + 1 for most in np.maximum(confusion.max(axis=0), 10)) <= PHONE_LETTERS,
        "weakest": weakest[0],
        "unknown": labels[model.n_outputs :],
        "mistakes": [(labels[i], labels[j], wrong[i, j], wrong[i, j] / actual[i]) for i, j in commonest if wrong[i, j]],
        **_calibration(model, evidence),
    }


def _calibration(model: Model, evidence: Evidence) -> dict[str, Any]:
    assert isinstance(model.head, Classify)
    confidence = model.head.probabilities(evidence.outputs).max(axis=1)
    right = evidence.outputs.argmax(axis=1) == evidence.y[:, 0]
    cuts = np.unique((np.array(BIN_EDGES) * len(right)).astype(int) // MIN_BIN_ROWS) * MIN_BIN_ROWS
    bins = np.split(confidence.argsort(), cuts[cuts > 0])
    said, found, sizes = np.array([(confidence[rows].mean(), right[rows].mean(), len(rows)) for rows in bins]).T
    ends = 100 * min(said.min(), found.min(), 0.9), 100
    chart = Chart(
        "Reliability", Axis.over("probability that it gave", ends, unit="%"), Axis.over("share right", ends, unit="%")
    )
    chart.line([0, 110], [0, 110], "guide", "perfect")
    chart.line(100 * said, 100 * found, "main").dots(100 * said, 100 * found, "main large", "this model")
    return {
        "reliability": chart,
        "calibration_error": float(np.average(np.abs(said - found), weights=sizes)),
        "when_sure": [
            (least, sure.mean(), right[sure].mean()) for least in (0, *SURE) if (sure := confidence >= least).any()
        ],
    }


# ---- A regressor's answers and a forecaster's backtest.


MAX_TARGETS = 6
MAX_DOTTED = 40
BACKTEST_POINTS = 240
N_EXAMPLES = 4
BAND_POINTS = 40


def value_answers(model: Model, evidence: Evidence) -> dict[str, Any]:
    targets = []
    for k, name in enumerate(list(evidence.figures["targets"])[:MAX_TARGETS]):
        targets.append(_target(name, evidence.y[:, k], evidence.outputs[:, k], _error_band(model, evidence, k)))
    return {"targets": targets}


def _error_band(model: Model, evidence: Evidence, k: int) -> tuple[Floats, Floats, Floats] | None:
    """Return rising values of output k, with the least and the greatest error that the interval allows at each."""
    if not evidence.interval:
        return None
    outputs = np.linspace(evidence.outputs.min(axis=0), evidence.outputs.max(axis=0), BAND_POINTS)
    low, high = intervals_of(model).around(outputs, evidence.interval["asked"])
    return outputs[:, k], (outputs - high)[:, k], (outputs - low)[:, k]


def _target(name: str, actual: Floats, predicted: Floats, band: tuple[Floats, Floats, Floats] | None) -> dict[str, Any]:
    errors = predicted - actual
    both, guessed = Axis.over("actual", actual, predicted), Axis.over("predicted", actual, predicted)
    ends = both.low, both.high
    against = Chart("Predicted against actual", both, guessed).dots(actual, predicted, "main")
    residuals = Chart("Errors", guessed, Axis.over("predicted − actual", errors, *(band[1:] if band else ())))
    if band:
        residuals.between(*band, "band", "the 90% interval")
    residuals.dots(predicted, errors, "main")
    return {
        "name": name,
        "charts": [against.line(ends, ends, "guide"), residuals.level(0, "guide")],
        "bias": errors.mean(),
        "within": np.quantile(np.abs(errors), [0.5, 0.9, 1]),
    }


def forecast_answers(model: Model, evidence: Evidence) -> dict[str, Any]:
    figures, horizon = evidence.figures, model.n_outputs
    rivals = {
        "the last value": (figures["naive"], "faint"),
        "the last cycle again": (figures["seasonal"], "third"),
        "a linear model": (figures["linear"], "second"),
    }
    lines = {name: pair for name, pair in rivals.items() if pair[0]} | {"this model": (figures, "main")}
    steps, tests = np.arange(1, horizon + 1), evidence.held_out or "validation" not in model.training
    errors = Axis.over("RMSE", 0, *(found["rmse_by_step"] for found, _ in lines.values()))
    by_step = Chart(
        "Error by step",
        Axis.over("steps ahead", steps, whole=True),
        errors,
    )
    for name, (found, style) in lines.items():
        by_step.line(steps, found["rmse_by_step"], style, name)
        if horizon <= MAX_DOTTED:
            by_step.dots(steps, found["rmse_by_step"], f"{style} large")
    rows = np.unique(np.linspace(0, len(evidence.x) - 1, N_EXAMPLES + 2)[1:-1].round().astype(int))
    return {
        "errors": {name: found for name, (found, _) in reversed(lines.items())} if tests else _validated(model),
        "by_step": by_step if tests else None,
        # The windows in a model file are not consecutive, and they are never drawn.
        "backtests": [_backtest(evidence, step) for step in sorted({1, horizon}) if evidence.files],
        "examples": [_one_forecast(model, evidence, row) for row in rows if evidence.files],
    }


def _validated(model: Model) -> dict[str, dict[str, Any]]:
    """Return a forecaster's errors beside its rivals'. On training windows the comparison would flatter the model, so
    it is the one that training recorded.
    """
    assert isinstance(model.head, Forecast)
    validation, sigma = model.training["validation"], model.head.sigma
    keys = {"this model": "score", "a linear model": "linear", "the last value": "baseline"}
    found = {name: validation[key] for name, key in keys.items() if validation.get(key) is not None}
    return {name: {"rmse": error * sigma, "rmse_sigma": error, "mae": None} for name, error in found.items()}


def _backtest(evidence: Evidence, step: int) -> Chart:
    actual, forecast = (values[-BACKTEST_POINTS:, step - 1] for values in (evidence.y, evidence.outputs))
    times, at = evidence.where["time"][-BACKTEST_POINTS:], np.arange(len(actual))
    places = np.array([0.15, 0.5, 0.85] if len(str(times[-1])) <= len("2024-12-31") else [0.18, 0.78])
    ticks = [(i, str(times[i])) for i in np.unique((places * len(at)).astype(int))]
    title = f"{evidence.timing.of_steps(step)} ahead: the latest {len(at)} forecasts"
    chart = Chart(title, Axis("when the forecast was made", -1, len(at), ticks), Axis.over("", actual, forecast))
    return chart.line(at, actual, "ink thin", "actual").line(at, forecast, "main", "forecast")


def _one_forecast(model: Model, evidence: Evidence, row: int) -> Chart:
    past, forecast = evidence.x[row, :: len(model.inputs.columns)], evidence.outputs[row]
    actual, at = np.r_[past, evidence.y[row]], np.arange(1 - len(past), len(forecast) + 1)
    low = high = forecast
    if evidence.interval:
        low, high = intervals_of(model).around(forecast, evidence.interval["asked"])
    title = f"From {evidence.where['time'][row]}"
    chart = Chart(title, Axis.over("steps", at, whole=True), Axis.over("", actual, low, high))
    if evidence.interval:
        chart.between(at[len(past) - 1 :], np.r_[past[-1], low], np.r_[past[-1], high], "band")
    chart.upright(0, "guide").line(at, actual, "ink thin")
    return chart.line(at[len(past) - 1 :], np.r_[past[-1], forecast], "main")
