"""What weights from a file cost in instructions, beside the fixed header: python benchmarks/loadable.py [PART...]

Each row is one emulated image that runs two models of one shape, loaded and fixed, at -O2.
Exits with 1 if an answer differs in any bit, or if loading takes over 5% more.
"""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from public_data import TABLES
from targets import Result, run

from edgeelm import DataOptions, Model, Settings, train

sys.path.append(str(Path(__file__).parents[1]))
from tests.firmware.two_weights import compared
from tests.support import random_model

MOST_RATIO = 1.05
BOARDS = ("cortex-m0", "cortex-m4f", "rv32imc")
BEARING = TABLES.parent / "bearing"


def results(
    what: str, models: list[Model], precision: str, function: str, boards: Sequence[str] = BOARDS
) -> Iterator[Result]:
    for board in boards:
        found = compared(models, precision, board, function)
        exactness = "bit-exact" if found.is_exact else "NOT bit-exact"
        measured = f"{found.ratio - 1:+.1%} of {found.instructions:,}, {exactness}"
        yield Result(f"{what}, {precision}, {board}", measured, "+5%", found.is_exact and found.ratio <= MOST_RATIO)


def bearings() -> Iterator[Result]:
    """The second model is trained with --fits on the recordings at another load."""
    old = train(BEARING / "train", DataOptions(window=1024))
    models = [old, train(BEARING / "test", settings=Settings(seed=1), fits=old)]
    yield from results("Bearings, with the monitor", models, "int", "monitor_step_i16")
    yield from results("Bearings, with the monitor", models, "float32", "monitor_step", ["cortex-m4f"])


def tables() -> Iterator[Result]:
    """Untrained networks, whose instructions are those of trained ones."""
    for n_inputs, width, activation, precision, boards in [
        (16, 64, "relu", "int", BOARDS),
        (16, 64, "tanh", "int", BOARDS),
        (16, 64, "tanh", "float32", BOARDS[1:2]),
        (8, 32, "relu", "int", BOARDS),
    ]:
        models = [random_model(n_inputs, ((activation, width),), 4, seed=seed) for seed in (0, 1)]
        yield from results(f"{n_inputs} inputs, {width} {activation}", models, precision, "predict", boards)


if __name__ == "__main__":
    sys.exit(run(bearings, tables))
