"""The queue on emulated chips, with a real timer interrupt."""

from itertools import pairwise

import numpy as np
import pytest

from edgeelm.export import to_c_header
from edgeelm.firmware.project import run_program
from edgeelm.quantize import quantize
from tests.firmware.installed import installed
from tests.signals import counting_model
from tests.support import ROOT

WINDOW, N_SAMPLES = 32, 4800
MOST_FOR_A_PUT = 100  # instructions on cortex-m0


@pytest.mark.parametrize(
    ("board", "hop", "block", "period", "keeps_up"),
    [
        ("cortex-m0", 16, 1, 9973, True),
        ("cortex-m0", 13, 8, 99991, True),
        ("cortex-m0", 45, 1, 4999, True),
        ("cortex-m0", 8, 1, 997, False),
        ("cortex-m4f", 5, 3, 1999, False),
        ("atmega328p", 13, 1, 9973, True),
        ("atmega328p", 8, 1, 997, False),
    ],
)
def test_every_score_is_the_reference_and_every_gap_is_counted(board, hop, block, period, keeps_up):
    model = counting_model(WINDOW, 2, "stats")
    files = {"m.h": to_c_header(model, "m", "int"), "main.c": (ROOT / "tests/firmware/interrupts.c").read_text()}
    flags = f"-DM_HOP={hop} -DBLOCK={block} -DPERIOD={period} -DN_SAMPLES={N_SAMPLES}"
    run = run_program(installed(board), files, flags)
    scored = run.array("scored", np.int32)
    starts, overruns = scored[:, 0], scored[:, 1]

    times = starts[:, None] + np.arange(WINDOW)
    windows = np.stack([times, times * 25173 % 2048], axis=2).reshape(len(times), -1).astype(np.int16)
    np.testing.assert_array_equal(scored[:, 3:], quantize(model).predict_i16(windows))
    if keeps_up:
        assert starts.tolist() == list(range(0, N_SAMPLES - WINDOW + 1, hop))
        assert run.array("overruns", np.int32)[0, 0] == 0
    else:
        assert overruns[-1] >= 3
        for (start, counted), (next_start, next_counted) in pairwise(zip(starts, overruns, strict=True)):
            assert next_start == start + hop if next_counted == counted else next_start > start + WINDOW


PUTTING = """
#include "board.h"
#include "m.h"
static m_queue queue;
static volatile int one = 1;
static int put(const void *sample, void *unused) { return PUT(&queue, sample, one); }
int main(void)
{
    static const TYPE sample[M_N_CHANNELS];
    for (int n = 0; n < 150; n++) {
        board_report_int("lost", board_measure("put", put, sample, NULL));
        while (n % 50 == 49 && TAKE(&queue, queue.stream.x))
            ;
    }
    return 0;
}
"""


@pytest.mark.parametrize(("precision", "level"), [("int", "-O2"), ("int", "-Os"), ("float32", "-O2")])
def test_putting_a_sample_is_quick_whether_the_ring_wraps_fills_or_has_overrun(precision, level):
    suffix, kind = ("_i16", "int16_t") if precision == "int" else ("", "float")
    files = {"m.h": to_c_header(counting_model(WINDOW, 6, "stats"), "m", precision), "main.c": PUTTING}
    run = run_program(installed("cortex-m0"), files, f"{level} -DPUT=m_put{suffix} -DTAKE=m_take{suffix} -DTYPE={kind}")
    assert set(run.array("lost", np.int32)[:, 0]) == {0, 1}
    assert max(run.cost("put").counts) <= MOST_FOR_A_PUT
