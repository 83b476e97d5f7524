"""The tables and the values that the templates of the `orders` family need, for floats and for counts alike."""

from typing import Any

import numpy as np

from edgeelm.export.c.constants import Constant
from edgeelm.features import Orders, orders
from edgeelm.features.fixed_point import sines
from edgeelm.features.orders import STANDS_OUT, IntegerOrders, Line, in_steps

SINES = "The sines of a quarter of a turn, for the FFT of the orders."
TAPERS = "The first half of a Hann window, for each line that holds orders."
BY_LINE = "The orders of the envelope, and then those of the plain spectrum."


def float_tables(family: Orders) -> list[Constant]:
    n_fft, lines = _longest_fft(family), _scored(family)
    harmonics = np.vstack([np.column_stack([line.fastest.ravel(), line.multiples.ravel()]) for line in lines])
    return [
        Constant("elm_order_sines", np.sin(2 * np.pi * np.arange(n_fft // 4 + 1) / n_fft), SINES),
        Constant("elm_order_tapers", np.concatenate([line.taper[: _half(line)] for line in lines]), TAPERS),
        Constant.whole("elm_orders_by_line", np.concatenate([line.orders for line in lines]), BY_LINE),
        Constant("elm_harmonics", harmonics, "For each of their harmonics: the rpm that is too high, and its order."),
    ]


def integer_tables(form: IntegerOrders) -> list[Constant]:
    n_fft, lines = _longest_fft(form.family), _scored(form.family)
    tapers = np.concatenate([form.taper(line)[: _half(line)] for line in lines])
    harmonics = np.vstack([form.harmonics(line).reshape(-1, 3) for line in lines])
    meaning = (
        "For each of their harmonics: the speed that is too high for it, and what multiplies the speed to give its\n"
        "place among the bins and the reach of its surroundings."
    )
    return [
        Constant("elm_order_sines_i16", sines(n_fft)[: n_fft // 4 + 1], SINES, "int16_t"),
        Constant("elm_order_tapers_i16", tapers, TAPERS, "int16_t"),
        Constant.whole("elm_orders_by_line_i16", np.concatenate([line.orders for line in lines]), BY_LINE),
        Constant("elm_harmonics_i16", harmonics, meaning, "int32_t"),
    ]


def template_values(family: Orders, in_counts: bool) -> dict[str, Any]:
    """Return what both templates read. Each of `lines` comes with its first order, harmonic and value of the taper."""
    lines, starts = [], np.zeros(3, dtype=np.int64)
    for line in family.lines:
        lines.append((line, *starts.tolist()))
        if len(line.orders):
            starts += len(line.orders), line.multiples.size, _half(line)
    return {
        "lines": lines,
        "n_fft": _longest_fft(family),
        "needs_rms": family.levels or not family.lines[-1].is_envelope,
        "rules": orders,
        "suffix": "_i16" if in_counts else "",
        "score": "int32_t" if in_counts else "float",
        "stands_out": in_steps(STANDS_OUT) if in_counts else f"{STANDS_OUT}f",
    }


def _scored(family: Orders) -> list[Line]:
    return [line for line in family.lines if len(line.orders)]


def _longest_fft(family: Orders) -> int:
    return max(line.n_fft for line in family.lines)


def _half(line: Line) -> int:
    return -(-line.n_points // 2)
