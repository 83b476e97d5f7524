"""A model's answers for the rows of files, as columns ready for CSV."""

from collections.abc import Iterator

import numpy as np

from edgeelm.data import read_blocks, read_series
from edgeelm.data.names import Paths
from edgeelm.errors import warn
from edgeelm.harness.precision import chosen_precision
from edgeelm.model import Forecast, Model
from edgeelm.quantize import count_scale_of, in_precision
from edgeelm.runtime.steady import is_monitored
from edgeelm.scoring.answers import Columns, Wanted, answer_columns, blank_columns, interval_ends
from edgeelm.scoring.device import DeviceModel
from edgeelm.scoring.events import Monitors
from edgeelm.training.prepare.recordings import count_faint
from edgeelm.wording import counted


def predictions(
    model: Model,
    paths: Paths,
    *,
    proba: bool = False,
    explain: bool = False,
    hop: int | None = None,
    precision: str | None = None,
    steady: bool = False,
    interval: float | None = None,
    extrapolate: bool = False,
) -> Iterator[Columns]:
    """Yield one block of columns at a time, in input order. The first column is `prediction`.

    A forecaster continues its series; with `hop`, it forecasts from one window after another instead.
    `precision` is by default the one that the model was sized for. `steady` adds the monitor's columns, which a
    detector gets in any case; files that form a history are then answered in order of time. `interval` adds the `low`
    and `high` between which that share of true values should lie. Data that lies mostly outside that of training is
    refused, unless `extrapolate` is set or `steady` is there to mark it. A blank detector gives only the `cause`.
    """
    wanted = Wanted(proba, explain, interval)
    wanted.check(model)
    precision = chosen_precision(model, precision)
    if model.is_blank and model.inputs.orders:
        yield from _alike(_causes_alone(model, paths, hop, precision))
        return
    running = DeviceModel(model, precision)
    monitor = Monitors(running) if steady or (model.task == "anomaly" and is_monitored(model)) else None
    yield from _alike(_blocks(running, paths, hop, monitor, wanted))
    running.warn_of_doubtful_rows(extrapolate or steady)


def _alike(blocks: Iterator[Columns]) -> Iterator[Columns]:
    """Give every block the columns of the first. Files differ in whether they tell the time."""
    names: list[str] = []
    for columns in blocks:
        names = names or list(columns)
        yield {name: columns.get(name, [""] * len(columns["prediction"])) for name in names}


def _causes_alone(model: Model, paths: Paths, hop: int | None, precision: str) -> Iterator[Columns]:
    """Yield the answers of a detector that is not ready to alarm."""
    form, n_windows, n_faint = in_precision(model, precision), 0, 0
    for rows in read_blocks(paths, model, targets=False, hop=hop, across_labels=True):
        n_windows += len(rows.x)
        n_faint += count_faint(count_scale_of(model), rows.x) if precision == "int" else 0
        yield blank_columns(form, rows.x, rows.where)
    if n_faint:
        warn(
            f"{n_faint:,} of {counted(n_windows, 'window')} vary by less than one count, so a cause may be lost in the "
            "rounding. Make the model again with your sensor's --counts-per-unit, or use --precision float32."
        )


def _blocks(
    running: DeviceModel, paths: Paths, hop: int | None, monitor: Monitors | None, wanted: Wanted
) -> Iterator[Columns]:
    model = running.model
    if isinstance(model.head, Forecast) and hop is None:
        series, horizon = read_series(paths, model), model.head.horizon
        forecast = running.counted_outputs(series.last_window(model.inputs.window))[0]
        ends = interval_ends(model, forecast, wanted.interval)
        yield {"prediction": forecast, **ends, "time": series.following(horizon), "step": np.arange(1, horizon + 1)}
        return
    for rows in read_blocks(paths, model, targets=False, hop=hop, across_labels=monitor is not None):
        columns = answer_columns(running, rows.x, monitor.assess(rows) if monitor else None, rows.where, wanted)
        if rows.empty_rows:
            columns = {
                name: np.insert(np.array(cells, dtype=object), rows.empty_rows, "") for name, cells in columns.items()
            }
        yield columns
