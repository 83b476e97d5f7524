"""The forecaster, with scikit-learn's conventions for its parameters."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.utils import check_array, check_consistent_length

from edgeelm.arrays import BLOCK_VALUES, even_spans
from edgeelm.dataset import Dataset
from edgeelm.errors import EdgeElmError, UsageError
from edgeelm.estimators.base import ModelEstimator
from edgeelm.model import Column, Floats, Inputs, Ints
from edgeelm.scoring.device import DeviceModel
from edgeelm.scoring.forecasts import backtest_figures
from edgeelm.training.fit import fit_model
from edgeelm.training.options import Auto, SignalOptions, is_count


@dataclass(eq=False, repr=False)
class ELMForecaster(ModelEstimator):
    """An ELM that forecasts the next values of an evenly spaced series from its latest ones.

    Every method takes the series, oldest first, as X alone: a vector, or [times, columns] whose first column is
    forecast and whose others are extra inputs. With `y` too, `y` is forecast and X holds the extra inputs. NaN is a
    gap, which no window spans.

    Parameters
    ----------
    lags, horizon : int
        How many past samples it reads, and how many future ones it forecasts.
    recursive : bool
        Whether to forecast one step of every column and feed it back, instead of all steps at once.
    n_hidden, activation, C, weight_scale, effort, random_state
        As in `ELMRegressor`. `n_hidden` counts the linear neurons too.

    Attributes
    ----------
    model_ : Model
        It takes windows: `model_.predict(rows)` forecasts from many at once.
    n_hidden_, C_, validation_
        As in `ELMRegressor`.

    Examples
    --------
    >>> import numpy as np
    >>> ELMForecaster(lags=8, horizon=3, effort="fast").fit(np.sin(np.arange(200) / 3)).predict().shape
    (3,)
    """

    lags: int = 24
    horizon: int = 1
    _: KW_ONLY
    recursive: bool = False
    n_hidden: int | Auto = "auto"
    activation: str | Sequence[str] = "auto"
    C: float | Auto = "auto"
    weight_scale: float | Auto = "auto"
    effort: str = "balanced"
    random_state: Any = 0

    def fit(self, X: Any, y: Any = None) -> Self:
        if not (is_count(self.lags) and is_count(self.horizon)):
            raise UsageError(f"lags and horizon must be whole numbers from 1, not {self.lags!r} and {self.horizon!r}.")
        settings = self._settings()
        names, values = _series(X, y)
        inputs = Inputs(tuple(map(Column, names or _numbered(values.shape[1]))), "series", int(self.lags))
        x, future, starts = _windows(values, inputs.window, int(self.horizon))
        dataset = Dataset(inputs, x, future, (inputs.columns[0].name,), starts=starts)
        self._keep(fit_model(dataset, settings, "forecast", SignalOptions(recursive=bool(self.recursive))))
        self._latest = values[-inputs.window :].copy()
        return self

    def predict(self, X: Any = None, y: Any = None) -> Floats:
        """Return the `horizon` values that follow the given series, or else the one that was fitted."""
        model = self._fitted_model()
        latest = (self._latest if X is None else self._known_series(X, y))[-model.inputs.window :]
        if len(latest) < model.inputs.window or np.isnan(latest).any():
            raise EdgeElmError(f"The series must end in {model.inputs.window} samples with no gap. Give more history.")
        return model.outputs(latest.reshape(1, -1))[0]

    def backtest(self, X: Any, y: Any = None) -> dict[str, Any]:
        """Return the errors over a whole series beside the naive and linear ones, as `edgeelm evaluate` does."""
        model = self._fitted_model()
        x, future, _ = _windows(self._known_series(X, y), model.inputs.window, model.n_outputs)
        spans = even_spans(len(x), BLOCK_VALUES // (model.n_inputs + model.n_outputs) + 1)
        return backtest_figures(DeviceModel(model), ((x[rows], future[rows]) for rows in spans))

    def score(self, X: Any, y: Any = None) -> float:
        """Return minus the RMSE of the backtest, so that higher is better."""
        return -self.backtest(X, y)["rmse"]

    def _known_series(self, X: Any, y: Any) -> Floats:
        names, values = _series(X, y)
        wanted = [column.name for column in self._model.inputs.columns]
        if names and set(wanted) <= set(names):
            return values[:, [names.index(name) for name in wanted]]
        if values.shape[1] != len(wanted) or (names and len(wanted) > 1 and wanted != _numbered(len(wanted))):
            raise EdgeElmError(f"The series must have the columns of fit: {', '.join(wanted)}.")
        return values


def _numbered(count: int) -> list[str]:
    return ["y", *(f"x{i}" for i in range(1, count))]


def _series(X: Any, y: Any) -> tuple[list[str] | None, Floats]:
    """Return the columns' names, if they all have one, and [times, columns]."""
    parts = [X] if y is None else [y, X]
    check_consistent_length(*parts)
    arrays = [check_array(part, ensure_2d=False, dtype=np.float64, ensure_all_finite="allow-nan") for part in parts]
    values = np.ascontiguousarray(np.column_stack(arrays))
    names = [name for part in parts for name in getattr(part, "columns", [getattr(part, "name", None)])]
    named = len(set(names)) == values.shape[1] and all(isinstance(name, str) for name in names)
    return names if named else None, values


def _windows(values: Floats, lags: int, horizon: int) -> tuple[Floats, Floats, Ints]:
    """Return the lags, the futures and the first row of each. Without gaps they are views, whatever their number."""
    length, width = lags + horizon, values.shape[1]
    gaps_before = np.r_[0, np.isnan(values).any(axis=1).cumsum()]
    if not len(starts := np.flatnonzero(gaps_before[length:] == gaps_before[:-length])):
        raise EdgeElmError(
            f"{lags} lags and a horizon of {horizon} need {length} samples in a row, and the {len(values)} given have "
            "no such stretch. Give more data, or lower lags and horizon."
        )
    both = sliding_window_view(values.ravel(), length * width)[::width]
    both = both[starts] if gaps_before[-1] else both
    return both[:, : lags * width], both[:, lags * width :: width], starts
