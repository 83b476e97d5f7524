"""The text that `evaluate` and `train --test` print."""

import math
from collections.abc import Mapping
from typing import Any

from edgeelm.cli.terminal import aligned

Figures = Mapping[str, Any]


def scorecard(figures: Figures) -> list[str]:
    return SCORECARDS[figures["task"]](figures)


def _classification(figures: Figures) -> list[str]:
    labels = figures["labels"]
    short = all(len(label) <= 6 for label in labels)
    headings = labels if short else [f"({i})" for i in range(len(labels))]
    rows = [
        [
            label if short else f"({i}) {label}",
            f"{sum(counts):,}",
            "–" if math.isnan(recall := figures["recall"][label]) else f"{recall:.1%}",
            *(count or "." for count in counts),
        ]
        for i, (label, counts) in enumerate(zip(labels, figures["confusion"], strict=True))
    ]
    return [
        f"Accuracy {figures['accuracy']:.2%} on {figures['rows']:,} rows "
        f"(baseline, always the commonest class: {figures['baseline_accuracy']:.2%})",
        "",
        *aligned([["actual ↓  predicted →", "rows", "recall", *headings], *rows]),
    ]


def _regression(figures: Figures) -> list[str]:
    rows = [
        [name, f"{scores['rmse']:.5g}", f"{scores['rmse_sigma']:.3f}", f"{scores['mae']:.5g}", f"{scores['r2']:.4f}"]
        for name, scores in figures["targets"].items()
    ]
    return aligned([[f"{figures['rows']:,} rows", "RMSE", "RMSE/σ", "MAE", "R²"], *rows])


SCORECARDS = {"classify": _classification, "regress": _regression}
