"""What the device must supply, and what it computes from it."""

from typing import Any

import numpy as np

from edgeelm.ir import Model, WindowFeatures
from edgeelm.ir.inputs import count_scale
from edgeelm.ir.ranges import training_range
from edgeelm.report.page.charts import number

MEANINGS = {
    "stats": "level, loudness and spikiness",
    "ranges": "extremes and roughness",
    "slices": "the course in time",
    "bands": "the spectrum",
    "spectrogram": "the spectrum over time",
    "envelope": "how often a fault strikes",
    "conv": "responses to random kernels",
    "correlations": "how channels move together",
    "counts": "how often and how strongly a pattern occurs",
}


def input_ranges(model: Model, in_counts: bool) -> list[str]:
    """For each column, its range in training with its unit, and its gain where the device passes counts."""
    scale = count_scale(model.inputs, model.examples.x) if in_counts else None
    texts = []
    for i, (column, low, high) in enumerate(zip(model.inputs.columns, *training_range(model), strict=True)):
        digits = next((n for n in range(3, 8) if abs(high - low) > abs(high) * 10.0 ** (2 - n)), 4)
        text = f"{number(low, digits)} to {number(high, digits)} {column.unit}".strip()
        if scale and (scale.per_unit[i], scale.zero[i]) != (1, 0):
            value = f"(value − {number(scale.zero[i], 7)})" if scale.zero[i] else "value"
            text += f"; counts = {value} × {number(scale.per_unit[i], 7)}"
        texts.append("a code" if column.categories else text)
    return texts


def feature_costs(model: Model, families: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each of `describe`'s families with its meaning, and its estimated share of the features' arithmetic."""
    if not isinstance(stage := model.stages[0], WindowFeatures):
        return []
    work = [stage.keeping(np.flatnonzero(stage.family_of == i)).work for i in range(len(stage.families))]
    return [
        {**family, "meaning": MEANINGS.get(family["name"], ""), "share": own / sum(work)}
        for family, own in zip(families, work, strict=True)
    ]
