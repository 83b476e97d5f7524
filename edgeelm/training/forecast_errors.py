"""A forecaster's errors on windows with known futures, beside those of the naive and the linear forecast."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from edgeelm.errors import warn
from edgeelm.ir import Floats, Forecast, Model
from edgeelm.training.sampling import row_hashes
from edgeelm.training.scaling import float32

SEEN_SHARE = 0.05  # of the training windows that the model keeps; fewer may recur by chance


def backtest_figures(model: Model, blocks: Iterable[tuple[Floats, Floats]]) -> dict[str, Any]:
    """`blocks` yields windows and the values that followed them. `linear` is None if the model keeps no such forecast."""
    head = model.head
    assert isinstance(head, Forecast)
    has_linear = head.linear.shape == (1 + model.n_inputs, head.horizon)
    squares, distances, count = np.zeros((2 + has_linear, head.horizon)), np.zeros(2 + has_linear), 0
    trained_on = row_hashes(model.examples.x)
    met = np.zeros(len(trained_on), dtype=bool)
    for x, future in blocks:
        forecasts = [model.outputs(x), x[:, -len(model.inputs.columns), None]]
        forecasts += [x @ head.linear[1:] + head.linear[0]] if has_linear else []
        errors = np.stack([forecast - future for forecast in forecasts])
        squares += (errors**2).sum(axis=1)
        distances += np.abs(errors).sum(axis=(1, 2))
        count += len(x)
        met |= np.isin(trained_on, row_hashes(float32(x)))
    if met.mean() > SEEN_SHARE and met.sum() > 1:
        warn("The model was trained on some of these windows, so its errors are too small. Backtest on later data.")

    def figures(i: int) -> dict[str, Any]:
        rmse = float(np.sqrt(squares[i].mean() / count))
        return {
            "rmse": rmse,
            "rmse_sigma": rmse / head.sigma,
            "mae": float(distances[i] / count / head.horizon),
            "rmse_by_step": np.sqrt(squares[i] / count).tolist(),
        }

    return {
        "rows": count,
        "target": model.inputs.columns[0].name,
        "horizon": head.horizon,
        **figures(0),
        "naive": figures(1),
        "linear": figures(2) if has_linear else None,
    }
