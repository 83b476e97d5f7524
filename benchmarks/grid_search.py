"""The width × C grid on satimage, beside GridSearchCV over scikit-elm. Target: at least 15 times faster.

    python benchmarks/grid_search.py

Both run 5 widths × 9 values of C × 5 folds with one seed, on one thread, from arrays in memory. Ours also scales the
inputs, looks for near-copies and scores the training rows, none of which the peer is asked to do.
"""

import sys
import time
import warnings
from collections.abc import Callable

from public_data import TABLES, table_head, table_row
from skelm import ELMClassifier
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

from edgeelm.data import read_training
from edgeelm.jobs.train import for_training
from edgeelm.search.grid import Grid
from edgeelm.search.study import study

TARGET = 15
REPEATS = 3


def quickest(search: Callable[[], float]) -> tuple[float, float]:
    """CPU seconds, and the best cell's accuracy."""
    runs = []
    for _ in range(REPEATS):
        started = time.process_time()
        accuracy = search()
        runs.append((time.process_time() - started, accuracy))
    return min(runs)


def main() -> int:
    problem = for_training(read_training([TABLES / "satimage.train.csv"]))
    x, y = scale(problem.x), problem.y[:, 0].astype(int)
    table_head("Activation", "GridSearchCV over scikit-elm", "edgeelm", f"Faster (target {TARGET}×)", "Best accuracies")
    ratios = []
    for activation in ("tanh", "relu"):
        grid = Grid(activation=activation, n_seeds=1)
        peer = GridSearchCV(
            ELMClassifier(ufunc=activation, random_state=0),
            {"n_neurons": grid.widths, "alpha": [1 / C for C in grid.Cs]},
            cv=StratifiedKFold(5, shuffle=True, random_state=0),
            refit=False,
            error_score="raise",
        )
        with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
            theirs, their_best = quickest(lambda peer=peer: peer.fit(x, y).best_score_)
            ours, our_best = quickest(lambda grid=grid: study(problem, grid)["best"]["validation"])
        ratios.append(theirs / ours)
        table_row(
            activation, f"{theirs:.2f} s", f"{ours:.3f} s", f"{ratios[-1]:.1f}×", f"{their_best:.1%}, {our_best:.1%}"
        )
    return int(min(ratios) < TARGET)


if __name__ == "__main__":
    sys.exit(main())
