"""Diagnosis, anomaly detection and forecasting on public data, each beside its target.

    python benchmarks/signals.py [diagnosis] [search] [rivals] [detection] [faults] [forecasts]

Exits with 1 if a target is missed.
"""

import sys
import tempfile
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from faults import CURVED, LINEAR, MIXED, Maker
from public_data import TABLES
from recordings import rivals, search
from sklearn.covariance import EmpiricalCovariance
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score
from targets import Result, run

from edgeelm import DataOptions, EdgeElmWarning, ELMAnomalyDetector, Model, SignalOptions, train
from edgeelm.data import read_blocks
from edgeelm.firmware import build_firmware
from edgeelm.harness import export_model
from edgeelm.model import Examples
from edgeelm.report.evaluation import evaluate

BEARING, SERIES = TABLES.parent / "bearing", TABLES.parent / "series"
FAULT_LAG = 0.1  # the share of faults by which the detector may trail the better rival


def rows_in(path: Path, model: Model) -> tuple[np.ndarray, np.ndarray]:
    blocks = list(read_blocks(path, model, targets=True))
    return np.vstack([rows.x for rows in blocks]), np.vstack([rows.y for rows in blocks])


def export_agreement(model: Model, x: np.ndarray, y: np.ndarray) -> list[float]:
    """The share of rows on which ONNX and C give Python's label. Every row takes a turn as an example."""
    with tempfile.TemporaryDirectory() as folder:
        parts = np.array_split(np.arange(len(x)), -(-len(x) // 256))
        # Export takes rows that are marked as generated just as they are.
        batches = [Examples(x[rows], y[rows], generated=np.ones(len(rows))) for rows in parts]
        exports = [export_model(replace(model, examples=examples), folder) for examples in batches]
    agreement = [[file.parity.label_agreement for file in export.files] for export in exports]
    return list(np.average(agreement, axis=0, weights=list(map(len, parts))))


def diagnosis() -> Iterator[Result]:
    for features, target in (("stats,bands", 0.995), ("conv", 0.98)):
        model = train(BEARING / "train", DataOptions(window=1024), signals=SignalOptions(features))
        x, y = rows_in(BEARING / "test", model)
        accuracy = np.mean(model.outputs(x).argmax(axis=1) == y[:, 0])
        yield Result(f"Bearings, `{features}`: accuracy", f"{accuracy:.2%}", f"≥ {target:.1%}", accuracy >= target)
        onnx, c = export_agreement(model, x, y)
        yield Result("… same label from ONNX, from C", f"{onnx:.2%}, {c:.2%}", "100%", onnx == c == 1)
        cost = build_firmware(model, "cortex-m4f", brief=True).calls["predict"]
        measured = cost.flash, cost.ram, cost.max_count
        target = ("≤ 32,768; 10,240; 150,000", all(np.less_equal(measured, (32_768, 10_240, 150_000))))
        figures = "; ".join(f"{value:,}" for value in measured)
        yield Result("… cortex-m4f flash; RAM; instructions", figures, *target * (features != "conv"))


def detection() -> Iterator[Result]:
    model = train(BEARING / "train" / "Normal", DataOptions(task="anomaly", window=1024, hop=256))
    figures = evaluate(model, BEARING / "test")
    found, false = figures["detection_rate"], figures["false_alarm_rate"]
    yield Result("Bearing detector: faulty windows flagged", f"{found:.2%}", "≥ 99%", found >= 0.99)
    n_healthy = figures["labels"]["Normal"]["rows"]
    yield Result("… healthy windows flagged", f"{false:.1%} of {n_healthy}", "≤ 10%", false <= 0.1)
    aucs = {name: one_class_aucs(name) for name in ("satimage", "shuttle", "segment", "letter")}
    for name, (ours, forest) in aucs.items():
        yield Result(f"One-class AUC, {name}", f"{ours:.3f} (Isolation Forest: {forest:.3f})")
    ours, forest = np.mean(list(aucs.values()), axis=0)
    yield Result("… mean", f"{ours:.3f}", f"> {forest:.3f}", ours > forest)


def one_class_aucs(name: str) -> np.ndarray:
    """Ours and Isolation Forest's, with each of the four largest classes in turn as the healthy one."""
    tables = (pd.read_csv(TABLES / f"{name}.{part}.csv") for part in ("train", "test"))
    (x, y), (new_x, new_y) = ((table.iloc[:, :-1], table.iloc[:, -1]) for table in tables)
    aucs = [
        [
            roc_auc_score(new_y == normal, detector.fit(x[y == normal]).score_samples(new_x))
            for detector in (ELMAnomalyDetector(), IsolationForest(random_state=0))
        ]
        for normal in y.value_counts().index[:4]
    ]
    return np.mean(aucs, axis=0)


def faults() -> Iterator[Result]:
    for name, make in (LINEAR | MIXED | CURVED).items():
        ours, distance, forest, false = np.mean([flagged(make, seed) for seed in range(100, 105)], axis=0)
        others, measured = f"Mahalanobis {distance:.0%}, Isolation Forest {forest:.0%}", f"{ours:.0%} ({false:.1%})"
        least = max(distance, forest) - FAULT_LAG
        # Where no rival finds the fault, keeping up with them proves nothing.
        yield Result(name, f"{measured}; {others}", *(f"≥ {least:.0%}", ours >= least) * bool(least > FAULT_LAG))


def flagged(make: Maker, seed: int) -> list[float]:
    """The share of faults that we and two rivals flag, and our false alarms. Rivals get a true 1% threshold."""
    rng = np.random.default_rng(seed)
    x, healthy, faulty = make(rng, 1000, False), make(rng, 5000, False), make(rng, 1000, True)
    ours, forest = ELMAnomalyDetector().fit(x), IsolationForest(random_state=0).fit(x)
    scores = EmpiricalCovariance().fit(x).mahalanobis, lambda rows: -forest.score_samples(rows)
    found = [np.mean(score(faulty) > np.quantile(score(healthy), 0.99)) for score in scores]
    return [np.mean(ours.predict(faulty) < 0), *found, np.mean(ours.predict(healthy) < 0)]


def forecasts() -> Iterator[Result]:
    rides = pd.read_csv(SERIES / "ridership.csv", parse_dates=["service_date"]).drop_duplicates()
    rides = rides[rides["service_date"] < "2020"].sort_values("service_date")
    for name, frame, lags, horizon, target in (
        ("Sunspots", pd.read_csv(SERIES / "sunspots.csv"), 36, 12, 1.01),
        ("Rail boardings", rides[["service_date", "rail_boardings"]], 56, 14, 0.95),
        ("Rail, with bus and total", rides[["service_date", "bus", "total_rides", "rail_boardings"]], 56, 14, 0.95),
    ):
        for recursive in (False, True):
            ours, linear, naive = last_fifth(frame, lags, horizon, recursive)
            what = f"{name}, {'recursive' if recursive else 'direct'}: RMSE over linear"
            measured = f"{ours / linear:.3f} ({ours:.3f} σ; linear {linear:.3f}, naive {naive:.3f})"
            yield Result(what, measured, f"≤ {target}", ours / linear <= target)


def last_fifth(frame: pd.DataFrame, lags: int, horizon: int, recursive: bool) -> tuple[float, float, float]:
    """RMSE in σ. The naive forecast is seasonal if the series is. The linear figure is the better of ours and Ridge."""
    cut = int(0.8 * len(frame))
    with tempfile.TemporaryDirectory() as folder:
        past, later = Path(folder, "past.csv"), Path(folder, "later.csv")
        frame[:cut].to_csv(past, index=False)
        frame[cut - lags :].to_csv(later, index=False)
        model = train(past, DataOptions(lags=lags, horizon=horizon), signals=SignalOptions(recursive=recursive))
        figures = evaluate(model, later)
        (x, y), (new_x, new_y) = rows_in(past, model), rows_in(later, model)
    errors = Ridge().fit(model.features(x), y).predict(model.features(new_x)) - new_y
    linear = min(figures["linear"]["rmse_sigma"], np.sqrt(np.mean(errors**2)) / model.head.sigma)
    return figures["rmse_sigma"], linear, (figures["seasonal"] or figures["naive"])["rmse_sigma"]


if __name__ == "__main__":
    warnings.simplefilter("ignore", EdgeElmWarning)
    sys.exit(run(diagnosis, search, rivals, detection, faults, forecasts))
