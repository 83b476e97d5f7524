"""The charts of the answers of a classifier, a regressor and a forecaster."""

from typing import Any

import numpy as np

from edgeelm.model import Classify, Forecast, Model
from edgeelm.model.model import intervals_of
from edgeelm.report.description import target_units
from edgeelm.report.page.charts import Axis, Chart
from edgeelm.report.page.evidence import Evidence

MAX_MATRIX = 30  # classes; a wider matrix does not fit a sheet of paper
MAX_LISTED = 100
PHONE_LETTERS = 42  # digits and gaps of a matrix that fit across a phone
TABLET_LETTERS = 44  # and that fit across a tablet, beside the labels and the totals
N_MISTAKES = 5
BIN_EDGES = (0.0125, 0.025, 0.05, 0.1, 0.2, 0.3, 0.4, 0.6, 0.8)  # quantiles; the doubtful rows are the news
MIN_BIN_ROWS = 20
SURE = (0.5, 0.7, 0.9, 0.99)
MAX_TARGETS = 6
MAX_DOTTED = 40
BACKTEST_POINTS = 240
N_EXAMPLES = 4
BAND_POINTS = 40


def class_answers(model: Model, evidence: Evidence) -> dict[str, Any]:
    """Return what a classifier confuses, and whether its probabilities can be believed."""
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
    numbered = max(len(label.encode()) for label in labels) * len(labels) > 64
    return {
        "classes": classes if len(classes) <= MAX_LISTED else weakest[:MAX_LISTED],
        "has_matrix": len(labels) <= MAX_MATRIX,
        "numbered": numbered,
        "fits_tablet": sum(max(6, 0 if numbered else len(label.encode()) + 1) for label in labels) <= TABLET_LETTERS,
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


def _with_unit(name: str, unit: str) -> str:
    return name if unit in name else f"{name} ({unit})"


def value_answers(model: Model, evidence: Evidence) -> dict[str, Any]:
    names = list(evidence.figures["targets"])[:MAX_TARGETS]
    return {"targets": [_target(model, evidence, k, name) for k, name in enumerate(names)]}


def _target(model: Model, evidence: Evidence, k: int, name: str) -> dict[str, Any]:
    """Return the charts and the errors of a regressor's output k."""
    actual, predicted, unit = evidence.y[:, k], evidence.outputs[:, k], target_units(model)[k]
    errors, quantity = predicted - actual, _with_unit(name, unit)
    band = []  # rising predictions, and the least and the greatest error that the interval allows at each
    if evidence.interval:
        outputs = np.linspace(evidence.outputs.min(axis=0), evidence.outputs.max(axis=0), BAND_POINTS)
        low, high = intervals_of(model).around(outputs, evidence.interval["asked"])
        band = [outputs[:, k], (outputs - high)[:, k], (outputs - low)[:, k]]
    both, guessed = (Axis.over(f"{kind} {quantity}", actual, predicted) for kind in ("actual", "predicted"))
    ends = both.low, both.high
    against = Chart("Predicted against actual", both, guessed).dots(actual, predicted, "main").line(ends, ends, "guide")
    residuals = Chart("Errors", guessed, Axis.over(f"predicted − actual {quantity}", errors, *band[1:]))
    if band:
        residuals.between(band[0], band[1], band[2], "band", "the 90% interval")
    return {
        "name": name,
        "unit": unit,
        "charts": [against, residuals.dots(predicted, errors, "main").level(0, "guide")],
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
    quantity = _with_unit(model.inputs.columns[0].name, model.inputs.columns[0].unit)
    errors = Axis.over(
        f"typical error (RMSE) in {quantity}", 0, *(found["rmse_by_step"] for found, _ in lines.values())
    )
    ahead = f"steps ahead, of {evidence.timing.of_steps(1)} each" if evidence.timing.spacing else "steps ahead"
    by_step = Chart("How the error grows with the time ahead", Axis.over(ahead, steps, whole=True), errors)
    for name, (found, style) in lines.items():
        by_step.line(steps, found["rmse_by_step"], style, name)
        if horizon <= MAX_DOTTED:
            by_step.dots(steps, found["rmse_by_step"], f"{style} large")
    rows = np.unique(np.linspace(0, len(evidence.x) - 1, N_EXAMPLES + 2)[1:-1].round().astype(int))
    return {
        "errors": {name: found for name, (found, _) in reversed(lines.items())} if tests else _validated(model),
        "by_step": by_step if tests else None,
        # The windows in a model file are not consecutive, and they are never drawn.
        "backtests": [_backtest(evidence, step, quantity) for step in sorted({1, horizon}) if evidence.files],
        "examples": [_one_forecast(model, evidence, row, quantity) for row in rows if evidence.files],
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


def _series_axis(evidence: Evidence, first: int, last: int) -> Axis:
    """Return an axis of the series' rows from `first` to `last`, whose ticks give their times."""
    times = evidence.series_times
    places = np.array([0.17, 0.5, 0.83] if len(times[last]) <= len("2024-12-31") else [0.23, 0.77])
    rows = np.unique(first + (places * (last - first)).round().astype(int))
    return Axis("time", first - 0.5, last + 0.5, [(row, times[row]) for row in rows])


def _backtest(evidence: Evidence, step: int, quantity: str) -> Chart:
    actual, forecast = (values[-BACKTEST_POINTS:, step - 1] for values in (evidence.y, evidence.outputs))
    at = evidence.series_rows[-BACKTEST_POINTS:] + step
    title = f"Forecast {evidence.timing.of_steps(step)} ahead, against what came"
    chart = Chart(title, _series_axis(evidence, at[0], at[-1]), Axis.over(quantity, actual, forecast))
    return chart.line(at, actual, "ink thin", "actual").line(at, forecast, "main", "forecast")


def _one_forecast(model: Model, evidence: Evidence, row: int, quantity: str) -> Chart:
    past, forecast = evidence.x[row, :: len(model.inputs.columns)], evidence.outputs[row]
    now = evidence.series_rows[row]
    actual, at = np.r_[past, evidence.y[row]], now + np.arange(1 - len(past), len(forecast) + 1)
    low = high = forecast
    if evidence.interval:
        low, high = intervals_of(model).around(forecast, evidence.interval["asked"])
    title = f"Forecast made at {evidence.series_times[now]}"
    chart = Chart(title, _series_axis(evidence, at[0], at[-1]), Axis.over(quantity, actual, low, high))
    if evidence.interval:
        chart.between(at[len(past) - 1 :], np.r_[past[-1], low], np.r_[past[-1], high], "band")
    chart.upright(now, "guide").line(at, actual, "ink thin")
    return chart.line(at[len(past) - 1 :], np.r_[past[-1], forecast], "main")
