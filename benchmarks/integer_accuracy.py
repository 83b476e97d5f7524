"""What each table's test score loses when its model goes from float64 to integers.

    python benchmarks/integer_accuracy.py [FOLDER OF TABLES]

It scores the NumPy integer reference, which the tests hold the C to bit for bit. Exits with 1 if a target is missed.
"""

import sys
from pathlib import Path

import numpy as np
from c_peers import TABLES, trained

from edgeelm import Model
from edgeelm.data import read_blocks
from edgeelm.ir.scores import Score, score
from edgeelm.quantize import quantize

MAX_LOSS = {"accuracy": 0.0025, "rmse_sigma": 0.005}
# A plain tanh layer tends to be nearly linear, with large weights that cancel: the hard case.
TRAININGS = {"default": (), "plain tanh": ("--effort", "fast", "--activation", "tanh", "--hidden", "256")}


def scores(model: Model, test: Path) -> tuple[Score, Score]:
    blocks = list(read_blocks([test], model, targets=True))
    x, y = np.vstack([rows.x for rows in blocks]), np.vstack([rows.y for rows in blocks])
    return score(model.head, model.outputs(x), y), score(model.head, quantize(model).outputs(x), y)


def main(tables: Path) -> int:
    missed = False
    print("| Table | Training | Neurons | Float | Integer | Loss |\n|---|---|---|---|---|---|")
    for train in sorted(tables.glob("*.train.csv")):
        name = train.name.removesuffix(".train.csv")
        for training, options in TRAININGS.items():
            model = trained(train, *options)
            before, after = scores(model, tables / f"{name}.test.csv")
            loss = after.behind(before)
            miss = loss > MAX_LOSS[after.metric]
            shown = (f"{100 * loss:.2f} points" if after.metric == "accuracy" else f"{loss:.4f} σ") + " MISSED" * miss
            print(
                f"| {name} | {training} | {model.activation.describe()} | {before.figure} | {after.figure} | {shown} |"
            )
            missed |= miss
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]) if sys.argv[1:] else TABLES))
