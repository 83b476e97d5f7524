"""Liang, Huang, Saratchandran and Sundararajan (IEEE Trans. Neural Networks 17(6), 2006), under their protocol.

    python benchmarks/published.py [--trials 50] [--default-trials 3] [TABLE...]

Sigmoid neurons with W and b uniform in ±1, no penalty, and inputs scaled to [−1, 1]; for regression, inputs and targets
to [0, 1]. A table without a standard split is split afresh in each trial. Exits with 1 if a row is more than 1 point
or 0.005 from the paper's. dna misses by far, because 180 inputs of ±1 saturate such neurons. Its second row, with
gentler neurons, departs from the protocol to check that explanation, so it has no target.
"""

import argparse
import sys
from typing import NamedTuple

import numpy as np
import pandas as pd
from public_data import TABLES, table_head, table_row

from edgeelm import ELMClassifier, ELMRegressor
from edgeelm.runtime.recursive import ReadoutEstimate, with_ones
from edgeelm.solvers.layer import layer_on_grid
from edgeelm.solvers.least_squares import condense, least_squares

CHUNK_ROWS = 20
NO_PENALTY = 1e20  # recursive least squares has to start from some C


class Row(NamedTuple):
    table: str
    n_train: int
    neurons: int
    batch: float | None
    online: float
    reach: float = 1.0  # of W

    @property
    def classifies(self) -> bool:
        return self.batch is not None


PAPER = [
    Row("segment", 1500, 180, 0.9507, 0.9488),
    Row("satimage", 4435, 400, 0.8897, 0.8893),
    Row("dna", 2000, 200, 0.9430, 0.9343),
    Row("dna", 2000, 200, 0.9430, 0.9343, reach=0.02),
    Row("abalone", 3000, 25, None, 0.0777),
    Row("housing", 8000, 50, None, 0.1332),
]
STANDARD_SPLIT = ("satimage", "dna")


def scaled_table(row: Row) -> tuple[np.ndarray, np.ndarray]:
    frame = pd.concat(pd.read_csv(TABLES / f"{row.table}.{part}.csv") for part in ("train", "test"))
    frame = frame.drop(columns="ocean_proximity", errors="ignore")
    x, y = frame.iloc[:, :-1], frame.iloc[:, -1]
    if "sex" in x:
        x = x.assign(sex=x["sex"].map({"M": 0, "F": 1, "I": 2}))
    x = x.fillna(x.mean())
    x = ((x - x.min()) / (x.max() - x.min())).fillna(0.5).to_numpy(float)
    if row.classifies:
        return 2 * x - 1, pd.get_dummies(y).to_numpy(float)
    return x, ((y - y.min()) / (y.max() - y.min())).to_numpy(float)[:, None]


def sides(row: Row, n_rows: int, trial: int) -> list[np.ndarray]:
    rng = np.random.default_rng([trial, 0])
    train, test = np.split(np.arange(n_rows) if row.table in STANDARD_SPLIT else rng.permutation(n_rows), [row.n_train])
    return [rng.permutation(train), test]


def figure(row: Row, outputs: np.ndarray, y: np.ndarray) -> float:
    return np.mean(outputs.argmax(axis=1) == y.argmax(axis=1)) if row.classifies else np.mean((outputs - y) ** 2) ** 0.5


def by_protocol(row: Row, x: np.ndarray, y: np.ndarray, trial: int) -> tuple[float, float]:
    """The test figures of the batch ELM and of OS-ELM."""
    train, test = sides(row, len(x), trial)
    draws = np.random.default_rng([trial, 1]).uniform(-1, 1, (x.shape[1] + 1, row.neurons))
    h = layer_on_grid(row.reach * draws[1:], draws[0], ["sigmoid"])(x)
    beta, intercept = least_squares(condense([(h[train], y[train], None)]), np.inf)
    learner = ReadoutEstimate.blank(row.neurons, y.shape[1], NO_PENALTY)
    first = row.neurons + 100
    for rows in np.split(train, range(first, len(train), CHUNK_ROWS)):
        learner.add(with_ones(h[rows]), y[rows])
    return figure(row, h[test] @ beta + intercept, y[test]), figure(row, with_ones(h[test]) @ learner.theta, y[test])


def by_defaults(row: Row, x: np.ndarray, y: np.ndarray, trial: int) -> tuple[float, int]:
    train, test = sides(row, len(x), trial)
    estimator = (ELMClassifier if row.classifies else ELMRegressor)(random_state=trial)
    estimator.fit(x[train], y[train].argmax(axis=1) if row.classifies else y[train])
    return figure(row, estimator.to_model().outputs(x[test]), y[test]), estimator.n_hidden_


def main(names: list[str], n_trials: int, n_default_trials: int) -> int:
    misses = 0
    table_head("Table", "Neurons", "Paper, batch", "Ours", "Paper, OS-ELM", "Ours", "Our defaults (neurons)", "Target")
    for row in (row for row in PAPER if row.table in names):
        x, y = scaled_table(row)
        batch, online = np.mean([by_protocol(row, x, y, trial) for trial in range(n_trials)], axis=0)
        text, defaults = ("{:.2%}" if row.classifies else "{:.4f}").format, ""
        if row.reach == 1 and n_default_trials:
            score, width = np.mean([by_defaults(row, x, y, trial) for trial in range(n_default_trials)], axis=0)
            defaults = f"{text(score)} ({width:.0f})"
        gap = max(abs(batch - (row.batch or batch)), abs(online - row.online))
        missed = row.reach == 1 and gap > (0.01 if row.classifies else 0.005)
        misses += missed
        name = row.table + f", W in ±{row.reach:g}" * (row.reach != 1)
        paper = text(row.batch) if row.batch else ""
        verdict = "none" if row.reach != 1 else "MISSED" if missed else "met"
        table_row(name, row.neurons, paper, text(batch), text(row.online), text(online), defaults, verdict)
    return int(misses > 0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tables", nargs="*", default=[row.table for row in PAPER])
    parser.add_argument("--trials", type=int, default=50)
    parser.add_argument("--default-trials", type=int, default=3)
    arguments = parser.parse_args()
    sys.exit(main(arguments.tables, arguments.trials, arguments.default_trials))
