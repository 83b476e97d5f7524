"""How a model does on rows with known answers, summed block by block."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from edgeelm import progress
from edgeelm.arrays import Moments
from edgeelm.data import Rows
from edgeelm.data.layout.encoding import Vocabulary
from edgeelm.data.layout.health import HEALTHY
from edgeelm.errors import EdgeElmError, warn
from edgeelm.model import Detect, Floats, Model, Regress
from edgeelm.model.model import intervals_of
from edgeelm.scoring.device import DeviceModel, contributor_names, deviations
from edgeelm.scoring.forecasts import backtest_figures
from edgeelm.wording import names_of

FINE_BITS = 13  # of a float32 score that are dropped, which leaves 1,024 bins an octave
N_DRIVERS = 3
LEAST_SHIFT = 1.0  # healthy deviations. A feature can also be blamed for staying put while the others moved


def plain_figures(
    running: DeviceModel, blocks: Iterable[Rows], normal: Sequence[str], interval: float | None
) -> dict[str, Any]:
    """Return the figures of each row or window by itself, without the monitor."""
    task, coverage = running.model.task, None if interval is None else Coverage(running, interval)
    blocks = (rows for rows in blocks if len(rows.x))
    blocks = coverage.passing(blocks) if coverage else blocks
    if task == "anomaly":
        figures = _detection(running, blocks, normal)
    elif task == "forecast":
        figures = backtest_figures(running, ((rows.x, rows.y) for rows in blocks if rows.y is not None))
    else:
        figures = _classification(running, blocks) if task == "classify" else _regression(running, blocks)
    if coverage:
        figures["interval"] = coverage.figures()
    doubtful = {"saturated_rows": running.n_saturated, "out_of_range_rows": running.n_outside}
    return {"task": task, **figures, "precision": running.precision, **doubtful}


def healthy_test(model: Model, normal: Sequence[str] = ()) -> Callable[[str], bool]:
    """Return a test of whether a label is healthy.

    `normal` names the healthy labels. By default they are those of training and those that read like "normal".
    """
    trained = model.training.get("normal_labels")
    known = Vocabulary(normal or (map(str, trained) if isinstance(trained, list) else ()))
    return lambda label: known.spelling(label) in known.known or (not normal and bool(HEALTHY.fullmatch(label)))


class DetectionCounts:
    def __init__(self, n_features: int) -> None:
        self.rows, self.flagged, self.total, self.blame = 0, 0, 0.0, np.zeros(n_features)
        self.shift = np.zeros(n_features)

    def add(self, shares: Floats, shifts: Floats, flagged: np.ndarray) -> None:
        scores = shares.sum(axis=1)
        self.rows, self.flagged = self.rows + len(scores), self.flagged + int(flagged.sum())
        self.total += float(scores.sum())
        self.blame += (shares[flagged] / scores[flagged, None]).sum(axis=0)
        self.shift += shifts[flagged].sum(axis=0)

    def figures(self, names: Sequence[str]) -> dict[str, Any]:
        leading = np.argsort(-self.blame, kind="stable")[: N_DRIVERS * bool(self.flagged)]
        return {
            "rows": self.rows,
            "flagged": self.flagged,
            "flagged_rate": self.flagged / self.rows,
            "mean_score": self.total / self.rows,
            "top_features": {names[i]: float(self.blame[i] / self.flagged) for i in leading},
            "higher_features": [names[i] for i in leading if self.shift[i] / self.flagged > LEAST_SHIFT],
            "lower_features": [names[i] for i in leading if self.shift[i] / self.flagged < -LEAST_SHIFT],
        }


def _detection(running: DeviceModel, blocks: Iterable[Rows], normal: Sequence[str]) -> dict[str, Any]:
    """Return what a detector flags under each label and, if one label means healthy, how rightly."""
    model = running.model
    head, names = model.head, contributor_names(model)
    assert isinstance(head, Detect)
    is_healthy = healthy_test(model, normal)
    whole = DetectionCounts(len(names))
    tallies: dict[str, DetectionCounts] = {}
    histograms = np.zeros((2, 1 << (31 - FINE_BITS)))  # of faulty rows and of healthy ones
    for rows in blocks:
        shares = running.contributions(rows.x)
        scores = shares.sum(axis=1)
        flagged, shifts = scores > head.threshold, np.zeros_like(shares)
        if flagged.any():  # working out the features again is slow, so the other rows are skipped
            shifts[flagged] = deviations(model, rows.x[flagged])
        whole.add(shares, shifts, flagged)
        bins = np.minimum(scores, 1e38).astype(np.float32).view(np.int32) >> FINE_BITS
        for code in () if rows.y is None else np.unique(rows.y[~np.isnan(rows.y)]):
            label, chosen = rows.labels[int(code)], np.flatnonzero(rows.y == code)
            tallies.setdefault(label, DetectionCounts(len(names))).add(shares[chosen], shifts[chosen], flagged[chosen])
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


def _flagged_rate(tallies: Sequence[DetectionCounts]) -> float | None:
    return sum(tally.flagged for tally in tallies) / sum(tally.rows for tally in tallies) if tallies else None


def _auc(faulty: Floats, healthy: Floats) -> float:
    """Return the chance that a faulty row scores above a healthy one. Two in one bin count as a tie."""
    return float(faulty @ (np.cumsum(healthy) - healthy / 2) / (faulty.sum() * healthy.sum()))


class Coverage:
    """A count of how often the intervals hold the truth, in the blocks that pass through it."""

    def __init__(self, running: DeviceModel, asked: float) -> None:
        self.running, self.asked = running, asked
        self.intervals = intervals_of(running.model)
        self.half_width = self.intervals.half_widths(asked)
        self.inside, self.count = np.zeros(len(self.half_width)), 0

    def passing(self, blocks: Iterable[Rows]) -> Iterator[Rows]:
        for rows in blocks:
            assert rows.y is not None
            low, high = self.intervals.around(self.running.outputs(rows.x), self.asked)
            self.inside += ((low <= rows.y) & (rows.y <= high)).sum(axis=0)
            self.count += len(rows.x)
            yield rows

    def figures(self) -> dict[str, Any]:
        shares = self.inside / self.count
        return {
            "asked": self.asked,
            "coverage": float(shares.mean()),
            "coverage_by_output": shares.tolist(),
            "half_width": self.half_width.tolist(),
        }


def _classification(running: DeviceModel, blocks: Iterable[Rows]) -> dict[str, Any]:
    confusion, labels = np.zeros((0, 0), dtype=np.int64), []
    for rows in blocks:
        assert rows.y is not None
        labels = list(rows.labels)
        confusion = np.pad(confusion, (0, len(labels) - len(confusion)))
        np.add.at(confusion, (rows.y[:, 0].astype(int), running.counted_outputs(rows.x).argmax(axis=1)), 1)
    if unknown := labels[running.model.n_outputs :]:
        warn(
            f"Rows whose label training never saw count as wrong: {', '.join(unknown[:5])}. "
            "Check the spelling, or train on those classes too."
        )
    actual = confusion.sum(axis=1)
    recall = np.divide(confusion.diagonal(), actual, out=np.full(len(labels), np.nan), where=actual > 0)
    return {
        "rows": int(actual.sum()),
        "accuracy": float(confusion.trace() / actual.sum()),
        "balanced_accuracy": float(np.nanmean(recall)),
        "baseline_accuracy": float(actual.max() / actual.sum()),
        "labels": labels,
        "recall": dict(zip(labels, recall.tolist(), strict=True)),
        "confusion": confusion.tolist(),
    }


def _regression(running: DeviceModel, blocks: Iterable[Rows]) -> dict[str, Any]:
    model = running.model
    assert isinstance(model.head, Regress)
    squares, distances, actual = np.zeros(model.n_outputs), np.zeros(model.n_outputs), None
    for rows in blocks:
        assert rows.y is not None
        errors = running.counted_outputs(rows.x) - rows.y
        squares += (errors**2).sum(axis=0)
        distances += np.abs(errors).sum(axis=0)
        actual = Moments.of(rows.y, None) if actual is None else actual + Moments.of(rows.y, None)
    assert actual is not None
    rmse = np.sqrt(squares / actual.total)
    figures = {
        "rmse": rmse,
        "rmse_sigma": rmse / model.head.sigma,
        "mae": distances / actual.total,
        "r2": 1 - np.divide(squares, actual.squares, out=np.full(len(rmse), np.nan), where=actual.varies),
    }
    return {
        "rows": int(actual.total),
        **{name: float(values.mean()) for name, values in figures.items()},
        "targets": {
            target: {name: float(values[i]) for name, values in figures.items()}
            for i, target in enumerate(model.head.targets)
        },
    }
