"""The `counts` family in C. Its arithmetic is in integers either way, so one template serves floats and counts."""

from collections.abc import Sequence

import numpy as np

from edgeelm.export.c.code import Code, Constant, render
from edgeelm.ir import Counts, Ints
from edgeelm.ir.counting import threshold_shifts
from edgeelm.ir.integer_families import COUNT_BITS, EXTREME_BITS


def counts_code(family: Counts, window: int, by_runs: bool = False, scaling: Sequence[Constant] = ()) -> Code:
    """Return `elm_counts_i16`, or `elm_counts` for floats if `scaling` holds the tables that turn them into counts.

    `by_runs` says that `elm_emit`'s tables have one row for all the shares of a run.
    """
    suffix = "" if scaling else "_i16"
    widest = max(len(run.channels) for run in family.runs)
    shifts = _exact_shifts(family.limits)
    tables = [*scaling, *_run_tables(family, widest, suffix), *_kernel_tables(family, shifts, suffix)]
    text = render(
        "counts.j2",
        constants=tables,
        read={table.name.removeprefix("elm_count_").removesuffix(suffix): table.read for table in tables},
        family=family,
        suffix=suffix,
        by_runs=by_runs,
        widest=widest,
        shifted=bool(shifts.any()),
        share_gain=2**COUNT_BITS,
        extreme_gain=2**EXTREME_BITS,
    )
    if scaling:
        scratch_bytes = family.scratch_bytes + 2 * widest * window
        return Code(text, tables, ["count_code.h", "nearest_count.h"], scratch_bytes=scratch_bytes)
    return Code(text, tables)  # an integer header also has the function for floats, and so count_code.h


def _exact_shifts(limits: Ints) -> Ints:
    """Return the shift of each kernel's thresholds. Those that would lose a bit by it are not shifted."""
    shifts = threshold_shifts(limits)
    return np.where((limits % 2 ** shifts[:, None]).any(axis=1), 0, shifts)


def _run_tables(family: Counts, widest: int, suffix: str) -> list[Constant]:
    runs = family.runs
    channels = np.array([np.pad(run.channels, (0, widest - len(run.channels)), mode="edge") for run in runs])
    columns = [
        ("sizes", np.bincount(family.run_of), "The kernels of each run. Those of one run read the same samples."),
        ("dilations", np.array([run.dilation for run in runs]), "The samples from one of their nine taps to the next."),
    ]
    if family.padded.any():
        meaning = "1 if they are centred on each sample, and the window's first and last samples repeat beyond it."
        columns.append(("padded", np.array([int(run.padded) for run in runs]), meaning))
    if widest > 1:
        columns.append(("n_channels", np.array([len(run.channels) for run in runs]), "How many channels they sum."))
    if len(family.scale.zero) > 1:
        columns.append(("channels", channels, "The channels that they read."))
    return [Constant.indices(f"elm_count_{name}{suffix}", values, meaning) for name, values, meaning in columns]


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
