"""Whether the search for features is steady across seeds and budgets, as integers through the compiled header.

    python benchmarks/steadiness.py [seeds] [bearings] [activity]

Exits with 1 if a target is missed.
"""

import sys
import warnings
from collections.abc import Iterator
from itertools import pairwise

from recordings import SETS, Data, through_header
from targets import Result, run

from edgeelm import DataOptions, EdgeElmWarning, Model, Settings, chip_budget, train

BEARING, ACTIVITY = SETS["bearing"], SETS["activity"]
LEAST_AT_ANOTHER_LOAD = 97
LEAST_BY_INSTRUCTIONS = {25_000: 0, 40_000: 0, 50_000: 97, 60_000: 0, 80_000: 99.5, 120_000: 0}
MOST_STEP_DOWN = 2
LEAST_ACTIVITY = 96


def accuracy(data: Data, model: Model) -> float:
    x, y = data.test_rows(model)
    return data.score(through_header(model, x)[:, 0], y)


def seeds() -> Iterator[Result]:
    """Trained at 0 hp alone, and tested at 2 hp."""
    files = sorted(BEARING.part("train").glob("*/load0*"))
    scores = [
        accuracy(
            BEARING, train(files, DataOptions(window=1024), Settings(budget=chip_budget(precision="int"), seed=seed))
        )
        for seed in range(8)
    ]
    target = f"≥ {LEAST_AT_ANOTHER_LOAD}", min(scores) >= LEAST_AT_ANOTHER_LOAD
    yield Result("Bearings at another load: worst; best of 8 seeds", f"{min(scores):.2f}; {max(scores):.2f}", *target)


def bearings() -> Iterator[Result]:
    scores = []
    for instructions, least in LEAST_BY_INSTRUCTIONS.items():
        budget = chip_budget(board="cortex-m0", precision="int", flash=8 * 1024, instructions=instructions)
        scores.append(accuracy(BEARING, train(BEARING.part("train"), BEARING.options, Settings(budget=budget))))
        target = (f"≥ {least}", scores[-1] >= least) if least else ()
        yield Result(f"Bearings in {instructions:,} instructions", f"{scores[-1]:.2f}", *target)
    step = max(0, *(smaller - larger for smaller, larger in pairwise(scores)))
    yield Result("… largest step down", f"{step:.2f}", f"≤ {MOST_STEP_DOWN}", step <= MOST_STEP_DOWN)


def activity() -> Iterator[Result]:
    budget = chip_budget(board="cortex-m0", precision="int", instructions=50_000)
    score = accuracy(ACTIVITY, train(ACTIVITY.part("train"), ACTIVITY.options, Settings(budget=budget)))
    yield Result("Activity in 50,000 instructions", f"{score:.2f}", f"≥ {LEAST_ACTIVITY}", score >= LEAST_ACTIVITY)


if __name__ == "__main__":
    warnings.simplefilter("ignore", EdgeElmWarning)
    sys.exit(run(seeds, bearings, activity))
