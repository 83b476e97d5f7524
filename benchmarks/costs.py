"""How close the estimate that guides a search under a budget is to the compiler and the emulator.

    python benchmarks/costs.py [--shapes 3] [BOARD...]

It compiles and runs models of random shapes, and prints the estimate divided by the measured cost. Run it after a
change to the generated C, and refit the tables of edgeelm/firmware/cost.py if a median has moved. It exits with 1 if a
median is out by more than MOST_ERROR, or if the bound that is used with no compiler is ever too low.
"""

import argparse
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from public_data import table_head, table_row

from edgeelm import Model
from edgeelm.export.board_file import load_board
from edgeelm.firmware import footprint
from edgeelm.firmware.cost import Estimate
from edgeelm.firmware.emulation import most_counted
from edgeelm.firmware.project import DoesNotFitError
from edgeelm.firmware.sizing import deciding_call

sys.path.append(str(Path(__file__).parents[1]))
from tests.firmware.shapes import KINDS, random_shape
from tests.service import CASES, case

MOST_ERROR = {"flash": 0.1, "instructions": 0.25}


def models(n_shapes: int) -> Iterator[tuple[Model, str]]:
    """Yield untrained models of every kind and trained ones with a monitor, each with a precision."""
    shapes = [replace(random_shape(kind, seed), monitored=False) for kind in KINDS for seed in range(n_shapes)]
    for model in shapes + [replace(case(name)[0], monitored=True) for name in CASES]:
        yield model, "float32"
        if not model.learning:
            yield model, "int"


def meets_targets(name: str, n_shapes: int) -> bool:
    board, unsafe = load_board(name), 0
    ratios: dict[str, list[float]] = {"flash": [], "instructions": []}
    for model, precision in models(n_shapes):
        call, likely = deciding_call(model, precision), Estimate(model, board, precision)
        safe = Estimate(model, board, precision, safe=True)
        linked = footprint(model, board, precision, "learn" if model.learning else call)
        unsafe += linked.flash > safe.flash or linked.ram > safe.ram
        ratios["flash"].append(likely.flash / linked.flash)
        with suppress(DoesNotFitError):
            ratios["instructions"].append(likely.instructions / most_counted(model, board, precision, call))
    spreads = ["{1:.2f} ({0:.2f} to {2:.2f})".format(*np.percentile(each, [10, 50, 90])) for each in ratios.values()]
    table_row(name, *spreads, unsafe)
    return not unsafe and all(abs(np.median(ratios[key]) - 1) <= most for key, most in MOST_ERROR.items())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("boards", nargs="*", default=["cortex-m4f", "cortex-m0"])
    parser.add_argument("--shapes", type=int, default=3)
    arguments = parser.parse_args()
    table_head("Board", "Flash: median (10% to 90%)", "Instructions", "Bounds too low")
    results = [meets_targets(name, arguments.shapes) for name in arguments.boards]
    sys.exit(int(not all(results)))
