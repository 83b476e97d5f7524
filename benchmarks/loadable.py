"""What weights from a file cost in instructions, beside the fixed header: python benchmarks/loadable.py [PART...]

Each row is one emulated image that runs two models of one shape, loaded and fixed, at -O2.
Exits with 1 if an answer differs in any bit, or if loading takes over 5% more.
"""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from public_data import TABLES
from targets import Result, run

from edgeelm import DataOptions, Model, Settings, train
from edgeelm.firmware import run_program

sys.path.append(str(Path(__file__).parents[1]))
from tests.export.c.test_library import LENT, library
from tests.firmware.two_weights import compared
from tests.signals import counting_model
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
    for activation, precision, boards in [
        ("relu", "int", BOARDS),
        ("tanh", "int", BOARDS),
        ("tanh", "float32", BOARDS[1:2]),
    ]:
        models = [random_model(16, ((activation, 64),), 4, seed=seed) for seed in (0, 1)]
        yield from results(f"16 inputs, 64 {activation}", models, precision, "predict", boards)


def smallest() -> Iterator[Result]:
    """Loading has a fixed cost too, which weighs most on the quickest calls."""
    for n_inputs, width, function in [(8, 32, "predict"), (4, 16, "predict"), (4, 16, "monitor_step")]:
        models = [replace(random_model(n_inputs, (("relu", width),), seed=seed), monitored=True) for seed in (0, 1)]
        yield from results(f"{n_inputs} inputs, {width} relu, {function}", models, "int", function, ["cortex-m4f"])


def scratch() -> Iterator[Result]:
    """The stack of a library's prediction on cortex-m0, with its large arrays there or in the caller's memory."""
    files = library(counting_model(2048, 1, "stats,bands,envelope"), "int") | {"main.c": LENT}
    own, lent = (run_program("cortex-m0", files, flags).cost("predict").stack for flags in ("", "-DPUMP_LENT_SCRATCH"))
    yield Result("Bytes of stack: without lent scratch; with it", f"{own:,}; {lent:,}")


if __name__ == "__main__":
    sys.exit(run(bearings, tables, smallest, scratch))
