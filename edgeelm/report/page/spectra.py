"""The mean spectrum of each class of windows."""

from typing import Any

import numpy as np

from edgeelm.ir import Detect, Floats, Model, Regress
from edgeelm.report.page.charts import Axis, Chart, number
from edgeelm.report.page.evidence import Evidence

MAX_CLASSES = 30
MAX_CHANNELS = 3
CHANNEL_STYLES = ("main", "second", "third")
SEGMENT = 512
RANGE_DB = 90


def spectra(model: Model, evidence: Evidence) -> dict[str, Any] | None:
    inputs = model.inputs
    if inputs.source != "recording" or inputs.window < 4:
        return None
    from scipy.signal import welch

    channels = [column.name for column in inputs.columns[:MAX_CHANNELS]]

    def decibels(x: Floats) -> Floats:
        windows = x.reshape(len(x), inputs.window, -1)[:, :, :MAX_CHANNELS]
        power = welch(windows, inputs.sample_rate or 1.0, nperseg=min(SEGMENT, inputs.window), axis=1)[1].mean(axis=0)
        return 10 * np.log10(power[1:].T + 1e-300)

    groups = {name: x for name, x in _groups(model, evidence).items() if len(x)}
    curves = {name: decibels(x) for name, x in list(groups.items())[:MAX_CLASSES]}
    # Only a detector has a reference to draw behind each: a mean of all classes would show faults on the healthy one.
    backdrop = list(decibels(model.examples.x)) if isinstance(model.head, Detect) else []
    frequency = np.fft.rfftfreq(min(SEGMENT, inputs.window), 1 / (inputs.sample_rate or 1.0))[1:]
    levels = np.vstack([*backdrop, *curves.values()])
    x = Axis.over("Hz" if inputs.sample_rate else "cycles a sample", 0, frequency, margin=0)
    y = Axis.over("", np.maximum(levels, levels.max() - RANGE_DB))
    charts = []
    for name, curve in curves.items():
        chart = Chart(name, x, y)
        for values in backdrop:
            chart.line(frequency, values, "faint thin")
        for values, style in zip(curve, CHANNEL_STYLES, strict=False):
            chart.line(frequency, values, f"{style} thin")
        charts.append(chart)
    key = [*zip(CHANNEL_STYLES, channels, strict=False), *[("faint", "healthy training windows")] * bool(backdrop)]
    return {
        "charts": charts,
        "key": [(f"line {style}", label) for style, label in key],
        "n_groups": len(groups),
        "n_channels": len(channels),
    }


def _groups(model: Model, evidence: Evidence) -> dict[str, Floats]:
    x, y = evidence.x, evidence.y[:, 0]
    if isinstance(model.head, Regress):
        thirds = [rows for rows in np.array_split(y.argsort(), 3) if len(rows)]
        return {f"{model.head.targets[0]} {number(y[rows[0]])} to {number(y[rows[-1]])}": x[rows] for rows in thirds}
    if isinstance(model.head, Detect) and np.isnan(y).any():
        flagged = evidence.outputs[:, 0] > model.head.threshold
        return {"below the threshold": x[~flagged], "flagged": x[flagged]}
    return {label: x[y == i] for i, label in enumerate(evidence.labels)}
