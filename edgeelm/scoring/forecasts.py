"""A forecaster's errors on windows with known futures, beside those of the naive and the linear forecast."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from edgeelm.errors import warn
from edgeelm.model import Floats, Forecast, Model
from edgeelm.scoring.device import DeviceModel
from edgeelm.scoring.seen import identities, training_identities

SEEN_SHARE = 0.05  # of the training windows that the model knows; fewer may recur by chance


def backtest_figures(running: DeviceModel, blocks: Iterable[tuple[Floats, Floats]]) -> dict[str, Any]:
    """Return a forecaster's errors beside its rivals'. `blocks` yields windows and the values that followed them.

    `seasonal` is None unless repeating a cycle beat the last value in training, and `linear` if the model keeps none.
    """
    model, head = running.model, running.model.head
    assert isinstance(head, Forecast)
    period = seasonal_period(model)
    forecasts: dict[str, Callable[[Floats], Floats]] = {
        "model": running.counted_outputs,
        "naive": partial(_repeated, model, 1),
    }
    if period > 1:
        forecasts["seasonal"] = partial(_repeated, model, period)
    if head.linear.shape == (1 + model.n_inputs, head.horizon):
        forecasts["linear"] = lambda x: x @ head.linear[1:] + head.linear[0]
    squares, distances, count = np.zeros((len(forecasts), head.horizon)), np.zeros(len(forecasts)), 0
    trained_on = training_identities(model)
    met = np.zeros(len(trained_on), dtype=bool)
    for x, future in blocks:
        errors = np.stack([forecast(x) - future for forecast in forecasts.values()])
        squares += (errors**2).sum(axis=1)
        distances += np.abs(errors).sum(axis=(1, 2))
        count += len(x)
        met |= np.isin(trained_on, identities(x))
    if met.sum() > max(1, SEEN_SHARE * len(met)):
        warn("The model was trained on some of these windows, so its errors are too small. Backtest on later data.")

    def figures(i: int) -> dict[str, Any]:
        rmse = float(np.sqrt(squares[i].mean() / count))
        return {
            "rmse": rmse,
            "rmse_sigma": rmse / head.sigma,
            "mae": float(distances[i] / count / head.horizon),
            "rmse_by_step": np.sqrt(squares[i] / count).tolist(),
        }

    found = {name: figures(i) for i, name in enumerate(forecasts)}
    return {
        "rows": count,
        "target": model.inputs.columns[0].name,
        "horizon": head.horizon,
        **found["model"],
        "naive": found["naive"],
        "seasonal": {**found["seasonal"], "period": period} if period > 1 else None,
        "linear": found.get("linear"),
    }


def seasonal_period(model: Model) -> int:
    """Return the length of the cycle whose repetition forecast the training windows best. 1 is the last value."""
    if model.examples.summary:
        return min(model.examples.summary.period, model.inputs.window)
    return min(range(1, model.inputs.window + 1), key=lambda period: _training_error(model, period))


def _repeated(model: Model, period: int, x: Floats) -> Floats:
    """Return the last `period` values of the target, over and over."""
    return x[:, (np.arange(model.n_outputs) % period - period) * len(model.inputs.columns)]


def _training_error(model: Model, period: int) -> float:
    """Return the penalised error of repeating the last period.

    A longer period must earn its length, or any multiple of the true one could win by luck.
    """
    return float(np.mean((_repeated(model, period, model.examples.x) - model.examples.y) ** 2) * period**0.1)
