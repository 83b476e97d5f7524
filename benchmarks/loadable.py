"""What weights from a file cost in instructions, beside the fixed header: python benchmarks/loadable.py [PART...]

Each row is one emulated image that runs a model and its successor from `train --fits`, loaded and fixed, at -O2.
Exits with 1 if an answer differs in any bit, or if loading takes over 5% more.
"""

import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

from targets import Result, run

sys.path.insert(0, str(Path(__file__).parent.parent))

from edgeelm import DataOptions, EdgeElmWarning, Model, Settings, train
from tests.firmware.two_weights import compared
from tests.support import random_model

MOST_RATIO = 1.05
BOARDS = ("cortex-m0", "cortex-m4f", "rv32imc")


def results(what: str, models: list[Model], precision: str, function: str, boards=BOARDS) -> Iterator[Result]:
    for board in boards:
        found = compared(models, precision, board, function)
        exactness = "bit-exact" if found.is_exact else "NOT bit-exact"
        measured = f"{found.ratio - 1:+.1%} of {found.instructions:,}, {exactness}"
        yield Result(f"{what}, {precision}, {board}", measured, "+5%", found.is_exact and found.ratio <= MOST_RATIO)


def with_successor(data: Path, options: DataOptions | None = None) -> list[Model]:
    old = train(data, options, Settings(effort="fast"))
    return [old, train(data, options, Settings(effort="fast", seed=1), fits=old)]


def windows() -> Iterator[Result]:
    yield from ()


def tables() -> Iterator[Result]:
    for activation in ("relu", "tanh"):
        models = [random_model(16, ((activation, 64),), 4, seed=seed) for seed in (0, 1)]
        yield from results(f"16 inputs, 64 {activation}", models, "int", "predict")
    yield from results("16 inputs, 64 tanh", models, "float32", "predict", ["cortex-m4f"])


if __name__ == "__main__":
    warnings.simplefilter("ignore", EdgeElmWarning)
    sys.exit(run(windows, tables))
