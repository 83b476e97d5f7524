"""The safe cost ≥ footprint ≥ what the emulator measures, on random shapes. EDGEELM_SHAPES=20 tries more of them."""

import os
from dataclasses import replace
from itertools import cycle

import pytest

from edgeelm.export.board_file import board_names
from edgeelm.firmware import build_firmware, footprint
from edgeelm.firmware.cost import FAMILY_STACK, Estimate
from edgeelm.firmware.sizing import deciding_call, learning_call, main_call
from edgeelm.quantize import has_int16_path
from tests.firmware.installed import installed
from tests.firmware.shapes import KINDS, random_shape
from tests.service import CASES, case
from tests.signals import counting_model

ROUNDS = range(int(os.environ.get("EDGEELM_SHAPES", 1)))


def cases(name, kind, largest):
    """Each board gets other shapes. An Uno gets smaller ones."""
    for turn in ROUNDS:
        seed = 100 + turn * len(board_names()) + board_names().index(name)
        model = random_shape(kind, seed, largest // 3 if name == "atmega328p" else largest)
        model = replace(model, monitored=False)
        yield model, "float32"
        if not model.learning or has_int16_path(model):
            yield model, "int"


def assert_estimates_hold(model, board, precision, linked):
    likely, safe = (Estimate(model, board, precision, safe=safe) for safe in (False, True))
    assert linked.flash <= safe.flash and linked.ram <= safe.ram, (model, precision)
    # The compiler can fold most of a tiny model away, which no estimate foresees.
    assert safe.flash <= 2 * linked.flash + 1500 * board.code_scale, (model, precision)
    assert safe.ram <= 2 * linked.ram + 700, (model, precision)
    assert abs(likely.flash - linked.flash) <= 0.3 * linked.flash + 600 * board.code_scale, (model, precision)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", board_names())
def test_the_estimate_is_close_and_its_bound_is_safe(name, kind):
    board = installed(name)
    for model, precision in cases(name, kind, 200):
        assert_estimates_hold(model, board, precision, footprint(model, board, precision))


@pytest.mark.parametrize("family", FAMILY_STACK)
@pytest.mark.parametrize(("name", "most"), [("atmega328p", 32), ("cortex-m0", 96)])
def test_the_likely_ram_of_integer_features_is_close(name, most, family):
    board, model = installed(name), counting_model(128, 3, family, share=0.5 if family != "counts" else 0.05)
    assert abs(Estimate(model, board, "int").ram - footprint(model, board, "int", "monitor_step_i16").ram) <= most


@pytest.mark.parametrize(("name", "which"), list(zip(board_names(), cycle(CASES))))
@pytest.mark.parametrize("precision", ["float32", "int"])
def test_the_estimate_counts_the_monitor(name, which, precision):
    board, model = installed(name), replace(case(which)[0], monitored=True)
    assert_estimates_hold(model, board, precision, footprint(model, board, precision, deciding_call(model, precision)))
    before, after = (Estimate(each, board, precision) for each in (replace(model, monitor=None), model))
    assert (before.flash, before.ram, before.instructions) == (after.flash, after.ram, after.instructions)


@pytest.mark.parametrize(("name", "kind"), list(zip(board_names(), cycle(KINDS[1:] + KINDS[:1]))))
def test_the_footprint_is_that_of_the_emulated_image(name, kind):
    board = installed(name)
    for model, precision in cases(name, kind, 30):
        firmware, linked = build_firmware(model, board, precision, brief=True), footprint(model, board, precision)
        measured = firmware.calls[learning_call(model, precision) or main_call(model, precision)]
        assert firmware.parity.problems == [] and measured.flash == linked.flash
        assert measured.ram <= linked.ram <= Estimate(model, board, precision, safe=True).ram
