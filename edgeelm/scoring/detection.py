"""How a detector does on files: what it flags under each label and, if one label means healthy, how rightly."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from edgeelm import progress
from edgeelm.data import Rows
from edgeelm.errors import EdgeElmError
from edgeelm.ir import Detect, Floats
from edgeelm.ir.contributions import contributor_names
from edgeelm.scoring.healthy import healthy_test
from edgeelm.scoring.running import Running
from edgeelm.wording import names_of

FINE_BITS = 13  # of a float32 score that are dropped, which leaves 1,024 bins an octave
N_DRIVERS = 3


class Tally:
    def __init__(self, n_features: int) -> None:
        self.rows, self.flagged, self.total, self.blame = 0, 0, 0.0, np.zeros(n_features)

    def add(self, shares: Floats, scores: Floats, flagged: np.ndarray) -> None:
        self.rows, self.flagged = self.rows + len(scores), self.flagged + int(flagged.sum())
        self.total += float(scores.sum())
        self.blame += (shares[flagged] / scores[flagged, None]).sum(axis=0)

    def figures(self, names: Sequence[str]) -> dict[str, Any]:
        leading = np.argsort(-self.blame, kind="stable")[: N_DRIVERS * bool(self.flagged)]
        return {
            "rows": self.rows,
            "flagged": self.flagged,
            "flagged_rate": self.flagged / self.rows,
            "mean_score": self.total / self.rows,
            "top_features": {names[i]: float(self.blame[i] / self.flagged) for i in leading},
        }


def detection(running: Running, blocks: Iterable[Rows], normal: Sequence[str] = ()) -> dict[str, Any]:
    model = running.model
    head, names = model.head, contributor_names(model)
    assert isinstance(head, Detect)
    is_healthy = healthy_test(model, normal)
    whole = Tally(len(names))
    tallies: dict[str, Tally] = {}
    histograms = np.zeros((2, 1 << (31 - FINE_BITS)))  # of faulty rows and of healthy ones
    for rows in blocks:
        shares = running.contributions(rows.x)
        scores = shares.sum(axis=1)
        whole.add(shares, scores, flagged := scores > head.threshold)
        bins = np.minimum(scores, 1e38).astype(np.float32).view(np.int32) >> FINE_BITS
        for code in () if rows.y is None else np.unique(rows.y[~np.isnan(rows.y)]):
            label, chosen = rows.labels[int(code)], np.flatnonzero(rows.y == code)
            tallies.setdefault(label, Tally(len(names))).add(shares[chosen], scores[chosen], flagged[chosen])
            np.add.at(histograms[int(is_healthy(label))], bins[chosen], 1)
    healthy = [label for label in tallies if is_healthy(label)]
    if normal and not healthy:
        found = f"Its labels are {names_of(tallies)}." if tallies else "It has no labels."
        raise EdgeElmError(f"--normal {names_of(normal)}: the data has no such label. {found}")
    if len(tallies) > 1 and not healthy:
        progress.note("No label is known to mean healthy. For false alarms and AUC, name it with --normal.")
    faulty = [label for label in tallies if label not in healthy] if healthy else []
    return {
        **whole.figures(names),
        "threshold": head.threshold,
        "normal": healthy,
        "false_alarm_rate": _flagged_rate([tallies[label] for label in healthy]),
        "detection_rate": _flagged_rate([tallies[label] for label in faulty]),
        "auc": _auc(*histograms) if faulty else None,
        "labels": {label: tally.figures(names) for label, tally in tallies.items()},
    }


def _flagged_rate(tallies: Sequence[Tally]) -> float | None:
    return sum(tally.flagged for tally in tallies) / sum(tally.rows for tally in tallies) if tallies else None


def _auc(faulty: Floats, healthy: Floats) -> float:
    """The chance that a faulty row scores above a healthy one. Two in one bin count as a tie."""
    return float(faulty @ (np.cumsum(healthy) - healthy / 2) / (faulty.sum() * healthy.sum()))
