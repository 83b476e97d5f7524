"""A regressor's answers and a forecaster's backtest."""

from typing import Any

import numpy as np

from edgeelm.ir import Floats, Forecast, Model
from edgeelm.ir.model import intervals_of
from edgeelm.report.page.charts import Axis, Chart
from edgeelm.report.page.evidence import Evidence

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
    """On training windows the comparison would flatter the model, so it is the one that training recorded."""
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
