"""Instructions an inference (cycles on AVR), RAM and flash on emulated boards, beside emlearn and emx-onnx-cgen.

    python benchmarks/kernels.py

The counts come from emulators and are not device time. Exits with 1 if a target is missed.
"""

import sys

import numpy as np
from c_peers import EMLEARN_FLAGS, edgeelm_source, emlearn_source, emx_source, satimage
from public_data import table_head, table_row

from edgeelm.firmware.project import DoesNotFitError, Run, run_program
from edgeelm.quantize import quantize

N_ROWS = 32
MAX_RAM, MAX_INT_FLASH = 384, 9 * 1024
TARGETS = {
    ("cortex-m4f", "edgeelm float"): 18_500,
    ("cortex-m4f", "edgeelm int"): 7_800,
    ("cortex-m55", "edgeelm float"): 6_000,
    ("cortex-m55", "edgeelm int"): 3_500,
    ("cortex-m0", "edgeelm int"): 26_000,
    ("rv32imc", "edgeelm int"): 20_000,
    ("atmega328p", "edgeelm int"): 125_000,
}
EMPTY = "int run(const void *x, void *y) { (void)x; (void)y; return 0; }\n"
MAIN = """
#include "board.h"
int run(const void *x, void *y);
static const uint8_t rows[][%(row_bytes)d] BOARD_FLASH = {%(rows)s};
static uint32_t x[(%(row_bytes)d + 3) / 4], y[%(n_outputs)d];
int main(void)
{
    for (size_t n = 0; n < sizeof rows / sizeof rows[0]; n++) {
        board_read(x, rows[n], sizeof rows[n]);
        board_measure("run", run, x, y);
        board_report("y", y, sizeof y);
    }
    return 0;
}
"""


def emulate(board: str, source: str, rows: np.ndarray, n_outputs: int) -> Run:
    table = ",\n".join("{" + ",".join(map(str, row.tobytes())) + "}" for row in rows)
    main = MAIN % {"row_bytes": rows[0].nbytes, "rows": table, "n_outputs": n_outputs}
    # A fused multiply-add would lower the count but not the cycles.
    return run_program(board, {"main.c": main, "run.c": source}, f"-w -ffp-contract=off {EMLEARN_FLAGS}")


def main() -> int:
    model, rows = satimage()
    rows = rows[:: len(rows) // N_ROWS][:N_ROWS]
    integer, outputs = quantize(model), model.outputs(rows).astype(np.float32)
    q, features = integer.quantize(rows), model.features(rows).astype(np.float32)
    entrants = {
        "edgeelm int": (edgeelm_source(model, "int"), q, integer.predict_int(q)),
        "edgeelm float": (edgeelm_source(model), rows.astype(np.float32), outputs),
        "emlearn": (emlearn_source(model), features, outputs),
        "emx-onnx-cgen": (emx_source(model), features, outputs),
    }
    missed = False
    table_head("Board", "Code", "Mean", "Most", "Target", "RAM with stack", "Flash")
    for board in dict.fromkeys(board for board, _ in TARGETS):
        for name, (source, x, expected) in entrants.items():
            try:
                run, bare = (emulate(board, code, x, model.n_outputs) for code in (source, EMPTY))
            except DoesNotFitError:
                table_row(board, name, "does not fit", "", "", "", "")
                continue
            exact = name == "edgeelm int"
            np.testing.assert_allclose(
                run.array("y", expected.dtype), expected, 0, 0 if exact else 1e-3 * outputs.std()
            )
            cost, target = run.cost("run"), TARGETS.get((board, name))
            ram, flash = run.size.ram - bare.size.ram + cost.stack, run.size.flash - bare.size.flash
            miss = bool(target and (max(cost.counts) > target or ram > MAX_RAM or (exact and flash > MAX_INT_FLASH)))
            goal = f"{target:,}{' MISSED' * miss}" if target else ""
            table_row(
                board, name, f"{np.mean(cost.counts):,.0f}", f"{max(cost.counts):,}", goal, f"{ram:,}", f"{flash:,}"
            )
            missed |= miss
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
