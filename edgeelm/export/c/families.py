"""What window features from floats and from counts have in common: the counting kernels, the orders and the trend."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeelm.export.c.code import Code
from edgeelm.export.c.constants import Constant, Parameter
from edgeelm.features import Counts, Orders, orders
from edgeelm.features.counts import EXTREME_BITS, threshold_shifts
from edgeelm.features.fixed_point import sines
from edgeelm.features.integer import COUNT_BITS
from edgeelm.model import Ints
from edgeelm.model.inputs import CountScale


def count_conversion(scale: CountScale) -> list[Constant]:
    """Return the parameters that turn a sample in the units of the training data into counts."""
    gain = Parameter("elm_count_gain", scale.per_unit, "Counts are (x - zero) * gain, rounded.", folds=True)
    return [gain, Parameter("elm_count_zero", scale.zero, folds=True)]


def counts_code(family: Counts, window: int, suffix: str) -> Code:
    """Return `elm_counts_i16`, or without the suffix `elm_counts`, which first turns its floats into counts."""
    widest = max(len(run.channels) for run in family.runs)
    # Thresholds that would lose a bit by their kernel's shift are not shifted.
    shifts = threshold_shifts(family.limits)
    shifts = np.where((family.limits % 2 ** shifts[:, None]).any(axis=1), 0, shifts)
    tables = [*_run_tables(family, widest, suffix), *_kernel_tables(family, shifts, suffix)]
    values = {"widest": widest, "shifted": shifts.any(), "share_gain": 2**COUNT_BITS, "extreme_gain": 2**EXTREME_BITS}
    if suffix:
        return Code("counts.j2", tables, values, ["count_code.h"])
    tables, scratch_bytes = count_conversion(family.scale) + tables, family.scratch_bytes + 2 * widest * window
    return Code("counts.j2", tables, values, ["count_code.h", "nearest_count.h"], scratch_bytes=scratch_bytes)


def _run_tables(family: Counts, widest: int, suffix: str) -> list[Constant]:
    runs = family.runs
    columns: list[tuple[str, Any, str]] = [
        ("sizes", np.bincount(family.run_of), "The kernels of each run. Those of one run read the same samples."),
        ("dilations", [run.dilation for run in runs], "The samples from one of their nine taps to the next."),
    ]
    if family.padded.any():
        meaning = "1 if they are centred on each sample, and the window's first and last samples repeat beyond it."
        columns.append(("padded", [int(run.padded) for run in runs], meaning))
    if widest > 1:
        columns.append(("n_channels", [len(run.channels) for run in runs], "How many channels they sum."))
    if len(family.scale.zero) > 1:
        channels = [np.pad(run.channels, (0, widest - len(run.channels)), mode="edge") for run in runs]
        columns.append(("channels", channels, "The channels that they read."))
    return [Constant.whole(f"elm_count_{name}{suffix}", np.array(values), meaning) for name, values, meaning in columns]


def _kernel_tables(family: Counts, shifts: Ints, suffix: str) -> list[Constant]:
    fields = np.column_stack([family.raised - np.arange(3), family.n_thresholds, family.extremes, shifts // 2])
    codes = fields @ 2 ** np.array([0, 3, 6, 9, 12, 13, 14])
    meaning = (
        "Each kernel, from the lowest bit. Three bits each: the taps that weigh 2, less 0, 1 and 2, and its number of\n"
        "thresholds. One bit each: whether its largest and its smallest response are features. Two bits: how often\n"
        "its thresholds are to be multiplied by 4."
    )
    tables = [Constant(f"elm_count_kernels{suffix}", codes.astype(np.uint16).view(np.int16), meaning, "int16_t")]
    if family.thresholds.size:
        thresholds = family.thresholds >> np.repeat(shifts, family.n_thresholds)
        c_type = "int16_t" if thresholds.min() >= -(2**15) and thresholds.max() < 2**15 else "int32_t"
        tables.append(Constant(f"elm_count_thresholds{suffix}", thresholds, "In counts, kernel after kernel.", c_type))
    return tables


def orders_code(family: Orders, form: orders.IntegerOrders | None = None) -> Code:
    """Return `elm_orders`, or `elm_orders_i16` if the family's integer `form` is given."""
    n_fft, scored = max(line.n_fft for line in family.lines), [line for line in family.lines if len(line.orders)]
    quarter: NDArray[Any]
    tapers: list[NDArray[Any]]
    if form:
        template, suffix, narrow, wide = "i16/orders.j2", "_i16", "int16_t", "int32_t"
        quarter, tapers = sines(n_fft)[: n_fft // 4 + 1], [form.taper(line)[: _half(line)] for line in scored]
        harmonics = np.vstack([form.harmonics(line).reshape(-1, 3) for line in scored])
        columns = "the speed that is too high for it, and what multiplies the speed to give its\n"
        columns += "place among the bins and the reach of its surroundings"
    else:
        template, suffix, narrow, wide = "window_orders.j2", "", "float", "float"
        quarter, tapers = quarter_sines(n_fft), [line.taper[: _half(line)] for line in scored]
        harmonics = np.vstack([np.column_stack([line.fastest.ravel(), line.multiples.ravel()]) for line in scored])
        columns = "the rpm that is too high, and its order"
    of_sines = "The sines of a quarter of a turn, for the FFT of the orders."
    of_tapers = "The first half of a Hann window, for each line that holds orders."
    by_line = "The orders of the envelope, and then those of the plain spectrum."
    tables = [
        Constant(f"elm_order_sines{suffix}", quarter, of_sines, narrow),
        Constant(f"elm_order_tapers{suffix}", np.concatenate(tapers), of_tapers, narrow),
        Constant.whole(f"elm_orders_by_line{suffix}", np.concatenate([line.orders for line in scored]), by_line),
        Constant(f"elm_harmonics{suffix}", harmonics, f"For each of their harmonics: {columns}.", wide),
    ]
    # Each line comes with the places of its first order, its first harmonic and its taper in those tables.
    lines, starts = [], np.zeros(3, dtype=np.int64)
    for line in family.lines:
        lines.append((line, *starts.tolist()))
        if len(line.orders):
            starts += len(line.orders), line.multiples.size, _half(line)
    needs_rms = family.levels or not family.lines[-1].is_envelope
    values = {"lines": lines, "n_fft": n_fft, "needs_rms": needs_rms, "rules": orders}
    if form:
        return Code(template, tables, values)
    return Code(template, tables, values, ["inverse_root.h"], scratch_bytes=4 * (n_fft + len(family.orders)))


def _half(line: orders.Line) -> int:
    return -(-line.n_points // 2)


def quarter_sines(n_fft: int) -> NDArray[Any]:
    """Return sin(2π i / n_fft) for a quarter of a turn."""
    return np.sin(2 * np.pi * np.arange(n_fft // 4 + 1) / n_fft)


def trend_tables(knots: NDArray[Any], slopes: NDArray[Any], suffix: str = "") -> list[Constant]:
    """Return the parameters of a trend, in floats or, with a suffix, in counts."""
    narrow, wide = ("int16_t", "int32_t") if suffix else ("float", "float")
    meaning = "A healthy machine's features follow its context along lines that bend here ..."
    return [
        Parameter(f"elm_trend_knots{suffix}", knots.ravel(), meaning, narrow),
        Parameter(f"elm_trend_slopes{suffix}", slopes, "... by this much, for each feature. That is taken away.", wide),
    ]
