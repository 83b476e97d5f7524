"""One emulated image that opens several weights files in turn, beside the fixed header of each."""

from typing import NamedTuple

import numpy as np

from edgeelm.export.c import to_c_header, to_weights
from edgeelm.firmware.project import run_program
from edgeelm.harness.c_protocol import c_bytes
from edgeelm.harness.reference import Reference

N_ROWS = 3
PROGRAM = """
#include "board.h"
%(includes)s
static const uint8_t files[][LOADED_WEIGHTS_BYTES] BOARD_FLASH __attribute__((aligned(4))) = {%(files)s};
static const uint8_t rows[][%(n_rows)d][sizeof(%(x)s) * LOADED_N_INPUTS] BOARD_FLASH = {%(rows)s};
static loaded_model model;
static %(x)s x[LOADED_N_INPUTS];

/* The result, and what the function wrote. All the monitors have one layout. */
static struct { int32_t result; %(out)s; } answer;

static void run(const char *key, const char *answer_key, board_function *call, int file)
{
    memset(&answer, 0, sizeof answer);
    for (int row = 0; row < %(n_rows)d; row++) {
        board_read(x, rows[file][row], sizeof x);
        answer.result = board_measure(key, call, x, &answer.out);
        board_report(answer_key, &answer, sizeof answer);
    }
}

%(calls)s
static int loaded(const void *in, void *out) { return loaded_%(function)s(&model, %(arguments)s); }

int main(void)
{
    board_function *const fixed[] = {%(names)s};
    for (int file = 0; file < (int)(sizeof files / sizeof *files); file++) {
        if (loaded_open(&model, files[file], sizeof files[file]) != 0) return 1;
        run("loaded", "loaded_answer", loaded, file);
        run("fixed", "fixed_answer", fixed[file], file);
    }
    return 0;
}
"""


class Comparison(NamedTuple):
    is_exact: bool  # whether the loaded weights gave the very bits of the fixed headers
    ratio: float  # of the instructions, at most
    instructions: int  # of the first fixed header, for one row
    answers: np.ndarray  # [models, rows, bytes]


def compared(models, precision, board, function):
    """Run a function of each model, fixed and loaded, in one image whose loadable header is the first model's."""
    in_counts, monitors = function.endswith("_i16"), function.startswith("monitor")
    references = [Reference.of(model, precision, N_ROWS) for model in models]
    rows = [each.counts if in_counts else np.nan_to_num(each.x) for each in references]
    names = [f"fixed{n}" for n in range(len(models))]
    files = {f"{name}.h": to_c_header(model, name, precision) for name, model in zip(names, models, strict=True)}
    files["loaded.h"] = to_c_header(models[0], "loaded", precision, loadable=True)
    arguments = "out, in" if monitors else "in, out"
    files["main.c"] = PROGRAM % {
        "includes": "\n".join(f'#include "{name}"' for name in files),
        "files": ", ".join(c_bytes(to_weights(model, precision)) for model in models),
        "n_rows": N_ROWS,
        "rows": ", ".join("{" + ", ".join(c_bytes(row.tobytes()) for row in each) + "}" for each in rows),
        "x": "int16_t" if in_counts else "float",
        "out": "loaded_monitor out" if monitors else "int32_t out[LOADED_N_OUTPUTS]",
        "calls": "\n".join(
            f"static int {name}(const void *in, void *out) {{ return {name}_{function}({arguments}); }}"
            for name in names
        ),
        "function": function,
        "arguments": arguments,
        "names": ", ".join(names),
    }
    run = run_program(board, files)
    loaded, fixed = (run.array(f"{key}_answer", np.uint8) for key in ("loaded", "fixed"))
    counts = [np.reshape(run.cost(key).counts, (len(models), -1)).sum(axis=1) for key in ("loaded", "fixed")]
    ratio, answers = float((counts[0] / counts[1]).max()), loaded.reshape(len(models), N_ROWS, -1)
    return Comparison(np.array_equal(loaded, fixed), ratio, int(counts[1][0]) // N_ROWS, answers)
